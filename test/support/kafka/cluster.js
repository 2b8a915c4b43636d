// How tests and benchmarks get a Kafka cluster.
import { randomBytes } from 'node:crypto'
import kafkajs from 'kafkajs'
import '#src/sources/kafka/wire/kafkajs.js'
import { eventually } from '../cli.js'
import { startStandInProcess } from './stand-in-process.js'
import { KafkaStandIn } from './stand-in.js'

const { Kafka, logLevel, Partitioners } = kafkajs
/** Well under the 1 MB that Kafka takes in one batch by default. */
const SEND_BYTES = 500_000

export const uniqueName = (prefix = 'test') => `${prefix}-${randomBytes(4).toString('hex')}`

/** A client of one cluster, which deletes its topics when it closes. */
export class TestCluster {
  /** Undefined on a real cluster. */
  standIn
  #producer
  #created = new Set()
  #settings

  /** `client` adds to kafkajs's settings. */
  static async connect(brokers, client) {
    const cluster = new TestCluster(brokers, client)
    await Promise.all([cluster.admin.connect(), cluster.#producer.connect()])
    return cluster
  }

  constructor(brokers, client) {
    this.brokers = brokers
    this.#settings = client
    this.#makeClient(brokers)
  }

  #makeClient(brokers) {
    const retry = { initialRetryTime: 50, maxRetryTime: 1000, retries: 30 }
    this.client = new Kafka({
      brokers,
      logLevel: logLevel.NOTHING,
      connectionTimeout: 30_000,
      retry,
      ...this.#settings,
    })
    this.admin = this.client.admin()
    this.#producer = this.newProducer()
  }

  /** Forgets what it knew of the cluster, and asks this broker. */
  async reconnect(address) {
    for (const former of [this.admin, this.#producer]) void former.disconnect()
    this.#makeClient([address])
    await Promise.all([this.admin.connect(), this.#producer.connect()])
  }

  newProducer(settings) {
    return this.client.producer({ createPartitioner: Partitioners.DefaultPartitioner, ...settings })
  }

  /** A connector's `source`. */
  source(topics, settings) {
    return { type: 'kafka', brokers: this.brokers, topics: topics && [topics].flat(), ...settings }
  }

  /** Returns its name, which by default is unique and ends in `.t`, so that its table is `dbo.t`. */
  async createTopic({ name = `${uniqueName()}.t`, partitions = 1, configEntries, replicas } = {}) {
    const layout = replicas ? { replicaAssignment: [{ partition: 0, replicas }] } : { numPartitions: partitions }
    const topics = [{ topic: name, ...layout, configEntries }]
    // A topic that was just deleted lingers for a moment.
    await eventually(`topic ${name}`, () => this.admin.createTopics({ topics, waitForLeaders: false }))
    await this.#awaitPartitions(name, partitions)
    this.#created.add(name)
    return name
  }

  async addPartitions(topic, count) {
    await this.admin.createPartitions({ topicPartitions: [{ topic, count }] })
    await this.#awaitPartitions(topic, count)
    // kafkajs would go on with the partitions that it knew.
    await this.#producer.disconnect()
    await (this.#producer = this.newProducer()).connect()
  }

  async deleteTopic(topic) {
    this.#created.delete(topic)
    await this.admin.deleteTopics({ topics: [topic], timeout: 30_000 })
  }

  async deleteRecordsBefore(topic, offset, partition = 0) {
    // kafkajs would not look the topic up.
    await this.admin.fetchTopicOffsets(topic)
    await this.admin.deleteTopicRecords({ topic, partitions: [{ partition, offset: String(offset) }] })
  }

  /** Takes any iterable of `{ key, value, partition, timestampMs, headers }`. With no partition, the key decides. */
  async produce(topic, records, { compression, producer = this.#producer, batchBytes = SEND_BYTES } = {}) {
    let [messages, bytes] = [[], 0]
    for (const { key = null, value = null, partition, timestampMs, headers } of records) {
      messages.push({ key, value, partition, headers, timestamp: timestampMs })
      if ((bytes += 20 + (key?.length ?? 0) + (value?.length ?? 0)) < batchBytes) continue
      await producer.send({ topic, messages, compression })
      ;[messages, bytes] = [[], 0]
    }
    if (messages.length) await producer.send({ topic, messages, compression })
  }

  /** The group's committed offset for each partition, or -1. */
  async committed(groupId, topic) {
    const [{ partitions }] = await this.admin.fetchOffsets({ groupId, topics: [topic] })
    return partitions.sort((a, b) => a.partition - b.partition).map(({ offset }) => Number(offset))
  }

  /** Each member's partitions by topic, or undefined while the group rebalances. */
  async shares(groupId) {
    const [{ state, members }] = (await this.admin.describeGroups([groupId])).groups
    if (members.length && state !== 'Stable') return undefined
    return members.map(
      ({ memberAssignment }) => kafkajs.AssignerProtocol.MemberAssignment.decode(memberAssignment).assignment,
    )
  }

  async close() {
    if (!this.standIn && this.#created.size)
      await this.admin.deleteTopics({ topics: [...this.#created], timeout: 30_000 })
    await Promise.all([this.admin.disconnect(), this.#producer.disconnect()])
    await (this.standIn?.close ? this.standIn.close() : this.standIn?.stop())
  }

  async #awaitPartitions(topic, count) {
    const described = () => this.admin.fetchTopicMetadata({ topics: [topic] }).catch(() => {})
    await eventually(`partitions of ${topic}`, async () => (await described())?.topics[0].partitions.length === count)
    // A real broker lists partitions before it leads them, and kafkajs would then send the others' records twice.
    if (!this.standIn)
      await eventually(`leaders of ${topic}`, () => this.admin.fetchTopicOffsets(topic).catch(() => {}))
  }
}

/** Always the stand-in, for what a real cluster cannot be made to do. Options: `ownProcess`, `client`, and its own. */
export async function startStandIn({ ownProcess, client, ...options } = {}) {
  const standIn = await (ownProcess ? startStandInProcess(options) : KafkaStandIn.start(options))
  return Object.assign(await TestCluster.connect(standIn.brokers, client), { standIn })
}

/** The cluster at KAFKA_BROKERS if that is set, else the stand-in. */
export function startKafka(options) {
  const { KAFKA_BROKERS } = process.env
  return KAFKA_BROKERS ? TestCluster.connect(KAFKA_BROKERS.split(',')) : startStandIn(options)
}
