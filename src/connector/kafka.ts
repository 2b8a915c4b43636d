import type { Producer } from 'kafkajs'
import type { KafkaConnectionSettings, KafkaSourceSettings } from '../config/kafka.js'
import type { RecordLog, Source } from '../core/source.js'
import { Cluster, type ClusterSettings } from '../sources/kafka/cluster.js'
import { KafkaLog } from '../sources/kafka/kafka-log.js'
import { kafkaSource } from '../sources/kafka/kafka-source.js'
import { type TopicChoice, topicChoice } from '../sources/kafka/topic-choice.js'
import { CLIENT_ID, CONNECT_TIMEOUT_MS, REQUEST_TIMEOUT_MS } from '../sources/kafka/wire/kafkajs.js'
import type { Access } from './access.js'
import { kafkaSecurity } from './kafka-security.js'
import { targetOf } from './load-target.js'

/** Members join again without waiting for their loads, so a rebalance need not wait long for one that has died. */
const REBALANCE_TIMEOUT_MS = 3000
const EVENT_HUBS_HOST = /\.servicebus\./

export function clusterSettings(
  access: Access,
  settings: KafkaConnectionSettings & Partial<Pick<KafkaSourceSettings, 'topics' | 'deleteRetention'>>,
): ClusterSettings {
  const { brokers, topics, deleteRetention: deleteRetentionMs } = settings
  return { brokers, topics, deleteRetentionMs, security: () => kafkaSecurity(access, settings) }
}

export function choiceOf({ connector }: Access, settings: KafkaSourceSettings): TopicChoice {
  return topicChoice(settings, Object.keys(connector.tables))
}

export async function openKafkaSource(access: Access, settings: KafkaSourceSettings): Promise<Source> {
  const { brokers, sessionTimeout: sessionTimeoutMs, refreshEvery: refreshMs } = settings
  // Event Hubs asks for a rebalance timeout longer than the session's.
  const rebalanceTimeoutMs = REBALANCE_TIMEOUT_MS + (EVENT_HUBS_HOST.test(brokers[0]!.host) ? sessionTimeoutMs : 0)
  const group = {
    groupId: access.connector.name,
    sessionTimeoutMs,
    rebalanceTimeoutMs,
    targetOf: (topic: string) => targetOf(access.connector, topic),
  }
  const cluster = clusterSettings(access, settings)
  return kafkaSource({ cluster, group, choice: choiceOf(access, settings), refreshMs }, access.context)
}

export async function openKafkaLog(access: Access, settings: KafkaSourceSettings): Promise<RecordLog> {
  const cluster = new Cluster(clusterSettings(access, settings), access.context)
  return new KafkaLog(cluster, choiceOf(access, settings), access.context)
}

export async function withCluster<T>(
  { context }: Access,
  settings: ClusterSettings,
  work: (cluster: Cluster) => Promise<T>,
): Promise<T> {
  const cluster = new Cluster(settings, context)
  try {
    await cluster.refresh()
    return await work(cluster)
  } finally {
    cluster.close()
  }
}

/** Connected, in one attempt. Its sends keep their order, and create no topic unless the broker is set to. */
export async function openKafkaProducer(access: Access, settings: KafkaConnectionSettings): Promise<Producer> {
  // Our own connection says clearly what is wrong, where kafkajs's would only run out of retries.
  await withCluster(access, { ...clusterSettings(access, settings), topics: undefined }, async () => {})
  const { Kafka, logLevel, Partitioners } = (await import('kafkajs')).default
  const producer = new Kafka({
    ...(await kafkaSecurity(access, settings)),
    brokers: settings.brokers.map(({ host, port }) => `${host}:${port}`),
    clientId: CLIENT_ID,
    connectionTimeout: CONNECT_TIMEOUT_MS,
    requestTimeout: REQUEST_TIMEOUT_MS,
    logLevel: logLevel.NOTHING,
  }).producer({ createPartitioner: Partitioners.DefaultPartitioner, maxInFlightRequests: 1 })
  await producer.connect()
  return producer
}
