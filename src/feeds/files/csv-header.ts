// The first row is the header unless it cannot be. Nothing here picks the likelier of two readings.

import type { FeedTableOptions } from '../../config/feed.js'
import { type HeadRow, isFigure, usualRows } from './csv-rows.js'
import { isTotal } from './csv-totals.js'
import { Ambiguous, isPlaceholder } from './file-part.js'

const VALUE = /^(true|false|\S+@\S+\.\w+|https?:\/\/\S+|[\da-f]{8}-[\da-f-]{27})$/i

/** Empty for a value that is never a name. Otherwise the same for codes of one kind, such as `A-1` and `A-22`. */
const kindOf = (cell: string): string => (isFigure(cell) || VALUE.test(cell) ? '' : cell.replace(/\d+/g, '0'))

/** Compares the first row with those below: in how many columns it is like them, and in how many a word above values. */
function contrast([first, ...below]: HeadRow[]): { alike: number; named: number } {
  const found = { alike: 0, named: 0 }
  for (const [column, cell] of first?.cells.entries() ?? []) {
    if (isPlaceholder(cell)) continue
    const kind = kindOf(cell.trim())
    const kinds = below.flatMap(({ cells }) =>
      isPlaceholder(cells[column] ?? '') ? [] : kindOf(cells[column]!.trim()),
    )
    const share = (of: string): number =>
      kinds.length ? kinds.filter((each) => each === of).length / kinds.length : +!of
    if (kind ? share(kind) > 0.5 : share('') >= 0.5) found.alike++
    else if (kinds.length && share('') >= 0.9) found.named++
  }
  return found
}

/** A title leaves the table's columns unnamed, and a gap or names above values show where it ends. */
function titleRows(rows: HeadRow[]): number {
  const width = Math.max(...usualRows(rows.toReversed()).map((row) => row.width))
  const unnamed = ({ cells }: HeadRow): number => width - 1 - cells.slice(1, width).filter((cell) => cell.trim()).length
  const index = rows.findIndex((row) => row.cells.length >= width && unnamed(row) * 2 < width)
  const { alike, named } = contrast(rows.slice(index))
  if (index <= 0 || alike) return 0
  const isTitle = (row: HeadRow): boolean =>
    row.cells.length < width
      ? named > 0 || rows[index]!.followsGap
      : named > 0 && unnamed(row) > 1 && row.cells[0] !== ''
  if (rows.slice(0, index).every(isTitle)) return index
  throw new Ambiguous('its first row may be a title or the header', 'skipLines to the number of lines above the header')
}

/** The index of the header among a file's first rows. A row that `isKnown` has the table's own names. */
export function headerIndex(rows: HeadRow[], options: FeedTableOptions, isKnown: (row: HeadRow) => boolean): number {
  const index = options.skipLines !== undefined || (rows[0]!.width > 1 && isKnown(rows[0]!)) ? 0 : titleRows(rows)
  const header = rows[index]!
  // Files that were joined end to end repeat their header.
  const below = rows
    .slice(index + 1)
    .filter(({ cells }) => cells.join().replace('\xef\xbb\xbf', '') !== header.cells.join())
  if (options.header !== true && !isKnown(header) && contrast([header, ...below]).alike)
    throw new Ambiguous(
      'its header looks like data',
      'header to a list of names if the file has none, or to true if these are names; or skipLines if it is a title',
    )
  if (!options.firstRow && below.length > 2 && isTotal(below[0]!.cells))
    throw new Ambiguous('the row under its header may be totals', 'firstRow to totals or data')
  // One word above figures is just a cell, unless its row has nothing else or the row above is prose.
  const { alike, named } = contrast(below)
  const filled = below[0]?.cells.filter((cell) => !isPlaceholder(cell)).length
  const isApart = header.width > 1 ? filled === 1 || index > 0 || header.cells[1]![0] === ' ' : below[0]?.followsGap
  if (options.firstRow || alike || named < (isApart ? 1 : 2)) return index
  throw new Ambiguous(
    'the row under its header has words where the others have figures',
    'firstRow to units or data, or skipLines if that row is the header',
  )
}
