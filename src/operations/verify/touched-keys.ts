import type { ChangeBatch } from '../../core/batch.js'
import { OWN } from '../../core/column-names.js'
import type { Column } from '../../core/column-types.js'
import { nameList } from '../../core/sql.js'
import { BATCH, ROW, Spool } from './spool.js'
import type { ScratchFolder } from '../shared/scratch-sql.js'

const TRACKING = [OWN.partition, OWN.offset, OWN.sourceTime, OWN.validFrom, OWN.op]

/** The keys that batches write or delete, each with its `_partition`, `_offset`, `_source_ts` and, in `history`, `_valid_from`. `BATCH` and `ROW` give their order. */
export interface TouchedKeys {
  rows: number
  truncations: Spool['truncations']
  /** `columns` gives the key's types. */
  relation(columns: Column[]): string
}

export async function keysTouchedBy(
  batches: AsyncIterable<ChangeBatch> | ChangeBatch[],
  folder: ScratchFolder,
  key: string[],
): Promise<TouchedKeys> {
  const names = [...key, ...TRACKING.map(({ name }) => name)]
  const spool = await Spool.of(batches, folder, key, names)
  return {
    rows: spool.rows,
    truncations: spool.truncations,
    relation(columns) {
      const wanted = [...columns.filter(({ name }) => key.includes(name)), ...TRACKING]
      return `(SELECT ${nameList([...wanted, BATCH, ROW].map(({ name }) => name))} FROM ${spool.relation(wanted)})`
    },
  }
}
