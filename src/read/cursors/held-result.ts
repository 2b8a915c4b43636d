import { exactInParquet, parquetFile } from '../../duckdb/parquet.js'
import { copyInOrder, type QueryRows, writeParquet } from '../outputs/parquet.js'
import { sameName } from '../query/syntax.js'
import { quickFingerprint } from './fingerprints.js'

/**
 * The cheapest way to write rows that are read once or twice; a table that spills costs half as much again.
 * Dictionaries are small, since they would take 1 MiB each. The second version's encodings save a third of the bytes.
 */
const QUICKLY = `FORMAT parquet, COMPRESSION uncompressed, PARQUET_VERSION v2, WRITE_BLOOM_FILTER false,
  DICTIONARY_SIZE_LIMIT 64, STRING_DICTIONARY_PAGE_SIZE_LIMIT 4096`
const ROW_NUMBER = 'file_row_number'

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
  const rows = `SELECT ${values}, fingerprint FROM ${fingerprinted(relation, columns)} WHERE ${condition}`
  await copyInOrder(sandbox, rows, file, QUICKLY)
  await sandbox.run(
    `CREATE OR REPLACE VIEW result AS SELECT ${restored(columns)}, fingerprint, ${ROW_NUMBER} AS position FROM ${parquetFile(file)}`,
  )
}

/** A column of this name would hide DuckDB's own. */
export const canHoldAsParquet = (columns: DuckColumn[]): boolean =>
  !columns.some(({ name }) => sameName(name, ROW_NUMBER))

/** The same for rows that will probably all go to Parquet: they are held as they would be delivered. */
export async function holdAsParquet(query: QueryRows, columns: DuckColumn[]): Promise<QueryRows['parquet']> {
  const file = query.sandbox.newFile()
  const rows = await writeParquet(query, file)
  await query.sandbox
    .run(`CREATE OR REPLACE VIEW result AS SELECT *, ${quickFingerprint(columns, valueAt)} AS fingerprint
    FROM (SELECT ${restored(columns)}, ${ROW_NUMBER} AS position FROM ${parquetFile(file)} AS r(${namesOf(columns)}))`)
  return { file, rows }
}
