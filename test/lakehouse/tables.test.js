import assert from 'node:assert/strict'
import { readdirSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { DAY_MS, systemClock } from '#src/core/clock.js'
import { quoteText } from '#src/core/sql.js'
import { withSession } from '#src/duckdb/engine.js'
import { changeStream } from '../support/change-stream.js'
import { cli, jsonLines, writeConnector } from '../support/cli.js'
import { change, temporal } from '../support/debezium.js'
import { feedIn } from '../support/feed.js'
import { changeLogIn, runOnce } from '../support/in-process.js'
import { deltaAt, ourCopy, READERS, rowsOf, TABLE, withDeltalake, withoutDeltalake } from '../support/lakehouse.js'
import { modelRows, parquetRows } from '../support/model.js'
import { scratch } from '../support/scratch.js'

const destination = { type: 'lakehouse', path: 'data' }

function lakehouseFeed(tables) {
  const feed = feedIn(tables, { destination })
  const root = join(feed.folder, 'data')
  return {
    ...feed,
    lake: root,
    snapshot: () => deltaAt(root).log.snapshot(),
    names: (folder = '') => readdirSync(join(root, TABLE, folder)),
    async expect(columns, rows) {
      for (const copy of READERS) assert.deepEqual(await rowsOf(await copy(root), columns), rows, copy.name)
    },
  }
}

const days = (from, to) =>
  Object.fromEntries(
    Array.from({ length: to - from }, (_, index) => [`t/${from + index}/a.jsonl`, `{"id":${from + index}}`]),
  )

test('changes are appended as the model says, through added columns, widening, checkpoints and compaction', async () => {
  const folder = scratch()
  const log = changeLogIn(folder)
  const { records } = changeStream({ seed: 5, count: 120, partitions: 2 })
  log.add(records)
  const settings = { source: log.source, destination, tables: { t: { mode: 'append', maxRecords: 3 } } }
  assert.deepEqual((await runOnce(folder, settings)).stopped, new Map())
  assert.equal((await runOnce(folder, settings)).applied, 0)
  const root = join(folder, 'data')
  for (const copy of READERS)
    assert.deepEqual(await parquetRows(await copy(root)), modelRows(records, 'append'), copy.name)

  const { log: delta } = deltaAt(root)
  const { version, protocol } = await delta.snapshot()
  const commits = await Promise.all(Array.from({ length: version + 1 }, (_, each) => delta.commit(each)))
  const operations = new Set(
    commits.map((actions) => actions.find(({ commitInfo }) => commitInfo).commitInfo.operation),
  )
  assert.deepEqual([...operations].sort(), ['ADD COLUMNS', 'CHANGE COLUMN', 'CREATE TABLE', 'OPTIMIZE', 'WRITE'])
  assert.deepEqual(protocol, { minReaderVersion: 1, minWriterVersion: 2 })

  const file = writeConnector(folder, { ...settings, externalSources: { lake: destination } })
  const { stdout, stderr } = await cli('read', file, "SELECT count(*)::INTEGER AS n FROM ext_onelake('lake', 't')")
  assert.deepEqual(jsonLines(stdout), [{ n: modelRows(records, 'append').length }], stderr)
})

test('a time of day is kept as text', async () => {
  const folder = scratch()
  const log = changeLogIn(folder)
  const types = { id: { type: 'int64' }, 'opens at': temporal('MicroTime', 'int64') }
  const add = (id) => log.add([change('c', { id, 'opens at': 3_600_000_001 }, { types })])
  for (const id of [1, 2, 3]) {
    add(id)
    assert.deepEqual(
      (await runOnce(folder, { source: log.source, destination, tables: { t: { mode: 'append' } } })).stopped,
      new Map(),
    )
  }
  assert.deepEqual(
    await rowsOf(await ourCopy(join(folder, 'data')), "COLUMNS('^opens_at_')"),
    Array(3).fill('01:00:00.000001'),
  )
})

test('a corrected period replaces its rows, also in a file that it shares', async () => {
  const feed = lakehouseFeed()
  await feed.load(days(0, 18))
  assert.equal((await feed.snapshot()).files.size, 6, 'periods share files')
  await feed.load({ 't/3/a.jsonl': '{"id":300}', 't/4/a.jsonl': '', 't/17/a.jsonl': '{"id":1700.5}' })
  await feed.expect('count(*), sum(id), count(DISTINCT _loaded_at)', [`17|${153 - 3 - 4 - 17 + 300 + 1700.5}|17`])
})

test('two runs of one feed at once load each period once', async () => {
  const feed = lakehouseFeed()
  feed.put(days(0, 5))
  const runs = await Promise.all([feed.load(), feed.load()])
  assert.equal(runs[0].applied + runs[1].applied, 5)
  await feed.expect('id', ['0', '1', '2', '3', '4'])
})

test('reset empties the table, and the feed loads again', async () => {
  const feed = lakehouseFeed()
  await feed.load(days(0, 2))
  const { code, stderr } = await cli('reset', writeConnector(feed.folder, feed.settings), 'dbo.t')
  assert.equal(code, 0, stderr)
  assert.equal((await feed.snapshot()).files.size, 0)
  assert.equal((await feed.load()).applied, 2)
  await feed.expect('id', ['0', '1'])
})

test('statistics bound every value, so that readers skip no file that they need', async () => {
  const feed = lakehouseFeed()
  const long = 'é'.repeat(40)
  await feed.load({
    't/1/a.csv': `id,sum,name,at,day\n9007199254740993,-0.5,${long},2024-01-01 00:00:00.000500,0001-01-01\n1,,a,9999-12-31 23:59:59.999999,\n`,
  })
  const [{ stats }] = (await feed.snapshot()).files.values()
  assert.match(
    stats,
    /"minValues":\{"id":1,"sum":-0.5,"name":"a","at":"2024-01-01T00:00:00.000Z","day":"0001-01-01","_period":"1","_loaded_at"/,
  )
  assert.match(
    stats,
    /"maxValues":\{"id":9007199254740993,"sum":-0.5,"name":"é{32}\u{10ffff}","at":"9999-12-31T23:59:59.999Z"/u,
  )
  assert.match(stats, /"nullCount":\{"id":0,"sum":1,/)
  if (withoutDeltalake) return
  const filters = `[("id", "=", 9007199254740993), ("name", "=", "${long}")]`
  assert.equal(await withDeltalake(feed.lake, `print(table.to_pyarrow_table(filters=${filters}).num_rows)`), '1')
})

test('old files and log entries go after their retention, and not before', async () => {
  const feed = lakehouseFeed()
  const dataFiles = () => feed.names().filter((name) => name.endsWith('.parquet'))
  await feed.load(days(0, 20))
  const live = [...(await feed.snapshot()).files.values()].map(({ path }) => path)
  const merged = dataFiles().filter((name) => !live.includes(name))
  assert.equal(merged.length, 21, 'files were merged')
  const later = { clock: { ...systemClock, nowMs: () => Date.now() + 40 * DAY_MS } }
  await feed.load(days(20, 30), later)
  assert.deepEqual(
    dataFiles().filter((name) => merged.includes(name)),
    [],
  )
  assert.ok(!feed.names('_delta_log').includes(`${'0'.repeat(20)}.json`))
  assert.equal(feed.names('_onelake_sync').length, 1)
  assert.equal((await feed.load({}, later)).applied, 0)
  await feed.expect('count(*), sum(id)', ['30|435'])
})

test(
  "the checkpoint outlasts another engine's compaction, vacuum and log clean-up",
  { skip: withoutDeltalake },
  async () => {
    const feed = lakehouseFeed()
    await feed.load(days(0, 3))
    await withDeltalake(
      feed.lake,
      'table.optimize.compact()\ntable.vacuum(0, dry_run=False, enforce_retention_duration=False)\ntable.create_checkpoint()',
    )
    const { version } = await feed.snapshot()
    for (const name of feed.names('_delta_log'))
      if (Number.parseInt(name) < version) rmSync(join(feed.lake, TABLE, '_delta_log', name))
    assert.equal((await feed.load(days(3, 4))).applied, 1)
    await feed.expect('id', ['0', '1', '2', '3'])
  },
)

test('a table that another engine made, or gave rules that we cannot keep, is left alone', async () => {
  const feed = lakehouseFeed()
  const fields = [{ name: 'id', type: 'integer', nullable: true, metadata: {} }]
  const metaData = {
    id: 'a',
    format: { provider: 'parquet' },
    partitionColumns: [],
    schemaString: JSON.stringify({ type: 'struct', fields }),
  }
  const theirs = deltaAt(feed.lake)
  await theirs.commit(0, {}, [{ protocol: { minReaderVersion: 1, minWriterVersion: 2 } }, { metaData }])
  await assert.rejects(feed.load(days(0, 1)), { code: 'TABLE_NOT_OURS' })
  feed.settings.tables = { t: { adopt: true } }
  await feed.load({ 't/0/a.jsonl': '{"id":1}\n{"id":1.5}' })
  assert.deepEqual(await rowsOf(await ourCopy(feed.lake), 'id, _rescued'), ['1|null', 'null|{"id":"1.5"}'])
  await theirs.commit((await feed.snapshot()).version + 1, {}, [
    { protocol: { minReaderVersion: 1, minWriterVersion: 7, writerFeatures: ['rowTracking'] } },
  ])
  await assert.rejects(feed.load(days(1, 2)), /needs writer feature rowTracking.*DROP FEATURE/)
})

test('wide rows go into smaller row groups', async () => {
  const feed = lakehouseFeed()
  await feed.load({ 't/1/a.csv': `id,note\n${`1,${'x'.repeat(10_000)}\n`.repeat(8000)}` })
  const [file] = feed.names().filter((name) => name.endsWith('.parquet'))
  const [{ num_row_groups: groups, num_rows: rows }] = await withSession((session) =>
    session.query(`FROM parquet_file_metadata(${quoteText(join(feed.lake, TABLE, file))})`),
  )
  assert.deepEqual([Number(groups) > 1, rows], [true, '8000'])
})

test('whole numbers become text when a later period has leading zeros', async () => {
  const feed = lakehouseFeed()
  await feed.load({ 't/1/a.csv': 'zip\n10115\n', 't/2/a.csv': 'zip\n01067\n' })
  await feed.expect('zip', ['01067', '10115'])
})
