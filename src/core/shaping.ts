/** The settings that decide which of a source's values reach a table, and under which names. */
export interface ShapingRules {
  /** Names, paths and patterns, like the next two. Without it every column is included. */
  include?: string[]
  exclude: string[]
  hash: string[]
  where?: string
  rename: Record<string, string>
  naming?: 'snake_case'
}

export interface Shaping extends ShapingRules {
  /** Columns with one value for the whole input, by which several inputs share a table. */
  addColumns: Record<string, string>
  /** The names in these rules that other tables have too, from `tableDefaults`, a pattern or a routed topic. */
  sharedNames: string[]
  readHashKey?: () => Promise<string>
}

/** What a batch's records showed of their source. */
export interface SourceColumns {
  /** The names in the rules that some record has had. */
  seen: string[]
  /** The source's fields are inside one column, as MongoDB's are. */
  isDocument?: boolean
}

/** The rules under which a table's rows were loaded, as its checkpoint remembers them. */
export interface AppliedShaping extends ShapingRules, SourceColumns {
  addColumns: Record<string, string>
  /** Tells one `hashKey` from another, and does not reveal it. */
  hashKeyId?: string
  /** Columns that hold values from before they were left out. */
  stale: string[]
}

/** In `_rescued`, in place of a value that did not fit and may not be kept. */
export const WITHHELD_JSON = '"__withheld"'

/** Whether the table leaves out or hashes anything. Then no copy of a whole record may be kept. */
export const protectsValues = ({ include, exclude, hash }: ShapingRules): boolean =>
  include !== undefined || exclude.length > 0 || hash.length > 0

export const isShaped = (shaping: Shaping): boolean =>
  protectsValues(shaping) ||
  Boolean(shaping.where ?? shaping.naming) ||
  Object.keys({ ...shaping.rename, ...shaping.addColumns }).length > 0

/** The values of `addColumns` that mark one input's rows in a shared table. */
export type Scope = Record<string, string>
