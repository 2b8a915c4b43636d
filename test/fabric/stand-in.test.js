// The other tests prove something only while the stand-in refuses what Fabric refuses.
import assert from 'node:assert/strict'
import { join } from 'node:path'
import { test } from 'node:test'
import { withSession } from '#src/duckdb/engine.js'
import { COLLATIONS, startFabric } from '../support/fabric/index.js'
import { SqlSession } from '../support/fabric/sql-session.js'

const fabric = await startFabric()
const { workspaceId, id, folder } = fabric.lakehouse
fabric.api.wasCalled = true
await fabric.sql('CREATE TABLE dbo.Orders (Id int, Note varchar(2), At datetime2(6))')
await withSession((session) =>
  session.run(
    `COPY (SELECT 1 AS "Id", 'x' AS note, TIMESTAMP '2026-01-01' AS "At") TO '${join(folder, 'Files/a.parquet')}'`,
  ),
)
const copy = (columns, place = `${workspaceId}/${id}`, more = '') =>
  `COPY INTO dbo.Orders (${columns}) FROM 'https://onelake.dfs.fabric.microsoft.com/${place}/Files/a.parquet' WITH (FILE_TYPE = 'PARQUET'${more})`

const REFUSED = {
  'friendly names in COPY': [copy('Id', 'Analytics/Staging.Lakehouse'), 13822],
  'a storage key in COPY': [copy('Id', undefined, ", CREDENTIAL = (IDENTITY = 'Storage Account Key')"), 13838],
  'a timestamp that is not adjusted to UTC': [copy('At'), 15813],
  'SET XACT_ABORT': ['SET XACT_ABORT ON', 15869],
  nvarchar: ['CREATE TABLE a (b nvarchar(9))', 24574],
  'datetime2 with no precision': ['CREATE TABLE a (b datetime2)', 24597],
  'an ALTER COLUMN that needs a rewrite': ['ALTER TABLE Orders ALTER COLUMN Id varchar(20)', 24845],
  'a table in the wrong case': ['SELECT Id FROM dbo.orders', 208],
  'a column in the wrong case': ['SELECT id FROM dbo.Orders', 207],
  'a system view in the wrong case': ['SELECT * FROM information_schema.tables', 208],
  'a column that its own batch adds': ['ALTER TABLE Orders ADD b int; UPDATE Orders SET b = 1', 207],
  'text of too many bytes': ["INSERT INTO Orders (Note) VALUES ('éx')", 2628],
  'a bit as a condition': ['SELECT 1 WHERE CAST(1 AS bit)', 4145],
}

for (const [name, [sql, number]] of Object.entries(REFUSED))
  test(`it refuses ${name}`, () => assert.rejects(fabric.sql(sql), { number }))

test('it loads NULL for a Parquet column of another name', async () => {
  assert.deepEqual(await fabric.sql(`${copy('Id, Note')}; SELECT Id, Note FROM Orders`), [['1', null]])
})

test('it pads in comparisons, and ignores case under the other collation', async () => {
  const equal = (a, b) => `CASE WHEN ${a} = ${b} THEN 1 ELSE 0 END`
  const sql = `SELECT ${equal("'a'", "'a '")}, ${equal('0x61', '0x6100')}, ${equal("'a'", "'A'")}`
  assert.deepEqual(await fabric.sql(sql), [['1', '1', '0']])
  const other = fabric.addItem('Analytics', 'Warehouse', 'Other', COLLATIONS.caseInsensitive)
  assert.deepEqual(await fabric.sql(sql, other), [['1', '1', '1']])
})

test('it decides conflicts per table at commit, and lets inserts pass', async () => {
  await fabric.sql('CREATE TABLE shared (n int); INSERT INTO shared VALUES (1), (2)')
  async function errorsOfOvertaken(sql) {
    const [session, errors] = [new SqlSession(fabric.warehouse.database), []]
    const output = { count() {}, transaction() {}, error: ({ number }) => errors.push(number) }
    await session.run(`BEGIN TRANSACTION; ${sql}`, output)
    await fabric.sql('UPDATE shared SET n = n + 10 WHERE n > 1')
    await session.run('COMMIT', output)
    return errors
  }
  assert.deepEqual(await errorsOfOvertaken('DELETE FROM shared WHERE n = 1'), [24556])
  assert.deepEqual(await errorsOfOvertaken('INSERT INTO shared VALUES (0)'), [])
  assert.deepEqual(await fabric.sql('SELECT n FROM shared ORDER BY n'), [['0'], ['1'], ['22']])
})
