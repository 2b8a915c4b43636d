// Records that wait behind a transaction that stays open.
import assert from 'node:assert/strict'
import { describe, test } from 'node:test'
import { statusOf as exitStatusOf } from '#src/cli/commands/run.js'
import { systemClock } from '#src/core/clock.js'
import { change } from '../support/debezium.js'
import { runOnce, sqlIn } from '../support/in-process.js'
import { encodeBatch, TRANSACTIONAL } from '../support/kafka/batches.js'
import { inserts, startConnector, statusOf, topicOnStandIn } from '../support/kafka/running.js'

const HOUR_AGO_MS = Date.now() - 3_600_000
const IMPATIENT = { patienceMs: 300 }
const OPEN = { attributes: TRANSACTIONAL, producerId: 1 }
const at = (second) => ({ baseTimestamp: HOUR_AGO_MS + second * 1000, maxTimestamp: HOUR_AGO_MS + second * 1000 })
const states = async (folder) => (await sqlIn(folder, 'SELECT state FROM dbo.t ORDER BY id')).flat()

test('records behind a hung transaction count as lag, and are named in status, the log and the exit status', async (t) => {
  const { log, add, folder, settings } = await topicOnStandIn(t)
  add(0, 10)
  log.append(encodeBatch(inserts(10, 11), { ...OPEN, ...at(0) }))
  add(11, 30)
  const said = /open transaction at offset 10 of partition 0 of t holds back 20 records/
  const { done, seen } = startConnector(t, folder, settings, { once: true, context: IMPATIENT })
  assert.deepEqual([(await done).applied, exitStatusOf(await done)], [10, 3])
  assert.match(seen.warnings.join(), said)
  const { state, lagRecords, lagSeconds, message } = await statusOf(folder, settings)
  assert.deepEqual([state, lagRecords, lagSeconds >= 3600], ['behind', 20, true])
  assert.match(message, said)
  log.endTransaction(1, false)
  const result = await runOnce(folder, settings)
  assert.deepEqual([result.applied, exitStatusOf(result)], [19, 0])
  assert.equal((await statusOf(folder, settings)).state, 'ok')
})

test('a running connector names a transaction that has been open for a minute', async (t) => {
  const { log, folder, settings, count } = await topicOnStandIn(t)
  log.append(encodeBatch(inserts(0, 1), OPEN))
  let aheadMs = 0
  const clock = { ...systemClock, nowMs: () => Date.now() + aheadMs }
  const { seen, until } = startConnector(t, folder, settings, { context: { clock } })
  await until('a few looks', () => count.Metadata > 3)
  assert.deepEqual(seen.warnings, [])
  aheadMs = 61_000
  await until('the warning', () => seen.warnings.some((each) => /open transaction at offset 0/.test(each)))
})

describe("a change behind an open transaction is not overtaken by its key's later change in another partition", () => {
  /** Key 0 moves to partition 1. The changes are no Debezium's, so only the order of loading can tell the newest. */
  async function moved(t) {
    const rig = await topicOnStandIn(t, { partitions: 2 })
    const [first, second] = rig.standIn.topics.get('t')
    const row = (id, state) => [{ key: JSON.stringify({ id }), value: JSON.stringify({ id, state }) }]
    first.append(encodeBatch(row(0, 'first'), at(0)))
    second.append(encodeBatch(row(1, 'before'), at(1)))
    first.append(encodeBatch(row(0, 'older'), { ...OPEN, ...at(2) }))
    second.append(encodeBatch(row(0, 'newest'), at(3)))
    return rig
  }

  test('in a running connector', async (t) => {
    const { log, folder, settings, count } = await moved(t)
    const connector = startConnector(t, folder, settings)
    await connector.until('some fetches', () => count.Fetch > 5)
    log.endTransaction(1, true)
    await connector.hasApplied(4)
    assert.deepEqual(await states(folder), ['newest', 'before'])
  })

  test('in --once, which loads what came before it and says so', async (t) => {
    const { log, folder, settings } = await moved(t)
    assert.equal(exitStatusOf(await runOnce(folder, settings, IMPATIENT)), 3)
    assert.deepEqual(await states(folder), ['first', 'before'])
    log.endTransaction(1, true)
    assert.equal(exitStatusOf(await runOnce(folder, settings)), 0)
    assert.deepEqual(await states(folder), ['newest', 'before'])
  })

  test('in --once, which waits a little for it to end', async (t) => {
    const { log, folder, settings, count } = await moved(t)
    const { done, until } = startConnector(t, folder, settings, { once: true })
    await until('a second look behind it', () => count.Fetch > 1)
    log.endTransaction(1, true)
    assert.deepEqual([(await done).applied, exitStatusOf(await done)], [4, 0])
    assert.deepEqual(await states(folder), ['newest', 'before'])
  })
})

test('--once neither waits for an open transaction nor reports it, if it holds back only its own records', async (t) => {
  const { standIn, folder, settings } = await topicOnStandIn(t, { partitions: 2 })
  for (const [index, log] of standIn.topics.get('t').entries()) {
    log.append(encodeBatch(inserts(index, index + 1), at(index)))
    log.append(encodeBatch(inserts(5, 6), { ...OPEN, ...at(5) }))
  }
  const result = await runOnce(folder, settings)
  assert.deepEqual([result.applied, exitStatusOf(result)], [2, 0])
})

test('complete_through stays before a withheld change, however far other tables have come', async (t) => {
  const { standIn, log, add, folder, settings } = await topicOnStandIn(t)
  const changeAt = (id, timeMs) => [change('c', { id }, { atMs: timeMs })]
  standIn.createTopic('u')
  settings.source.topics.push('u')
  log.append(encodeBatch(changeAt(0, 5000)))
  log.append(encodeBatch(changeAt(1, 5000), OPEN))
  add(2, 3)
  standIn.topics.get('u')[0].append(encodeBatch(changeAt(0, 9000)))
  await runOnce(folder, settings, IMPATIENT)
  const marks = await sqlIn(folder, 'SELECT epoch_us(complete_through) FROM onelake_sync.tables ORDER BY name')
  assert.deepEqual(marks.flat().map(Number), [4_999_999, 9_000_000])
})
