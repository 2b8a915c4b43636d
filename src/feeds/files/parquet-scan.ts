import { stat } from 'node:fs/promises'
import { MAX_PRECISION } from '../../core/column-types.js'
import type { TextRow } from '../../core/sql.js'
import { query } from '../../duckdb/memory.js'
import { fileLiteral, parquetFile } from '../../duckdb/parquet.js'
import { describeRelation } from '../../pipeline/relation.js'
import { BadFile, type FileScan, parsePlace, type ReadContext } from './feed-file.js'
import { type FileRows, type PlacedRow, SAMPLED_ROWS } from './file-rows.js'
import { asDamage, unpackedCounter } from './unpack.js'
import { withoutStrays } from './without-strays.js'

/** Enough of a cell to tell its form. */
const SAMPLED_CHARACTERS = 200

async function parquetRows({ from, names }: FileScan, count: number): Promise<FileRows<PlacedRow>> {
  const columns = names.map((_, column) => `c${column}`)
  const cellsOf = (row: TextRow): string[] => columns.map((column) => row[column] ?? '')
  async function rowsAfter(skipped: number): Promise<PlacedRow[]> {
    const cells = columns.map((column) => `left(${column}::VARCHAR, ${SAMPLED_CHARACTERS}) AS ${column}`)
    const rows = await query(
      `SELECT origin, ${cells} FROM ${from} WHERE nth > ${skipped} AND nth <= ${skipped + SAMPLED_ROWS}`,
    )
    return rows
      .map((row) => ({ origin: row.origin!, cells: cellsOf(row), start: parsePlace(row.origin!).line }))
      .sort((a, b) => a.start - b.start)
  }
  const first = await rowsAfter(0)
  return {
    first,
    last: count > SAMPLED_ROWS ? await rowsAfter(count - SAMPLED_ROWS) : first,
    async *addends(wanted) {
      const sums = wanted.map((column) => `sum(TRY_CAST(c${column} AS DOUBLE)) AS c${column}`)
      yield* (await query(`SELECT ${sums} FROM ${from}`)).map(cellsOf)
    },
  }
}

/** A Parquet file, read where it is and with its own types. */
export async function parquetScan(context: ReadContext, index: number): Promise<FileScan> {
  const { files, options, found } = context
  const file = files[index]!
  const { label, local } = file
  const sizes = `SELECT sum(total_uncompressed_size) AS bytes, sum(row_group_num_rows) FILTER (column_id = 0) AS n FROM parquet_metadata(${fileLiteral(local)})`
  const wide = `SELECT name FROM parquet_schema(${fileLiteral(local)}) WHERE precision > ${MAX_PRECISION}`
  const [{ columns }, [totals], [tooWide]] = await Promise.all([
    describeRelation(parquetFile(local)),
    query(sizes),
    query(wide),
  ]).catch((error: unknown) => Promise.reject(asDamage(label, 'Parquet', error)))
  unpackedCounter(label, options, (await stat(local)).size)(Number(totals!.bytes))
  // DuckDB reads these as doubles, and some of them wrongly.
  if (tooWide)
    throw new BadFile(
      label,
      `its column ${tooWide.name} is a decimal of over ${MAX_PRECISION} digits. Have it written as text.`,
    )
  const names = columns.map(({ name }) => name)
  const cells = columns.map(({ value }, column) => `, ${value} AS c${column}`)
  // DuckDB's own column of row numbers is hidden by a user's of that name.
  const row = names.includes('file_row_number') ? 'row_number() OVER ()' : '(file_row_number + 1)'
  const scan = {
    file,
    names,
    from: `(SELECT '${index}x' || ${row} || 'x0x0x0' AS origin, ${row} AS nth${cells.join('')} FROM ${parquetFile(local)})`,
    declared: { types: columns.map(({ type }) => type), areText: false },
  }
  const rows = Number(totals!.n)
  const sampled = await parquetRows(scan, rows).catch((error: unknown) =>
    Promise.reject(asDamage(label, 'Parquet', error)),
  )
  found({ file: index, names, rows, firstRow: sampled.first[0]?.cells })
  return withoutStrays(context, scan, [sampled])
}
