import { availableParallelism, totalmem } from 'node:os'
import type { Batch } from '../../core/batch.js'
import { messageOf } from '../../core/errors.js'
import { withSession } from '../../duckdb/engine.js'

const MIB = 2 ** 20
const BASE_BYTES = 192 * MIB
/** For each thread, besides its row group: buffers of the file, and a few blocks for each column. */
const THREAD_BYTES = 48 * MIB
const COLUMN_BYTES = MIB
const ROW_GROUP = 122_880

/** Of the process's one DuckDB. It only rises. */
let limitBytes = 0

/** False if the limit is that high already, or the machine has no more. */
async function raiseTo(bytes: number): Promise<boolean> {
  const allowed = Math.floor(Math.min(bytes, 0.8 * Math.min(totalmem(), process.constrainedMemory() || Infinity)))
  if (allowed <= limitBytes) return false
  limitBytes = allowed
  await withSession((session) => session.run(`SET GLOBAL memory_limit = '${allowed}B'`))
  return true
}

/** Each thread holds a row group, which it cannot spill. */
export async function makeRoomFor({ columns, tally }: Pick<Batch, 'columns' | 'tally'>): Promise<void> {
  const rowGroupBytes = (2 * ROW_GROUP * tally.bytes) / Math.max(tally.applied, 1)
  await raiseTo(BASE_BYTES + availableParallelism() * (THREAD_BYTES + columns.length * COLUMN_BYTES + rowGroupBytes))
}

/** DuckDB would keep a whole load in memory if it might. Under a limit it spills, and gets more only if it must. */
export async function withinMemory<T>(load: () => Promise<T>): Promise<T> {
  await raiseTo(BASE_BYTES + availableParallelism() * THREAD_BYTES)
  for (;;) {
    try {
      return await load()
    } catch (error) {
      if (!messageOf(error).includes('Out of Memory Error') || !(await raiseTo(2 * limitBytes))) throw error
    }
  }
}
