// Instances against a warehouse that takes a second for each statement: the Fabric stand-in, not Fabric.
import { Instances } from '../../test/faults/instances.js'
import { eventually, writeConnector } from '../../test/support/cli.js'
import { startFabric } from '../../test/support/fabric/index.js'
import { startKafka, uniqueName } from '../../test/support/kafka/cluster.js'
import { startRegistry } from '../../test/support/registry.js'
import { scratch } from '../../test/support/scratch.js'
import { workload } from '../support/workload.js'

const BATCH_RECORDS = 500
const PATIENCE_MS = 1_800_000

async function measure(kafka, { tables, partitions, batches }, instanceCount) {
  const [fabric, name] = [await startFabric(), uniqueName('bench')]
  const perPartition = Math.round((batches * BATCH_RECORDS) / partitions)
  const { records, schemas } = workload({ count: partitions * (perPartition + BATCH_RECORDS), mix: [1, 0] })
  const all = [...records()].map((record, index) => ({ ...record, partition: index % partitions }))
  const [warmUp, timed] = [all.slice(0, partitions * BATCH_RECORDS), all.slice(partitions * BATCH_RECORDS)]
  const registry = await startRegistry(schemas)
  const topics = []
  for (let index = 0; index < tables; index++)
    topics.push(await kafka.createTopic({ name: `${name}.t${index}`, partitions }))
  const settings = {
    name,
    ...fabric.settings,
    source: kafka.source(topics, { schemaRegistry: { url: registry.url } }),
    batch: { maxRecords: BATCH_RECORDS, every: '1s', concurrentLoads: 4 },
  }
  const instances = new Instances(writeConnector(scratch(), settings), fabric.env)
  const applied = () => instances.all.flatMap(({ loads }) => loads).reduce((sum, load) => sum + load.applied, 0)
  const until = (what, probe) => eventually(what, () => (instances.checkHealth(), probe()), PATIENCE_MS)
  async function load(some) {
    const target = applied() + tables * some.length
    await Promise.all(topics.map((topic) => kafka.produce(topic, some)))
    await until('the loads', () => applied() >= target)
  }
  try {
    for (let index = 0; index < instanceCount; index++) instances.start()
    await until('the group', async () => (await kafka.shares(name))?.length === instanceCount)
    await load(warmUp)
    fabric.faults.latencyMs = 1000
    const startMs = performance.now()
    await load(timed)
    const seconds = (performance.now() - startMs) / 1000
    return { seconds, 'records/s': (tables * timed.length) / seconds }
  } finally {
    await instances.kill()
    fabric.close()
    registry.close()
  }
}

export default async function scaling({ scale }) {
  const kafka = await startKafka({ ownProcess: true })
  const shape = { tables: 12, partitions: 1, batches: Math.ceil(4 * scale) }
  try {
    const [one, three] = [await measure(kafka, shape, 1), await measure(kafka, shape, 3)]
    return [
      { tables: shape.tables, instances: 1, ...one },
      { tables: shape.tables, instances: 3, ...three, 'against one': one.seconds / three.seconds },
    ]
  } finally {
    await kafka.close()
  }
}
