import { formerKeyColumn } from '../../core/batch.js'
import { NONE } from '../../modes/mode.js'
import { type KeyTexts, keyTexts, writeKey } from '../columns/cell-text.js'
import type { ColumnBuffer } from '../columns/column-buffer.js'
import type { Rows } from '../columns/rows.js'
import { DELETE } from '../ops.js'

export interface Lineage {
  /** For each row, the one from which it keeps its unchanged values, or NONE if that is in the table. */
  earlier: Int32Array
  /** The rows whose values the table has under another key than their own. */
  storedKeys: Map<number, KeyTexts>
}

/** `previous` chains the rows of each key. This leads a row whose key changed back to its former key's rows. */
export function lineageOf(rows: Rows, key: ColumnBuffer[], previous: Int32Array): Lineage {
  const { count, ops, formerKeys, heap } = rows
  const storedKeys = new Map<number, KeyTexts>()
  if (!formerKeys.size) return { earlier: previous, storedKeys }
  const earlier = previous.slice()
  const latest = new Map([...formerKeys.values()].map((former) => [JSON.stringify(former), NONE]))
  for (let row = 0; row < count; row++) {
    const former = formerKeys.get(row)
    if (former) {
      const last = latest.get(JSON.stringify(former))!
      // That delete is the other half of this change.
      earlier[row] = last !== NONE && ops[last] === DELETE ? previous[last]! : last
    }
    const stored = storedKeys.get(earlier[row]!) ?? former
    if (stored) storedKeys.set(row, stored)
    const own = JSON.stringify(keyTexts(key, row, heap.bytes))
    if (latest.has(own)) latest.set(own, row)
  }
  return { earlier, storedKeys }
}

/** Adds the columns that tell the merge under which key each row's kept values are. */
export function fillFormerKeys(rows: Rows, key: ColumnBuffer[], { storedKeys }: Lineage): void {
  const former = key.map(({ column, states, words }, part) => {
    const buffer = rows.bufferFor(formerKeyColumn(column, part))
    buffer.states.set(states.subarray(0, rows.count))
    buffer.words.set(words.subarray(0, rows.count * buffer.width))
    return buffer
  })
  for (const [row, texts] of storedKeys) writeKey(former, rows.heap, row, texts)
}
