import { asSyncError, SyncError } from '../../core/errors.js'
import type { PartitionRange } from '../../core/source.js'
import type { Cluster } from './cluster.js'
import { topicFailure } from './wire/failures.js'
import { READ_COMMITTED, READ_UNCOMMITTED } from './wire/fetch.js'
import { type Link, LOOKUP_TIMEOUT_MS } from './wire/link.js'

/** A failure for one topic is that topic's alone. */
type ByTopic<T> = Map<string, T | SyncError>

interface OffsetsReply {
  responses: { topic: string; partitions: { partition: number; errorCode: number; offset: string }[] }[]
}

const [EARLIEST, LATEST] = [-2, -1]

/** Each partition's first offset at or after a time, or -1 if it has none. */
export async function offsetsAt(
  cluster: Cluster,
  topics: readonly string[],
  timestamp: number,
  isolationLevel = READ_COMMITTED,
): Promise<ByTopic<number[]>> {
  const found: ByTopic<number[]> = new Map()
  const asks = new Map<Link, Map<string, object[]>>()
  for (const topic of topics) {
    const places = cluster.partitionsOf(topic)
    found.set(topic, places.length ? [] : cluster.whyNoLeader({ topic, partition: 0 }))
    try {
      for (const place of places) {
        const link = cluster.leaderLink(place, 'control')
        const ask = asks.get(link) ?? new Map<string, object[]>()
        asks.set(link, ask.set(topic, [...(ask.get(topic) ?? []), { partition: place.partition, timestamp }]))
      }
    } catch (error) {
      found.set(topic, asSyncError(error))
    }
  }

  // A search by time may have to read from remote storage.
  const options = { lenient: true, timeoutMs: timestamp < 0 ? LOOKUP_TIMEOUT_MS : undefined }
  async function askLeader([link, ask]: [Link, Map<string, object[]>]): Promise<void> {
    const request = { isolationLevel, topics: [...ask].map(([topic, partitions]) => ({ topic, partitions })) }
    try {
      const { responses } = await link.send<OffsetsReply>('ListOffsets', request, options)
      for (const { topic, partitions } of responses) {
        for (const { partition, errorCode, offset } of partitions) {
          const offsets = found.get(topic)
          if (errorCode) found.set(topic, topicFailure(topic, errorCode))
          else if (Array.isArray(offsets)) offsets[partition] = Number(offset)
        }
      }
    } catch (error) {
      for (const topic of ask.keys()) found.set(topic, asSyncError(error))
    }
  }
  await Promise.all([...asks].map(askLeader))
  return found
}

export async function rangesOf(cluster: Cluster, topics: readonly string[]): Promise<ByTopic<PartitionRange[]>> {
  // A broker answers in order, so a record that arrives between the last two does not pass for withheld.
  const answers = await Promise.all([
    offsetsAt(cluster, topics, EARLIEST),
    offsetsAt(cluster, topics, LATEST, READ_UNCOMMITTED),
    offsetsAt(cluster, topics, LATEST),
  ])
  function rangesOfTopic(topic: string): PartitionRange[] | SyncError {
    const lists = answers.map((answer) => answer.get(topic)!)
    const failure = lists.find((list) => list instanceof SyncError)
    if (failure) return failure
    const [starts, highWatermarks, ends] = lists as [number[], number[], number[]]
    return starts.map((start, partition) => {
      const end = Math.max(start, ends[partition]!)
      const withheld = highWatermarks[partition]! - end
      return { partition, start, end, ...(withheld > 0 && { withheld }) }
    })
  }
  return new Map(topics.map((topic) => [topic, rangesOfTopic(topic)]))
}
