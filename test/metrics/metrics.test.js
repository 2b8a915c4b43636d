import assert from 'node:assert/strict'
import { execFileSync } from 'node:child_process'
import { once } from 'node:events'
import { createServer } from 'node:net'
import { test } from 'node:test'
import { setTimeout as sleep } from 'node:timers/promises'
import { systemClock } from '#src/core/clock.js'
import { startMonitoring } from '#src/operations/run/monitoring.js'
import { SyncError } from '#src/core/errors.js'
import { silentLog } from '#src/core/log.js'
import { packRun } from '#src/core/records.js'
import { LogGrowth } from '#src/metrics/lag.js'
import { Pipeline } from '#src/pipeline/pipeline.js'
import { eventually } from '../support/cli.js'
import { change, tombstone } from '../support/debezium.js'
import { changeLogIn, runOnce, servicesIn } from '../support/in-process.js'
import { scrape } from '../support/metrics.js'
import { needs } from '../support/programs.js'
import { scratch } from '../support/scratch.js'

const START_MS = Date.UTC(2026, 0, 1, 1)
const rows = (...ids) => ids.map((id) => change('c', { id, n: id }))

/** A monitored pipeline on the embedded warehouse, with the test as its source and clock. `outage` fails all SQL. */
async function monitored(t) {
  const stop = new AbortController()
  const rig = { nowMs: START_MS, outage: undefined, statements: 0, stop }
  const services = servicesIn(
    scratch(),
    {
      name: 'shop',
      source: { type: 'kafka', brokers: ['127.0.0.1:9092'], topics: ['t'] },
      batch: { every: '1h' },
      metrics: { port: 0 },
    },
    {
      signal: stop.signal,
      patienceMs: Infinity,
      log: { ...silentLog, info: ({ port }) => (rig.port ??= port) },
      clock: {
        ...systemClock,
        nowMs: () => rig.nowMs,
        sleep: (ms, signal) => sleep(ms > 30_000 ? ms : 5, undefined, { signal }),
      },
    },
  )
  const destination = await services.destination()
  for (const method of ['run', 'query', 'columnsOf', 'transact']) {
    const real = destination.warehouse[method].bind(destination.warehouse)
    destination.warehouse[method] = async (...args) => {
      rig.statements++
      if (rig.outage) throw new SyncError(rig.outage, 'The warehouse is away.')
      return real(...args)
    }
  }
  const pipeline = new Pipeline(services.connector, destination, undefined, services.context)
  const stopMonitoring = await startMonitoring(services, pipeline)
  t.after(async () => {
    stop.abort()
    await Promise.all([...pipeline.topics.values()].map((topicLoader) => topicLoader.close()))
    await stopMonitoring()
    await destination.close()
  })
  const { events } = services.context
  const idle = async () => {}
  return Object.assign(rig, {
    events,
    scrape: () => scrape(rig.port),
    until: (what, holds) => eventually(what, () => rig.scrape().then((metrics) => holds(metrics) && metrics)),
    probe: (path) => fetch(`http://127.0.0.1:${rig.port}${path}`).then(async (r) => `${r.status} ${await r.text()}`),
    report: (end, more) => events.emit('logRange', { topic: 't', partition: 0, start: 0, end, ...more }),
    own(topic = {}) {
      events.emit('rebalanced')
      const defaults = { name: 't', partitions: [0], named: true, log: { ranges: async () => [] } }
      return pipeline.openTopic({ ...defaults, verify: idle, acknowledge: idle, wake() {}, ...topic })
    },
    async feed(topicLoader, records, timestampMs = rig.nowMs) {
      const { next } = (await eventually('room in the loader', () => topicLoader.wanted())).get(0)
      const bytes = (text) => (text === null ? null : Buffer.from(text))
      const loose = records.map(({ key, value }, index) => ({
        offset: (next ?? 0) + index,
        timestampMs,
        key: bytes(key),
        value: bytes(value),
      }))
      topicLoader.accept(packRun(0, next, loose))
    },
  })
}

