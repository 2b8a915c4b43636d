import { checkUtf8 } from '../values/value.js'

/** Up to here a loop is quicker than a call into Node. */
const SHORT_BYTES = 64

/** The text and binary values of a batch, end to end. */
export class Heap {
  bytes: Buffer
  length = 0

  constructor(capacity: number) {
    this.bytes = Buffer.allocUnsafeSlow(capacity)
  }

  reserve(count: number): void {
    if (this.length + count <= this.bytes.length) return
    const larger = Buffer.allocUnsafeSlow(Math.max(this.length + count, Math.ceil(this.bytes.length * 1.5)))
    this.bytes.copy(larger, 0, 0, this.length)
    this.bytes = larger
  }

  /** Returns where the copy starts. Text is checked to be UTF-8. */
  add(source: Buffer, start: number, end: number, isText: boolean): number {
    this.reserve(end - start)
    const { bytes, length } = this
    let bitsSeen = 0x80
    if (end - start > SHORT_BYTES) source.copy(bytes, length, start, end)
    else {
      bitsSeen = 0
      for (let from = start, to = length; from < end; from++, to++) bitsSeen |= bytes[to] = source[from]!
    }
    if (isText && bitsSeen >= 0x80) checkUtf8(source, start, end)
    this.length += end - start
    return length
  }
}
