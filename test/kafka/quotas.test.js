import assert from 'node:assert/strict'
import { test } from 'node:test'
import { systemClock } from '#src/core/clock.js'
import { runOnce, servicesIn } from '../support/in-process.js'
import { ByteQuota } from '../support/kafka/byte-quota.js'
import { startConnector, topicOnStandIn } from '../support/kafka/running.js'

const ROW = { text: 'x'.repeat(1000) }

/** About 1.2 MB, where the quota lets 400 kB through in each window. */
async function throttled(t) {
  const rig = await topicOnStandIn(t, { partitions: 2 })
  for (let from = 0; from < 1000; from += 20) rig.add(from, from + 20, ROW, from % 40 ? 1 : 0)
  rig.standIn.quota = new ByteQuota(2_000_000, 200)
  return rig
}

test('a backlog larger than a quota lets through loads, and the quota is named', async (t) => {
  const { standIn, folder, settings } = await throttled(t)
  const { done, seen } = startConnector(t, folder, settings, { once: true })
  assert.equal((await done).applied, 1000)
  assert.ok(standIn.quota.drops > 0)
  assert.deepEqual(seen.warnings, [
    `Kafka at ${standIn.brokers} holds this client to a quota, so reading is slowed to match it.`,
  ])
})

test("a command's scan gets through a quota too", async (t) => {
  const { standIn, folder, settings } = await throttled(t)
  const log = await servicesIn(folder, settings, { patienceMs: 0 }).recordLog()
  t.after(() => log.close())
  let records = 0
  for await (const { count } of log.scan('t', 0, 0, 500)) records += count
  assert.deepEqual([records, standIn.quota.drops > 0], [500, true])
})

test('a quota that no batch fits is an outage with a remedy', async (t) => {
  const { standIn, add, folder, settings } = await topicOnStandIn(t)
  add(0, 100, ROW)
  const quota = (standIn.quota = new ByteQuota(1_000_000, 100))
  const clock = { ...systemClock, nowMs: () => Date.now() + quota.drops * 20_000 }
  await assert.rejects(
    runOnce(folder, settings, { clock }),
    /let nothing through for a minute\. Raise consumer_byte_rate/,
  )
})
