import { type HeadRow, isFigure } from './csv-header.js'
import { type Dialect, rowAt } from './csv-rows.js'
import { readBytes } from './text-part.js'

const TAIL_BYTES = 2 ** 14
const TOTALS = /^((grand|sub)[ -]?)?(totals?|totale|totaal|sum|summe?|gesamt(summe)?)(:.*| ?\(.*\)| all.*| for .*)?$/i

const filledIn = (cells: string[]): string[] => cells.map((cell) => cell.trim()).filter(Boolean)

export function isLabelledTotal(cells: string[]): boolean {
  const filled = filledIn(cells)
  return (
    filled.some((cell) => /\d/.test(cell)) &&
    TOTALS.test(filled.find((cell) => !isFigure(cell)) ?? '') &&
    !isFigure(filled[0]!)
  )
}

/** No label, where the other rows have one, and a figure that is the sum of its column as far as that is known. */
function isBareTotal(cells: string[], above: HeadRow[], areAll: boolean): boolean {
  if (cells[0]!.trim() || above.length < 2 || !above.every((row) => row.cells[0]?.trim())) return false
  const sumOf = (column: number): number => above.reduce((sum, row) => sum + Number(row.cells[column]), 0)
  const mayBeSum = (cell: string, column: number): boolean =>
    isFigure(cell) && (!areAll || !(Math.abs(sumOf(column) - Number(cell)) > 0.01))
  return filledIn(cells).every(isFigure) && cells.some(mayBeSum)
}

/**
 * Where a file's row of totals starts: its last row if that `isSaid` to be one, or else a row that looks like one and
 * has only notes after it. `head` is the first rows of data.
 */
export async function findTotals(
  file: { local: string; size: number },
  dialect: Dialect,
  head: HeadRow[],
  isSaid: boolean,
): Promise<number | undefined> {
  const base = Math.max(head[0]?.start ?? file.size, file.size - TAIL_BYTES)
  const text = (await readBytes(file.local, base, file.size - base)).toString('latin1')
  for (const { index } of [...text.matchAll(/[^\r\n]+/g)].reverse()) {
    const cells = rowAt(text, index, dialect, true)!.cells ?? ['?']
    const filled = filledIn(cells).length
    if (!filled) continue
    const above = head.filter(({ start }) => start < base + index)
    if (isSaid || isLabelledTotal(cells) || isBareTotal(cells, above, above.length < head.length)) return base + index
    if (filled > 1) break
  }
  return undefined
}
