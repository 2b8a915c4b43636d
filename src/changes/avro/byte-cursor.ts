import { BadRecord } from '../bad-record.js'

const cutShort = (): BadRecord => new BadRecord('its Avro data ends early, so it is cut short or has another schema')

/** Reads Avro's primitives, which Kafka's record headers share, and never past the end of a record. */
export class ByteCursor {
  bytes: Buffer = Buffer.alloc(0)
  at = 0
  end = 0

  open(bytes: Buffer, start: number, end: number): this {
    this.bytes = bytes
    this.at = start
    this.end = end
    return this
  }

  /** A zigzag varint; NaN where a double would round it, and `bigLong` must read it. */
  long(): number {
    const { bytes, end } = this
    let { at } = this
    if (at >= end) throw cutShort()
    let byte = bytes[at++]!
    const isNegative = byte & 1
    let half = (byte & 0x7f) >> 1
    for (let weight = 64; byte >= 0x80; weight *= 128) {
      if (at >= end) throw cutShort()
      byte = bytes[at++]!
      if (at - this.at === 10 && byte > 1) throw new BadRecord('its Avro data holds a number wider than 64 bits')
      half += (byte & 0x7f) * weight
    }
    this.at = at
    if (half >= Number.MAX_SAFE_INTEGER) return NaN
    return isNegative ? -half - 1 : half
  }

  /** The varint from `start` to here. */
  bigLong(start: number): bigint {
    let zigzag = 0n
    for (let at = this.at - 1; at >= start; at--) zigzag = (zigzag << 7n) | BigInt(this.bytes[at]! & 0x7f)
    return (zigzag >> 1n) ^ -(zigzag & 1n)
  }

  /** Passes over so many bytes, and returns where they start. */
  take(length: number): number {
    const start = this.at
    if (!(length >= 0 && length <= this.end - start)) throw cutShort()
    this.at = start + length
    return start
  }

  /** Passes over a length and that many bytes, and returns where those start. */
  sized(): number {
    return this.take(this.long())
  }
}
