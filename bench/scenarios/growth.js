// Time and memory as the input, the table and the number of tables grow.
import { cli, writeConnector } from '../../test/support/cli.js'
import { sqlIn } from '../../test/support/in-process.js'
import { uniqueName } from '../../test/support/kafka/cluster.js'
import { scratch } from '../../test/support/scratch.js'
import { figures, timeLoad, withTopic } from '../support/topics.js'
import { workload } from '../support/workload.js'

function changes(count) {
  return withTopic({ count }, async ({ settings, changes }) =>
    figures(count, await timeLoad(settings(), { rows: changes.rowsLeft() })),
  )
}

function updates(count, existing) {
  return withTopic({ count: 1, mix: [1, 0] }, async ({ kafka, topic, settings }) => {
    const [folder, connector] = [scratch(), settings()]
    await cli('run', writeConnector(folder, connector), '--once')
    await sqlIn(
      folder,
      `INSERT INTO dbo.t SELECT t.* REPLACE (i AS id, hash(i) % 1000000 AS buyer, hash(i) || '@example.org' AS contact) FROM dbo.t, range(2, ${existing + 1}) AS ids(i)`,
    )
    await kafka.produce(topic, workload({ count, existing, mix: [0, 1] }).records())
    return figures(count, await timeLoad(connector, { folder, rows: existing }))
  })
}

function manyTopics(topics, each) {
  return withTopic({ count: each, partitions: 1 }, async ({ kafka, topic, settings }) => {
    const [prefix, records] = [uniqueName(), [...workload({ count: each }).records()]]
    const names = Array.from({ length: topics - 1 }, (_, index) => `${prefix}.t${index}`)
    await Promise.all(names.map((name) => kafka.createTopic({ name })))
    for (const name of names) await kafka.produce(name, records)
    const { source, ...rest } = settings()
    return figures(topics * each, await timeLoad({ ...rest, source: { ...source, topics: [topic, ...names] } }))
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
    if (input.includes(process.env.SHAPE ?? '')) rows.push({ input, ...(await measure()) })
  return rows
}
