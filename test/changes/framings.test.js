// How records name their schemas, and how the registry is asked for them.
import assert from 'node:assert/strict'
import { test } from 'node:test'
import { avroType, framed } from '../support/debezium.js'
import { startRegistry } from '../support/registry.js'
import { tableInMemory } from '../support/topic-in-memory.js'

const record = (name, fields) => ({
  type: 'record',
  name,
  fields: Object.entries(fields).map(([field, type]) => ({ name: field, type })),
})
const ROW = record('Row', { id: 'long', v: 'string' })
/** The same bytes fit it, so only the right lookup gives the right columns. */
const OTHER = record('Other', { wrong: 'long', worse: 'string' })
const KEY = record('Key', { id: 'long' })
const row = (id, v = 'a') => avroType(ROW).toBuffer({ id, v })
const long = (value) => Buffer.from(BigInt64Array.of(BigInt(value)).buffer).reverse()
const ROWS = 'SELECT id, v FROM dbo.t ORDER BY id'

async function tableWith(schemas, { path = '', table, required, ...settings } = {}) {
  const { url, state } = await startRegistry(schemas, required)
  const schemaRegistry = { url: url + path, ...settings }
  const source = { type: 'kafka', brokers: ['127.0.0.1:1'], topics: ['t'], schemaRegistry }
  const loaded = await tableInMemory({ table, settings: { source } })
  return { ...loaded, state, reasons: async () => (await loaded.deadLetters()).map(({ reason }) => reason) }
}

const GLOBAL = { 'globalId/7': ROW, 'contentId/7': OTHER, 7: OTHER }
const CONTENT = { 'globalId/7': OTHER, 'contentId/7': ROW, 7: OTHER }
const inHeader = (kind) => ({ headers: { [`apicurio.value.${kind}`]: long(7) }, value: row(1) })
const V3 = '/apis/registry/v3'

for (const [name, schemas, settings, sent] of [
  ['a global id in a header', GLOBAL, { path: '/apis/ccompat/v7' }, inHeader('globalId')],
  ['a content id in a header', CONTENT, { path: V3 }, inHeader('contentId')],
  ['an 8-byte id', GLOBAL, {}, { value: Buffer.concat([Buffer.of(0), long(7), row(1)]) }],
  ["version 3's 4-byte content id", CONTENT, { path: V3 }, { value: framed(7, row(1)) }],
  ['a 4-byte global id', GLOBAL, { path: V3, apicurioIds: 'globalId' }, { value: framed(7, row(1)) }],
]) {
  test(`Apicurio: ${name}`, async () => {
    const table = await tableWith(schemas, settings)
    assert.equal(await table.load([sent]), undefined)
    assert.deepEqual(await table.sql(ROWS), [['1', 'a']])
  })
}

test('Apicurio 2 does not say what a 4-byte id is, so the setting must', async () => {
  const table = await tableWith(GLOBAL, { path: '/apis/registry/v2' })
  assert.match((await table.load([{ value: framed(7, row(1)) }])).message, /apicurioIds/)
})

for (const path of ['/apis/registry/v2', V3]) {
  test(`Apicurio at ${path}: Protobuf messages by name, references, and a missing schema`, async () => {
    const proto = (body, references) => ({ schemaType: 'PROTOBUF', schema: `syntax = "proto3"; ${body}`, references })
    const schemas = {
      'globalId/7': proto(
        'import "s.proto"; message First { int32 wrong = 1; } message Row { int32 id = 1; State v = 2; }',
        [{ groupId: null, artifactId: 's', version: '1', name: 's.proto' }],
      ),
      'default/s/1': proto('enum State { NEW = 0; }'),
    }
    const table = await tableWith(schemas, { path })
    await table.load([
      { value: Buffer.concat([Buffer.of(0), long(7), Buffer.from('\x05\x0a\x03Row\x08\x01')]) },
      { headers: { 'apicurio.value.globalId': long(7), 'apicurio.protobuf.type': 'Row' }, value: Buffer.of(8, 2) },
      { headers: { 'apicurio.value.globalId': long(8) }, value: Buffer.of(8, 3) },
    ])
    assert.deepEqual(await table.sql(ROWS), [
      ['1', 'NEW'],
      ['2', 'NEW'],
    ])
    assert.deepEqual(await table.reasons(), ['the schema registry has no schema 8'])
  })
}

