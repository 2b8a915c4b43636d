import assert from 'node:assert/strict'
import { test } from 'node:test'
import { tableSettings } from '#src/config/table-settings.js'
import { quoteText } from '#src/core/sql.js'
import { withSession } from '#src/duckdb/engine.js'
import { relationBatch } from '#src/pipeline/relation-batch.js'
import { describeRelation } from '#src/pipeline/relation.js'
import { change } from '../support/debezium.js'
import { servicesIn } from '../support/in-process.js'
import { tableInMemory } from '../support/topic-in-memory.js'

/** A column's type, the text that arrives, and what the column then holds. Null means that it is rescued. */
const CASES = [
  ['boolean', 'true', 'true'],
  ['boolean', '0', 'false'],
  ['boolean', '2', null],
  ['int', '-2147483648', '-2147483648'],
  ['int', '2147483648', null],
  ['int', '12.00', '12'],
  ['int', '12.5', null],
  ['bigint', '9007199254740993', '9007199254740993'],
  ['bigint', '1e3', '1000'],
  ['bigint', 'many', null],
  ['decimal(5,2)', '999.990', '999.99'],
  ['decimal(5,2)', '1.255', null],
  ['decimal(5,2)', '1000', null],
  ['double', '0.1', '0.1'],
  ['double', 'NaN', null],
  ['double', '1e999', null],
  ['date', '2024-02-29', '2024-02-29'],
  ['date', '2023-02-29', null],
  ['date', '2024-02-29T00:00:01', null],
  ['time-micros', '23:59:59.999999', '23:59:59.999999'],
  ['timestamp-micros', '2024-01-01T10:00:00+02:00', '2024-01-01 08:00:00'],
  ['timestamp-micros', '0000-01-01T00:00:00', null],
  ['binary', 'YWJj', 'abc'],
  ['binary', '?', null],
  ['text', ' 007 ', ' 007 '],
]

const columns = Object.fromEntries(CASES.map(([type], index) => [`c${index}`, type]))
const texts = CASES.map(([, text], index) => [`c${index}`, text])
const select = `SELECT ${Object.keys(columns)}, _rescued`

function assertCases(row) {
  const rescued = JSON.parse(row.pop())
  assert.deepEqual(
    CASES.map(([type, text], index) => [type, text, row[index]]),
    CASES,
  )
  assert.deepEqual(rescued, Object.fromEntries(texts.filter((_, index) => CASES[index][2] === null)))
}

test("a decoder's values fit their columns as the cases say", async () => {
  const table = await tableInMemory({ table: { columns } })
  await table.load([change('c', { id: 1, ...Object.fromEntries(texts) })])
  assertCases((await table.sql(`${select} FROM dbo.t`))[0])
})

test("a relation's values fit their columns as the cases say", async () => {
  const settings = tableSettings(servicesIn('/nowhere', { tables: { t: { columns } } }).connector, 't')
  const relation = await describeRelation(`(SELECT ${texts.map(([name, text]) => `${quoteText(text)} AS ${name}`)})`)
  const batch = await relationBatch({ settings, state: {} }, relation)
  const [row] = await withSession(async (session) => session.query(`${select} FROM (${await batch.rows(session)})`))
  assertCases(Object.values(row))
})
