import type { Slot } from './columns/slot.js'
import { fieldOf, type Shape } from './schemas/shape.js'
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
  /** Costs time, so it is read only when asked for. */
  wantsTime = false
  sourceMicros: number | undefined

  reset(kind: MessageKind): void {
    this.kind = kind
    this.op = 0
    this.hasBefore = this.hasAfter = false
    this.sourceMicros = undefined
  }

  /** Takes `source.ts_ms` or `source.ts_us`; the finer wins. */
  noteTime(name: string, count: number): void {
    const micros = name === 'ts_us' ? count : count * 1000
    if (Number.isSafeInteger(micros) && (name === 'ts_us' || this.sourceMicros === undefined))
      this.sourceMicros = micros
  }
}

export const isTimeMember = (name: string): boolean => name === 'ts_ms' || name === 'ts_us'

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

/** The members by which kinds of message are told apart, as bits. */
export const SIGN = {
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

const SIGNS = new Map<string, number>([
  ...(['before', 'after', 'op', 'source', 'status', 'ddl'] as const).map((name) => [name, SIGN[name]] as const),
  ...['ts_us', 'ts_ns', 'transaction', 'message', 'patch', 'filter', 'updateDescription'].map(
    (name) => [name, SIGN.envelopeExtra] as const,
  ),
  ['ts_ms', SIGN.time],
  ['tableChanges', SIGN.ddl],
  ['event_count', SIGN.eventCount],
  ['data_collections', SIGN.dataCollections],
])
const TRANSACTION = SIGN.status | SIGN.eventCount | SIGN.dataCollections

export const signOf = (name: string): number => SIGNS.get(name) ?? SIGN.other

/** A table may have columns called `op`, `before` or `source`. It takes Debezium's whole pattern to make an envelope. */
export function kindOfMembers(signs: number): MessageKind {
  const hasImage = signs & (SIGN.before | SIGN.after)
  const hasBothImages = hasImage === (SIGN.before | SIGN.after)
  const isClosed = signs < SIGN.ddl
  if (signs & SIGN.sourceObject) {
    if (signs & SIGN.op ? hasImage || isClosed : hasBothImages || (hasImage && isClosed)) return 'envelope'
    if (signs & SIGN.ddl) return 'not-a-change'
  } else if (hasImage && signs & SIGN.op && (isClosed || (hasBothImages && signs & SIGN.change))) return 'envelope'
  return signs === SIGN.time || (signs & TRANSACTION) === TRANSACTION ? 'not-a-change' : 'row'
}

export function kindOfStruct(struct: Shape): MessageKind {
  const source = fieldOf(struct, 'source').kind === 'struct' ? SIGN.sourceObject : 0
  const change = fieldOf(struct, 'after').kind === 'struct' ? SIGN.change : 0
  return kindOfMembers(struct.names.reduce((signs, name) => signs | signOf(name), source | change))
}
