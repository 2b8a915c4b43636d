import assert from 'node:assert/strict'
import { randomUUID } from 'node:crypto'
import { rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { pathToFileURL } from 'node:url'
import { DeltaLog } from '#src/delta/delta-log.js'
import { lakePath } from '#src/delta/log-paths.js'
import { FolderLake } from '#src/lake/folder-lake.js'
import { DeltaFixture, field, removal, withFeatures } from '../support/delta/table.js'
import { scratch } from '../support/scratch.js'

class CountingLake extends FolderLake {
  calls = { list: 0, read: 0 }
  list(...args) {
    this.calls.list++
    return super.list(...args)
  }
  read(path) {
    this.calls.read++
    return super.read(path)
  }
}

const add = (path, more) => ({ add: { path, partitionValues: {}, size: 1, dataChange: true, ...more } })
const paths = ({ files }) => [...files.values()].map(({ path }) => path).sort()

function setUp(options) {
  const root = scratch()
  const [table, lake] = [new DeltaFixture(root, 't'), new CountingLake(root)]
  const header = table.create([field('id', 'long')], options)
  const cleanUpTo = (end) => Array.from({ length: end }, (_, version) => rmSync(table.logFile(version)))
  return { root, table, lake, header, cleanUpTo, log: new DeltaLog(lake, table.path) }
}

test('commits are replayed in order', async () => {
  const { table, log } = setUp()
  table.commit(add('a'), add('b%20c'), { txn: { appId: 'x', version: 1 } })
  table.commit({ commitInfo: { operation: 'DELETE' } }, removal(add('b c')), { txn: { appId: 'x', version: 2 } })
  table.commit(add('d'), removal(add('d')), { somethingNew: { a: 1 } })
  const snapshot = await log.snapshot()
  assert.deepEqual([snapshot.version, paths(snapshot), [...snapshot.tombstones.keys()]], [3, ['a', 'd'], ['b c']])
  assert.equal(snapshot.transactions.get('x').version, 2)
  assert.ok((await log.commit(2)).some(({ commitInfo }) => commitInfo?.operation === 'DELETE'))
  assert.equal(await log.commit(4), undefined)
})

test('a folder with no log is no table', async () => {
  assert.equal(await new DeltaLog(new FolderLake(scratch()), 'Tables/t').snapshot(), undefined)
})

const CHECKPOINTS = {
  async classic(table, actions) {
    await table.checkpointFile(table.logFile(2, 'checkpoint.parquet'), actions)
    return {}
  },
  async 'multi-part'(table, actions) {
    for (const part of [1, 2]) {
      const file = table.logFile(2, `checkpoint.000000000${part}.0000000002.parquet`)
      await table.checkpointFile(file, part === 1 ? actions.slice(0, 3) : actions.slice(3))
    }
    return { parts: 2 }
  },
  ...Object.fromEntries(
    ['json', 'parquet'].map((format) => [
      `v2 ${format}`,
      async (table, actions) => {
        const isFile = (action) => action.add || action.remove
        await table.checkpointFile(join(table.folder, '_delta_log/_sidecars/s 1.parquet'), actions.filter(isFile))
        const top = [...actions.filter((action) => !isFile(action)), { sidecar: { path: 's%201.parquet' } }]
        const file = table.logFile(2, `checkpoint.${randomUUID()}.${format}`)
        if (format === 'json') writeFileSync(file, top.map((action) => JSON.stringify(action)).join('\n'))
        else await table.checkpointFile(file, top)
        return { v2Checkpoint: { path: file.slice(file.lastIndexOf('/') + 1) } }
      },
    ]),
  ),
}

for (const [kind, write] of Object.entries(CHECKPOINTS))
  for (const hint of ['right', 'missing', 'stale', 'damaged'])
    test(`a ${kind} checkpoint stands in for cleaned-up commits, with a ${hint} hint`, async () => {
      const { table, lake, log, header, cleanUpTo } = setUp({ protocol: withFeatures('v2Checkpoint') })
      table.commit(add('a'), add('b'), add('gone'))
      table.commit(removal(add('gone')))
      const txn = { txn: { appId: 'x', version: 7 } }
      const pointer = await write(table, [...header, add('a'), add('b'), removal(add('gone')), txn])
      table.commit(removal(add('a')), add('c'))
      if (hint === 'right') table.pointTo({ version: 2, ...pointer })
      if (hint === 'damaged') table.pointTo('{')
      if (hint === 'stale') {
        await table.checkpointFile(table.logFile(0, 'checkpoint.parquet'), header)
        table.pointTo({ version: 0 })
      }
      cleanUpTo(2)
      const snapshot = await log.snapshot()
      assert.deepEqual(
        [paths(snapshot), [...snapshot.tombstones.keys()].sort()],
        [
          ['b', 'c'],
          ['a', 'gone'],
        ],
      )
      assert.equal(snapshot.transactions.get('x').version, 7)
      assert.equal(lake.calls.list, hint === 'right' ? 0 : 1)
    })

test('a checkpoint that lacks a part is passed over', async () => {
  const { table, log, header } = setUp()
  table.commit(add('a'), add('b'))
  await table.checkpointFile(table.logFile(1, 'checkpoint.0000000001.0000000002.parquet'), [...header, add('a')])
  table.pointTo({ version: 1, parts: 2 })
  assert.deepEqual(paths(await log.snapshot()), ['a', 'b'])
})

test('statistics that a checkpoint holds only as a struct keep their digits', async () => {
  const { table, log, header } = setUp()
  const shape = { path: 'VARCHAR', stats_parsed: { maxValues: { id: 'BIGINT' } } }
  const file = add('a', { stats_parsed: { maxValues: { id: '9007199254740993' } } })
  await table.checkpointFile(table.logFile(0, 'checkpoint.parquet'), [...header, file], { add: shape })
  assert.deepEqual((await log.snapshot()).files.get('a'), { path: 'a', stats: '{"maxValues":{"id":9007199254740993}}' })
})

test('a known log is brought up to date with a few reads, and earlier snapshots stay as they were', async () => {
  const { table, lake, log } = setUp()
  for (let index = 0; index < 100; index++) table.commit(add(`f${index}`))
  const before = await log.snapshot()
  table.commit(add('new'))
  lake.calls = { list: 0, read: 0 }
  assert.deepEqual([(await log.snapshot()).files.size, before.files.size], [101, 100])
  assert.deepEqual(lake.calls, { list: 0, read: 3 })
})

test('a known log notices that it was cleaned up past what it knew', async () => {
  const { table, log, header, cleanUpTo } = setUp()
  await log.snapshot()
  for (const name of 'abcde') table.commit(add(name))
  await table.checkpointFile(table.logFile(5, 'checkpoint.parquet'), [
    ...header,
    ...[...'abcde'].map((name) => add(name)),
  ])
  cleanUpTo(5)
  assert.deepEqual(paths(await log.snapshot()), [...'abcde'])
})

test('a known log notices that its table was dropped and made again', async () => {
  const { root, table, log } = setUp()
  table.commit(add('old'))
  await log.snapshot()
  rmSync(table.folder, { recursive: true })
  const again = new DeltaFixture(root, 't')
  again.create([field('id', 'long')])
  for (const name of 'ab') again.commit(add(name))
  assert.deepEqual(paths(await log.snapshot()), ['a', 'b'])
})

test('a missing or damaged commit is an error, not an older table', async () => {
  const { table, log } = setUp()
  for (const name of 'abc') table.commit(add(name))
  writeFileSync(table.logFile(2), '{"add":{"pa')
  await assert.rejects(log.snapshot(), /00002\.json is not a whole Delta log entry/)
  rmSync(table.logFile(2))
  await assert.rejects(log.snapshot(), /lacks a commit/)
})

test('an unknown reader feature or version is refused by name', async () => {
  await assert.rejects(
    setUp({ protocol: withFeatures('timestampNtz', 'teleport') }).log.snapshot(),
    /feature teleport,/,
  )
  await assert.rejects(setUp({ protocol: { minReaderVersion: 4, minWriterVersion: 7 } }).log.snapshot(), /version 4/)
  const writerOnly = { minReaderVersion: 1, minWriterVersion: 7, writerFeatures: ['teleport'] }
  assert.equal((await setUp({ protocol: writerOnly }).log.snapshot()).version, 0)
})

test('a log names files inside its own lakehouse only', () => {
  const root = scratch()
  const folder = new FolderLake(root)
  const oneLake = { locate: (path) => `https://onelake.example/space/item/${path}` }
  assert.equal(lakePath(folder, 'Tables/t', 'a%3Db/c%20d.parquet'), 'Tables/t/a=b/c d.parquet')
  assert.equal(lakePath(folder, 'Tables/t', pathToFileURL(join(root, 'Tables/u/x')).href), 'Tables/u/x')
  assert.equal(lakePath(oneLake, 'Tables/t', 'abfss://space@onelake.example/item/Tables/u/x'), 'Tables/u/x')
  for (const uri of ['../../../x', '%2E%2E/%2E%2E/%2E%2E/x', join(scratch(), 'Tables/x'), 's3://bucket/Tables/x'])
    assert.throws(() => lakePath(folder, 'Tables/t', uri), /outside its lakehouse/, uri)
})
