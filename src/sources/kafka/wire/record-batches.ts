// Pinned: the Linux build of 1.10.8 takes four times as long.
import { crc32c } from '@node-rs/crc32'
import { messageOf, SyncError } from '../../../core/errors.js'
import type { RecordOrigin } from '../../../core/checkpoint.js'
import { copyBytes } from '../../../core/records.js'
import type { Withheld } from '../../../core/source.js'
import { loadCodec } from './codecs.js'
import type { FetchedPartition, FetchPosition, TopicPartition } from './fetch.js'
import { readInt64 } from './fields.js'
import type { LargeBatch } from './large-batch.js'
import type { Leadership } from './metadata.js'

/** Where each field of a batch's header lies. */
export const HEADER = {
  baseOffset: 0,
  length: 8,
  leaderEpoch: 12,
  magic: 16,
  checksum: 17,
  attributes: 21,
  lastOffsetDelta: 23,
  baseTimestamp: 27,
  maxTimestamp: 35,
  producerId: 43,
  count: 57,
  size: 61,
} as const

export const ATTRIBUTE = { codec: 0x07, logAppendTime: 0x08, transactional: 0x10, control: 0x20 } as const

/** A control record's type follows its length, attributes, two deltas, key length and version. */
const MARKER_VARINTS = 5
const ABORT_MARKER = 0

export const WRONG_CHECKSUM = 'it does not match its checksum, so a disk or the network has changed it'

const endOfBatch = (bytes: Buffer, at: number): number =>
  at + HEADER.length + 4 + bytes.readUInt32BE(at + HEADER.length)

/** The time of a batch's first record. */
export function baseTimeOf(bytes: Buffer, at: number): number {
  const isAppendTime = bytes.readInt16BE(at + HEADER.attributes) & ATTRIBUTE.logAppendTime
  return readInt64(bytes, at + (isAppendTime ? HEADER.maxTimestamp : HEADER.baseTimestamp))
}

export const firstBatchBytes = (bytes: Buffer): number => (bytes.length < HEADER.size ? 0 : endOfBatch(bytes, 0))

/** For the batches from an open transaction's first, up to offset `until`. Any that are not in `bytes` may be committed. */
export function describeWithheldBatches(bytes: Buffer, until: number): Withheld {
  const found: Withheld = { hidesCommitted: false }
  let next = 0
  for (let at = 0; at + HEADER.size <= bytes.length && next < until; at = endOfBatch(bytes, at)) {
    const attributes = bytes.readInt16BE(at + HEADER.attributes)
    found.sinceMs = Math.min(found.sinceMs ?? Infinity, baseTimeOf(bytes, at))
    found.hidesCommitted ||= (attributes & (ATTRIBUTE.transactional | ATTRIBUTE.control)) !== ATTRIBUTE.transactional
    next = readInt64(bytes, at + HEADER.baseOffset) + bytes.readInt32BE(at + HEADER.lastOffsetDelta) + 1
  }
  found.hidesCommitted ||= next < until
  return found
}

/** One partition's part of a fetch response: whole batches, found by their headers alone. */
export class RecordBatches implements TopicPartition {
  readonly topic: string
  readonly partition: number
  readonly bytes: Buffer
  /** The offset after the last whole batch. Taken from its header, since compaction can leave it with no records. */
  next: number
  /** Whether the offset that was fetched is a marker's, or an aborted record's. */
  startsHidden = false
  /** Whether some of its offsets hold nothing, not even a marker or an aborted record: compaction has been there. */
  hasGaps = false
  /** The large batch that is being read, if one is. */
  large: LargeBatch | undefined
  readonly #leader: Leadership
  /** Where each batch of committed records starts in `bytes`. */
  readonly #starts: number[] = []

