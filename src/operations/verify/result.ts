import { DIFFERENCES } from './findings.js'
import type { Verification } from './verify.js'

/** Whether every row was compared, with every record that it was made from. */
export function isFullyChecked({ rows, coverage }: Verification): boolean {
  const rowsLeftOut = rows.uncovered + rows.changing + rows.partly + rows.imported
  return !rowsLeftOut && !coverage.offsetsBefore && !coverage.unreadable && !coverage.deadLetters
}

/** `unchecked`: nothing could be compared, or the topic has lost records that the table never took. */
export function resultOf({ rows, coverage }: Verification): 'equal' | 'differs' | 'unchecked' {
  if (DIFFERENCES.some((kind) => rows[kind])) return 'differs'
  const hasNoBasis =
    rows.equal + rows.partly + rows.pruned === 0 && rows.uncovered + rows.changing + coverage.unreadable > 0
  return hasNoBasis || coverage.offsetsLost ? 'unchecked' : 'equal'
}
