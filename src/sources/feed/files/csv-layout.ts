import { isUtf8 } from 'node:buffer'
import { stat } from 'node:fs/promises'
import type { FeedTableOptions } from '../../../config/feed.js'
import { countLines, type Dialect, filledWidth, rowAt } from './csv-rows.js'
import { BadFile, type FeedFile, markLength, NOT_UTF8, readBytes, UnfinishedFile } from './text-part.js'

export interface CsvLayout extends Dialect {
  names: string[]
  /** How many cells a row needs: unnamed ones at the end may be left out. */
  leastCells: number
  /** Every separator has a space after it, which is no part of the data. */
  isPadded: boolean
}

/** Where the rows start. */
export interface CsvBody {
  start: number
  line: number
  followsTitle: boolean
}

interface HeadRow {
  cells: string[]
  start: number
  next: number
  width: number
  followsGap: boolean
}

const DELIMITERS = [',', ';', '\t', '|']
const HEAD_BYTES = 2 ** 20
const HEAD_ROWS = 200

function headRows(text: string, from: number, dialect: Dialect, isWhole: boolean): HeadRow[] {
  const rows: HeadRow[] = []
  for (let start = from, followsGap = false; start < text.length && rows.length < HEAD_ROWS;) {
    const row = rowAt(text, start, dialect, isWhole)
    if (!row) break
    const width = row.cells ? filledWidth(row.cells) : 1
    if (width) rows.push({ cells: row.cells ?? [], start, next: row.next, width, followsGap })
    followsGap = !width
    start = row.next
  }
  return rows
}

const isName = (cell: string): boolean => /[a-z\x80-\xff]/i.test(cell)

/** A title is what stands above a wider row of names, and is either much narrower or set off by an empty row. */
function headerIndex(rows: HeadRow[]): number {
  const counts = new Map<number, number>()
  for (const { cells } of rows) counts.set(cells.length, (counts.get(cells.length) ?? 0) + 1)
  const [usual] = [...counts].reduce((a, b) => (b[1] > a[1] || (b[1] === a[1] && b[0] > a[0]) ? b : a))
  let widest = 0
  for (const [index, { cells, width, followsGap }] of rows.entries()) {
    const standsOut = width > widest && (followsGap || widest * 2 <= width)
    const names = cells.slice(0, width).filter(isName).length
    if (cells.length === usual && width > 1 && standsOut && (!index || names * 2 > width)) return index
    widest = Math.max(widest, width)
  }
  return 0
}

function uniqueNames(cells: string[]): string[] {
  const written = cells.map((cell) => Buffer.from(cell, 'latin1').toString().trim().normalize())
  const taken = new Set<string>()
  return written.map((name, index) => {
    const stem = name || `column${index + 1}`
    let unique = stem
    for (let copy = 2; taken.has(unique) || (unique !== name && written.includes(unique)); copy++)
      unique = `${stem}_${copy}`
    taken.add(unique)
    return unique
  })
}

function pastLines(text: string, from: number, count: number): number {
  const lines = new RegExp(`(?:[^\\r\\n]*(?:\\r\\n?|\\n|$)){${count}}`, 'y')
  lines.lastIndex = from
  return lines.test(text) ? lines.lastIndex : text.length
}

/** Finds a file's separator and header. Undefined if it holds nothing. */
export async function readLayout(
  { local, label }: FeedFile,
  options: FeedTableOptions,
): Promise<{ layout: CsvLayout; body: CsvBody } | undefined> {
  const { size } = await stat(local)
  const head = await readBytes(local, 0, Math.min(size, HEAD_BYTES))
  const text = head.toString('latin1')
  const top = markLength(head)
  const declared = /^"?sep=(.)"?[\r\n]/i.exec(text.slice(top, top + 8))?.[1]
  const from = pastLines(text, top, options.skipLines ?? (declared ? 1 : 0))
  const { quote = '"', escape = quote, delimiter: given = declared } = options

  const readings = (given ? [given] : DELIMITERS).flatMap((delimiter) => {
    const rows = headRows(text, from, { delimiter, quote, escape }, size <= HEAD_BYTES)
    if (!rows.length) return []
    const [header, ...data] = rows.slice(options.skipLines === undefined ? headerIndex(rows) : 0) as [
      HeadRow,
      ...HeadRow[],
    ]
    const fitting = data.filter(({ cells, width }) => cells.length >= header.width && width <= header.cells.length)
    return [{ delimiter, header, fit: header.width > 1 ? fitting.length : -1 }]
  })
  const [best] = readings.sort((a, b) => b.fit - a.fit || b.header.width - a.header.width)
  if (!best && size > HEAD_BYTES) throw new BadFile(label, 'its first MiB holds no header row.')
  if (!best) return undefined

  const { delimiter, header } = best
  const headerText = text.slice(header.start, header.next)
  if (!isUtf8(head.subarray(header.start, header.next)) || headerText.includes('\0'))
    throw new BadFile(label, `${NOT_UTF8}.`)
  if (!header.cells.length) {
    const Problem = /[\r\n]$/.test(headerText) ? BadFile : UnfinishedFile
    throw new Problem(label, "its header has a quote that is not closed. Check the table's quote and escape settings.")
  }
  const isPadded =
    header.width > 1 &&
    headerText
      .split(delimiter)
      .slice(1, header.width)
      .every((cell) => cell[0] === ' ')
  return {
    layout: { delimiter, quote, escape, names: uniqueNames(header.cells), leastCells: header.width, isPadded },
    body: { start: header.next, line: countLines(text.slice(0, header.next)) + 1, followsTitle: header.start > top },
  }
}