  /** Throws `FAILED` if the first batch cannot be read. */
  static async of(fetched: FetchedPartition, asked: FetchPosition): Promise<RecordBatches> {
    const batches = new RecordBatches(fetched, asked)
    for (const codec of batches.#index(fetched)) await loadCodec(codec)
    return batches
  }

  private constructor(
    { topic, partition, bytes }: TopicPartition & { bytes: Buffer },
    { offset, leader }: Pick<FetchPosition, 'offset' | 'leader'>,
  ) {
    this.#leader = leader
    this.topic = topic
    this.partition = partition
    this.bytes = bytes
    this.next = offset
  }

  /** Where the batches start that hold committed records at or after this offset. */
  *startsFrom(offset: number): Generator<number> {
    const starts = this.#starts
    let low = 0
    for (let high = starts.length; low < high;) {
      const middle = (low + high) >> 1
      if (this.offsetAfter(starts[middle]!) > offset) high = middle
      else low = middle + 1
    }
    while (low < starts.length) yield starts[low++]!
  }

  /** Of the batches that hold committed records at or after this offset, and any between them. */
  bytesFrom(offset: number): number {
    const [first] = this.startsFrom(offset)
    return first === undefined ? 0 : this.endOf(this.#starts.at(-1)!) - first
  }

  /** Those batches, in memory of their own. */
  copyFrom(offset: number): RecordBatches {
    const { topic, partition } = this
    const [starts, bytes] = [[...this.startsFrom(offset)], Buffer.allocUnsafeSlow(this.bytesFrom(offset))]
    const [first = 0] = starts
    copyBytes(this.bytes, first, first + bytes.length, bytes, 0)
    const copy = new RecordBatches({ topic, partition, bytes }, { offset: this.next, leader: this.#leader })
    for (const at of starts) copy.#starts.push(at - first)
    return copy
  }

  /** Frees what reading it has left open. */
  close(): void {
    this.large?.close()
    this.large = undefined
  }

  offsetOf(at: number): number {
    return readInt64(this.bytes, at + HEADER.baseOffset)
  }

  offsetAfter(at: number): number {
    return this.offsetOf(at) + this.bytes.readInt32BE(at + HEADER.lastOffsetDelta) + 1
  }

  epochOf(at: number): number {
    return this.bytes.readInt32BE(at + HEADER.leaderEpoch)
  }

  /** A service that has no elections of Kafka's kind may leave anything in a batch's epoch. */
  originOf(at: number): RecordOrigin {
    const { topicId, epoch: currentEpoch } = this.#leader
    const epoch = this.epochOf(at)
    return { ...(topicId && { topicId }), ...(epoch >= 0 && epoch <= currentEpoch && { epoch }) }
  }

  countOf(at: number): number {
    return this.bytes.readUInt32BE(at + HEADER.count)
  }

  attributesOf(at: number): number {
    return this.bytes.readInt16BE(at + HEADER.attributes)
  }

  endOf(at: number): number {
    return endOfBatch(this.bytes, at)
  }

  /** As they are stored, compressed or not. */
  recordsOf(at: number): Buffer {
    return this.bytes.subarray(at + HEADER.size, this.endOf(at))
  }

  isIntact(at: number): boolean {
    const { bytes } = this
    return crc32c(bytes.subarray(at + HEADER.attributes, this.endOf(at))) === bytes.readUInt32BE(at + HEADER.checksum)
  }

  unreadable(at: number, offset: number, cause: unknown): SyncError {
    const place = `The batch at offset ${offset} of partition ${this.partition} of ${this.topic}`
    const lastMs = this.#hasHeader(at) ? readInt64(this.bytes, at + HEADER.maxTimestamp) : 0
    // The time may be what is damaged.
    const from =
      lastMs > 0 && lastMs < Date.now() ? `--from ${new Date(lastMs + 1).toISOString()}` : 'with a later --from'
    const remedy = `Restart to fetch it again. If it stays so, onelake-sync reset FILE TABLE --accept-gap --partition ${this.partition} ${from} goes on without it.`
    return new SyncError('FAILED', `${place} cannot be read: ${messageOf(cause)}. ${remedy}`, { cause })
  }

  #hasHeader(at: number): boolean {
    return this.bytes[at + HEADER.magic] === 2 && this.endOf(at) >= at + HEADER.size
  }

  /** Returns the codecs that it met. */
  #index({ aborted }: FetchedPartition): Set<number> {
    const { bytes } = this
    const fetchedOffset = this.next
    const codecs = new Set<number>()
    const upcoming = aborted.toSorted((a, b) => b.firstOffset - a.firstOffset)
    const aborting = new Set<number>()
    for (let at = 0; at + HEADER.magic < bytes.length && this.endOf(at) <= bytes.length; at = this.endOf(at)) {
      if (!this.#hasHeader(at)) {
        if (at) break
        throw this.unreadable(at, this.next, 'it is damaged, or in the record format from before Kafka 0.11')
      }
      const attributes = this.attributesOf(at)
      const after = this.offsetAfter(at)
      const producerId = readInt64(bytes, at + HEADER.producerId)
      while (upcoming.length && upcoming.at(-1)!.firstOffset < after) aborting.add(upcoming.pop()!.producerId)
      const count = bytes.readInt32BE(at + HEADER.count)
      const isEmpty = !count
      const isMarker = attributes & ATTRIBUTE.control
      const isHidden = isMarker || (attributes & ATTRIBUTE.transactional && aborting.has(producerId))
      // A batch that is passed over on its header's word is never checked by a reader.
      if ((isEmpty || isHidden || after <= this.next) && !this.isIntact(at)) {
        if (at) break
        throw this.unreadable(at, this.next, WRONG_CHECKSUM)
      }
      // No checksum covers a batch's offset, and one that is too high would hide the records after it.
      if (this.endOf(at) + HEADER.length <= bytes.length && this.offsetOf(this.endOf(at)) < after) {
        if (at) break
        throw this.unreadable(at, this.next, "its offsets overlap the next batch's, so one of them is damaged")
      }
      const isThinned = !isHidden && after > this.next && count < after - this.offsetOf(at)
      this.hasGaps ||= isThinned || this.offsetOf(at) > this.next
      this.next = Math.max(this.next, after)
      if (isEmpty) continue
      if (isHidden) {
        if (isMarker && this.#markerType(at) === ABORT_MARKER) aborting.delete(producerId)
        this.startsHidden ||= this.offsetOf(at) <= fetchedOffset && fetchedOffset < after
      } else {
        this.#starts.push(at)
        if (attributes & ATTRIBUTE.codec) codecs.add(attributes & ATTRIBUTE.codec)
      }
    }
    return codecs
  }

  #markerType(batchAt: number): number {
    let at = batchAt + HEADER.size
    const end = this.endOf(batchAt)
    for (let left = MARKER_VARINTS; left > 0 && at < end; at++) if (this.bytes[at]! < 0x80) left--
    if (at + 4 > end) throw this.unreadable(batchAt, this.offsetOf(batchAt), 'its transaction marker is cut short')
    return this.bytes.readInt16BE(at + 2)
  }
}
