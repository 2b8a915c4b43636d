import type { RecordRun } from '../core/records.js'
import type { Slot } from './columns/slot.js'
import { ANY, type Shape } from './schemas/shape.js'
import { SourceInfo } from './source-info.js'
import type { JsonText, Value } from './values/value.js'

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
  /** Of the envelope or row: one object for all records of a schema. */
  shape = ANY
  /** The record's bytes or, if it was wrapped, those of the envelope inside. */
  bytes: Buffer = Buffer.alloc(0)
  /** Where the envelope's `before` and `after` lie in `bytes`, if it has them. */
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
  /** Comes before the slots of a struct whose fields can have former names. */
  noteFields?(struct: Shape): void
}

/** Where it puts what else a record's value holds. */
export interface Target {
  readonly message: Message
  /** MongoDB's row is one text. */
  document(json: string): void
  /** In place of the row: what an update changed in it. */
  documentUpdate(description: JsonText): void
  /** The names of the fields that identify a record's row, where there are any. */
  keyFieldsOf?(run: RecordRun, index: number): string[]
  /** The record is about to be read again. */
  undo(): void
}

/** Reads records. Its methods throw `BadRecord`. */
export interface Decoder {
  /** True if its schema allows nothing else. */
  readonly isStruct?: boolean
  /** Fills the message, and writes the row or the envelope's `after`. */
  readValue(bytes: Buffer, start: number, end: number, target: Target): void
  /** Writes the `before` of the envelope just read, field by field until it `hasEnough`. */
  readBefore(target: Target, hasEnough?: () => boolean): void
  /** Fills the message from an envelope whose turn has not come, if that saves `readValue` as much later. */
  peek(start: number, end: number, message: Message): boolean
  /** Writes a key's fields and returns how many it has; or -1, if it is not a struct. */
  readKey(bytes: Buffer, start: number, end: number): number
  parse(bytes: Buffer, start: number, end: number): Value
}
