import { type Dialect, filledWidth, rowAt } from './csv-rows.js'

export interface HeadRow {
  /** None if its quotes are wrong. */
  cells: string[]
  start: number
  next: number
  width: number
  followsGap: boolean
}

const HEAD_ROWS = 200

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
): { delimiter: string; header: HeadRow } | undefined {
  const readings = dialects.flatMap((dialect) => {
    const rows = headRows(text, from, dialect, isWhole)
    if (!rows.length) return []
    const index = mayHaveTitle ? headerIndex(rows) : 0
    const [header, ...data] = rows.slice(index) as [HeadRow, ...HeadRow[]]
    const fits = data.map(({ cells, width }) => cells.length >= header.width && width <= header.cells.length)
    const fit = header.width > 1 ? fits.filter(Boolean).length : -1
    // A file that reads well from its first line has no title, whatever separators its cells hold.
    const isPlain = index === 0 && fits[0] === true && fit * 2 >= data.length
    return [{ delimiter: dialect.delimiter, header, fit, isPlain }]
  })
  return readings.sort(
    (a, b) => Number(b.isPlain) - Number(a.isPlain) || b.fit - a.fit || b.header.width - a.header.width,
  )[0]
}
