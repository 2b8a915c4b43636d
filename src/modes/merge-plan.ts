import { replacedBy, rowsOf } from '../core/batch.js'
import { OWN } from '../core/column-names.js'
import type { MergeDialect } from './dialect.js'
import { type Insert, type Merge, MergeSql, type Reach } from './merge-sql.js'
import { RULES } from './rules.js'

export interface MergePlan {
  statements: string[]
  reach: Reach
  /** The first statement deletes every row. */
  emptiesTable: boolean
  /** The last statement, if it only adds rows. */
  lastInsert: Insert | undefined
}

const deletePeriod = (sql: MergeSql, period: string): string =>
  sql.deleteWhere(sql.isPeriod(sql.column(OWN.period), period), { name: OWN.period.name, text: period })

/** The statements that apply a batch, with what a destination that cannot run them itself needs to know. */
export function describeMerge(dialect: MergeDialect, merge: Merge): MergePlan {
  const { batch } = merge
  const replaces = replacedBy(batch)
  const rules = RULES[rowsOf(batch).mode ?? 'append']
  const sql = new MergeSql(dialect, merge, rules)
  const statements = [
    ...(replaces ? [replaces === 'all' ? sql.deleteAll() : deletePeriod(sql, replaces.period)] : []),
    ...(batch.kind === 'changes' && batch.truncation ? rules.truncate(sql, batch.truncation) : []),
    ...(merge.staged ? rules.merge(sql) : []),
    // Last, since the rules tell the rows that they wrote by this load's time.
    ...((batch.kind === 'changes' && batch.fills) || []).map((fill) => sql.fill(fill)),
  ]
  const lastInsert = sql.lastInsert?.statement === statements.at(-1) ? sql.lastInsert : undefined
  return {
    statements,
    reach: sql.reach,
    emptiesTable: statements[0] === `DELETE FROM ${dialect.table(merge.table)}`,
    lastInsert,
  }
}

/** The statements that apply a batch, for one transaction. */
export const planMerge = (dialect: MergeDialect, merge: Merge): string[] => describeMerge(dialect, merge).statements
