// What other engines may do to a table that a connector loads.
import assert from 'node:assert/strict'
import { rmSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { DAY_MS } from '#src/core/clock.js'
import { writeCheckpoint } from '#src/delta/checkpoint-writer.js'
import { obstacleIn } from '#src/delta/protocol.js'
import { cleanLog } from '#src/delta/vacuum.js'
import { change } from '../support/debezium.js'
import { DeltaFixture } from '../support/delta/table.js'
import { deltaAt, ourCopy, rowsOf, TABLE, withDeltalake, withoutDeltalake } from '../support/lakehouse.js'
import { eventTable, lakeSource, NOON } from '../support/reading.js'
import { tableUnderTest } from '../support/recovery.js'

const destination = { type: 'lakehouse', path: 'data' }

const monthsLater = (delta) => ({ ...delta, clock: { nowMs: () => Date.now() + 60 * DAY_MS } })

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

for (const isRestored of [true, false])
  test(`once the log is cleaned up, a table that was ${isRestored ? 'restored still stops' : 'not restored goes on'}`, async () => {
    const { it, root, version } = await setUp()
    const delta = deltaAt(root)
    const last = (await delta.log.commit(version)).flatMap(({ add }) => add ?? [])
    const operation = isRestored ? 'RESTORE' : 'OPTIMIZE'
    await delta.commit(version + 1, { operation }, delta.removals(isRestored ? last : [], true))
    await delta.commit(version + 2, { operation: 'VACUUM END' }, [])
    await writeCheckpoint(delta, await delta.log.snapshot())
    await cleanLog(monthsLater(delta), await delta.log.snapshot())
    it.add([change('c', { id: 3 })])
    if (isRestored) {
      assert.equal(await it.run(), 'TABLE_MISSING')
      await it.reset()
    }
    await it.load()
    assert.deepEqual(await rowsOf(await ourCopy(root), 'id'), ['1', '2', '3'])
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

for (const [mode, column] of [
  ['upsert', 'id'],
  ['upsert', 'note'],
  ['history', '_valid_to'],
])
  test(`a table in ${mode} stops once another engine takes ${column} away, until it is back or reset`, async () => {
    const it = tableUnderTest({ mode }, { destination })
    const delta = deltaAt(join(it.folder, 'data'))
    async function rename(from, to) {
      const { version, metadata } = await delta.log.snapshot()
      const schemaString = metadata.schemaString.replace(`"${from}"`, `"${to}"`)
      await delta.commit(version + 1, {}, [{ metaData: { ...metadata, schemaString } }])
    }
    await it.load([change('c', { id: 1, note: 'a' })])
    await rename(column, 'other')
    it.add([change('u', { id: 1, note: 'b' })])
    assert.equal(await it.run(), 'TABLE_MISSING')
    await rename('other', column)
    await it.load()
    await rename(column, 'other')
    await it.reset()
    await it.load()
    const rows = await rowsOf(await ourCopy(join(it.folder, 'data')), 'id, note')
    assert.deepEqual(rows, mode === 'history' ? ['1|a', '1|b'] : ['1|b'])
  })

test('a table goes on after DROP FEATURE, and its protected log is cleaned up only as a whole', async () => {
  const { it, root, version, commit, ids } = await setUp()
  const delta = deltaAt(root)
  const { metadata } = await delta.log.snapshot()
  await writeCheckpoint(delta, await delta.log.snapshot())
  const configuration = { 'delta.requireCheckpointProtectionBeforeVersion': String(version + 1) }
  commit(
    { protocol: { minReaderVersion: 1, minWriterVersion: 7, writerFeatures: ['checkpointProtection'] } },
    { metaData: { ...metadata, configuration } },
  )
  await it.load([change('c', { id: 3 })])
  assert.deepEqual(await ids(), ['1', '2', '3'])

  const later = monthsLater(delta)
  await cleanLog(later, await delta.log.snapshot())
  assert.ok(await delta.log.commit(0))
  await writeCheckpoint(delta, await delta.log.snapshot())
  await cleanLog(later, await delta.log.snapshot())
  assert.equal(await delta.log.commit(version), undefined)
})

test('nobody is told to drop clustering, which Spark cannot', async () => {
  const { root, commit } = await setUp()
  commit({ protocol: { minReaderVersion: 1, minWriterVersion: 7, writerFeatures: ['domainMetadata', 'clustering'] } })
  const { cause, remedy } = obstacleIn(await deltaAt(root).log.snapshot())
  assert.deepEqual([cause, remedy], ['needs writer feature domainMetadata, clustering', undefined])
})
