import assert from 'node:assert/strict'
import { test } from 'node:test'
import { change } from '../support/debezium.js'
import { changeLogIn, runOnce, sqlIn } from '../support/in-process.js'
import { scratch } from '../support/scratch.js'

const rekeyed = { key: '{"id":2,"region":"eu"}', value: change('c', { id: 2, region: 'eu' }).value }
const broken = { key: '{"id":2}', value: 'not JSON' }

/** After one good record, `cause` makes table t stop: it may add records, change the warehouse, or return settings. */
const STOPS = {
  'a changed key': ['KEY_CHANGED', /is \(id\), and would now be \(id, region\)/, ({ add }) => add([rekeyed])],
  'a changed key setting': ['KEY_CHANGED', /would now be \(v\)/, () => ({ tables: { t: { key: ['v'] } } })],
  'a changed mode': ['KEY_CHANGED', /mode upsert, not history/, () => ({ tables: { t: { mode: 'history' } } })],
  'a flood of dead letters': [
    'DEAD_LETTER_FLOOD',
    /5 records in a row.*offset 5: it is not valid JSON/,
    ({ add }) => (add(Array(6).fill(broken)), { deadLetters: { maxInARow: 5 }, batch: { maxRecords: 2 } }),
  ],
  'a checkpoint of another connector': [
    'OTHER_OWNER',
    /loaded from t by connector test-/,
    () => ({ name: 'rival', tables: { u: { name: 'dbo.rival_u' } } }),
  ],
  'positions without their table': [
    'TABLE_MISSING',
    /is gone/,
    ({ folder }) => sqlIn(folder, 'ALTER TABLE dbo.t RENAME TO kept'),
  ],
}

for (const [name, [code, message, cause]] of Object.entries(STOPS)) {
  test(`${name} stops its table alone, and moves no position`, async () => {
    const folder = scratch()
    const { source, add } = changeLogIn(folder)
    add([change('c', { id: 1, v: 'a' })])
    await runOnce(folder, { source })
    const [[checkpoint]] = await sqlIn(
      folder,
      "SELECT table_name FROM duckdb_tables() WHERE table_name LIKE 'checkpoint_dbo_t_%' AND database_name = current_database()",
    )
    const progress = () => sqlIn(folder, `FROM onelake_sync.${checkpoint}`)
    const before = await progress()

    const settings = await cause({ add, folder })
    add([change('c', { id: 3 }), { ...change('c', { id: 1 }), topic: 'u' }])
    const { stopped, applied, deadLetters } = await runOnce(folder, { source, ...settings })
    assert.deepEqual([[...stopped.keys()], stopped.get('dbo.t').code], [['dbo.t'], code])
    assert.match(stopped.get('dbo.t').message, message)
    assert.deepEqual([applied, deadLetters, await progress()], [1, 0, before])
  })
}

test('two topics never share a table by accident', async () => {
  const folder = scratch()
  const { source, add } = changeLogIn(folder)
  add(['shop.orders', 'crm.Orders'].map((topic, id) => ({ ...change('c', { id, topic }), topic })))
  const { stopped } = await runOnce(folder, { source })
  assert.deepEqual(
    [...stopped.values()].map(({ code }) => code),
    ['OTHER_OWNER'],
  )
  assert.deepEqual(await sqlIn(folder, 'SELECT count(*) FROM dbo.orders'), [['1']])
})
