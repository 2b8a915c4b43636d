import { BadRecord, checkDepth } from '../bad-record.js'
import { Numeral } from '../values/value.js'
import { type FieldType, WIRE } from './message-type.js'

export const mismatch = (what: string): BadRecord =>
  new BadRecord(`its Protobuf data does not match its schema: ${what}`)
const cutShort = (): BadRecord =>
  new BadRecord('its Protobuf data ends early, so it is cut short or has another schema')

/**
 * Reads Protobuf's tags and values, and never past the end of a message. A value is left in two 32-bit words: the low
 * and high half of a number, or the start and end of text, bytes or a message.
 */
export class WireCursor {
  bytes: Buffer = Buffer.alloc(0)
  at = 0
  end = 0
  low = 0
  high = 0

  open(bytes: Buffer, start: number, end: number): this {
    this.bytes = bytes
    this.at = start
    this.end = end
    return this
  }

  /** A field's number times 8, plus its wire type. */
  tag(): number {
    this.varint()
    if (this.high !== 0 || this.low >>> 3 === 0) throw mismatch('a field has no valid number')
    return this.low
  }

  /** The value that follows a tag. */
  value(tag: number, depth: number): void {
    const wireType = tag & 7
    if (wireType === WIRE.varint) this.varint()
    else if (wireType === WIRE.sized) {
      this.varint()
      if (this.high !== 0) throw cutShort()
      this.low = this.#take(this.low)
      this.high = this.at
    } else if (wireType === WIRE.fixed64) {
      this.low = this.bytes.readInt32LE(this.#take(8))
      this.high = this.bytes.readInt32LE(this.at - 4)
    } else if (wireType === WIRE.fixed32) this.low = this.bytes.readInt32LE(this.#take(4))
    else if (wireType === WIRE.groupStart) this.#group(tag, depth + 1)
    else throw mismatch('a field has no valid wire type')
  }

  varint(): void {
    const { at } = this
    if (at >= this.end) throw cutShort()
    const byte = this.bytes[at]!
    if (byte >= 0x80) return this.#longVarint()
    this.at = at + 1
    this.low = byte
    this.high = 0
  }

  #longVarint(): void {
    const { bytes, end } = this
    let { at } = this
    let low = 0
    let high = 0
    for (let shift = 0, byte = 0x80; byte >= 0x80; shift += 7) {
      if (at >= end) throw cutShort()
      byte = bytes[at++]!
      if (shift < 32) low |= (byte & 0x7f) << shift
      if (shift === 28) high = (byte & 0x7f) >> 4
      else if (shift > 28) high |= (byte & 0x7f) << (shift - 32)
      if (shift === 63 && byte > 1) throw mismatch('a number is wider than 64 bits')
    }
    this.at = at
    this.low = low
    this.high = high
  }

  /** Passes so many bytes, and returns where they start. */
  #take(length: number): number {
    const start = this.at
    if (length < 0 || length > this.end - start) throw cutShort()
    this.at = start + length
    return start
  }

  /** A group is a message that ends at a tag, where others start with their length. */
  #group(opening: number, depth: number): void {
    checkDepth(depth)
    const start = this.at
    let end = start
    for (let tag = this.tag(); tag !== opening + 1; tag = this.tag()) {
      this.value(tag, depth)
      end = this.at
    }
    this.low = start
    this.high = end
  }
}

const WORD = 2 ** 32
const floats = new DataView(new ArrayBuffer(8))

function integer64(low: number, high: number): number | Numeral {
  const value = high * WORD + (low >>> 0)
  return Number.isSafeInteger(value) ? value : new Numeral(String((BigInt(high) << 32n) + BigInt(low >>> 0)))
}

/** A numeric field's value from its two words. An integer that a double would round comes as a `Numeral`. */
export function numberOf(type: FieldType, low: number, high: number): number | Numeral {
  switch (type) {
    case 'int64':
      return integer64(low, high)
    case 'uint64':
      return integer64(low, high >>> 0)
    case 'sint64':
      return integer64(((low >>> 1) | (high << 31)) ^ -(low & 1), (high >>> 1) ^ -(low & 1))
    case 'uint32':
      return low >>> 0
    case 'sint32':
      return (low >>> 1) ^ -(low & 1)
    case 'float':
    case 'double':
      floats.setInt32(0, low, true)
      floats.setInt32(4, high, true)
      return type === 'float' ? floats.getFloat32(0, true) : floats.getFloat64(0, true)
    default:
      return low
  }
}
