import assert from 'node:assert/strict'
import { test } from 'node:test'
import { eventTable, lakeSource, NOON } from '../support/reading.js'

const [A, B] = ["ext_onelake('lake', 'a') a", "ext_onelake('lake', 'b') b"]
const LONG_AGO = 'now() - INTERVAL 900 YEAR'

const query = ({ cte = '', items = '', join = '', where = 'true' }) =>
  `${cte && `WITH ${cte}`} SELECT a.id ${items} FROM ${A} ${join} WHERE is_new('c', a.ms) AND ${where}`
const NEW = query({})

const source = lakeSource()
for (const name of ['a', 'b']) await eventTable(source, name).write([[1, NOON]])

const WAITING = [
  { where: 'a."at" < now() - INTERVAL 5 MINUTE' },
  { where: 'current_date >= a."at"' },
  { where: 'a."at" < (SELECT now())' },
  { where: 'age(a."at") > INTERVAL 1 DAY' },
  { where: `a."at" BETWEEN ${LONG_AGO} AND now()` },
  { where: `NOT a."at" > ${LONG_AGO}` },
  { where: 'a.id > hour(now())' },
  { where: 'a."at"::TIME > now()::TIMESTAMP::TIME' },
  { where: 'a."at"::TIME > localtime' },
  { where: 'a.ms > -epoch_ms(now())' },
  { where: 'a.ms > epoch(now()) * -1' },
  { where: 'INTERVAL 0 DAY > a."at" - now()' },
  { where: `a.id IN (SELECT id FROM ${B} WHERE b."at" < now())` },
  { where: `NOT EXISTS (FROM ${B} WHERE b."at" > ${LONG_AGO})` },
  { where: `a.id > (SELECT count(*) FROM ${B} WHERE b."at" > ${LONG_AGO})` },
  { items: ', now() AS t', where: 'a."at" < t' },
  { items: ', now() AS t', where: 'EXISTS (SELECT 1 WHERE a."at" < t)' },
  { cte: 'k AS (SELECT now() AS t, t - INTERVAL 1 HOUR AS cutoff)', join: ', k', where: 'a."at" < k.cutoff' },
  { cte: 'k(t) AS (SELECT now())', join: ', k', where: 'a."at" < t' },
  { cte: 'k AS (SELECT now() AS "at")', join: ', k', where: 'a."at" < k."at"' },
  { cte: 'k AS (SELECT now())', where: 'a."at" < (FROM k)' },
  { cte: 'k AS (SELECT now() AS t)', join: ', k', where: `a."at" < k['t']` },
  { cte: 'k AS (SELECT {t: now()} AS s)', join: ', k', where: 'a."at" < s.t' },
  { cte: 'k AS (SELECT NULL AS t UNION ALL SELECT now())', join: ', k', where: 'a."at" < t' },
  { join: ', (VALUES (now())) v(t)', where: 'a."at" < t' },
  { join: ', unnest([now()]) u(t)', where: 'a."at" < t' },
  { join: ', LATERAL (SELECT a."at" < now() AS due)', where: 'due' },
  { join: `, (SELECT * REPLACE (now() AS "at") FROM ${B}) k`, where: 'a."at" < k."at"' },
  { join: 'JOIN (SELECT today() AS "at") USING ("at")' },
  { join: 'NATURAL JOIN (SELECT today() AS "at")' },
  { join: `JOIN (FROM ${B} WHERE b."at" < now()) USING (id)` },
  { join: `ANTI JOIN ${B} ON b."at" > ${LONG_AGO}` },
  { join: `LEFT JOIN ${B} ON b."at" > ${LONG_AGO}`, where: 'b.id IS NULL' },
].map(query)

const REFUSED = [
  ...WAITING.map((sql) => [sql, /clock/]),
  [`SELECT id FROM ${A} WHERE id IN (${NEW}) GROUP BY id HAVING max("at") < now()`, /clock/],
  [`${NEW} EXCEPT SELECT id FROM ${B} WHERE b."at" > ${LONG_AGO}`, /clock/],
  [`FROM (FROM ${A} WHERE a."at" < now()) WHERE is_new('c', ms)`, /clock/],
  [query({ where: 'random() < 0.5' }), /random/],
  [query({ where: `a.id IN (SELECT id FROM ${B} ORDER BY random() LIMIT 1)` }), /random/],
  [`FROM (${query({ items: ', random() AS lot' })}) WHERE lot < 0.5`, /random/],
]

for (const [sql, message] of REFUSED)
  test(`refused: ${sql}`, () => assert.rejects(source.rows(sql, { preview: true }), { code: 'USAGE', message }))

const STEADY = [
  { items: ', now() AS ms, uuid() AS note', where: "note = ''" },
  { items: `, ${LONG_AGO} AS since`, where: 'a."at" > since' },
  { where: `a."at" > ${LONG_AGO}` },
  { where: `date_trunc('day', current_date - 90000)::TIMESTAMP <= a."at"` },
  { where: `a.ms > epoch(ago(INTERVAL 900 YEAR)) * 1000` },
  { where: `a."at" > (SELECT ${LONG_AGO})` },
  { where: `a.id IN (SELECT id FROM ${B} WHERE b."at" > ${LONG_AGO})` },
  { cte: `k AS (SELECT ${LONG_AGO} AS since)`, join: ', k', where: 'a."at" > k.since AND id = 1' },
  { join: `LEFT JOIN ${B} ON a.id = b.id AND b."at" < now()`, where: 'a.id = 1' },
  { items: `, (SELECT count(*) FROM ${B} WHERE b."at" < now()) AS n` },
].map(query)

for (const sql of [
  ...STEADY,
  `FROM (${query({ items: ', now() AS synced, uuid() AS run' })}) WHERE id = 1`,
  `${NEW} UNION ALL SELECT id FROM ${B} WHERE b."at" > now()`,
  `${query({ where: `a."at" > ${LONG_AGO}` })} ORDER BY random() LIMIT 1`,
])
  test(`allowed: ${sql}`, async () => assert.deepEqual(await source.ids(sql, { preview: true }), [1]))
