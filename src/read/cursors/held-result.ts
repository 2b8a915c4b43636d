import { quoteText } from '../../core/sql.js'
import { exactInParquet, parquetFile } from '../../duckdb/parquet.js'
import { type QueryRows, writeParquet } from '../outputs/parquet.js'
import { quickFingerprint } from './fingerprints.js'

/**
 * The cheapest way to write rows that are read once or twice; a table that spills costs half as much again. Row groups
 * wait in memory for their turn, so they are small, and so are their dictionaries, which would take 1 MiB each.
 */
const QUICKLY = `FORMAT parquet, COMPRESSION uncompressed, WRITE_BLOOM_FILTER false, ROW_GROUP_SIZE 4096,
  DICTIONARY_SIZE_LIMIT 64, STRING_DICTIONARY_PAGE_SIZE_LIMIT 4096`

export interface DuckColumn {
  name: string
  type: string
}

const valueAt = (index: number): string => `c${index}`
const namesOf = (columns: DuckColumn[]): string[] => columns.map((_, index) => valueAt(index))
const restored = (columns: DuckColumn[]): string[] =>
  columns.map(({ type }, index) => `${valueAt(index)}::${type} AS ${valueAt(index)}`)

/** A query's values as `c0`, `c1`, …, with each row's `fingerprint`. */
export const fingerprinted = (relation: string, columns: DuckColumn[]): string =>
  `(SELECT *, ${quickFingerprint(columns, valueAt)} AS fingerprint FROM ${relation} AS r(${namesOf(columns)}))`

/** Runs a query into the view `result`: its values as `c0`, `c1`, …, and each row's `fingerprint` and `position`. */
export async function holdResult(
  { sandbox, relation }: QueryRows,
  columns: DuckColumn[],
  condition = 'true',
): Promise<void> {
  const file = sandbox.newFile()
  const values = columns.map(({ type }, index) => `${valueAt(index)}::${exactInParquet(type)} AS ${valueAt(index)}`)
  await sandbox.run(`COPY (SELECT ${values}, fingerprint FROM ${fingerprinted(relation, columns)} WHERE ${condition})
    TO ${quoteText(file)} (${QUICKLY});
    CREATE OR REPLACE VIEW result AS SELECT ${restored(columns)}, fingerprint, file_row_number AS position FROM ${parquetFile(file)}`)
}

/** The same with no `position`, for rows that all go to Parquet: they are held as they will be delivered. */
export async function holdAsParquet(query: QueryRows, columns: DuckColumn[]): Promise<QueryRows['parquet']> {
  const file = query.sandbox.newFile()
  const rows = await writeParquet(query, file)
  await query.sandbox.run(`CREATE VIEW result AS SELECT *, ${quickFingerprint(columns, valueAt)} AS fingerprint
    FROM (SELECT ${restored(columns)} FROM ${parquetFile(file)} AS r(${namesOf(columns)}))`)
  return { file, rows }
}
