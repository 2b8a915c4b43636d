import assert from 'node:assert/strict'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { withReader } from '#src/connector/reading.js'
import { DeltaLog } from '#src/delta/delta-log.js'
import { servicesIn } from '../support/in-process.js'
import { eventTable, lakeSource, NOON } from '../support/reading.js'

const [A, B] = ["ext_onelake('lake', 'a')", "ext_onelake('lake', 'b', 'ops')"]
const NEW = `SELECT id FROM ${A} a WHERE is_new('c', a.ms)`

async function setUp() {
  const source = lakeSource()
  const [a, b] = [eventTable(source, 'a'), eventTable(source, 'ops/b')]
  await a.write([
    [1, NOON],
    [2, NOON],
    [3, NOON],
  ])
  await b.write([
    [1, NOON],
    [2, NOON],
    [4, NOON],
  ])
  return { ...source, a, b }
}

const shared = await setUp()
const own = join(shared.folder, 'private.csv')
writeFileSync(own, 'id\n1\n')

const REFUSED = [
  ['DELETE FROM t', /Only a query/],
  [`COPY (SELECT 1) TO '${own}'`, /Only a query/],
  ['SELECT 1; SELECT 2', /one query/],
  ['-- nothing', /one query/],
  ['SELEC 1', /not valid SQL/],
  ['SELECT $1', /no parameters/],
  [`SELECT nope FROM ${A}`, /nope/],
  ["FROM ext_onelake('lake', 'a', 'b', 'c')", /two or three arguments/],
  ["FROM ext_onelake('lake', NULL)", /literal/],
  ["FROM ext_onelake('lake', 1)", /literal/],
  ["FROM ext_onelake('lake', schema := 'a')", /literal/],
  ["FROM ext_onelake('lake', '../a')", /no slash/],
  ["FROM ext_onelake('lake', 'a', '..')", /no slash/],
  ["FROM ext_onelake('constructor', 'a')", /no source "constructor".*has: lake/],
  ["FROM ext_onelake('lake', 'missing')", /no Delta table at .*missing/],
  [`SELECT ${A}`, /is a table/],
  [`FROM table_0.${A}`, /nothing before it/],

  [`FROM '${own}'`, /registered sources/],
  [`FROM read_csv('${own}')`, /read_csv is not available/],
  [`SELECT (SELECT 1 FROM glob('${own}')) FROM ${A}`, /glob is not available/],
  [`FROM unnest([(SELECT content FROM read_text('${own}'))])`, /read_text is not available/],
  [`WITH "${own}" AS (FROM "${own}") FROM "${own}"`, /registered sources/],
  [`WITH RECURSIVE "${own}" AS (FROM "${own}" UNION SELECT 1) SELECT 1`, /registered sources/],
  [`SELECT 1 FROM (WITH x AS (SELECT 1) FROM x), x`, /registered sources/],
  ["FROM query('SELECT 1')", /query is not available/],
  ['FROM duckdb_settings()', /not available/],
  ['FROM information_schema.tables', /registered sources/],
  ['SHOW ALL TABLES', /not available/],
  ["SELECT current_setting('temp_directory')", /not available/],
  ["SELECT ('threads').current_setting()", /not available/],

  [`FROM ${A} a WHERE is_new('c', a)`, /must name one column/],
  [`FROM ${A} a WHERE is_new('c', a.ms + 1)`, /must name one column/],
  [`FROM ${A} a JOIN ${B} b USING (id) WHERE is_new('c', ms)`, /Ambiguous/],
  [`SELECT DISTINCT id FROM ${A} WHERE is_new('c', note)`, /one column with a timestamp/],
  [`FROM ${A} a WHERE is_new('c', a.note)`, /a date or a bigint.*note is VARCHAR/],
  [`FROM ${A} a WHERE is_new(a.note, a.ms)`, /literal/],
  [`FROM ${A} a WHERE is_new('c')`, /two arguments/],
  [`${NEW} UNION ALL ${NEW}`, /used twice/],
  [`FROM ${A} a WHERE NOT is_new('c', a.ms)`, /not negated/],
  [`FROM ${A} a WHERE is_new('c', a.ms) = false`, /not negated/],
  [`SELECT is_new('c', a.ms) FROM ${A} a`, /condition of a WHERE/],
  [`DESCRIBE ${NEW}`, /without is_new/],
  [`SELECT nope FROM ${A} a JOIN ${B} b ON a.id = b.nada WHERE is_new('c', a.ms)`, /nada/],

  [`SELECT \`id\` FROM ${A}`, /dialect is DuckDB's/],
  [`SELECT explode(array(1, 2)) FROM ${A}`, /dialect is DuckDB's/],
  [`SELECT id FROM ${A} LATERAL VIEW explode(x) t AS y`, /dialect is DuckDB's/],
  [`SELECT id FROM ${A} WHERE note = "x"`, /dialect is DuckDB's/],
]

for (const [sql, message] of REFUSED)
  test(`refused: ${sql.replaceAll(own, 'FILE')}`, () => assert.rejects(shared.rows(sql), { code: 'USAGE', message }))

test('the engine itself reaches no other file and changes no setting', async () => {
  await withReader(servicesIn(shared.folder, shared.settings), (reader) =>
    reader.read(`FROM ${A}`, {}, async ({ sandbox }) => {
      await assert.rejects(sandbox.run(`FROM read_csv('${own}')`), /Permission Error/)
      await assert.rejects(sandbox.run('SET enable_external_access = true'), /locked/)
    }),
  )
})

test('the functions are found by the parser, and the rest of the query stays as typed', async () => {
  const sql = `/* ext_onelake('x') é */ SELECT\u00a0'is_new(''c'', a)\u00a0😀' AS text, typeof(1e3) AS type, u
    FROM\u2003"EXT_OneLake" ( 'lake', $$a$$ ) a, unnest([7]) AS t(u) WHERE id = 1 AND IS_NEW('ü', A.MS); -- LIMIT 1`
  assert.deepEqual(await shared.rows(sql), [{ text: "is_new('c', a)\u00a0😀", type: 'DOUBLE', u: 7 }])
})

test('a preview may end in LIMIT', async () => {
  assert.deepEqual(await shared.ids(`${NEW} ORDER BY id LIMIT 1`, { preview: true }), [1])
})

test('table functions that only make rows are allowed', async () => {
  const sql = `SELECT count(*) AS id FROM range(2), generate_series(1, 3), json_each('[1, 2]'), json_tree('[1]')`
  assert.deepEqual(await shared.ids(sql), [24])
})

test('a read may sum up its new rows', async () => {
  const { a, ids } = await setUp()
  const sql = NEW.replace('id', 'count(*) AS id')
  assert.deepEqual(await ids(sql), [3])
  await a.write([[4, NOON]])
  assert.deepEqual(await ids(sql), [1])
})

test('a lookup finds what was committed just before the new row', async (t) => {
  const { a, b, ids } = await setUp()
  const { snapshot } = DeltaLog.prototype
  t.mock.method(DeltaLog.prototype, 'snapshot').mock.mockImplementationOnce(async function () {
    await b.write([[7, NOON]])
    await a.write([[7, NOON]])
    return snapshot.call(this)
  })
  const sql = `SELECT coalesce(b.id, 0) AS id FROM ${A} a LEFT JOIN ${B} b USING (id) WHERE is_new('c', a.ms)`
  assert.deepEqual(await ids(sql), [0, 1, 2, 7])
})
