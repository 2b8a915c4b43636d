// DuckDB takes rows only into a table, and copying them there and out again costs a sixth of a whole load. A file that
// only DuckDB will read needs no compression, dictionary or statistics, and is then little more than the columns.
import { type FileHandle, open } from 'node:fs/promises'
import { ColumnBuffer } from '../../changes/columns/column-buffer.js'
import type { Heap } from '../../changes/columns/heap.js'
import type { Rows } from '../../changes/columns/rows.js'
import { giveBack } from '../../changes/columns/spare-memory.js'
import type { BufferedRows } from '../../changes/staging/staged-rows.js'
import type { Column } from '../../core/column-types.js'
import { CHUNK, FILE, groupOf, listOf, long, NODE } from '../../delta/column-chunks.js'
import { encode, type Entry, footerBytes, PARQUET_MAGIC, type Struct, TYPE } from '../../delta/parquet-footer.js'
import { STAGED_NAMES_KEY, stagedName } from '../../modes/dialect.js'
import { plainPage } from './plain-page.js'

// The numbers of parquet.thrift.
const PAGE = { type: 1, bytes: 2, storedBytes: 3, data: 5 }
const DATA_PAGE = { type: 0, values: 1, encoding: 2, definitionEncoding: 3, repetitionEncoding: 4 }
const PAIR = { key: 1, value: 2 }
const ENCODING = { plain: 0, levels: 3 }
const STORED = { boolean: 0, int32: 1, int64: 2, float: 4, double: 5, bytes: 6, fixed: 7 }
const MEANING = { text: 0, decimal: 5, date: 6, timeMicros: 8, timestampMicros: 10, int16: 16 }
const OPTIONAL = 1
const UNCOMPRESSED = 0

const TYPES: Partial<Record<Column['type']['kind'], [stored: number, meaning?: number]>> = {
  boolean: [STORED.boolean],
  smallint: [STORED.int32, MEANING.int16],
  int: [STORED.int32],
  bigint: [STORED.int64],
  decimal: [STORED.int64, MEANING.decimal],
  real: [STORED.float],
  double: [STORED.double],
  date: [STORED.int32, MEANING.date],
  time: [STORED.int64, MEANING.timeMicros],
  timestamp: [STORED.int64, MEANING.timestampMicros],
  text: [STORED.bytes, MEANING.text],
  uuid: [STORED.bytes, MEANING.text],
  binary: [STORED.bytes],
}

/** Each column of a row group is one page, which its reader holds whole. */
const GROUP_BYTES = 8 * 2 ** 20
const WIDE_DECIMAL_WORDS = 4

/** A column's part of a row group. */
interface Chunk {
  header: Buffer
  page: Buffer
  bytes: number
  /** For the footer. */
  description: Struct
}

const text = (value: string): Entry => ({ type: TYPE.binary, value: Buffer.from(value) })

/** A number stands for a 32-bit one. */
function structOf(fields: Record<number, Entry | number | undefined>): Struct {
  const struct: Struct = new Map()
  for (const [id, value] of Object.entries(fields))
    if (value !== undefined) struct.set(Number(id), typeof value === 'number' ? { type: TYPE.i32, value } : value)
  return struct
}

const storedTypeOf = ({ column, width }: ColumnBuffer): number =>
  width === WIDE_DECIMAL_WORDS ? STORED.fixed : TYPES[column.type.kind]![0]

function schemaNode(buffer: ColumnBuffer, index: number): Struct {
  const { type } = buffer.column
  return structOf({
    [NODE.type]: storedTypeOf(buffer),
    [NODE.length]: buffer.width === WIDE_DECIMAL_WORDS ? 4 * WIDE_DECIMAL_WORDS : undefined,
    [NODE.repetition]: OPTIONAL,
    [NODE.name]: text(stagedName(index)),
    [NODE.meaning]: TYPES[type.kind]![1],
    ...(type.kind === 'decimal' && { [NODE.scale]: type.scale, [NODE.precision]: type.precision }),
  })
}

function pageHeader(rows: number, bytes: number): Buffer {
  const value = structOf({
    [DATA_PAGE.values]: rows,
    [DATA_PAGE.encoding]: ENCODING.plain,
    [DATA_PAGE.definitionEncoding]: ENCODING.levels,
    [DATA_PAGE.repetitionEncoding]: ENCODING.levels,
  })
  const data = { type: TYPE.struct, value }
  return encode(
    structOf({ [PAGE.type]: DATA_PAGE.type, [PAGE.bytes]: bytes, [PAGE.storedBytes]: bytes, [PAGE.data]: data }),
  )
}

