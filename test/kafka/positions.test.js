import assert from 'node:assert/strict'
import { after, test } from 'node:test'
import { TopicReader } from '#src/sources/kafka/topic-reader.js'
import { runOnce, sqlIn } from '../support/in-process.js'
import { encodeBatch } from '../support/kafka/batches.js'
import { startKafka, startStandIn, uniqueName } from '../support/kafka/cluster.js'
import { BRISK, countRows, inserts, loadGate, startConnector } from '../support/kafka/running.js'
import { scratch } from '../support/scratch.js'

const kafka = await startKafka()
after(() => kafka.close())

const codesOf = ({ stopped }) => [...stopped].map(([table, { code }]) => [table, code])

/** Tables `t` and `other`, loaded up to offset 10. */
async function loadedPair(cluster = kafka) {
  const [topic, other] = [await cluster.createTopic(), await cluster.createTopic({ name: `${uniqueName()}.other` })]
  const [folder, settings] = [scratch(), { name: uniqueName(), source: cluster.source([topic, other], BRISK) }]
  for (const each of [topic, other]) await cluster.produce(each, inserts(0, 10))
  assert.equal((await runOnce(folder, settings)).applied, 20)
  return { topic, other, folder, settings }
}

async function recreate(topic, records) {
  await kafka.deleteTopic(topic)
  await kafka.createTopic({ name: topic })
  await kafka.produce(topic, records)
}

test("the checkpoint says where to read on, whatever the group's offsets say", async () => {
  const [folder, name, topic] = [scratch(), uniqueName(), await kafka.createTopic()]
  const settings = { name, source: kafka.source(topic), tableDefaults: { mode: 'append' } }
  await kafka.produce(topic, inserts(0, 3))
  await runOnce(folder, settings)
  await kafka.produce(topic, inserts(3, 10))
  await runOnce(scratch(), settings)
  assert.deepEqual(await kafka.committed(name, topic), [10])
  await runOnce(folder, settings)
  assert.deepEqual((await sqlIn(folder, 'SELECT id FROM dbo.t ORDER BY _loaded_at, _offset')).flat(), [...'0123456789'])
})

test('a new table starts where the log now starts', async () => {
  const topic = await kafka.createTopic()
  await kafka.produce(topic, inserts(0, 60))
  await kafka.deleteRecordsBefore(topic, 50)
  assert.equal((await runOnce(scratch(), { source: kafka.source(topic) })).applied, 10)
})

test('position 10 with the log starting at 50 stops that table alone', async () => {
  const { topic, other, folder, settings } = await loadedPair()
  for (const each of [topic, other]) await kafka.produce(each, inserts(10, 60))
  await kafka.deleteRecordsBefore(topic, 50)
  await kafka.deleteRecordsBefore(other, 10)
  const result = await runOnce(folder, settings)
  assert.deepEqual(codesOf(result), [['dbo.t', 'POSITION_OUT_OF_RANGE']])
  assert.match(result.stopped.get('dbo.t').message, /offset 10, but the log now starts at 50: 40 records/)
  assert.deepEqual([await countRows(folder), await countRows(folder, 'other')], [10, 60])
})

for (const [count, code] of [
  [0, 'POSITION_OUT_OF_RANGE'],
  [5, 'POSITION_OUT_OF_RANGE'],
  [10, 'TOPIC_RECREATED'],
  [15, 'TOPIC_RECREATED'],
]) {
  test(`a topic recreated with ${count} records in place of 10 stops that table alone`, async () => {
    const { topic, other, folder, settings } = await loadedPair()
    await recreate(topic, inserts(100, 100 + count))
    await kafka.produce(other, inserts(10, 12))
    assert.deepEqual(codesOf(await runOnce(folder, settings)), [['dbo.t', code]])
    assert.deepEqual([await countRows(folder), await countRows(folder, 'other')], [10, 12])
  })
}

