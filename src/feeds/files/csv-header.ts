import type { FeedTableOptions } from '../../config/feed.js'
import { type Dialect, filledWidth, rowAt } from './csv-rows.js'
import { isPlaceholder } from './text-part.js'

/** One of a file's first rows that is not empty. */
export interface HeadRow {
  /** None if its quotes are wrong. */
  cells: string[]
  start: number
  next: number
  /** Up to the last cell that holds something. */
  width: number
  followsGap: boolean
}

/** The file can be read in two ways. The message names the setting that decides. */
export class Ambiguous extends Error {}

const HEAD_ROWS = 200
const VALUE = /^(true|false|\S+@\S+\.\w+|https?:\/\/\S+|[\da-f]{8}-[\da-f-]{27})$/i

export const isFigure = (cell: string): boolean => /\d/.test(cell) && !/[a-z]{2}|^ *[a-z]/i.test(cell)

export function headRows(text: string, from: number, dialect: Dialect, isWhole: boolean): HeadRow[] {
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

/** The rows that have the commonest number of cells. */
export function usualRows(rows: HeadRow[]): HeadRow[] {
  const alike = rows.map((row) => rows.filter(({ cells }) => cells.length === row.cells.length))
  return alike.reduce((most, each) => (each.length > most.length ? each : most), [])
}

const valuesIn = (rows: HeadRow[], column: number): string[] =>
  rows.map(({ cells }) => cells[column]?.trim() ?? '').filter((cell) => !isPlaceholder(cell))

/** Whether the first row has a cell that is a value, or is written like all the cells under it. */
function startsWithData([first, ...below]: HeadRow[]): boolean {
  const kindOf = (cell: string): string => (isFigure(cell) || VALUE.test(cell) ? '' : cell.replace(/\d+/g, '0'))
  return first!.cells.some((_, column) => {
    const [[cell], values] = [valuesIn([first!], column), valuesIn(below, column)]
    if (cell === undefined || (kindOf(cell) && !values.length)) return false
    return values.filter((value) => kindOf(value) === kindOf(cell)).length * 2 > values.length - Number(!kindOf(cell))
  })
}

/** How many columns have only figures below the first row, if that row has a word above each. Otherwise 0. */
function namedFigures([first, ...below]: HeadRow[]): number {
  const columns = [...(first?.cells.keys() ?? [])].filter((column) => {
    const values = valuesIn(below, column)
    return values.length > 0 && values.filter(isFigure).length >= values.length * 0.9
  })
  const words = columns.flatMap((column) => valuesIn([first!], column))
  return words.some(isFigure) ? 0 : words.length
}

/** How many rows are a title. They leave the table's columns unnamed, and the row after them is plainly a header. */
function titleRows(rows: HeadRow[]): number {
  const isComment = ({ cells }: HeadRow): boolean => /^#+ /.test(cells[0] ?? '')
  const usual = usualRows(rows.filter((row) => !isComment(row)).reverse())
  const [length = 0, width] = [usual[0]?.cells.length, Math.max(...usual.map((row) => row.width))]
  const unnamed = ({ cells }: HeadRow): number => width - 1 - cells.slice(1, width).filter((cell) => cell.trim()).length
  const mayBeHeader = (row: HeadRow, at: number): boolean =>
    isComment(row)
      ? row.cells.length === length && !rows.slice(at + 1, at + 2).some(isComment)
      : row.cells.length >= width && unnamed(row) * 2 < width
  const index = rows.findIndex(mayBeHeader)
  if (index <= 0 || startsWithData(rows.slice(index))) return 0
  const [title, isNames] = [rows.slice(0, index), namedFigures(rows.slice(index)) > 0]
  const isTitle = (row: HeadRow): boolean =>
    isComment(row) ||
    (row.cells.length < width ? isNames || rows[index]!.followsGap : isNames && unnamed(row) > 1 && row.cells[0] !== '')
  if (title.every(isTitle)) return index
  throw new Ambiguous(
    "its first row may be a title or the header. Set the table's skipLines to the number of lines above the header.",
  )
}

/** Whether the row under the header may be the real header, or hold units. */
function hasSecondHeader([header, ...below]: HeadRow[], followsTitle: boolean): boolean {
  const [second, named] = [below[0], namedFigures(below)]
  if (!second || !named) return false
  if (header!.width === 1) return second.followsGap
  const isProse = header!.cells[1]?.[0] === ' ' && second.cells[1]?.[0] !== ' '
  return named > 1 || followsTitle || isProse || second.cells.filter((cell) => !isPlaceholder(cell)).length === 1
}

/** The index of the header among a file's first rows. `isColumn` tells the names that the table is known to have. */
export function headerIndex(rows: HeadRow[], options: FeedTableOptions, isColumn: (name: string) => boolean): number {
  const isKnown = ({ cells }: HeadRow): boolean => {
    const names = cells.map((cell) => Buffer.from(cell, 'latin1').toString().trim()).filter(Boolean)
    return names.length > 0 && names.every(isColumn)
  }
  const isFirst = options.skipLines !== undefined || (isKnown(rows[0]!) && rows[0]!.width > 1)
  const index = isFirst ? 0 : titleRows(rows)
  // Files that were joined end to end repeat their header.
  const textOf = ({ cells }: HeadRow): string => cells.join().replace('\xef\xbb\xbf', '')
  const table = rows.slice(index).filter((row, at) => !at || textOf(row) !== textOf(rows[index]!))
  if (options.header !== true && !isKnown(table[0]!) && startsWithData(table))
    throw new Ambiguous(
      "its header looks like data. Set the table's header to a list of names if the file has none, or to true if these are names; or set skipLines if it is a title.",
    )
  if (!options.firstRow && hasSecondHeader(table, index > 0))
    throw new Ambiguous(
      "the row under its header has words where the others have figures. Set the table's firstRow to units or data, or skipLines if that row is the header.",
    )
  return index
}
