// In any format, a row of totals would double every sum, and a note under the table would count as a row.

import type { FeedTableOptions } from '../../config/feed.js'
import { filled, isFigure, isUnlike, valuesIn } from './cell-forms.js'
import type { FileRows, SampledRow } from './file-rows.js'

export interface StrayRow<Row> {
  row: Row
  isNote?: boolean
  /** Why it is a dead letter. Absent where a setting says to drop it. */
  doubt?: string
}

const TOTAL = /^\W*((grand|sub)\W?)?(total([es]| rows| records)?|totaal|sum(me)?|gesamt|trailer|eof)\W*(\(.*\))?$/i
const HINT = /\b(total|sum\b|(over)?all\b)|gesamt/i
/** The sums of an ordinary file soon pass its last row many times over, and the rest need not be read. */
const [LEAST_ROWS, OVERSHOOT] = [1000, 100]

/** Of a row's first cell, in lower case. Means the same to JavaScript and to DuckDB. */
export const SUBTOTAL = /^(sub\W?total|zwischensumme)/

const isLabelled = ({ cells }: SampledRow): boolean => TOTAL.test(filled(cells)[0] ?? '') && cells.some(isFigure)

/** Near enough to add up. Zero for what is no amount. */
function amountIn(cell = '', delimiter = ','): number {
  const plain = cell.replace(delimiter === ';' ? /\.(?=\d{3}\b)/g : /,(?=\d{3}\b)/g, '').replace(',', '.')
  return (isFigure(cell) && Number(plain.replace('(', '-').replace(/[^-\de.:/]/g, ''))) || 0
}

/** Whether half of a row's amounts are the sums of the `others`' columns, and not by chance. */
async function addsUp(
  { cells }: SampledRow,
  others: SampledRow[],
  file: FileRows,
  isLast: boolean,
  isSaid: boolean,
): Promise<boolean> {
  const amount = (cell?: string): number => amountIn(cell, file.delimiter)
  const [labels, hasHint] = [valuesIn(others, 0), isSaid || cells.some((cell) => HINT.test(cell))]
  const standsOut = hasHint || (labels.length === others.length && isUnlike(cells[0] ?? '', labels))
  const columns = cells.flatMap((cell, at) => (amount(cell) ? { at, total: amount(cell), sum: 0 } : []))
  const hasNextId = amount(cells[0]) === amount(labels.at(-1)) + 1
  if (!columns.length || hasNextId || (!standsOut && (!isLast || cells.every(isFigure)))) return false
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
  const isSparse = (row: SampledRow): boolean => filled(row.cells).length * 2 <= width && !isLabelled(row)
  const table = rows.slice(0, rows.findLastIndex((row) => !isSparse(row)) + 1)
  const found = rows.slice(table.length).findIndex(({ cells, followsGap }) => {
    const [label] = filled(cells)
    const isApart = followsGap || (label && label.split(' ').length > 2 && !table.some(isSparse))
    return label && ((isApart && !isFigure(label)) || isUnlike(label, valuesIn(table, cells.indexOf(label))))
  })
  return found < 0 || !table.length ? rows.length : table.length + found
}

/**
 * The rows at either end of a file that are not, or may not be, rows of its table. A setting drops a row of CSV unseen.
 * It may be a default that was not meant for other formats, so there the row must add up.
 */
export async function strayRows<Row extends SampledRow>(
  file: FileRows<Row>,
  options: FeedTableOptions,
): Promise<StrayRow<Row>[]> {
  const rows = [...new Map([...file.first, ...file.last].map((row) => [row.start, row])).values()]
  const notes = options.lastRow === 'data' ? [] : rows.splice(notesStart(rows))
  const isCsv = file.delimiter !== undefined
  const strays: StrayRow<Row>[] = []
  for (const [setting, row] of [
    ['firstRow', rows[0]],
    ['lastRow', rows.at(-1)],
  ] as const) {
    const [said, isLast] = [options[setting], setting === 'lastRow']
    const [isSaid, others] = [said === 'totals', rows.filter((each) => each !== row)]
    if (!row || said === 'data') continue
    if (isCsv && (isSaid || said === 'units') && !(isLast && notes.length)) strays.push({ row })
    else if ((isLast || others.length > 1) && (isLabelled(row) || (await addsUp(row, others, file, isLast, isSaid))))
      strays.push({
        row,
        doubt: isSaid ? undefined : `it looks like a row of totals; set the table's ${setting} to totals or data`,
      })
  }
  const areKnown = options.lastRow === 'notes' || (isCsv && options.lastRow === 'totals')
  const doubt = areKnown
    ? undefined
    : "it looks like a note or totals; set the table's lastRow to notes, totals or data"
  return [...strays, ...notes.map((row) => ({ row, isNote: true, doubt }))]
}
