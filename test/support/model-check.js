import assert from 'node:assert/strict'
import { readDeadLetters } from '#src/pipeline/dead-letters.js'
import { changeStream, DECLARED_COLUMNS } from './change-stream.js'
import { changeLogIn, runOnce, servicesIn } from './in-process.js'
import { startKafka } from './kafka/cluster.js'
import { modelDeadLetters, modelRows, tableRows } from './model.js'
import { seeded } from './random.js'
import { startRegistry } from './registry.js'
import { scratch } from './scratch.js'

export const FORMATS = ['json', 'json-schema', 'avro', 'protobuf']

/** What each format does not say of its columns. Protobuf's converter drops Debezium's names of types. */
const COLUMNS = { json: DECLARED_COLUMNS, protobuf: { day: 'date' } }

async function binaryTopic(schemas, partitions) {
  const [kafka, registry] = [await startKafka(), await startRegistry(schemas)]
  const topic = await kafka.createTopic({ partitions, configEntries: [{ name: 'retention.ms', value: '-1' }] })
  return {
    topic,
    source: kafka.source(topic, { schemaRegistry: { url: registry.url } }),
    add: (records) => kafka.produce(topic, records),
    close: () => (registry.close(), kafka.close()),
  }
}

/**
 * Loads a seeded change stream in a few runs, each cutting batches at a size of its own, and compares the table with
 * the model after each. The seed picks `format` and `keys` unless they are given. `settings` may name another destination.
 */
export async function checkAgainstModel({
  seed,
  mode,
  count = 150,
  table = { schema: 'dbo', name: 't' },
  settings = {},
  ...shape
}) {
  const random = seeded(seed)
  const folder = scratch()
  const drawn = { format: random.pick(FORMATS), partitions: random.pick([1, 1, 3]), keys: random.pick([3, 10, 25]) }
  const { format, partitions, keys, truncates = partitions === 1 } = { ...drawn, ...shape }
  const { records, schemas } = changeStream({ seed, count, partitions, format, keys, truncates })
  const {
    source,
    add,
    close,
    topic = 't',
  } = !format.startsWith('json') ? await binaryTopic(schemas, partitions) : changeLogIn(folder)
  const tables = {
    [topic]: { name: `${table.schema}.${table.name}`, mode, columns: COLUMNS[format] },
  }
  const services = servicesIn(folder, { source, ...settings })
  const destination = await services.destination()
  const which = `seed ${seed}, ${format}`
  try {
    for (let loaded = 0; loaded < records.length;) {
      const part = records.slice(loaded, (loaded += 1 + random.below(count)))
      await add(part)
      const maxRecords = Math.ceil(part.length / random.pick([1, 2, 5]))
      const { stopped } = await runOnce(folder, { source, tables, batch: { maxRecords }, ...settings })
      assert.deepEqual([...stopped], [], which)
      assert.deepEqual(await tableRows(destination, table), modelRows(records.slice(0, loaded), mode), which)
    }
    const letters = []
    for await (const { partition, offset } of readDeadLetters(destination.lake, services.connector.name))
      letters.push([partition, offset])
    assert.deepEqual(
      letters.sort((a, b) => a[0] - b[0] || a[1] - b[1]),
      modelDeadLetters(records),
      which,
    )
  } finally {
    await destination.close()
    await close?.()
  }
}
