import { RANGE, type RecordRun } from '../../../core/records.js'
import { codecOf } from './codecs.js'
import { MAX_BATCH_BYTES } from './frame-socket.js'
import { ATTRIBUTE, baseTimeOf, HEADER, type RecordBatches, WRONG_CHECKSUM } from './record-batches.js'

/** This much stays in the processor's cache until it is decoded, and holds the event loop for a few milliseconds. */
const RUN_BYTES = 2 ** 19
/** A batch that expands to more is never copied whole, and is expanded once however many runs are read from it. */
const LARGE_BYTES = 16 * 2 ** 20
/** librdkafka's limit. Each takes 40 bytes here, however short it is. */
const MAX_BATCH_RECORDS = 1_000_000
const SHORTEST_RECORD_BYTES = 7

const damaged = (): Error => new Error('its records do not fit their stated lengths')

/** Turns batches into runs, with no object for a record. Each run is lent until the next is read. */
export class RunReader {
  #offsets = new Float64Array(0)
  #timestampsMs = new Float64Array(0)
  #ranges = new Int32Array(0)
  #count = 0
  /** Holds the records of compressed batches. Others are read where they lie. */
  #expanded: Buffer = Buffer.alloc(0)
  /** Which large batch `#expanded` begins with, and where its records end. */
  #large: { batches: RecordBatches; at: number; end: number } | undefined
  #bytes: Buffer = this.#expanded
  #at = 0

  /** About `RUN_BYTES` of the records at offsets `from` up to but not including `until`. */
  read(batches: RecordBatches, from: number, until: number): RecordRun {
    let next = Math.min(batches.next, until)
    let first: { at: number; isCompressed: boolean } | undefined
    this.#count = this.#at = 0
    for (const at of batches.startsFrom(from)) {
      const offset = batches.offsetOf(at)
      const codec = batches.attributesOf(at) & ATTRIBUTE.codec
      if (offset >= until) break
      const isAlike = first?.isCompressed === codec > 0 && batches.epochOf(first.at) === batches.epochOf(at)
      if (first && (this.#at >= RUN_BYTES || !isAlike)) {
        next = offset
        break
      }
      const before = this.#count
      try {
        // Here rather than on arrival, since it also pulls the bytes into the cache for the decoders.
        if (!batches.isIntact(at)) throw new Error(WRONG_CHECKSUM)
        if (first && codec && this.#isLarge(codec, batches, at)) {
          next = offset
          break
        }
        const end = codec ? this.#expand(codec, batches, at) : this.#locate(batches, at, first?.at ?? at)
        this.#readRecords(batches, at, end, from, until)
      } catch (error) {
        if (!first) throw batches.unreadable(at, offset, error)
        // What came before it is still delivered.
        this.#count = before
        next = offset
        break
      }
      first ??= { at, isCompressed: codec > 0 }
    }
    const count = this.#count
    return {
      partition: batches.partition,
      from,
      next,
      count,
      bytes: this.#bytes.subarray(0, this.#at),
      offsets: this.#offsets.subarray(0, count),
      timestampsMs: this.#timestampsMs.subarray(0, count),
      ranges: this.#ranges.subarray(0, count * RANGE.size),
      origin: first && batches.originOf(first.at),
    }
  }

  /** Like `#expand`, moves to a batch's first record and returns where its last ends. */
  #locate(batches: RecordBatches, at: number, runAt: number): number {
    if (at === runAt) this.#bytes = batches.bytes.subarray(at)
    this.#at = at + HEADER.size - runAt
    return batches.endOf(at) - runAt
  }

