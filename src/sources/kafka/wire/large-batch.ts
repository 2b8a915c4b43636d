import { LIMITS } from '../../../core/limits.js'
import { recordMemory } from '../../../core/record-memory.js'
import { checkExpandedSize } from './codecs.js'

const NO_BYTES = Buffer.alloc(0)

export const misfit = (): Error => new Error('its records do not fit their stated lengths')

/** A zigzag varint, and where it ends. Past the end of `bytes` it gives nonsense, and ends past them too. */
function varintAt(bytes: Buffer, at: number): { value: number; end: number } {
  let whole = 0
  for (let weight = 1, byte = 0x80; byte >= 0x80; weight *= 128) whole += ((byte = bytes[at++] ?? 0) & 0x7f) * weight
  return { value: whole % 2 ? -(whole + 1) / 2 : whole / 2, end: at }
}

/** Whole records, as a batch holds them. Their memory is never used again. */
export interface RecordWindow {
  bytes: Buffer
  count: number
  /** The offset after the window before, and after this one, counted from the batch's first. */
  from: number
  next: number
}

/** A compressed batch that is too large to hold whole, and so is expanded as its records are read. */
export class LargeBatch {
  /** Where it starts among its batches. */
  readonly at: number
  window: RecordWindow = { bytes: NO_BYTES, count: 0, from: 0, next: 0 }
  /** How many records come after the window. */
  left: number
  readonly #pieces: Iterator<Uint8Array>
  readonly #windowBytes: number
  #unread: Buffer = NO_BYTES

  constructor(at: number, count: number, pieces: Iterable<Uint8Array>, windowBytes: number) {
    this.at = at
    this.left = count
    this.#pieces = pieces[Symbol.iterator]()
    this.#windowBytes = windowBytes
  }

  /** Moves on until the window holds the record at this offset from the batch's first, a later one, or the last. */
  seek(offset: number): void {
    while (this.left && this.window.next <= offset) this.#advance()
    if (!this.left && this.#peek().length) throw misfit()
  }

  close(): void {
    this.#pieces.return?.()
  }

  #advance(): void {
    const ahead = this.#peek()
    const from = this.window.next
    let [count, end, last] = [0, 0, 0]
    for (; count < this.left && end < this.#windowBytes; count++) {
      const length = varintAt(ahead, end)
      if (length.value > 0 && length.end + length.value <= ahead.length) [last, end] = [end, length.end + length.value]
      else break
    }
    const length = varintAt(ahead, last)
    const time = varintAt(ahead, length.end + 1)
    const offset = varintAt(ahead, time.end)
    if (length.value <= 0 || offset.value < from) throw misfit()
    this.window = { bytes: ahead.subarray(0, end), count: count || 1, from, next: offset.value + 1 }
    this.left -= this.window.count
    if (count) this.#unread = ahead.subarray(end)
    else this.window.bytes = this.#takeRecord(length.end + length.value, offset.end)
  }

  /** One that is longer than a window. A value over the limit is never read, and is left as zeros, which take no memory. */
  #takeRecord(size: number, keyAt: number): Buffer {
    checkExpandedSize(size)
    const key = varintAt(this.#unread, keyAt)
    const value = varintAt(this.#unread, key.end + Math.max(key.value, 0))
    const isKnown = value.end <= this.#unread.length && value.end + value.value <= size
    const bytes = recordMemory(size)
    if (isKnown && value.value > LIMITS.recordBytes) {
      this.#take(value.end, bytes)
      this.#take(value.value)
      this.#take(size - value.end - value.value, bytes.subarray(value.end + value.value))
    } else this.#take(size, bytes)
    return bytes
  }

  #take(length: number, target?: Buffer): void {
    for (let at = 0; at < length;) {
      const piece = this.#unread.length ? this.#unread : this.#nextPiece()
      if (!piece) throw misfit()
      const taken = piece.subarray(0, length - at)
      target?.set(taken, at)
      this.#unread = piece.subarray(taken.length)
      at += taken.length
    }
  }

  /** A window's worth of what is unread, or all of it. */
  #peek(): Buffer {
    const pieces = this.#unread.length ? [this.#unread] : []
    for (let length = this.#unread.length, piece; length < this.#windowBytes && (piece = this.#nextPiece());) {
      pieces.push(piece)
      length += piece.length
    }
    return (this.#unread = pieces.length === 1 ? pieces[0]! : Buffer.concat(pieces))
  }

  #nextPiece(): Buffer | undefined {
    const { done, value } = this.#pieces.next()
    return done ? undefined : Buffer.from(value.buffer, value.byteOffset, value.length)
  }
}
