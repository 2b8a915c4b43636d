import { isUtf8 } from 'node:buffer'
import { stat } from 'node:fs/promises'
import { findDelimiter, headerIndex, refuseSecondTable } from './csv-header.js'
import { countLines, type CsvDialect, type CsvRow, rowAt, rowsFrom } from './csv-rows.js'
import {
  Ambiguous,
  BadFile,
  type FeedFile,
  bomLength,
  NOT_UTF8,
  readBytes,
  type ReadContext,
  UnfinishedFile,
} from './feed-file.js'
import { type FileRows, linesOf, SAMPLED_ROWS, TAIL_BYTES } from './file-rows.js'
import { type StrayRow, strayRows } from './stray-rows.js'

export interface CsvLayout extends CsvDialect {
  names: string[]
  /** The header's cells as written. Files that were joined end to end repeat them. None without a header. */
  headings: string[]
  /** How many cells a row needs: unnamed ones at the end may be left out. */
  leastCells: number
  /** Every separator has a space after it, which is no part of the data. */
  isPadded: boolean
  /** Files with this separator often have no quoting, and no setting says which. */
  mayBeUnquoted: boolean
  isSheet: boolean
}

/** Where the rows start. */
export interface CsvBody {
  start: number
  line: number
  followsTitle: boolean
  /** Those of its first rows that have the header's number of cells. */
  sample: CsvRow[]
  strays: StrayRow<CsvRow>[]
}

const HEAD_BYTES = 2 ** 20
const OTHER_FORMATS = Object.entries({
  'a web page': /^\s*<(!doctype html|html)/i,
  XML: /^\s*<\?xml/,
  JSON: /^\s*(\[\s*)?\{\s*"[^"]*"\s*:/,
  'an old or encrypted workbook': /^\xd0\xcf.\xe0/,
})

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

async function fileRows(path: string, size: number, layout: CsvLayout, first: CsvRow[]): Promise<FileRows<CsvRow>> {
  const start = first[0]?.start ?? size
  const base = Math.max(start, size - TAIL_BYTES)
  const tail = (await readBytes(path, base, size - base)).toString('latin1')
  const last = rowsFrom(tail, base > start ? pastLines(tail, 0, 1) : 0, layout, true)
  return {
    first,
    last: last.slice(-SAMPLED_ROWS).map((row) => ({ ...row, start: base + row.start })),
    delimiter: layout.delimiter,
    async *addends() {
      for await (const line of linesOf(path, start, size)) yield rowAt(line, 0, layout, true)!.cells ?? []
    },
  }
}

function headingsOf({ label }: FeedFile, header: CsvRow, line: Buffer): string[] {
  if (!isUtf8(line) || line.includes(0)) throw new BadFile(label, `${NOT_UTF8}.`)
  if (header.cells.length) return header.cells
  const Problem = /[\r\n]$/.test(line.toString()) ? BadFile : UnfinishedFile
  throw new Problem(label, "its header has a quote that is not closed. Check the table's quote and escape settings.")
}

async function findLayout(file: FeedFile, { options, isColumn }: ReadContext): ReturnType<typeof readLayout> {
  const { local, label } = file
  const { size } = await stat(local)
  const head = await readBytes(local, 0, Math.min(size, HEAD_BYTES))
  const text = head.toString('latin1')
  const top = bomLength(head)
  const [other] = OTHER_FORMATS.find(([, start]) => start.test(text.slice(top, top + 100))) ?? []
  if (other) throw new BadFile(label, `it is ${other}, and not CSV.`)

  const isSheet = file.format === 'sheet'
  const declared = /^"?sep=(.)"?[\r\n]/i.exec(text.slice(top, top + 8))?.[1]
  // One such line may be the header, and is judged as one.
  const comments = /^(#+ [^\r\n]*(\r\n?|\n)){2,}/.exec(text.slice(top))?.[0] ?? ''
  const from = pastLines(text, top, options.skipLines ?? (declared ? 1 : countLines(comments)))
  const { quote = '"', escape = quote, delimiter: given = declared } = isSheet ? { delimiter: ',' } : options
  const rowsUnder = (delimiter: string): CsvRow[] =>
    rowsFrom(text, from, { delimiter, quote, escape }, size <= HEAD_BYTES, SAMPLED_ROWS)
  const hasHeader = (options.header ?? true) === true
  const delimiter = given ?? findDelimiter(rowsUnder)
  const rows = rowsUnder(delimiter)
  if (!rows.length && size > HEAD_BYTES) throw new BadFile(label, 'its first MiB holds no row.')
  if (!rows.length) return undefined

  const isKnown = (row: CsvRow): boolean =>
    row.cells.filter((cell) => cell && isColumn(cell)).length * 2 > row.cells.filter(Boolean).length
  const index = hasHeader ? headerIndex(rows, options, isKnown) : -1
  const [header, data] = [rows[index], rows.slice(index + 1)]
  const headings = header ? headingsOf(file, header, head.subarray(header.start, header.next)) : []
  const names = Array.isArray(options.header) ? options.header : header ? headings : rows[0]!.cells.map(() => '')
  const first = header ?? rows[0]!
  const laterCells = text.slice(first.start, first.next).split(delimiter).slice(1, first.width)
  const layout = {
    delimiter,
    quote,
    escape,
    names: uniqueNames(names),
    headings,
    leastCells: header?.width ?? names.length,
    isPadded: first.width > 1 && laterCells.every((cell) => cell[0] === ' '),
    mayBeUnquoted: options.quote === undefined && '\t|'.includes(delimiter),
    isSheet,
  }
  const fits = ({ cells, width }: CsvRow): boolean => cells.length >= layout.leastCells && width <= names.length
  const start = header?.next ?? first.start
  const isNoHeader = ({ cells }: CsvRow): boolean => layout.leastCells < 2 || cells.join() !== headings.join()
  const sampled = await fileRows(local, size, layout, data.filter(isNoHeader))
  for (const end of [sampled.first, sampled.last])
    refuseSecondTable(
      end.filter((row) => isNoHeader(row) && fits(row)),
      options,
    )
  const body = {
    start,
    line: countLines(text.slice(0, start)) + 1,
    followsTitle: first.start > top,
    sample: data.filter(fits),
    strays: await strayRows(sampled, options),
  }
  return { layout, body }
}

/** Finds a file's separator and header. Undefined if it holds nothing. */
export function readLayout(
  file: FeedFile,
  context: ReadContext,
): Promise<{ layout: CsvLayout; body: CsvBody } | undefined> {
  return findLayout(file, context).catch((error: unknown) => {
    throw error instanceof Ambiguous ? new BadFile(file.label, error.message) : error
  })
}
