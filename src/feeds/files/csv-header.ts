// The first row is the header unless it cannot be. Nothing here picks the likelier of two readings.

import type { FeedTableOptions } from '../../config/feed.js'
import { type HeadRow, isFigure } from './csv-rows.js'
import { isTotal } from './csv-totals.js'
import { Ambiguous, isPlaceholder } from './file-part.js'
import { isApology, isSentence } from './messages.js'

const VALUE = /^(true|false|\S+@\S+\.\w+|https?:\/\/\S+|[\da-f]{8}-[\da-f-]{27})$/i

/** Empty for a value that is never a name. Otherwise the same for `A-1` and `B-22`, or `1 Main St` and `5 Kew Rd`. */
function kindOf(cell: string): string {
  if (isFigure(cell) || VALUE.test(cell)) return ''
  const kind = cell.replace(/\d+/g, '0')
  return /^0|0.+0/.test(kind) ? kind.replace(/[a-z][a-z ]*/gi, 'a') : kind.replace(/[A-Z](?=[A-Z]*-?0)/g, 'A')
}

/** Files that were joined end to end repeat their header. */
const rowsBelow = ([first, ...rest]: HeadRow[]): HeadRow[] =>
  rest.filter(({ cells }) => cells.join().replace('\xef\xbb\xbf', '') !== first!.cells.join())

const hasYearsInARow = ({ cells }: HeadRow): boolean =>
  cells.some((cell, column) => /^(19|20)\d\d$/.test(cell) && Math.abs(+cell - +cells[column + 1]!) === 1)

/** Compares the first row with those below: whether it is like them in any column, and how many words it has above values. */
function contrast(rows: HeadRow[]): { isAlike: boolean; named: number } {
  const [first, below] = [rows[0], rowsBelow(rows)]
  if (first && hasYearsInARow(first) && !below.some(hasYearsInARow)) return { isAlike: false, named: 2 }
  const roles = (first?.cells ?? []).map((cell, column) => {
    if (isPlaceholder(cell)) return undefined
    const values = below.map(({ cells }) => cells[column]?.trim() ?? '').filter((each) => !isPlaceholder(each))
    const share = (kind: string): number => values.filter((each) => kindOf(each) === kind).length / values.length
    const kind = kindOf(cell.trim())
    if (!kind) return !(share('') < 0.5) && 'alike'
    return share('') >= 0.9 ? 'named' : (share(kind) > 0.5 || (column > 0 && values.includes(cell))) && 'alike'
  })
  return { isAlike: roles.includes('alike'), named: roles.filter((role) => role === 'named').length }
}

/** The rows that have the commonest number of cells, if that is more than one. */
function usualRows(rows: HeadRow[]): HeadRow[] {
  const alike = rows.map((row) => rows.filter(({ cells }) => cells.length > 1 && cells.length === row.cells.length))
  return alike.reduce((most, each) => (each.length >= most.length ? each : most), [])
}

/** The separator under which the first rows agree: best from the top, and otherwise most of them. */
export function findDelimiter(rowsUnder: (delimiter: string) => HeadRow[], mayHaveTitle: boolean): string {
  function scoreOf(rows: HeadRow[]): number {
    const [[first = 0, second = first], usual] = [rows.map(({ cells }) => cells.length), usualRows(rows).length]
    if (first > 1) return first === second && usual * 2 >= rows.length ? usual + rows.length : usual
    return mayHaveTitle && usual > 1 && usual * 2 >= rows.length - 2 ? usual : 0
  }
  const scores = ['\t', ',', ';', '|'].map((delimiter) => ({ delimiter, score: scoreOf(rowsUnder(delimiter)) }))
  const [best, rival] = scores.sort((a, b) => b.score - a.score)
  if (!best!.score) return ','
  if (best!.score > rival!.score || best!.delimiter === '\t') return best!.delimiter
  throw new Ambiguous(`its cells may be separated by "${best!.delimiter}" or by "${rival!.delimiter}"`, 'delimiter')
}

/** A title leaves the table's columns unnamed, and a gap or names above values show where it ends. */
function titleRows(rows: HeadRow[]): number {
  const usual = usualRows(rows)
  const width = usual.length > 1 || rows.at(-1) === usual[0] ? Math.max(...usual.map((row) => row.width)) : 1
  const unnamed = ({ cells }: HeadRow): number => width - 1 - cells.slice(1, width).filter((cell) => cell.trim()).length
  const index = rows.findIndex((row) => row.cells.length >= width && unnamed(row) * 2 < width)
  const { isAlike, named } = contrast(rows.slice(index))
  if (index <= 0 || isAlike) return 0
  const isNarrow = rows.slice(0, index).every((row) => row.cells.length < width || unnamed(row) > 1)
  if (named + Number(isNarrow) + Number(rows[index]!.followsGap) > 1) return index
  throw new Ambiguous('its first row may be a title or the header', 'skipLines to the number of lines above the header')
}

/** Whether the first of these rows may be no data: a message in place of all others, totals, or words above figures. */
function startsOddly(rows: HeadRow[], header: HeadRow, followsTitle: boolean): boolean {
  const filled = rows[0]!.cells.filter((cell) => !isPlaceholder(cell))
  const only = rows.length === 1 && filled.length === 1 ? Buffer.from(filled[0]!, 'latin1').toString() : ''
  if (isApology(only) || (header.cells.length > 1 && isSentence(only))) return true
  // One word above figures is just a cell, unless its row has nothing else or the row above may be a title.
  const { isAlike, named } = contrast(rows)
  const isApart =
    header.width > 1 ? filled.length === 1 || followsTitle || header.cells[1]![0] === ' ' : rows[0]!.followsGap
  return (rows.length > 2 && isTotal(filled)) || (!isAlike && named + Number(isApart) > 1)
}

/** The index of the header among a file's first rows. A row that `isKnown` has the table's own names. */
export function headerIndex(rows: HeadRow[], options: FeedTableOptions, isKnown: (row: HeadRow) => boolean): number {
  const index = options.skipLines !== undefined || (rows[0]!.width > 1 && isKnown(rows[0]!)) ? 0 : titleRows(rows)
  const [header, below] = [rows[index]!, rowsBelow(rows.slice(index))]
  if (options.header !== true && !isKnown(header) && contrast(rows.slice(index)).isAlike)
    throw new Ambiguous(
      'its header looks like data',
      'header to a list of names if the file has none, or to true if these are names; or skipLines if it is a title',
    )
  if (options.firstRow || !below.length || !startsOddly(below, header, index > 0)) return index
  throw new Ambiguous(
    'the row under its header may be a message, units or totals',
    'firstRow to data, units or totals, or skipLines if that row is the header',
  )
}
