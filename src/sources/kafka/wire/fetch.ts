import type { RequestWriter, ResponseReader } from './fields.js'
import { createErrorFromCode, REQUEST_TIMEOUT_MS } from './kafkajs.js'
import type { Link } from './link.js'
import type { Leadership } from './metadata.js'

export const [READ_UNCOMMITTED, READ_COMMITTED] = [0, 1]

export interface TopicPartition {
  topic: string
  partition: number
}

export interface FetchPosition extends TopicPartition {
  offset: number
  /** A broker that knows of another epoch or topic id refuses the partition. */
  leader: Leadership
  /** If it is to have less than the whole response. */
  maxBytes?: number
}

export interface FetchLimits {
  maxBytes: number
  waitMs: number
  isolation?: number
}

interface AbortedTransaction {
  producerId: number
  firstOffset: number
}

export interface FetchedPartition extends TopicPartition {
  errorCode: number
  /** Of what is committed. */
  end: number
  /** How many offsets lie past `end`, behind an open transaction. */
  withheld: number
  /** Negative if the broker is too old to say. */
  start: number
  aborted: AbortedTransaction[]
  /** Record batches as the log holds them. The last may be cut short. */
  bytes: Buffer
}

export interface FetchResponse {
  frame: Buffer
  /** None if the broker dropped the response for going over a quota. */
  partitions: FetchedPartition[]
  /** Whether topics were asked for by id, so that a recreated one cannot have answered. */
  isById: boolean
  /** kafkajs holds the next request back for this long. */
  clientSideThrottleTime: number
}

const SINCE = { starts: 5, sessions: 7, clientThrottles: 8, epochs: 9, racks: 11, ids: 13 }
const NONE = -1

function encode(request: RequestWriter, version: number, wants: readonly FetchPosition[], limits: FetchLimits): void {
  const { encoder } = request
  const { maxBytes, waitMs, isolation = READ_COMMITTED } = limits
  const topics: FetchPosition[][] = []
  for (const want of wants) {
    const [first] = topics.at(-1) ?? []
    if (first?.topic === want.topic && first.leader.topicId === want.leader.topicId) topics.at(-1)!.push(want)
    else topics.push([want])
  }
  // Replica, longest wait, fewest bytes, most bytes
  encoder.writeInt32(NONE).writeInt32(waitMs).writeInt32(1).writeInt32(maxBytes).writeInt8(isolation)
  if (version >= SINCE.sessions) encoder.writeInt32(0).writeInt32(NONE)
  request.structures(topics, (partitions) => {
    if (version >= SINCE.ids) request.uuid(partitions[0]!.leader.topicId)
    else request.string(partitions[0]!.topic)
    request.structures(partitions, ({ partition, offset, leader, maxBytes: ownBytes = maxBytes }) => {
      encoder.writeInt32(partition)
      if (version >= SINCE.epochs) encoder.writeInt32(leader.epoch)
      encoder.writeInt64(offset)
      if (version >= SINCE.ids) encoder.writeInt32(NONE) // A follower's last epoch
      if (version >= SINCE.starts) encoder.writeInt64(NONE)
      encoder.writeInt32(Math.min(ownBytes, maxBytes))
    })
  })
  if (version >= SINCE.sessions) request.structures([], () => {}) // Topics to forget
  if (version >= SINCE.racks) request.string('')
}

/** kafkajs's decoder would make several objects and big integers for every record. */
function decode(response: ResponseReader, version: number, wants: readonly FetchPosition[]): FetchResponse {
  const isById = version >= SINCE.ids
  const names = new Map(wants.map(({ topic, leader }) => [leader.topicId, topic]))
  const throttleMs = response.int32()
  if (version >= SINCE.sessions) {
    const errorCode = response.int16()
    if (errorCode) throw createErrorFromCode(errorCode)
    response.int32() // Session
  }
  const topics = response.structures(() => {
    const topic = isById ? names.get(response.uuid())! : response.string()
    return response.structures(() => {
      const [partition, errorCode] = [response.int32(), response.int16()]
      const [highWatermark, stableEnd] = [response.int64(), response.int64()]
      const start = version >= SINCE.starts ? response.int64() : -1
      const aborted = response.structures(() => ({ producerId: response.int64(), firstOffset: response.int64() }))
      if (version >= SINCE.racks) response.int32() // Preferred replica
      const end = stableEnd < 0 ? highWatermark : stableEnd
      return {
        topic,
        partition,
        errorCode,
        start,
        end,
        withheld: highWatermark - end,
        aborted,
        bytes: response.bytes(),
      }
    })
  })
  const clientSideThrottleTime = version >= SINCE.clientThrottles ? throttleMs : 0
  return { frame: response.frame, partitions: topics.flat(), isById, clientSideThrottleTime }
}

/**
 * The broker fills the response in the order of `wants`. Each partition that meets a limit ends in part of a batch,
 * which is wasted. `throttleMs` is what the last response asked for.
 */
export async function fetchFrom(
  link: Link,
  wants: readonly FetchPosition[],
  limits: FetchLimits,
  throttleMs: number,
): Promise<FetchResponse> {
  const isById = wants.every(({ leader }) => leader.topicId) && (await link.offers('Fetch', SINCE.ids))
  const version = isById ? SINCE.ids : await link.versionOf('Fetch', SINCE.racks)
  return link.exchange({
    api: 'Fetch',
    version,
    isFlexible: isById,
    timeoutMs: REQUEST_TIMEOUT_MS + throttleMs,
    encode: (request) => encode(request, version, wants, limits),
    decode: (response) => decode(response, version, wants),
  })
}
