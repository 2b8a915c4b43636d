import { availableParallelism } from 'node:os'
import type { Batch } from '../../core/batch.js'
import { raiseMemoryLimit, withinMemory } from '../../duckdb/memory.js'

const MIB = 2 ** 20
const BASE_BYTES = 192 * MIB
/** For each thread, besides its row group: buffers of the file, and a few blocks for each column. */
const THREAD_BYTES = 48 * MIB
const COLUMN_BYTES = MIB
const ROW_GROUP = 122_880

/** Each thread holds a row group, which it cannot spill. */
export async function makeRoomFor({ columns, tally }: Pick<Batch, 'columns' | 'tally'>): Promise<void> {
  const rowGroupBytes = (2 * ROW_GROUP * tally.bytes) / Math.max(tally.applied, 1)
  await raiseMemoryLimit(
    BASE_BYTES + availableParallelism() * (THREAD_BYTES + columns.length * COLUMN_BYTES + rowGroupBytes),
  )
}

export async function withFeedMemory<T>(load: () => Promise<T>): Promise<T> {
  await raiseMemoryLimit(BASE_BYTES + availableParallelism() * THREAD_BYTES)
  return withinMemory(load)
}
