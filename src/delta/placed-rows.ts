import { CONTROL_PREFIX } from '../core/column-names.js'
import { quoteName, type SqlSession } from '../core/sql.js'
import { fieldValue, filesByPosition, layoutsOf, type ParquetNode } from './file-layout.js'
import { bitmapOf } from './live-rows.js'
import type { DeltaField } from './schema.js'

/** The columns that say where a row is stored: in which of the caller's files, and where in it, from 0. */
export const FILE = `${CONTROL_PREFIX}file`
export const ROW = `${CONTROL_PREFIX}row`
export const FILE_AND_ROW = `${FILE}, ${ROW}`

export interface PlacedFile {
  localFile: string
  /** Its value in FILE. */
  number: number
  /** Rows in rising order: the only ones to read, or those to leave out. */
  only?: Uint32Array
  without?: Uint32Array
}

/** SQL that is true where `row` is one of `rows`, which rise. It costs the same for each row however many they are. */
function isAmong(row: string, rows: Uint32Array): string {
  if (!rows.length) return 'FALSE'
  const [first, last] = [rows[0]!, rows.at(-1)!]
  const bits = bitmapOf(rows, first)
  const isSet = `get_bit(from_base64('${bits.toString('base64')}')::BIT, (${row} - ${first})::INTEGER) = 1`
  return `CASE WHEN ${row} BETWEEN ${first} AND ${last} THEN ${isSet} ELSE FALSE END`
}

function filterFor({ only, without }: PlacedFile): string | undefined {
  const row = 'f.file_row_number'
  // The bounds stand apart as well, where they let DuckDB skip row groups.
  if (only) return `${row} BETWEEN ${only[0]} AND ${only.at(-1)} AND ${isAmong(row, only)}`
  return without?.length ? `NOT ${isAmong(row, without)}` : undefined
}

function selectFrom(
  root: ParquetNode,
  files: PlacedFile[],
  fields: DeltaField[],
  narrow: (rows: string) => string,
): string {
  const values = fields.map(
    (field) => `${fieldValue(field, root, 'none', (position) => `f.c${position}`)} AS ${quoteName(field.name)}`,
  )
  const rows = `SELECT ${[...values, `f.file_index AS ${FILE}`, `f.file_row_number AS ${ROW}`].join(', ')}
    FROM ${filesByPosition(root, files)} WHERE ${filterFor(files[0]!) ?? 'TRUE'}`
  const numbers = files.map(({ number }) => number).join(', ')
  return `SELECT * REPLACE ([${numbers}][${FILE}::INTEGER + 1] AS ${FILE}) FROM (${narrow(rows)})`
}

/**
 * A query for these fields of the files' stored rows, each with its PLACE. Deletion vectors are the caller's to apply.
 * `narrow` picks rows as close to the files as can be. It serves tables that have neither partitions nor column mapping.
 */
export async function placedRows(
  session: SqlSession,
  files: PlacedFile[],
  fields: DeltaField[],
  narrow = (rows: string): string => rows,
): Promise<string> {
  const localFiles = files.map(({ localFile }) => localFile)
  const selects = (await layoutsOf(session, localFiles)).flatMap(({ root, files: members }) => {
    const alike = files.filter(({ localFile }) => members.includes(localFile))
    const whole = alike.filter(({ only, without }) => !only && !without?.length)
    const reads = [whole, ...alike.filter((file) => !whole.includes(file)).map((file) => [file])]
    return reads.filter(({ length }) => length).map((read) => selectFrom(root, read, fields, narrow))
  })
  return selects.join(' UNION ALL ')
}
