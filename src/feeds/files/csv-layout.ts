import { isUtf8 } from 'node:buffer'
import { stat } from 'node:fs/promises'
import type { FeedTableOptions } from '../../config/feed.js'
import { findHeader } from './csv-header.js'
import { countLines, type Dialect, rowAt } from './csv-rows.js'
import { BadFile, type FeedFile, markLength, NOT_UTF8, readBytes, UnfinishedFile } from './text-part.js'

export interface CsvLayout extends Dialect {
  names: string[]
  /** The header's cells as written. Files that were joined end to end repeat them. */
  headings: string[]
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
  /** Where a row of totals starts, which would double every sum. */
  totalsAt: number | undefined
  /** Where a row of units starts, which would make every column text. */
  unitsAt: number | undefined
}

const DELIMITERS = [',', ';', '\t', '|']
const HEAD_BYTES = 2 ** 20
const TAIL_BYTES = 2 ** 14
const OTHER_FORMATS = Object.entries({
  'a web page': /^\s*<(!doctype html|html)/i,
  XML: /^\s*<\?xml/,
  JSON: /^\s*(\[\s*)?\{\s*"[^"]*"\s*:/,
  // oxlint-disable-next-line no-control-regex
  'compressed or a workbook': /^(\x1f\x8b|PK\x03\x04|\xd0\xcf\x11\xe0)/,
})
const TOTALS = /^((grand )?totals?|sum|summe|gesamt):?$/i

function uniqueNames(cells: string[]): string[] {
  const written = cells.map((cell) => cell.normalize())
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

/** Where the last row starts, if it is said to hold totals, or has a word for them and otherwise only figures. */
async function findTotals(
  local: string,
  size: number,
  dialect: Dialect,
  said: 'totals' | undefined,
): Promise<number | undefined> {
  const base = Math.max(0, size - TAIL_BYTES)
  const text = (await readBytes(local, base, size - base)).toString('latin1')
  for (const { index } of [...text.matchAll(/[^\r\n]+/g)].reverse()) {
    const cells = rowAt(text, index, dialect, true)!
      .cells?.map((cell) => cell.trim())
      .filter(Boolean)
    if (cells?.length === 0) continue
    const [word = '', ...figures] = cells ?? []
    const looksSo = TOTALS.test(word) && figures.length > 0 && figures.every((cell) => /^[^a-z]*\d[^a-z]*$/i.test(cell))
    return said || looksSo ? base + index : undefined
  }
  return undefined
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
  const [other] = OTHER_FORMATS.find(([, start]) => start.test(text.slice(top, top + 100))) ?? []
  if (other) throw new BadFile(label, `it is ${other}, and not CSV.`)

  const dialects = (given ? [given] : DELIMITERS).map((delimiter) => ({ delimiter, quote, escape }))
  const best = findHeader(text, from, dialects, {
    isWhole: size <= HEAD_BYTES,
    mayHaveTitle: options.skipLines === undefined,
  })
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
  const headings = header.cells.map((cell) => Buffer.from(cell, 'latin1').toString().trim())
  const layout = {
    delimiter,
    quote,
    escape,
    names: uniqueNames(headings),
    headings,
    leastCells: header.width,
    isPadded,
  }
  const line = countLines(text.slice(0, header.next)) + 1
  const totalsAt = options.lastRow === 'data' ? undefined : await findTotals(local, size, layout, options.lastRow)
  const unitsAt = options.firstRow ? { units: best.firstAt, data: undefined }[options.firstRow] : best.unitsAt
  return { layout, body: { start: header.next, line, followsTitle: header.start > top, totalsAt, unitsAt } }
}
