import assert from 'node:assert/strict'
import { readDeadLetters } from '#src/pipeline/dead-letters.js'
import { changeStream, DECLARED_COLUMNS } from './change-stream.js'
import { changeLogIn, runOnce, servicesIn } from './in-process.js'
import { modelDeadLetters, modelRows, warehouseRows } from './model.js'
import { seeded } from './random.js'
import { scratch } from './scratch.js'

/**
 * Loads a seeded change stream in a few runs, each cutting batches at a size of its own, and compares the table with
 * the model after each. `settings` may name another destination.
 */
export async function checkAgainstModel({
  seed,
  mode,
  count = 150,
  table = { schema: 'dbo', name: 't' },
  settings = {},
}) {
  const random = seeded(seed)
  const folder = scratch()
  const [format, partitions] = [random.pick(['json', 'json-schema', 'json-schema']), random.pick([1, 1, 3])]
  const { records } = changeStream({
    seed,
    count,
    partitions,
    format,
    keys: random.pick([3, 10, 25]),
    truncates: partitions === 1,
  })
  const { source, add } = changeLogIn(folder)
  const tables = {
    t: { name: `${table.schema}.${table.name}`, mode, ...(format === 'json' && { columns: DECLARED_COLUMNS }) },
  }
  const services = servicesIn(folder, { source, ...settings })
  const destination = await services.destination()
  try {
    for (let loaded = 0; loaded < records.length;) {
      const part = records.slice(loaded, (loaded += 1 + random.below(count)))
      add(part)
      const maxRecords = Math.ceil(part.length / random.pick([1, 2, 5]))
      const { stopped } = await runOnce(folder, { source, tables, batch: { maxRecords }, ...settings })
      assert.deepEqual([...stopped], [], `seed ${seed}`)
      assert.deepEqual(
        await warehouseRows(destination.warehouse, table),
        modelRows(records.slice(0, loaded), mode),
        `seed ${seed}`,
      )
    }
    const letters = []
    for await (const { partition, offset } of readDeadLetters(destination.lake, services.connector.name))
      letters.push([partition, offset])
    assert.deepEqual(
      letters.sort((a, b) => a[0] - b[0] || a[1] - b[1]),
      modelDeadLetters(records),
      `seed ${seed}`,
    )
  } finally {
    await destination.close()
  }
}
