// Against a real Postgres. The captures are recordings of real Debezium.
import assert from 'node:assert/strict'
import { createHmac } from 'node:crypto'
import { after, before, describe, test } from 'node:test'
import { cli, jsonLines } from '../support/cli.js'
import { replayCapture, withSourceDatabase } from '../support/database-site.js'
import { PASSWORD, startPostgres } from '../support/databases.js'
import { change } from '../support/debezium.js'
import { startConnect } from '../support/kafka-connect.js'
import { needs } from '../support/programs.js'
import { findings, interceptCommits } from '../support/recovery.js'
import { event } from '../support/shaping.js'

const differing = ({ examples }) => [...new Set(examples.flatMap(({ columns = [] }) => columns))].sort()
const row = (id, v, op = 'c') => change(op, { id, v })

describe('Postgres', needs('postgres'), () => {
  let [server, count] = [undefined, 0]
  before(async () => (server = await startPostgres()))
  after(() => server.stop())

  async function setUp(sql, table, more) {
    const database = await server.create(`shop_${count++}`)
    await database.sql(sql)
    return Object.assign(withSourceDatabase(database.url, table, more), { database })
  }

  /** The source has 1 a, 2 b and 3 c. The table lacks 3, has another 2, and has a 4. */
  async function drifted(table, more) {
    const it = await setUp(
      "CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c')",
      table,
      more,
    )
    await it.load([row(1, 'a'), row(2, 'wrong'), row(4, 'gone')])
    return it
  }

  for (const [name, table, hazard, found] of [
    [
      'toast-lost',
      'd_af',
      /public\.d_af\.v \(double precision\[\]\) arrives as null.* ALTER TABLE public\.d_af REPLICA IDENTITY FULL;/,
      { different: 1 },
    ],
    [
      'replica-identity-index',
      'ident',
      /\(code\), which is not its primary key.* ALTER TABLE public\.ident REPLICA IDENTITY FULL;/,
      { equal: 1, missing: 1, extra: 1 },
    ],
    [
      'key-deferrable',
      'kdefer',
      /deferrable.* ADD CONSTRAINT kdefer_pkey PRIMARY KEY \(id\) NOT DEFERRABLE;/,
      { equal: 1, missing: 2 },
    ],
    [
      'keyless-partitioned',
      'gen',
      /gen\.g is a generated column.* ALTER COLUMN g DROP EXPRESSION;/,
      { equal: 1, different: 2 },
    ],
  ])
    test(`${name}: check names the cure, verify finds the rows, and repair mends them`, async () => {
      const it = await replayCapture(server, name, name.replaceAll('-', '_'))
      const { 'Source database': line } = await it.checks()
      assert.match(line, hazard)
      assert.match(line, /^FAILED/)
      assert.deepEqual(await it.found(`dbo.${table}`, { repair: true }), found)
      assert.deepEqual(Object.keys(await it.found(`dbo.${table}`)), ['equal'])
      for (const [cure] of line.matchAll(/ALTER TABLE .*;$/gm)) await it.database.sql(cure)
      assert.match((await it.checks())['Source database'], /^ok PostgreSQL/)
      if (name === 'toast-lost') {
        for (const lost of ['a2', 'ab', 'ae', 'aip', 'an', 'ats', 'num', 'vb'])
          assert.ok(line.includes(`d_${lost}.v`), lost)
        assert.deepEqual([line.includes('f_af'), await it.found('dbo.f_af')], [false, { equal: 1 }])
      }
      if (name !== 'keyless-partitioned') return
      for (const right of ['nopkidx', 'opcols', 'part_b'])
        assert.deepEqual(Object.keys(await it.found(`dbo.${right}`)), ['equal'])
      await assert.rejects(it.compare('dbo.nopk'), /no primary key/)
    })

  test("null-becomes-default: verify finds the rows, and check Debezium's setting", async (t) => {
    const it = await replayCapture(server, 'null-becomes-default', 'keys')
    assert.deepEqual(
      differing(await it.compare('dbo.kser')).filter((name) => 'bnv'.includes(name)),
      ['b', 'n', 'v'],
    )
    it.settings.database.connect = await startConnect(t, [it.debezium])
    assert.match(
      (await it.checks())["Debezium's settings"],
      /^FAILED keys: .* Set value\.converter\.replace\.null\.with\.default=false\./,
    )
  })

  test('every type compares equal, but for the zeros that Debezium gets wrong in a varbit', async () => {
    const it = await replayCapture(server, 'types-text-arrays', 'types')
    assert.deepEqual(await it.found('dbo.arrs'), { equal: 8 })
    const texts = await it.compare('dbo.texts')
    assert.deepEqual([differing(texts), texts.uncomparedColumns, texts.lackedColumns], [['vb', 'vbu'], [], []])
    // Each value in turn is made wrong.
    const names = (await it.sql("SELECT column_name FROM (DESCRIBE dbo.arrs) WHERE column_name LIKE 'a%'")).flat()
    await it.sql(`UPDATE dbo.arrs SET ${names.map((name) => `"${name}" = '[]'`)} WHERE id = 1`)
    assert.deepEqual(differing(await it.compare('dbo.arrs', { repair: true })), names.sort())
    assert.deepEqual(await it.found('dbo.arrs'), { equal: 8 })
  })

  test('numbers and times compare exactly, also as a table with no schema has them', async () => {
    const it = await setUp(
      `CREATE TABLE t (id numeric PRIMARY KEY, d date, ts timestamp, ms timestamp(3), tz timestamptz, at time, r real, n numeric(30, 2), iv interval, b bytea, x box, f float8);
      INSERT INTO t SELECT id, '1970-01-03', '1970-01-01 00:00:01.000002', '1970-01-01 00:00:01', '2024-01-01 02:00+02', '00:00:01', 1.1, 5.50,
        '1 mon 1 sec', '\\x00ff', '(1,1),(0,0)', 'NaN' FROM unnest('{1.0, 2}'::numeric[]) AS id`,
      { columns: { n: 'decimal(30,2)', f: 'double' } },
    )
    const right = {
      d: 2,
      ts: 1_000_002,
      ms: 1000,
      tz: '2024-01-01T00:00:00.000000Z',
      at: 1e6,
      r: 1.1,
      n: '5.5',
      iv: 2_629_801e6,
      b: 'AP8=',
      x: 'box',
      f: 'NaN',
    }
    const wrong = {
      d: 3,
      ts: 1_000_003,
      ms: 1001,
      tz: '2024-01-01T00:00:00.000001Z',
      at: 1e6 + 1,
      r: 1.1001,
      n: '5.51',
      iv: 1,
      b: 'AP4=',
      f: null,
    }
    await it.load([change('c', { id: 1, ...right }), change('c', { id: 2, ...right, ...wrong })])
    const found = await it.compare('t', { repair: true })
    assert.deepEqual([findings(found), found.uncomparedColumns], [{ equal: 1, different: 1 }, ['x']])
    assert.deepEqual(differing(found), ['_rescued', 'at', 'b', 'd', 'iv', 'ms', 'n', 'r', 'ts', 'tz'])
    assert.deepEqual(
      [await it.found(), await it.sql('SELECT DISTINCT d, ts, r, x FROM dbo.t')],
      [{ equal: 2 }, [['2', '1000002', '1.1', 'box']]],
    )
  })

  for (const [type, mode] of [
    ['warehouse', 'upsert'],
    ['warehouse', 'soft-delete'],
    ['lakehouse', 'history'],
  ])
    test(`repair mends a ${type} table in ${mode}, and verify and later loads agree`, async () => {
      const it = await drifted({ mode }, { destination: { type, path: 'data' } })
      const drift = { equal: 1, missing: 1, extra: 1, different: 1 }
      assert.deepEqual(await it.found('t', { repair: true, dryRun: true }), drift)
      assert.deepEqual(await it.found('t', { repair: true }), drift)
      assert.deepEqual(await it.found(), { equal: 3 })
      await it.database.sql("UPDATE t SET v = 'next' WHERE id = 3")
      await it.load([row(3, 'next', 'u')])
      const { rows } = await it.verify()
      assert.deepEqual(
        [await it.found(), rows.missing + rows.extra + rows.different + rows.duplicate],
        [{ equal: 3 }, 0],
      )
    })

  test('rows on their way are no differences, whether Kafka has them or Debezium is still behind', async () => {
    const it = await drifted()
    it.add([row(2, 'b', 'u')])
    const late = [[row(9, 'x'), row(9, 'x', 'd')], [row(3, 'c')]]
    const prepare = ({ context }) =>
      (context.clock = { ...context.clock, sleep: async () => it.add(late.shift() ?? []) })
    const found = await it.compare('t', { prepare, repair: true })
    assert.deepEqual([findings(found), found.repaired, late], [{ equal: 1, extra: 1, pending: 2 }, 1, []])
    await it.load()
    assert.deepEqual(await it.found(), { equal: 3 })
  })

  test('a repair never overwrites a change that is loaded meanwhile', async () => {
    const it = await drifted()
    let isRaced = false
    const prepare = ({ destination }) =>
      interceptCommits(destination, async (apply) => {
        if (!isRaced && (isRaced = true)) await it.load([row(2, 'newer', 'u')])
        return apply()
      })
    const found = await it.compare('t', { prepare, repair: true })
    assert.deepEqual([isRaced, found.repaired, found.rows.pending], [true, 2, 1])
    assert.deepEqual((await it.sql('SELECT v FROM dbo.t ORDER BY id')).flat(), ['a', 'newer', 'c'])
  })

  test('the comparison and the repair go through the shaping', async () => {
    const shaping = {
      hash: ['email'],
      exclude: ['secret', 'region', 'info.card'],
      where: "region = 'EU'",
      rename: { town: 'city' },
      naming: 'snake_case',
    }
    const it = await setUp(
      `CREATE TABLE t (id int PRIMARY KEY, email text, secret text, region text, town text, "zipCode" int, info jsonb);
      INSERT INTO t SELECT id, 'a@b.c', 's', CASE WHEN id = 3 THEN 'US' ELSE 'EU' END, 'Oslo', 7, '{"card": 1, "k": 2}' FROM generate_series(1, 3) AS id`,
      shaping,
      { hashKey: 'a key that is long enough for anybody' },
    )
    await it.load([
      change('c', {
        id: 1,
        email: 'a@b.c',
        secret: 's',
        region: 'EU',
        town: 'Oslo',
        zipCode: 7,
        info: '{"k": 2, "card": 1}',
      }),
    ])
    assert.deepEqual(await it.found('t', { repair: true }), { equal: 1, missing: 1 })
    const hash = createHmac('sha256', it.settings.hashKey).update('a@b.c').digest('hex')
    assert.deepEqual(await it.sql('SELECT count(*), email, city, zip_code, info FROM dbo.t GROUP BY ALL'), [
      ['2', hash, 'Oslo', '7', '{"k":2}'],
    ])
  })

  test('in append each key counts by its last event, and rows with no key by their copies', async () => {
    const it = await drifted({ mode: 'append' })
    await it.load([row(2, 'b', 'u'), row(4, 'gone', 'd')])
    assert.deepEqual(await it.found('t', { repair: true }), { equal: 2, missing: 1 })
    const keyless = await setUp(
      "CREATE TABLE t (v text); INSERT INTO t VALUES ('a'), ('a'), (''), (NULL), (E'x\\r\\n\"')",
    )
    await keyless.load(['a', '', null, 'x\r\n"', 'b'].map((v) => ({ ...change('c', { v }), key: null })))
    assert.deepEqual(await keyless.found(), { equal: 4, missing: 1, extra: 1 })
  })

  test('what would make the comparison wrong is refused', async () => {
    const it = await drifted()
    await it.database.sql(
      "ALTER TABLE t ADD note text, ADD empty text; UPDATE t SET note = repeat('x', 5000000) WHERE id = 1",
    )
    assert.deepEqual((await it.compare()).lackedColumns, ['note'])
    await it.database.sql('ALTER TABLE t DROP CONSTRAINT t_pkey; INSERT INTO t VALUES (1)')
    await assert.rejects(it.compare('t', { repair: true }), /key \(id\) is not unique in public\.t/)
    await it.database.sql('ALTER TABLE t ENABLE ROW LEVEL SECURITY')
    await assert.rejects(it.compare('t', { repair: true }), /row-level security.*needs SELECT on every row/)
    await it.database.sql(
      'ALTER TABLE t RENAME TO other; ALTER TABLE other DISABLE ROW LEVEL SECURITY; DELETE FROM other WHERE v IS NULL',
    )
    await assert.rejects(it.compare(), /no table public\.t .*database\.sourceTables/)
    it.settings.database.sourceTables = { t: 'public.other' }
    assert.equal((await it.compare()).source, 'public.other')
  })

  test('a database of another name than the events give is not copied over the table', async () => {
    const it = await setUp('CREATE TABLE t (id int PRIMARY KEY)')
    const source = { name: 'shop', db: 'live', schema: 'public', table: 't', ts_ms: 1 }
    const created = (id) => ({
      key: `{"id":${id}}`,
      value: JSON.stringify({ op: 'c', before: null, after: { id }, source }),
    })
    await it.load(Array.from({ length: 20 }, (_, id) => created(id)))
    await assert.rejects(it.compare('t', { repair: true }), /though the events say live.* set database\.topicPrefix/)
    it.settings.database.topicPrefix = 'shop'
    assert.equal((await it.compare('t', { repair: true })).repaired, 20)
  })

  test('each route by table is compared with its own, and an erased key stays out', async () => {
    const it = await setUp(
      'CREATE SCHEMA crm; CREATE TABLE crm.people AS FROM_IDS; CREATE TABLE orders AS FROM_IDS'.replaceAll(
        'FROM_IDS',
        'SELECT generate_series(1, 30) AS id',
      ),
      { routeBy: 'source.table', name: 'dbo.{route}' },
    )
    const orders = Array.from({ length: 30 }, (_, id) => event('c', { id: id + 1 }, { table: 'orders' }))
    await it.load([event('c', { id: 1 }, { schema: 'crm', table: 'people' }), ...orders])
    const erased = await cli('erase', it.file(), 'dbo.people', '--key', 'id=1')
    assert.equal(erased.code, 0, erased.stderr)
    assert.deepEqual([await it.found('dbo.orders'), await it.found('dbo.people')], [{ equal: 30 }, { missing: 29 }])
  })

  test('the commands report, exit by what they found, and keep the URL to themselves', async () => {
    const it = await drifted()
    const differs = await cli('verify', it.file(), '--database')
    assert.equal(differs.code, 1, differs.stderr)
    assert.match(
      differs.stdout,
      /^dbo\.t: 1 missing, 1 extra, 1 different; 1 row agrees with public\.t\.\n.*different +\{"id":"2"\} +v/s,
    )
    const repaired = await cli('verify', it.file(), '--database', '--repair', '--json')
    assert.deepEqual([repaired.code, jsonLines(repaired.stdout)[0].result], [0, 'repaired'])
    it.settings.database.url = it.database.url.replace('shop_', 'none_')
    const { code, stdout, stderr } = await cli('check', it.file())
    assert.deepEqual(
      [code, [PASSWORD, encodeURIComponent(PASSWORD)].filter((each) => (stdout + stderr).includes(each))],
      [1, []],
    )
    assert.match(stdout, /FAILED +Source database +Cannot connect to the database: .*does not exist/)
  })
})