/** `at` is where it will lie in the file. */
function chunkOf(buffer: ColumnBuffer, index: number, heap: Heap, order: Int32Array, at: number): Chunk {
  const page = plainPage(buffer, heap, order)
  const header = pageHeader(order.length, page.length)
  const bytes = header.length + page.length
  const description = structOf({
    [CHUNK.type]: storedTypeOf(buffer),
    [CHUNK.encodings]: { type: TYPE.list, value: { type: TYPE.i32, items: Object.values(ENCODING) } },
    [CHUNK.path]: { type: TYPE.list, value: { type: TYPE.binary, items: [Buffer.from(stagedName(index))] } },
    [CHUNK.codec]: UNCOMPRESSED,
    [CHUNK.values]: long(order.length),
    [CHUNK.bytes]: long(bytes),
    [CHUNK.storedBytes]: long(bytes),
    [CHUNK.dataAt]: long(at),
  })
  return { header, page, bytes, description }
}

function constantBuffer({ heap, count, ops }: Rows, column: Column, value: string): ColumnBuffer {
  const [buffer, bytes] = [new ColumnBuffer(column, ops.length), Buffer.from(value)]
  const start = heap.add(bytes, 0, bytes.length, false)
  for (let row = 0; row < count; row++) buffer.setRange(row, start, bytes.length)
  return buffer
}

function footerOf(buffers: ColumnBuffer[], groups: Struct[], rows: number): Buffer {
  const root = structOf({ [NODE.name]: text('schema'), [NODE.children]: buffers.length })
  const names = text(JSON.stringify(buffers.map(({ column }) => column.name)))
  return footerBytes(
    structOf({
      [FILE.version]: 1,
      [FILE.schema]: listOf([root, ...buffers.map(schemaNode)]),
      [FILE.rows]: long(rows),
      [FILE.rowGroups]: listOf(groups),
      [FILE.keyValues]: listOf([structOf({ [PAIR.key]: text(STAGED_NAMES_KEY), [PAIR.value]: names })]),
    }),
  )
}

async function writeAll(file: FileHandle, pieces: Buffer[]): Promise<void> {
  const { bytesWritten } = await file.writev(pieces)
  // A disk that fills up takes a part, and says why only at the next write.
  if (bytesWritten < pieces.reduce((sum, { length }) => sum + length, 0))
    await file.appendFile(Buffer.concat(pieces).subarray(bytesWritten))
}

export const fitsScratchParquet = ({ order }: BufferedRows, columns: Column[]): boolean =>
  order.length > 0 && columns.every(({ type }) => type.kind in TYPES)

/** Writes rows to a Parquet file straight from their buffers, under their staged names. Returns how many. */
export async function writeScratchParquet(
  { rows, order, constants = {} }: BufferedRows,
  columns: Column[],
  file: string,
): Promise<number> {
  const buffers = columns.map((column) =>
    Object.hasOwn(constants, column.name)
      ? constantBuffer(rows, column, constants[column.name]!)
      : rows.buffers.get(column.name)!,
  )
  const groupRows = Math.ceil((GROUP_BYTES * rows.count) / rows.bytes)
  const groups: Struct[] = []
  let at = PARQUET_MAGIC.length
  const handle = await open(file, 'w')
  try {
    for (let done = 0; done < order.length; done += groupRows) {
      const part = order.subarray(done, done + groupRows)
      const chunks = buffers.map((buffer, index) => {
        const chunk = chunkOf(buffer, index, rows.heap, part, at)
        at += chunk.bytes
        return chunk
      })
      const descriptions = chunks.map(({ description }) => description)
      groups.push(groupOf(descriptions, part.length))
      // Each write waits its turn behind the decoder, so most files take only one.
      const pieces = chunks.flatMap(({ header, page }) => [header, page])
      if (!done) pieces.unshift(PARQUET_MAGIC)
      if (done + groupRows >= order.length) pieces.push(footerOf(buffers, groups, order.length))
      await writeAll(handle, pieces)
      giveBack(...chunks.map(({ page }) => page))
    }
  } finally {
    await handle.close()
  }
  return order.length
}
