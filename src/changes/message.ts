import type { Slot } from './columns/slot.js'
import { fieldOf, type Shape } from './schemas/shape.js'
import { SourceInfo } from './source-info.js'
import type { Value } from './values/value.js'

export type MessageKind =
  /** Debezium's `before`, `after` and `op`. */
  | 'envelope'
  | 'row'
  /** A heartbeat, a transaction's boundary or DDL. */
  | 'not-a-change'
  | 'null'

/** What a decoder found in a record's value, besides the row. One is reused for all records. */
export class Message {
  kind: MessageKind = 'null'
  /** The code of the envelope's one-letter `op`, or 0. */
  op = 0
  hasBefore = false
  hasAfter = false
  /** Where the envelope's `before` and `after` lie in the record's bytes, if it has them. */
  beforeStart = 0
  beforeEnd = 0
  afterStart = 0
  afterEnd = 0
  /** The envelope's own `ts_ms`, which is when Debezium handled the change; NaN if it has none. */
  sentMs = NaN
  readonly source = new SourceInfo()
  /** Set by a reader that wants no row, so that a decoder may pass over an envelope's `after`. */
  skipsRows = false

  reset(kind: MessageKind): void {
    this.kind = kind
    this.op = this.beforeStart = this.beforeEnd = this.afterStart = this.afterEnd = 0
    this.hasBefore = this.hasAfter = false
    this.sentMs = NaN
    this.source.reset()
  }
}

/** Where a decoder puts the fields that it reads. */
export interface Slots {
  /** `isFlat` if the field stands beside the marks of Debezium's flattening, not inside an envelope or key. */
  slotFor(name: string, shape: Shape, isFlat: boolean): Slot
}

/** Where it puts what else a record's value holds. */
export interface Target {
  readonly message: Message
  /** MongoDB's row is one text. */
  document(json: string): void
  /** The record is about to be read again. */
  undo(): void
}

/** Reads one format. Its methods throw `BadRecord`. */
export interface Decoder {
  /** True if its schema allows nothing else. */
  readonly isStruct?: boolean
  /** Fills the message, and writes the row or the envelope's `after`. */
  readValue(bytes: Buffer, start: number, end: number, target: Target): void
  /** Writes the `before` of the envelope just read. */
  readBefore(target: Target): void
  /** Writes a key's fields and returns how many it has; or -1, if it is not a struct. */
  readKey(bytes: Buffer, start: number, end: number): number
  parse(bytes: Buffer, start: number, end: number): Value
}

/** One bit for each top-level field that helps to tell an envelope from a row. */
export const FLAG = {
  before: 1,
  after: 2,
  op: 4,
  source: 8,
  /** Set with `source` when that is an object. */
  sourceObject: 16,
  time: 32,
  envelopeExtra: 64,
  /** Set when `before` or `after` is an object, and `op` is one of Debezium's as far as can be told. */
  change: 128,
  ddl: 256,
  status: 512,
  eventCount: 1024,
  dataCollections: 2048,
  other: 4096,
} as const

const FLAGS = new Map<string, number>([
  ...(['before', 'after', 'op', 'source', 'status', 'ddl'] as const).map((name) => [name, FLAG[name]] as const),
  ...['ts_us', 'ts_ns', 'transaction', 'message', 'patch', 'filter', 'updateDescription'].map(
    (name) => [name, FLAG.envelopeExtra] as const,
  ),
  ['ts_ms', FLAG.time],
  ['tableChanges', FLAG.ddl],
  ['event_count', FLAG.eventCount],
  ['data_collections', FLAG.dataCollections],
])
const TRANSACTION = FLAG.status | FLAG.eventCount | FLAG.dataCollections

export const flagOf = (name: string): number => FLAGS.get(name) ?? FLAG.other

/** A table may have columns called `op`, `before` or `source`. It takes Debezium's whole pattern to make an envelope. */
export function kindOfFields(flags: number): MessageKind {
  const hasImage = flags & (FLAG.before | FLAG.after)
  const hasBothImages = hasImage === (FLAG.before | FLAG.after)
  const isClosed = flags < FLAG.ddl
  if (flags & FLAG.sourceObject) {
    if (flags & FLAG.op ? hasImage || isClosed : hasBothImages || (hasImage && isClosed)) return 'envelope'
    if (flags & FLAG.ddl) return 'not-a-change'
  } else if (hasImage && flags & FLAG.op && (isClosed || (hasBothImages && flags & FLAG.change))) return 'envelope'
  return flags === FLAG.time || (flags & TRANSACTION) === TRANSACTION ? 'not-a-change' : 'row'
}

export function kindOfStruct(struct: Shape): MessageKind {
  const source = fieldOf(struct, 'source').kind === 'struct' ? FLAG.sourceObject : 0
  const change = fieldOf(struct, 'after').kind === 'struct' ? FLAG.change : 0
  return kindOfFields(struct.names.reduce((flags, name) => flags | flagOf(name), source | change))
}
