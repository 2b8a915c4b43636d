// Changes in other forms than Debezium's usual one, and rows that only look like changes.
import assert from 'node:assert/strict'
import { test } from 'node:test'
import { converter, decimal, envelope, struct, temporal, toJson, unscaledBytes } from '../support/debezium.js'
import { tableInMemory } from '../support/topic-in-memory.js'

const FORMATS = ['json', 'json-schema', 'avro', 'protobuf']
const KEY = struct({ id: 'int64' }, 'test.Key')
const SOURCE = { connector: 'postgresql', db: 'shop', table: 't', ts_ms: 1000 }
const ROWS = 'SELECT id, v FROM dbo.t ORDER BY id'
const flat = (row) => ({ key: toJson({ id: row.id }), value: toJson(row) })

/** Loads the records in one run, and again cut into two, and returns what `sql` gives. */
async function loaded(records, sql, { schemas, table, reasons = [] } = {}) {
  const results = []
  for (const cut of [0, Math.ceil(records.length / 2)]) {
    const memory = await tableInMemory({ schemas, table })
    for (const part of [records.slice(0, cut), records.slice(cut)]) assert.equal(await memory.load(part), undefined)
    const letters = await memory.deadLetters()
    assert.equal(letters.length, reasons.length, letters[0]?.reason)
    for (const [index, reason] of reasons.entries()) assert.match(letters[index].reason, reason)
    results.push(await memory.sql(sql))
  }
  assert.deepEqual(results[0], results[1])
  return results[0]
}

for (const [name, row] of Object.entries({
  'op, before and after': { op: 'd', before: { price: 2 }, after: null },
  'all the names of an envelope': { op: 'd', before: { n: 1 }, after: { n: 2 }, source: { ip: 'a' }, ts_ms: 5 },
  'ddl and source': { ddl: 'DROP TABLE x', source: { host: 'a' }, databaseName: 'shop' },
  "a transaction's names": { status: 'END', event_count: 1, data_collections: 'x' },
  after_tax: { op: 'd', before_tax: 1, after_tax: 2, source_ts_ms: 1, source_db: 'x' },
  "a CloudEvent's names": { specversion: '1.0', source: '/a', type: 'order.made', data: { before: 1, after: 2 } },
})) {
  test(`a row with ${name} among its columns is a row`, async () => {
    const records = [flat({ ...row, id: 1, v: 'a' }), flat({ id: 2, v: 'b', ...row })]
    assert.deepEqual(await loaded(records, ROWS), [
      ['1', 'a'],
      ['2', 'b'],
    ])
  })
}

for (const format of ['avro', 'protobuf']) {
  test(`so is an audit row in ${format}`, async () => {
    const { encode, schemas } = converter(format)
    const image = struct({ price: 'int32' }, 'test.Image')
    const schema = struct({ id: 'int64', v: 'string', op: 'string', before: image, after: image }, 'test.Audit')
    const value = encode(schema, { id: 1, v: 'a', op: 'd', before: { price: 1 }, after: null })
    const found = await loaded([{ key: encode(KEY, { id: 1 }), value }], 'SELECT v, before FROM dbo.t', { schemas })
    assert.deepEqual(found, [['a', '{"price":1}']])
  })
}

test("an envelope with an added field is known by Debezium's source, by where its key is, or by the setting", async () => {
  const event = (op, id, source) => ({
    key: toJson({ id }),
    value: toJson({ tenant: 'x', ...envelope(op, { id, v: 'a' }), source }),
  })
  const events = (source) => [event('c', 1, source), event('c', 2, source), event('d', 2, source)]
  assert.deepEqual(await loaded(events(SOURCE), ROWS), [['1', 'a']])
  assert.deepEqual(await loaded(events(undefined), ROWS), [['1', 'a']])
  const withId = events(undefined).map(({ key, value }) => ({ key, value: value.replace('tenant', 'id') }))
  const records = [...withId, flat({ id: 3, v: 'b' })]
  assert.deepEqual(await loaded(records, ROWS, { table: { envelope: 'debezium' }, reasons: [/envelope: debezium/] }), [
    ['1', 'a'],
  ])
})

test('with envelope: none, an envelope is a row', async () => {
  const records = ['c', 'd'].map((op, id) => ({ key: toJson({ id }), value: toJson(envelope(op, { id })) }))
  const found = await loaded(records, 'SELECT op, after FROM dbo.t ORDER BY id', { table: { envelope: 'none' } })
  assert.deepEqual(found, [
    ['c', '{"id":0}'],
    ['d', null],
  ])
})