test('each committed record is counted once, from counters that start at 0', async (t) => {
  const rig = await monitored(t)
  const topicLoader = rig.own()
  const broken = { key: '{"id":9}', value: '{"op' }
  await rig.feed(topicLoader, [
    ...rows(1, 2),
    change('c', { id: 3, n: 'x' }),
    change('d', { id: 1 }),
    tombstone(1),
    broken,
  ])
  rig.report(6)
  const before = await rig.scrape()
  assert.deepEqual(before.values('records_total'), [0, 0, 0])
  assert.deepEqual(before.values('dead_letters_total'), [0])
  assert.deepEqual(before.values('retries_total', { table: 'dbo.t', reason: 'WRITE_CONFLICT' }), [0])
  assert.match(before.text, /^onelake_sync_lag_records\{topic="t",partition="0"\} 6$/m)
  assert.ok(before.sum('buffered_bytes') > 0)

  await topicLoader.drain()
  const after = await rig.scrape()
  assert.match(after.text, /^onelake_sync_records_total\{table="dbo.t",outcome="applied"\} 4$/m)
  assert.deepEqual(after.values('records_total'), [4, 1, 1])
  const sums = [
    'dead_letters_total',
    'rescued_values_total',
    'batch_records_sum',
    'lag_records',
    'freshness_seconds_sum',
  ]
  assert.deepEqual(
    sums.map((name) => after.sum(name)),
    [1, 1, 6, 0, 3600],
  )
  assert.deepEqual(after.values('last_load_timestamp_seconds'), [START_MS / 1000])
  const unlabelled = after.samples.filter(({ labels }) => labels.connector !== 'shop').map(({ name }) => name)
  assert.deepEqual([...new Set(unlabelled)], ['lag_records', 'records_total'])
})

test('records behind an open transaction are lag that ages, and notes that make no table are none', async (t) => {
  const rig = await monitored(t)
  const note = { key: '{"id":"1"}', value: '{"status":"BEGIN","id":"1","event_count":null,"data_collections":null}' }
  await rig.feed(rig.own(), [note, note])
  const lagOf = async () => rig.scrape().then(({ sum }) => [sum('lag_records'), sum('lag_seconds')])
  rig.report(2)
  assert.deepEqual(await lagOf(), [0, 0])
  rig.report(2, { withheld: 5 })
  rig.nowMs += 600_000
  assert.deepEqual(await lagOf(), [5, 600])
})

test('an idle topic shows no lag, and watching it sends no SQL', async (t) => {
  const rig = await monitored(t)
  const topicLoader = rig.own()
  await rig.feed(topicLoader, rows(1))
  await topicLoader.drain()
  rig.nowMs += 86_400_000
  rig.report(1)
  const { statements } = rig
  assert.deepEqual([await rig.probe('/healthz'), await rig.probe('/readyz')], ['200 ok\n', '200 ok\n'])
  const idle = await rig.scrape()
  assert.deepEqual([idle.values('lag_records'), idle.values('lag_seconds')], [[0], [0]])
  assert.equal(rig.statements, statements)

  rig.report(2)
  rig.nowMs += 7000
  const waiting = await rig.scrape()
  assert.deepEqual(waiting.values('lag_seconds'), [7], 'a record nobody fetched is as old as its first sighting')
  assert.deepEqual(waiting.values('log_end_age_seconds'), [7])
})

test('lag keeps moving through a paused capacity, while the process stays alive', async (t) => {
  const rig = await monitored(t)
  const topicLoader = rig.own()
  await rig.feed(topicLoader, rows(1, 2), START_MS - 5000)
  rig.outage = 'CAPACITY_PAUSED'
  const drained = topicLoader.drain()
  await rig.until('the pause', (metrics) => metrics.sum('capacity_state', { state: 'paused' }))
  rig.nowMs += 60_000
  rig.report(50)
  const during = await rig.scrape()
  assert.deepEqual([during.sum('lag_records'), during.sum('lag_seconds')], [50, 65])
  assert.deepEqual(during.values('table_state', { state: 'retrying', reason: 'CAPACITY_PAUSED' }), [1])
  assert.equal(await rig.probe('/healthz'), '200 ok\n')
  assert.equal(await rig.probe('/readyz'), '503 dbo.t retrying CAPACITY_PAUSED\n')

  rig.outage = undefined
  await drained
  const after = await rig.scrape()
  assert.deepEqual([after.sum('lag_records'), after.sum('records_total')], [48, 2])
  assert.deepEqual(after.values('capacity_state'), [1, 0, 0])
  assert.equal(after.find('table_state')[0].labels.state, 'running')
  assert.ok(after.sum('retries_total', { reason: 'CAPACITY_PAUSED' }) > 0)
})

test("until the checkpoint can be read, lag comes from the group's offset or not at all", async (t) => {
  const rig = await monitored(t)
  assert.equal(await rig.probe('/readyz'), '503 joining the consumer group\n')
  rig.outage = 'UNAVAILABLE'
  rig.own({ partitions: [0, 1] })
  rig.report(100, { start: 10, mirrored: 70 })
  rig.report(100, { partition: 1 })
  assert.deepEqual((await rig.scrape()).values('lag_records'), [30])
  rig.outage = undefined
  const after = await rig.until('the checkpoint', (metrics) => metrics.sum('table_state', { state: 'running' }))
  assert.deepEqual(after.values('lag_records'), [90, 100], 'with no position, all that the log holds waits')
})

