import assert from 'node:assert/strict'
import { readdirSync } from 'node:fs'
import { after, test } from 'node:test'
import { jsonLines, startCli, writeConnector } from '../support/cli.js'
import { DeltaFixture, removal, withFeatures } from '../support/delta/table.js'
import { storedVectors, withVector } from '../support/delta/vectors.js'
import { startFabric } from '../support/fabric/index.js'
import { eventTable, HOUR, NOON } from '../support/reading.js'
import { scratch } from '../support/scratch.js'

const fabric = await startFabric()
after(() => fabric.close())
const plant = fabric.addItem('Operations', 'Lakehouse', 'Plant')

/** Each run is on another machine, which shares nothing with the last but the tenant. */
async function read(sql) {
  const file = writeConnector(scratch(), {
    ...fabric.settings,
    name: 'reader',
    externalSources: {
      plant: { type: 'lakehouse', workspace: 'Operations', lakehouse: 'Plant' },
      sales: fabric.settings.destination,
    },
  })
  const { code, stdout, stderr } = await startCli(['read', file, sql], { env: fabric.env }).done
  assert.equal(code, 0, stderr)
  return jsonLines(stdout)
}

test('a lakehouse on OneLake is read by a cursor that is kept on OneLake', async () => {
  const table = eventTable({ table: (name) => new DeltaFixture(plant.folder, name) }, 'ops/events')
  const sql = "SELECT id FROM ext_onelake('plant', 'events', 'ops') WHERE is_new('lake', ms) ORDER BY id"
  const first = await table.write(
    [
      [1, NOON],
      [2, NOON],
    ],
    [],
    { name: 'a=b c/part 0.parquet' },
  )
  assert.deepEqual(await read(sql), [{ id: 1 }, { id: 2 }])
  const thinned = withVector(first, storedVectors(table, [[0]]).vectors[0])
  table.commit({ protocol: withFeatures('deletionVectors') }, removal(first), thinned)
  await table.write([[3, NOON - HOUR]])
  const before = readdirSync(plant.folder, { recursive: true })
  assert.deepEqual(await read(sql), [{ id: 3 }])
  assert.deepEqual(readdirSync(plant.folder, { recursive: true }), before)
  assert.deepEqual(fabric.roundTrips, [], 'the warehouse sleeps')
})

test('a Fabric Warehouse gives exact values, and is asked only for what the mark leaves', async () => {
  await fabric.sql('CREATE TABLE dbo.prices (id bigint, price decimal(38,10), changed datetime2(6))')
  const insert = (id, time) =>
    fabric.sql(`INSERT INTO dbo.prices (id, price, changed) SELECT CAST(${id} AS bigint),
      CAST('1234567890123456789012345678.0123456789' AS decimal(38,10)), CAST('2025-01-01T${time}' AS datetime2(6))`)
  const sql = "FROM ext_onelake('sales', 'prices') WHERE is_new('warehouse', changed)"
  await insert('9007199254740993', '12:00:00.000001')
  assert.deepEqual(await read(sql), [
    { id: '9007199254740993', price: '1234567890123456789012345678.0123456789', changed: '2025-01-01T12:00:00.000001' },
  ])
  await insert(2, '12:00:00.000001')
  assert.deepEqual(
    (await read(sql)).map(({ id }) => id),
    [2],
  )
  assert.match(JSON.stringify(fabric.roundTrips), /\[changed\] >= [^;]*11:00:00\.000001/)
})
