// The truncates that end only some rows, on the destinations that are not the embedded warehouse.
import assert from 'node:assert/strict'
import { test } from 'node:test'
import { connectorOnFabric } from '../support/fabric/connector.js'
import { event } from '../support/logged-event.js'
import { tableRows } from '../support/model.js'

const DESTINATIONS = { Fabric: {}, 'a lakehouse': { destination: { type: 'lakehouse', path: 'data' } } }
const insert = (id, table, at) => event('c', id, `v${id}`, at, { table, partition: 1 })
const truncate = (table, at, more) => event('t', null, null, at, { table, ...more })

for (const [name, destination] of Object.entries(DESTINATIONS)) {
  for (const mode of ['upsert', 'soft-delete', 'history']) {
    test(`${mode} in ${name}: a truncate leaves other tables' rows, and newer ones if it is late`, async (t) => {
      const it = await connectorOnFabric(t)
      const changes = { ...destination, tables: { t: { mode } } }
      async function liveAfter(records) {
        assert.equal(await it.load(records, changes), undefined)
        const opened = await it.services(changes).destination()
        const rows = await tableRows(opened).finally(() => opened.close())
        return rows.filter((row) => row._deleted !== 'true' && !row._valid_to).map(({ v }) => v)
      }
      const first = [
        insert(1, 't_1', 1),
        insert(2, 't_2', 2),
        insert(3, 't_3', 3),
        truncate('t_2', 4),
        insert(4, 't_1', 6),
      ]
      assert.deepEqual(await liveAfter(first), ['v1', 'v3', 'v4'])
      assert.deepEqual(await liveAfter([truncate('t_1', 5)]), ['v3', 'v4'])
    })
  }
}
