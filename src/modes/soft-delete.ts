import { CONTROL } from '../core/batch.js'
import { OWN } from '../core/column-names.js'
import type { Assignment, MergeSql } from './merge-sql.js'
import { type ModeRules, NONE } from './mode.js'

const deletedAt = (sql: MergeSql, partition: string, offset: string, time: string): Assignment[] => [
  [OWN.deleted, sql.dialect.boolean(true)],
  [OWN.partition, partition],
  [OWN.offset, offset],
  [OWN.sourceTime, time],
]

/** A deleted row keeps its last values, and takes the place in the log and the time of the first delete after them. */
export const softDelete: ModeRules = {
  columns: [OWN.deleted],
  control: [CONTROL.removed],
  keepsVersions: false,
  removesRows: false,

  fold({ count, deletes, previous, next, offsets, partitions, timesMicros, add, staged }) {
    const [removed, deleted] = [add(CONTROL.removed), add(OWN.deleted)]
    for (let last = 0; last < count; last++) {
      if (next[last] !== NONE) continue
      let [row, place] = [last, last]
      while (deletes[row] && previous[row] !== NONE) [row, place] = [previous[row]!, row]
      if (deletes[row]) place = row
      offsets[row] = offsets[place]!
      partitions[row] = partitions[place]!
      timesMicros[row] = timesMicros[place]!
      removed.setInteger(row, deletes[row]!)
      deleted.setInteger(row, deletes[last]!)
      staged.push(row)
    }
  },

  // An adopted table's rows have no mark yet.
  isLive: (column, no) => `COALESCE(${column(OWN.deleted)}, ${no}) = ${no}`,

  merge: (sql) => [
    sql.updateMatched(
      deletedAt(sql, sql.value(OWN.partition), sql.value(OWN.offset), sql.value(OWN.sourceTime)),
      sql.flag(CONTROL.removed, true),
      sql.isLive('t.'),
    ),
    ...sql.replace(sql.flag(CONTROL.removed, false)),
  ],

  truncate(sql, truncation) {
    const { partition, offset, atMicros } = truncation
    const marks = deletedAt(sql, String(partition), String(offset), sql.dialect.timestamp(atMicros))
    return [sql.updateWhere(marks, sql.isTruncated(truncation))]
  },

  undo: ({ rows, isAppliedAgain }) =>
    `SELECT t.* REPLACE (t._deleted AND NOT ${isAppliedAgain} AS _deleted) FROM ${rows}`,
}
