import { stat } from 'node:fs/promises'
import { MAX_PRECISION } from '../../core/column-types.js'
import { withSession } from '../../duckdb/engine.js'
import { fileLiteral, parquetFile } from '../../duckdb/parquet.js'
import { describeRelation } from '../../pipeline/relation.js'
import { BadFile, type FilePart, type ReadContext } from './file-part.js'
import { asDamage, unpackedCounter } from './unpack.js'

/** A Parquet file, read where it is and with its own types. */
export async function parquetPart({ files, options, found }: ReadContext, index: number): Promise<FilePart> {
  const file = files[index]!
  const { label, local } = file
  const sizes = `SELECT sum(total_uncompressed_size) AS bytes, max(row_group_num_rows) AS n FROM parquet_metadata(${fileLiteral(local)})`
  const wide = `SELECT name FROM parquet_schema(${fileLiteral(local)}) WHERE precision > ${MAX_PRECISION}`
  const [{ columns }, [totals], [tooWide]] = await Promise.all([
    describeRelation(parquetFile(local)),
    withSession((session) => session.query(sizes)),
    withSession((session) => session.query(wide)),
  ]).catch((error: unknown) => Promise.reject(asDamage(label, 'Parquet', error)))
  unpackedCounter(label, options, (await stat(local)).size)(Number(totals!.bytes))
  // DuckDB reads these as doubles, and some of them wrongly.
  if (tooWide)
    throw new BadFile(
      label,
      `its column ${tooWide.name} is a decimal of over ${MAX_PRECISION} digits. Have it written as text.`,
    )
  const names = columns.map(({ name }) => name)
  found({ file: index, names, rows: Number(totals!.n) })
  const cells = columns.map(({ value }, column) => `, ${value} AS c${column}`)
  // DuckDB's own column of row numbers is hidden by a user's of that name.
  const row = names.includes('file_row_number') ? 'row_number() OVER ()' : '(file_row_number + 1)'
  return {
    file,
    names,
    from: `(SELECT '${index}x' || ${row} || 'x0x0x0' AS origin${cells.join('')} FROM ${parquetFile(local)})`,
    declared: { types: columns.map(({ type }) => type), areText: false },
  }
}
