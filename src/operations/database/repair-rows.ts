import { CONTROL } from '../../core/batch.js'
import { OWN } from '../../core/column-names.js'
import type { Column } from '../../core/column-types.js'
import { RULES } from '../../modes/rules.js'
import type { Edit } from '../shared/edits.js'
import type { Baseline } from '../shared/refold.js'
import { nameList } from '../shared/scratch-sql.js'

/** Writes or deletes each differing row in the table's mode, as if the source had sent it when it was read. */
export function repairOf(findings: string, columns: Column[], { checkpoint }: Baseline, asOfMicros: number): Edit {
  const { mode, key } = checkpoint.owner
  const [time, removed] = [`make_timestamp(${asOfMicros}::BIGINT)`, CONTROL.removed.name]
  const isExtra = "_sync_finding = 'extra'"
  // No record stands behind a written row, so it has no place in the topic.
  const rows = `SELECT * EXCLUDE (_sync_finding, _sync_columns)
      REPLACE (CASE WHEN ${isExtra} THEN _partition END AS _partition, CASE WHEN ${isExtra} THEN _offset END AS _offset),
    ${isExtra} AS ${removed}, ${isExtra} AS _deleted, ${time} AS _source_ts, ${time} AS _valid_from, NULL::TIMESTAMP AS _valid_to,
    TRUE AS ${CONTROL.first.name}, (row_number() OVER ())::INTEGER AS ${CONTROL.keyId.name} FROM ${findings}`
  return {
    rows: { mode, key: key!, columns: [...columns, OWN.sourceTime, ...RULES[mode!].columns], rows: async () => rows },
    decided: { keys: `(SELECT ${nameList(key!)}, ${isExtra} AS ${removed} FROM ${findings})`, asOfMicros },
    ledger: () => ({ hasUnplacedRows: true }),
  }
}
