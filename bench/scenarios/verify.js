// verify against the load that it checks, at two sizes, to show how its time and memory grow.
import assert from 'node:assert/strict'
import { writeConnector } from '../../test/support/cli.js'
import { startKafka } from '../../test/support/kafka/cluster.js'
import { startRegistry } from '../../test/support/registry.js'
import { scratch } from '../../test/support/scratch.js'
import { timeCli } from '../support/measure.js'
import { workload } from '../support/workload.js'

async function measure(kafka, count) {
  const { records, schemas, rowsLeft } = workload({ count })
  const [registry, topic] = [await startRegistry(schemas), await kafka.createTopic({ partitions: 3 })]
  await kafka.produce(topic, records())
  const file = writeConnector(scratch(), { source: kafka.source(topic, { schemaRegistry: { url: registry.url } }) })
  const load = await timeCli(['run', file, '--once'])
  const { seconds, cpuSeconds, mib, stdout } = await timeCli(['verify', file, '--json'])
  assert.equal(JSON.parse(stdout).rows.equal, rowsLeft())
  registry.close()
  await kafka.deleteTopic(topic)
  return { changes: count, rows: rowsLeft(), seconds, cpuSeconds, mib, 'time against the load': seconds / load.seconds }
}

export default async function verify({ scale }) {
  const kafka = await startKafka({ ownProcess: true })
  try {
    return [await measure(kafka, Math.round(1e6 * scale)), await measure(kafka, Math.round(4e6 * scale))]
  } finally {
    await kafka.close()
  }
}
