import { setImmediate as nextTurn } from 'node:timers/promises'
import duckdb from '@duckdb/node-bindings'
import { type ColumnType, MAX_PRECISION } from '../../core/column-types.js'
import { quoteName, type SqlSession } from '../../core/sql.js'
import { INLINE_BYTES, STRING_BYTES } from '../../duckdb/engine.js'
import { duckTypeName } from '../../duckdb/types.js'
import { type ColumnBuffer, FILLED, NARROW_PRECISION } from '../columns/column-buffer.js'
import { Heap } from '../columns/heap.js'
import type { Rows } from '../columns/rows.js'

const CHUNK_ROWS = 2048
/** Long values end a chunk early, so that the copy of its text stays small. */
const CHUNK_TEXT_BYTES = 8 * 2 ** 20
const STRING_WORDS = STRING_BYTES / 4
/** Heartbeats and other tables get a turn at least this often. */
const TURN_MS = 50

const words = new Int32Array(CHUNK_ROWS * STRING_WORDS)
const wordBytes = new Uint8Array(words.buffer)
const validity = new Int32Array(CHUNK_ROWS / 32)
const longValues = new Heap(2 ** 16)

/** The DuckDB type that has a buffer's layout. */
function vectorType(type: ColumnType): string {
  if (type.kind === 'decimal')
    return `DECIMAL(${type.precision > NARROW_PRECISION ? MAX_PRECISION : NARROW_PRECISION},${type.scale})`
  const wider = { boolean: 'INTEGER', smallint: 'INTEGER', real: 'DOUBLE', uuid: 'VARCHAR', timestamp: 'TIMESTAMPTZ' }
  return type.kind in wider ? wider[type.kind as keyof typeof wider] : duckTypeName(type)
}

function fillValidity(vector: duckdb.Vector, { states }: ColumnBuffer, order: Int32Array): void {
  validity.fill(-1)
  let hasNulls = false
  for (let index = 0; index < order.length; index++) {
    if (states[order[index]!] === FILLED) continue
    validity[index >> 5]! &= ~(1 << (index & 31))
    hasNulls = true
  }
  if (!hasNulls) return
  duckdb.vector_ensure_validity_writable(vector)
  duckdb.copy_data_to_vector_validity(vector, 0, validity.buffer, 0, validity.byteLength)
}

function gatherFixed({ words: source, width }: ColumnBuffer, order: Int32Array): void {
  if (width === 1) for (let index = 0; index < order.length; index++) words[index] = source[order[index]!]!
  else {
    for (let index = 0, to = 0; index < order.length; index++) {
      for (let from = order[index]! * width, end = from + width; from < end;) words[to++] = source[from++]!
    }
  }
}

/**
 * A call into DuckDB for each string would cost more than decoding it did. So the long ones go in as one string,
 * which the vector then owns, and each entry points into that.
 */
function gatherStrings(
  vector: duckdb.Vector,
  { words: ranges, states }: ColumnBuffer,
  heap: Buffer,
  order: Int32Array,
): void {
  words.fill(0, 0, order.length * STRING_WORDS)
  longValues.length = 0
  for (let index = 0; index < order.length; index++) {
    const row = order[index]!
    if (states[row] !== FILLED) continue
    const start = ranges[row * 2]!
    const length = ranges[row * 2 + 1]!
    const at = index * STRING_WORDS
    words[at] = length
    for (let from = start, to = at * 4 + 4, end = start + (length > INLINE_BYTES ? 4 : length); from < end;)
      wordBytes[to++] = heap[from++]!
    if (length > INLINE_BYTES) words[at + 2] = longValues.add(heap, start, start + length, false)
  }
  if (!longValues.length) return
  duckdb.vector_assign_string_element_len(vector, 0, longValues.bytes.subarray(0, longValues.length))
  const entry = duckdb.vector_get_data(vector, STRING_BYTES)
  const pointer = new DataView(entry.buffer, entry.byteOffset)
  const [low, high] = [pointer.getUint32(8, true), pointer.getInt32(12, true)]
  for (let at = 0; at < order.length * STRING_WORDS; at += STRING_WORDS) {
    if (words[at]! <= INLINE_BYTES) continue
    const sum = low + words[at + 2]!
    words[at + 2] = sum
    words[at + 3] = sum >= 2 ** 32 ? high + 1 : high
  }
}

/** How many of the next rows make a chunk. */
function chunkLength(buffers: ColumnBuffer[], order: Int32Array): number {
  let length = Math.min(order.length, CHUNK_ROWS)
  for (const { usesHeap, states, words: ranges } of buffers) {
    if (!usesHeap) continue
    for (let index = 0, bytes = 0; index < length; index++) {
      const row = order[index]!
      if (states[row] === FILLED && (bytes += ranges[row * 2 + 1]!) > CHUNK_TEXT_BYTES) length = index + 1
    }
  }
  return length
}

/** Copies the rows in `order` into a temporary table, column by column, and returns a query for them. */
export async function appendRows(session: SqlSession, rows: Rows, order: Int32Array): Promise<string> {
  const buffers = [...rows.buffers.values()]
  const definitions = buffers.map(({ column }) => `${quoteName(column.name)} ${vectorType(column.type)}`)
  await session.run(`CREATE OR REPLACE TEMP TABLE batch_rows (${definitions.join(', ')})`)
  const appender = duckdb.appender_create_ext(session.connection, 'temp', 'main', 'batch_rows')
  const chunk = duckdb.create_data_chunk(buffers.map((_, index) => duckdb.appender_column_type(appender, index)))
  for (let done = 0, turnEndsMs = performance.now() + TURN_MS; done < order.length;) {
    const part = order.subarray(done, (done += chunkLength(buffers, order.subarray(done))))
    duckdb.data_chunk_reset(chunk)
    duckdb.data_chunk_set_size(chunk, part.length)
    buffers.forEach((buffer, index) => {
      const vector = duckdb.data_chunk_get_vector(chunk, index)
      if (buffer.usesHeap) gatherStrings(vector, buffer, rows.heap.bytes, part)
      else gatherFixed(buffer, part)
      duckdb.copy_data_to_vector(
        vector,
        0,
        words.buffer,
        0,
        part.length * (buffer.usesHeap ? STRING_WORDS : buffer.width) * 4,
      )
      fillValidity(vector, buffer, part)
    })
    duckdb.append_data_chunk(appender, chunk)
    if (performance.now() < turnEndsMs) continue
    await nextTurn()
    turnEndsMs = performance.now() + TURN_MS
  }
  duckdb.appender_close_sync(appender)
  duckdb.data_chunk_reset(chunk)
  return 'FROM temp.batch_rows'
}