const CHANGES = [
  ['c', { id: 1, v: 'a', price: unscaledBytes(150) }],
  ['c', { id: 2, v: 'b', price: null }],
  ['u', { id: 1, v: 'c', price: unscaledBytes(-275) }],
  ['d', { id: 2, v: null, price: null }],
]
const ROW_TYPE = { id: 'int64', v: 'string', price: decimal(9, 2) }
const IMAGES = struct({ before: struct(ROW_TYPE, 'test.Value'), after: struct(ROW_TYPE, 'test.Value') }, 'test.Data')
const imagesOf = (op, row) => ({ before: op === 'd' ? row : null, after: op === 'd' ? null : row })
const attributesOf = (op) => ({
  id: 'name:shop;lsn:1',
  source: '/debezium/postgresql/shop',
  specversion: '1.0',
  type: 'io.debezium.connector.postgresql.DataChangeEvent',
  time: '1970-01-01T00:00:01Z',
  ...(op && { iodebeziumop: op, iodebeziumtsms: '1000', iodebeziumtable: 't' }),
})
const typesOf = (attributes) => Object.fromEntries(Object.keys(attributes).map((name) => [name, 'string']))
const prefixed = (prefix, object) =>
  Object.fromEntries(Object.entries(object).map(([name, item]) => [prefix + name, item]))

function structuredEvent(attributes, data) {
  const text = Buffer.isBuffer(data) ? toJson(data) : data
  return { value: `${toJson(attributes).slice(0, -1)},"data":${text}}` }
}

function flattened(mark, op, row, encode) {
  const nulls = { id: null, v: null, price: null }
  const parts = (before, after, source) => ({
    ...prefixed(`before${mark}`, before),
    ...prefixed(`after${mark}`, after),
    ...prefixed(`source${mark}`, source),
  })
  const types = { ...parts(ROW_TYPE, ROW_TYPE, { ...typesOf(SOURCE), ts_ms: 'int64' }), op: 'string' }
  return {
    value: encode(struct(types, 'test.Flat'), {
      ...parts(op === 'd' ? row : nulls, op === 'd' ? nulls : row, SOURCE),
      op,
    }),
  }
}

/** Each makes a record of a change, in the formats that it lists. */
const WRAPPINGS = {
  'structured CloudEvents': [
    FORMATS,
    (op, row, encode) => structuredEvent(attributesOf(op), encode(IMAGES, imagesOf(op, row))),
  ],
  'CloudEvents without extension attributes': [
    ['json'],
    (op, row, encode) => structuredEvent(attributesOf(), encode(IMAGES, imagesOf(op, row))),
  ],
  'CloudEvents that have a schema themselves': [
    ['avro'],
    (op, row, encode) => ({
      value: encode(struct({ ...typesOf(attributesOf(op)), data: 'bytes' }, 'test.Event'), {
        ...attributesOf(op),
        data: encode(IMAGES, imagesOf(op, row)),
      }),
    }),
  ],
  'binary CloudEvents': [
    FORMATS,
    (op, row, encode) => ({ headers: prefixed('ce_', attributesOf(op)), value: encode(IMAGES, imagesOf(op, row)) }),
  ],
  'envelopes flattened with dots': [['json', 'json-schema'], (...change) => flattened('.', ...change)],
  'envelopes flattened with underscores': [FORMATS, (...change) => flattened('_', ...change)],
}

for (const [name, [formats, wrap]] of Object.entries(WRAPPINGS)) {
  for (const format of formats) {
    test(`${name}, in ${format}`, async () => {
      const { encode, schemas } = converter(format)
      const records = CHANGES.map(([op, row]) => ({ key: encode(KEY, { id: row.id }), ...wrap(op, row, encode) }))
      const table = format === 'json' ? { columns: { price: 'decimal-base64(9,2)' } } : {}
      const sql = 'SELECT id, v, price, epoch_ms(_source_ts), _rescued FROM dbo.t'
      assert.deepEqual(await loaded(records, sql, { schemas, table }), [['1', 'c', '-2.75', '1000', null]])
    })
  }
}

