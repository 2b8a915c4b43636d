import { CONTROL } from '../core/batch.js'
import { OWN } from '../core/column-names.js'
import { quoteName } from '../core/sql.js'
import type { MergeSql } from './merge-sql.js'
import { type ModeRules, NONE } from './mode.js'

/** NULL stays NULL in `value`, and is ignored in `floor`. */
const atLeast = (value: string, floor: string): string =>
  `CASE WHEN ${floor} > ${value} THEN ${floor} ELSE ${value} END`

function closeVersions(sql: MergeSql): string {
  const end = atLeast(sql.value(OWN.validFrom), sql.held(OWN.validFrom))
  return sql.updateMatched([[OWN.validTo, end]], sql.flag(CONTROL.first, true), sql.isLive('t.'))
}

/** No new version starts before the key's earlier ones end, even if the source's clock ran backwards. */
function addVersions(sql: MergeSql): string {
  const keyId = sql.value(CONTROL.keyId)
  const ends = `SELECT ${keyId} AS key_id, MAX(${sql.held(OWN.validTo)}) AS ended
  FROM ${sql.staged} AS s JOIN ${sql.matchedRows()}
  WHERE ${sql.flag(CONTROL.first, true)} GROUP BY ${keyId}`
  return sql.insert({
    join: `LEFT JOIN (${ends}) AS e ON e.key_id = ${keyId}`,
    computed: [OWN.validFrom, OWN.validTo].map((column) => [column, atLeast(sql.value(column), 'e.ended')]),
    keptFrom: `${sql.held(OWN.loadedAt)} = ${sql.now}`,
  })
}

/** Each write is a version that the key's next change ends. A delete counts only where there is a version to end. */
export const history: ModeRules = {
  columns: [OWN.validFrom, OWN.validTo],
  control: [CONTROL.removed, CONTROL.keyId, CONTROL.first],
  keepsVersions: true,
  removesRows: false,

  fold({ count, deletes, previous, timesMicros, add, staged }) {
    const [removed, keyId, first] = [add(CONTROL.removed), add(CONTROL.keyId), add(CONTROL.first)]
    const [validFrom, validTo] = [add(OWN.validFrom), add(OWN.validTo)]
    /** The time that the key has reached. Whether its first row ends a version in the table, only the merge knows. */
    const reached = new Float64Array(count)
    const firstRows = new Int32Array(count)
    for (let row = 0; row < count; row++) {
      const earlier = previous[row]!
      const endsVersion = earlier !== NONE && !deletes[earlier]
      const floor = earlier === NONE ? -Infinity : reached[earlier]!
      const time = Math.max(timesMicros[row]!, floor)
      reached[row] = deletes[row] && !endsVersion ? floor : time
      firstRows[row] = earlier === NONE ? row : firstRows[earlier]!
      if (endsVersion) validTo.setInteger(earlier, time)
      if (deletes[row] && earlier !== NONE) continue
      keyId.setInteger(row, firstRows[row]!)
      validFrom.setInteger(row, time)
      removed.setInteger(row, deletes[row]!)
      first.setInteger(row, earlier === NONE ? 1 : 0)
      staged.push(row)
    }
  },

  isLive: (column) => `${column(OWN.validTo)} IS NULL`,
  merge: (sql) => [closeVersions(sql), addVersions(sql)],

  truncate(sql, truncation) {
    const end = atLeast(sql.dialect.timestamp(truncation.atMicros), sql.column(OWN.validFrom))
    return [sql.updateWhere([[OWN.validTo, end]], sql.isTruncated(truncation))]
  },

  undo({ rows, key, isAppliedAgain, hasLaterChange }) {
    const isLast = `row_number() OVER (PARTITION BY ${key.map((name) => `t.${quoteName(name)}`).join(', ')} ORDER BY t._valid_to DESC NULLS FIRST, t._valid_from DESC, t._offset DESC) = 1`
    const wasClosedLater = hasLaterChange((time) => `t._valid_to = greatest(t._valid_from, ${time})`)
    return `SELECT t.* REPLACE (CASE WHEN ${isLast} AND (${wasClosedLater}) THEN NULL ELSE t._valid_to END AS _valid_to)
      FROM ${rows} WHERE NOT ${isAppliedAgain}`
  },
}
