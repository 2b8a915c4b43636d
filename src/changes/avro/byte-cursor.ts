import { BadRecord } from '../bad-record.js'

const cutShort = (): BadRecord => new BadRecord('its Avro data ends early, so it is cut short or has another schema')

const signed = (half: number, sign: number): number => (half >= Number.MAX_SAFE_INTEGER ? NaN : sign ? -half - 1 : half)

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
    // Four bytes at a time fit integer arithmetic, and few numbers need more than eight.
    let low = 0
    for (let shift = 0; shift < 28 && at < end; shift += 7) {
      const byte = bytes[at++]!
      low |= (byte & 0x7f) << shift
      if (byte >= 0x80) continue
      this.at = at
      return (low >> 1) ^ -(low & 1)
    }
    let high = 0
    for (let shift = 0; shift < 28 && at < end; shift += 7) {
      const byte = bytes[at++]!
      high |= (byte & 0x7f) << shift
      if (byte >= 0x80) continue
      this.at = at
      return signed(high * 2 ** 27 + (low >> 1), low & 1)
    }
    return this.#longest(at, high * 2 ** 27 + (low >> 1), low & 1)
  }

  /** As `long`, for a length or the number of a union's branch. Nearly all are one byte. */
  small(): number {
    const byte = this.at < this.end ? this.bytes[this.at]! : 1
    if (byte & 0x81) return this.long()
    this.at++
    return byte >> 1
  }

  /** Goes on after a varint's first eight bytes. */
  #longest(from: number, firstHalf: number, sign: number): number {
    let [at, half] = [from, firstHalf]
    for (let weight = 2 ** 55, byte = 0x80; byte >= 0x80; weight *= 128) {
      if (at >= this.end) throw cutShort()
      byte = this.bytes[at++]!
      if (at - this.at === 10 && byte > 1) throw new BadRecord('its Avro data holds a number wider than 64 bits')
      half += (byte & 0x7f) * weight
    }
    this.at = at
    return signed(half, sign)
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
    return this.take(this.small())
  }
}
