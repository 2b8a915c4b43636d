// DuckDB holds a whole row group in memory to write it: a gigabyte for two million ordinary rows. So a file is written
// in small groups first, and these are then joined one column at a time.
import { type FileHandle, open } from 'node:fs/promises'
import { quoteText, type SqlSession } from '../core/sql.js'
import { parquetFile } from '../duckdb/parquet.js'
import {
  type Entry,
  footerBytes,
  type List,
  PARQUET_MAGIC,
  readFooter,
  type Struct,
  TYPE,
  type Value,
} from './parquet-footer.js'

/** Direct Lake takes 1,000 row groups in a table, and is quickest with millions of rows in each. */
export const LARGE_GROUP_ROWS = 2_000_000
/** A column with more than this in its dictionaries and their indexes gets none. */
const MOST_DICTIONARY_BYTES = 16 * 2 ** 20
export const PARQUET_OPTIONS = 'FORMAT parquet, COMPRESSION snappy, PARQUET_VERSION v1, WRITE_BLOOM_FILTER false'

// The ids of fields in parquet.thrift.
const FILE = { rowGroups: 4 }
const GROUP = { columns: 1, bytes: 2, rows: 3 }
const COLUMN = { offset: 2, chunk: 3 }
const CHUNK = { type: 1, path: 3, values: 5, bytes: 6, storedBytes: 7, dataAt: 9, dictionaryAt: 11, statistics: 12 }
const STATISTICS = { nulls: 3, greatest: 5, least: 6 }
const INTEGER_TYPES = [1, 2]

const get = <T extends Value = number>(struct: Struct, id: number): T => struct.get(id)?.value as T
const itemsOf = (struct: Struct, id: number): Struct[] => get<List>(struct, id).items as Struct[]
const chunksOf = (group: Struct): Struct[] => itemsOf(group, GROUP.columns).map((column) => get(column, COLUMN.chunk))
const sumOf = (structs: Struct[], id: number): number => structs.reduce((sum, each) => sum + get(each, id), 0)
const long = (value: number): Entry => ({ type: TYPE.i64, value })
const listOf = (items: Struct[]): Entry => ({ type: TYPE.list, value: { type: TYPE.struct, items } })

/** A row group of the small file, and the number of its first row. */
interface Part {
  chunks: Struct[]
  first: number
  rows: number
}

/** Nulls are added up. Bounds are kept for integers, which dates and times are too; other types go without. */
function joinedStatistics(chunks: Struct[]): Struct {
  const all = chunks.map((chunk) => get<Struct>(chunk, CHUNK.statistics) ?? new Map())
  const joined: Struct = new Map()
  const everyHas = (id: number): boolean => all.every((each) => each.has(id))
  if (everyHas(STATISTICS.nulls)) joined.set(STATISTICS.nulls, long(sumOf(all, STATISTICS.nulls)))
  if (
    !INTEGER_TYPES.includes(get(chunks[0]!, CHUNK.type)) ||
    !everyHas(STATISTICS.least) ||
    !everyHas(STATISTICS.greatest)
  )
    return joined
  const integerOf = (bytes: Buffer): bigint =>
    bytes.length === 4 ? BigInt(bytes.readInt32LE()) : bytes.readBigInt64LE()
  const sorted = (id: number): Buffer[] =>
    all.map((each) => get<Buffer>(each, id)).sort((a, b) => Number(integerOf(a) - integerOf(b)))
  return joined
    .set(STATISTICS.least, { type: TYPE.binary, value: sorted(STATISTICS.least)[0]! })
    .set(STATISTICS.greatest, { type: TYPE.binary, value: sorted(STATISTICS.greatest).at(-1)! })
}

class Joiner {
  readonly #session: SqlSession
  readonly #small: { path: string; handle: FileHandle }
  readonly #large: FileHandle
  #length = PARQUET_MAGIC.length

  constructor(session: SqlSession, small: { path: string; handle: FileHandle }, large: FileHandle) {
    this.#session = session
    this.#small = small
    this.#large = large
  }

