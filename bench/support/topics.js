import { writeConnector } from '../../test/support/cli.js'
import { sqlIn } from '../../test/support/in-process.js'
import { startKafka, uniqueName } from '../../test/support/kafka/cluster.js'
import { startRegistry } from '../../test/support/registry.js'
import { scratch } from '../../test/support/scratch.js'
import { rmSync } from 'node:fs'
import { timeCli } from './measure.js'
import { workload } from './workload.js'

/** Lends a new topic `….t` filled with a `workload`, and the connector settings that load it into `dbo.t`. */
export async function withTopic({ partitions = 6, compression, ...shape }, use) {
  const kafka = await startKafka({ ownProcess: true })
  const changes = workload(shape)
  const registry = await startRegistry(changes.schemas)
  try {
    const topic = await kafka.createTopic({ partitions })
    await kafka.produce(topic, changes.records(), { compression })
    const source = kafka.source(topic, { schemaRegistry: { url: registry.url } })
    const settings = (table, more) => ({
      name: uniqueName('bench'),
      source,
      tables: { [topic]: { ...changes.table, ...table } },
      ...more,
    })
    return await use({ kafka, topic, changes, settings })
  } finally {
    registry.close()
    await kafka.close()
  }
}

/** Times `run --once` into an embedded warehouse, and checks that `dbo.t` then has `rows` rows. */
export async function timeLoad(settings, { rows, folder = scratch(), ...options } = {}) {
  const timing = await timeCli(['run', writeConnector(folder, settings), '--once'], options)
  const found = rows === undefined ? rows : Number(await sqlIn(folder, 'SELECT count(*) FROM dbo.t'))
  if (found !== rows) throw new Error(`The table has ${found} rows, and should have ${rows}`)
  rmSync(folder, { recursive: true })
  return timing
}

export const figures = (count, { seconds, cpuSeconds, mib }) => ({
  'changes/s': count / seconds,
  seconds,
  'CPU s': cpuSeconds,
  MiB: mib,
})

export const medianRun = (runs) => runs.toSorted((a, b) => a.seconds - b.seconds)[runs.length >> 1]
