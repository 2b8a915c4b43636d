import type { Producer } from 'kafkajs'
import { SchemaRegistry } from '../changes/schemas/schema-registry.js'
import type { KafkaConnectionSettings, KafkaSourceSettings } from '../config/kafka.js'
import type { Check, Warning } from '../core/checks.js'
import { messageOf } from '../core/errors.js'
import type { RecordLog, Source } from '../core/source.js'
import { Cluster, type ClusterSettings } from '../sources/kafka/cluster.js'
import { KafkaLog } from '../sources/kafka/kafka-log.js'
import { kafkaSource } from '../sources/kafka/kafka-source.js'
import { requireTopics, type TopicChoice, topicChoice } from '../sources/kafka/topic-choice.js'
import { CLIENT_ID, CONNECT_TIMEOUT_MS, REQUEST_TIMEOUT_MS } from '../sources/kafka/wire/kafkajs.js'
import type { Address } from '../sources/kafka/wire/link.js'
import type { Access } from './access.js'
import { kafkaSecurity } from './kafka-security.js'
import { targetOf } from './load-target.js'

/** Members join again without waiting for their loads, so a rebalance need not wait long for one that has died. */
const REBALANCE_TIMEOUT_MS = 3000
const EVENT_HUBS_HOST = /\.servicebus\./

function clusterSettings(
  access: Access,
  settings: KafkaConnectionSettings & Partial<Pick<KafkaSourceSettings, 'topics' | 'deleteRetention'>>,
): ClusterSettings {
  const { brokers, topics, deleteRetention: deleteRetentionMs } = settings
  return { brokers, topics, deleteRetentionMs, security: () => kafkaSecurity(access, settings) }
}

function choiceOf({ connector }: Access, settings: KafkaSourceSettings): TopicChoice {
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
  return new KafkaLog(
    new Cluster(clusterSettings(access, settings), access.context),
    choiceOf(access, settings),
    access.context,
  )
}

async function withCluster<T>(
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

async function checkBrokers(cluster: Cluster, { brokers }: KafkaConnectionSettings): Promise<string | Warning> {
  async function reach(address: Address): Promise<string> {
    const link = cluster.link(address, 'control')
    await link.versionOf('Fetch')
    return link.name
  }
  // One that is listed and has left the cluster is no obstacle, but is better known now.
  const listed = Promise.allSettled(brokers.map(reach))
  const reached = `reached ${(await Promise.all([...cluster.brokers.values()].map(reach))).join(', ')}`
  const failure = (await listed).find((each) => each.status === 'rejected')
  return failure ? { warning: `${reached}. ${messageOf(failure.reason)}` } : reached
}

async function checkTopics(cluster: Cluster, choice: TopicChoice): Promise<string> {
  const log = new KafkaLog(cluster, choice)
  const topics = requireTopics(choice, await log.topics())
  for (const topic of topics) {
    // Only a fetch shows the right to read.
    const { partition, start } = (await log.ranges(topic))[0]!
    for await (const _ of log.scan(topic, partition, start, start + 1));
  }
  return `can read ${topics.length === 1 ? topics[0] : `${topics.length} topics`}`
}

async function checkGroup(cluster: Cluster, groupId: string): Promise<string> {
  await cluster.askAny((link) => link.send('GroupCoordinator', { groupId, coordinatorType: 0 }))
  return `found the coordinator of ${groupId}`
}

export async function kafkaChecks(access: Access, settings: KafkaSourceSettings): Promise<Check[]> {
  const { connector, context, readSecret } = access
  const cluster = clusterSettings(access, settings)
  const checks: Check[] = [
    { name: 'Kafka brokers', run: () => withCluster(access, cluster, (each) => checkBrokers(each, settings)) },
    {
      name: 'Kafka topics',
      run: () => withCluster(access, cluster, (each) => checkTopics(each, choiceOf(access, settings))),
    },
    { name: 'Kafka group', run: () => withCluster(access, cluster, (each) => checkGroup(each, connector.name)) },
  ]
  const { schemaRegistry } = settings
  if (schemaRegistry) {
    const registry = new SchemaRegistry(schemaRegistry, readSecret, context)
    checks.push({ name: 'Schema registry', run: () => registry.probe().then(() => 'answered') })
  }
  return checks
}
