import assert from 'node:assert/strict'
import { after, test } from 'node:test'
import { setTimeout as sleep } from 'node:timers/promises'
import { eventually, startCli, writeConnector } from '../support/cli.js'
import { runOnce } from '../support/in-process.js'
import { startKafka, uniqueName } from '../support/kafka/cluster.js'
import { BRISK, countRows, inserts, loadGate, startConnector } from '../support/kafka/running.js'
import { scratch } from '../support/scratch.js'

const kafka = await startKafka()
after(() => kafka.close())

/** Tables in mode `append`, where a record that loads twice would show. */
async function tablesOf(names, { partitions = 1, records = inserts(0, 20), source } = {}) {
  const topics = []
  for (const name of names) {
    topics.push(await kafka.createTopic({ name: `${uniqueName()}.${name}`, partitions }))
    await kafka.produce(topics.at(-1), records)
  }
  const settings = {
    name: uniqueName(),
    source: kafka.source(topics, { ...BRISK, ...source }),
    tableDefaults: { mode: 'append' },
  }
  const sharesOf = (members) =>
    eventually(`${members} members`, async () => {
      const shares = await kafka.shares(settings.name)
      return shares?.length === members && shares
    })
  return { folder: scratch(), topics, settings, sharesOf }
}

test('instances take whole tables, stand by when they outnumber them, and load each record once', async (t) => {
  const { folder, topics, settings, sharesOf } = await tablesOf(['a', 'b'], { partitions: 4 })
  const instances = []
  const partitionCounts = (shares) =>
    shares
      .map((share) =>
        Object.values(share)
          .map(({ length }) => length)
          .join(),
      )
      .sort()
  for (const expected of [['4,4'], ['4', '4'], ['', '4', '4']]) {
    instances.push(startConnector(t, folder, settings))
    for (const topic of topics) await kafka.produce(topic, inserts(0, 20))
    assert.deepEqual(partitionCounts(await sharesOf(instances.length)), expected)
  }
  await instances[0].stop()
  for (const topic of topics) await kafka.produce(topic, inserts(0, 20))
  assert.deepEqual(partitionCounts(await sharesOf(2)), ['4', '4'])
  await eventually('all records', () => instances.reduce((sum, each) => sum + each.applied(), 0) >= 200)
  for (const instance of instances) assert.deepEqual([...(await instance.stop()).stopped], [])
  assert.deepEqual([await countRows(folder, 'a'), await countRows(folder, 'b')], [100, 100])
})

test('a table that stays with its instance keeps its buffered batches across a rebalance', async (t) => {
  const { folder, settings, sharesOf } = await tablesOf(['t'])
  const gate = loadGate()
  const first = startConnector(t, folder, { ...settings, batch: { maxRecords: 10 } }, { gate })
  await first.until('a held load', () => gate.held)
  const standby = startConnector(t, folder, settings)
  await sharesOf(2)
  await standby.until('a join', () => standby.seen.rebalanced.length)
  const isDecoded = new Promise((resolve) =>
    first.events.on('timed', ({ stage }) => stage === 'decode' && resolve(true)),
  )
  gate.open()
  await first.hasApplied(20)
  assert.equal(await Promise.race([isDecoded, false]), false, 'nothing was read again')
  assert.equal(standby.applied(), 0)
})

test('a load that outlasts the session costs no membership, and a stop finishes it, commits and leaves', async (t) => {
  const { folder, topics, settings, sharesOf } = await tablesOf(['t'], { source: { sessionTimeout: '2s' } })
  const gate = loadGate()
  const connector = startConnector(t, folder, { ...settings, batch: { every: '1d' } }, { gate })
  await connector.until('a held load', () => gate.held)
  const stopping = connector.stop()
  await sleep(2500)
  await sharesOf(1)
  gate.open()
  assert.equal((await stopping).applied, 20)
  assert.deepEqual(await kafka.committed(settings.name, topics[0]), [20])
  assert.deepEqual(await kafka.shares(settings.name), [])
  assert.deepEqual(
    connector.seen.warnings.filter((warning) => /dropped/.test(warning)),
    [],
  )
})

test('--once leaves what arrives after its start', async (t) => {
  const { folder, topics, settings } = await tablesOf(['t'])
  const gate = loadGate()
  const connector = startConnector(t, folder, { ...settings, batch: { maxRecords: 5 } }, { gate, once: true })
  await connector.until('a held load', () => gate.held)
  await kafka.produce(topics[0], inserts(20, 30))
  gate.open()
  assert.equal((await connector.done).applied, 20)
})

test('each of two --once instances ends only when all tables are loaded', async () => {
  const { folder, settings } = await tablesOf(['a', 'b', 'c'], { partitions: 2 })
  const rowsAfterRun = async () => {
    await runOnce(folder, settings)
    return [await countRows(folder, 'a'), await countRows(folder, 'b'), await countRows(folder, 'c')]
  }
  assert.deepEqual(await Promise.all([rowsAfterRun(), rowsAfterRun()]), [
    [20, 20, 20],
    [20, 20, 20],
  ])
})

test('--once takes over from a member that holds a table and does not load it', async (t) => {
  const { folder, settings } = await tablesOf(['t'], { source: { sessionTimeout: '1s' } })
  const gate = loadGate()
  const stuck = startConnector(t, folder, settings, { gate })
  await stuck.until('a held load', () => gate.held)
  assert.equal((await runOnce(folder, settings)).applied, 20)
  gate.open()
  await stuck.stop()
  assert.equal(await countRows(folder), 20)
})

test('a run that was killed does not hold up the next for its whole session, and SIGTERM leaves the group', async () => {
  const { folder, topics, settings } = await tablesOf(['t'], { source: { sessionTimeout: '10m' } })
  const file = writeConnector(folder, settings)
  for (const [signal, end] of [
    ['SIGKILL', 20],
    ['SIGTERM', 40],
  ]) {
    const { child, done } = startCli(['run', file])
    await eventually('the commit', async () => (await kafka.committed(settings.name, topics[0]))[0] === end)
    child.kill(signal)
    assert.equal((await done).code, signal === 'SIGTERM' ? 0 : null)
    await kafka.produce(topics[0], inserts(0, 20))
  }
  assert.deepEqual(await kafka.shares(settings.name), [])
  assert.equal(await countRows(folder), 40)
})
