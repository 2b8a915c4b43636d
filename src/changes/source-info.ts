import { textOf } from './values/value.js'
import { hashOf, viewOf, wordAt } from './words.js'

/** The fields of Debezium's `source` that are read. */
export const SOURCE = {
  name: 0,
  db: 1,
  schema: 2,
  table: 3,
  collection: 4,
  snapshot: 5,
  ts_ms: 6,
  ts_us: 7,
  txId: 8,
  lsn: 9,
  sequence: 10,
  file: 11,
  pos: 12,
  row: 13,
  commit_lsn: 14,
  change_lsn: 15,
  event_serial_no: 16,
  commit_scn: 17,
  scn: 18,
  rs_id: 19,
  ssn: 20,
  ord: 21,
  connector: 22,
} as const

export type SourceField = (typeof SOURCE)[keyof typeof SOURCE]

const FIELDS = Object.keys(SOURCE).length
/** The first fields make up the origin. */
const ORIGIN_FIELDS = SOURCE.collection + 1
const ORIGIN_BITS = (1 << ORIGIN_FIELDS) - 1
const MAX_ORIGINS = 4096

/** Where a change was made. Records from one table mostly have the same object. */
export interface Origin {
  name: string | undefined
  db: string | undefined
  schema: string | undefined
  /** In MongoDB, the collection. */
  table: string | undefined
}

const NO_ORIGIN: Origin = { name: undefined, db: undefined, schema: undefined, table: undefined }

interface KnownOrigin {
  origin: Origin
  /** For each of its fields, the length, or -1, and then the bytes. */
  words: Int32Array
}

/** What all the records of a template have in common. */
export interface SteadySource {
  /** By field. */
  texts: (string | undefined)[]
  hasText: number
  origin: Origin | undefined
}

const NONE_STEADY: SteadySource = { texts: [], hasText: 0, origin: undefined }

export const isOfOrigin = (field: SourceField | undefined): boolean => field !== undefined && field < ORIGIN_FIELDS

/** The other fields make up a position, which is read from their bytes. */
export const maySteady = (field: SourceField | undefined): boolean =>
  field === undefined || isOfOrigin(field) || field === SOURCE.snapshot || field === SOURCE.connector

export const sourceFieldOf = (name: string): SourceField | undefined =>
  Object.hasOwn(SOURCE, name) ? SOURCE[name as keyof typeof SOURCE] : undefined

/**
 * What a record's `source` says, whatever its format. Texts stay ranges of the record's bytes until they are asked
 * for, and so are good only while the record is in hand.
 */
