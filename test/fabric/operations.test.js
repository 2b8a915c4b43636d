import assert from 'node:assert/strict'
import { test } from 'node:test'
import { alter } from '#src/operations/alter/alter.js'
import { connectorStatus } from '#src/operations/status/status.js'
import { event, msAt } from '../support/day-two.js'
import { connectorOnFabric } from '../support/fabric/connector.js'

const TOPICS = Array.from({ length: 8 }, (_, index) => `t${index}`)

test('status takes three round trips for any number of tables, and a start three for each', async (t) => {
  const { fabric, load, services } = await connectorOnFabric(t)
  await load(TOPICS.map((topic, at) => event('c', 1, 'a', at + 1, { topic })))
  const last = new Date(msAt(TOPICS.length)).toISOString().slice(0, 19).replace('T', ' ')
  assert.deepEqual(await fabric.sql('SELECT COUNT(*), MIN(complete_through) FROM onelake_sync.tables'), [['8', last]])

  fabric.roundTrips.length = 0
  const destination = await services().destination()
  const { tables } = await connectorStatus(services(), destination)
  await destination.close()
  assert.deepEqual(
    tables.map(({ state, mode }) => `${state} ${mode}`),
    TOPICS.map(() => 'ok upsert'),
  )
  const queries = () => fabric.roundTrips.filter((sql) => /SELECT|INSERT/.test(sql))
  assert.equal(queries().length, 3)

  fabric.roundTrips.length = 0
  await load([])
  assert.ok(
    queries().length <= 3 * TOPICS.length,
    queries()
      .map((sql) => sql.slice(0, 150))
      .join('\n'),
  )
})

test('marks from several instances at once conflict with nothing, and the latest counts', async (t) => {
  const { fabric, load, services } = await connectorOnFabric(t)
  await load([event('c', 1, 'a', 1)])
  const destinations = await Promise.all([1, 2, 3].map(() => services().destination()))
  t.after(() => Promise.all(destinations.map((destination) => destination.close())))
  const watermark = (input, loaded, complete) => ({
    name: 'dbo.shared',
    input,
    loadedAtMicros: loaded * 1e6,
    completeThroughMicros: complete * 1e6,
  })
  const watermarks = [watermark('north', 20, 9), watermark('north', 10, 50), watermark('south', 30, 7)]
  await Promise.all(destinations.map((destination, index) => destination.writeWatermarks([watermarks[index]])))
  assert.deepEqual(fabric.sqlErrors, [])
  const found = await fabric.sql(
    "SELECT loaded_at, complete_through FROM onelake_sync.tables WHERE name = 'dbo.shared'",
  )
  assert.deepEqual(found, [['1970-01-01 00:00:30', '1970-01-01 00:00:07']])
})

test('alter renames a table and drops a column through T-SQL', async (t) => {
  const { fabric, load, services } = await connectorOnFabric(t)
  await load([event('c', 1, 'a', 1, { row: { id: 1, v: 'a', card: '4111' } })])
  const changed = { tables: { t: { name: 'sales.orders', mode: 'history' } } }
  await alter(services(changed), 'sales.orders')
  changed.tables.t.exclude = ['card']
  await alter(services(changed), 'sales.orders')
  assert.equal(await load([event('u', 1, 'b', 2)], changed), undefined)
  assert.deepEqual(await fabric.sql('SELECT v FROM sales.orders ORDER BY _valid_from'), [['a'], ['b']])
  await assert.rejects(fabric.sql('SELECT card FROM sales.orders'), /Invalid column/)
  assert.deepEqual(await fabric.sql('SELECT name FROM onelake_sync.tables'), [['sales.orders']])
  assert.ok(!fabric.tableNames().includes('dbo.t'))
})