  #isLarge(codec: number, batches: RecordBatches, at: number): boolean {
    return (codecOf(codec).pieceBytes?.(batches.recordsOf(at)) ?? 0) > LARGE_BYTES
  }

  #expand(codec: number, batches: RecordBatches, at: number): number {
    const start = this.#at
    if (!start && this.#large?.batches === batches && this.#large.at === at) {
      this.#bytes = this.#expanded
      return this.#large.end
    }
    this.#large = undefined
    if (!start && this.#expanded.length > 4 * RUN_BYTES) this.#bytes = this.#expanded = Buffer.alloc(0)
    let end = start
    for (const piece of codecOf(codec).expand(batches.recordsOf(at))) {
      if (!end && piece.length > LARGE_BYTES) this.#expanded = Buffer.from(piece.buffer, piece.byteOffset, piece.length)
      else {
        this.#grow(end, end + piece.length)
        this.#expanded.set(piece, end)
      }
      end += piece.length
    }
    if (!start && end > LARGE_BYTES) this.#large = { batches, at, end }
    this.#bytes = this.#expanded
    return end
  }

  #grow(usedBytes: number, neededBytes: number): void {
    if (neededBytes <= this.#expanded.length) return
    // Pages that are never written cost nothing, where growing in steps would leave copies behind.
    const most = MAX_BATCH_BYTES + RUN_BYTES
    const larger = Buffer.allocUnsafeSlow(neededBytes > LARGE_BYTES ? most : 2 * Math.max(neededBytes, RUN_BYTES))
    this.#expanded.copy(larger, 0, 0, usedBytes)
    this.#expanded = larger
  }

  #readRecords(batches: RecordBatches, at: number, end: number, from: number, until: number): void {
    const baseOffset = batches.offsetOf(at)
    const isAppendTime = batches.attributesOf(at) & ATTRIBUTE.logAppendTime
    const baseMs = baseTimeOf(batches.bytes, at)
    const records = batches.bytes.readUInt32BE(at + HEADER.count)
    if (records * SHORTEST_RECORD_BYTES > end - this.#at) throw damaged()
    if (records > MAX_BATCH_RECORDS) throw new Error(`it holds over ${MAX_BATCH_RECORDS.toLocaleString('en')} records`)
    this.#reserve(this.#count + records)
    const [offsets, timestampsMs, ranges] = [this.#offsets, this.#timestampsMs, this.#ranges]
    for (let left = records; left > 0; left--) {
      const recordEnd = this.#varint() + this.#at
      this.#at++ // Attributes
      const deltaMs = this.#varint()
      const offset = baseOffset + this.#varint()
      const slot = this.#count * RANGE.size
      this.#readPart(slot + RANGE.keyStart)
      this.#readPart(slot + RANGE.valueStart)
      if (!(this.#at < recordEnd && recordEnd <= end)) throw damaged()
      ranges[slot + RANGE.headersStart] = recordEnd - this.#at > 1 ? this.#at : recordEnd
      ranges[slot + RANGE.headersEnd] = this.#at = recordEnd
      if (offset < from || offset >= until) continue
      offsets[this.#count] = offset
      timestampsMs[this.#count++] = isAppendTime ? baseMs : baseMs + deltaMs
    }
    if (this.#at !== end) throw damaged()
  }

  #readPart(slot: number): void {
    const length = this.#varint()
    this.#ranges[slot] = length < 0 ? -1 : this.#at
    this.#ranges[slot + 1] = length < 0 ? -1 : (this.#at += length)
  }

  /** Past the end it gives nonsense, which the check on each record's end refuses. */
  #varint(): number {
    const bytes = this.#bytes
    let at = this.#at
    let byte = bytes[at++]!
    const isNegative = byte & 1
    let half = (byte & 0x7f) >> 1
    for (let weight = 64; byte >= 0x80; weight *= 128) half += ((byte = bytes[at++]!) & 0x7f) * weight
    this.#at = at
    return isNegative ? -half - 1 : half
  }

  #reserve(records: number): void {
    if (records <= this.#offsets.length) return
    const [offsets, timestampsMs, ranges] = [this.#offsets, this.#timestampsMs, this.#ranges]
    this.#offsets = new Float64Array(2 * records)
    this.#timestampsMs = new Float64Array(2 * records)
    this.#ranges = new Int32Array(2 * records * RANGE.size)
    this.#offsets.set(offsets)
    this.#timestampsMs.set(timestampsMs)
    this.#ranges.set(ranges)
  }
}