export class SourceInfo {
  bytes: Buffer = Buffer.alloc(0)
  readonly starts = new Int32Array(FIELDS)
  readonly ends = new Int32Array(FIELDS)
  readonly #numbers = new Float64Array(FIELDS)
  /** A bit for each field. */
  #hasNumber = 0
  #hasText = 0
  #isEscaped = 0
  /** Most texts are the same as in the record before. */
  readonly #lastBytes: Buffer[] = Array.from({ length: FIELDS }, () => Buffer.alloc(0))
  readonly #lastTexts: string[] = Array.from({ length: FIELDS }, () => '')
  readonly #origins = new Map<number, KnownOrigin>()
  #known: KnownOrigin = {
    origin: NO_ORIGIN,
    words: new Int32Array(ORIGIN_FIELDS).fill(-1),
  }
  #steady = NONE_STEADY
  #origin: Origin | undefined = undefined

  reset(): void {
    this.#hasNumber = this.#hasText = this.#isEscaped = 0
    this.#origin = undefined
  }

  /** All of a record's texts are in the same `bytes`. */
  begin(bytes: Buffer, steady = NONE_STEADY): void {
    if (bytes !== this.bytes) this.bytes = bytes
    if (steady !== this.#steady) this.#steady = steady
    this.#hasText |= steady.hasText
    this.#origin = steady.origin
  }

  /** Of the record in hand. */
  steadyPart(fields: readonly number[], withOrigin: boolean): SteadySource {
    const texts = Array.from({ length: FIELDS }, (_, field) =>
      fields.includes(field) ? this.text(field as SourceField) : undefined,
    )
    const hasText = texts.reduce((bits, text, field) => (text === undefined ? bits : bits | (1 << field)), 0)
    return { texts, hasText, origin: withOrigin ? this.origin : undefined }
  }

  /** Takes a whole number. One that is negative counts as absent, like NaN, which stands for one that a double would round. */
  setNumber(field: SourceField, value: number): void {
    this.#numbers[field] = value
    if (value >= 0) this.#hasNumber |= 1 << field
  }

  /** `isEscaped` if it is a JSON string's content, with backslashes. */
  setText(field: SourceField, start: number, end: number, isEscaped = false): void {
    this.starts[field] = start
    this.ends[field] = end
    this.#hasText |= 1 << field
    if (isEscaped) this.#isEscaped |= 1 << field
  }

  hasNumber(field: SourceField): boolean {
    return (this.#hasNumber & (1 << field)) !== 0
  }

  hasText(field: SourceField): boolean {
    return (this.#hasText & (1 << field)) !== 0
  }

  /** Zero if it is absent. */
  number(field: SourceField): number {
    return this.hasNumber(field) ? this.#numbers[field]! : 0
  }

  text(field: SourceField): string | undefined {
    if (!this.hasText(field)) return undefined
    if (this.#steady.hasText & (1 << field)) return this.#steady.texts[field]
    const { bytes } = this
    const last = this.#lastBytes[field]!
    const start = this.starts[field]!
    const length = this.ends[field]! - start
    let same = 0
    if (length === last.length) while (same < length && bytes[start + same] === last[same]) same++
    if (same === length && length === last.length) return this.#lastTexts[field]
    const text = textOf(bytes, start, start + length)
    this.#lastBytes[field] = Buffer.from(bytes.subarray(start, start + length))
    return (this.#lastTexts[field] = this.#isEscaped & (1 << field) ? (JSON.parse(`"${text}"`) as string) : text)
  }

  /** When the change happened in the database; NaN if it does not say. */
  get timeMicros(): number {
    if (this.hasNumber(SOURCE.ts_us)) return this.number(SOURCE.ts_us)
    const micros = this.number(SOURCE.ts_ms) * 1000
    return this.hasNumber(SOURCE.ts_ms) && Number.isSafeInteger(micros) ? micros : NaN
  }

  /** The table's name or, in MongoDB, the collection's. */
  get table(): string | undefined {
    return this.origin.table
  }

  get origin(): Origin {
    if (this.#origin !== undefined) return this.#origin
    // `bytes` may then be those of an earlier record, and gone.
    if (!(this.#hasText & ORIGIN_BITS)) return NO_ORIGIN
    if (!this.#isFrom(this.#known)) this.#known = this.#lookUpOrigin()
    return (this.#origin = this.#known.origin)
  }

  #isFrom({ words }: KnownOrigin): boolean {
    const { starts, ends } = this
    const view = viewOf(this.bytes)
    for (let field = 0, next = 0; field < ORIGIN_FIELDS; field++) {
      const end = ends[field]!
      const length = this.#hasText & (1 << field) ? end - starts[field]! : -1
      if (words[next++] !== length) return false
      for (let at = end - length; at < end; at += 4) if (wordAt(view, at, end) !== words[next++]) return false
    }
    return true
  }

  #lookUpOrigin(): KnownOrigin {
    const { bytes, starts, ends } = this
    let hash = 0
    for (let field = 0; field < ORIGIN_FIELDS; field++)
      if (this.#hasText & (1 << field)) hash = hashOf(bytes, starts[field]!, ends[field]!, hash + field)
    const found = this.#origins.get(hash)
    if (found && this.#isFrom(found)) return found
    const words: number[] = []
    const [name, db, schema, table, collection] = Array.from({ length: ORIGIN_FIELDS }, (_, field) => {
      const text = this.text(field as SourceField)
      const [start, end] = text === undefined ? [1, 0] : [starts[field]!, ends[field]!]
      words.push(end - start)
      for (let at = start; at < end; at += 4) words.push(wordAt(viewOf(bytes), at, end))
      return text
    })
    const known = { origin: { name, db, schema, table: table ?? collection }, words: Int32Array.from(words) }
    if (this.#origins.size >= MAX_ORIGINS) this.#origins.clear()
    this.#origins.set(hash, known)
    return known
  }
}
