import { RANGE, type RecordRun, sliceRun } from '../../../core/records.js'
import { expand, isKnownLarge, LARGE_BYTES } from './codecs.js'
import { LargeBatch, misfit } from './large-batch.js'
import { ATTRIBUTE, baseTimeOf, HEADER, type RecordBatches, WRONG_CHECKSUM } from './record-batches.js'

/** This much stays in the processor's cache until it is decoded, and holds the event loop for a few milliseconds. */
const RUN_BYTES = 2 ** 19
/** librdkafka's limit. Each takes 40 bytes here, however short it is. */
const MAX_BATCH_RECORDS = 1_000_000
const SHORTEST_RECORD_BYTES = 7

/** Turns batches into runs, with no object for a record. Each run is lent until the next is read. */
export class RunReader {
  #offsets = new Float64Array(0)
  #timestampsMs = new Float64Array(0)
  #ranges = new Int32Array(0)
  #count = 0
  /** Holds the records of compressed batches. Others are read where they lie. */
  #expanded: Buffer = Buffer.alloc(0)
  #bytes: Buffer = this.#expanded
  #at = 0
  #last: { batches: RecordBatches; run: RecordRun } | undefined

  /** About `RUN_BYTES` of the records at offsets `from` up to but not including `until`. */
  read(batches: RecordBatches, from: number, until: number): RecordRun {
    const { run } = (this.#last?.batches === batches && this.#last) || {}
    if (run && from >= run.from! && from < run.next) return sliceRun(run, from, until)
    this.#last = undefined
    return (this.#last = { batches, run: this.#readAnew(batches, from, until) }).run
  }

  #readAnew(batches: RecordBatches, from: number, until: number): RecordRun {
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
        const end = this.#open(batches, at, codec, first?.at)
        if (end === undefined && !first) return this.#readLarge(batches, at, from, until)
        if (end === undefined) {
          next = offset
          break
        }
        this.#readRecords(batches, at, batches.countOf(at), end, from, until)
      } catch (error) {
        batches.close()
        if (!first) throw batches.unreadable(at, offset, error)
        // What came before it is still delivered.
        this.#count = before
        next = offset
        break
      }
      first ??= { at, isCompressed: codec > 0 }
    }
    return this.#run(batches, first?.at, from, next)
  }

  #run(batches: RecordBatches, firstAt: number | undefined, from: number, next: number): RecordRun {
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
      origin: firstAt === undefined ? undefined : batches.originOf(firstAt),
      isResumable: true,
    }
  }

  /** Moves to a batch's first record, and returns where its last ends. Undefined if it is too large to expand whole. */
  #open(batches: RecordBatches, at: number, codec: number, runAt = at): number | undefined {
    if (batches.large?.at === at) return undefined
    // Here rather than on arrival, since it also pulls the bytes into the cache for the decoders.
    if (!batches.isIntact(at)) throw new Error(WRONG_CHECKSUM)
    if (codec) return this.#expand(codec, batches.recordsOf(at))
    if (at === runAt) this.#bytes = batches.bytes.subarray(at)
    this.#at = at + HEADER.size - runAt
    return batches.endOf(at) - runAt
  }

  #expand(codec: number, compressed: Buffer): number | undefined {
    if (isKnownLarge(codec, compressed)) return undefined
    const start = this.#at
    if (!start && this.#expanded.length > 4 * RUN_BYTES) this.#bytes = this.#expanded = Buffer.alloc(0)
    let end = start
    for (const piece of expand(codec, compressed)) {
      if (end + piece.length - start > LARGE_BYTES) return undefined
      this.#grow(end, end + piece.length)
      this.#expanded.set(piece, end)
      end += piece.length
    }
    this.#bytes = this.#expanded
    return end
  }

  #grow(usedBytes: number, neededBytes: number): void {
    if (neededBytes <= this.#expanded.length) return
    const larger = Buffer.allocUnsafeSlow(2 * Math.max(neededBytes, RUN_BYTES))
    this.#expanded.copy(larger, 0, 0, usedBytes)
    this.#expanded = larger
  }

  /** One window of a batch's records. */
  #readLarge(batches: RecordBatches, at: number, from: number, until: number): RecordRun {
    const baseOffset = batches.offsetOf(at)
    if (batches.large?.at !== at || Math.max(from - baseOffset, 0) < batches.large.window.from) {
      const pieces = expand(batches.attributesOf(at) & ATTRIBUTE.codec, batches.recordsOf(at))
      batches.close()
      batches.large = new LargeBatch(at, batches.countOf(at), pieces, RUN_BYTES)
    }
    const { large } = batches
    large.seek(Math.max(from - baseOffset, 0))
    const { bytes, count, next } = large.window
    this.#bytes = bytes
    this.#readRecords(batches, at, count, bytes.length, from, until)
    const after = large.left ? Math.min(baseOffset + next, batches.offsetAfter(at)) : batches.offsetAfter(at)
    return { ...this.#run(batches, at, from, Math.min(after, until)), isLasting: true }
  }

  #readRecords(batches: RecordBatches, at: number, records: number, end: number, from: number, until: number): void {
    const baseOffset = batches.offsetOf(at)
    const isAppendTime = batches.attributesOf(at) & ATTRIBUTE.logAppendTime
    const baseMs = baseTimeOf(batches.bytes, at)
    if (records * SHORTEST_RECORD_BYTES > end - this.#at) throw misfit()
    if (batches.countOf(at) > MAX_BATCH_RECORDS)
      throw new Error(`it holds over ${MAX_BATCH_RECORDS.toLocaleString('en')} records`)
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
      if (!(this.#at < recordEnd && recordEnd <= end)) throw misfit()
      ranges[slot + RANGE.headersStart] = recordEnd - this.#at > 1 ? this.#at : recordEnd
      ranges[slot + RANGE.headersEnd] = this.#at = recordEnd
      if (offset < from || offset >= until) continue
      offsets[this.#count] = offset
      timestampsMs[this.#count++] = isAppendTime ? baseMs : baseMs + deltaMs
    }
    if (this.#at !== end) throw misfit()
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
