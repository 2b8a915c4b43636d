import { isUtf8 } from 'node:buffer'
import { createReadStream, createWriteStream } from 'node:fs'
import { stat } from 'node:fs/promises'
import { pipeline } from 'node:stream/promises'
import { quoteText } from '../../core/sql.js'
import { fileLiteral } from '../../duckdb/parquet.js'
import type { CsvBody, CsvLayout } from './csv-layout.js'
import { countLines, type CsvDialect, filledWidth, rowAt } from './csv-rows.js'
import {
  BadFile,
  CHUNK_BYTES,
  formatPlace,
  MAX_ROW_BYTES,
  NOT_UTF8,
  readBytes,
  type ReadContext,
  type FileScan,
  tooLong,
  UnfinishedFile,
} from './feed-file.js'
import { TOTAL } from './stray-rows.js'

/** Neighbouring files of one period and layout. */
export interface CsvGroup {
  layout: CsvLayout
  bodies: { file: number; body: CsvBody }[]
}

/** DuckDB holds a few for each thread. Its own choice is four times this. */
const BUFFER_BYTES = 8 * 2 ** 20

/** Raised in SQL by a row that has the header's names in another order. The rows under it would swap columns. */
export const REORDERED_HEADER = 'reordered header'

/** SQL. In a single column, a cell that spells the header may well be a value. */
function repeatsHeader({ headings, leastCells }: CsvLayout): string {
  if (leastCells < 2 || !headings.length) return 'FALSE'
  const cells = `[${headings.map((_, index) => `trim(coalesce(c${index}, ''), ' \ufeff')`)}]`
  const names = `[${headings.map(quoteText)}]`
  // The first test is the cheap one that other rows fail.
  const last = leastCells - 1
  return `CASE WHEN contains(c${last}, ${quoteText(headings[last]!)}) OR list_contains(${names}, c${last})
    THEN CASE WHEN ${cells} = ${names} THEN TRUE WHEN list_has_all(${cells}, ${names}) THEN error('${REORDERED_HEADER}') ELSE FALSE END
    ELSE FALSE END`
}

function scanOf(
  { files, options }: ReadContext,
  { layout, bodies }: CsvGroup,
  paths: string[],
  dialect: CsvDialect,
  settings: string,
  hasOrigin: boolean,
): FileScan {
  const cells = layout.names.map((_, index) => `c${index}`)
  const columns = [...(hasOrigin ? ['origin'] : []), ...cells].map((name) => `${name}: 'VARCHAR'`)
  const reader = `read_csv([${paths.map(fileLiteral).join(', ')}], auto_detect = false, hive_partitioning = false,
    compression = 'none', delim = ${quoteText(dialect.delimiter)}, quote = ${quoteText(dialect.quote)},
    escape = ${quoteText(dialect.escape)}, nullstr = [${['', ...(options.nullValues ?? [])].map(quoteText).join(', ')}],
    columns = {${columns.join(', ')}}, ${settings})`
  return {
    file: files[bodies[0]!.file]!,
    names: layout.names,
    from: `(SELECT *${hasOrigin ? '' : ', NULL::VARCHAR AS origin'} FROM ${reader} WHERE coalesce(${cells.join(', ')}) IS NOT NULL AND NOT ${repeatsHeader(layout)})`,
    delimiter: layout.isSheet && !options.decimalSeparator ? undefined : layout.delimiter,
  }
}

async function hasQuotes(path: string): Promise<boolean> {
  for await (const chunk of createReadStream(path, { highWaterMark: CHUNK_BYTES }) as AsyncIterable<Buffer>)
    if (chunk.includes('"')) return true
  return false
}

/** DuckDB drops a last row that is longer than its buffer, and says nothing. A short last line that is a whole row is safe. */
async function endsWithShortRow(path: string, layout: CsvLayout): Promise<boolean> {
  const { size } = await stat(path)
  if (size <= BUFFER_BYTES / 4) return true
  const tail = (await readBytes(path, size - CHUNK_BYTES, CHUNK_BYTES)).toString('latin1').trimEnd()
  const start = Math.max(tail.lastIndexOf('\n'), tail.lastIndexOf('\r')) + 1
  const quotes = layout.escape === layout.quote && layout.quote ? tail.slice(start).split(layout.quote).length - 1 : 0
  return start > 0 && quotes % 2 === 0 && rowAt(tail, start, layout, true)!.cells?.length === layout.names.length
}

/** The files as they are, if DuckDB can be pointed at them. A query of it fails at the first bad row. */
export async function directScan(context: ReadContext, group: CsvGroup): Promise<FileScan | undefined> {
  const { layout, bodies } = group
  if (layout.isPadded || bodies.some(({ body }) => body.followsTitle || body.strays.length)) return undefined
  const paths = bodies.map(({ file }) => context.files[file]!.local)
  for (const path of paths)
    if (!(await endsWithShortRow(path, layout)) || (layout.mayBeUnquoted && (await hasQuotes(path)))) return undefined
  return scanOf(
    context,
    group,
    paths,
    layout,
    `header = ${layout.headings.length > 0}, buffer_size = ${BUFFER_BYTES}, max_line_size = ${BUFFER_BYTES / 4}`,
    false,
  )
}

function problemOf(cells: string[] | undefined, raw: string, { names, leastCells }: CsvLayout): string | undefined {
  if (!cells) return 'it has a quote that is not closed, or text after a closing quote'
  if (cells.length < leastCells || (cells.length > names.length && filledWidth(cells) > names.length))
    return `it has ${cells.length} cells, and the header has ${names.length}`
  return /[\x80-\xff]/.test(raw) && !isUtf8(Buffer.from(raw, 'latin1')) ? NOT_UTF8 : undefined
}

