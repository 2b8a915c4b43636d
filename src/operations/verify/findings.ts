/** Of each kind of difference. */
export const EXAMPLES = 5

export const DIFFERENCES = ['missing', 'extra', 'different', 'duplicate'] as const
export type Difference = (typeof DIFFERENCES)[number]

export type Finding =
  | Difference
  | 'equal'
  /** Equal, but for values that the topic no longer holds. */
  | 'partly'
  /** Its records are no longer in the topic. */
  | 'uncovered'
  /** A command deleted it, and the topic has not brought it back. */
  | 'pruned'
  /** It would be there had the table always been in its mode. */
  | 'earlier'
  /** A command wrote it, as `import` does. */
  | 'imported'
  /** The connector changed it during the comparison. */
  | 'changing'

export interface Example {
  difference: Difference
  /** What identifies the row, as text. */
  row: Record<string, string | null>
  columns?: string[]
}

export interface Comparison {
  rows: Record<Finding, number>
  examples: Example[]
}
