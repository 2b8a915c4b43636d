import { SyncError } from '../../../core/errors.js'
import { createErrorFromCode } from './kafkajs.js'
import type { Link } from './link.js'

export const READ_COMMITTED = 1

export interface Place {
  topic: string
  partition: number
}

interface AbortedTransaction {
  producerId: number
  firstOffset: number
}

export interface FetchedPartition extends Place {
  errorCode: number
  /** Of what is committed. */
  end: number
  /** Negative if the broker is too old to say. */
  start: number
  aborted: AbortedTransaction[]
  /** Record batches as the log holds them. The last may be cut short. */
  bytes: Buffer
}

export interface FetchResponse {
  frame: Buffer
  partitions: FetchedPartition[]
  /** kafkajs holds the next request back for this long. */
  clientSideThrottleTime: number
}

/** Exact up to 2^53, which no offset or time reaches. */
export function readInt64(bytes: Buffer, at: number): number {
  return bytes.readInt32BE(at) * 2 ** 32 + bytes.readUInt32BE(at + 4)
}

/** Versions 4 to 11. kafkajs's decoder would make several objects and big integers for every record. */
function decode(frame: Buffer, version: number): FetchResponse {
  let at = 0
  const pass = (bytes: number): number => (at += bytes) - bytes
  const int16 = (): number => frame.readInt16BE(pass(2))
  const int32 = (): number => frame.readInt32BE(pass(4))
  const int64 = (): number => readInt64(frame, pass(8))
  const slice = (bytes: number): Buffer => frame.subarray(pass(Math.max(bytes, 0)), at)

  const throttleMs = int32()
  if (version >= 7) {
    const errorCode = int16()
    if (errorCode) throw createErrorFromCode(errorCode)
    int32() // Session
  }
  const partitions: FetchedPartition[] = []
  for (let topics = int32(); topics > 0; topics--) {
    const topic = slice(int16()).toString()
    for (let left = int32(); left > 0; left--) {
      const [partition, errorCode, highWatermark, stableEnd] = [int32(), int16(), int64(), int64()]
      const start = version >= 5 ? int64() : -1
      const aborted = []
      for (let count = int32(); count > 0; count--) aborted.push({ producerId: int64(), firstOffset: int64() })
      if (version >= 11) int32() // Preferred replica
      const end = stableEnd < 0 ? highWatermark : stableEnd
      partitions.push({ topic, partition, errorCode, start, end, aborted, bytes: slice(int32()) })
    }
  }
  if (at > frame.length) throw new SyncError('UNAVAILABLE', 'Kafka sent a fetch response that is cut short.')
  return { frame, partitions, clientSideThrottleTime: version >= 8 ? throttleMs : 0 }
}

/**
 * The broker fills the response in the order of `wants`. Any one partition may take all of it: each that meets a limit
 * ends in part of a batch, which is wasted.
 */
export function fetchFrom(
  link: Link,
  wants: readonly (Place & { offset: number })[],
  { maxBytes, waitMs }: { maxBytes: number; waitMs: number },
): Promise<FetchResponse> {
  const topics: { topic: string; partitions: object[] }[] = []
  for (const { topic, partition, offset } of wants) {
    if (topics.at(-1)?.topic !== topic) topics.push({ topic, partitions: [] })
    topics.at(-1)!.partitions.push({ partition, fetchOffset: offset, maxBytes })
  }
  const request = { isolationLevel: READ_COMMITTED, maxWaitTime: waitMs, minBytes: 1, maxBytes, topics }
  return link.send('Fetch', request, { decode })
}
