import assert from 'node:assert/strict'
import { join } from 'node:path'
import { test } from 'node:test'
import { compact } from '#src/delta/compaction.js'
import { tableFields } from '#src/delta/schema.js'
import { withSession } from '#src/duckdb/engine.js'
import { cli, writeConnector } from '../support/cli.js'
import { change } from '../support/debezium.js'
import { startFabric } from '../support/fabric/index.js'
import { keyedLakehouse, ON_ONELAKE } from '../support/lakehouse.js'

test('compaction writes row groups of millions of rows, marked so that Spark 3.5 reads ancient dates', async () => {
  const table = keyedLakehouse()
  await table.load([change('c', { id: 0 })])
  const { delta } = table
  const first = await table.snapshot()
  const one = join(table.root, delta.pathOf([...first.files.values()][0]))
  const actions = []
  for (let part = 0; part < 16; part++) {
    const rows = `SELECT t.* REPLACE (i % 7 AS id) FROM range(135000) AS ids(i), '${one}' AS t`
    const options = { dataChange: true }
    actions.push(...(await withSession((session) => delta.write(session, tableFields(first), rows, options))))
  }
  await delta.commit(first.version + 1, {}, actions)
  await compact(delta, await table.snapshot())

  const [merged, ...others] = (await table.snapshot()).files.values()
  const file = join(table.root, delta.pathOf(merged))
  const [{ rows, spark }] = await withSession((session) =>
    session.query(`SELECT (SELECT max(row_group_num_rows) FROM parquet_metadata('${file}')) AS rows,
      (SELECT decode(value) FROM parquet_kv_metadata('${file}') WHERE key = 'org.apache.spark.version') AS spark`),
  )
  assert.deepEqual([others, Number(rows) > 2e6, spark], [[], true, '3.5.0'])
})

test('the SQL endpoint is refreshed after a new table or column, and a refusal stops no load', async (t) => {
  const fabric = await startFabric()
  t.after(() => fabric.close())
  const table = keyedLakehouse({ ...fabric.access, destination: ON_ONELAKE }, fabric.lakehouse.folder)
  const refreshesAfter = async (row) => (await table.load([change('u', row)]), fabric.lakehouse.refreshes)
  // The first load also makes onelake_sync.tables, which may get a request of its own.
  const first = await refreshesAfter({ id: 1 })
  assert.ok(first === 1 || first === 2)
  assert.equal(await refreshesAfter({ id: 2 }), first)
  assert.equal(await refreshesAfter({ id: 3, note: 'a' }), first + 1)

  const refusal = fabric.faults.once(
    { service: 'rest', text: /refreshMetadata/ },
    { status: 403, code: 'InsufficientPrivileges' },
  )
  assert.equal(await refreshesAfter({ id: 4, more: 'a' }), first + 1)
  assert.ok(refusal.fired)
  assert.match(table.warnings.join(), /SQL endpoint of Staging was not refreshed/)
  assert.deepEqual(await table.rows('id'), ['1', '2', '3', '4'])
})

test('check and the log name the columns whose text the SQL endpoint cuts', async () => {
  const table = keyedLakehouse()
  const check = async () => (await cli('check', writeConnector(table.folder, table.settings))).stdout
  const row = (id) => change('c', { id, fits: 'x'.repeat(8000), body: 'é'.repeat(4001) })
  const warning = /In dbo.t, body has text over 8 KB/
  table.add([row(1), row(2)])
  assert.match(await check(), warning)
  await table.load([], { batch: { maxRecords: 1 } })
  assert.equal(table.warnings.filter((text) => warning.test(text)).length, 1)
  assert.match(await check(), warning)
  assert.deepEqual(await table.rows('strlen(body)'), ['8002', '8002'])
})
