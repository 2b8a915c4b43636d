import assert from 'node:assert/strict'
import { test } from 'node:test'
import { systemClock } from '#src/core/clock.js'
import { SyncError } from '#src/core/errors.js'
import { Pipeline } from '#src/pipeline/pipeline.js'
import { changeStream } from '../support/change-stream.js'
import { eventually } from '../support/cli.js'
import { change } from '../support/debezium.js'
import { servicesIn, sqlIn } from '../support/in-process.js'
import { modelRows, warehouseRows } from '../support/model.js'
import { scratch } from '../support/scratch.js'
import { feed, runOf } from '../support/topic-in-memory.js'

const inserts = (count) => Array.from({ length: count }, (_, id) => change('c', { id, v: 'x'.repeat(200) }))

/** A pipeline whose transactions go through `around`. */
async function instance(folder, settings, { around = (_, transact) => transact(), clock } = {}) {
  const services = servicesIn(folder, settings, clock && { clock })
  const destination = await services.destination()
  const { warehouse } = destination
  const transact = warehouse.transact.bind(warehouse)
  warehouse.transact = (guard, statements) => around(guard, () => transact(guard, statements))
  const loads = []
  services.context.events.on('loaded', ({ table, tally }) =>
    loads.push({ table, records: tally.applied + tally.skipped + tally.deadLetters }),
  )
  return { pipeline: new Pipeline(services.connector, destination, undefined, services.context), warehouse, loads }
}

const total = (loads) => loads.reduce((sum, { records }) => sum + records, 0)

async function openSink(pipeline, name = 't', more = {}) {
  const sink = pipeline.openTopic({
    name,
    partitions: [0],
    log: { ranges: async () => [] },
    named: true,
    verify: async () => {},
    acknowledge: async () => {},
    wake() {},
    ...more,
  })
  await eventually('the checkpoint to be read', () => sink.wanted())
  return sink
}

for (const mode of ['append', 'history']) {
  test(`${mode}: rivals that read the same records and alter the same table apply each once`, async () => {
    const folder = scratch()
    const { records } = changeStream({ seed: 5, count: 200 })
    const rivals = await Promise.all(
      [17, 23, 40].map((maxRecords) => instance(folder, { tables: { t: { mode, maxRecords } } })),
    )
    await Promise.all(rivals.map(({ pipeline }) => feed(pipeline, records)))
    assert.deepEqual(await warehouseRows(rivals[0].warehouse), modelRows(records, mode))
    assert.equal(total(rivals.flatMap(({ loads }) => loads)), records.length)
  })
}

for (const when of ['before', 'after']) {
  test(`a connection lost ${when} the commit repeats nothing and counts each record once`, async () => {
    const folder = scratch()
    let faults = 0
    async function around(_, transact) {
      if (faults++) return transact()
      if (when === 'after') await transact()
      throw new SyncError('COMMIT_UNKNOWN', 'The connection was lost.')
    }
    const { pipeline, loads } = await instance(folder, { tables: { t: { mode: 'append' } } }, { around })
    await feed(pipeline, inserts(5))
    assert.deepEqual(
      [faults, total(loads), await sqlIn(folder, 'SELECT count(*) FROM dbo.t')],
      [when === 'after' ? 1 : 2, 5, [['5']]],
    )
  })
}

test('offsets are acknowledged only once their rows are in the table, and a failure there loses nothing', async () => {
  const folder = scratch()
  const seen = []
  async function acknowledge(offsets) {
    seen.push([offsets.get(0), Number(await sqlIn(folder, 'SELECT count(*) FROM dbo.t'))])
    throw new Error('The group is rebalancing')
  }
  await feed((await instance(folder, { batch: { maxRecords: 2 } })).pipeline, inserts(5), { acknowledge })
  assert.deepEqual(seen, [
    [2, 2],
    [4, 4],
    [5, 5],
  ])
})

