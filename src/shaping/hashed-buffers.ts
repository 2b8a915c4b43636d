import { type ColumnBuffer, FILLED } from '../changes/columns/column-buffer.js'
import type { BufferedRows } from '../changes/staging/staged-rows.js'
import { HASH_BYTES, type HashKey } from './hash-key.js'
import { hashOnThread, type Texts } from './hash-thread.js'

/** Replaces the values of text columns with their hashes, in a topic's batch that is still in memory. */
export async function hashInPlace({ rows, order }: BufferedRows, names: string[], key: HashKey): Promise<void> {
  const { heap } = rows
  function eachValue(visit: (buffer: ColumnBuffer, row: number, number: number) => void): number {
    let count = 0
    for (const buffer of names.map((name) => rows.buffers.get(name)!))
      for (let index = 0; index < order.length; index++)
        if (buffer.states[order[index]!] === FILLED) visit(buffer, order[index]!, count++)
    return count
  }
  let bytes = 0
  const count = eachValue(({ words }, row) => (bytes += words[row * 2 + 1]!))
  const fill: Texts['fill'] = ({ lengths, texts }) => {
    let to = 0
    eachValue(({ words }, row, number) => {
      const source = heap.bytes
      const end = words[row * 2]! + (lengths[number] = words[row * 2 + 1]!)
      for (let at = words[row * 2]!; at < end; at++) texts[to++] = source[at]!
    })
  }
  const take: Texts['take'] = (hashes) => {
    const first = heap.add(hashes, 0, hashes.length, false)
    eachValue((buffer, row, number) => buffer.setRange(row, first + number * HASH_BYTES, HASH_BYTES))
  }
  if (count) await hashOnThread(key, { count, bytes, fill, take })
}
