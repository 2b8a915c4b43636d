// Copies a source table to local Parquet, by way of CSV.
import { mkdir, rm } from 'node:fs/promises'
import { basename, join } from 'node:path'
import { fitted } from '../../changes/columns/fitting.js'
import type { ColumnType } from '../../core/column-types.js'
import { messageOf, SyncError } from '../../core/errors.js'
import type { SourceDatabase, SourceTable, ValueFormat } from '../../database/source-database.js'
import { fileLiteral } from '../../duckdb/parquet.js'
import { duckTypeName } from '../../duckdb/types.js'
import { parquetFolder, saveQuery, type ScratchFolder } from '../shared/scratch-sql.js'
import { type CsvPiece, CsvPieces } from './csv-pieces.js'

/** DuckDB's buffers grow with the longest line that it allows, so a longer one is allowed only once it is met. */
const LINE_BYTES = [2 ** 21, 2 ** 24, 2 ** 28]

/** A source column, and how it is read. */
export interface DownloadedColumn {
  name: string
  format: ValueFormat
}

export interface Download {
  /** Has the values as `v0`, `v1`, … and, where no column of its type could hold one, its text as `t0`, `t1`, … */
  relation: string
  rows: number
}

function parsed(text: string, type: ColumnType): string {
  if (type.kind === 'text') return text
  if (type.kind === 'binary') return `unhex(${text})`
  const value = `TRY_CAST(${text} AS ${duckTypeName(type)})`
  if (type.kind === 'time') return `nullif(${value}, TIME '24:00:00')`
  return type.kind === 'date' || type.kind === 'timestamp'
    ? `CASE WHEN NOT ends_with(${text}, 'BC') THEN ${value} END`
    : value
}

async function toParquet({ file, rows }: CsvPiece, read: DownloadedColumn[], path: string): Promise<void> {
  const columns = `{first: 'VARCHAR'${read.map((_, index) => `, c${index}: 'VARCHAR'`).join('')}}`
  // In a step of their own, or each text would be parsed as often as its value is tested.
  const parsedValues = read.map(({ format: { type } }, at) => `${parsed(`c${at}`, type)} AS p${at}`)
  const values = read.map(
    ({ name, format: { type } }, at) =>
      `${fitted(`p${at}`, type, { name, type })} AS v${at}, CASE WHEN v${at} IS NULL THEN c${at} END AS t${at}`,
  )
  for (const [attempt, bytes] of LINE_BYTES.entries()) {
    const lines = `read_csv(${fileLiteral(file)}, columns = ${columns}, auto_detect = false, header = false, delim = ',',
      quote = '"', escape = '"', new_line = '\\n', allow_quoted_nulls = false, hive_partitioning = false,
      max_line_size = ${bytes}, buffer_size = ${2 * bytes}, parallel = ${!attempt})`
    const query = `SELECT ${values.join(', ')} FROM (SELECT *, ${parsedValues.join(', ')} FROM ${lines})`
    const written = await saveQuery(async () => query, path).catch((error: unknown) => {
      // DuckDB's own message would quote the row.
      if (!messageOf(error).includes('CSV')) throw error
    })
    // In parallel it can also drop a long line without a word, and the row would then look deleted.
    if (written === rows) return rm(file)
  }
  throw new SyncError(
    'FAILED',
    'A row of the source table is over 256 MiB, or is not valid UTF-8. List its column under exclude.',
  )
}

/** Each piece is parsed while the database sends the next. */
export async function download(
  database: SourceDatabase,
  table: SourceTable,
  read: DownloadedColumn[],
  folder: ScratchFolder,
): Promise<Download> {
  const path = folder.newPath()
  await mkdir(path)
  const pieces = new CsvPieces(
    () => folder.newPath(),
    (piece) => toParquet(piece, read, join(path, basename(piece.file))),
  )
  // With this in front, a row of one null is no empty line.
  const values = [{ type: { kind: 'int' }, select: "'0'" } as const, ...read.map(({ format }) => format)]
  const rows = await database.copy(table, values, pieces).finally(() => pieces.settled())
  if (rows !== pieces.rows) throw new Error(`It sent ${rows} rows in ${pieces.rows} lines`)
  return { relation: parquetFolder(path), rows }
}
