import { SyncError } from '../../../core/errors.js'
import { kafkaCodeOf, topicFailure } from './failures.js'
import type { RequestWriter, ResponseReader } from './fields.js'
import { type Address, type Link, LOOKUP_TIMEOUT_MS } from './link.js'

/** Who leads a partition, and in which life of its log. */
export interface Leadership {
  /** -1 while it has no leader. */
  nodeId: number
  /** Rises with each election. -1 before Kafka 2.1. */
  epoch: number
  /** Tells a recreated topic from the old one, since Kafka 2.8. */
  topicId: string | undefined
}

/** The cluster as one broker sees it. */
export interface ClusterView {
  brokers: Map<number, Address>
  /** The leadership of each partition, by topic, or why the topic is not described. Internal topics are left out. */
  topics: Map<string, Leadership[] | SyncError>
}

const SINCE = { clusterId: 2, throttle: 3, notCreating: 4, offline: 5, epochs: 7, rights: 8, flexible: 9, ids: 10 }

function encode(request: RequestWriter, version: number, topics: readonly string[] | undefined): void {
  // In older versions, asking about a topic could create it.
  request.structures(version >= SINCE.notCreating ? topics : undefined, (topic) => {
    if (version >= SINCE.ids) request.uuid(undefined)
    request.string(topic)
  })
  if (version >= SINCE.notCreating) request.encoder.writeInt8(0)
  if (version >= SINCE.rights) request.encoder.writeInt8(0).writeInt8(0)
}

function decodeTopic(response: ResponseReader, version: number, { topics }: ClusterView): void {
  const [errorCode, topic] = [response.int16(), response.string()]
  const topicId = version >= SINCE.ids ? response.uuid() : undefined
  const isInternal = response.int8()
  const partitions: Leadership[] = []
  response.structures(() => {
    response.int16() // Its error says no more than that it has no leader.
    const [partition, nodeId] = [response.int32(), response.int32()]
    partitions[partition] = { nodeId, epoch: version >= SINCE.epochs ? response.int32() : -1, topicId }
    response.skipInt32s() // Replicas
    response.skipInt32s() // Those in sync
    if (version >= SINCE.offline) response.skipInt32s()
  })
  if (version >= SINCE.rights) response.int32()
  const failure = errorCode ? topicFailure(topic, errorCode) : undefined
  if (isInternal || (failure && kafkaCodeOf(failure) === 'UNKNOWN_TOPIC_OR_PARTITION')) return
  topics.set(topic, failure ?? partitions)
}

function decode(response: ResponseReader, version: number): ClusterView {
  const view: ClusterView = { brokers: new Map(), topics: new Map() }
  if (version >= SINCE.throttle) response.int32()
  response.structures(() => {
    view.brokers.set(response.int32(), { host: response.string(), port: response.int32() })
    response.string() // Rack
  })
  if (version >= SINCE.clusterId) response.string()
  response.int32() // Controller
  response.structures(() => decodeTopic(response, version, view))
  return view
}

/** With no `topics`, describes all. */
export async function viewFrom(link: Link, topics: readonly string[] | undefined): Promise<ClusterView> {
  const version = await link.versionOf('Metadata', SINCE.ids)
  const view = await link.exchange({
    api: 'Metadata',
    version,
    isFlexible: version >= SINCE.flexible,
    timeoutMs: LOOKUP_TIMEOUT_MS,
    encode: (request) => encode(request, version, topics),
    decode: (response) => decode(response, version),
  })
  if (!view.brokers.size) throw new SyncError('UNAVAILABLE', `Kafka at ${link.name} is still starting.`)
  return view
}