test('a stopped table shows its reason and its lag, and leaves an instance with other tables ready', async (t) => {
  const rig = await monitored(t)
  rig.own({ verify: () => Promise.reject(new SyncError('TOPIC_RECREATED', 'It was recreated.')) })
  await rig.until('the stop', (metrics) => metrics.sum('table_state', { state: 'stopped', reason: 'TOPIC_RECREATED' }))
  rig.report(12)
  rig.nowMs += 30_000
  const metrics = await rig.scrape()
  assert.deepEqual([metrics.sum('lag_records'), metrics.sum('lag_seconds')], [12, 30])
  assert.equal(await rig.probe('/readyz'), '503 dbo.t stopped TOPIC_RECREATED\n')
  await rig.own({ name: 'other' }).drain()
  assert.equal(await rig.probe('/readyz'), '200 ok\n')
  rig.stop.abort()
  assert.equal(await rig.probe('/readyz'), '503 stopping\n')
})

test('gauges go with revoked partitions and tables, and a topic that is no table has none', async (t) => {
  const rig = await monitored(t)
  const first = rig.own({ partitions: [0, 1] })
  await rig.feed(first, rows(1))
  first.sawEnd(1, 0, Infinity)
  await first.drain()
  rig.report(3)
  rig.report(5, { partition: 1 })
  assert.deepEqual((await rig.scrape()).values('lag_records'), [2, 5])
  const second = rig.own({ partitions: [1] })
  await second.drain()
  assert.deepEqual((await rig.scrape()).values('lag_records'), [5])
  await second.close()

  const heartbeats = rig.own({ name: 'beats', named: false })
  await rig.feed(heartbeats, [{ key: '{"serverName":"shop"}', value: '{"ts_ms":1}' }])
  rig.report(9, { topic: 'beats' })
  const metrics = await rig.scrape()
  for (const name of ['lag_records', 'lag_seconds', 'table_state', 'table_info', 'last_load_timestamp_seconds'])
    assert.deepEqual(metrics.values(name), [], name)
  assert.deepEqual([metrics.sum('records_total'), metrics.sum('rebalances_total')], [1, 3])
})

test('a topic that stops before it has a table shows as stopped until it is read', async (t) => {
  const rig = await monitored(t)
  const stopped = async () => (await rig.scrape()).values('table_state', { state: 'stopped' })
  rig.events.emit('stopped', { table: 't', error: new SyncError('FORBIDDEN', 'It may not be read.') })
  assert.deepEqual(await stopped(), [1])
  rig.own()
  assert.deepEqual(await stopped(), [])
})

test('an outage of no one table, and a failed sync, show until they end', async (t) => {
  const rig = await monitored(t)
  const error = new SyncError('UNAVAILABLE', 'No broker answers.')
  const gauges = () => rig.scrape().then((metrics) => [metrics.sum('outage'), metrics.sum('sync_failing')])
  rig.events.emit('retrying', { error })
  rig.events.emit('synced', { sync: 'daily', rows: 0, ms: 5, error })
  assert.deepEqual(await gauges(), [1, 1])
  rig.events.emit('recovered', { error })
  rig.events.emit('synced', { sync: 'daily', rows: 3, ms: 5 })
  assert.deepEqual(await gauges(), [0, 0])
})

test('the age of unfetched records survives a long stop in bounded memory', () => {
  const range = (end) => ({ topic: 't', partition: 0, start: 0, end })
  const growth = new LogGrowth(range(1), 1)
  for (let step = 2; step <= 100_000; step++) growth.report(range(step), step)
  assert.equal(growth.firstSeenMs(0), 1)
  assert.equal(growth.firstSeenMs(100_000), undefined)
})

test("the metrics pass Prometheus' own lint", needs('promtool'), async (t) => {
  const rig = await monitored(t)
  const topicLoader = rig.own()
  await rig.feed(topicLoader, rows(1))
  await topicLoader.drain()
  const input = (await rig.scrape()).text
  assert.equal(execFileSync('promtool', ['check', 'metrics'], { input, encoding: 'utf8' }), '')
})

test('a port in use is an error that names the setting', async (t) => {
  const holder = createServer().listen(0, '127.0.0.1')
  t.after(() => holder.close())
  await once(holder, 'listening')
  const folder = scratch()
  const settings = { source: changeLogIn(folder).source, metrics: { port: holder.address().port } }
  await assert.rejects(runOnce(folder, settings), /port \d+ of 127.0.0.1: it is in use.*metrics\.port/)
})
