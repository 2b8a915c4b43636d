// A row of totals would double every sum. It is known by its numbers, where they are more than chance.

import { createReadStream } from 'node:fs'
import { createInterface } from 'node:readline'
import { type Dialect, type HeadRow, isFigure, rowAt } from './csv-rows.js'
import { readBytes } from './file-part.js'

const [TAIL_BYTES, LEAST_ROWS] = [2 ** 14, 1000]
const TOTAL = /^\W*((grand|sub)\W?)?(total([es]| rows| records)?|totaal|sum(me)?|gesamt|trailer|eof)\W*(\(.*\))?$/i
const HINT = /\b(total|totaal|sum|gesamt|(over)?all\b)/i

export const isTotal = (cells: string[]): boolean => TOTAL.test(cells.find(Boolean) ?? '') && cells.some(isFigure)

export const isSubtotal = (cells: string[]): boolean => /^(sub\W?total|zwischensumme)/i.test(cells.find(Boolean) ?? '')

/** Near enough to add up. Zero for what is no amount. */
function amountIn(cell = '', { delimiter }: Dialect): number {
  const plain = cell.replace(delimiter === ';' ? /\.(?=\d{3}\b)/g : /,(?=\d{3}\b)/g, '').replace(',', '.')
  return (isFigure(cell) && Number(plain.replace('(', '-').replace(/[^-\d.:/]/g, ''))) || 0
}

/** Whether most amounts of the `last` row, which starts at `end`, are the sums of their columns from the `first`. */
async function addsUp(local: string, dialect: Dialect, first: HeadRow, last: string[], end: number): Promise<boolean> {
  const hasHint = last.some((cell) => HINT.test(cell))
  if (!hasHint && (amountIn(last[0], dialect) || last.every(isFigure))) return false
  const all = last.map((cell, at) => ({ at, total: amountIn(cell, dialect), rest: amountIn(cell, dialect), terms: 0 }))
  const columns = all.filter(({ total }) => total)
  const input = createReadStream(local, { start: first.start, end: end - 1, encoding: 'latin1' })
  let count = 0
  for await (const line of createInterface(input)) {
    const cells = rowAt(line, 0, dialect, true)!.cells ?? []
    for (const column of isSubtotal(cells) ? [] : columns) {
      const amount = amountIn(cells[column.at], dialect)
      column.rest -= amount
      column.terms += Number(amount !== 0)
    }
    // The sums of an ordinary file soon pass its last row.
    if (++count > LEAST_ROWS && columns.every(({ rest, total, terms }) => !terms || Math.abs(rest / total) > 2)) break
  }
  input.destroy()
  const sums = columns.filter(({ rest, total }) => Math.abs(rest) < 0.0101 * Math.min(1, Math.abs(total)))
  const isOdd = last[0] ? isFigure(first.cells[0] ?? '') && !isFigure(last[0]) : first.cells[0] !== ''
  const standsOut = count > 1 ? hasHint || isOdd : last.some((cell) => TOTAL.test(cell))
  // Few and small numbers add up by chance, as 100, 200 and 300 do.
  const isTelling = ({ at, total, terms }: (typeof sums)[number]): boolean =>
    terms > 2
      ? Math.abs(total) >= 10
      : terms > 1 &&
        /[1-9].{2,}[1-9]/.test(last[at]!) &&
        Math.abs(total - 3 * amountIn(first.cells[at], dialect)) > 0.01
  return sums.length * 2 >= columns.length && sums.some((column) => standsOut || isTelling(column))
}

/** Where a row of totals starts: the last row if it `isSaid` to be one, or one that may be and has only notes after it. */
export async function findTotals(
  local: string,
  size: number,
  dialect: Dialect,
  first: HeadRow,
  isSaid: boolean,
): Promise<number | undefined> {
  const base = Math.max(first.start, size - TAIL_BYTES)
  const text = (await readBytes(local, base, size - base)).toString('latin1')
  for (const { index } of [...text.matchAll(/[^\r\n]+/g)].reverse()) {
    const [start, cells] = [base + index, rowAt(text, index, dialect, true)!.cells?.map((cell) => cell.trim()) ?? ['?']]
    if (!cells.slice(isSaid ? 0 : 1).some(Boolean)) continue
    const isFound =
      isSaid || isTotal(cells) || (start > first.start && (await addsUp(local, dialect, first, cells, start)))
    return isFound ? start : undefined
  }
  return undefined
}
