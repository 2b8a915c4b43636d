import assert from 'node:assert/strict'
import { once } from 'node:events'
import { createServer } from 'node:http'
import { test } from 'node:test'
import { SchemaCache } from '#src/changes/schemas/schema-cache.js'
import { SchemaRegistry } from '#src/changes/schemas/schema-registry.js'
import { createContext } from '#src/core/context.js'
import { eventually } from '../support/cli.js'
import { framed } from '../support/debezium.js'
import { startRegistry } from '../support/registry.js'
import { tableInMemory } from '../support/topic-in-memory.js'

const record = (name, fields) => ({
  type: 'record',
  name,
  fields: Object.entries(fields).map(([field, type]) => ({ name: field, type })),
})
const ROW = record('Row', { id: 'int' })
const FIRST = { kind: 'id', id: 1, subject: 't-value' }
function clientOf(settings) {
  const context = createContext({ patienceMs: 0 })
  return new SchemaCache(new SchemaRegistry(settings, async (secret) => secret, context), context)
}

test('sends basic and bearer credentials, and names a refusal without them', async () => {
  const basic = await startRegistry({ 1: ROW }, { authorization: `Basic ${btoa('me:p@ss word')}` })
  const bearer = await startRegistry({ 1: ROW }, { authorization: 'Bearer token-1' })
  for (const settings of [
    { url: basic.url, username: 'me', password: 'p@ss word' },
    { url: basic.url.replace('//', '//me:p%40ss%20word@') },
    { url: `${bearer.url}/`, token: 'token-1' },
  ]) {
    const client = clientOf(settings)
    await client.fetch(FIRST)
    assert.equal(client.known(FIRST).format, 'avro')
  }
  await assert.rejects(
    clientOf({ url: basic.url.replace('//', '//me:hunter2@') }).fetch(FIRST),
    ({ code, message }) => code === 'FORBIDDEN' && !message.includes('hunter2'),
  )
})

async function serve(t, handler) {
  const server = createServer(handler)
  await once(server.listen(0, '127.0.0.1'), 'listening')
  t.after(() => server.close().closeAllConnections())
  return `http://127.0.0.1:${server.address().port}`
}

test('follows a redirect, and takes its credentials along only on the same host', async (t) => {
  const seen = []
  const answer = ({ headers }, response) => {
    seen.push([headers.authorization, headers['x-key']])
    response.end(JSON.stringify({ schema: JSON.stringify(ROW) }))
  }
  const other = await serve(t, answer)
  for (const location of ['/moved', other]) {
    const url = await serve(t, (request, response) =>
      request.url === '/moved' ? answer(request, response) : response.writeHead(307, { location }).end(),
    )
    const client = clientOf({ url, token: 'token-1\n', headers: { 'X-Key': 'key-1' } })
    await client.fetch(FIRST)
    assert.equal(client.known(FIRST).format, 'avro')
  }
  assert.deepEqual(seen, [
    ['Bearer token-1', 'key-1'],
    [undefined, undefined],
  ])
})

test('a reply that is cut short is an outage, and no schema', async (t) => {
  const url = await serve(t, (_, response) =>
    response.writeHead(200, { 'content-length': 100 }).write('{"schema":"\\"int\\""}', () => response.destroy()),
  )
  await assert.rejects(clientOf({ url }).fetch(FIRST), /Cannot reach the schema registry.*Gave up/)
})

test('resolves references, and asks for each schema once', async () => {
  const refer = (subject) => ({ name: subject, subject, version: 2 })
  const schemas = {
    1: {
      schema: record('a.Order', { total: 'Money', cost: 'a.Money' }),
      references: [refer('money/eu'), refer('unit')],
    },
    'money/eu/2': { schema: record('a.Money', { cents: 'int', unit: 'b.Unit' }), references: [refer('unit')] },
    'unit/2': { type: 'enum', name: 'Unit', namespace: 'b', symbols: ['EUR'] },
  }
  const table = await tableInMemory({ schemas })
  await table.load(Array(3).fill({ value: framed(1, Buffer.of(2, 0, 4, 0)) }))
  assert.deepEqual(await table.sql('SELECT count(*), max(cost) FROM dbo.t'), [['3', '{"cents":2,"unit":"EUR"}']])
  assert.equal(table.registry.state.requests.length, 3)
})

test('an outage is waited out, and makes no dead letter', async () => {
  const table = await tableInMemory({ schemas: { 1: ROW } })
  const { state } = table.registry
  state.status = 503
  const loaded = table.load([{ value: '{"id":0}' }, { value: framed(1, Buffer.of(2)) }])
  await eventually('two refusals', () => state.refused >= 2)
  state.status = undefined
  assert.equal(await loaded, undefined)
  assert.deepEqual(
    [await table.sql('SELECT id FROM dbo.t ORDER BY id'), await table.deadLetters()],
    [[['0'], ['1']], []],
  )
})

test('a wrong address is an outage, not a missing schema', async () => {
  const registry = await startRegistry({ 1: ROW })
  await assert.rejects(clientOf({ url: `${registry.url}/wrong` }).fetch(FIRST), /HTTP 404.*source\.schemaRegistry\.url/)
  registry.close()
  await assert.rejects(
    clientOf({ url: registry.url }).fetch(FIRST),
    /Cannot reach the schema registry at http:\/\/127\.0\.0\.1/,
  )
})
