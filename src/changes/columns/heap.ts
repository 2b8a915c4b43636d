import { isUtf8 } from 'node:buffer'
import { copyBytes } from '../../core/records.js'
import { checkUtf8 } from '../values/value.js'
import { GROWTH, takeMemory } from './spare-memory.js'

/** Up to here a loop is quicker than a call into Node. */
const SHORT_BYTES = 160
/** So that any value's first bytes can be read as whole words. */
const SLACK_BYTES = 16
const SMALL_HEAP_BYTES = 4096

const viewOf = (bytes: Buffer): DataView => new DataView(bytes.buffer, bytes.byteOffset, bytes.length)

/** Views of the two buffers last copied from: the run, and the scratch for escaped text. */
class RecentViews {
  #latest = { bytes: Buffer.alloc(0) as Buffer, view: viewOf(Buffer.alloc(0)) }
  #earlier = this.#latest

  of(bytes: Buffer): DataView {
    return this.#latest.bytes === bytes ? this.#latest.view : this.#turnTo(bytes)
  }

  #turnTo(bytes: Buffer): DataView {
    const found = this.#earlier.bytes === bytes ? this.#earlier : { bytes, view: viewOf(bytes) }
    this.#earlier = this.#latest
    this.#latest = found
    return found.view
  }
}

const sources = new RecentViews()

/** By their length in words: making a view of a short value costs more than copying and checking it. */
const scratch = new Int32Array(SHORT_BYTES / 4)
const SCRATCH_VIEWS = Array.from(
  { length: scratch.length + 1 },
  (_, words) => new Uint8Array(scratch.buffer, 0, 4 * words),
)

function isShortUtf8(view: DataView, start: number, count: number): boolean {
  if (count > SHORT_BYTES) return false
  for (let done = 0; done < count; done += 4)
    scratch[done >> 2] = firstBytes(view.getInt32(start + done, true), count - done)
  return isUtf8(SCRATCH_VIEWS[(count + 3) >> 2]!)
}

/** The text and binary values of a batch, end to end. */
export class Heap {
  bytes: Buffer
  view: DataView
  length = 0
  readonly #expectedBytes: number

  /** Once it is no longer small, it grows to the expected size in one step. */
  constructor(capacity: number, expectedBytes = 0) {
    this.#expectedBytes = expectedBytes
    this.bytes = Buffer.from(takeMemory(capacity + SLACK_BYTES))
    this.view = viewOf(this.bytes)
  }

  reserve(count: number): void {
    const needed = this.length + count + SLACK_BYTES
    if (needed <= this.bytes.length) return
    const expected = needed > SMALL_HEAP_BYTES ? this.#expectedBytes : 0
    const larger = Buffer.from(takeMemory(Math.max(needed, expected, Math.ceil(this.bytes.length * GROWTH))))
    this.bytes.copy(larger, 0, 0, this.length)
    this.bytes = larger
    this.view = viewOf(larger)
  }

  /** Returns where the copy starts. Text is checked to be UTF-8. */
  add(source: Buffer, start: number, end: number, isText: boolean): number {
    const count = end - start
    const { length } = this
    if (length + count + SLACK_BYTES > this.bytes.length) this.reserve(count)
    let bitsSeen = 0x80
    if (count > SHORT_BYTES || end + 4 > source.length) copyBytes(source, start, end, this.bytes, length)
    else {
      const { view } = this
      const from = sources.of(source)
      const whole = count & ~3
      const last = from.getInt32(start + whole, true)
      view.setInt32(length + whole, last, true)
      bitsSeen = last & ((1 << ((count & 3) << 3)) - 1)
      for (let done = 0; done < whole; done += 4) {
        const word = from.getInt32(start + done, true)
        view.setInt32(length + done, word, true)
        bitsSeen |= word
      }
    }
    if (isText && bitsSeen & 0x80808080 && !isShortUtf8(this.view, length, count)) checkUtf8(source, start, end)
    this.length += count
    return length
  }
}

/** A little-endian word with all but its first `count` bytes cleared. */
export function firstBytes(word: number, count: number): number {
  return count >= 4 ? word : count > 0 ? word & ((1 << (count * 8)) - 1) : 0
}
