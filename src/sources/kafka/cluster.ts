import { asSyncError, isTransient, SyncError } from '../../core/errors.js'
import type { PartitionRange } from '../../core/source.js'
import { missingTopic } from './topic-choice.js'
import { kafkaCodeOf, topicFailure } from './wire/failures.js'
import { type Place, READ_COMMITTED } from './wire/fetch.js'
import { type Address, Link, type OpenSocket, type SecuritySource } from './wire/link.js'
import { threadedSocket } from './wire/socket-thread.js'

export interface ClusterSettings {
  brokers: readonly Address[]
  security: SecuritySource
  /** The topics to describe; by default, all. */
  topics?: readonly string[]
}

/** A broker answers a connection's requests in order, so each kind that may wait has a connection of its own. */
export type Purpose = 'control' | 'fetch' | 'scan'

interface MetadataReply {
  brokers: ({ nodeId: number } & Address)[]
  topicMetadata: {
    topic: string
    topicErrorCode: number
    isInternal: boolean
    partitionMetadata: { partitionId: number; leader: number }[]
  }[]
}

interface OffsetsReply {
  responses: { topic: string; partitions: { partition: number; errorCode: number; offset: string }[] }[]
}

const [EARLIEST, LATEST] = [-2, -1]
/** Before this version, asking about a topic could create it. */
const METADATA_WITHOUT_CREATING = 4

/** The brokers, and who leads what. Methods make one attempt, and a failure for one topic is that topic's alone. */
export class Cluster {
  /** The leader of each partition, by topic, or why the topic is not described. Internal topics are left out. */
  topics = new Map<string, number[] | SyncError>()
  brokers = new Map<number, Address>()
  readonly #settings: ClusterSettings
  readonly #links = new Map<string, Link>()
  #preferred: Address | undefined
  #refreshing: Promise<void> | undefined
  #isClosed = false

  constructor(settings: ClusterSettings) {
    this.#settings = settings
  }

