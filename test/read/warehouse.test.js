import assert from 'node:assert/strict'
import { existsSync, mkdirSync, readdirSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { EmbeddedWarehouse } from '#src/destinations/warehouse/embedded-warehouse.js'
import { change } from '../support/debezium.js'
import { changeLogIn, runOnce, servicesIn, sqlIn } from '../support/in-process.js'
import { readAll } from '../support/reading.js'
import { scratch } from '../support/scratch.js'

function setUp() {
  const folder = scratch()
  const settings = { externalSources: { own: { type: 'warehouse', path: 'data' } } }
  const rows = (sql) => readAll(servicesIn(folder, settings), sql)
  return { folder, rows, ids: async (sql) => (await rows(`${sql} ORDER BY id`)).map(({ id }) => id) }
}

test('values come out of a warehouse exactly', async () => {
  const { folder, rows } = setUp()
  await sqlIn(
    folder,
    'CREATE SCHEMA s',
    `CREATE TABLE s."a ""b" AS SELECT 12345678901234567890.123456789::DECIMAL(38,9) AS n, 9007199254740993 AS id,
      TIMESTAMP '0001-01-01 00:00:00.000001' AS t, '\\xff'::BLOB AS b, TIME '01:02:03.000004' AS clock,
      TIMESTAMPTZ '2025-01-01 00:00:00.000001+02' AS zoned`,
  )
  assert.deepEqual(await rows(`FROM ext_onelake('own', 'a "b', 's')`), [
    {
      n: '12345678901234567890.123456789',
      id: '9007199254740993',
      t: '0001-01-01T00:00:00.000001',
      b: '/w==',
      clock: '01:02:03.000004',
      zoned: '2024-12-31T22:00:00.000001Z',
    },
  ])
})

test('on our own _loaded_at the mark is exact, is pushed down, and needs no fingerprints', async (t) => {
  const { folder, rows } = setUp()
  const log = changeLogIn(folder)
  const exports = t.mock.method(EmbeddedWarehouse.prototype, 'exportRows')
  async function loadAndRead(...records) {
    log.add(records)
    await runOnce(folder, { source: log.source, tables: { t: { mode: 'soft-delete' } } })
    const found = await rows(
      "SELECT id, _deleted FROM ext_onelake('own', 't') WHERE is_new('c', _loaded_at) ORDER BY id",
    )
    return found.map(Object.values)
  }
  assert.deepEqual(await loadAndRead(change('c', { id: 1 }), change('c', { id: 2 })), [
    [1, false],
    [2, false],
  ])
  assert.deepEqual(await loadAndRead(), [])
  assert.deepEqual(await loadAndRead(change('d', { id: 1 }), change('c', { id: 3 })), [
    [1, true],
    [3, false],
  ])
  assert.match(exports.mock.calls.at(-1).arguments[2], /^\("_loaded_at" >= make_timestamp\(\d+::BIGINT\)\)$/)
  const stored = readdirSync(join(folder, 'data/Files'), { recursive: true })
  assert.ok(!stored.some((path) => /_cursors.*parquet$/.test(path)))
})

for (const [column, type] of [
  ['changed', 'TIMESTAMPTZ'],
  ['_loaded_at', 'TIMESTAMP'],
])
  test(`on another table's ${column}, ties, late commits, copies and nulls arrive once`, async () => {
    const { folder, ids } = setUp()
    const sql = `SELECT id FROM ext_onelake('own', 't') WHERE is_new('c', ${column})`
    const insert = (values) => sqlIn(folder, `INSERT INTO dbo.t VALUES ${values}`)
    await sqlIn(folder, 'CREATE SCHEMA dbo', `CREATE TABLE dbo.t (id INTEGER, ${column} ${type})`)
    await insert("(1, '2025-01-01 12:00'), (2, NULL), (3, '2020-01-01'), (9, 'infinity')")
    assert.deepEqual(await ids(sql), [1, 2, 3, 9])
    assert.deepEqual(await ids(sql), [])
    await insert("(1, '2025-01-01 12:00'), (4, '2025-01-01 11:00'), (5, NULL), (6, '2025-01-01 10:59')")
    assert.deepEqual(await ids(sql), [1, 4, 5])
    assert.deepEqual(await ids(sql), [])
  })

test('a table that a query names twice is exported once', async (t) => {
  const { folder, rows } = setUp()
  const sql = `SELECT k, count(*) AS n FROM ext_onelake('own', 't')
    WHERE k IN (SELECT k FROM ext_onelake('own', 't') WHERE is_new('c', ms)) GROUP BY k`
  const [old, now] = [1_600_000_000_000, 1_700_000_000_000]
  await sqlIn(folder, 'CREATE SCHEMA dbo', `CREATE TABLE dbo.t AS FROM (VALUES (1, ${old}), (2, ${now})) t(k, ms)`)
  await rows(sql)
  await sqlIn(folder, `INSERT INTO dbo.t VALUES (1, ${now})`)
  const exports = t.mock.method(EmbeddedWarehouse.prototype, 'exportRows')
  assert.deepEqual(await rows(sql), [{ k: 1, n: 2 }])
  assert.equal(exports.mock.callCount(), 1)
})

test('reading creates nothing in a source', async () => {
  const { folder, rows } = setUp()
  await assert.rejects(rows("FROM ext_onelake('own', 't')"), { code: 'USAGE', message: /folder .* does not exist/ })
  assert.ok(!existsSync(join(folder, 'data')))
  mkdirSync(join(folder, 'data'))
  await assert.rejects(rows("FROM ext_onelake('own', 't')"), { code: 'USAGE', message: /no table dbo\.t/ })
  await assert.rejects(rows("FROM ext_onelake('own', 'sales.t')"), /ext_onelake\('own', 't', 'sales'\)/)
  assert.deepEqual(readdirSync(join(folder, 'data')), [])
})

test('types that Parquet lacks come out of an embedded table exactly', async () => {
  const { folder, rows } = setUp()
  const huge = String(2n ** 127n - 1n)
  await sqlIn(
    folder,
    'CREATE SCHEMA dbo',
    `CREATE TABLE dbo.t AS SELECT ${huge}::HUGEINT AS n, {"INTERVAL": [n]} AS nested, '${huge}123'::BIGNUM AS big,
      INTERVAL '-1.000001 seconds' AS span, TIMETZ '01:02:03+05' AS clock, 'mine' AS _sync_part`,
  )
  assert.deepEqual(await rows("SELECT *, n - 1 < n AS is_number FROM ext_onelake('own', 't')"), [
    {
      n: huge,
      nested: { INTERVAL: [huge] },
      big: `${huge}123`,
      span: '-00:00:01.000001',
      clock: '01:02:03+05',
      _sync_part: 'mine',
      is_number: true,
    },
  ])
})

test('a cursor follows a timestamp in nanoseconds', async () => {
  const { folder, ids } = setUp()
  const sql = "SELECT id FROM ext_onelake('own', 't') WHERE is_new('c', changed)"
  await sqlIn(folder, 'CREATE SCHEMA dbo', 'CREATE TABLE dbo.t (id INTEGER, changed TIMESTAMP_NS)')
  for (const id of [2, 1, 3]) {
    await sqlIn(folder, `INSERT INTO dbo.t VALUES (${id}, '2025-01-01 12:00:00.00000000${id}')`)
    assert.deepEqual(await ids(sql), [id])
  }
})

test('a followed table is exported before the table that it looks up', async (t) => {
  const { folder, ids } = setUp()
  await sqlIn(
    folder,
    'CREATE SCHEMA dbo',
    'CREATE TABLE dbo.a AS SELECT 1 AS id, now() AS changed',
    'CREATE TABLE dbo.b AS SELECT 1 AS id',
  )
  const exports = t.mock.method(EmbeddedWarehouse.prototype, 'exportRows')
  const sql =
    "SELECT id FROM ext_onelake('own', 'a') LEFT JOIN ext_onelake('own', 'b') USING (id) WHERE is_new('c', changed)"
  assert.deepEqual(await ids(sql), [1])
  assert.deepEqual(
    exports.mock.calls.map((call) => call.arguments[0].name),
    ['a', 'b'],
  )
})

test('only the columns that a query can reach are exported', async (t) => {
  const { folder, rows } = setUp()
  await sqlIn(folder, 'CREATE SCHEMA dbo', 'CREATE TABLE dbo.t AS FROM (VALUES (1, 2, 3), (1, 2, 4)) t(a, "B", c)')
  const exports = t.mock.method(EmbeddedWarehouse.prototype, 'exportRows')
  const T = "ext_onelake('own', 't')"
  for (const [sql, n, exported] of [
    [`SELECT count(*) AS n FROM ${T}`, 2, 'a'],
    [`SELECT sum(x.b) AS n FROM ${T} x`, 4, 'aB'],
    [`SELECT count(*) AS n FROM ${T} x JOIN ${T} y USING (c)`, 2, 'ac'],
    [`SELECT count(*) AS n FROM ${T} x NATURAL JOIN ${T} y`, 2, 'aBc'],
    [`SELECT count(*) AS n FROM (SELECT DISTINCT * FROM ${T})`, 2, 'aBc'],
    [`SELECT count(DISTINCT X) AS n FROM ${T} x`, 2, 'aBc'],
    [`SELECT sum(#3) AS n FROM ${T}`, 7, 'aBc'],
    [`SELECT sum(c) AS n FROM ${T} x(p, c)`, 4, 'aBc'],
    [`SELECT count(*) AS n FROM ${T} PIVOT (sum(a) FOR b IN (2))`, 2, 'aBc'],
  ]) {
    assert.deepEqual(await rows(sql), [{ n }], sql)
    assert.equal(
      exports.mock.calls
        .at(-1)
        .arguments[1].map(({ name }) => name)
        .join(''),
      exported,
      sql,
    )
  }
})

test('fingerprints that took a zoned time for a plain one still match', async () => {
  const { folder, ids } = setUp()
  const sql = "SELECT id FROM ext_onelake('own', 't', 'main') WHERE is_new('c', changed)"
  await sqlIn(folder, "CREATE TABLE t AS SELECT 1 AS id, TIMESTAMP '2025-01-01 12:00:00.1234' AS changed")
  assert.deepEqual(await ids(sql), [1])
  await sqlIn(
    folder,
    "CREATE OR REPLACE TABLE t AS SELECT unnest([1, 2]) AS id, TIMESTAMPTZ '2025-01-01 14:00:00.1234+02' AS changed",
  )
  assert.deepEqual(await ids(sql), [2])
})

test('a cursor on a date takes the day before its mark too', async () => {
  const { folder, ids } = setUp()
  const sql = "SELECT id FROM ext_onelake('own', 't') WHERE is_new('c', day)"
  await sqlIn(folder, 'CREATE SCHEMA dbo', 'CREATE TABLE dbo.t (id INTEGER, day DATE)')
  for (const [id, day] of [5, 5, 4, 6].entries()) {
    await sqlIn(folder, `INSERT INTO dbo.t VALUES (${id}, '2025-01-0${day}')`)
    assert.deepEqual(await ids(sql), [id])
  }
})
