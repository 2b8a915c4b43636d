import { SchemaRegistry } from '../../changes/schemas/schema-registry.js'
import type { KafkaConnectionSettings, KafkaSourceSettings } from '../../config/kafka.js'
import type { Access } from '../../connector/access.js'
import { choiceOf, clusterSettings, withCluster } from '../../connector/kafka.js'
import type { Check, Warning } from '../../core/checks.js'
import { messageOf } from '../../core/errors.js'
import { Cluster } from '../../sources/kafka/cluster.js'
import { KafkaLog } from '../../sources/kafka/kafka-log.js'
import { requireTopics, type TopicChoice } from '../../sources/kafka/topic-choice.js'
import type { Address } from '../../sources/kafka/wire/link.js'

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
