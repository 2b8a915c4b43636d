// The contract suite, against a real tenant. docs/testing.md says how to run it.
import { test } from 'node:test'
import { describeDestination } from '../support/destination-contract.js'

const NEEDED = [
  'AZURE_TENANT_ID',
  'AZURE_CLIENT_ID',
  'AZURE_CLIENT_SECRET',
  'FABRIC_WORKSPACE',
  'FABRIC_WAREHOUSE',
  'FABRIC_LAKEHOUSE',
]
const missing = NEEDED.filter((name) => !process.env[name])
const [tenantId, clientId, , workspace, warehouse, lakehouse] = NEEDED.map((name) => process.env[name])

if (missing.length) test('a Fabric tenant', { skip: `set ${missing.join(', ')}` }, () => {})
else {
  await describeDestination('a Fabric tenant', {
    identity: { type: 'service-principal', tenantId, clientId, clientSecret: { env: 'AZURE_CLIENT_SECRET' } },
    destination: { type: 'warehouse', workspace, warehouse, lakehouse },
  })
}
