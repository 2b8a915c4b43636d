import assert from 'node:assert/strict'
import { readdirSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { change } from '../support/debezium.js'
import { changeLogIn, runOnce } from '../support/in-process.js'
import { eventTable, HOUR, lakeSource, NOON } from '../support/reading.js'

const [A, B, C] = ['a', 'b', 'c'].map((name) => `ext_onelake('lake', '${name}')`)
const IS_NEW = "is_new('c', a.ms)"
const NEW = `FROM ${A} a WHERE ${IS_NEW}`
const JOINED = `SELECT a.id, a.note FROM ${A} a JOIN ${B} b USING (id) WHERE ${IS_NEW}`

const atNoon = (...ids) => ids.map((id) => [id, NOON])

function setUp() {
  const source = lakeSource()
  return { ...source, a: eventTable(source, 'a'), b: eventTable(source, 'b'), c: eventTable(source, 'c') }
}

// Each gives the ids of a's new rows that b has.
const SHAPES = [
  JOINED,
  `SELECT b.id FROM ${B} b, ${A} a WHERE a.id = b.id AND is_new('c', a."at") ORDER BY b.ms`,
  `SELECT id FROM ${A} JOIN (SELECT id FROM ${B}) USING (id) WHERE is_new('c', ms)`,
  `SELECT x AS id FROM ${A} AS a(x, y) JOIN ${B} b ON x = b.id AND is_new('c', y)`,
  `SELECT id FROM ${A} a LEFT JOIN ${B} b USING (id) WHERE ${IS_NEW} AND b.ms IS NOT NULL`,
  `SELECT id FROM ${A} a RIGHT JOIN ${B} b USING (id) WHERE ${IS_NEW}`,
  `SELECT id FROM ${A} a SEMI JOIN ${B} b USING (id) WHERE ${IS_NEW}`,
  `SELECT a.id FROM ${A} a ASOF JOIN ${B} b ON a.id = b.id AND a.ms >= b.ms WHERE ${IS_NEW}`,
  `SELECT id ${NEW} AND id IN (SELECT id FROM ${B})`,
  `SELECT id ${NEW} AND (SELECT count(*) FROM ${B} b WHERE b.id = a.id) > 0;`,
  `SELECT id FROM ${A} a JOIN ${B} b USING (id) LEFT JOIN ${C} c USING (id) WHERE ${IS_NEW} OR is_new('d', c.ms)`,
  `SELECT min(a.id) AS id, a.id + 0 AS k FROM ${A} a, ${B} b WHERE k = b.id AND ${IS_NEW} GROUP BY k`,
  `SELECT max(id) AS id FROM ${A} a JOIN ${B} b USING (id) WHERE ${IS_NEW} AND id > 0 GROUP BY a.id`,
  `${JOINED} AND a.id + 9007199254740993 - b.id = 9007199254740993 AND 1e0 / 4 = 0.25 AND b.note <> '1.5 "\\'`,
  `WITH t AS (SELECT id, ms FROM ${A}) SELECT id FROM t a NATURAL JOIN ${B} WHERE ${IS_NEW}`,
  `WITH n AS (${NEW}), m(k) AS (SELECT DISTINCT * FROM n) SELECT b.id FROM m JOIN ${B} b ON k = b.id`,
  `WITH n AS (${NEW}), j AS (SELECT n.*, 1 FROM n JOIN ${B} USING (id)) FROM j UNION ALL SELECT *, 2 FROM ${C}`,
  `SELECT id FROM (SELECT id FROM ${C} UNION SELECT id ${NEW} GROUP BY id) JOIN ${B} USING (id)`,
  `${JOINED} EXCEPT SELECT id, note FROM ${C}`,
  `SELECT id FROM ${B} WHERE id IN (SELECT id ${NEW})`,
  `WITH n AS (${NEW}) SELECT id, count(*) FROM ${B} WHERE (id, ms) IN (SELECT id, ms FROM n) GROUP BY ALL`,
  `SELECT id FROM ${B} b WHERE ms IN (SELECT ms ${NEW} AND a.id = b.id)`,
  `SELECT id FROM ${B} b WHERE id IN (SELECT id ${NEW} AND a.ms = b.ms)`,
  `SELECT id FROM (SELECT id, (SELECT max(ms) FROM ${B} b WHERE b.id = a.id) AS m ${NEW}) WHERE m IS NOT NULL`,
  `SELECT id, (SELECT max(ms) FROM ${B} b WHERE b.id = a.id) AS m ${NEW} AND m IS NOT NULL`,
  `SELECT id FROM (SELECT id, ms, id IN (SELECT id FROM ${B}) AS ok FROM ${A}) a WHERE ok AND ${IS_NEW}`,
  `SELECT id FROM ${A} a LEFT JOIN (SELECT id, [1] AS list FROM ${B}) b USING (id), unnest(b.list) WHERE ${IS_NEW}`,
  `SELECT id, unnest(b.list) FROM ${A} a LEFT JOIN (SELECT id, [1] AS list FROM ${B}) b USING (id) WHERE ${IS_NEW}`,
  `SELECT id, 1 + unlist(b.list) FROM ${A} a LEFT JOIN (SELECT id, [1] AS list FROM ${B}) b USING (id) WHERE ${IS_NEW}`,
  `SELECT id FROM (SELECT id, unnest((SELECT list(ms) FROM ${B} b WHERE b.id = a.id)) ${NEW})`,
  `SELECT id FROM ${B} b WHERE EXISTS (${NEW} AND a.id = b.id)`,
  `SELECT id FROM ${B} b SEMI JOIN (${NEW}) n USING (id)`,
  `FROM (SELECT id FROM ${A} x JOIN ${B} USING (id) WHERE id IN (SELECT id ${NEW})) LEFT JOIN ${C} USING (id)`,
]

for (const sql of SHAPES)
  test(`a row arrives once when its partner does: ${sql}`, async () => {
    const { a, b, ids } = setUp()
    await a.write(atNoon(1, 2, 3))
    await b.write(atNoon(1))
    assert.deepEqual(await ids(sql), [1])
    await b.write(atNoon(2))
    assert.deepEqual(await ids(sql), [2])
    await b.write(atNoon(3))
    assert.deepEqual(await ids(sql), [3])
  })

for (const condition of [`id::TEXT IN (SELECT note ${NEW})`, `EXISTS (${NEW} AND a.note = parent.id::TEXT)`])
  test(`a row waits for a partner in its own table: ${condition}`, async () => {
    const { a, ids } = setUp()
    const sql = `SELECT id FROM ${A} parent WHERE ${condition}`
    await a.write([[1, NOON, '2']])
    assert.deepEqual(await ids(sql), [])
    await a.write([[2, NOON, '1']])
    assert.deepEqual([await ids(sql), await ids(sql)], [[1, 2], []])
  })

test('a row waits for as long as it is within the lookback, and then costs nothing', async () => {
  const { a, b, ids, folder } = setUp()
  await a.write([
    [1, NOON - 1],
    [2, NOON],
    [3, null],
  ])
  assert.deepEqual(await ids(JOINED), [])
  await a.write([[4, NOON + HOUR]])
  assert.deepEqual(await ids(JOINED), [])
  await a.write([[5, NOON + 9 * HOUR]])
  await b.write(atNoon(1, 2, 3, 4, 5))
  assert.deepEqual(await ids(JOINED, { preview: true }), [2, 3, 4, 5])
  assert.deepEqual(await ids(JOINED), [2, 3, 4, 5])
  const stored = () => readdirSync(join(folder, 'data'), { recursive: true })
  const before = stored()
  assert.deepEqual(await ids(JOINED), [])
  assert.deepEqual(stored(), before)
})

test('a row that changes or goes while it waits arrives as it then is', async () => {
  const { a, b, rows } = setUp()
  const first = await a.write([
    [1, NOON, 'old'],
    [2, NOON],
  ])
  await rows(JOINED)
  await a.write([[1, NOON + 1, 'new']], [first])
  await b.write(atNoon(1, 2))
  assert.deepEqual(await rows(JOINED), [{ id: 1, note: 'new' }])
})

test('a left join delivers at once, and a changed partner repeats nothing', async () => {
  const { a, b, ids } = setUp()
  const left = JOINED.replace('JOIN', 'LEFT JOIN').replace("'c'", "'left'")
  await a.write(atNoon(1, 2))
  const first = await b.write(atNoon(1))
  assert.deepEqual([await ids(left), await ids(JOINED)], [[1, 2], [1]])
  await b.write([[1, NOON + 1, 'renamed'], ...atNoon(2)], [first])
  assert.deepEqual([await ids(left), await ids(JOINED)], [[], [2]])
})

for (const type of ['lakehouse', 'warehouse'])
  test(`a row of a connector's own ${type} table waits by _loaded_at`, async () => {
    const { folder, b } = setUp()
    const destination = { type, path: join(folder, 'own') }
    const { ids } = lakeSource({ externalSources: { own: destination } }, folder)
    const log = changeLogIn(folder)
    const sql = `SELECT id FROM ext_onelake('own', 't') t JOIN ${B} USING (id) WHERE is_new('c', t._loaded_at)`
    const steps = [
      { loaded: [1, 2, 3], partners: [1], expected: [1] },
      { loaded: [4], partners: [2, 4], expected: [2, 4] },
      { loaded: [], partners: [5], expected: [] },
      { loaded: [5], partners: [3], expected: [3, 5] },
      { loaded: [], partners: [6], expected: [] },
    ]
    for (const { loaded, partners, expected } of steps) {
      log.add(loaded.map((id) => change('c', { id })))
      await runOnce(folder, { source: log.source, destination, tables: { t: { mode: 'append' } } })
      await b.write(atNoon(...partners))
      assert.deepEqual(await ids(sql), expected)
    }
    const stored = readdirSync(join(folder, 'data'), { recursive: true })
    assert.ok(!stored.some((path) => path.endsWith('.parquet')), 'no fingerprints once nothing waits')
  })
