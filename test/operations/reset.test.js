import assert from 'node:assert/strict'
import { test } from 'node:test'
import { tableSettings } from '#src/config/table-settings.js'
import { run } from '#src/operations/run/run.js'
import { emptyTally } from '#src/core/batch.js'
import { loaderFor } from '#src/operations/shared/topic-table.js'
import { cli, eventually } from '../support/cli.js'
import { change, UNAVAILABLE } from '../support/debezium.js'
import { servicesIn } from '../support/in-process.js'
import { findings, interceptCommits, tableUnderTest } from '../support/recovery.js'

const inserts = (...ids) => ids.map((id) => ({ ...change('c', { id, v: `v${id}` }), timestampMs: id * 1000 }))
const ids = async (it) => (await it.sql('SELECT id FROM dbo.t ORDER BY id')).map(Number)
const REFUSED = /would not supply again.*--discard-rows/

async function loaded(table, ...rows) {
  const it = tableUnderTest(table)
  await it.load(inserts(...rows))
  return it
}

test('a reset is a commit: the table is loaded again, and version and time keep rising', async () => {
  const it = await loaded({ mode: 'append' }, 1, 2)
  const { checkpoint: before } = await it.state()
  await it.reset()
  const { checkpoint: after } = await it.state()
  assert.deepEqual([await ids(it), after.positions, after.version], [[], {}, before.version + 1])
  assert.ok(after.loadedAtMicros > before.loadedAtMicros)
  await it.load()
  assert.deepEqual(await ids(it), [1, 2])
})

test("a reset keeps a table's types, and what its user has added to it", async () => {
  const definition = (it) =>
    it.sql(`SELECT sql, index_count, comment, (SELECT count(comment) FROM duckdb_columns() WHERE table_name = 't')
      FROM duckdb_tables() WHERE table_name = 't'`)
  for (const addition of [
    'ALTER TABLE dbo.t ADD COLUMN price DECIMAL(7,3)',
    "ALTER TABLE dbo.t ALTER v SET DEFAULT 'none'",
    'CREATE INDEX by_id ON dbo.t (id)',
    "COMMENT ON COLUMN dbo.t.v IS 'a value'",
  ]) {
    const it = await loaded({}, 1, 2)
    await it.sql(addition, 'SELECT 1')
    const before = await definition(it)
    await it.reset()
    assert.deepEqual([await ids(it), await definition(it)], [[], before], addition)
  }
})

test('from a time or the end, rows are discarded only on request', async () => {
  const it = await loaded({}, 1, 2, 3)
  await assert.rejects(it.reset({ from: 2000 }), /1 of its rows came from records/)
  assert.deepEqual(await ids(it), [1, 2, 3])
  await it.reset({ from: 2000, discardRows: true })
  await it.load()
  assert.deepEqual([await ids(it), findings(await it.verify())], [[2, 3], { equal: 2 }])
  await it.reset({ from: 'end', discardRows: true })
  await it.load(inserts(4))
  assert.deepEqual(await ids(it), [4])
})

test('refuses to lose compacted versions, TOAST values and the rows of an adopted table', async () => {
  const history = await loaded({ mode: 'history' }, 1, 2, 2)
  history.rewrite((line) => line.offset !== 1 && line)
  await assert.rejects(history.reset(), REFUSED)

  const toast = await loaded({}, 1)
  await toast.load([change('u', { id: 1, v: UNAVAILABLE })])
  toast.rewrite((line) => line.offset > 0 && line)
  await assert.rejects(toast.reset(), /are values that t would not supply again/)
  await toast.load(inserts(1))
  await toast.reset()

  const adopted = tableUnderTest()
  adopted.add(inserts(1))
  await adopted.sql('CREATE SCHEMA dbo', 'CREATE TABLE dbo.t AS SELECT 7::BIGINT AS id')
  await assert.rejects(adopted.reset({ discardRows: true }), { code: 'TABLE_NOT_OURS' })
  adopted.settings.tables.t.adopt = true
  await assert.rejects(adopted.reset(), REFUSED)
  await adopted.load()
  assert.deepEqual(findings(await adopted.verify()), { equal: 1, uncovered: 1 })
})

test('a gap is accepted only where there is one, and keeps the rows', async () => {
  const it = await loaded({}, 1, 2)
  await assert.rejects(it.reset({ acceptGap: true }), /no gap to accept/)
  await assert.rejects(it.reset({ acceptGap: true, from: 'start' }), /no gap to accept/)
  it.add(inserts(3, 4, 5))
  it.rewrite((line) => line.offset >= 4 && line)
  assert.equal(await it.run(), 'POSITION_OUT_OF_RANGE')
  await assert.rejects(it.reset(), /--discard-rows .*, or --accept-gap to keep the rows/)
  assert.deepEqual((await it.reset({ acceptGap: true }))[0].moves, [{ partition: 0, from: 2, to: 4 }])
  await it.load()
  assert.deepEqual([await ids(it), findings(await it.verify())], [[1, 2, 5], { equal: 1, uncovered: 2 }])
})

