// DuckDB reads the data. But it counts rows and not lines, and one stray quote can cost it the rest of a file. So
// headers and bad rows are found here, in text that has a character for each byte.

import type { SampledRow } from './file-rows.js'

export interface CsvDialect {
  delimiter: string
  /** Empty if nothing is quoted. */
  quote: string
  escape: string
}

interface Row {
  /** Absent if its quotes are wrong. Such a row ends with its first line, and reading goes on from the next. */
  cells?: string[]
  end: number
  /** Where the next row starts. */
  next: number
}

const REST_OF_LINE = /[^\r\n]*/y

function endOfLine(text: string, from: number): number {
  REST_OF_LINE.lastIndex = from
  REST_OF_LINE.test(text)
  return REST_OF_LINE.lastIndex
}

function pastSpaces(text: string, from: number, delimiter: string): number {
  while (text[from] === ' ' && delimiter !== ' ') from++
  return from
}

/** From just inside an opening quote: the cell, and the index after its closing quote. */
function quotedCell(text: string, from: number, { quote, escape }: CsvDialect): [string, number] | undefined {
  let cell = ''
  for (let at = from; at < text.length; at++) {
    const character = text[at]
    if (character === escape && (text[at + 1] === quote || text[at + 1] === escape)) {
      cell += text.slice(from, at)
      from = ++at
    } else if (character === quote) return [cell + text.slice(from, at), at + 1]
  }
  return undefined
}

function cellsFrom(text: string, start: number, dialect: CsvDialect): Omit<Row, 'next'> | 'open' | 'broken' {
  const { delimiter, quote } = dialect
  const cells: string[] = []
  const isBoundary = (at: number): boolean =>
    at >= text.length || text[at] === delimiter || text[at] === '\n' || text[at] === '\r'
  for (let at = start; ; at++) {
    const first = pastSpaces(text, at, delimiter)
    if (text[first] === quote) {
      const quoted = quotedCell(text, first + 1, dialect)
      if (!quoted) return 'open'
      cells.push(quoted[0])
      at = pastSpaces(text, quoted[1], delimiter)
      if (!isBoundary(at)) return 'broken'
    } else {
      const from = at
      while (!isBoundary(at)) at++
      cells.push(text.slice(from, at))
    }
    if (text[at] !== delimiter) return { cells, end: at }
  }
}

/** The row at `start`. Undefined if it may go on past the end of `text`, which `isWhole` denies. */
export function rowAt(text: string, start: number, dialect: CsvDialect, isWhole: boolean): Row | undefined {
  const lineEnd = endOfLine(text, start)
  const line = text.slice(start, lineEnd)
  const found =
    dialect.quote && line.includes(dialect.quote)
      ? cellsFrom(text, start, dialect)
      : { cells: line.split(dialect.delimiter), end: lineEnd }
  const { cells, end } = typeof found === 'string' ? { cells: undefined, end: lineEnd } : found
  if (!isWhole && (found === 'open' || end >= text.length - 1)) return undefined
  return { cells, end, next: Math.min(end + (text.startsWith('\r\n', end) ? 2 : 1), text.length) }
}

export const countLines = (text: string): number => text.match(/\r\n?|\n/g)?.length ?? 0

/** How many cells there are up to the last that holds something. */
export const filledWidth = (cells: string[]): number => cells.findLastIndex((cell) => /[^ \t]/.test(cell)) + 1

/** A row that is not empty, with its cells as trimmed text. It has none if its quotes are wrong. */
export type CsvRow = Required<Row & SampledRow> & { width: number }

export function rowsFrom(text: string, from: number, dialect: CsvDialect, isWhole: boolean, most = Infinity): CsvRow[] {
  const rows: CsvRow[] = []
  for (let start = from, followsGap = false; start < text.length && rows.length < most;) {
    const row = rowAt(text, start, dialect, isWhole)
    if (!row) break
    const width = row.cells ? filledWidth(row.cells) : 1
    const cells = row.cells?.map((cell) => Buffer.from(cell, 'latin1').toString().trim()) ?? []
    if (width) rows.push({ ...row, cells, start, width, followsGap })
    followsGap = !width
    start = row.next
  }
  return rows
}
