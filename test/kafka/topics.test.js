import assert from 'node:assert/strict'
import { after, test } from 'node:test'
import { runOnce, servicesIn } from '../support/in-process.js'
import { startKafka, startStandIn, uniqueName } from '../support/kafka/cluster.js'
import { BRISK, countRows, inserts, startConnector } from '../support/kafka/running.js'
import { scratch } from '../support/scratch.js'

const kafka = await startKafka()
after(() => kafka.close())

async function filled(name, records = inserts(0, 3), cluster = kafka) {
  await cluster.produce(await cluster.createTopic({ name }), records)
  return name
}

test('a pattern matches whole names, and picks up new topics and partitions without a restart', async (t) => {
  const [folder, prefix] = [scratch(), uniqueName()]
  const connector = startConnector(t, folder, {
    source: kafka.source(undefined, { topicPattern: `${prefix}\\.[a-z]+`, ...BRISK }),
  })
  await connector.until('a join', () => connector.seen.rebalanced.length)
  assert.match(connector.seen.warnings.join(), /No topic matches/)
  await filled(`x${prefix}.before`)
  await filled(`${prefix}.after2`)
  await filled(`${prefix}.notes`, [{ value: '{"ts_ms":1767225600000}' }])
  const topic = await filled(`${prefix}.a`)
  await connector.hasApplied(3, 'dbo.a')
  await filled(`${prefix}.b`)
  await kafka.addPartitions(topic, 3)
  await kafka.produce(
    topic,
    inserts(3, 9).map((record, index) => ({ ...record, partition: index % 3 })),
  )
  await connector.hasApplied(12)
  assert.deepEqual([...(await connector.stop()).stopped], [])
  const counts = []
  for (const table of ['a', 'b', 'before', 'after2', 'notes']) counts.push(await countRows(folder, table))
  assert.deepEqual(counts, [9, 3, 0, 0, 0])
})

test('no pattern takes internal topics', async (t) => {
  const fake = await startStandIn()
  t.after(() => fake.close())
  for (const name of ['_schemas', '__debezium-heartbeat.shop', '_confluent-metrics', 'shop.t'])
    await fake.createTopic({ name })
  const log = await servicesIn(scratch(), { source: fake.source(undefined, { topicPattern: '.*' }) }).recordLog()
  assert.deepEqual(await log.topics(), ['shop.t'])
  await log.close()
})

test('a missing topic is waited for, by name, and not created; the others load meanwhile', async (t) => {
  const [late, other] = [`${uniqueName()}.t`, await filled(`${uniqueName()}.other`)]
  const connector = startConnector(t, scratch(), { source: kafka.source([late, other], BRISK) }, { once: true })
  await connector.hasApplied(3, 'dbo.other')
  assert.ok(connector.seen.warnings.some((warning) => warning.includes(`Topic ${late} does not exist`)))
  assert.ok(!(await kafka.admin.listTopics()).includes(late))
  await kafka.createTopic({ name: late })
  assert.deepEqual([...(await connector.done).stopped], [])
})

test('--once gives up on a topic that stays missing', async () => {
  const running = runOnce(scratch(), { source: kafka.source(uniqueName()) }, { patienceMs: 200 })
  await assert.rejects(running, /Topic test-\w+ does not exist\..* Gave up/)
})

test('--once ends on an empty topic, and on a pattern that matches nothing', async () => {
  const sources = [
    kafka.source(await kafka.createTopic({ partitions: 2 })),
    kafka.source(undefined, { topicPattern: uniqueName() }),
  ]
  for (const source of sources)
    assert.deepEqual(await runOnce(scratch(), { source }), { applied: 0, deadLetters: 0, stopped: new Map() })
})

test('a topic that names no table, or may not be read, stops alone', async (t) => {
  const fake = await startStandIn()
  t.after(() => fake.close())
  const topics = [`shop.${'x'.repeat(200)}`, 'shop.secret', 'shop.t']
  for (const topic of topics) await filled(topic, inserts(0, 3), fake)
  fake.standIn.forbidden.add('shop.secret')
  for (const [source, topic, code] of [
    [fake.source(undefined, { topicPattern: 'shop.*' }), topics[0], 'USAGE'],
    [fake.source(topics.slice(1)), topics[1], 'FORBIDDEN'],
  ]) {
    const { applied, stopped } = await runOnce(scratch(), { source })
    assert.deepEqual([applied, [...stopped.keys()], stopped.get(topic).code], [3, [topic], code])
  }
})

test('a quiet topic loads at the next tick, and its range is reported while nothing arrives', async (t) => {
  const topic = await filled(`${uniqueName()}.t`)
  const connector = startConnector(t, scratch(), { source: kafka.source(topic, BRISK) })
  await connector.hasApplied(3)
  await kafka.produce(topic, inserts(3, 4))
  await connector.hasApplied(4)
  connector.seen.logRange.length = 0
  await connector.until('more ranges', () => connector.seen.logRange.length > 2)
  assert.deepEqual(connector.seen.logRange.at(-1), { topic, partition: 0, start: 0, end: 4, mirrored: 4 })
})

for (const [source, message] of [
  [{ topics: ['a'], topicPattern: 'a' }, /either topics or topicPattern/],
  [{}, /either topics or topicPattern/],
  [{ topicPattern: 'shop.(' }, /topicPattern.*regular expression/],
  [{ topics: ['shop.*'] }, /topics.*letters, digits/],
  [{ topics: ['a'], brokers: ['SASL_SSL://host:9093'] }, /brokers.*host:port/],
  [{ topics: ['a'], sasl: { mechanism: 'plain', username: 'a' } }, /username and password/],
  [{ topics: ['a'], sasl: { mechanism: 'gssapi' } }, /mechanism.*scram-sha-512/],
  [{ topics: ['a'], tls: { cert: 'a.pem' } }, /cert and key together/],
  [{ topics: ['a'], tls: { caFile: 'a.pem' } }, /caFile/],
]) {
  test(`the settings ${JSON.stringify(source)} are refused`, () => {
    assert.throws(() => servicesIn(scratch(), { source: kafka.source(undefined, source) }), message)
  })
}

test('brokers may be one text, as Kafka tools write them', () => {
  const { connector } = servicesIn(scratch(), { source: kafka.source('a', { brokers: 'a.example:9092, [::1]:9093' }) })
  assert.deepEqual(connector.source.brokers, [
    { host: 'a.example', port: 9092 },
    { host: '::1', port: 9093 },
  ])
})