const endsWithinCharacter = (raw: string): boolean =>
  /(?:[\xc2-\xf4]|[\xe0-\xf4][\x80-\xbf]|[\xf0-\xf4][\x80-\xbf]{2})$/.test(raw.slice(-3))

function rewritten(cells: string[], raw: string, { delimiter, names, quote, isPadded }: CsvLayout): string {
  if (cells.length === names.length && !isPadded && !raw.includes('"') && !(quote && raw.includes(quote))) return raw
  const cellAt = (index: number): string => (isPadded ? cells[index]?.replace(/^ /, '') : cells[index]) ?? ''
  return names.map((_, index) => `"${cellAt(index).replaceAll('"', '""')}"`).join(delimiter)
}

/** Reads rows where quotes may be text, and refuses a file whose quotes can be read both ways. */
function lenientRows(layout: CsvLayout, label: string): typeof rowAt {
  const unquoted = { ...layout, quote: '' }
  const fits = (line: string): boolean => line.split(layout.delimiter).length === layout.names.length
  const seen = { strayQuotes: false, quoting: false }
  return (text, start, dialect, isWhole) => {
    const row = rowAt(text, start, dialect, isWhole)
    const raw = text.slice(start, row?.end ?? start)
    if (!row || !raw.includes(layout.quote)) return row
    const lines = raw.split(/\r\n?|\n/)
    const isStray = !row.cells && fits(raw)
    seen.strayQuotes ||= isStray
    seen.quoting ||= row.cells !== undefined && row.cells.join(layout.delimiter) !== raw
    if ((seen.strayQuotes && seen.quoting) || (lines.length > 1 && lines.every(fits)))
      throw new BadFile(
        label,
        `its quotes may enclose cells, or be part of them. Set the table's quote to '"' or to ''.`,
      )
    return isStray ? rowAt(text, start, unquoted, isWhole) : row
  }
}

/** Yields the good rows of one file, each after its place, and rejects the others. */
async function* goodRows(
  context: ReadContext,
  layout: CsvLayout,
  { file, body }: CsvGroup['bodies'][number],
  seen: { longest: number; hasBreaks: boolean },
): AsyncGenerator<Buffer> {
  const { local, label } = context.files[file]!
  const { size } = await stat(local)
  const readRow = layout.mayBeUnquoted ? lenientRows(layout, label) : rowAt
  const strays = new Map(body.strays.map((stray) => [stray.row.start, stray]))
  const subtotal = body.strays.find(({ kind }) => kind === 'subtotal')
  let { start: base, line } = body
  for (let length = CHUNK_BYTES; base < size;) {
    const text = (await readBytes(local, base, Math.min(length, size - base))).toString('latin1')
    const isLast = base + length >= size
    const kept: string[] = []
    let at = 0
    while (at < text.length) {
      // A quote that is still open after the longest row allowed is a stray one.
      const row = readRow(text, at, layout, isLast || (at === 0 && length > MAX_ROW_BYTES))
      if (!row) break
      const raw = text.slice(at, row.end)
      if (raw.length > MAX_ROW_BYTES) throw tooLong(label, line)
      const breaks = layout.quote && raw.includes(layout.quote) ? countLines(raw) : 0
      const place = { file, line, nth: 0, start: base + at, end: base + row.end }
      const isSubtotal = subtotal && TOTAL.test(row.cells?.find(Boolean)?.toLowerCase() ?? '')
      const stray = isSubtotal ? subtotal : strays.get(place.start)
      if (!row.cells || filledWidth(row.cells)) {
        const problem = problemOf(row.cells, raw, layout)
        const stopsShort = (row.cells?.length ?? 0) < layout.leastCells || endsWithinCharacter(raw)
        // What looks like a note may be the start of a row.
        if (problem && place.end === size && stopsShort && (!stray || (stray.kind === 'note' && stray.doubt)))
          throw new UnfinishedFile(label, `it ends in the middle of a row, at line ${line}.`)
        const reason = stray ? stray.doubt : problem
        if (reason) context.reject(place, reason)
        else if (!stray) {
          kept.push(`${formatPlace(place)}${layout.delimiter}${rewritten(row.cells!, raw, layout)}\n`)
          seen.longest = Math.max(seen.longest, kept.at(-1)!.length)
          seen.hasBreaks ||= breaks > 0
        }
      }
      line += breaks + 1
      at = row.next
    }
    base += at
    length = at ? CHUNK_BYTES : length * 2
    yield Buffer.from(kept.join(''), 'latin1')
  }
}

/** A copy of the files' good rows, which knows where each came from. */
export async function goodRowsScan(context: ReadContext, group: CsvGroup): Promise<FileScan> {
  const path = context.scratchFile()
  const seen = { longest: 0, hasBreaks: false }
  await pipeline(async function* () {
    for (const body of group.bodies) yield* goodRows(context, group.layout, body, seen)
  }, createWriteStream(path))
  const lineBytes = Math.max(seen.longest + 1, BUFFER_BYTES / 4)
  const settings = `header = false, new_line = '\\n', parallel = ${!seen.hasBreaks}, max_line_size = ${lineBytes}, buffer_size = ${lineBytes * 4}`
  return scanOf(context, group, [path], { delimiter: group.layout.delimiter, quote: '"', escape: '"' }, settings, true)
}
