import { writeFile } from 'node:fs/promises'
import { buffer } from 'node:stream/consumers'
import type { Entry, ZipFile } from 'yauzl'
import type { FeedTableOptions } from '../../config/feed.js'
import { BadFile, type FeedFile } from './feed-file.js'

/** A workbook is held in memory. */
const MAX_WORKBOOK_BYTES = 256 * 2 ** 20

/** A time alone comes as one on the workbook's `dayZero`. */
function textOf(cell: unknown, dayZero: string): string {
  if (!(cell instanceof Date)) return String(cell ?? '')
  // A sheet counts days in a double, which falls just short of many a whole second.
  const ms = cell.getTime() + Number(cell.getUTCMilliseconds() === 999)
  const [day, time] = new Date(ms)
    .toISOString()
    .replace(/(\.000)?Z/, '')
    .split('T') as [string, string]
  return day === dayZero ? time : time === '00:00:00' ? day : `${day} ${time}`
}

/** Sets a number apart from text that spells one. A spreadsheet shows 15 digits; those after them are its arithmetic's noise. */
const numberOf = (stored: string): { number: string } => ({
  number: /^-?\d+$/.test(stored) ? stored : String(Number(Number(stored).toPrecision(15))),
})

const isNumber = (cell: unknown): cell is { number: string } => cell instanceof Object && 'number' in cell

/** Whether some column has text such as `1.234`, and no other text that shows what the mark means. */
function hasDoubtfulMarks(rows: unknown[][]): boolean {
  const has = (column: number, form: RegExp): boolean =>
    rows.some((row) => typeof row[column] === 'string' && form.test(row[column]))
  const [doubtful, telling] = [/^-?[1-9]\d{0,2}[.,]\d{3}$/, /\d[.,](\d\d?|\d{4,}|\d{3}[.,]\d+)$|^-?0[.,]/]
  return (rows[0] ?? []).some((_, column) => has(column, doubtful) && !has(column, telling))
}

function csvOf(rows: unknown[][], dayZero: string, decimalSeparator = '.'): string {
  const csvCell = (cell: unknown): string =>
    `"${isNumber(cell) ? cell.number.replace('.', decimalSeparator) : textOf(cell, dayZero).replaceAll('"', '""')}"`
  return rows.map((row) => `${row.map(csvCell).join(',')}\n`).join('')
}

const ERROR_CELL = /(<(?:\w+:)?c\s[^<>]*\bt=["'])e(?=["'])/g
const UNCALCULATED_CELL =
  /<c (?![^<>]*t="str")[^<>]*?(r="\w+")[^<>]*><f[^<>]*(?:\/>|>[^<]*<\/f>)(?:<v ?\/>|<v><\/v>)?<\/c>/g
const FORMULA_RESULT = /(<\/f>|<f [^<>]*\/>)<v>[^<]*<\/v>/g
const NONZERO_RESULT = /(<\/f>|<f [^<>]*\/>)<v>(?!0<)/
const FROM_1904 = /\bdate1904="(1|true)"/
const DURATION_FORMAT = /(?<=numFmtId=")46(?=")|(?<=formatCode=")[^"]*\[(h+|m+|s+)\][^"]*/gi

/** One part of a workbook, rewritten where the library would read another value than the sheet shows. */
function mended(name: string, xml: string, settings: string): string {
  if (name === 'xl/workbook.xml') return xml.replace(FROM_1904, 'date1904="1"')
  // 37:30 hours would be a day in 1899. As a plain number, it is the days that the cell holds.
  if (name === 'xl/styles.xml') return xml.replace(DURATION_FORMAT, '0')
  // Programs that cannot calculate write 0 for every formula, and ask the spreadsheet to do it.
  const isUncalculated = /\bfullCalcOnLoad="(1|true)"/.test(settings) && !NONZERO_RESULT.test(xml)
  // A formula that failed or has no result would be null. As text, it is rescued like CSV's `#REF!`.
  return (isUncalculated ? xml.replace(FORMULA_RESULT, '$1') : xml)
    .replace(ERROR_CELL, '$1str')
    .replace(UNCALCULATED_CELL, '<c $1 t="str"><v>#UNCALCULATED!</v></c>')
}

/** Writes a workbook's one sheet, or the `wanted` one, to `path` as CSV, so that the same rules find its header. */
export async function sheetAsCsv(
  { label }: FeedFile,
  zip: ZipFile,
  entries: Entry[],
  { sheet: wanted, decimalSeparator }: FeedTableOptions,
  path: string,
): Promise<string> {
  if (entries.reduce((sum, entry) => sum + entry.uncompressedSize, 0) > MAX_WORKBOOK_BYTES)
    throw new BadFile(label, `it unpacks to more than ${MAX_WORKBOOK_BYTES / 2 ** 20} MiB. Send it as CSV or Parquet.`)
  const parts: Record<string, Uint8Array> = {}
  // Reading fails if an entry is larger than it says.
  const read = async (entry: Entry): Promise<string> =>
    (await buffer(await zip.openReadStreamPromise(entry))).toString('latin1')
  const book = entries.find(({ fileName }) => fileName === 'xl/workbook.xml')
  const settings = book ? await read(book) : ''
  for (const entry of entries.filter(({ fileName }) => /\.(xml|rels)$/.test(fileName)))
    parts[entry.fileName] = Buffer.from(mended(entry.fileName, await read(entry), settings), 'latin1')
  const packed = (await import('fflate')).zipSync(parts, { level: 0 })
  const { default: readWorkbook } = await import('read-excel-file/node')
  const sheets = await readWorkbook(Buffer.from(packed.buffer, packed.byteOffset, packed.length), {
    trim: false,
    parseNumber: numberOf,
  })
  const chosen = sheets.filter(({ sheet, data }) => (wanted === undefined ? data.length : sheet === wanted))
  if (chosen.length !== 1 && (wanted !== undefined || chosen.length))
    throw new BadFile(
      label,
      `it has the sheets ${sheets.map(({ sheet }) => sheet).join(', ')}. Set the table's sheet to one.`,
    )
  const rows = chosen[0]?.data ?? []
  if (!decimalSeparator && hasDoubtfulMarks(rows))
    throw new BadFile(
      label,
      `it has numbers as text, whose mark may be a decimal or a thousands separator. Set the table's decimalSeparator to "." or ",".`,
    )
  await writeFile(path, csvOf(rows, FROM_1904.test(settings) ? '1904-01-01' : '1899-12-30', decimalSeparator))
  return path
}
