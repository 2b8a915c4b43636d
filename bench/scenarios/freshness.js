// From a record's production to the commit that makes it queryable, at a steady rate with `every: 1s`.
import { createInterface } from 'node:readline'
import { setTimeout as sleep } from 'node:timers/promises'
import { eventually, startCli, writeConnector } from '../../test/support/cli.js'
import { sqlIn } from '../../test/support/in-process.js'
import { scratch } from '../../test/support/scratch.js'
import { withTopic } from '../support/topics.js'
import { workload } from '../support/workload.js'

const RATE = 20_000
const SENDS_A_SECOND = 20

export default function freshness({ scale }) {
  const seconds = Math.max(3, 30 * scale)
  // Inserts alone, so that each row's id says when it was sent, and its `_loaded_at` which load brought it.
  const records = [...workload({ count: RATE * seconds, existing: 1, mix: [1, 0] }).records()]
  return withTopic({ count: 1, mix: [1, 0] }, async ({ kafka, topic, settings }) => {
    const folder = scratch()
    const { child, done } = startCli(['run', writeConnector(folder, settings({}, { batch: { every: '1s' } }))])
    const commitsMs = []
    let applied = 0
    createInterface(child.stderr).on('line', (line) => {
      const entry = JSON.parse(line)
      if (!entry.applied) return
      applied += entry.applied
      commitsMs.push(Date.parse(entry.time))
    })
    await eventually('the first load', () => applied)

    const [startMs, perSend] = [Date.now(), RATE / SENDS_A_SECOND]
    const dueMs = (send) => startMs + (send * 1000) / SENDS_A_SECOND
    for (let send = 0; send * perSend < records.length; send++) {
      await sleep(Math.max(0, dueMs(send) - Date.now()))
      await kafka.produce(topic, records.slice(send * perSend, (send + 1) * perSend))
    }
    await eventually('the last load', () => applied > records.length)
    child.kill()
    await done

    const [[p50, p99]] = await sqlIn(
      folder,
      `WITH loads AS (SELECT id, dense_rank() OVER (ORDER BY _loaded_at) AS load FROM dbo.t),
        ages AS (SELECT [${commitsMs}][load] - (${startMs} + (id - 2) // ${perSend} * ${1000 / SENDS_A_SECOND}) AS ms FROM loads WHERE id > 1)
      SELECT quantile(ms, 0.5), quantile(ms, 0.99) FROM ages`,
    )
    return [{ 'changes/s': RATE, seconds, 'p50 s': p50 / 1000, 'p99 s': p99 / 1000 }]
  })
}
