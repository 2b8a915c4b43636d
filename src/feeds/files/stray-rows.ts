// In any format, a row of totals would double every sum, and a note under the table would count as a row.

import type { FeedTableOptions } from '../../config/feed.js'
import { filled, isFigure, isUnlike, valuesIn } from './cell-forms.js'
import type { FileRows, SampledRow } from './file-rows.js'

/** With no `doubt`, a setting drops it. A subtotal stands for every row of its file that has a `TOTAL` label. */
export type StrayRow<Row> = { row: Row; kind: 'totals' | 'note' | 'subtotal'; doubt?: string }

/** Of a row's first cell, in lower case. Means the same to JavaScript and to DuckDB. */
export const TOTAL =
  /^(sub\W?total|zwischensumme)|^\W*(grand\W?)?(total([es]| rows| records)?|totaal|sum(me)?|gesamt|trailer|eof)\W*(\(.*\))?$/
const HINT = /\b(total|sum\b|(over)?all\b)|gesamt/i
const FOOTER = 'lastRow to notes, totals'

const labelOf = ({ cells }: SampledRow): string => filled(cells)[0] ?? ''
const isLabelled = (row: SampledRow): boolean => TOTAL.test(labelOf(row).toLowerCase()) && row.cells.some(isFigure)

/** Near enough to add up. Zero for what is no amount. */
function amountIn(cell = '', delimiter = ','): number {
  const plain = cell.replace(delimiter === ';' ? /\.(?=\d{3}\b)/g : /,(?=\d{3}\b)/g, '').replace(',', '.')
  return (isFigure(cell) && Number(plain.replace('(', '-').replace(/[^-\de.:/]/g, ''))) || 0
}

/** Whether half of a row's amounts are the sums of the rows above it (for the first, below it), and not by chance. */
async function addsUp(file: FileRows, rows: SampledRow[], index: number, isSaid = false): Promise<boolean> {
  const amount = (cell?: string): number => amountIn(cell, file.delimiter)
  const { cells } = rows[index]!
  const [terms, under] = index ? [rows.slice(0, index), rows.slice(index + 1)] : [rows.slice(1), []]
  const columns = cells.flatMap((cell, at) => (amount(cell) ? { at, total: amount(cell), sum: 0 } : []))
  const cellsIn = (at: number): string[] => terms.map((row) => row.cells[at] ?? '')
  const hasOddLabel = cells.slice(0, columns[0]?.at).some((label, at) => isUnlike(label, cellsIn(at)))
  const standsOut = isSaid || HINT.test(cells.join()) || (hasOddLabel && terms.length > 1)
  const hasNextId = amount(cells[0]) === amount(terms.at(-1)?.cells[0]) + 1
  if (!columns.length || hasNextId || (!standsOut && (!index || cells.every(isFigure)))) return false
  for (const row of under) for (const column of columns) column.sum -= amount(row.cells[column.at])
  const isSampled = index > 0 && index < file.first.length
  let count = 0
  for await (const each of isSampled ? rows.map((row) => row.cells) : file.addends(columns.map(({ at }) => at))) {
    for (const column of columns) column.sum += amount(each[column.at])
    // The sums of an ordinary file soon pass any one row many times over.
    if (++count > 1000 && columns.every(({ sum, total }) => !sum || Math.abs(sum / total) > 100)) return false
  }
  // The row itself is in the sum.
  const sums = columns.filter(({ sum, total }) => Math.abs(sum - 2 * total) < 0.0101 * Math.min(1, Math.abs(total)))
  const mayBeChance = ({ at, total }: (typeof sums)[number]): boolean => {
    const [first, ...more] = cellsIn(at).map(amount).filter(Boolean)
    // As 2, 3 and 5 may, or 100, 200 and 300.
    return !more.length || Math.abs(total) < 10 || (more.length === 1 && Math.abs(total - 3 * first!) < 0.01)
  }
  return sums.length * 2 >= columns.length && (standsOut || !sums.every(mayBeChance))
}

/** Where notes start: among the last rows that say little, at the first that stands out. */
function notesStart(rows: SampledRow[]): number {
  const width = Math.max(...rows.map(({ cells }) => filled(cells).length))
  const isProse = (row: SampledRow): boolean => labelOf(row).split(' ').length > 2
  const isSparse = (row: SampledRow): boolean =>
    !isLabelled(row) &&
    filled(row.cells).length <= (isProse(row) && isFigure(rows[0]!.cells[0] ?? '') ? width - 1 : width / 2)
  const table = rows.slice(0, rows.findLastIndex((row, at) => at < rows.length - 20 || !isSparse(row)) + 1)
  const found = rows.slice(table.length).findIndex((row) => {
    const label = labelOf(row)
    const isApart = row.followsGap || ((isProse(row) || table.length >= 10) && !table.some(isSparse))
    return label && ((isApart && !isFigure(label)) || isUnlike(label, valuesIn(table, row.cells.indexOf(label))))
  })
  return found < 0 || !table.length ? rows.length : table.length + found
}

/** A setting drops a row of CSV unseen. As a default it may not be meant for other formats, where the row must add up. */
export async function strayRows<Row extends SampledRow>(
  file: FileRows<Row>,
  options: FeedTableOptions,
): Promise<StrayRow<Row>[]> {
  const rows = [...new Map([...file.first, ...file.last].map((row) => [row.start, row])).values()]
  const [isCsv, isData] = [file.delimiter !== undefined, options.lastRow === 'data']
  const strays: StrayRow<Row>[] = []
  const doubt = (setting: string): string => `it looks like totals or a note; set the table's ${setting} or data`
  let end = isData ? rows.length : notesStart(rows)
  const inner = rows.findIndex((row, at) => !isData && at > 0 && at < end - 1 && isLabelled(row))
  const isSubtotal = inner > 0 && /^(sub|zwischen)/i.test(labelOf(rows[inner]!))
  if (isSubtotal || (inner > 0 && (await addsUp(file, rows, inner)))) {
    // A few rows under the only totals are an average, a count and the like.
    if (!isSubtotal && end - inner <= 4 && !rows.slice(inner + 1).some(isLabelled)) end = inner + 1
    else strays.push({ row: rows[inner]!, kind: 'subtotal', ...(!options.lastRow && { doubt: doubt(FOOTER) }) })
  }
  for (const setting of ['firstRow', 'lastRow'] as const) {
    const [said, isLast] = [options[setting], setting === 'lastRow']
    const [at, isSaid] = [isLast ? end - 1 : 0, said === 'totals' || (isCsv && said === 'units')]
    if (!end || said === 'data') continue
    const isUnseen = isCsv && isSaid && !(isLast && end < rows.length)
    if (isUnseen || ((isLast || end > 2) && (isLabelled(rows[at]!) || (await addsUp(file, rows, at, isSaid)))))
      strays.push({ row: rows[at]!, kind: 'totals', ...(!isSaid && { doubt: doubt(`${setting} to totals`) }) })
  }
  const areKnown = options.lastRow === 'notes' || (isCsv && options.lastRow === 'totals')
  for (const row of rows.slice(end)) strays.push({ row, kind: 'note', ...(!areKnown && { doubt: doubt(FOOTER) }) })
  return strays
}