test('a gap may be accepted in one partition, and the others lose nothing', async () => {
  const it = await loaded({}, 1)
  it.add([...inserts(2), ...inserts(3, 4).map((record) => ({ ...record, partition: 1 }))])
  const skip = (...options) => cli('reset', it.file(), 't', '--from', 'end', ...options)
  assert.match((await skip('--partition', '1')).stderr, /only with --accept-gap/)
  assert.match((await skip('--partition', '2', '--accept-gap')).stderr, /has no partition 2/)
  assert.equal((await skip('--partition', '1', '--accept-gap')).code, 0)
  await it.load()
  assert.deepEqual(await ids(it), [1, 2])
})

for (const mode of ['upsert', 'append']) {
  test(`${mode}: a recreated topic is loaded on top of the rows, or in their place`, async () => {
    const it = await loaded({ mode }, 1, 2)
    it.recreate(inserts(7, 8, 9))
    assert.equal(await it.run(), 'TOPIC_RECREATED')
    await assert.rejects(it.reset(), REFUSED)
    await assert.rejects(it.reset({ acceptGap: true }), /--from start/)
    await it.reset({ acceptGap: true, from: 'start' })
    await it.load()
    assert.deepEqual([await ids(it), findings(await it.verify())], [[1, 2, 7, 8, 9], { equal: 3, uncovered: 2 }])
    await assert.rejects(it.reset(), REFUSED)
    await it.reset({ discardRows: true })
    await it.load()
    assert.deepEqual([await ids(it), (await it.verify()).coverage.isWhole], [[7, 8, 9], true])
  })
}

const STOPS = {
  'a dropped table': ['TABLE_MISSING', (it) => it.sql('DROP TABLE dbo.t')],
  'a changed mode': ['KEY_CHANGED', (it) => (it.settings.tables.t.mode = 'history')],
  'a changed key': ['KEY_CHANGED', (it) => (it.settings.tables.t.key = ['v'])],
}
for (const [name, [code, cause]] of Object.entries(STOPS)) {
  test(`is the way out of ${name}`, async () => {
    const it = await loaded({}, 1, 2)
    await cause(it)
    assert.equal(await it.run(), code)
    await it.reset()
    await it.load()
    assert.deepEqual([await ids(it), findings(await it.verify())], [[1, 2], { equal: 2 }])
  })
}

test('a renamed connector takes over its rows, positions and dead letters', async () => {
  const it = await loaded({ mode: 'append' }, 1)
  await it.load([{ value: '{' }])
  it.settings.name = 'renamed'
  assert.equal(await it.run(), 'OTHER_OWNER')
  await assert.rejects(it.reset({ discardRows: true }), /--take-over/)
  await it.reset({ takeOver: true })
  await it.load(inserts(2))
  assert.deepEqual([await ids(it), (await it.letters()).length], [[1, 2], 1])
})

test('a batch that was read before a reset is fenced, even if its position comes round again', async () => {
  const it = await loaded({ mode: 'append' }, 1)
  const services = servicesIn(it.folder, it.settings)
  const destination = await services.destination()
  let replaced
  const replace = async () => {
    it.recreate(inserts(7))
    await it.reset({ discardRows: true })
    await it.load()
  }
  interceptCommits(destination, (apply) => (replaced ??= replace()).then(apply))
  const loader = loaderFor({ ...services, destination }, tableSettings(services.connector, 't'))
  await loader.open()
  assert.equal(
    await loader.load({
      kind: 'positions',
      deadLetters: [],
      tally: emptyTally(),
      spans: [{ stream: '0', from: '1', to: { at: '2' } }],
    }),
    'fenced',
  )
  assert.equal(loader.state.checkpoint.positions[0].at, '1')
  await destination.close()
})

test('a running connector reloads an idle table, and resumes a stopped one', async () => {
  const it = await loaded({ mode: 'append', every: '50ms' }, 1)
  const stop = new AbortController()
  const services = servicesIn(it.folder, it.settings, { signal: stop.signal })
  let [applied, stops] = [0, 0]
  services.context.events.on('loaded', ({ tally }) => (applied += tally.applied)).on('stopped', () => stops++)
  const running = run(services, { once: false })
  try {
    it.add(inserts(2))
    await eventually('the load', () => applied === 1)
    await it.reset()
    await eventually('the reload', () => applied === 3)
    it.recreate(inserts(7, 8, 9))
    await eventually('the stop', () => stops)
    await it.reset({ discardRows: true })
    await eventually('the new topic', () => applied === 6)
  } finally {
    stop.abort()
  }
  assert.deepEqual([[...(await running).stopped], await ids(it)], [[], [7, 8, 9]])
})

test('the command reads times, and names what it cannot do', async () => {
  const it = await loaded({}, 1, 2)
  const done = await cli('reset', it.file(), 't', '--from', '1970-01-01T01:00:02+01:00', '--discard-rows')
  assert.match(done.stdout, /dbo\.t is empty now.*\n.*\n0 +2 +1\n/)
  const wrong = [
    [['t', '--from', '2026-03-01T08:00:00'], /with its zone/],
    [['t', '--accept-gap', '--discard-rows'], /one of the two/],
    [['other'], /no table other\. Its tables include dbo\.t/],
  ]
  for (const [args, message] of wrong) {
    const { code, stderr } = await cli('reset', it.file(), ...args)
    assert.equal(code, 2)
    assert.match(stderr, message)
  }
})
