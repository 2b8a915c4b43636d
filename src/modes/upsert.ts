import { CONTROL } from '../core/batch.js'
import { OWN } from '../core/column-names.js'
import type { MergeSql } from './merge-sql.js'
import { type ModeRules, NONE } from './mode.js'

/** A period that is loaded out of turn leaves newer periods' rows, and its other rows only fill keys that are missing. */
function replaceOlder(sql: MergeSql, period: string, newer: string[]): string[] {
  const held = sql.held(OWN.period)
  const isNotNewer = `(${held} IS NULL OR ${held} NOT IN (${newer.map(sql.dialect.text).join(', ')}))`
  return [
    sql.deleteMatched(sql.isPeriod(sql.value(OWN.period), period), newer.length ? isNotNewer : undefined),
    sql.insert({ where: `NOT EXISTS (SELECT 1 FROM ${sql.matchedRows('WHERE')})` }),
  ]
}

/** The source table as it is now: a key's last change wins. */
export const upsert: ModeRules = {
  columns: [],
  control: [CONTROL.removed],
  keepsVersions: false,
  removesRows: true,

  fold({ count, deletes, next, add, staged }) {
    const removed = add(CONTROL.removed)
    for (let row = 0; row < count; row++) {
      if (next[row] !== NONE) continue
      removed.setInteger(row, deletes[row]!)
      staged.push(row)
    }
  },

  merge(sql) {
    const { batch } = sql
    return batch.kind === 'period' && batch.newerPeriods
      ? replaceOlder(sql, batch.period!, batch.newerPeriods)
      : sql.replace()
  },

  truncate: (sql, truncation) => [sql.deleteWhere(sql.isTruncated(truncation))],
}
