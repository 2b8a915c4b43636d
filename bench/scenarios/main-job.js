// Kafka to a merged table, whole process, beside a plain baseline on the same topic.
import assert from 'node:assert/strict'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { writeConnector } from '../../test/support/cli.js'
import { scratch } from '../../test/support/scratch.js'
import { timeNode } from '../support/measure.js'
import { figures, medianRun, timeLoad, withTopic } from '../support/topics.js'
import { ORDER_COLUMNS } from '../support/workload.js'

const program = (name) => fileURLToPath(new URL(`../support/${name}.js`, import.meta.url))

async function timeBaseline(format, { kafka, topic, changes }) {
  const folder = scratch()
  const records = (await kafka.admin.fetchTopicOffsets(topic)).reduce((sum, { high }) => sum + Number(high), 0)
  const job = {
    brokers: kafka.brokers,
    topic,
    folder,
    format,
    schemas: changes.schemas,
    records,
    columns: ORDER_COLUMNS,
  }
  writeFileSync(join(folder, 'job.json'), JSON.stringify(job))
  const timing = await timeNode([program('baseline'), join(folder, 'job.json')])
  assert.equal(Number(timing.stdout), changes.rowsLeft())
  return timing
}

export default async function mainJob({ scale }) {
  const count = 1e6 * scale
  const rows = []
  for (const format of ['avro', 'json', 'json-schema']) {
    await withTopic({ format, count }, async (filled) => {
      const baseline = await timeBaseline(format, filled)
      const runs = []
      while (runs.length < 3) runs.push(await timeLoad(filled.settings(), { rows: filled.changes.rowsLeft() }))
      const ours = medianRun(runs)
      const stages = JSON.parse(
        (await timeNode([program('stages'), writeConnector(scratch(), filled.settings())])).stdout,
      )
      rows.push({
        format,
        program: 'onelake-sync',
        ...figures(count, ours),
        'x baseline': baseline.seconds / ours.seconds,
        ...stages,
      })
      rows.push({ format, program: 'baseline', ...figures(count, baseline) })
    })
  }
  return rows
}