test("a recreated topic is noticed when a transaction's marker has the last record's offset", async (t) => {
  const fake = await startStandIn()
  t.after(() => fake.close())
  const { topic, folder, settings } = await loadedPair(fake)
  fake.standIn.deleteTopic(topic)
  fake.standIn.createTopic(topic)
  const [log] = fake.standIn.topics.get(topic)
  log.append(encodeBatch(inserts(100, 109), { attributes: 0x10, producerId: 1 }))
  log.endTransaction(1, true)
  log.append(encodeBatch(inserts(109, 115)))
  assert.deepEqual(codesOf(await runOnce(folder, settings)), [['dbo.t', 'TOPIC_RECREATED']])
})

test('a topic recreated under a running connector stops that table alone', async (t) => {
  const { topic, other, folder, settings } = await loadedPair()
  const connector = startConnector(t, folder, settings)
  await kafka.produce(topic, inserts(10, 12))
  await connector.hasApplied(2)
  await recreate(topic, inserts(100, 130))
  await connector.until('the stop', () => connector.seen.stopped.length)
  await kafka.produce(other, inserts(10, 13))
  await connector.hasApplied(3, 'dbo.other')
  assert.deepEqual(
    codesOf(await connector.stop()).map(([table]) => table),
    ['dbo.t'],
  )
  assert.equal(await countRows(folder), 12)
})

test('a position that falls into doubt just after it was verified is verified again, and the table loads', async (t) => {
  const [folder, topic, { verify }] = [scratch(), await kafka.createTopic(), TopicReader.prototype]
  let verified = 0
  t.mock.method(TopicReader.prototype, 'verify', async function (bookmarks) {
    await verify.call(this, bookmarks)
    if (++verified === 1) this.recheck()
  })
  await kafka.produce(topic, inserts(0, 10))
  const connector = startConnector(t, folder, { source: kafka.source(topic, BRISK) })
  await connector.hasApplied(10)
  await connector.stop()
  assert.deepEqual([verified, await countRows(folder)], [2, 10])
})

for (const [event, code, meanwhile] of [
  ['is recreated', 'TOPIC_RECREATED', (topic) => recreate(topic, inserts(100, 200))],
  [
    'loses unread records',
    'POSITION_OUT_OF_RANGE',
    async (topic) => {
      await kafka.produce(topic, inserts(100, 200))
      await kafka.deleteRecordsBefore(topic, 50)
    },
  ],
]) {
  test(`a topic that ${event} while the connector has paused is a stop, after what was read has loaded`, async (t) => {
    const [folder, topic, gate] = [scratch(), await kafka.createTopic(), loadGate()]
    await kafka.produce(topic, inserts(0, 10))
    // It does not look at the topic list meanwhile, so only the records can tell.
    const source = kafka.source(topic, { refreshEvery: '1h' })
    const connector = startConnector(t, folder, { source, batch: { maxRecords: 5 } }, { gate })
    await connector.until('a held load', () => gate.held)
    // Outlasts the fetch that went out before the pause.
    await new Promise((resolve) => setTimeout(resolve, 700))
    await meanwhile(topic)
    gate.open()
    await connector.until('the stop', () => connector.seen.stopped.length)
    assert.deepEqual(codesOf(await connector.stop()), [['dbo.t', code]])
    assert.equal(await countRows(folder), 10)
  })
}

test('what was read from a topic still loads when the topic is deleted', async (t) => {
  const [folder, topic] = [scratch(), await kafka.createTopic()]
  await kafka.produce(topic, inserts(0, 3))
  const connector = startConnector(t, folder, { source: kafka.source(topic, BRISK), batch: { every: '1d' } })
  await connector.hasApplied(3)
  await kafka.produce(topic, inserts(3, 5))
  await connector.until('the new records', () => connector.seen.logRange.filter(({ end }) => end === 5).length > 5)
  await kafka.deleteTopic(topic)
  await connector.hasApplied(5)
  assert.equal(await countRows(folder), 5)
})
