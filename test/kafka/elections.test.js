// Leaders that change, and brokers that cannot be believed.
import assert from 'node:assert/strict'
import { describe, test } from 'node:test'
import { systemClock } from '#src/core/clock.js'
import { gatherChecks } from '#src/operations/check/steps.js'
import { eventually } from '../support/cli.js'
import { runOnce, servicesIn, sqlIn } from '../support/in-process.js'
import { encodeBatch, TRANSACTIONAL } from '../support/kafka/batches.js'
import { KAFKA_1_0_VERSIONS } from '../support/kafka/messages.js'
import { inserts, loadGate, startConnector, topicOnStandIn } from '../support/kafka/running.js'
import { range } from '../support/numbers.js'

const idsIn = async (folder) => (await sqlIn(folder, 'SELECT id FROM dbo.t ORDER BY _offset')).flat().map(Number)
const stopOf = ({ stopped }) => stopped.get('dbo.t')
const other = (log) => (log.leader + 1) % 3

describe('an unclean election', { concurrency: 2 }, () => {
  for (const [name, versions] of [
    ['with leader epochs', undefined],
    ['on Kafka 1.0', KAFKA_1_0_VERSIONS],
  ]) {
    for (const once of [false, true]) {
      test(`${name}${once ? ', run once' : ''}: what was read ahead from the old leader is not loaded`, async (t) => {
        const { log, add, folder, settings, count } = await topicOnStandIn(t, { nodes: 3, versions })
        // More than the sink takes while its load is held, and all in the first response.
        const wide = { text: 'x'.repeat(3000) }
        for (let from = 0; from < 800; from += 100) add(from, from + 100, wide)
        const gate = loadGate()
        const connector = startConnector(t, folder, { ...settings, batch: { maxRecords: 10 } }, { gate, once })
        await connector.until('a held load', () => gate.held)
        assert.ok(count.fetchedBytes > 800 * 3000, 'the records to be lost were read ahead')
        log.electUncleanly(other(log), 700)
        add(1000, 1100)
        const looks = count.Metadata
        await connector.until('a look at the leaders', () => count.Metadata > looks + 4)
        gate.open()
        await connector.hasApplied(800)
        assert.equal(stopOf(await connector.stop()), undefined)
        assert.deepEqual(await idsIn(folder), [...range(0, 700), ...range(1000, 1100)])
      })
    }
  }

  test('that takes away loaded records stops a running table before it reads on', async (t) => {
    const { log, add, folder, settings } = await topicOnStandIn(t, { nodes: 3 })
    add(0, 10)
    add(10, 20)
    const connector = startConnector(t, folder, settings)
    await connector.hasApplied(20)
    log.electUncleanly(other(log), 10)
    add(100, 130)
    await connector.until('the stop', () => connector.seen.stopped.length)
    assert.match(stopOf(await connector.stop()).message, /cut back to offset 10 .* up to offset 20\./)
    assert.deepEqual(await idsIn(folder), range(0, 20))
  })

  test('during the last load of a run that is made once fails the run', async (t) => {
    const { log, add, folder, settings } = await topicOnStandIn(t, { nodes: 3 })
    add(0, 10)
    add(10, 20)
    const gate = loadGate()
    const source = { ...settings.source, refreshEvery: '1h' }
    const connector = startConnector(t, folder, { ...settings, source }, { gate, once: true })
    await connector.until('a held load', () => gate.held)
    log.electUncleanly(other(log), 10)
    add(100, 130)
    gate.open()
    assert.match(stopOf(await connector.done).message, /cut back to offset 10/)
  })

  test('is noticed when compaction has removed the record that could show it', async (t) => {
    const { log, add, folder, settings } = await topicOnStandIn(t)
    add(0, 10)
    add(10, 20)
    await runOnce(folder, settings)
    log.electUncleanly(0, 10)
    for (const from of [100, 110]) add(from, from + 10)
    log.compact(10, 20)
    assert.match(stopOf(await runOnce(folder, settings)).message, /cut back to offset 10/)
  })

  test('that takes away only what followed the last record is noticed too', async (t) => {
    const { log, add, folder, settings } = await topicOnStandIn(t)
    add(0, 10)
    log.append(encodeBatch(inserts(10, 20), { attributes: TRANSACTIONAL, producerId: 1 }))
    log.endTransaction(1, false)
    await runOnce(folder, settings)
    log.electUncleanly(0, 10)
    add(100, 130)
    assert.match(stopOf(await runOnce(folder, settings)).message, /cut back to offset 10 .* up to offset 21\./)
  })
})

test('a clean election loads nothing ahead of its time, and compares no record', async (t) => {
  const { log, add, folder, settings, count } = await topicOnStandIn(t, { nodes: 3 })
  add(0, 10)
  const connector = startConnector(t, folder, { ...settings, batch: { every: '1d' } })
  await connector.hasApplied(10)
  for (const end of [20, 30]) {
    add(end - 10, end)
    log.leader = other(log)
    const asked = count.OffsetForLeaderEpoch
    await connector.until('the epoch to be checked', () => count.OffsetForLeaderEpoch > asked)
  }
  const { seen } = connector
  assert.deepEqual([connector.applied(), seen.stopped, seen.retrying], [10, [], []])
  assert.ok(!count.fetchedOffsets.includes(9))
})

