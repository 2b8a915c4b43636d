import assert from 'node:assert/strict'
import { test } from 'node:test'
import { change } from '../support/debezium.js'
import { changeLogIn, runOnce } from '../support/in-process.js'
import { scratch } from '../support/scratch.js'

async function warningsOn(records, settings) {
  const [folder, warnings] = [scratch(), []]
  const { source, add } = changeLogIn(folder)
  add(records)
  const log = { debug() {}, info() {}, warn: (_, message) => warnings.push(message), error() {} }
  const { applied } = await runOnce(folder, { source, batch: { maxRecords: 1 }, ...settings }, { log })
  assert.equal(applied, records.length)
  return warnings
}

const rows = [1, 2].map((id) => change('c', { id, amount: '1.50', Card: '4111', note: null }))

test('run warns once of a name under columns that the records lack', async () => {
  const tables = { t: { columns: { amout: 'decimal(9,2)' } } }
  assert.deepEqual(await warningsOn(rows, { tables }), [
    'The first records for dbo.t have no amout (under columns); check the spelling.',
  ])
})

test("names in any letter case, of null values, or for other tables' columns pass in silence", async () => {
  const tables = { t: { columns: { AMOUNT: 'decimal(9,2)' }, exclude: ['card', 'note'] } }
  assert.deepEqual(await warningsOn(rows, { tables, tableDefaults: { columns: { ssn: 'int' } } }), [])
})
