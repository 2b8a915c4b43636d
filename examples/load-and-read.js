// Loads a change log into a folder, then prints the rows that changed since this last ran.
// Usage: node load-and-read.js orders.jsonl
import { readQuery, runConnector } from 'onelake-sync'

const warehouse = { type: 'warehouse', path: 'data' }
const connector = {
  name: 'example',
  source: { type: 'file', path: process.argv[2] },
  destination: warehouse,
  tableDefaults: { key: ['id'] },
  externalSources: { shop: warehouse },
}

const { stopped } = await runConnector(connector, { once: true })
for (const error of stopped.values()) throw error

const changed = `SELECT id, status FROM ext_onelake('shop', 'orders') WHERE is_new('example', _loaded_at)`
for await (const row of readQuery(connector, changed)) console.log(JSON.stringify(row))
