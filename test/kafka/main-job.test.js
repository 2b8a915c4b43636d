import assert from 'node:assert/strict'
import { test } from 'node:test'
import { changeStream, DECLARED_COLUMNS } from '../support/change-stream.js'
import { runOnce, servicesIn } from '../support/in-process.js'
import { startKafka, startStandIn, TestCluster, uniqueName } from '../support/kafka/cluster.js'
import { KAFKA_1_0_VERSIONS } from '../support/kafka/messages.js'
import { NO_KCAT, startMockCluster } from '../support/kafka/mock-cluster.js'
import { modelRows, warehouseRows } from '../support/model.js'
import { startRegistry } from '../support/registry.js'
import { scratch } from '../support/scratch.js'

/** Loads a seeded stream in two runs, and compares the table and the group's offsets with the model after each. */
async function checkMainJob(kafka, { format, mode = 'upsert', topic, source: more }) {
  const [folder, name] = [scratch(), uniqueName()]
  const { records, schemas } = changeStream({ seed: 7, count: 600, partitions: 4, format })
  const { url } = await startRegistry(schemas)
  topic ??= await kafka.createTopic({ partitions: 4 })
  const tables = { [topic]: { mode, ...(format === 'json' && { columns: DECLARED_COLUMNS }) } }
  const source = kafka.source(topic, { schemaRegistry: { url }, ...more })
  const settings = { name, source, tables, batch: { maxRecords: 170 } }
  const destination = await servicesIn(folder, settings).destination()
  for (const [from, until] of [
    [0, 250],
    [250, records.length],
  ]) {
    await kafka.produce(topic, records.slice(from, until), { batchBytes: 50_000 })
    const { stopped } = await runOnce(folder, settings)
    const loaded = records.slice(0, until)
    assert.deepEqual([...stopped], [])
    assert.deepEqual(await warehouseRows(destination.warehouse), modelRows(loaded, mode))
    const ends = [0, 1, 2, 3].map((partition) => loaded.filter((each) => each.partition === partition).length)
    assert.deepEqual(await kafka.committed(name, topic), ends)
  }
  await destination.close()
}

for (const [format, mode] of [
  ['avro', 'upsert'],
  ['json', 'append'],
  ['json-schema', 'history'],
]) {
  test(`${format} changes on three brokers load as the model says, in mode ${mode}`, async (t) => {
    const kafka = await startKafka({ nodes: 3 })
    t.after(() => kafka.close())
    await checkMainJob(kafka, { format, mode })
  })
}

test('the main job runs on the API versions of Kafka 1.0, which Event Hubs speaks', async (t) => {
  const kafka = await startStandIn({ versions: KAFKA_1_0_VERSIONS })
  t.after(() => kafka.close())
  await checkMainJob(kafka, { format: 'json-schema' })
})

test('the main job runs on the oldest API versions that are supported', async (t) => {
  const versions = { Fetch: 4, ListOffsets: 1, Metadata: 1, JoinGroup: 1, OffsetCommit: 2, FindCoordinator: 0 }
  const kafka = await startStandIn({ versions })
  t.after(() => kafka.close())
  await checkMainJob(kafka, { format: 'json' })
})

test("the main job runs on librdkafka's mock cluster", { skip: NO_KCAT }, async (t) => {
  const kafka = await TestCluster.connect(await startMockCluster(t, 3))
  try {
    await checkMainJob(kafka, { format: 'avro', topic: 'shop.t', source: { sessionTimeout: '4s' } })
  } finally {
    await kafka.close()
  }
})