  /** A connection that the caller closes. */
  newLink(address: Address, openSocket?: OpenSocket): Link {
    return new Link(address, this.#settings.security, openSocket)
  }

  link({ host, port }: Address, purpose: Purpose): Link {
    const id = `${purpose} ${host}:${port}`
    const openSocket = purpose === 'control' ? undefined : threadedSocket
    if (!this.#links.has(id)) this.#links.set(id, this.newLink({ host, port }, openSocket))
    if (this.#isClosed) this.#links.get(id)!.close()
    return this.#links.get(id)!
  }

  /** Tries each broker in turn, starting with the one that last answered. */
  async askAny<T>(ask: (link: Link) => Promise<T>): Promise<T> {
    const addresses = [this.#preferred ?? [], this.#settings.brokers, [...this.brokers.values()]].flat()
    let failure: unknown
    for (const link of new Set(addresses.map((address) => this.link(address, 'control')))) {
      try {
        const answer = await ask(link)
        this.#preferred = link.address
        return answer
      } catch (error) {
        if (!isTransient(error) || kafkaCodeOf(error)) throw error
        failure ??= error
      }
    }
    throw failure
  }

  refresh(): Promise<void> {
    return (this.#refreshing ??= this.askAny((link) => this.#describe(link)).finally(() => {
      this.#refreshing = undefined
    }))
  }

  partitionsOf(topic: string): Place[] {
    const leaders = this.topics.get(topic)
    return Array.isArray(leaders) ? leaders.map((_, partition) => ({ topic, partition })) : []
  }

  leaderOf({ topic, partition }: Place): number | undefined {
    const leaders = this.topics.get(topic)
    const leader = Array.isArray(leaders) ? leaders[partition] : undefined
    return leader !== undefined && this.brokers.has(leader) ? leader : undefined
  }

  leaderLink(place: Place, purpose: Purpose): Link {
    const leader = this.leaderOf(place)
    if (leader !== undefined) return this.link(this.brokers.get(leader)!, purpose)
    throw this.#whyNoLeader(place)
  }

  /** For each topic, its partitions' ranges or why they are not known. */
  async ranges(topics: readonly string[]): Promise<Map<string, PartitionRange[] | SyncError>> {
    const [starts, ends] = await Promise.all([this.offsetsAt(topics, EARLIEST), this.offsetsAt(topics, LATEST)])
    return new Map(
      topics.map((topic): [string, PartitionRange[] | SyncError] => {
        const [first, last] = [starts.get(topic)!, ends.get(topic)!]
        if (first instanceof SyncError) return [topic, first]
        if (last instanceof SyncError) return [topic, last]
        return [topic, first.map((start, partition) => ({ partition, start, end: Math.max(start, last[partition]!) }))]
      }),
    )
  }

  /** For each topic, each partition's first offset at or after a time (-1 if it has none), or why that is not known. */
  async offsetsAt(topics: readonly string[], timestamp: number): Promise<Map<string, number[] | SyncError>> {
    const found = new Map<string, number[] | SyncError>()
    const asks = new Map<Link, Map<string, object[]>>()
    for (const topic of topics) {
      const places = this.partitionsOf(topic)
      found.set(topic, places.length ? [] : this.#whyNoLeader({ topic, partition: 0 }))
      try {
        for (const place of places) {
          const link = this.leaderLink(place, 'control')
          const ask = asks.get(link) ?? new Map<string, object[]>()
          asks.set(link, ask.set(topic, [...(ask.get(topic) ?? []), { partition: place.partition, timestamp }]))
        }
      } catch (error) {
        found.set(topic, asSyncError(error))
      }
    }
    await Promise.all([...asks].map(([link, ask]) => this.#listOffsets(link, ask, found)))
    return found
  }

  close(): void {
    this.#isClosed = true
    for (const link of this.#links.values()) link.close()
  }

  async #listOffsets(link: Link, ask: Map<string, object[]>, found: Map<string, number[] | SyncError>): Promise<void> {
    const topics = [...ask].map(([topic, partitions]) => ({ topic, partitions }))
    try {
      const request = { isolationLevel: READ_COMMITTED, topics }
      const { responses } = await link.send<OffsetsReply>('ListOffsets', request, { lenient: true })
      for (const { topic, partitions } of responses) {
        for (const { partition, errorCode, offset } of partitions) {
          const offsets = found.get(topic)
          if (errorCode) found.set(topic, topicFailure(topic, errorCode))
          else if (Array.isArray(offsets)) offsets[partition] = Number(offset)
        }
      }
    } catch (error) {
      for (const { topic } of topics) found.set(topic, asSyncError(error))
    }
  }

  #whyNoLeader({ topic, partition }: Place): SyncError {
    const leaders = this.topics.get(topic) ?? missingTopic(topic)
    if (leaders instanceof SyncError) return leaders
    return new SyncError('UNAVAILABLE', `Partition ${partition} of ${topic} has no leader. Check Kafka's brokers.`)
  }

  async #describe(link: Link): Promise<void> {
    const mayName = (await link.versionOf('Metadata')) >= METADATA_WITHOUT_CREATING
    const request = { topics: (mayName && this.#settings.topics) || [], allowAutoTopicCreation: false }
    const { brokers, topicMetadata } = await link.send<MetadataReply>('Metadata', request, { lenient: true })
    if (!brokers.length) throw new SyncError('UNAVAILABLE', `Kafka at ${link.name} is still starting.`)
    this.brokers = new Map(brokers.map(({ nodeId, host, port }) => [nodeId, { host, port }]))
    this.topics = new Map()
    for (const { topic, topicErrorCode, isInternal, partitionMetadata } of topicMetadata) {
      const failure = topicErrorCode ? topicFailure(topic, topicErrorCode) : undefined
      if (isInternal || (failure && kafkaCodeOf(failure) === 'UNKNOWN_TOPIC_OR_PARTITION')) continue
      const leaders = partitionMetadata.toSorted((a, b) => a.partitionId - b.partitionId).map(({ leader }) => leader)
      this.topics.set(topic, failure ?? leaders)
    }
  }
}
