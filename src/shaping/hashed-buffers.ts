import { type ColumnBuffer, FILLED } from '../changes/columns/column-buffer.js'
import type { Heap } from '../changes/columns/heap.js'
import { appendRows } from '../changes/staging/data-chunks.js'
import type { BufferedRows } from '../changes/staging/staged-rows.js'
import { quoteName } from '../core/sql.js'
import { sessionWithinMemory } from '../duckdb/memory.js'
import type { HashKey } from './hash-key.js'

const HASH_BYTES = 64

/**
 * Replaces the values of text columns with their hashes, in a topic's batch that is still in memory. So it is done
 * while the batch before loads, and only these columns pass through DuckDB.
 */
export async function hashInPlace({ rows, order }: BufferedRows, names: string[], key: HashKey): Promise<void> {
  const { heap } = rows
  const buffers = new Map(names.map((name) => [name, rows.buffers.get(name)!]))
  if (![...buffers.values()].some(({ states }) => states.includes(FILLED))) return
  const [found] = await sessionWithinMemory(async (session) => {
    const values = await appendRows(session, { buffers, heap }, order)
    const hash = await key.inSql(session)
    const hashes = names.map(
      (name, index) => `string_agg(${hash(quoteName(name))}, '' ORDER BY _sync_row) AS c${index}`,
    )
    return session.query(`SELECT ${hashes.join(', ')} FROM (SELECT *, row_number() OVER () AS _sync_row ${values})`)
  })
  for (const [index, name] of names.entries()) setHashes(buffers.get(name)!, heap, order, found![`c${index}`] ?? '')
}

/** `hashes` has those of the rows that have a value, end to end. */
function setHashes(buffer: ColumnBuffer, heap: Heap, order: Int32Array, hashes: string): void {
  heap.reserve(hashes.length)
  let at = heap.length
  heap.length += heap.bytes.write(hashes, at, 'latin1')
  for (let index = 0; index < order.length; index++) {
    if (buffer.states[order[index]!] !== FILLED) continue
    buffer.setRange(order[index]!, at, HASH_BYTES)
    at += HASH_BYTES
  }
}
