import { createReadStream } from 'node:fs'
import { createInterface } from 'node:readline'
import { parsePlace, readBytes } from './feed-file.js'

export interface SampledRow {
  /** Empty for null. */
  cells: string[]
  /** Rises through its file. */
  start: number
  followsGap?: boolean
}

export type PlacedRow = SampledRow & { origin: string }

/** What it takes to tell whether a file's first and last rows belong to its table. */
export interface FileRows<Row extends SampledRow = SampledRow> {
  first: Row[]
  /** In a short file, these are among the `first` as well. */
  last: Row[]
  /** Of CSV, where it hints at the decimal separator. */
  delimiter?: string
  /** Rows that have the same sums as the file's, in these columns. */
  addends(columns: number[]): AsyncIterable<string[]>
}

export const SAMPLED_ROWS = 200
export const TAIL_BYTES = 2 ** 16

/** The lines between two offsets of a file. */
export async function* linesOf(path: string, start: number, end: number): AsyncGenerator<string> {
  const input = createReadStream(path, { start, end: end - 1 })
  try {
    yield* createInterface({ input, crlfDelay: Infinity })
  } finally {
    input.destroy()
  }
}

/** Of the lines of `{ origin, cells }` that one file has between two offsets of its copy. */
export async function cellLineRows(path: string, start: number, end: number): Promise<FileRows<PlacedRow>> {
  function parse(line: string): PlacedRow {
    const { origin, cells } = JSON.parse(line) as { origin: string; cells: (string | null)[] }
    const place = parsePlace(origin)
    return { origin, cells: cells.map((cell) => cell?.trim() ?? ''), start: place.end ? place.start : place.line }
  }
  const length = Math.min(TAIL_BYTES, end - start)
  const linesAt = async (from: number): Promise<string[]> =>
    (await readBytes(path, from, length)).toString().split('\n').slice(0, -1)
  return {
    first: (await linesAt(start)).slice(0, SAMPLED_ROWS).map(parse),
    last: (await linesAt(end - length))
      .slice(Number(length < end - start))
      .slice(-SAMPLED_ROWS)
      .map(parse),
    async *addends() {
      for await (const line of linesOf(path, start, end)) yield parse(line).cells
    },
  }
}
