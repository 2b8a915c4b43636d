// What other engines may do to a table that a connector loads.
import assert from 'node:assert/strict'
import { rmSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { change } from '../support/debezium.js'
import { DeltaFixture } from '../support/delta/table.js'
import { deltaAt, ourCopy, rowsOf, TABLE, withDeltalake, withoutDeltalake } from '../support/lakehouse.js'
import { eventTable, lakeSource, NOON } from '../support/reading.js'
import { tableUnderTest } from '../support/recovery.js'

const destination = { type: 'lakehouse', path: 'data' }

async function setUp() {
  const it = tableUnderTest({ mode: 'append' }, { destination })
  const root = join(it.folder, 'data')
  for (const id of [1, 2]) await it.load([change('c', { id })])
  const { version } = await deltaAt(root).log.snapshot()
  const commit = (...actions) => Object.assign(new DeltaFixture(root, 'dbo/t'), { version }).commit(...actions)
  return { it, root, version, commit, ids: async () => rowsOf(await ourCopy(root), 'id') }
}

test('a table that delta-rs restores stops, until a reset loads it again', { skip: withoutDeltalake }, async () => {
  const { it, root, version, ids } = await setUp()
  await withDeltalake(root, `table.restore(${version - 1})`)
  it.add([change('c', { id: 3 })])
  assert.deepEqual([await it.run(), await ids()], ['TABLE_MISSING', ['1']])
  await it.reset()
  await it.load()
  assert.deepEqual(await ids(), ['1', '2', '3'])
})

test('a table that is replaced stops, and one that is restored to its last load goes on', async () => {
  const replaced = await setUp()
  const { metadata: metaData } = await deltaAt(replaced.root).log.snapshot()
  replaced.commit({ commitInfo: { operation: 'CREATE OR REPLACE TABLE AS SELECT' } }, { metaData })
  assert.equal(await replaced.it.run(), 'TABLE_MISSING')

  const { it, version, commit } = await setUp()
  commit({ commitInfo: { operation: 'RESTORE', operationParameters: { version: String(version) } } })
  await it.load([change('c', { id: 3 })])
})

test("a sync's table that is dropped is filled again", async () => {
  const query = "SELECT DISTINCT id FROM ext_onelake('lake', 'events') WHERE is_new('c', ms)"
  const it = tableUnderTest({}, { destination, source: undefined, tables: {} })
  const source = lakeSource({}, it.folder)
  Object.assign(it.settings, source.settings, { syncs: { t: { query, destination: { type: 'table', key: ['id'] } } } })
  await eventTable(source).write([[1, NOON]])
  await it.load()
  rmSync(join(it.folder, 'data', TABLE), { recursive: true })
  await it.load()
  assert.deepEqual(await rowsOf(await ourCopy(join(it.folder, 'data')), 'id'), ['1'])
})
