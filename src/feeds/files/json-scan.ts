import { createWriteStream } from 'node:fs'
import { readFile, stat } from 'node:fs/promises'
import { pipeline } from 'node:stream/promises'
import { BadRecord } from '../../changes/bad-record.js'
import { JsonScanner, NULL_START, OPEN_ARRAY, OPEN_OBJECT, QUOTE } from '../../changes/json/json-scanner.js'
import { PropertyIndex } from '../../changes/json/property-index.js'
import { checkUtf8, toJson } from '../../changes/values/value.js'
import { LIMITS } from '../../core/limits.js'
import { getOrAdd } from '../../core/once.js'
import { jsonLinesFile } from '../../duckdb/json-lines.js'
import { countNewlines, NEWLINE } from '../../sources/newlines.js'
import { cellLineRows, type FileRows, type PlacedRow } from './file-rows.js'
import { withoutStrays } from './without-strays.js'
import { JsonDocument, type Range, stoppedShort } from './json-records.js'
import {
  BadFile,
  CHUNK_BYTES,
  type FeedFile,
  formatPlace,
  bomLength,
  MAX_ROW_BYTES,
  type FilePlace,
  readBytes,
  type ReadContext,
  type FileScan,
  tooLong,
  UnfinishedFile,
} from './feed-file.js'

/** A `.json` file is held in memory. JSON Lines is streamed, and has no limit. */
export const MAX_DOCUMENT_BYTES = 256 * 2 ** 20
/** With room for some that are excluded. */
const MAX_NAMES = 4 * LIMITS.columns

/** Lines of `{ origin, cells }` as a scan's table expression. */
export function cellLines(path: string, names: string[], longest: number): string {
  const cells = names.map((_, index) => `, cells[${index + 1}] AS c${index}`)
  return `(SELECT origin${cells.join('')} FROM ${jsonLinesFile(path, "origin: 'VARCHAR', cells: 'VARCHAR[]'", longest)})`
}

/** Rewrites records with every cell as a string, since DuckDB would pass their numbers through doubles. */
class CellWriter {
  readonly names = new Map<string, number>()
  readonly textual = new Set<number>()
  longest = 0
  /** Of all that has been taken. */
  bytes = 0
  /** Of the file in hand. */
  #found = { names: new Set<string>(), rows: 0 }
  readonly #context: ReadContext
  readonly #scanner = new JsonScanner()
  readonly #members = new PropertyIndex<{ index?: number }>(() => ({}))
  /** With a character for each byte. */
  #pending: string[] = []

  constructor(context: ReadContext) {
    this.#context = context
  }

