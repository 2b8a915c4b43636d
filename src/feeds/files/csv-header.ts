// A row is the header only if it shows itself to be one. Nothing here picks the likelier of two readings.

import type { FeedTableOptions } from '../../config/feed.js'
import { filled, isFigure, isUnlike, valuesIn } from './cell-forms.js'
import { isCommonName } from './common-names.js'
import type { CsvRow } from './csv-rows.js'
import { Ambiguous, isPlaceholder } from './feed-file.js'

const SET = {
  title: 'skipLines to the number of lines above the header',
  onlyLine: 'header to a list of names if the file has none, or its columns if these are names',
  header:
    'header to a list of names if the file has none, or to true if these are names; or skipLines if it is a title',
  secondRow: 'firstRow to data or units, or skipLines if that row is the header',
}

const isYear = (cell: string): boolean => /^(19|20)\d\d$/.test(cell)

/** The rows that have the commonest number of cells, if that is more than one. */
function tableRows(rows: CsvRow[]): CsvRow[] {
  const alike = rows.map((row) => rows.filter(({ cells }) => cells.length > 1 && cells.length === row.cells.length))
  const most = alike.reduce((best, each) => (each.length >= best.length ? each : best), [])
  return most[0] === rows[0] || most.length * 2 > rows.length - rows.indexOf(most[0]!) ? most : []
}

/** The separator that makes a table of most rows. Cells hold commas far more often than tabs. */
export function findDelimiter(rowsUnder: (delimiter: string) => CsvRow[]): string {
  const fits = ['\t', ',', ';', '|'].map((delimiter) => ({ delimiter, rows: tableRows(rowsUnder(delimiter)).length }))
  const [best, rival] = fits.sort((a, b) => b.rows - a.rows)
  if (!best!.rows) return ','
  if (best!.rows > rival!.rows || best!.delimiter === '\t') return best!.delimiter
  throw new Ambiguous(`its cells may be separated by "${best!.delimiter}" or by "${rival!.delimiter}"`, 'delimiter')
}

/** How many of the first row's cells read as names, and how many of those stand above figures. None if one is data. */
function namesIn([first, ...rest]: CsvRow[]): { names: number; aboveFigures: number } {
  const below = rest.filter(({ cells }) => cells.join() !== first?.cells.join())
  const found = { names: Number(/^[a-z](,[a-z])*$/.test(first?.cells.join() ?? '')), aboveFigures: 0 }
  for (const [column, cell] of first?.cells.entries() ?? []) {
    const values = valuesIn(below, column)
    found.names += Number(isYear(cell) && Math.abs(+cell - +first!.cells[column + 1]!) === 1)
    if (isPlaceholder(cell) || (isYear(cell) && !values.some(isYear))) continue
    if (isFigure(cell) && !(values.length && isUnlike(cell, values))) return { names: 0, aboveFigures: 0 }
    if (!values.includes(cell) && (isCommonName(cell) || (values.length && isUnlike(cell, values)))) found.names++
    if (values.length && values.every(isFigure)) found.aboveFigures++
  }
  return found
}

/** The index of the header among a file's first rows. A row that `isKnown` has the table's own names. */
export function headerIndex(rows: CsvRow[], options: FeedTableOptions, isKnown: (row: CsvRow) => boolean): number {
  const width = Math.max(1, ...tableRows(rows).map((row) => row.width))
  // A title leaves most columns unnamed. The first column often has no name.
  const namesMost = ({ cells }: CsvRow): boolean =>
    cells.length >= width && (filled(cells.slice(1)).length + 1) * 2 > width
  const known = rows.slice(0, 2).findIndex((row, at) => isKnown(row) && (at ? row.followsGap : row.width > 1))
  const index = options.skipLines !== undefined ? 0 : Math.max(0, known < 0 ? rows.findIndex(namesMost) : known)
  const [header, next] = [rows[index]!, rows[index + 1]]
  const found = namesIn(rows.slice(index))
  const names = isKnown(header) ? Infinity : found.names
  const isNarrow = rows[0]!.cells.length < width || rows[0]!.width * 2 < width
  const isSecondHalf = !header.cells[0] && rows[0]!.cells[0] && rows[0]!.width > 1 && !header.followsGap
  if (
    index &&
    (!names || isSecondHalf || names + found.aboveFigures + Number(header.followsGap) + Number(isNarrow) < 3)
  )
    throw new Ambiguous('its first row may be a title or the header', SET.title)
  if (!names && !next) throw new Ambiguous('its only line may be data, an error message or a header', SET.onlyLine)
  if (!names && options.header !== true) throw new Ambiguous('its header looks like data', SET.header)
  const { aboveFigures } = namesIn(rows.slice(index + 1))
  const words = filled(next?.cells ?? [])
  const mayBeNames = aboveFigures > 1 || words.some(isCommonName) || (words.length === 1 && header.width > 1)
  if (options.firstRow || !aboveFigures || !mayBeNames || words.join() === filled(header.cells).join()) return index
  throw new Ambiguous('the row under its header may be units, or the real header', SET.secondRow)
}
