import { setImmediate as nextTurn } from 'node:timers/promises'
import duckdb from '@duckdb/node-bindings'
import { type ColumnType, MAX_PRECISION } from '../../core/column-types.js'
import { quoteName, type SqlSession } from '../../core/sql.js'
import { INLINE_BYTES, STRING_BYTES } from '../../duckdb/engine.js'
import { duckTypeName } from '../../duckdb/types.js'
import { type ColumnBuffer, FILLED, NARROW_PRECISION } from '../columns/column-buffer.js'
import { firstBytes, type Heap } from '../columns/heap.js'
import type { Rows } from '../columns/rows.js'

const CHUNK_ROWS = 2048
const STRING_WORDS = STRING_BYTES / 4
/** Heartbeats and other tables get a turn at least this often. */
const TURN_MS = 50

const words = new Int32Array(CHUNK_ROWS * STRING_WORDS)
const validity = new Int32Array(CHUNK_ROWS / 32)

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
  else if (width === 2) {
    for (let index = 0; index < order.length; index++) {
      const from = order[index]! * 2
      words[index * 2] = source[from]!
      words[index * 2 + 1] = source[from + 1]!
    }
  } else {
    for (let index = 0, to = 0; index < order.length; index++) {
      for (let from = order[index]! * width, end = from + width; from < end;) words[to++] = source[from++]!
    }
  }
}

/** A copy of a batch's heap in memory that DuckDB owns, at an address of two words. */
interface LentHeap {
  owner: duckdb.DataChunk
  address: Uint32Array
}

/** A call into DuckDB for each string would cost more than decoding it did, so strings point into one long one. */
function lend({ bytes, length }: Heap): LentHeap {
  const owner = duckdb.create_data_chunk([duckdb.create_logical_type(duckdb.Type.BLOB)])
  const vector = duckdb.data_chunk_get_vector(owner, 0)
  duckdb.vector_assign_string_element_len(vector, 0, bytes.subarray(0, length))
  const entry = Buffer.from(duckdb.vector_get_data(vector, STRING_BYTES))
  return { owner, address: Uint32Array.of(entry.readUInt32LE(8), entry.readUInt32LE(12)) }
}

function gatherStrings(
  { words: ranges, states }: ColumnBuffer,
  view: DataView,
  { address }: LentHeap,
  order: Int32Array,
): void {
  const [low, high] = [address[0]!, address[1]!]
  for (let index = 0, at = 0; index < order.length; index++, at += STRING_WORDS) {
    const row = order[index]!
    const isFilled = states[row] === FILLED
    const start = isFilled ? ranges[row * 2]! : 0
    const length = isFilled ? ranges[row * 2 + 1]! : 0
    words[at] = length
    words[at + 1] = firstBytes(view.getInt32(start, true), length)
    if (length > INLINE_BYTES) {
      words[at + 2] = low + start
      words[at + 3] = high + (low + start) / 2 ** 32
    } else {
      words[at + 2] = firstBytes(view.getInt32(start + 4, true), length - 4)
      words[at + 3] = firstBytes(view.getInt32(start + 8, true), length - 8)
    }
  }
}

/** Copies the rows in `order` into a temporary table, column by column, and returns a query for them. */
export async function appendRows(
  session: SqlSession,
  rows: Pick<Rows, 'buffers' | 'heap'>,
  order: Int32Array,
): Promise<string> {
  const all = [...rows.buffers.values()]
  const buffers = all.filter(({ states }) => states.includes(FILLED))
  const definitions = buffers.map(({ column }) => `${quoteName(column.name)} ${vectorType(column.type)}`)
  await session.run(`CREATE OR REPLACE TEMP TABLE batch_rows (${definitions.join(', ')})`)
  const appender = duckdb.appender_create_ext(session.connection, 'temp', 'main', 'batch_rows')
  const chunk = duckdb.create_data_chunk(buffers.map((_, index) => duckdb.appender_column_type(appender, index)))
  const heap = lend(rows.heap)
  for (let done = 0, turnEndsMs = performance.now() + TURN_MS; done < order.length;) {
    const part = order.subarray(done, (done += CHUNK_ROWS))
    duckdb.data_chunk_reset(chunk)
    duckdb.data_chunk_set_size(chunk, part.length)
    buffers.forEach((buffer, index) => {
      const vector = duckdb.data_chunk_get_vector(chunk, index)
      if (buffer.usesHeap) gatherStrings(buffer, rows.heap.view, heap, part)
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
  duckdb.data_chunk_reset(heap.owner)
  const empty = all
    .filter((buffer) => !buffers.includes(buffer))
    .map(({ column }) => `, NULL AS ${quoteName(column.name)}`)
  return `FROM (SELECT *${empty.join('')} FROM temp.batch_rows)`
}
