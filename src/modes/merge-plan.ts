import { replacedBy, rowsOf } from '../core/batch.js'
import { OWN } from '../core/column-names.js'
import type { MergeDialect } from './dialect.js'
import { type Merge, MergeSql } from './merge-sql.js'
import { RULES } from './rules.js'

/** The statements that apply a batch, for one transaction. */
export function planMerge(dialect: MergeDialect, merge: Merge): string[] {
  const { batch } = merge
  const replaces = replacedBy(batch)
  const rules = RULES[rowsOf(batch).mode ?? 'append']
  const sql = new MergeSql(dialect, merge, rules)
  const replaced = typeof replaces === 'object' ? sql.isPeriod(sql.column(OWN.period), replaces.period) : undefined
  return [
    ...(replaces ? [sql.deleteWhere(replaced)] : []),
    ...(batch.kind === 'changes' && batch.truncation ? rules.truncate(sql, batch.truncation) : []),
    ...(merge.staged ? rules.merge(sql) : []),
  ]
}