  async group(parts: Part[]): Promise<Struct> {
    const chunks: Struct[] = []
    for (const column of parts[0]!.chunks.keys()) chunks.push(await this.#column(parts, column))
    const columns = chunks.map((chunk): Struct =>
      new Map().set(COLUMN.offset, long(0)).set(COLUMN.chunk, { type: TYPE.struct, value: chunk }),
    )
    return new Map()
      .set(GROUP.columns, listOf(columns))
      .set(GROUP.bytes, long(sumOf(chunks, CHUNK.bytes)))
      .set(GROUP.rows, long(parts.reduce((sum, { rows }) => sum + rows, 0)))
  }

  /** Plain pages can simply follow each other. A column has only one dictionary, so those are made anew or undone. */
  async #column(parts: Part[], column: number): Promise<Struct> {
    const small = parts.map(({ chunks }) => chunks[column]!)
    const hasDictionary = (chunk: Struct): boolean => chunk.has(CHUNK.dictionaryAt)
    const path = small[0]!.get(CHUNK.path)!
    if (small.every(hasDictionary) && sumOf(small, CHUNK.bytes) <= MOST_DICTIONARY_BYTES)
      return (await this.#encode(parts, column, '')).set(CHUNK.path, path)
    const plain: Struct[] = []
    for (const [index, chunk] of small.entries())
      plain.push(
        await (hasDictionary(chunk)
          ? this.#encode([parts[index]!], column, ', DICTIONARY_SIZE_LIMIT 0')
          : this.#copy(this.#small.handle, chunk)),
      )
    const joined = new Map(plain[0]).set(CHUNK.path, path)
    for (const id of [CHUNK.values, CHUNK.bytes, CHUNK.storedBytes]) joined.set(id, long(sumOf(plain, id)))
    return joined.set(CHUNK.statistics, { type: TYPE.struct, value: joinedStatistics(plain) })
  }

  /** Writes one column of neighbouring parts as one chunk. */
  async #encode(parts: Part[], column: number, options: string): Promise<Struct> {
    const [first, end] = [parts[0]!.first, parts.at(-1)!.first + parts.at(-1)!.rows]
    const names = parts[0]!.chunks.map((_, index) => `c${index}`).join(', ')
    const values = `SELECT c${column} FROM ${parquetFile(this.#small.path)} AS f(${names}) WHERE file_row_number BETWEEN ${first} AND ${end - 1}`
    const path = `${this.#small.path}.column`
    await this.#session.run(
      `COPY (${values}) TO ${quoteText(path)} (${PARQUET_OPTIONS}, ROW_GROUP_SIZE ${end - first + 1}${options})`,
    )
    const handle = await open(path)
    try {
      const groups = itemsOf(await readFooter(handle), FILE.rowGroups)
      if (groups.length !== 1) throw new Error('DuckDB split a column that was to be one row group.')
      return await this.#copy(handle, chunksOf(groups[0]!)[0]!)
    } finally {
      await handle.close()
    }
  }

  /** Appends a chunk's pages, and describes them in their new place. */
  async #copy(from: FileHandle, chunk: Struct): Promise<Struct> {
    const [start, length] = [get(chunk, CHUNK.dictionaryAt) ?? get(chunk, CHUNK.dataAt), get(chunk, CHUNK.storedBytes)]
    await this.#large.appendFile((await from.read(Buffer.allocUnsafe(length), 0, length, start)).buffer)
    const moved = new Map(chunk)
    for (const id of [CHUNK.dataAt, CHUNK.dictionaryAt])
      if (chunk.has(id)) moved.set(id, long(get(chunk, id) - start + this.#length))
    this.#length += length
    return moved
  }
}

/** Copies a Parquet file that DuckDB wrote, and that has no nested columns, in row groups of LARGE_GROUP_ROWS or a little more. */
export async function joinRowGroups(session: SqlSession, smallFile: string, largeFile: string): Promise<void> {
  const [small, large] = [await open(smallFile), await open(largeFile, 'w')]
  try {
    const footer = await readFooter(small)
    if (itemsOf(footer, FILE.rowGroups).length === 1) return await large.appendFile(await small.readFile())
    const runs: Part[][] = []
    let first = 0
    for (const group of itemsOf(footer, FILE.rowGroups)) {
      if (!runs.length || first - runs.at(-1)![0]!.first >= LARGE_GROUP_ROWS) runs.push([])
      runs.at(-1)!.push({ chunks: chunksOf(group), first, rows: get(group, GROUP.rows) })
      first += get(group, GROUP.rows)
    }
    await large.appendFile(PARQUET_MAGIC)
    const [joiner, groups] = [new Joiner(session, { path: smallFile, handle: small }, large), [] as Struct[]]
    for (const parts of runs) groups.push(await joiner.group(parts))
    await large.appendFile(footerBytes(footer.set(FILE.rowGroups, listOf(groups))))
  } finally {
    await Promise.all([small.close(), large.close()])
  }
}
