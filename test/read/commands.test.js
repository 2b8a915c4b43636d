import assert from 'node:assert/strict'
import { once } from 'node:events'
import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { cli, jsonLines, startCli, writeConnector } from '../support/cli.js'
import { duckRows } from '../support/delta/table.js'
import { eventTable, lakeSource, NOON } from '../support/reading.js'
import { scratch } from '../support/scratch.js'

const NEW = `SELECT id FROM ext_onelake('lake', 'events') WHERE is_new('c', "at")`

async function setUp() {
  const source = lakeSource()
  await eventTable(source).write([
    [1, NOON],
    [2, NOON],
  ])
  return { ...source, file: writeConnector(source.folder, source.settings) }
}

test('read prints JSON Lines, and cursors shows and rewinds its mark', async () => {
  const { file, ids } = await setUp()
  assert.deepEqual(await cli('read', file, NEW), { code: 0, signal: null, stdout: '{"id":1}\n{"id":2}\n', stderr: '' })
  const [{ advancedAt: _, ...cursor }] = jsonLines((await cli('cursors', 'list', file, '--json')).stdout)
  assert.deepEqual(cursor, {
    name: 'c',
    sync: null,
    table: 'lake.dbo.events',
    column: 'at',
    mark: '2025-01-01T12:00:00.000000Z',
  })
  const mistaken = await cli('cursors', 'reset', file, 'typo')
  assert.deepEqual([mistaken.code, await ids(NEW)], [2, []])
  assert.match(mistaken.stderr, /Those that have: cursor c/)
  assert.match((await cli('cursors', 'reset', file, 'c')).stdout, /Reset cursor c/)
  assert.deepEqual(await ids(NEW), [1, 2])
})

test('read writes files by their ending, and a failure leaves the file and the mark as they were', async () => {
  const { file, ids } = await setUp()
  const folder = scratch()
  const [csv, parquet] = ['out.csv', 'out.parquet'].map((name) => join(folder, name))
  await cli('read', file, NEW, '--preview', '-o', csv)
  const failed = await cli('read', file, NEW.replace('id', 'note::INTEGER'), '-o', csv)
  assert.deepEqual([failed.code, readFileSync(csv, 'utf8'), readdirSync(folder)], [1, 'id\n1\n2\n', ['out.csv']])
  await cli('read', file, NEW, '-o', parquet)
  assert.deepEqual(await duckRows(`FROM '${parquet}'`), [{ id: '1' }, { id: '2' }])
  assert.deepEqual(await ids(NEW), [])
})

test('a preview says which path the query takes', async () => {
  const { file } = await setUp()
  assert.match((await cli('read', file, NEW, '--preview')).stderr, /by cursor, on at/)
  assert.match(
    (await cli('read', file, NEW.replace('id', 'DISTINCT id'), '--preview')).stderr,
    /by difference, because it has DISTINCT/,
  )
})

test('a table shows nulls and escapes control characters', async () => {
  const { file } = await setUp()
  const { stdout } = await cli('read', file, 'SELECT 1.50 AS price, NULL AS none, chr(27) AS text', '--format', 'table')
  assert.equal(stdout, 'price  none  text\n1.50   NULL  \\x1b\n(1 row)\n')
})

for (const [name, interrupt] of [
  ['a closed pipe', (child) => child.stdout.destroy()],
  ['SIGTERM', (child) => child.kill('SIGTERM')],
])
  test(`${name} fails the read, keeps the mark and leaves no temporary files`, async () => {
    const { file, ids } = await setUp()
    const temporary = scratch()
    const endless = `${NEW.replace('WHERE', 'a, unnest(range(3000)) b, unnest(range(3000)) c WHERE')}`
    const { child, done } = startCli(['read', file, endless], { env: { TMPDIR: temporary } })
    await once(child.stdout, 'data')
    interrupt(child)
    assert.deepEqual([(await done).code, readdirSync(temporary), await ids(NEW)], [1, [], [1, 2]])
  })
