import { NO_TABLE_ROWS, type TableRows } from '../../core/batch.js'
import { OWN } from '../../core/column-names.js'
import type { StoredLetter } from '../../pipeline/dead-letters.js'
import { type Baseline, readBatches, ScratchTable } from '../shared/refold.js'
import type { RowSet, ScratchFolder } from '../shared/scratch-sql.js'
import type { TopicTable } from '../shared/topic-table.js'
import { lettersIn, type Repair, runsOf } from './letters.js'

/** Adds the letters to a table with no key. A delete whose tombstone was loaded is in the table already. */
export async function planAppends(
  target: TopicTable,
  folder: ScratchFolder,
  baseline: Baseline,
  letters: StoredLetter[],
  beforeTombstone: Set<StoredLetter>,
): Promise<Repair> {
  const rowsOf = (some: StoredLetter[]): Promise<RowSet> =>
    ScratchTable.fill(target, folder, async (table) => {
      for await (const batch of readBatches(target, baseline, { runs: runsOf(some) })) await table.load(batch)
    })
  const doubted = await rowsOf(letters.filter((letter) => beforeTombstone.has(letter)))
  const repeated = new Set(
    doubted.columns.length ? await lettersIn(`${doubted.relation} WHERE _op = 'd'`, letters) : [],
  )
  const isNew = (letter: StoredLetter): boolean => !repeated.has(letter)
  const { relation, columns } = await rowsOf(letters.filter(isNew))
  const batch: TableRows = {
    ...NO_TABLE_ROWS,
    mode: 'append',
    columns: columns.filter(({ name }) => name !== OWN.loadedAt.name),
  }
  return {
    outcomes: new Map(letters.map((letter) => [letter, isNew(letter) ? 'replayed' : 'superseded'])),
    batch: columns.length ? { ...batch, rows: async () => `FROM ${relation}` } : NO_TABLE_ROWS,
    collides: async () => false,
  }
}
