import { createReadStream, createWriteStream } from 'node:fs'
import { open } from 'node:fs/promises'
import { Duplex } from 'node:stream'
import { pipeline } from 'node:stream/promises'
import type { FeedTableOptions } from '../../config/feed.js'
import type { ColumnType } from '../../core/column-types.js'
import { hasSystemCode, SyncError } from '../../core/errors.js'
import { LIMITS } from '../../core/limits.js'

/** So that any one cell fits a column. */
export const MAX_ROW_BYTES = LIMITS.valueBytes
/** How much of a file is read at a time. */
export const CHUNK_BYTES = 2 ** 20

/** What people and programs write for no value. Matches a whole cell in lower case, in JavaScript and in DuckDB. */
export const PLACEHOLDER = ' *(?:#?n/?a|n\\.a\\.|null|none|nan|\\\\n|[-?\u2013\u2014]+|#[a-z/0]+[!?])? *'

const WHOLE_PLACEHOLDER = new RegExp(`^${PLACEHOLDER}$`, 'i')

export const isPlaceholder = (cell: string): boolean => WHOLE_PLACEHOLDER.test(cell)

/** A `sheet` has been written out as CSV. */
type FileFormat = 'csv' | 'sheet' | 'json' | 'jsonl' | 'parquet' | 'avro'

export interface FeedFile {
  /** Known once it is unpacked. */
  format?: FileFormat
  /** An API's answer, which is never a row itself. */
  isPage?: boolean
  /** `<table>/<period>/<name>`, for messages and dead letters. */
  label: string
  period: string
  local: string
  /** Of an API's page: the records, by index, that an earlier page brought. */
  skip?: number[]
}

/** Where a row is. `file` is an index into the load's files, and the rest are as in a UTF-8 copy of that file. */
export interface FilePlace {
  file: number
  line: number
  /** How many rows start on that line before it. */
  nth: number
  start: number
  end: number
}

/** With no character that could be a file's separator. */
export const formatPlace = ({ file, line, nth, start, end }: FilePlace): string =>
  [file, line, nth, start, end].join('x')

export function parsePlace(text: string): FilePlace {
  const [file, line, nth, start, end] = text.split('x').map(Number) as [number, number, number, number, number]
  return { file, line, nth, start, end }
}

/** The rows of neighbouring files of one layout, every cell as text. */
export interface FileScan {
  /** The first of its files. */
  file: FeedFile
  names: string[]
  /** A table expression with the columns `c0`, `c1`, … and `origin`, which is a row's `Place` or null. */
  from: string
  /** The columns that JSON gave as text, which is never guessed to be anything else. Absent for CSV. */
  textual?: Set<number>
  /** What a schema says of each column. Its cells are of that type, or its text. */
  declared?: { types: ColumnType[]; areText: boolean }
  /** Of CSV, where it hints at the decimal separator. Other formats write numbers one way. */
  delimiter?: string
}

/** What one file turned out to hold. */
export interface FileContents {
  file: number
  names: string[]
  /** Its good rows. A large number may fall short of them. */
  rows: number
  /** Its cells, in the order of `names`. */
  firstRow: string[] | undefined
  /** Its first line may be running text: it has one cell, or a space after each separator. */
  mayBeProse?: boolean
}

/** What the readers of one load share. */
export interface ReadContext {
  files: FeedFile[]
  options: FeedTableOptions
  /** A new path in a folder that lasts as long as the load. */
  scratchFile(): string
  reject(place: FilePlace, reason: string): void
  /** Whether the table has a column of this name, or its settings name one. */
  isColumn(name: string): boolean
  /** Whether the table has numbers, dates or times under this name. */
  holdsFigures(name: string): boolean
  found(contents: FileContents): void
}

/** Holds up its own period only. */
export class BadFile extends SyncError {
  constructor(label: string, problem: string) {
    super('FAILED', `Cannot load ${label}: ${problem}`)
  }
}

/** A file can be read in two ways. Whoever knows its name makes this a `BadFile`. */
export class Ambiguous extends Error {
  constructor(doubt: string, setting: string) {
    super(`${doubt}. Set the table's ${setting}.`)
  }
}

/** It may still be on its way. */
export class UnfinishedFile extends BadFile {}

export async function readBytes(path: string, start: number, length: number): Promise<Buffer> {
  const handle = await open(path)
  const { buffer, bytesRead } = await handle.read(Buffer.alloc(length), 0, length, start).finally(() => handle.close())
  return buffer.subarray(0, bytesRead)
}

const UTF16_BOMS: Record<string, string> = { fffe: 'utf-16le', feff: 'utf-16be' }

/** How many bytes of a byte order mark there are to pass. */
export const bomLength = (bytes: Buffer): number => (bytes.toString('hex', 0, 3) === 'efbbbf' ? 3 : 0)

/** The file itself, or a copy if its byte order mark or the `encoding` setting says that it is not UTF-8. */
export async function inUtf8(
  file: FeedFile,
  { options, scratchFile }: Pick<ReadContext, 'options' | 'scratchFile'>,
): Promise<FeedFile> {
  const head = await readBytes(file.local, 0, 3)
  const encoding = bomLength(head) ? 'utf-8' : (UTF16_BOMS[head.toString('hex', 0, 2)] ?? options.encoding ?? 'utf-8')
  if (encoding === 'utf-8') return file
  const local = scratchFile()
  const decoder = Duplex.fromWeb(new TextDecoderStream(encoding, { fatal: true }), { objectMode: true })
  await pipeline(createReadStream(file.local), decoder, createWriteStream(local)).catch((error: unknown) => {
    if (!hasSystemCode(error, 'ERR_ENCODING_INVALID_ENCODED_DATA')) throw error
    throw new BadFile(file.label, `it is not valid ${encoding}. Check the table's encoding setting.`)
  })
  return { ...file, local }
}

export const NOT_UTF8 = "it is not valid UTF-8; set the table's encoding, such as windows-1252"

export function tooLong(label: string, line: number): BadFile {
  return new BadFile(label, `the row at line ${line} is longer than ${MAX_ROW_BYTES} bytes.`)
}
