import assert from 'node:assert/strict'
import { test } from 'node:test'
import { tableSettings } from '#src/config/table-settings.js'
import { withSession } from '#src/duckdb/engine.js'
import { relationBatch } from '#src/pipeline/relation-batch.js'
import { describeRelation } from '#src/pipeline/relation.js'
import { servicesIn } from '../support/in-process.js'
import { scratch } from '../support/scratch.js'

async function batchOf(query, options = {}, columns = undefined) {
  const settings = tableSettings(servicesIn(scratch(), { tables: { t: options } }).connector, 't')
  const batch = await relationBatch({ settings, state: { columns } }, await describeRelation(`(${query})`))
  const rows = await withSession(async (session) => session.query(`FROM (${await batch.rows(session)}) ORDER BY ALL`))
  return { ...batch, rows: rows.map(Object.values) }
}

test('the last row of each key wins, and one with no key is a dead letter', async () => {
  const batch = await batchOf(`FROM (VALUES (1, 'a'), (NULL, 'x'), (2, 'b'), (1, 'c')) AS t (v1, place)`, {
    key: ['v1'],
  })
  assert.deepEqual(batch.rows, [
    ['1', 'c', null, 'false'],
    ['2', 'b', null, 'false'],
  ])
  assert.deepEqual(
    batch.deadLetters.map(({ offset, value }) => [offset, String(value)]),
    [[2, '{"v1":null,"place":"x"}']],
  )
})

test('a value that its column cannot hold is rescued, never rounded', async () => {
  const batch = await batchOf(
    `SELECT 1.255 AS price, 'nan'::DOUBLE AS ratio, DATE '15000-01-01' AS due, '2024-01-01T10:00:00+02:00' AS seen, [1, 2] AS tags, 1 AS secret`,
    { columns: { price: 'decimal(9,2)', seen: 'timestamp-micros' }, exclude: ['secret'] },
  )
  const [[price, ratio, due, seen, tags, rescued]] = batch.rows
  assert.deepEqual([price, ratio, due, seen, tags], [null, null, null, '2024-01-01 08:00:00', '[1,2]'])
  assert.deepEqual(JSON.parse(rescued), { price: '1.255', ratio: 'nan', due: '15000-01-01' })
  assert.equal(batch.tally.rescued.get('price'), 1)
})

test('a column widens without loss, as far as text', async () => {
  const held = [{ name: 'n', type: { kind: 'int' } }]
  const batch = await batchOf('SELECT 9007199254740993 AS n', {}, held)
  assert.deepEqual([batch.columns[0].type, batch.rows[0][0]], [{ kind: 'bigint' }, '9007199254740993'])
  const kindFor = async (value, type) => (await batchOf(`SELECT ${value} AS N`, {}, [{ name: 'n', type }])).columns[0]
  assert.equal((await kindFor("DATE '2024-01-01'", { kind: 'int' })).type.kind, 'text')
  assert.deepEqual(await kindFor('2::BIGINT', { kind: 'double' }), { name: 'n', type: { kind: 'double' } })
  assert.equal((await kindFor('NULL', { kind: 'date' })).type.kind, 'date')
  assert.equal((await kindFor('9007199254740993', { kind: 'double' })).type.kind, 'decimal')
})

test('an infinite date is the first or last day', async () => {
  const { rows } = await batchOf("SELECT '-infinity'::DATE AS since, 'infinity'::DATE AS until")
  assert.deepEqual(rows, [['0001-01-01', '9999-12-31', null]])
})

test('a null in part of a key is a value, but not in all of it or for a value that does not fit', async () => {
  const batch = await batchOf(
    "FROM (VALUES (1, NULL, 'a'), (1, NULL, 'b'), (NULL, NULL, 'c'), (1, 'x', 'd')) AS t (sku, size, v)",
    {
      key: ['sku', 'size'],
      columns: { size: 'int' },
    },
  )
  assert.deepEqual([batch.rows, batch.deadLetters.length], [[['1', null, 'b', null, 'false']], 2])
})