for (const format of FORMATS) {
  test(`YugabyteDB's cells, in ${format}: an update keeps the columns that it does not set`, async () => {
    const { encode, schemas } = converter(format)
    const cells = (types, name) =>
      struct(
        Object.fromEntries(
          Object.entries(types).map(([column, type]) => [
            column,
            struct({ value: type, set: 'boolean' }, `test.Cell_${column}`),
          ]),
        ),
        name,
      )
    const image = cells({ id: 'int64', v: 'string', day: temporal('Date', 'int32'), n: 'int32' }, 'test.Value')
    const schema = struct(
      { before: image, after: image, source: struct({ ts_ms: 'int64' }, 'test.Source'), op: 'string' },
      'test.Envelope',
    )
    const set = (value) => ({ value, set: true })
    const keyOf = (id) => encode(cells({ id: 'int64' }, 'test.Key'), { id: set(id) })
    const change = (op, id, row) => ({
      key: keyOf(id),
      value: encode(schema, {
        ...imagesOf(op, { id: set(id), v: null, day: null, n: null, ...row }),
        source: { ts_ms: 1 },
        op,
      }),
    })
    const records = [
      change('c', 1, { v: set('a'), day: set(1), n: set(5) }),
      change('c', 2, { v: set('b') }),
      change('c', 3, {}),
      change('c', 4, {}),
      change('u', 1, { n: set(null), day: { value: null, set: false } }),
      change('u', 2, { n: set(7) }),
      change('d', 3, {}),
      { key: keyOf(4), value: null },
    ]
    const table = { columns: { day: 'date' } }
    assert.deepEqual(
      await loaded(records, 'SELECT id + 0, v, day, n, _rescued FROM dbo.t ORDER BY id', { schemas, table }),
      [
        ['1', 'a', '1970-01-02', null, null],
        ['2', 'b', null, '7', null],
      ],
    )
  })
}

test("an outbox's payload is a row, as text or bytes, with a schema or none", async () => {
  const payload = (id) => toJson({ id, v: 'é"' })
  const values = [
    toJson(payload(1)),
    toJson({ schema: { type: 'string', name: 'io.debezium.data.Json' }, payload: payload(2) }),
    toJson({ schema: { type: 'bytes' }, payload: Buffer.from(payload(3)) }),
    Buffer.concat([Buffer.of(0, 0, 0, 0, 1, 2 * Buffer.byteLength(payload(4))), Buffer.from(payload(4))]),
    toJson('no object'),
  ]
  const records = values.map((value, index) => ({ key: `"${index}"`, value }))
  const found = await loaded(records, ROWS, { schemas: { 1: { schema: 'string' } }, reasons: [/not an object/] })
  assert.deepEqual(
    found,
    [1, 2, 3, 4].map((id) => [String(id), 'é"']),
  )
})

test('a union of records says which each row was', async () => {
  const record = (name) => ({ type: 'record', name, namespace: 'shop', fields: [{ name: 'id', type: 'int' }] })
  const records = [0, 2].map((branch) => ({ value: Buffer.of(0, 0, 0, 0, 1, branch, branch) }))
  const schemas = { 1: [record('Opened'), record('Closed')] }
  assert.deepEqual(await loaded(records, 'SELECT id, _type FROM dbo.t ORDER BY id', { schemas }), [
    ['0', 'shop.Opened'],
    ['1', 'shop.Closed'],
  ])
})

test('a field that an alias renames stays one column, whichever name comes first', async () => {
  const shop = (field) => ({
    type: 'record',
    name: 'Shop',
    fields: [
      { name: 'id', type: 'int' },
      { type: 'string', ...field },
    ],
  })
  const schemas = { 1: shop({ name: 'town' }), 2: shop({ name: 'city', aliases: ['town'] }), 3: shop({ name: 'city' }) }
  const recordsOf = (...ids) => ids.map((id) => ({ value: Buffer.of(0, 0, 0, 0, id, 2 * id, 2, 0x60 + id) }))
  const sql = "SELECT COLUMNS('^(id|town|city)$') FROM dbo.t ORDER BY id"
  for (const order of [
    [1, 2, 3],
    [2, 3, 1],
  ])
    assert.deepEqual(await loaded(recordsOf(...order), sql, { schemas }), [
      ['1', 'a'],
      ['2', 'b'],
      ['3', 'c'],
    ])
  const table = { exclude: ['town'] }
  assert.deepEqual(await loaded(recordsOf(1, 2), sql, { schemas, table }), [['1'], ['2']])
})
