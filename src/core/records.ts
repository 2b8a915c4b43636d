import type { RecordIdentity, RecordOrigin } from './checkpoint.js'
import { shortHash } from './hash.js'

/** Where each part of a record lies in `RecordRun.ranges`. A null key or value starts at -1. */
export const RANGE = {
  keyStart: 0,
  keyEnd: 1,
  valueStart: 2,
  valueEnd: 3,
  headersStart: 4,
  headersEnd: 5,
  size: 6,
} as const

/**
 * Consecutive records of one partition, as ranges of one buffer, with no object per record. Its memory is only lent:
 * whoever keeps a part beyond the call that received it makes a copy.
 */
export interface RecordRun {
  partition: number
  /** The position that it was read from; undefined for the start of the log. */
  from: number | undefined
  /** The position after it. Markers, aborted records and compaction can put this well past the last record. */
  next: number
  count: number
  bytes: Buffer
  offsets: Float64Array
  timestampsMs: Float64Array
  /** `RANGE.size` numbers a record. Headers are in Kafka's encoding, count first; an empty range means none. */
  ranges: Int32Array
  /** The same for all its records. It goes into their identities. */
  origin?: RecordOrigin | undefined
  /** Its `bytes` are never used again, so they can be kept without a copy. */
  isLasting?: boolean
  /** What its sink leaves of it is offered again at once, at no cost. */
  isResumable?: boolean
}

/** As `copy`, which moves shared memory, such as a fetch's, byte by byte. `fill` moves it five times as fast. */
export function copyBytes(from: Buffer, start: number, end: number, to: Buffer, at: number): void {
  if (end > start) to.fill(from.subarray(start, end), at, at + end - start)
}

export const hasKey = ({ ranges }: RecordRun, index: number): boolean => ranges[index * RANGE.size]! >= 0

type Part = 'keyStart' | 'valueStart' | 'headersStart'

/** A view of one part of a record. */
export function partOf(run: RecordRun, index: number, part: Part): Buffer | null {
  const at = index * RANGE.size + RANGE[part]
  const start = run.ranges[at]!
  return start < 0 ? null : run.bytes.subarray(start, run.ranges[at + 1])
}

export function copyOf(run: RecordRun, index: number, part: Part): Buffer | null {
  const bytes = partOf(run, index, part)
  return bytes && Buffer.from(bytes)
}

const LARGEST_COPY_BYTES = 2 ** 20

const hashOf = (parts: (Buffer | null)[]): string => parts.map((part) => (part ? shortHash(part) : '-')).join('')

/** Most identities give way to a later one before anything looks at them, so the hash waits until it is asked for, unless
 * that takes a large copy. */
export function identityOf(run: RecordRun, index: number): RecordIdentity {
  const parts = [partOf(run, index, 'keyStart'), partOf(run, index, 'valueStart')]
  const isLarge = parts.some((part) => part && part.length > LARGEST_COPY_BYTES)
  let content = isLarge ? hashOf(parts) : parts.map((part) => part && Buffer.from(part))
  return {
    ...run.origin,
    offset: run.offsets[index]!,
    timestampMs: run.timestampsMs[index]!,
    get hash(): string {
      if (typeof content !== 'string') content = hashOf(content)
      return content
    },
  }
}

export interface LooseRecord {
  offset: number
  timestampMs?: number
  key: Buffer | null
  value: Buffer | null
  headers?: Buffer
}

/** Copies records that did not arrive in one buffer into a run. */
export function packRun(partition: number, from: number | undefined, records: readonly LooseRecord[]): RecordRun {
  const parts = records.flatMap(({ key, value, headers }) => [key, value, headers ?? Buffer.alloc(0)])
  const ranges = new Int32Array(records.length * RANGE.size).fill(-1)
  let end = 0
  parts.forEach((part, index) => part && ranges.set([end, (end += part.length)], index * 2))
  return {
    partition,
    from,
    next: records.at(-1)!.offset + 1,
    count: records.length,
    bytes: Buffer.concat(parts.filter((part) => part !== null)),
    offsets: Float64Array.from(records, ({ offset }) => offset),
    timestampsMs: Float64Array.from(records, ({ timestampMs }) => timestampMs ?? 0),
    ranges,
  }
}

/** A copy of some of a run's records, in memory of its own. */
export function pickRecords(run: RecordRun, indexes: readonly number[]): RecordRun {
  const [count, { size }] = [indexes.length, RANGE]
  const [offsets, timestampsMs, ranges] = [
    new Float64Array(count),
    new Float64Array(count),
    new Int32Array(count * size).fill(-1),
  ]
  let length = 0
  for (const index of indexes)
    for (let at = index * size; at < (index + 1) * size; at += 2) length += run.ranges[at + 1]! - run.ranges[at]!
  const bytes = Buffer.allocUnsafe(length)
  length = 0
  indexes.forEach((index, picked) => {
    offsets[picked] = run.offsets[index]!
    timestampsMs[picked] = run.timestampsMs[index]!
    for (let part = 0; part < size; part += 2) {
      const start = run.ranges[index * size + part]!
      const end = run.ranges[index * size + part + 1]!
      if (start < 0) continue
      ranges[picked * size + part] = length
      if (end > start) length += run.bytes.copy(bytes, length, start, end)
      ranges[picked * size + part + 1] = length
    }
  })
  return { ...run, count, bytes, offsets, timestampsMs, ranges }
}

/** The records at offsets `from` up to but not including `until`, on the same memory. */
export function sliceRun(run: RecordRun, from: number | undefined, until = Infinity): RecordRun {
  const indexAt = (offset: number): number => {
    const index = run.offsets.subarray(0, run.count).findIndex((each) => each >= offset)
    return index < 0 ? run.count : index
  }
  const [first, end] = [indexAt(from ?? 0), until >= run.next ? run.count : indexAt(until)]
  return {
    ...run,
    from,
    next: Math.min(run.next, until),
    count: end - first,
    offsets: run.offsets.subarray(first, end),
    timestampsMs: run.timestampsMs.subarray(first, end),
    ranges: run.ranges.subarray(first * RANGE.size, end * RANGE.size),
  }
}
