import { setImmediate as nextTurn } from 'node:timers/promises'
import { type ColumnBuffer, FILLED } from '../changes/columns/column-buffer.js'
import type { Heap } from '../changes/columns/heap.js'
import type { BufferedRows } from '../changes/staging/staged-rows.js'
import type { HashKey } from './hash-key.js'

const HASH_BYTES = 64
/** Loads and heartbeats get a turn after this many. */
const ROWS_A_TURN = 2048

/** Replaces the values of text columns with their hashes, in a topic's batch that is still in memory. */
export async function hashInPlace({ rows, order }: BufferedRows, names: string[], key: HashKey): Promise<void> {
  rows.heap.reserve(names.length * order.length * HASH_BYTES)
  for (const name of names) {
    for (let done = 0; done < order.length; done += ROWS_A_TURN) {
      hashRows(rows.buffers.get(name)!, rows.heap, order.subarray(done, done + ROWS_A_TURN), key)
      await nextTurn()
    }
  }
}

function hashRows(buffer: ColumnBuffer, heap: Heap, rows: Int32Array, key: HashKey): void {
  const { states, words } = buffer
  let hashes = ''
  for (const row of rows) {
    if (states[row] !== FILLED) continue
    const hash = key.hashRange(heap.bytes, words[row * 2]!, words[row * 2 + 1]!)
    buffer.setRange(row, heap.length + hashes.length, HASH_BYTES)
    hashes += hash
  }
  heap.length += heap.bytes.write(hashes, heap.length, 'latin1')
}
