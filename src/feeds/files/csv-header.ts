import type { FeedTableOptions } from '../../config/feed.js'
import { filled, isFigure, isUnlike, valuesIn } from './cell-forms.js'
import type { CsvRow } from './csv-rows.js'
import { Ambiguous, isPlaceholder } from './feed-file.js'

/** Only meaning tells `Name,City` from `Anna,Paris`. A word that is missing here costs the setting `header: true`. */
const COMMON_NAME =
  /^((.*[ _])?(id|key|code|name|type|status|email|date|amount)s?|city|country|region|surname|title|text|note|message|category|item|product|sku|customer|user|price|value)$/i
const SETTINGS =
  'header to a list of names if the file has none, or to true if these are names (with no row below, list them under columns); or skipLines'

const hasDigit = (cell: string): boolean => /\d/.test(cell)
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

/** The two ways in which a first row can show that it is no row like the rest. Years may be names; other figures not. */
function headerSigns([first, ...rest]: CsvRow[]): { isAboveDigits?: boolean; readsAsNames?: boolean } {
  const [cells, below] = [first?.cells ?? [], rest.filter((row) => row.cells.join() !== first!.cells.join())]
  const columns = cells.flatMap((cell, at) => (isPlaceholder(cell) ? [] : { cell, values: valuesIn(below, at) }))
  const years = columns.filter(({ cell, values }) => isYear(cell) && !values.some(isYear))
  if (!columns.length || cells.filter(isFigure).length > years.length) return {}
  const odd = columns.filter(({ cell, values }) => values.length && isUnlike(cell, values))
  const common = columns.filter(({ cell, values }) => COMMON_NAME.test(cell) && !values.includes(cell))
  const isSeries = /^[a-z](,[a-z])*$/.test(cells.join()) || years.some(({ cell }) => cells.includes(`${+cell + 1}`))
  // One sign may be chance, as in `alice,user`, unless it is in the first column or the only word.
  const isTelling = common[0] === columns[0] || (odd.length === columns.length && !cells.some(hasDigit))
  return {
    isAboveDigits: odd.some(
      ({ cell, values }) => values.filter(hasDigit(cell) ? isFigure : hasDigit).length * 2 > values.length,
    ),
    readsAsNames: odd.length + common.length > 1 || isTelling || isSeries,
  }
}

/** The index of the one row that can be the header. A row that `isKnown` has the table's own names. */
export function headerIndex(rows: CsvRow[], options: FeedTableOptions, isKnown: (row: CsvRow) => boolean): number {
  const width = Math.max(1, ...tableRows(rows).map((row) => row.width))
  // A title leaves most columns unnamed. The first column often has no name.
  const isWide = ({ cells }: CsvRow): boolean => cells.length >= width && filled(cells.slice(1)).length + 1 > width / 2
  const known = rows.slice(0, 2).findIndex((row, at) => isKnown(row) && (at ? row.followsGap : row.width > 1))
  const index = options.skipLines === undefined ? Math.max(0, known < 0 ? rows.findIndex(isWide) : known) : 0
  const [header, signs, next] = [rows[index]!, headerSigns(rows.slice(index)), headerSigns(rows.slice(index + 1))]
  const isApart = !index || header.followsGap || rows[0]!.cells.length < width || (rows[0]!.width === 1 && width > 2)
  const isShown = isApart ? signs.readsAsNames || signs.isAboveDigits : signs.readsAsNames && header.cells[0]
  if (!isKnown(header) && !isShown && (index || rows.length === 1 || options.header !== true))
    throw new Ambiguous('its header looks like data, a title or an error message', SETTINGS)
  const second = rows[index + 1]?.cells ?? []
  const mayBeNames = (next.isAboveDigits && next.readsAsNames) || (second.length > 1 && !filled(second).length)
  if (options.firstRow || !mayBeNames || second.join() === header.cells.join()) return index
  throw new Ambiguous('the row under its header may be units or the real header', 'firstRow or skipLines')
}

/** A second table starts after an empty row, with words wherever the first has figures, and has figures of its own. */
export function refuseSecondTable(rows: CsvRow[], { lastRow }: FeedTableOptions): void {
  const isHeader = ({ cells, followsGap }: CsvRow, at: number): boolean => {
    if (!followsGap || rows[at + 1]?.followsGap || cells.some(hasDigit)) return false
    const above = cells.filter((_, column) => valuesIn(rows.slice(0, at), column).filter(isFigure).length * 2 > at)
    return above.length > 0 && !above.some(isPlaceholder) && Boolean(headerSigns(rows.slice(at)).isAboveDigits)
  }
  if (lastRow !== 'data' && rows.some(isHeader))
    throw new Ambiguous(
      'it seems to have another header after an empty row, and should be split there',
      'lastRow to data if that is a row',
    )
}
