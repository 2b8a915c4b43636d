// What hashing and filtering cost, and many topics into one table, each against one plain topic.
import { startKafka, uniqueName } from '../../test/support/kafka/cluster.js'
import { startRegistry } from '../../test/support/registry.js'
import { figures, medianRun, timeLoad, withTopic } from '../support/topics.js'
import { workload } from '../support/workload.js'

const TENANTS = 20
const PROTECTED = { hash: ['contact', 'referrer'], where: "state <> 'refunded'" }

/** Lends the settings that load `count` changes from the tenants' topics into `dbo.t`. */
async function withTenants(count, use) {
  const kafka = await startKafka({ ownProcess: true })
  const registry = await startRegistry(workload({ count }).schemas)
  try {
    const tables = {}
    for (let tenant = 0; tenant < TENANTS; tenant++) {
      const [topic, changes] = [await kafka.createTopic({ partitions: 1 }), workload({ count: count / TENANTS })]
      await kafka.produce(topic, changes.records())
      tables[topic] = { ...changes.table, name: 'dbo.t', addColumns: { tenant: `tenant-${tenant}` } }
    }
    const topics = Object.keys(tables)
    const source = kafka.source(topics[0], { topics, schemaRegistry: { url: registry.url } })
    return await use(() => ({ name: uniqueName('bench'), source, tables }))
  } finally {
    registry.close()
    await kafka.close()
  }
}

export default function shaping({ scale }) {
  const count = 1e6 * scale
  return withTopic({ count }, ({ settings }) =>
    withTenants(count, async (tenants) => {
      const cases = Object.entries({
        plain: () => settings(),
        'two hashes and a where': () => settings(PROTECTED, { hashKey: 'a key for the benchmark' }),
        [`${TENANTS} topics into one table`]: tenants,
      })
      const runs = cases.map(() => [])
      for (let round = 0; round < 3; round++)
        for (const [index, [, make]] of cases.entries()) runs[index].push(await timeLoad(make()))
      const medians = runs.map(medianRun)
      return cases.map(([name], index) => ({
        case: name,
        ...figures(count, medians[index]),
        'of plain': medians[0].seconds / medians[index].seconds,
      }))
    }),
  )
}
