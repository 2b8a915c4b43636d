import { availableParallelism } from 'node:os'
import { OWN } from '../../core/column-names.js'
import type { Column } from '../../core/column-types.js'
import { quoteName, quoteText, type SqlSession } from '../../core/sql.js'
import { withTemporaryFolder } from '../../core/temporary-folder.js'
import { withSession } from '../../duckdb/engine.js'
import { query, raiseMemoryLimit, sessionWithinMemory } from '../../duckdb/memory.js'
import { fileLiteral, parquetFile } from '../../duckdb/parquet.js'
import { duckTypeName } from '../../duckdb/types.js'

/** Each thread needs a share of DuckDB's memory. */
const THREADS = Math.min(availableParallelism(), 2)
/** These files are read once. */
const PARQUET_OPTIONS = ['FORMAT parquet', 'COMPRESSION lz4', 'DICTIONARY_SIZE_LIMIT 0', 'WRITE_BLOOM_FILTER false']

/** The columns that say which record a row came from. */
export const PLACE = [OWN.partition.name, OWN.offset.name]

/** Rows that DuckDB can query. */
export interface RowSet {
  /** Stands after FROM. */
  relation: string
  columns: Column[]
}

/** Stores the result of the query that `prepare` gives, and returns its number of rows. */
export function saveQuery(
  prepare: (session: SqlSession) => Promise<string>,
  path: string,
  options: string[] = [],
): Promise<number> {
  const target = `${quoteText(path)} (${[...PARQUET_OPTIONS, ...options].join(', ')})`
  return sessionWithinMemory(async (session) => session.run(`COPY (${await prepare(session)}) TO ${target}`))
}

/** A folder's files, which have the same columns, as a relation. */
export const parquetFolder = (path: string): string =>
  `read_parquet(${fileLiteral(path)} || '/*', hive_partitioning = false)`

export async function countOf(rows: string): Promise<number> {
  return Number((await query(`SELECT count(*) AS n FROM ${rows}`))[0]!.n)
}

export const sameIn = (names: string[], left: string, right: string): string =>
  names.map((name) => `${left}.${quoteName(name)} IS NOT DISTINCT FROM ${right}.${quoteName(name)}`).join(' AND ')

/** A relation with exactly these columns and types. Those that the rows lack are null. */
export function shapedAs({ relation, columns: held }: RowSet, columns: Column[]): string {
  const names = new Set(held.map(({ name }) => name))
  const values = columns.map(
    ({ name, type }) =>
      `CAST(${names.has(name) ? quoteName(name) : 'NULL'} AS ${duckTypeName(type)}) AS ${quoteName(name)}`,
  )
  return `(SELECT ${values.join(', ')} FROM ${relation})`
}

export const NO_ROWS: RowSet = { relation: '(SELECT 1 WHERE FALSE)', columns: [] }

/** The columns of both, with the later one's types. */
export function unionOf(earlier: Column[], later: Column[]): Column[] {
  return [...new Map([...earlier, ...later].map((column) => [column.name, column])).values()]
}

/** A temporary folder for intermediate results, so that memory does not grow with a table. */
export class ScratchFolder {
  readonly newPath: () => string

  static async use<T>(work: (folder: ScratchFolder) => Promise<T>): Promise<T> {
    await raiseMemoryLimit()
    await withSession((session) => session.run(`SET threads = ${THREADS}`))
    return withTemporaryFolder((_, newPath) => work(new ScratchFolder(newPath)))
  }

  private constructor(newPath: () => string) {
    this.newPath = newPath
  }

  /** Stores a query's result, and returns it as a relation. */
  async save(rows: string | ((session: SqlSession) => Promise<string>)): Promise<string> {
    const file = this.newPath()
    await saveQuery(typeof rows === 'string' ? async () => rows : rows, file)
    return parquetFile(file)
  }
}

/** SQL for the offset of a row's partition, or null where it has none. */
export function offsetOfPartition(
  alias: string,
  offsets: Iterable<readonly [partition: number | string, offset: number]>,
): string {
  const cases = [...offsets].map(([partition, offset]) => `WHEN ${Number(partition)} THEN ${offset}`)
  return cases.length ? `CASE ${alias}._partition ${cases.join(' ')} END` : 'NULL'
}