test("an id is looked up in the context of the topic's subject, and so are its references", async () => {
  const state = (symbols) => ({ type: 'enum', name: 'State', symbols })
  const table = await tableWith({
    1: { schema: OTHER, subject: 'other-value' },
    'state/1': state(['wrong']),
    ':.east:1': {
      schema: record('Row', { id: 'long', v: 'State' }),
      subject: ':.east:t-value',
      references: [{ name: 'State', subject: 'state', version: 1 }],
    },
    ':.east:state/1': state(['a']),
  })
  await table.load([{ value: framed(1, [2, 0]) }])
  assert.deepEqual(await table.sql(ROWS), [['1', 'a']])
})

test('a reference to a missing subject or version makes a dead letter, not an outage', async () => {
  const referring = (subject) => ({ schema: ROW, references: [{ name: 'x', subject, version: 2 }] })
  const table = await tableWith({ 1: referring('gone'), 2: referring('old'), 3: ROW, 'old/1': OTHER })
  await table.load([1, 2, 3].map((id) => ({ value: framed(id, row(id)) })))
  assert.deepEqual(await table.sql(ROWS), [['3', 'a']])
  assert.deepEqual(
    await table.reasons(),
    ['gone', 'old'].map((name) => `the schema registry has no version 2 of ${name}, to which its schema refers`),
  )
})

test("sends the headers that Confluent Cloud's OAuth needs", async () => {
  const headers = { 'target-sr-cluster': 'lsrc-1', 'confluent-identity-pool-id': 'pool-1' }
  const required = { headers, authorization: 'Bearer t' }
  const [right, wrong] = [
    await tableWith({ 1: ROW }, { required, token: 't', headers }),
    await tableWith({ 1: ROW }, { required, token: 't' }),
  ]
  assert.equal(await right.load([{ value: framed(1, row(1)) }]), undefined)
  assert.equal((await wrong.load([{ value: framed(1, row(1)) }])).code, 'FORBIDDEN')
})

test('a long as the key is not taken for a schema, even where its bytes fit one', async () => {
  const schemas = { 1: { schema: KEY, subject: 'users-key' }, 7: { schema: ROW, subject: 't-value' } }
  for (const first of [0x01_80_80_01, 0x07_02_02_61, 41, 1767225600000]) {
    const table = await tableWith(schemas)
    const keys = [long(first), long(0x01_80_80_02)]
    await table.load([...keys.map((key, id) => ({ key, value: framed(7, row(id)) })), { key: keys[1], value: null }])
    assert.deepEqual(await table.sql('SELECT _key, id FROM dbo.t'), [[`0x${keys[0].toString('hex')}`, '0']])
  }
})

test('a key of 8 bytes that does name its schema is read by it', async () => {
  const table = await tableWith({ 1: { schema: KEY, subject: 't-key' }, 7: ROW })
  const key = framed(1, avroType(KEY).toBuffer({ id: 10_000 }))
  assert.equal(key.length, 8)
  await table.load([{ key, value: framed(7, row(10_000)) }])
  await table.load([{ key, value: framed(7, row(10_000, 'b')) }])
  assert.deepEqual(await table.sql(ROWS), [['10000', 'b']])
})

test('a binary integer or long stands for the configured key in a tombstone', async () => {
  for (const [size, ids] of [
    [4, [41, 0x7b_00_00_01, 0x41_42_43_44]],
    [8, [41, -1, 2 ** 40]],
  ]) {
    const table = await tableWith({ 7: ROW }, { table: { key: ['id'] } })
    const keyOf = (id) => long(id).subarray(8 - size)
    await table.load([...ids, 5].map((id) => ({ key: keyOf(id), value: framed(7, row(id)) })))
    await table.load(ids.map((id) => ({ key: keyOf(id), value: null })))
    assert.deepEqual([await table.sql(ROWS), await table.reasons()], [[['5', 'a']], []])
  }
})

test('Avro schemas that Java takes and avsc would not', async () => {
  const schema = {
    ...record('Größe', { id: 'long', maß: { type: 'enum', name: 'E', symbols: ['ü'] } }),
    namespace: 'my-shop.public',
  }
  schema.fields.push({ name: 'n', type: ['null', 'long'], default: 2 ** 63 }, { name: 'e', type: { type: 'E' } })
  const table = await tableWith({ 1: schema, 2: record('Row', { id: 'Gone' }) })
  await table.load([{ value: framed(1, [2, 0, 0, 0]) }, { value: framed(2, [0]) }])
  assert.deepEqual(await table.sql('SELECT id, maß, n, e FROM dbo.t'), [['1', 'ü', null, 'ü']])
  assert.deepEqual(await table.reasons(), ['its Avro schema is not valid: undefined type name: Gone'])
})
