import assert from 'node:assert/strict'
import { randomBytes } from 'node:crypto'
import { readdirSync, readFileSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { DAY_MS, systemClock } from '#src/core/clock.js'
import { purge } from '#src/delta/purge.js'
import { tableFields } from '#src/delta/schema.js'
import { storedRows } from '#src/delta/statistics.js'
import { pathsOf, storedFiles } from '#src/delta/vacuum.js'
import { withSession } from '#src/duckdb/engine.js'
import { changeStream } from '../support/change-stream.js'
import { change, UNAVAILABLE } from '../support/debezium.js'
import { startFabric } from '../support/fabric/index.js'
import { feedIn } from '../support/feed.js'
import { servicesIn } from '../support/in-process.js'
import { keyedLakehouse, ON_ONELAKE, ourCopy, polarsCopy, rowsOf, TABLE, withoutPolars } from '../support/lakehouse.js'
import { modelRows, parquetRows } from '../support/model.js'
import { range } from '../support/numbers.js'

const IN_FOLDER = { type: 'lakehouse', path: 'data' }

const writes = (ids, note) => ids.map((id) => change('u', { id, note }))

async function onStandIn(t, destination = {}) {
  const fabric = await startFabric()
  t.after(() => fabric.close())
  const settings = { ...fabric.access, destination: { ...ON_ONELAKE, ...destination } }
  return { fabric, table: keyedLakehouse(settings, fabric.lakehouse.folder) }
}

const downloadsOf = ({ faults }) => faults.steps.filter(({ kind, text }) => kind === 'GET' && /\/part-/.test(text))

for (const [index, mode] of ['upsert', 'soft-delete', 'history'].entries()) {
  test(`${mode}: Polars reads the rows of the model through deletion vectors`, { skip: withoutPolars }, async () => {
    const table = keyedLakehouse({ tableDefaults: { mode } })
    const { records } = changeStream({ seed: 20 + index, count: 150, keys: 25, format: 'json-schema' })
    await table.load(records, { batch: { maxRecords: 25 } })
    assert.ok([...(await table.snapshot()).files.values()].some(({ deletionVector }) => deletionVector))
    assert.deepEqual(await parquetRows(await polarsCopy(table.root)), modelRows(records, mode))
  })
}

test('one commit marks the replaced rows, adds the new ones and moves the checkpoint', async () => {
  const table = keyedLakehouse()
  await table.load(writes(range(0, 5), 'a'))
  const before = await table.snapshot()
  await table.load([...writes([1], 'b'), change('d', { id: 3 })])
  await table.load(writes([1, 4], 'c'))
  assert.deepEqual([before.protocol.minReaderVersion, before.protocol.readerFeatures], [3, ['deletionVectors']])

  const actions = await table.delta.log.commit(before.version + 1)
  assert.deepEqual(actions.flatMap(Object.keys), ['remove', 'commitInfo', 'add', 'add', 'txn', 'txn'])
  const { path, deletionVector, stats } = actions[2].add
  assert.equal(path, [...before.files.values()][0].path)
  assert.deepEqual(
    [deletionVector.cardinality, JSON.parse(stats).numRecords, JSON.parse(stats).tightBounds],
    [2, 5, false],
  )
  assert.equal((await table.snapshot()).files.size, 2, 'a file with no row left is removed')
  assert.deepEqual(await table.rows('id, note'), ['0|a', '1|c', '2|a', '4|c'])
})

test('without vectors, and in an adopted table, files are rewritten and the protocol stays 1/2', async () => {
  const table = keyedLakehouse({ destination: { ...IN_FOLDER, deletionVectors: false } })
  await table.load(writes(range(0, 3), 'a'))
  await table.load(writes([1], 'b'))
  await table.load(writes([2], 'c'), { destination: IN_FOLDER, tables: { t: { adopt: true } } })
  const { protocol, files } = await table.snapshot()
  assert.deepEqual(protocol, { minReaderVersion: 1, minWriterVersion: 2 })
  assert.ok([...files.values()].every(({ deletionVector }) => !deletionVector))
  assert.deepEqual(await table.rows('id, note'), ['0|a', '1|b', '2|c'])
})

test('a file is rewritten once enough of it is deleted, and old vectors go after their retention', async () => {
  const table = keyedLakehouse()
  const stored = async () =>
    [...(await table.snapshot()).files.values()].reduce((sum, file) => sum + storedRows(file), 0)
  await table.load(writes(range(0, 4000), 'a'))
  await table.load(writes(range(0, 1100), 'b'))
  assert.equal(await stored(), 5100)
  await table.load(writes(range(1100, 1300), 'c'))
  assert.equal(await stored(), 4000)

  const later = { clock: { ...systemClock, nowMs: () => Date.now() + 40 * DAY_MS } }
  await table.load(writes([3999], 'd'))
  await table.load(writes(range(4000, 4008), 'e'), { batch: { maxRecords: 1 } }, later)
  assert.equal(readdirSync(join(table.root, TABLE)).filter((name) => name.endsWith('.bin')).length, 1)
  assert.deepEqual(await table.rows('count(*), count(DISTINCT id)'), ['4008|4008'])
})

test('a trickle of small loads keeps few files and few deleted rows, even in a backlog', async () => {
  const table = keyedLakehouse()
  await table.load(writes(range(0, 20_000), 'a'))
  await table.load(writes(range(0, 3000), 'b'), { batch: { maxRecords: 250 } })
  const files = [...(await table.snapshot()).files.values()]
  assert.ok(files.length <= 7, `${files.length} files`)
  assert.ok(files.reduce((sum, file) => sum + storedRows(file), 0) <= 21_250)
  assert.deepEqual(await table.rows("count(DISTINCT id), count(*) FILTER (note = 'b'), count(*)"), ['20000|3000|20000'])
})

test('deleted rows are left out of long and short files alike, and the rows after the last are kept', async () => {
  const table = keyedLakehouse()
  await table.load(writes([0], 'a'))
  const { delta } = table
  const first = await table.snapshot()
  const one = join(table.root, delta.pathOf([...first.files.values()][0]))
  const files = [
    [200_000, [0, 7, 8, 199_999]],
    [150_000, [120_007]],
    [100, [7]],
    [20, [0, 15]],
  ]
  const vectors = await delta.vectors.write(files.map(([, deleted]) => Uint32Array.from(deleted)))
  const actions = delta.removals([...first.files.values()], true)
  for (const [index, [count]] of files.entries()) {
    const rows = `SELECT t.* REPLACE (i AS id, '${index}' AS note) FROM range(${count}) AS ids(i), '${one}' AS t ORDER BY i`
    const [{ add }] = await withSession((session) => delta.write(session, tableFields(first), rows, {}))
    actions.push({ add: { ...add, dataChange: true, deletionVector: vectors[index] } })
  }
  await delta.commit(first.version + 1, {}, actions)
  const sum = (numbers) => numbers.reduce((a, b) => a + b)
  assert.deepEqual(
    await table.rows(files.map((_, index) => `sum(id + 1) FILTER (note = '${index}') AS "${index}"`).join()),
    [files.map(([count, deleted]) => (count * (count + 1)) / 2 - sum(deleted) - deleted.length).join('|')],
  )
})

test('a log checkpoint guards every recent file from vacuums, with fewer tombstones than vectors', async () => {
  const table = keyedLakehouse()
  await table.load(writes(range(0, 60), 'a'), { batch: { maxRecords: 20 } })
  await table.load(
    range(0, 7).flatMap((n) => [n, 20 + n, 40 + n].map((id) => change('d', { id }))),
    { batch: { maxRecords: 3 } },
  )
  const { version, files, tombstones } = await table.snapshot()
  const guarded = pathsOf(table.delta, [...files.values(), ...tombstones.values()])
  const unguarded = (await storedFiles(table.delta)).filter(({ path }) => !guarded.has(path))
  assert.deepEqual([version, tombstones.size, unguarded], [10, 8, []])
})

test('keys are found by statistics, also when they are long, large or past the first 32 columns', async (t) => {
  const { fabric, table } = await onStandIn(t)
  const filler = Object.fromEntries(range(0, 33).map((index) => [`c${index}`, index]))
  const row = (n, note) => {
    const key = { name: `${'x'.repeat(40)}${n}`, id: 2n ** 60n + BigInt(n) * 10_000n + 1n }
    return { ...change('u', { ...filler, ...key, note }), key: `{"name":"${key.name}","id":${key.id}}` }
  }
  await table.load(
    range(0, 8).map((n) => row(n, 'a')),
    { batch: { maxRecords: 2 } },
  )
  assert.deepEqual(downloadsOf(fabric), [])
  await table.load([row(0, 'b'), row(7, 'b')])
  assert.equal(downloadsOf(fabric).length, 2)
  assert.deepEqual(await table.rows('right(name, 1), note'), ['0|b', ...range(1, 7).map((n) => `${n}|a`), '7|b'])
})

test('a key with a null part is found among many rows', async () => {
  const table = keyedLakehouse()
  const row = (id, note) => {
    const key = { id, part: id % 1000 === 500 ? null : id % 7 }
    return { key: JSON.stringify(key), value: JSON.stringify({ ...key, note }) }
  }
  await table.load(range(0, 10_000).map((id) => row(id, 'a')))
  await table.load([3, 500, 9500].map((id) => row(id, 'b')))
  await table.load([row(1500, 'b')])
  assert.deepEqual(await table.rows("count(*), count(*) FILTER (note = 'b')"), ['10000|4'])
})

test('with random keys, steady loads download nothing while the cache can hold the key columns', async (t) => {
  const scattered = (n) => (Math.imul(n, 0x9e3779b1) >>> 0).toString(16)
  const text = (n) =>
    range(0, 200)
      .map((index) => scattered(n * 200 + index))
      .join('')
  const round = (from) => range(from, from + 100).map((n) => change('u', { id: scattered(n % 150), n, body: text(n) }))
  const downloadsWith = async (cache) => {
    const { fabric, table } = await onStandIn(t, { cache })
    await table.load([...round(0), ...round(100), ...round(200)], { batch: { maxRecords: 100 } })
    assert.deepEqual(await table.rows('count(*), min(n)'), ['150|150'])
    return downloadsOf(fabric).length
  }
  assert.equal(await downloadsWith('50kB'), 0)
  assert.ok((await downloadsWith('0.1kB')) > 0)
})

test("a new process downloads only a large file's key column, until a load needs more of it", async (t) => {
  const { fabric, table } = await onStandIn(t)
  await table.load(range(0, 100).map((id) => change('c', { id, note: randomBytes(8000).toString('hex') })))
  const bytesReadBy = async (records) => {
    fabric.lakeBytes.read = 0
    await table.load(records, { batch: { maxRecords: 1 } })
    return fabric.lakeBytes.read
  }
  assert.ok((await bytesReadBy(writes([5, 50], 'b'))) < 100_000)
  assert.equal(Math.floor((await bytesReadBy(writes([6, 60], UNAVAILABLE))) / 1.5e6), 1)
  assert.deepEqual(await table.rows('count(*), sum(length(note))'), [`100|${98 * 16_000 + 2}`])
})

test('a load does not take a commit whose name a purge has freed for its own', async (t) => {
  const { fabric, table } = await onStandIn(t)
  await table.load(writes([1, 2], 'a'))
  const purges = fabric.faults.once({ kind: 'PUT', text: /_delta_log\/\d+\.json/ }, () =>
    purge(table.delta).then(() => purge(table.delta)),
  )
  await table.load(writes([1], 'b'))
  assert.ok(purges.fired)
  assert.deepEqual(await table.rows('id, note'), ['1|b', '2|a'])
})

test('a load that loses the race to a rewrite and a vacuum finds its rows again', async (t) => {
  const { fabric, table } = await onStandIn(t)
  /** As Spark's DELETE of the file's first row, followed by VACUUM. */
  async function rival() {
    const snapshot = await table.snapshot()
    const files = [...snapshot.files.values()]
    const deleted = new Map([
      [files[0], Uint32Array.of(0, ...(await table.delta.vectors.rowsOf(files[0].deletionVector))).sort()],
    ])
    assert.ok(
      await table.delta.commit(
        snapshot.version + 1,
        {},
        await table.delta.rewrite(snapshot, files, { dataChange: true, deleted }),
      ),
    )
    for (const file of files) rmSync(join(table.root, table.delta.pathOf(file)))
  }
  await table.load(writes(range(0, 5), 'a'))
  const whileReading = fabric.faults.once({ kind: 'GET', text: /\/part-/ }, rival)
  await table.load(writes([4], 'b'))
  const atCommit = fabric.faults.once({ kind: 'PUT', text: /_delta_log\/\d+\.json/ }, rival)
  await table.load(writes([2], 'c'))
  assert.ok(whileReading.fired && atCommit.fired)
  assert.deepEqual(await table.rows('id, note'), ['2|c', '3|a', '4|b'])
  assert.equal(readdirSync(join(table.root, TABLE)).filter((name) => name.endsWith('.bin')).length, 2)
})

for (const [mode, deletionVectors, expected] of [
  ['upsert', true, ['1|a|update_preimage', '1|a|update_postimage', '2|a|delete', '3|b|insert']],
  ['upsert', false, ['1|a|update_preimage', '1|a|update_postimage', '2|a|delete', '3|b|insert']],
  [
    'soft-delete',
    true,
    ['1|a|update_preimage', '1|a|update_postimage', '2|a|update_preimage', '2|a|update_postimage', '3|b|insert'],
  ],
  [
    'history',
    true,
    [
      '1|a|update_preimage',
      '1|a|update_postimage',
      '1|a|insert',
      '2|a|update_preimage',
      '2|a|update_postimage',
      '3|b|insert',
    ],
  ],
]) {
  test(`${mode}, ${deletionVectors ? 'with' : 'without'} vectors: the change data feed tells what a load changed`, async () => {
    const table = keyedLakehouse({ tableDefaults: { mode }, destination: { ...IN_FOLDER, deletionVectors } })
    await table.load(writes(range(0, 3), 'a'))
    const { version, metadata, protocol } = await table.snapshot()
    const { writerFeatures } = protocol
    await table.delta.commit(version + 1, {}, [
      {
        protocol: {
          ...protocol,
          ...(writerFeatures ? { writerFeatures: [...writerFeatures, 'changeDataFeed'] } : { minWriterVersion: 4 }),
        },
      },
      { metaData: { ...metadata, configuration: { ...metadata.configuration, 'delta.enableChangeDataFeed': 'true' } } },
    ])
    await table.load([...writes([1], UNAVAILABLE), change('d', { id: 2 }), ...writes([3], 'b')])
    const { cdc } = (await table.delta.log.commit(version + 2)).find((action) => action.cdc)
    assert.deepEqual(await rowsOf(join(table.root, TABLE, cdc.path), 'id, note, _change_type'), expected.toSorted())
  })
}

test('a purge leaves no trace of deleted rows in files or in the log, and loads go on', async () => {
  const table = keyedLakehouse()
  const [first, last] = ['aaa-secret', 'zzz-secret']
  await table.load([...writes([first, 'm', last], 'a'), ...writes([first, 'n'], 'b')], { batch: { maxRecords: 3 } })
  await table.load([first, last].map((id) => change('d', { id })))
  async function traces() {
    const names = readdirSync(join(table.root, TABLE), { recursive: true }).filter((name) => /\.\w+$/.test(name))
    const found = []
    for (const file of names.map((name) => join(table.root, TABLE, name))) {
      const content = file.endsWith('.parquet')
        ? JSON.stringify(await withSession((session) => session.query(`FROM '${file}'`)))
        : readFileSync(file, 'latin1')
      if (content.includes('-secret')) found.push(file)
    }
    return found
  }
  assert.ok((await traces()).length >= 4)
  const destination = await servicesIn(table.folder, table.settings).destination()
  await destination.table({ table: { schema: 'dbo', name: 't' }, addColumns: {} }).purge()
  assert.deepEqual(await traces(), [])
  assert.equal((await table.load(writes(['m'], 'c'))).applied, 1)
  assert.deepEqual(await table.rows('id, note'), ['m|c', 'n|b'])
})

test("a keyed feed's late and corrected periods are merged", async () => {
  const feed = feedIn({ t: { key: ['id'] } }, { destination: IN_FOLDER })
  await feed.load({ 't/2/a.csv': 'id,n\na,2\nb,2\n' })
  await feed.load({ 't/1/a.csv': 'id,n\na,1\nb,1\nc,1\n' })
  await feed.load({ 't/2/a.csv': 'id,n\na,3\n' })
  assert.deepEqual(await rowsOf(await ourCopy(join(feed.folder, 'data')), 'id, n'), ['a|3', 'b|1', 'c|1'])
})
