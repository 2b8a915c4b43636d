import { quoteText, type SqlSession } from '../core/sql.js'

/** A local path as a literal for DuckDB's readers, which would take `*`, `?` and `[` in it for a pattern. */
export const fileLiteral = (path: string): string => quoteText(path.replace(/[*?[]/g, '[$&]'))

/** Parquet files as a relation, with no columns invented from their folder names. */
export const parquetFiles = (paths: string[]): string =>
  `read_parquet([${paths.map(fileLiteral).join(', ')}], hive_partitioning = false)`

export const parquetFile = (path: string): string => parquetFiles([path])

/** Each thread holds a row group in memory, so wide rows get smaller ones than DuckDB's own. */
export const ROW_GROUP = { bytes: 16 * 2 ** 20, leastRows: 2048, mostRows: 122_880 }
const SAMPLED_ROWS = 500

export const rowGroupRows = (rowBytes: number, groupBytes = ROW_GROUP.bytes): number =>
  Math.min(Math.max(Math.floor(groupBytes / rowBytes), ROW_GROUP.leastRows), ROW_GROUP.mostRows)

/** Copies a query's rows to a Parquet file, in any order, and in memory that does not grow with their number or width. */
export async function copyToParquet(session: SqlSession, rows: string, file: string): Promise<void> {
  const [sample] = await session.query(
    `SELECT avg(strlen(_sync_row::VARCHAR)) AS bytes FROM (FROM (${rows}) LIMIT ${SAMPLED_ROWS}) AS _sync_row`,
  )
  const groupRows = rowGroupRows(Number(sample!.bytes))
  await session.run(
    `COPY (${rows}) TO ${quoteText(file)} (FORMAT parquet, PRESERVE_ORDER false, ROW_GROUP_SIZE ${groupRows})`,
  )
}

const INEXACT_TYPES = /"[^"]*"|'[^']*'|\b(U?HUGEINT|BIGNUM|INTERVAL|TIME WITH TIME ZONE)\b(?! )/g

/**
 * A type, with text in place of what DuckDB does not write to Parquet exactly: it rounds 128-bit integers to doubles
 * and intervals to the millisecond, and drops a time's offset. `hugeInteger` stands for those integers.
 */
export function exactInParquet(type: string, hugeInteger = 'VARCHAR'): string {
  return type.replace(INEXACT_TYPES, (quoted, name?: string) =>
    !name ? quoted : name.endsWith('HUGEINT') ? hugeInteger : 'VARCHAR',
  )
}