  /** `isTail`: no line break follows it. */
  add(bytes: Buffer, [start, end]: Range, place: FilePlace, isTail = false): void {
    const { label } = this.#context.files[place.file]!
    if (end - start > MAX_ROW_BYTES) throw tooLong(label, place.line)
    const scanner = this.#scanner.open(bytes, start, end)
    if (scanner.peek() < 0) return
    try {
      this.#pending.push(`{"origin":"${formatPlace(place)}","cells":[${this.#cells()}]}\n`)
      this.longest = Math.max(this.longest, this.#pending.at(-1)!.length)
    } catch (error) {
      if (!(error instanceof BadRecord)) throw error
      if (isTail && error.reason.includes('not valid JSON') && stoppedShort(scanner))
        throw new UnfinishedFile(label, `it ends in the middle of a row, at line ${place.line}.`)
      this.#context.reject(place, error.reason)
    }
    if (this.names.size > MAX_NAMES) throw new BadFile(label, `its rows have more than ${MAX_NAMES} different fields.`)
  }

  /** What has been added since the last call. */
  endFile(): { names: string[]; rows: number } {
    const { names, rows } = this.#found
    this.#found = { names: new Set(), rows: 0 }
    return { names: [...names], rows }
  }

  take(): Buffer {
    const lines = Buffer.from(this.#pending.splice(0).join(''), 'latin1')
    this.bytes += lines.length
    return lines
  }

  #cells(): string {
    const scanner = this.#scanner
    const start = scanner.at
    if (scanner.peek() !== OPEN_OBJECT) throw new BadRecord('it is not a JSON object')
    const found: [member: { name: string; handler: { index?: number } }, cell: string, isText: boolean][] = []
    for (let member = this.#members.first(scanner); member; member = this.#members.after(scanner, member)) {
      const first = scanner.peek()
      found.push([member, this.#cell(first), first === QUOTE || first === OPEN_OBJECT || first === OPEN_ARRAY])
    }
    scanner.finish()
    checkUtf8(scanner.bytes, start, scanner.end)
    // Only a good row may add a column, or settle its type.
    const cells: string[] = []
    this.#found.rows++
    for (const [{ name, handler }, cell, isText] of found) {
      handler.index ??= getOrAdd(this.names, name, () => this.names.size)
      while (cells.length < handler.index) cells.push('null')
      cells[handler.index] = cell
      this.#found.names.add(name)
      if (isText) this.textual.add(handler.index)
    }
    return cells.join(',')
  }

  #cell(first: number): string {
    const scanner = this.#scanner
    const start = scanner.at
    if (first === OPEN_OBJECT || first === OPEN_ARRAY)
      return Buffer.from(JSON.stringify(toJson(scanner.value(1)))).toString('latin1')
    scanner.skip(1)
    const written = scanner.bytes.toString('latin1', start, scanner.at)
    if (first !== QUOTE) return first === NULL_START ? written : `"${written}"`
    if (scanner.hasEscapes && /\p{Cs}/u.test(JSON.parse(written) as string))
      throw new BadRecord('it holds half of a character')
    return written
  }
}

async function* fromLines({ files }: ReadContext, file: number, writer: CellWriter): AsyncGenerator<Buffer> {
  const { local, label } = files[file]!
  const { size } = await stat(local)
  for (let base = 0, line = 1, length = CHUNK_BYTES; base < size;) {
    const bytes = await readBytes(local, base, Math.min(length, size - base))
    const breakByte = bytes.includes(NEWLINE) ? NEWLINE : 0x0d
    let at = base ? 0 : bomLength(bytes)
    const first = at
    while (at < bytes.length) {
      const found = bytes.indexOf(breakByte, at)
      // A carriage return at the end of a chunk may be half of a line break.
      if (base + length < size && (found < 0 || found === bytes.length - 1)) break
      const end = found < 0 ? bytes.length : found
      const place = {
        file,
        line: line++,
        nth: 0,
        start: base + at,
        end: base + end - (bytes[end - 1] === 0x0d ? 1 : 0),
      }
      writer.add(bytes, [at, end], place, found < 0)
      at = end + 1
    }
    if (at === first && length > MAX_ROW_BYTES) throw tooLong(label, line)
    length = at > first ? CHUNK_BYTES : length * 2
    base += at
    yield writer.take()
  }
}

async function* fromDocument(
  { files, options, isColumn }: ReadContext,
  file: number,
  writer: CellWriter,
): AsyncGenerator<Buffer> {
  const { local, label, skip, isPage } = files[file]!
  if ((await stat(local)).size > MAX_DOCUMENT_BYTES)
    throw new BadFile(
      label,
      `it is larger than ${MAX_DOCUMENT_BYTES / 2 ** 20} MiB. Send it as JSON Lines, which has no limit.`,
    )
  const bytes = await readFile(local)
  if (!bytes.length) return
  const mayBeRow = isPage ? undefined : (names: string[]): boolean => names.length > 0 && names.every(isColumn)
  const ranges = new JsonDocument(bytes, label).rows(options.records, mayBeRow)
  const skipped = new Set(skip)
  let place: FilePlace = { file, line: 1, nth: -1, start: 0, end: 0 }
  let takenAt = 0
  for (const [index, [start, end]] of ranges.entries()) {
    const lines = countNewlines(bytes.subarray(place.start, start))
    place = { file, line: place.line + lines, nth: lines ? 0 : place.nth + 1, start, end }
    if (!skipped.has(index)) writer.add(bytes, [start, end], place)
    if (end - takenAt < CHUNK_BYTES) continue
    takenAt = end
    yield writer.take()
  }
  yield writer.take()
}

/** Also a list, an object over several lines or a wrapper, that is named as JSON Lines. */
async function isDocument({ format, local }: FeedFile): Promise<boolean> {
  if (format === 'json') return true
  const head = (await readBytes(local, 0, 256)).toString()
  if (/^\s*(\[\s*\{|\[\s*\]\s*$|\{ *\r?\n\s*")/.test(head)) return true
  if (!/^\s*\{\s*"(data|records|results|rows|items)"\s*:\s*\[\s*\{/.test(head)) return false
  return !(await readBytes(local, 0, MAX_ROW_BYTES)).subarray(0, -1).includes(NEWLINE)
}

/** The rows of neighbouring JSON and JSON Lines files of one period. */
export async function jsonScan(context: ReadContext, indexes: number[]): Promise<FileScan> {
  const path = context.scratchFile()
  const writer = new CellWriter(context)
  const written: { file: number; range: Range; names: string[]; rows: number }[] = []
  await pipeline(async function* () {
    for (const file of indexes) {
      const start = writer.bytes
      yield* ((await isDocument(context.files[file]!)) ? fromDocument : fromLines)(context, file, writer)
      written.push({ file, range: [start, writer.bytes], ...writer.endFile() })
    }
  }, createWriteStream(path))
  const names = [...writer.names.keys()]
  const scan = {
    file: context.files[indexes[0]!]!,
    names,
    from: cellLines(path, names, writer.longest),
    textual: writer.textual,
  }
  async function* sampled(): AsyncGenerator<FileRows<PlacedRow>> {
    for (const { range, ...contents } of written) {
      const rows = await cellLineRows(path, ...range)
      const cells = rows.first[0]?.cells
      context.found({
        ...contents,
        firstRow: cells && contents.names.map((name) => cells[writer.names.get(name)!] ?? ''),
      })
      yield rows
    }
  }
  return withoutStrays(context, scan, sampled())
}
