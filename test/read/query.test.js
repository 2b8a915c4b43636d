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
  [`FROM ${A} a JOIN ${B} b USING (id) WHERE is_new('c', ms)`, /must name one column/],
  [`FROM (SELECT * REPLACE (1 AS ms) FROM ${A}) WHERE is_new('c', ms)`, /must name one column/],
  [`FROM ${A} a WHERE is_new('c', a.note)`, /timestamp or a bigint.*note is VARCHAR/],
  [`FROM ${A} a WHERE is_new(a.note, a.ms)`, /literal/],
  [`FROM ${A} a WHERE is_new('c')`, /two arguments/],
  [`${NEW} UNION ALL ${NEW}`, /used twice/],
  [`${NEW} LIMIT 1`, /LIMIT/],
  [`${NEW} OFFSET 1`, /LIMIT/],
  [`${NEW} LIMIT 10%`, /LIMIT/],
  [`WITH n AS (${NEW}) FROM n FETCH FIRST 1 ROW ONLY`, /LIMIT/],
  [`${NEW} UNION ALL SELECT 1 LIMIT 1`, /LIMIT/],
  [`FROM ${B} WHERE id IN (${NEW}) LIMIT 1`, /LIMIT/],
  [`FROM (FROM ${A} LIMIT 1) WHERE is_new('c', ms)`, /Move it/],
  [`FROM (SELECT ms, count(*) FROM ${A} GROUP BY ALL) WHERE is_new('c', ms)`, /Move it/],
  [`WITH t AS (FROM ${A}) FROM t x JOIN t y USING (id) WHERE is_new('c', x.ms)`, /Move it/],
  [`${NEW} USING SAMPLE 1`, /sample/],
  [`FROM ${A} TABLESAMPLE 10% WHERE is_new('c', ms)`, /sample/],
  [`${NEW} QUALIFY row_number() OVER () = 1`, /QUALIFY/],
  [`${NEW} GROUP BY id HAVING count(*) > 1`, /HAVING/],
  [NEW.replace('id', 'DISTINCT ON (ms) id'), /DISTINCT ON/],
  [NEW.replace('id', 'row_number() OVER ()'), /window/],
  [`FROM (${NEW.replace('id', 'count(*) AS n')}) WHERE n > 5`, /aggregate count /],
  [`FROM ${A} a WHERE NOT is_new('c', a.ms)`, /not negated/],
  [`FROM ${A} a WHERE is_new('c', a.ms) = false`, /not negated/],
  [`SELECT is_new('c', a.ms) FROM ${A} a`, /condition of a WHERE/],
  [`WITH unused AS (${NEW}) SELECT 1`, /reach the result/],
  [`FROM ${B} WHERE id NOT IN (${NEW})`, /not negated/],
  [`SELECT (${NEW})`, /reach the result/],
  [`WITH n AS (${NEW}) FROM n WHERE id = (SELECT max(id) FROM n)`, /n holds only the rows of one run/],
  [`${NEW} INTERSECT SELECT id FROM ${B}`, /INTERSECT/],
  [`FROM (SELECT id FROM ${A} WHERE id IN (${NEW})) k JOIN ${B} b USING (id)`, /same SELECT as the IN/],
  [`FROM ${B} WHERE id IN (SELECT id FROM ${A} WHERE id IN (${NEW}))`, /same SELECT as the IN/],
  [`SELECT nope FROM ${A} a JOIN ${B} b ON a.id = b.nada WHERE is_new('c', a.ms)`, /nada/],
  [`SELECT id FROM ${B} EXCEPT ${NEW}`, /EXCEPT/],
  [`FROM ${B} b LEFT JOIN (${NEW}) n USING (id)`, /optional side/],
  [`FROM ${B} b LEFT JOIN ${A} a ON is_new('c', a.ms)`, /condition of a WHERE/],
  [`FROM ${A} a JOIN ${B} b USING (id) WHERE is_new('a', a.ms) AND is_new('b', b.ms)`, /with OR/],
  [`FROM (${NEW}) n JOIN ${B} b USING (id) WHERE is_new('b', b.ms)`, /with OR/],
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

// Between the two runs, a gains 4 and 5 and b gains 3, all tied with the mark.
const ALLOWED = [
  [`SELECT a.id FROM ${A} a JOIN ${B} b ON a.id = b.id WHERE is_new('c', a.ms)`, [1, 2], [3, 4]],
  [`SELECT a.id FROM ${A} a JOIN ${B} b ON a.id = b.id AND is_new('c', a.ms)`, [1, 2], [3, 4]],
  [`SELECT id FROM ${A} a LEFT JOIN ${B} b USING (id) WHERE is_new('c', a.ms)`, [1, 2, 3], [4, 5]],
  [`SELECT id FROM ${A} a LEFT JOIN ${B} b USING (id) WHERE is_new('c', b.ms)`, [1, 2], [3, 4]],
  [`SELECT id FROM ${A} a JOIN ${B} b USING (id) WHERE is_new('a', a.ms) OR is_new('b', b."at")`, [1, 2], [3, 4]],
  [
    `SELECT id FROM ${A} a FULL JOIN ${B} b USING (id) WHERE is_new('a', a.ms) OR is_new('b', b.ms)`,
    [1, 2, 3, 4],
    [3, 4, 5],
  ],
  [`SELECT id FROM ${A} WHERE id = 1 OR id < 5 AND is_new('c', ms)`, [1, 2, 3], [1, 4]],
  [`SELECT y.id FROM ${A} x JOIN ${A} y ON y.id = x.id - 3 WHERE is_new('c', x.ms)`, [], [1, 2]],
  [`${NEW} UNION ALL SELECT id FROM ${B} WHERE is_new('b', ms)`, [1, 1, 2, 2, 3, 4], [3, 4, 5]],
  [`WITH t AS (SELECT id, ms AS changed FROM ${A}) SELECT id FROM t WHERE is_new('c', t.changed)`, [1, 2, 3], [4, 5]],
  [`SELECT x AS id FROM ${A} AS a(x, y) WHERE is_new('c', y) OR false`, [1, 2, 3], [4, 5]],
  [`WITH n AS (${NEW}) SELECT DISTINCT abs(id) AS id FROM n ORDER BY 1`, [1, 2, 3], [4, 5]],
  [NEW.replace('id', 'count(*) AS id'), [3], [2]],
  [`SELECT count(*) AS id FROM ${A} WHERE note IN (${NEW.replace('id', 'note')}) GROUP BY note HAVING true`, [3], [5]],
  [`SELECT id FROM ${B} b WHERE EXISTS (${NEW} AND a.id = b.id)`, [1, 2], [3, 4]],
]

for (const [sql, first, second] of ALLOWED)
  test(`runs add up: ${sql}`, async () => {
    const { a, b, ids } = await setUp()
    assert.deepEqual(await ids(sql), first)
    await a.write([
      [4, NOON],
      [5, NOON],
    ])
    await b.write([[3, NOON]])
    assert.deepEqual(await ids(sql), second)
  })

test('a join keeps a new row whose partner was committed just before it', async (t) => {
  const { a, b, ids } = await setUp()
  const { snapshot } = DeltaLog.prototype
  t.mock.method(DeltaLog.prototype, 'snapshot').mock.mockImplementationOnce(async function () {
    const taken = await snapshot.call(this)
    await b.write([[7, NOON]])
    await a.write([[7, NOON]])
    return taken
  })
  assert.deepEqual(await ids(`SELECT id FROM ${B} b JOIN ${A} a USING (id) WHERE is_new('c', a.ms)`), [1, 2, 7])
})
