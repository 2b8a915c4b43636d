// In any format, a row of totals would double every sum, and a note under the table would count as a row.

import type { FeedTableOptions } from '../../config/feed.js'
import { filled, isFigure, isUnlike, valuesIn } from './cell-forms.js'
import type { FileRows, SampledRow } from './file-rows.js'

export interface StrayRow<Row> {
  row: Row
  /** A subtotal stands for all of its file's. */
  kind: 'totals' | 'note' | 'subtotal'
  /** Why it is a dead letter. Absent where a setting says to drop it. */
  doubt?: string
}

const TOTAL = /^\W*((grand|sub)\W?)?(total([es]| rows| records)?|totaal|sum(me)?|gesamt|trailer|eof)\W*(\(.*\))?$/i
const HINT = /\b(total|sum\b|(over)?all\b)|gesamt/i
/** The sums of an ordinary file soon pass its last row many times over, and the rest need not be read. */
const [LEAST_ROWS, OVERSHOOT] = [1000, 100]
/** Such as an average and a count. */
const ROWS_UNDER_TOTALS = 3
const MOST_NOTES = 20

/** Of a row's first cell, in lower case. Means the same to JavaScript and to DuckDB. */
export const SUBTOTAL = /^(sub\W?total|zwischensumme)/

const isLabelled = ({ cells }: SampledRow, label = TOTAL): boolean =>
  label.test(filled(cells)[0]?.toLowerCase() ?? '') && cells.some(isFigure)

const isProse = (cell = ''): boolean => cell.split(' ').length > 2

/** Near enough to add up. Zero for what is no amount. */
function amountIn(cell = '', delimiter = ','): number {
  const plain = cell.replace(delimiter === ';' ? /\.(?=\d{3}\b)/g : /,(?=\d{3}\b)/g, '').replace(',', '.')
  return (isFigure(cell) && Number(plain.replace('(', '-').replace(/[^-\de.:/]/g, ''))) || 0
}

/** Whether half of a row's amounts are the sums of their columns, and not by chance. The `footer` is no part of them. */
async function addsUp(
  row: SampledRow,
  rows: SampledRow[],
  footer: SampledRow[],
  file: FileRows,
  isSaid = false,
): Promise<boolean> {
  const [{ cells }, others] = [row, rows.filter((each) => each !== row)]
  const amount = (cell?: string): number => amountIn(cell, file.delimiter)
  const inFooter = (at: number): number => valuesIn(footer, at).reduce((sum, cell) => sum + amount(cell), 0)
  const columns = cells.flatMap((cell, at) => (amount(cell) ? { at, total: amount(cell), sum: -inFooter(at) } : []))
  const isOdd = (label: string, at: number): boolean =>
    valuesIn(others, at).length === others.length && isUnlike(label, valuesIn(others, at))
  const hasHint = isSaid || cells.some((cell) => HINT.test(cell))
  const standsOut = hasHint || cells.slice(0, columns[0]?.at).some(isOdd)
  const hasNextId = amount(cells[0]) === amount(others.at(-1)?.cells[0]) + 1
  if (!columns.length || hasNextId || (!standsOut && (row === rows[0] || cells.every(isFigure)))) return false
  let count = 0
  for await (const each of file.addends(columns.map(({ at }) => at))) {
    for (const column of columns) column.sum += amount(each[column.at])
    if (++count > LEAST_ROWS && columns.every(({ sum, total }) => !sum || Math.abs(sum / total) > OVERSHOOT))
      return false
  }
  // The row itself is in the sum.
  const sums = columns.filter(({ sum, total }) => Math.abs(sum - 2 * total) < 0.0101 * Math.min(1, Math.abs(total)))
  const isTelling = ({ at, total }: (typeof sums)[number]): boolean => {
    const terms = valuesIn(others, at).map(amount).filter(Boolean)
    // As 2, 3 and 5 do, or 100, 200 and 300.
    const mayBeChance = Math.abs(total) < 10 || (terms.length === 2 && Math.abs(total - 3 * terms[0]!) < 0.01)
    return hasHint || (terms.length > 1 && (standsOut || !mayBeChance))
  }
  return sums.length * 2 >= columns.length && sums.some(isTelling)
}

/** Where notes start: among the last rows that fill at most half of the columns, at the first with an odd label. */
function notesStart(rows: SampledRow[]): number {
  const width = rows.reduce((most, { cells }) => Math.max(most, filled(cells).length), 0)
  const isSparse = (row: SampledRow): boolean =>
    !isLabelled(row) &&
    (filled(row.cells).length * 2 <= width ||
      (filled(row.cells).length < width && isProse(row.cells[0]) && isFigure(rows[0]!.cells[0] ?? '')))
  const table = rows.slice(0, rows.findLastIndex((row, at) => at < rows.length - MOST_NOTES || !isSparse(row)) + 1)
  const found = rows.slice(table.length).findIndex(({ cells, followsGap }) => {
    const [label] = filled(cells)
    const isApart = followsGap || (isProse(label) && !table.some(isSparse))
    return label && ((isApart && !isFigure(label)) || isUnlike(label, valuesIn(table, cells.indexOf(label))))
  })
  return found < 0 || !table.length ? rows.length : table.length + found
}

/**
 * The rows of a file that are not, or may not be, rows of its table. A setting drops a row of CSV unseen. It may be a
 * default that was not meant for other formats, so there the row must add up.
 */
export async function strayRows<Row extends SampledRow>(
  file: FileRows<Row>,
  options: FeedTableOptions,
): Promise<StrayRow<Row>[]> {
  const rows = [...new Map([...file.first, ...file.last].map((row) => [row.start, row])).values()]
  const [isCsv, isData] = [file.delimiter !== undefined, options.lastRow === 'data']
  const notes = isData ? [] : rows.splice(notesStart(rows))
  const end = rows.findLastIndex((row) => isLabelled(row) && !isLabelled(row, SUBTOTAL)) + 1
  const under = rows.slice(end)
  if (
    !isData &&
    end > 1 &&
    under.length &&
    under.length <= ROWS_UNDER_TOTALS &&
    (await addsUp(rows[end - 1]!, rows, [...under, ...notes], file))
  )
    notes.unshift(...rows.splice(end))
  const strays: StrayRow<Row>[] = []
  for (const setting of ['firstRow', 'lastRow'] as const) {
    const [said, isLast] = [options[setting], setting === 'lastRow']
    const row = rows.at(isLast ? -1 : 0)
    if (!row || said === 'data') continue
    const doubt =
      said === 'totals' ? undefined : `it looks like a row of totals; set the table's ${setting} to totals or data`
    if (isCsv && (said === 'totals' || said === 'units') && !(isLast && notes.length))
      strays.push({ row, kind: 'totals' })
    else if ((isLast || rows.length > 2) && (isLabelled(row) || (await addsUp(row, rows, notes, file, !doubt))))
      strays.push({ row, kind: 'totals', doubt })
  }
  const doubt = "it looks like a note or totals; set the table's lastRow to notes, totals or data"
  const subtotal = isData ? undefined : rows.find((row) => isLabelled(row, SUBTOTAL))
  if (subtotal) strays.push({ row: subtotal, kind: 'subtotal', ...(!options.lastRow && { doubt }) })
  const areKnown = options.lastRow === 'notes' || (isCsv && options.lastRow === 'totals')
  return [...strays, ...notes.map((row): StrayRow<Row> => ({ row, kind: 'note', ...(!areKnown && { doubt }) }))]
}
