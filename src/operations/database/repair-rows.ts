import { CONTROL } from '../../core/batch.js'
import type { Column } from '../../core/column-types.js'
import { nameList } from '../../core/sql.js'
import { asChanges, type Edit } from '../shared/edits.js'
import type { Baseline } from '../shared/refold.js'
import { PLACE } from '../shared/scratch-sql.js'

/** Writes or deletes each differing row in the table's mode, as if the source had sent it when it was read. */
export function repairOf(findings: string, columns: Column[], baseline: Baseline, asOfMicros: number): Edit {
  const isDelete = "_sync_finding = 'extra'"
  // No record stands behind a written row, so it has no place in the topic.
  const places = PLACE.map((name) => `CASE WHEN ${isDelete} THEN ${name} END AS ${name}`)
  const relation = `(SELECT * REPLACE (${places.join(', ')}) FROM ${findings})`
  const keys = `(SELECT ${nameList(baseline.checkpoint.owner.key!)}, ${isDelete} AS ${CONTROL.removed.name} FROM ${findings})`
  return {
    rows: asChanges(baseline, { relation, columns }, { isDelete, atMicros: asOfMicros }),
    decided: { keys, asOfMicros },
    ledger: () => ({ hasUnplacedRows: true }),
  }
}