test('a recreated topic is known by its id, also when retention has removed the last record', async (t) => {
  const { standIn, add, folder, settings } = await topicOnStandIn(t)
  add(0, 10)
  await runOnce(folder, settings)
  standIn.deleteTopic('t')
  standIn.createTopic('t')
  for (const from of [100, 110]) add(from, from + 10)
  standIn.topics.get('t')[0].deleteBefore(10)
  assert.equal(stopOf(await runOnce(folder, settings)).code, 'TOPIC_RECREATED')
})

test('on Kafka 1.0, a topic recreated while the connector has paused is known by its last record', async (t) => {
  const { standIn, add, folder, settings } = await topicOnStandIn(t, { versions: KAFKA_1_0_VERSIONS })
  add(0, 10)
  const connector = startConnector(t, folder, settings)
  await connector.hasApplied(10)
  await standIn.stop()
  standIn.deleteTopic('t')
  standIn.createTopic('t')
  add(100, 130)
  await standIn.resume()
  await connector.until('the stop', () => connector.seen.stopped.length)
  assert.equal(stopOf(await connector.stop()).code, 'TOPIC_RECREATED')
})

describe('a broker that is cut off from the controllers', { concurrency: 2 }, () => {
  /** Its only listed broker leads the topic, and coordinates the group. */
  async function ledByFirst(t) {
    const rig = await topicOnStandIn(t, { nodes: 3 })
    rig.log.leader = 0
    rig.settings.source.brokers = rig.standIn.brokers.slice(0, 1)
    rig.add(0, 10)
    return rig
  }

  test('is left for the new leader and coordinator', async (t) => {
    const { standIn, add, folder, settings } = await ledByFirst(t)
    const connector = startConnector(t, folder, settings)
    await connector.hasApplied(10)
    standIn.cutOff(0)
    const beats = []
    standIn.on('request', ({ name, nodeId }) => name === 'Heartbeat' && beats.push(nodeId))
    add(10, 20)
    await connector.hasApplied(20)
    await connector.until('a heartbeat to the new coordinator', () => beats.includes(1))
  })

  test('does not end a run early, nor stop the next', async (t) => {
    const { standIn, add, folder, settings, count } = await ledByFirst(t)
    standIn.cutOff(0)
    add(10, 20)
    for (const applied of [20, 0]) {
      count.nodeIds.length = 0
      const result = await runOnce(folder, settings)
      assert.deepEqual([count.nodeIds[0], result.applied, stopOf(result)], [0, applied, undefined])
    }
  })

  test('is an outage, and no stop, while it is the only one to answer', async (t) => {
    const { standIn, add, folder, settings } = await ledByFirst(t)
    standIn.cutOff(0)
    add(10, 20)
    await runOnce(folder, settings)
    await Promise.all([standIn.stop(1), standIn.stop(2)])
    const connector = startConnector(t, folder, settings)
    await connector.until('the warning', () => connector.seen.warnings.some((each) => /since been replaced/.test(each)))
    assert.deepEqual(connector.seen.stopped, [])
  })
})

describe('a frozen first broker', { concurrency: 2 }, () => {
  async function frozenFirst(t) {
    const rig = await topicOnStandIn(t, { nodes: 3 })
    rig.add(0, 10)
    rig.log.leader = 0
    rig.standIn.cutOff(0)
    rig.standIn.frozen.add(0)
    return rig
  }

  test('is named, and does not hold up a run', async (t) => {
    const { standIn, folder, settings, count } = await frozenFirst(t)
    const connector = startConnector(t, folder, settings, { once: true })
    assert.equal((await connector.done).applied, 10)
    assert.equal(count.nodeIds[0], 0)
    assert.ok(connector.seen.warnings.includes(`Kafka at ${standIn.brokers[0]} does not answer. Asking other brokers.`))
  })

  test('is a warning of check, whose other steps do not wait for it', async (t) => {
    const { standIn, folder, settings, count } = await frozenFirst(t)
    // No socket's deadline passes until the test lets it.
    const deadlines = new Set()
    const sleep = (ms, signal) =>
      ms < 10_000
        ? systemClock.sleep(ms, signal)
        : new Promise((pass) => {
            deadlines.add(pass)
            signal.addEventListener('abort', () => deadlines.delete(pass))
          })
    const services = servicesIn(folder, settings, { clock: { ...systemClock, sleep }, patienceMs: 0 })
    await services.withDestination(async (destination) => {
      const [brokers, ...others] = await gatherChecks(services, destination)
      const found = new Map(await Promise.all(others.map(async ({ name, run }) => [name, await run()])))
      assert.deepEqual([count.nodeIds[0], found.get('Kafka topics')], [0, 'can read t'])
      assert.match(found.get('Next records'), /10/)

      const asked = count.Metadata
      const checking = brokers.run()
      await eventually(
        'only the frozen broker to be awaited',
        () => count.Metadata >= asked + 3 && deadlines.size === 1,
      )
      for (const pass of deadlines) pass()
      const { warning } = await checking
      assert.match(warning, new RegExp(`^reached .*Cannot reach Kafka at ${standIn.brokers[0]}: no answer in 10 s`))
    })
  })
})