test('_loaded_at rises with each load though the clock stands still', async () => {
  const folder = scratch()
  const clock = { ...systemClock, nowMs: () => 1767225600000, sleep: () => new Promise(() => {}) }
  await feed((await instance(folder, { batch: { maxRecords: 1 } }, { clock })).pipeline, inserts(3))
  assert.deepEqual(await sqlIn(folder, 'SELECT epoch_us(_loaded_at) % 1000 FROM dbo.t ORDER BY id'), [
    ['0'],
    ['1'],
    ['2'],
  ])
})

test('after the backlog, loads wait for the tick on the clock, and an idle tick does nothing', async () => {
  let [nowMs, tick, transactions] = [1767225600000 + 70_000, undefined, 0]
  const waits = []
  const clock = {
    ...systemClock,
    nowMs: () => nowMs,
    sleep: (ms) => new Promise((resolve) => (waits.push(ms), (tick = () => resolve((nowMs += ms))))),
  }
  const around = (_, transact) => (transactions++, transact())
  const { pipeline, loads } = await instance(scratch(), { batch: { every: '5m' } }, { clock, around })
  const sink = await openSink(pipeline)
  for (const count of [1, 2, 3]) {
    sink.accept(runOf(inserts(count), sink.wanted().get(0).next))
    sink.caughtUp()
    await eventually('the backlog to load', () => loads.length === 1)
  }
  for (const ticks of [1, 2]) {
    tick()
    await eventually('the next wait', () => loads.length === 2 && waits.length > ticks)
  }
  await sink.close()
  assert.deepEqual([waits, loads.map(({ records }) => records), transactions], [[230_000, 300_000, 300_000], [1, 2], 2])
})

test('stuck tables hold no more than the budget, and leave the others room', async () => {
  const folder = scratch()
  let isDown = true
  const around = (guard, transact) =>
    isDown && guard.includes('stuck') ? Promise.reject(new SyncError('UNAVAILABLE', 'Down.')) : transact()
  const { pipeline, loads } = await instance(folder, { batch: { memory: '1MiB', concurrentLoads: 1 } }, { around })
  const records = inserts(4000)
  const stuck = await Promise.all(['stuck1', 'stuck2', 'stuck3'].map((name) => openSink(pipeline, name)))
  for (const sink of stuck) {
    for (let from; sink.wanted();)
      sink.accept(runOf(records.slice(0, ((from = sink.wanted().get(0).next) ?? 0) + 100), from))
  }
  assert.ok(
    pipeline.budget.usedBytes > 2 ** 19 && pipeline.budget.usedBytes < 2 ** 20,
    `${pipeline.budget.usedBytes} bytes`,
  )
  await feed(pipeline, records)
  assert.deepEqual([total(loads), loads.every(({ table }) => table === 'dbo.t')], [4000, true])
  isDown = false
  await Promise.all(stuck.map((sink) => sink.drain().then(() => sink.close())))
  assert.ok(loads.some(({ table }) => table === 'dbo.stuck3'))
  assert.equal(pipeline.budget.usedBytes, 0)
})

test('200 stuck tables stay within the budget, however long the runs that they are offered', async (t) => {
  const around = () => Promise.reject(new SyncError('UNAVAILABLE', 'Down.'))
  const { pipeline } = await instance(scratch(), { batch: { memory: '2MiB' } }, { around })
  const sinks = await Promise.all(Array.from({ length: 200 }, (_, index) => openSink(pipeline, `t${index}`)))
  t.after(() => Promise.all(sinks.map((sink) => sink.close())))
  const records = inserts(2000)
  const taken = sinks.map((sink) => (sink.accept(runOf(records)), sink.bufferedBytes))
  assert.ok(Math.min(...taken) > 0 && Math.max(...taken) * sinks.length > 10 * 2 ** 20)
  // Each may pass its share by part of one row.
  assert.ok(pipeline.budget.usedBytes < 2 * 2 ** 20 + sinks.length * 300, `${pipeline.budget.usedBytes} bytes`)
})
