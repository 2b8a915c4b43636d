// DuckDB holds a whole row group in memory to write it: a gigabyte for two million ordinary rows. So a file is written
// in small groups first, and these are then joined one column at a time.
import { copyFile } from 'node:fs/promises'
import { quoteText, type SqlSession } from '../core/sql.js'
import { parquetFile } from '../duckdb/parquet.js'
import {
  CHUNK,
  chunksOf,
  type ChunkSource,
  ChunkWriter,
  FILE,
  get,
  GROUP,
  itemsOf,
  long,
  sumOf,
  withLocalSource,
} from './column-chunks.js'
import { type Struct, TYPE } from './parquet-footer.js'

/** Direct Lake takes 1,000 row groups in a table, and is quickest with millions of rows in each. */
export const LARGE_GROUP_ROWS = 2_000_000
/** A column with more than this in its dictionaries and their indexes gets none. */
const MOST_DICTIONARY_BYTES = 16 * 2 ** 20
export const PARQUET_OPTIONS = 'FORMAT parquet, COMPRESSION snappy, PARQUET_VERSION v1, WRITE_BLOOM_FILTER false'

// The ids of fields in parquet.thrift.
const STATISTICS = { nulls: 3, greatest: 5, least: 6 }
const INTEGER_TYPES = [1, 2]

/** A row group of the small file, and the number of its first row. */
interface SmallGroup {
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
  readonly #small: ChunkSource & { path: string }
  readonly #writer: ChunkWriter

  constructor(session: SqlSession, small: ChunkSource & { path: string }, writer: ChunkWriter) {
    this.#session = session
    this.#small = small
    this.#writer = writer
  }

  async join(groups: SmallGroup[]): Promise<void> {
    const chunks: Struct[] = []
    for (const column of groups[0]!.chunks.keys()) chunks.push(await this.#column(groups, column))
    const rows = groups.reduce((sum, group) => sum + group.rows, 0)
    this.#writer.addGroup(chunks, rows)
  }

  /** Plain pages can simply follow each other. A column has only one dictionary, so those are made anew or undone. */
  async #column(groups: SmallGroup[], column: number): Promise<Struct> {
    const small = groups.map(({ chunks }) => chunks[column]!)
    const hasDictionary = (chunk: Struct): boolean => chunk.has(CHUNK.dictionaryAt)
    const path = small[0]!.get(CHUNK.path)!
    if (small.every(hasDictionary) && sumOf(small, CHUNK.bytes) <= MOST_DICTIONARY_BYTES)
      return (await this.#encode(groups, column, '')).set(CHUNK.path, path)
    const plain: Struct[] = []
    for (const [index, chunk] of small.entries())
      plain.push(
        await (hasDictionary(chunk)
          ? this.#encode([groups[index]!], column, ', DICTIONARY_SIZE_LIMIT 0')
          : this.#writer.copy(this.#small, chunk)),
      )
    const joined = new Map(plain[0]).set(CHUNK.path, path)
    for (const id of [CHUNK.values, CHUNK.bytes, CHUNK.storedBytes]) joined.set(id, long(sumOf(plain, id)))
    return joined.set(CHUNK.statistics, { type: TYPE.struct, value: joinedStatistics(plain) })
  }

  /** Writes one column of neighbouring groups as one chunk. */
  async #encode(groups: SmallGroup[], column: number, options: string): Promise<Struct> {
    const [first, end] = [groups[0]!.first, groups.at(-1)!.first + groups.at(-1)!.rows]
    const names = groups[0]!.chunks.map((_, index) => `c${index}`).join(', ')
    const values = `SELECT c${column} FROM ${parquetFile(this.#small.path)} AS f(${names}) WHERE file_row_number BETWEEN ${first} AND ${end - 1}`
    const path = `${this.#small.path}.column`
    await this.#session.run(
      `COPY (${values}) TO ${quoteText(path)} (${PARQUET_OPTIONS}, ROW_GROUP_SIZE ${end - first + 1}${options})`,
    )
    return withLocalSource(path, (source) => {
      const written = itemsOf(source.footer, FILE.rowGroups)
      if (written.length !== 1) throw new Error('DuckDB split a column that was to be one row group.')
      return this.#writer.copy(source, chunksOf(written[0]!)[0]!)
    })
  }
}

/** Copies a Parquet file that DuckDB wrote, and that has no nested columns, in row groups of LARGE_GROUP_ROWS or a little more. */
export function joinRowGroups(session: SqlSession, smallFile: string, largeFile: string): Promise<void> {
  return withLocalSource(smallFile, async (small) => {
    const groups = itemsOf(small.footer, FILE.rowGroups)
    if (groups.length === 1) return copyFile(smallFile, largeFile)
    const runs: SmallGroup[][] = []
    let first = 0
    for (const group of groups) {
      if (!runs.length || first - runs.at(-1)![0]!.first >= LARGE_GROUP_ROWS) runs.push([])
      runs.at(-1)!.push({ chunks: chunksOf(group), first, rows: get(group, GROUP.rows) })
      first += get(group, GROUP.rows)
    }
    await ChunkWriter.write(largeFile, small.footer, async (writer) => {
      const joiner = new Joiner(session, { ...small, path: smallFile }, writer)
      for (const run of runs) await joiner.join(run)
    })
  })
}
