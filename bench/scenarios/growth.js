// Time and memory as the input, the table and the number of tables grow.
import { cli, writeConnector } from '../../test/support/cli.js'
import { startFabric } from '../../test/support/fabric/index.js'
import { sqlIn } from '../../test/support/in-process.js'
import { uniqueName } from '../../test/support/kafka/cluster.js'
import { scratch } from '../../test/support/scratch.js'
import { timeCli } from '../support/measure.js'
import { figures, timeLoad, withTopic } from '../support/topics.js'
import { workload } from '../support/workload.js'

/** The stand-in does the warehouse's work outside the measured process, as Fabric would. */
async function timeOnStandIn(settings) {
  const fabric = await startFabric()
  const file = writeConnector(scratch(), { ...settings, ...fabric.settings })
  return timeCli(['run', file, '--once'], { env: fabric.env }).finally(() => fabric.close())
}

async function intoBoth(count, settings, rows) {
  return [
    { warehouse: 'embedded', ...figures(count, await timeLoad(settings(), { rows })) },
    { warehouse: 'Fabric stand-in', ...figures(count, await timeOnStandIn(settings())) },
  ]
}

const changes = (count) =>
  withTopic({ count }, ({ settings, changes }) => intoBoth(count, settings, changes.rowsLeft()))

function updates(count, existing) {
  return withTopic({ count: 1, mix: [1, 0] }, async ({ kafka, topic, settings }) => {
    const [folder, connector] = [scratch(), settings()]
    await cli('run', writeConnector(folder, connector), '--once')
    await sqlIn(
      folder,
      `INSERT INTO dbo.t SELECT t.* REPLACE (i AS id, hash(i) % 1000000 AS buyer, hash(i) || '@example.org' AS contact) FROM dbo.t, range(2, ${existing + 1}) AS ids(i)`,
    )
    await kafka.produce(topic, workload({ count, existing, mix: [0, 1] }).records())
    return [{ warehouse: 'embedded', ...figures(count, await timeLoad(connector, { folder, rows: existing })) }]
  })
}

function manyTopics(topics, each) {
  return withTopic({ count: each, partitions: 1 }, async ({ kafka, topic, settings }) => {
    const [prefix, records] = [uniqueName(), [...workload({ count: each }).records()]]
    const names = Array.from({ length: topics - 1 }, (_, index) => `${prefix}.t${index}`)
    await Promise.all(names.map((name) => kafka.createTopic({ name })))
    for (const name of names) await kafka.produce(name, records)
    const source = { ...settings().source, topics: [topic, ...names] }
    return intoBoth(topics * each, () => settings({}, { source }))
  })
}

export default async function growth({ scale }) {
  const million = 1e6 * scale
  const cases = {
    [`${million} changes`]: () => changes(million),
    [`${10 * million} changes`]: () => changes(10 * million),
    [`${million} updates of ${20 * million} rows`]: () => updates(million, 20 * million),
    [`200 topics of ${million / 200} changes`]: () => manyTopics(200, million / 200),
  }
  const rows = []
  for (const [input, measure] of Object.entries(cases))
    if (input.includes(process.env.SHAPE ?? '')) rows.push(...(await measure()).map((row) => ({ input, ...row })))
  return rows
}
