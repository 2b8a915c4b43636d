import { type Dialect, type HeadRow, isFigure, rowAt } from './csv-rows.js'
import { readBytes } from './file-part.js'

const TAIL_BYTES = 2 ** 14
const TOTALS = /^(((grand|sub)[ -]?)?(totals?|totale|totaal|sum|summe?|gesamt(summe)?)\b|(trailer|eof)$)/i

const filledIn = (cells: string[]): string[] => cells.map((cell) => cell.trim()).filter(Boolean)

/** The row's first word, if it has one beside figures. */
const labelOf = (cells: string[]): string =>
  (/\d/.test(cells.join()) && filledIn(cells).find((cell) => !isFigure(cell))) || ''

export const isSubtotal = (cells: string[]): boolean => /^(sub[ -]?total|zwischensumme)/i.test(labelOf(cells))

export const isTotal = (cells: string[]): boolean => /^(grand )?totals?:?$/i.test(labelOf(cells))

/** Where a row of totals starts: the last row if it `isSaid` to be one, or one that may be and has only notes after it. */
export async function findTotals(
  local: string,
  size: number,
  dialect: Dialect,
  data: HeadRow[],
  isSaid: boolean,
): Promise<number | undefined> {
  const base = Math.max(data[0]?.start ?? size, size - TAIL_BYTES)
  const text = (await readBytes(local, base, size - base)).toString('latin1')
  for (const { index } of [...text.matchAll(/[^\r\n]+/g)].reverse()) {
    const cells = rowAt(text, index, dialect, true)!.cells ?? ['?']
    const [filled, above] = [filledIn(cells), data.filter(({ start }) => start < base + index)]
    const isBare = !cells[0] && filled.every(isFigure) && above.length > 1 && above.every((row) => row.cells[0])
    if (filled.length && (isSaid || isBare || (TOTALS.test(filled[0]!) && /\d/.test(filled.join())) || isTotal(cells)))
      return base + index
    if (filled.length > 1) break
  }
  return undefined
}
