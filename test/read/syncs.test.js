import assert from 'node:assert/strict'
import { EventEmitter, once } from 'node:events'
import { rmSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { withReader } from '#src/connector/reading.js'
import { run } from '#src/operations/run/run.js'
import { createContext } from '#src/core/context.js'
import { partOf } from '#src/core/records.js'
import { FolderLake } from '#src/lake/folder-lake.js'
import { DifferenceRun } from '#src/read/cursors/difference-run.js'
import { withLease } from '#src/read/syncs/lease.js'
import { nextDueMs } from '#src/read/syncs/sync.js'
import { Versioned } from '#src/read/versioned.js'
import { cli, eventually, writeConnector } from '../support/cli.js'
import { change } from '../support/debezium.js'
import { changeLogIn, runOnce, servicesIn, sqlIn } from '../support/in-process.js'
import { startKafka, startStandIn } from '../support/kafka/cluster.js'
import { eventTable, HOUR, lakeSource, NOON } from '../support/reading.js'
import { scratch } from '../support/scratch.js'

const NEW = "SELECT id, note FROM ext_onelake('lake', 'events') WHERE is_new('c', ms)"
const TO_TABLE = { query: NEW, destination: { type: 'table', key: ['id'] } }

function setUp(syncs) {
  const source = lakeSource({ syncs })
  const copy = (name = 'copy') => sqlIn(source.folder, `SELECT id, note FROM dbo.${name} ORDER BY id`)
  return {
    ...source,
    table: eventTable(source),
    copy,
    runOnce: (context) => runOnce(source.folder, source.settings, context),
  }
}

test('a sync upserts what changed into a table, with cursors of its own', async () => {
  const { table, copy, ids, runOnce: sync } = setUp({ copy: TO_TABLE, other: TO_TABLE })
  const first = await table.write([
    [1, NOON, 'a'],
    [2, NOON, 'a'],
  ])
  assert.deepEqual(await ids(NEW), [1, 2])
  assert.equal((await sync()).applied, 4)
  await table.write(
    [
      [1, NOON, 'a'],
      [2, NOON + 1, 'b'],
      [3, NOON, 'a'],
    ],
    [first],
  )
  const events = new EventEmitter()
  const synced = []
  events.on('synced', ({ sync: name, rows }) => synced.push([name, rows]))
  await sync({ events })
  await sync({ events })
  assert.deepEqual(synced, [
    ['copy', 2],
    ['other', 2],
    ['copy', 0],
    ['other', 0],
  ])
  for (const name of ['copy', 'other'])
    assert.deepEqual(await copy(name), [
      ['1', 'a'],
      ['2', 'b'],
      ['3', 'a'],
    ])
})

test('a table that is reset or made anew is filled again, whatever the marks say', async () => {
  const { table, folder, settings, copy, runOnce: sync } = setUp({ copy: TO_TABLE })
  await table.write([[1, NOON, 'a']])
  await sync()
  const reset = await cli('reset', writeConnector(folder, settings), 'dbo.copy', '--discard-rows')
  assert.deepEqual([reset.code, await copy()], [0, []], reset.stderr)
  await sync()
  assert.deepEqual(await copy(), [['1', 'a']])
  rmSync(join(folder, 'data', 'warehouse.duckdb'))
  await sync()
  assert.deepEqual(await copy(), [['1', 'a']])
})

test('run --once delivers what its source has just loaded', async () => {
  const folder = scratch()
  const log = changeLogIn(folder)
  log.add([change('c', { id: 1, note: 'a' })])
  const query = "SELECT id, note FROM ext_onelake('own', 't') WHERE is_new('c', _loaded_at)"
  const externalSources = { own: { type: 'warehouse', path: 'data' } }
  await runOnce(folder, { source: log.source, externalSources, syncs: { copy: { ...TO_TABLE, query } } })
  assert.deepEqual(await sqlIn(folder, 'SELECT id, note FROM dbo.copy'), [['1', 'a']])
})

test('a sync that fails is reported, and the others go on', async () => {
  const {
    table,
    copy,
    runOnce: sync,
  } = setUp({
    misspelt: { ...TO_TABLE, query: NEW.replace('note', 'nose') },
    keyless: { ...TO_TABLE, query: NEW.replace('id, ', '') },
    copy: TO_TABLE,
  })
  await table.write([[1, NOON, 'a']])
  const { stopped } = await sync()
  assert.match(stopped.get('sync misspelt').message, /nose/)
  assert.match(stopped.get('sync keyless').message, /no column id/)
  assert.deepEqual(await copy(), [['1', 'a']])
})

const TOTALS = {
  query: "SELECT id, count(*) AS note FROM ext_onelake('lake', 'events') WHERE is_new('c', ms) GROUP BY id",
  destination: TO_TABLE.destination,
}
const atNoon = (...ids) => ids.map((id) => [id, NOON])

test('by difference, a sync keeps its table equal to the result, even past a run that died after its load', async (t) => {
  const { table, copy, runOnce: sync } = setUp({ copy: TOTALS })
  const totals = async () => (await copy()).map((row) => row.join(':')).join()
  let file = await table.write(atNoon(1, 1, 2, 3))
  await sync()
  file = await table.write(atNoon(1, 3, 4), [file])
  await sync()
  assert.equal(await totals(), '1:1,3:1,4:1')
  assert.equal((await sync()).applied, 0)

  file = await table.write(atNoon(1, 1, 4, 5), [file])
  t.mock.method(DifferenceRun.prototype, 'advance').mock.mockImplementationOnce(() => Promise.reject(new Error('died')))
  assert.match((await sync()).stopped.get('sync copy').message, /died/)
  assert.equal(await totals(), '1:2,4:1,5:1')
  await table.write(atNoon(1, 3, 4), [file])
  await sync()
  assert.equal(await totals(), '1:1,3:1,4:1')
})

test("by difference, a key's last row wins as others come and go", async () => {
  const {
    table,
    copy,
    runOnce: sync,
  } = setUp({ copy: { ...TO_TABLE, query: `${NEW} AND id IN (SELECT 1) ORDER BY ms` } })
  let files = []
  for (const notes of ['ab', 'cb', 'c', 'ca', 'ac']) {
    files = [
      await table.write(
        [...notes].map((note, index) => [1, NOON + index, note]),
        files,
      ),
    ]
    await sync()
    assert.deepEqual(await copy(), [['1', notes.at(-1)]])
  }
})

test('by difference, a key with a null part is deleted too, as a subtotal of ROLLUP has', async () => {
  const query =
    "SELECT id, note, count(*) AS n FROM ext_onelake('lake', 'events') WHERE is_new('c', ms) GROUP BY id, ROLLUP (note)"
  const { table, copy, runOnce: sync } = setUp({ copy: { query, destination: { type: 'table', key: ['id', 'note'] } } })
  const file = await table.write(atNoon(1, 2))
  await sync()
  assert.equal((await copy()).length, 4)
  await table.write(atNoon(2), [file])
  assert.equal((await sync()).stopped.size, 0)
  assert.deepEqual(
    (await copy()).map(([id]) => id),
    ['2', '2'],
  )
})

for (const adopt of [false, true])
  test(`a sync that moves to the difference path ${adopt ? 'keeps the other rows of an adopted table' : 'drops keys that had left'}`, async () => {
    const {
      table,
      copy,
      settings,
      runOnce: sync,
    } = setUp({ copy: { query: NEW, destination: { ...TO_TABLE.destination, adopt } } })
    const file = await table.write(atNoon(1, 2))
    await sync()
    await table.write(atNoon(2), [file])
    settings.syncs.copy.query = NEW.replace('id,', 'DISTINCT id,')
    await sync()
    assert.deepEqual(
      (await copy()).map(([id]) => id),
      adopt ? ['1', '2'] : ['2'],
    )
  })

test('a scheduled sync runs until it is stopped, and outlasts a failure', async () => {
  const source = lakeSource({ syncs: { copy: { ...TO_TABLE, schedule: '100ms' } } })
  source.table('unrelated')
  const [stop, events] = [new AbortController(), new EventEmitter()]
  const failed = once(events, 'synced')
  let rows = 0
  events.on('synced', (each) => (rows += each.rows))
  const running = run(servicesIn(source.folder, source.settings, { signal: stop.signal, events }), { once: false })
  try {
    assert.match((await failed)[0].error.message, /no Delta table/)
    const table = eventTable(source)
    for (const id of [1, 2]) {
      await table.write([[id, NOON, 'a']])
      await eventually(`row ${id}`, () => rows >= id)
    }
  } finally {
    stop.abort()
  }
  assert.equal((await running).stopped.size, 0)
  assert.deepEqual(await sqlIn(source.folder, 'SELECT id FROM dbo.copy ORDER BY id'), [['1'], ['2']])
})

test('intervals are aligned to the clock, and cron patterns follow their zone', () => {
  assert.equal(nextDueMs({ schedule: HOUR }, NOON + 5), NOON + HOUR)
  assert.equal(nextDueMs({ schedule: '0 14 * * *' }, NOON), NOON + 2 * HOUR)
  assert.equal(nextDueMs({ schedule: '0 14 * * *', timezone: 'Europe/Oslo' }, NOON), NOON + HOUR)
  assert.equal(nextDueMs({}, NOON), undefined)
})

test('mistakes in a sync are named', () => {
  const parse = (syncs) => () => servicesIn(scratch(), { syncs })
  for (const schedule of ['often', '0 0 31 2 *', '5'])
    assert.throws(parse({ s: { ...TO_TABLE, schedule } }), /schedule: expected a duration .* or a cron pattern/)
  assert.throws(parse({ s: { ...TO_TABLE, timezone: 'Mars' } }), /timezone: expected a time zone/)
  assert.throws(parse({ 'a.b': TO_TABLE }), /expected a name/)
})

test('one instance at a time runs a sync, once for each scheduled time, and a dead one gives way', async () => {
  let nowMs = NOON
  const context = createContext({ clock: { nowMs: () => nowMs } })
  const lease = new Versioned(new FolderLake(scratch()), 'lease', context)
  const attempt = (dueMs, work = async () => {}) => withLease(lease, dueMs, context, work)
  assert.equal(await attempt(1, async () => assert.equal(await attempt(2), 'busy')), 'ran')
  assert.equal(await attempt(1), 'done')
  await assert.rejects(
    attempt(2, () => Promise.reject(new Error('failed'))),
    /failed/,
  )
  await attempt(2, async () => {
    nowMs += 31_000
    assert.equal(await attempt(3), 'ran')
  })
  assert.equal(await attempt(3), 'done')
})

test('a write that is held up wins nothing: not a version that was pruned meanwhile, nor a lease that ran out', async (t) => {
  let nowMs = NOON
  const context = createContext({ clock: { nowMs: () => nowMs } })
  const lake = new FolderLake(scratch())
  const lease = new Versioned(lake, 'lease', context)
  const { mock } = t.mock.method(lake, 'create')
  const holdUp = (meanwhile) =>
    mock.mockImplementationOnce(async (...args) => {
      await meanwhile()
      return FolderLake.prototype.create.apply(lake, args)
    })
  const attempt = () => withLease(lease, undefined, context, async () => {})
  holdUp(() => (nowMs += 31_000))
  assert.equal(await attempt(), 'busy')

  const rival = new Versioned(new FolderLake(lake.locate('')), 'lease', context)
  holdUp(async () => {
    for (const version of [1, 2, 3]) assert.ok(await rival.append(version, {}))
    await rival.prune(4)
  })
  assert.equal(await lease.append(1, {}), false)
})

test('a sync writes keyed JSON to Kafka, in batches that a broker takes', async (t) => {
  const kafka = await startKafka()
  t.after(() => kafka.close())
  const topic = await kafka.createTopic({ partitions: 1 })
  const { brokers } = kafka.source([topic])
  const query = NEW.replace('note', 'repeat(note, 300000) AS note, 1.50 AS price')
  const {
    table,
    folder,
    runOnce: sync,
  } = setUp({ out: { query, destination: { type: 'kafka', brokers, topic, key: 'id' } } })
  await table.write([1, 2, 3, 4].map((id) => [id, NOON, 'x']))
  await sync()
  await table.write([[5, NOON, '']])
  assert.equal((await sync()).stopped.size, 0)

  const log = await servicesIn(folder, { source: kafka.source([topic]) }).recordLog()
  t.after(() => log.close())
  const [{ end }] = await log.ranges(topic)
  const messages = []
  for await (const records of log.scan(topic, 0, 0, end))
    for (let index = 0; index < records.count; index++)
      messages.push(['keyStart', 'valueStart'].map((part) => String(partOf(records, index, part))))
  assert.deepEqual(
    messages.map(([key]) => key),
    ['1', '2', '3', '4', '5'],
  )
  assert.equal(messages[4][1], '{"id":5,"note":"","price":"1.50"}')
})

test('a broker that cannot be reached leaves the mark alone', async () => {
  const kafka = await startStandIn()
  const topic = await kafka.createTopic({ partitions: 1 })
  const destination = { type: 'kafka', brokers: kafka.source([topic]).brokers, topic, key: 'id' }
  const { table, folder, runOnce: sync } = setUp({ out: { query: NEW, destination } })
  await table.write([[1, NOON]])
  await kafka.standIn.stop()
  try {
    assert.match((await sync({ patienceMs: 0 })).stopped.get('sync out').message, /Gave up/)
    assert.deepEqual(await withReader(servicesIn(folder), ({ cursors }) => cursors.list()), [])
  } finally {
    await kafka.standIn.resume()
    await kafka.close()
  }
})
