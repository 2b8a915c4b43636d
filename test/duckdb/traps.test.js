import assert from 'node:assert/strict'
import { execFile } from 'node:child_process'
import { mkdirSync, symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { promisify } from 'node:util'
import { EmbeddedWarehouse } from '#src/destinations/warehouse/embedded-warehouse.js'
import { withSession } from '#src/duckdb/engine.js'
import { change, temporal } from '../support/debezium.js'
import { changeLogIn, runOnce, sqlIn } from '../support/in-process.js'
import { scratch } from '../support/scratch.js'
import { tableInMemory } from '../support/topic-in-memory.js'

const TABLE = { schema: 'main', name: 'counts' }

test('two users of one file in one process keep both their rows, by whatever path they came', async () => {
  const folder = scratch()
  mkdirSync(join(folder, 'data'))
  symlinkSync(join(folder, 'data'), join(folder, 'link'), 'junction')
  const users = ['data', 'link'].map((name) => new EmbeddedWarehouse(join(folder, name)))
  const table = users[0].dialect.table(TABLE)
  await users[0].run(`CREATE TABLE ${table} (n INT)`)
  await Promise.all(
    users.map((user, n) => user.run(`INSERT INTO ${user.dialect.table(TABLE)} VALUES (${n})`).then(() => user.close())),
  )
  assert.deepEqual(await sqlIn(folder, 'SELECT count(*) FROM counts'), [['2']])
})

test('a process that never pauses still lets another have the file', async () => {
  const folder = join(scratch(), 'data')
  const busy = new EmbeddedWarehouse(folder)
  await busy.run(`CREATE TABLE ${busy.dialect.table(TABLE)} (n INT)`)
  const program = `import { EmbeddedWarehouse } from '#src/destinations/warehouse/embedded-warehouse.js'
    const other = new EmbeddedWarehouse(process.argv[1])
    await other.run('INSERT INTO ' + other.dialect.table(${JSON.stringify(TABLE)}) + ' VALUES (1)')`
  const other = promisify(execFile)(process.execPath, ['--input-type=module', '-e', program, folder])
  let isRunning = true
  const ended = other.finally(() => (isRunning = false))
  while (isRunning) await busy.query('SELECT sleep_ms(20)')
  await ended
  assert.deepEqual(await busy.query(`SELECT n FROM ${busy.dialect.table(TABLE)}`), [{ n: '1' }])
  await busy.close()
})

test('staged Parquet has only the forms that Fabric is known to load', async () => {
  const table = await tableInMemory({ settings: { destination: { type: 'warehouse', path: 'data', archive: true } } })
  const types = { ID: temporal('MicroTimestamp', 'int64'), clock: temporal('MicroTime', 'int64') }
  await table.load([change('c', { id: 1, ID: 1, clock: 1 }, { types })])
  const files = `'${table.folder}/data/Files/**/*.parquet'`
  const [, id, timestamp, time] = await table.sql(
    `SELECT name, type, converted_type, logical_type FROM parquet_schema(${files})`,
  )
  assert.deepEqual(
    [id, timestamp, time].map((column) => column.slice(0, 3).join()),
    ['c0,INT64,INT_64', 'c1,INT64,TIMESTAMP_MICROS', 'c2,BYTE_ARRAY,UTF8'],
  )
  assert.match(timestamp[3], /isAdjustedToUTC=1/)
  assert.deepEqual(await table.sql(`SELECT DISTINCT compression FROM parquet_metadata(${files})`), [['SNAPPY']])
})

test('no extension is downloaded', async () => {
  const [setting] = await withSession((session) =>
    session.query("SELECT current_setting('autoinstall_known_extensions') AS installs"),
  )
  assert.deepEqual(setting, { installs: 'false' })
})

test("a folder's name is never taken for a pattern, a partition or SQL", async () => {
  const folder = join(scratch(), "it's [a] c0=1")
  mkdirSync(folder)
  const { source, add } = changeLogIn(folder)
  add([change('c', { id: 7 })])
  await runOnce(folder, { name: 'odd', source, tables: { t: { name: 'my schema.t"; --' } } })
  assert.deepEqual(await sqlIn(folder, 'SELECT id FROM "my schema"."t""; --"'), [['7']])
})

test("a table's name is never taken for a file's", async () => {
  const folder = scratch()
  const { source, add } = changeLogIn(folder)
  add([change('c', { id: 7 })])
  for (const name of ['json', 'parquet', 'xlsx']) {
    await runOnce(folder, { name, source, tables: { t: { name: `dbo.${name}` } } })
    assert.deepEqual(await sqlIn(folder, `SELECT id FROM dbo.${name}`), [['7']])
  }
})

test('a process can exit in the middle of an endless query', async () => {
  const program = `import { withSession } from '#src/duckdb/engine.js'
    await withSession((session) => (setTimeout(process.exit, 200, 7), session.run('SELECT sum(hash(i)) FROM range(1e15::BIGINT) AS t(i)')))`
  await assert.rejects(
    promisify(execFile)(process.execPath, ['--input-type=module', '-e', program], {
      timeout: 30_000,
      killSignal: 'SIGKILL',
    }),
    { code: 7 },
  )
})

test('a merge that needs more memory than most gets it', async () => {
  const table = await tableInMemory()
  const row = (id) =>
    Object.fromEntries(
      Array.from({ length: 900 }, (_, column) => [column ? `c${column}` : 'id', column ? `text ${id}` : id]),
    )
  for (const first of [0, 2500])
    assert.equal(await table.load(Array.from({ length: 3000 }, (_, id) => change('c', row(first + id)))), undefined)
  assert.deepEqual(await table.sql('SELECT count(*), max(c899) FROM dbo.t'), [['5500', 'text 999']])
})
