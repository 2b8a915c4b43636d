import { BadRecord, checkDepth } from '../bad-record.js'
import { type MessageType, type ProtobufField, WIRE } from './message-type.js'
import { mismatch, WireCursor } from './wire-cursor.js'

/** For each field: its last value's two words, where its first tag is, where its last value ends, and how many it has. */
const LOW = 0
const HIGH = 1
const FROM = 2
const UNTIL = 3
const COUNT = 4
const WIDTH = 5
const SPARE_BYTES = 2 ** 20

/** What all the views of one record share. */
interface Budget {
  /** Fields that come in many pieces are passed again. This keeps that work in proportion to the record. */
  bytesLeft: number
}

/**
 * Finds the fields of one message. They may come in any order and more than once, so the message is passed before any
 * is read. One view serves each level of nesting, for all records.
 */
export class MessageView {
  bytes: Buffer = Buffer.alloc(0)
  readonly #cursor = new WireCursor()
  readonly #depth: number
  readonly #budget: Budget
  #found = new Int32Array(0)
  #child: MessageView | undefined

  constructor(depth = 0, budget: Budget = { bytesLeft: 0 }) {
    checkDepth(depth)
    this.#depth = depth
    this.#budget = budget
  }

  openRecord(type: MessageType, bytes: Buffer, start: number, end: number): this {
    this.#budget.bytesLeft = 2 * (end - start) + SPARE_BYTES
    return this.#open(type, bytes, start, end)
  }

  has({ index }: ProtobufField): boolean {
    return this.#found[index * WIDTH + COUNT] !== 0
  }

  /** Both words of a field that is left out are 0, which is the default of every type. */
  low({ index }: ProtobufField): number {
    return this.#found[index * WIDTH + LOW]!
  }

  high({ index }: ProtobufField): number {
    return this.#found[index * WIDTH + HIGH]!
  }

  /** The message in a field. It is valid until this view opens another. */
  child(field: ProtobufField): MessageView {
    if (this.#found[field.index * WIDTH + COUNT]! < 2) return this.item(field, this.low(field), this.high(field))
    // A message that comes in pieces is their concatenation.
    const size = this.#spanOf(field)
    this.#spend(size)
    const merged = Buffer.allocUnsafe(size)
    let length = 0
    this.each(field, (start, end) => {
      // Each piece must be whole in itself.
      this.item(field, start, end)
      length += this.bytes.copy(merged, length, start, end)
    })
    return this.#below(field, merged, 0, length)
  }

  /** One message of a list. */
  item(field: ProtobufField, start: number, end: number): MessageView {
    return this.#below(field, this.bytes, start, end)
  }

  /** Visits the two words of each value that a field has. */
  each(field: ProtobufField, visit: (low: number, high: number) => void): void {
    const at = field.index * WIDTH
    const cursor = this.#cursor.open(this.bytes, this.#found[at + FROM]!, this.#found[at + UNTIL]!)
    const { end } = cursor
    while (cursor.at < end) {
      const start = cursor.at
      const tag = cursor.tag()
      cursor.value(tag, this.#depth)
      if (tag >>> 3 !== field.number) this.#spend(Math.min(cursor.at - start, 16))
      else if ((tag & 7) === field.wireType) visit(cursor.low, cursor.high)
      else {
        // Packed numbers follow one another without tags.
        for (cursor.open(this.bytes, cursor.low, cursor.high); cursor.at < cursor.end;) {
          cursor.value(field.wireType, this.#depth)
          visit(cursor.low, cursor.high)
        }
        cursor.end = end
      }
    }
  }

  #spanOf({ index }: ProtobufField): number {
    return this.#found[index * WIDTH + UNTIL]! - this.#found[index * WIDTH + FROM]!
  }

  #spend(bytes: number): void {
    if ((this.#budget.bytesLeft -= bytes) < 0) throw new BadRecord('its Protobuf fields come in too many pieces')
  }

  #below({ message }: ProtobufField, bytes: Buffer, start: number, end: number): MessageView {
    const child = this.#child ?? new MessageView(this.#depth + 1, this.#budget)
    this.#child = child
    return child.#open(message!, bytes, start, end)
  }

  #open({ fields, byNumber }: MessageType, bytes: Buffer, start: number, end: number): this {
    const size = fields.length * WIDTH
    if (this.#found.length < size) this.#found = new Int32Array(size)
    const found = this.#found
    // For so few, a loop is quicker than `fill`.
    for (let at = 0; at < size; at++) found[at] = 0
    const cursor = this.#cursor.open((this.bytes = bytes), start, end)
    while (cursor.at < end) {
      const from = cursor.at
      const tag = cursor.tag()
      cursor.value(tag, this.#depth)
      const field = byNumber[tag >>> 3]
      if (field === undefined) continue
      if ((tag & 7) !== field.wireType && !isPacked(field, tag)) throw mismatch(`field ${field.name} has another type`)
      if (field.alternatives.length) this.#clear(field.alternatives)
      const at = field.index * WIDTH
      found[at + LOW] = cursor.low
      found[at + HIGH] = cursor.high
      if (found[at + COUNT]!++ === 0) found[at + FROM] = from
      found[at + UNTIL] = cursor.at
    }
    return this
  }

  #clear(indexes: number[]): void {
    for (const index of indexes)
      if (this.#found[index * WIDTH + COUNT]) this.#found.fill(0, index * WIDTH, (index + 1) * WIDTH)
  }
}

const isPacked = ({ cardinality, wireType }: ProtobufField, tag: number): boolean =>
  cardinality === 'list' && (tag & 7) === WIRE.sized && wireType !== WIRE.groupStart
