import { type Dialect, filledWidth, rowAt } from './csv-rows.js'
import { isPlaceholder } from './text-part.js'

interface HeadRow {
  /** None if its quotes are wrong. */
  cells: string[]
  start: number
  next: number
  width: number
  followsGap: boolean
}

const HEAD_ROWS = 200
const MAX_TITLE_ROWS = 30
const UNIT =
  /^(\[.+\]|\(.+\)|[%$€£]|°[CF]|[kcm]?[glms]|[kMG]?Wh?|h|min|days|pcs|units|lbs?|\S+\/[a-z]\w*|USD|EUR|GBP|CHF|JPY)$/

function headRows(text: string, from: number, dialect: Dialect, isWhole: boolean): HeadRow[] {
  const rows: HeadRow[] = []
  for (let start = from, followsGap = false; start < text.length && rows.length < HEAD_ROWS;) {
    const row = rowAt(text, start, dialect, isWhole)
    if (!row) break
    const width = row.cells ? filledWidth(row.cells) : 1
    if (width) rows.push({ cells: row.cells ?? [], start, next: row.next, width, followsGap })
    followsGap = !width
    start = row.next
  }
  return rows
}

const namesIn = ({ cells }: HeadRow): number => cells.filter((cell) => /[a-z\x80-\xff]/i.test(cell)).length

const isFigure = (cell: string): boolean => /\d/.test(cell) && !/[a-z]{2}|^ *[a-z]/i.test(cell)

/** The columns in which these rows have numbers or dates, and nothing else. */
function figureColumns(rows: HeadRow[]): number[] {
  return [...(rows[0]?.cells.keys() ?? [])].filter((column) => {
    const values = rows.map(({ cells }) => cells[column] ?? '').filter((cell) => !isPlaceholder(cell))
    return values.length > 0 && values.every(isFigure)
  })
}

/**
 * How many rows are a title that is about as wide as the table. Only figures tell: the row after it has names above
 * them, and stands apart from the title.
 */
function wideTitleRows(rows: HeadRow[]): number {
  for (let index = 1; index <= MAX_TITLE_ROWS && index + 1 < rows.length; index++) {
    const [title, row, next] = [rows.slice(0, index), rows[index]!, rows[index + 1]!]
    const isProse = ({ cells }: HeadRow): boolean => cells[1]?.[0] === ' '
    const isComment = ({ cells }: HeadRow): boolean => /^#+ /.test(cells[0] ?? '')
    // In a single column, an empty row may be a null.
    const isSetOff = row.followsGap && !next.followsGap && (row.width > 1 || title[0]!.cells[0]?.includes(' '))
    const standsApart =
      (title.every(isComment) && !isComment(row)) ||
      title.every(({ cells }) => cells.length < row.width) ||
      (index === 1 && (isSetOff || (isProse(title[0]!) && !isProse(row))))
    const isNames =
      namesIn(row) === row.cells.length && !row.cells.some((cell) => isPlaceholder(cell) || isFigure(cell))
    if (standsApart && isNames && next.cells.length === row.width && figureColumns(rows.slice(index + 1)).length)
      return index
  }
  return 0
}

/** Whether the first of the rows under a header gives the units of the figures in the others. */
function startsWithUnits([first, ...rest]: HeadRow[]): boolean {
  const figures = figureColumns(rest)
  const filled = [...(first?.cells.entries() ?? [])].filter(([, cell]) => !isPlaceholder(cell))
  const above = filled.filter(([column]) => figures.includes(column))
  if (!above.length || first!.cells.length < 2 || filled.some(([, cell]) => isFigure(cell))) return false
  const isUnit = ([, cell]: [number, string]): boolean => UNIT.test(Buffer.from(cell, 'latin1').toString().trim())
  return filled.every(isUnit) || (above.length === filled.length && above.some(isUnit))
}

/** Names for groups of columns, above a row that names each, above rows that are not all words. */
function isGrouping([first, second, third]: HeadRow[]): boolean {
  if (!first || !second || !third) return false
  const isSparse = first.cells.length === second.cells.length && first.cells.filter(Boolean).length * 2 <= second.width
  return isSparse && namesIn(second) === second.width && namesIn(third) < third.width
}

/** A title is what stands above a wider row of names, and is either much narrower or set off by an empty row. */
function headerIndex(rows: HeadRow[]): number {
  const counts = new Map<number, number>()
  for (const { cells } of rows) counts.set(cells.length, (counts.get(cells.length) ?? 0) + 1)
  const [usual, times] = [...counts].reduce((a, b) => (b[1] > a[1] || (b[1] === a[1] && b[0] > a[0]) ? b : a))
  let widest = 0
  for (const [index, row] of rows.entries()) {
    const { cells, width, followsGap } = row
    // One long row under a header is a bad row, and no second header.
    const standsOut = width > widest && (followsGap || (widest * 2 <= width && (times > 1 || widest <= 1)))
    if (cells.length === usual && width > 1 && standsOut && (!index || namesIn(row) * 2 > width))
      return isGrouping(rows.slice(index)) ? index + 1 : index
    widest = Math.max(widest, width)
  }
  return 0
}

/** The header, under the dialect that most rows agree with. Undefined if there is no row. */
export function findHeader(
  text: string,
  from: number,
  dialects: Dialect[],
  { isWhole, mayHaveTitle }: { isWhole: boolean; mayHaveTitle: boolean },
): { delimiter: string; header: HeadRow; firstAt: number | undefined; unitsAt: number | undefined } | undefined {
  const readings = dialects.flatMap((dialect) => {
    const rows = headRows(text, from, dialect, isWhole)
    if (!rows.length) return []
    const index = mayHaveTitle ? headerIndex(rows) || wideTitleRows(rows) : 0
    const [header, ...data] = rows.slice(index) as [HeadRow, ...HeadRow[]]
    const fits = data.map(({ cells, width }) => cells.length >= header.width && width <= header.cells.length)
    const fit = header.width > 1 ? fits.filter(Boolean).length : -1
    // A file that reads well from its first line has no title, whatever separators its cells hold.
    const isPlain = index === 0 && fits[0] === true && fit * 2 >= data.length
    return [
      {
        delimiter: dialect.delimiter,
        header,
        firstAt: data[0]?.start,
        unitsAt: startsWithUnits(data) ? data[0]!.start : undefined,
        fit,
        isPlain,
      },
    ]
  })
  return readings.sort(
    (a, b) => Number(b.isPlain) - Number(a.isPlain) || b.fit - a.fit || b.header.width - a.header.width,
  )[0]
}
