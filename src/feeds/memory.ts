import { availableParallelism } from 'node:os'
import { withSession } from '../duckdb/engine.js'
import { raiseMemoryLimit } from '../duckdb/memory.js'
import { rowGroupRows } from '../duckdb/parquet.js'

const MIB = 2 ** 20
const BASE_BYTES = 96 * MIB
/** For each thread, besides its row group: buffers of the file, and a few blocks for each column. */
const THREAD_BYTES = 48 * MIB
const COLUMN_BYTES = 0.4 * MIB
const CORE_BYTES = 144 * MIB

/** A thread cannot spill what it holds. So rows too wide for a core's share of memory are loaded on fewer threads. */
export async function makeRoomFor(columns: number, rowBytes = 0): Promise<void> {
  const cores = availableParallelism()
  const threadBytes = THREAD_BYTES + columns * COLUMN_BYTES + 2 * rowGroupRows(rowBytes) * rowBytes
  const threads = Math.max(1, Math.min(cores, Math.floor((cores * CORE_BYTES) / threadBytes)))
  await withSession((session) => session.run(`SET GLOBAL threads = ${threads}`))
  await raiseMemoryLimit(BASE_BYTES + threads * threadBytes)
}
