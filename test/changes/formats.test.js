import assert from 'node:assert/strict'
import { test } from 'node:test'
import {
  avroType,
  change,
  converter,
  decimal,
  envelope,
  envelopeSchema,
  framed,
  struct,
  temporal,
  toJson,
  tombstone,
  UNAVAILABLE,
  unscaledBytes,
} from '../support/debezium.js'
import { tableInMemory } from '../support/topic-in-memory.js'

const flat = (row, key = { id: row.id }) => ({ key: key && toJson(key), value: toJson(row) })
const ROW = {
  type: 'record',
  name: 'Row',
  fields: [
    { name: 'id', type: 'int' },
    { name: 'v', type: 'string' },
  ],
}
const avroRow = (id, v) => avroType(ROW).toBuffer({ id, v })
const GUID = '0a1b2c3d-0000-4000-8000-00000000beef'
const mongo = (op, id, document) => ({
  key: id && toJson({ id }),
  value: toJson({ ...envelope(op, null), after: document, source: { collection: 'c' } }),
})
const HEARTBEAT = { key: '{"serverName":"shop"}', value: '{"ts_ms":1}' }
const NOT_CHANGES = [
  HEARTBEAT,
  { key: '{"id":"7"}', value: '{"status":"BEGIN","id":"7","event_count":null,"data_collections":null,"ts_ms":1}' },
  {
    key: '{"databaseName":"shop"}',
    value: '{"source":{"db":"shop"},"ts_ms":1,"databaseName":"shop","ddl":"DROP TABLE x","tableChanges":[]}',
  },
  { key: '{"prefix":"p"}', value: '{"op":"m","ts_ms":1,"source":{},"message":{"prefix":"p","content":"eA=="}}' },
]
const marker = Buffer.from(UNAVAILABLE)
const PLACEHOLDERS = [
  UNAVAILABLE,
  marker,
  [UNAVAILABLE],
  [marker],
  [...marker],
  ['b68a35a7-17ad-35b3-af2a-ae46edb4545a'],
  { [UNAVAILABLE]: UNAVAILABLE },
  toJson({ [UNAVAILABLE]: UNAVAILABLE }),
]
const columnsOf = (values) => Object.fromEntries(values.map((value, index) => [`c${index}`, value]))

const CASES = {
  'flattened events': {
    records: [
      flat({ id: 1, v: 'a', __deleted: 'false', __op: 'c', __lsn: 5 }),
      flat({ id: 2, v: 'b', __op: 'c' }),
      flat({ id: 3, v: 'c' }),
      flat({ id: 4, v: 'd' }),
      flat({ id: 2, v: '', __op: 'd' }),
      flat({ id: 3, v: '', __deleted: 'true' }),
      { ...flat({ id: 4, v: '' }), headers: { __op: 'd' } },
      { ...flat({ id: 4, v: '' }), headers: { __op: '"c"' } },
      { ...flat({ id: 4, v: '' }), headers: { __op: '{"schema":{"type":"string"},"payload":"d"}' } },
    ],
    sql: 'SELECT * EXCLUDE (_partition, _offset, _source_ts, _rescued, _loaded_at) FROM dbo.t',
    rows: [['1', 'a', '5']],
  },
  'a flattened row takes its time from the source': {
    table: { mode: 'history' },
    records: [
      flat({ id: 1, __source_ts_ms: 1000 }),
      { ...flat({ id: 1 }), timestampMs: 3000 },
      { ...tombstone(1), timestampMs: 4000 },
    ],
    sql: 'SELECT epoch_ms(_valid_from), epoch_ms(_valid_to) FROM dbo.t ORDER BY _offset',
    rows: [
      ['1000', '3000'],
      ['3000', '4000'],
    ],
  },
  "rows whose columns have an envelope's names": {
    records: [
      flat({ op: 'd', source: 'web', before: 1, after: 2, id: 1 }),
      flat({ schema: 'public', payload: 'p', id: 2 }),
    ],
    sql: 'SELECT id, op, source, after, payload FROM dbo.t ORDER BY id',
    rows: [
      ['1', 'd', 'web', '2', null],
      ['2', null, null, null, 'p'],
    ],
  },
  'envelopes in any order, spacing and wrapping': {
    records: [
      '{"op":"c","after":{"v":"a","id":1}}',
      '{"extra":1,"source":{},"after":{"id":2,"v":"b"},"op":"u"}',
      JSON.stringify(
        { payload: envelope('c', { id: 3, v: 'c' }), schema: envelopeSchema({ id: 'int64', v: 'string' }) },
        null,
        2,
      ),
      toJson({ schema: null, payload: envelope('c', { id: 4, v: 'd' }) }),
      toJson({ schemaId: 3, payload: envelope('c', { id: 5, v: 'e' }) }),
    ].map((value) => ({ value })),
    table: { key: ['ID'] },
    sql: "SELECT string_agg(id || v, '' ORDER BY id) FROM dbo.t",
    rows: [['1a2b3c4d5e']],
  },
  'keyless rows are appended': {
    records: [flat({ v: 'a' }, null), flat({ v: 'a' }, null)],
    sql: 'SELECT v, _op, _offset FROM dbo.t ORDER BY 3',
    rows: [
      ['a', 'c', '0'],
      ['a', 'c', '1'],
    ],
  },
  'a key field that the value lacks': {
    records: [flat({ v: 'a' }, { id: 1 }), flat({ v: 'b' }, { id: 1 })],
    sql: 'SELECT id, v FROM dbo.t',
    rows: [['1', 'b']],
  },
  'keys with no fields': {
    records: [
      ...['a', '"b"', '42', Buffer.of(0, 0, 0, 0, 0, 0, 0, 5), 'gone', 'a'].map((key, v) => ({
        key,
        value: toJson({ v }),
      })),
      { key: 'gone', value: null },
    ],
    sql: 'SELECT _key, v FROM dbo.t ORDER BY v',
    rows: [
      ['b', '1'],
      ['42', '2'],
      ['0x0000000000000005', '3'],
      ['a', '5'],
    ],
  },
  'a plain key stands for the configured column in a tombstone': {
    table: { key: ['id'] },
    records: [
      { key: '1', value: '{"id":1}' },
      { key: '2', value: '{"id":2}' },
      { key: '1', value: null },
    ],
    sql: 'SELECT id FROM dbo.t',
    rows: [['2']],
  },
  "a schemaless key is read as the value's schema says, after a restart too": {
    records: [1, 2]
      .map((id) => change('c', { id: unscaledBytes(id) }, { types: { id: decimal(50, 0) } }))
      .concat(tombstone(unscaledBytes(1))),
    sql: 'SELECT id FROM dbo.t',
    rows: [['2']],
  },
  "the Kafka key wins over a delete's invented values": {
    records: [change('c', { id: 0 }), change('c', { id: 1 }), { ...change('d', { id: 0 }), key: '{"id":1}' }],
    sql: 'SELECT id FROM dbo.t',
    rows: [['0']],
  },
  'a key change, whose new row has no earlier value to keep': {
    records: [
      change('c', { id: 1, doc: 'x' }),
      change('d', { id: 1 }),
      tombstone(1),
      change('c', { id: 2, doc: UNAVAILABLE }),
    ],
    sql: 'SELECT id, doc, _rescued FROM dbo.t',
    rows: [['2', null, `{"doc":"${UNAVAILABLE}"}`]],
  },
  'a change of a configured key, whose tombstones name another': {
    table: { key: ['email'] },
    records: [
      change('c', { id: 1, email: 'a' }),
      change('u', { id: 1, email: 'b' }, { before: { id: 1, email: 'a' } }),
      change('u', { id: 1, email: 'b' }, { before: { id: 1, email: 'b' } }),
      change('c', { id: 2, email: 'c' }),
      change('d', { id: 2, email: 'c' }),
      tombstone(2),
    ],
    sql: 'SELECT email, _offset FROM dbo.t',
    rows: [['b', '2']],
  },
  'a plain key that is not the configured column deletes nothing by itself': {
    table: { key: ['id'] },
    records: [
      { ...change('c', { id: 7 }), key: '1' },
      { ...change('c', { id: 8 }), key: '7' },
      { ...change('d', { id: 8 }), key: '7' },
      { key: '7', value: null },
      { key: '7', value: null },
    ],
    sql: 'SELECT id FROM dbo.t',
    rows: [['7']],
    dead: { 4: /no usable key/ },
  },
  'in append, a key never spoils a value': {
    table: { mode: 'append', key: ['id'] },
    records: [
      { ...change('c', { id: 8 }), key: '7' },
      { ...change('c', { id: 9 }), key: '{"id":"nine"}' },
    ],
    sql: 'SELECT id, _key, _rescued FROM dbo.t ORDER BY id',
    rows: [
      ['8', '7', null],
      ['9', null, null],
    ],
  },
  "a schemaless value is read as its key's schema says": {
    records: [1, 2, 1].map((at, v) => ({
      key: toJson({ schema: struct({ at: temporal('Timestamp', 'int64') }), payload: { at } }),
      value: toJson(envelope('c', { at, v })),
    })),
    sql: 'SELECT "at", v, _rescued FROM dbo.t ORDER BY 1',
    rows: [
      ['1970-01-01 00:00:00.001', '2', null],
      ['1970-01-01 00:00:00.002', '1', null],
    ],
  },
  'envelopes with no source, or in a payload alone': {
    table: { key: ['id'] },
    records: [
      { table: 't', before: null, after: { id: 1 }, op: 'c' },
      { payload: envelope('c', { id: 2 }) },
      { before: { id: 1 }, after: null, op: 'd', table: 't' },
    ].map((value) => ({ value: toJson(value) })),
    sql: 'SELECT * EXCLUDE (_partition, _offset, _source_ts, _rescued, _loaded_at) FROM dbo.t',
    rows: [['2']],
  },
  'a member after the payload is bad whether or not the schema has been seen': {
    records: [
      change('c', { id: 1 }, { types: {} }),
      { key: '{"id":1}', value: change('c', { id: 1 }, { types: {} }).value.replace(/}$/, ',"x":1}') },
    ],
    sql: 'SELECT _offset FROM dbo.t',
    rows: [['0']],
    dead: { 1: /not valid JSON/ },
  },
  'zero is one key, whatever its sign': {
    records: ['0.0', '-0.0'].map((id) => ({ key: `{"id":${id}}`, value: `{"id":${id}}` })),
    sql: 'SELECT _offset FROM dbo.t',
    rows: [['1']],
  },
  'exclude reaches into MongoDB documents': {
    table: { exclude: ['ssn'] },
    records: [mongo('c', '1', '{"_id": 1, "SSN": "x", "n": 1.10}'), mongo('c', '2', '{"_id": 2}')],
    sql: 'SELECT document FROM dbo.t ORDER BY id',
    rows: [['{"_id":1,"n":1.10}'], ['{"_id": 2}']],
  },
  'every form of the TOAST placeholder': {
    records: [
      change('c', { id: 1, ...columnsOf(PLACEHOLDERS.map(() => 'x')) }),
      change('u', { id: 1, ...columnsOf(PLACEHOLDERS) }),
    ],
    sql: `SELECT concat(${Object.keys(columnsOf(PLACEHOLDERS))}), _offset, _rescued FROM dbo.t`,
    rows: [['x'.repeat(PLACEHOLDERS.length), '1', null]],
  },
  'a placeholder of your own': {
    table: { placeholder: 'hex:3f3f' },
    records: [change('c', { id: 1, v: 'a' }), change('u', { id: 1, v: '??' })],
    sql: 'SELECT v FROM dbo.t',
    rows: [['a']],
  },
  'a kept value that was rescued stays rescued': {
    table: { columns: { a: 'int', b: 'int' } },
    records: [change('c', { id: 1, a: 'x,\n"b":', b: 'y' }), change('u', { id: 1, a: UNAVAILABLE, b: 1 })],
    sql: 'SELECT a, b, _rescued FROM dbo.t',
    rows: [[null, '1', toJson({ a: 'x,\n"b":' })]],
  },
  'MongoDB documents': {
    records: [
      mongo('r', '1', '{"_id": 1}'),
      mongo('c', '"1"', '{"_id": "1"}'),
      mongo('u', '1', '{"_id": 1, "a": 2}'),
      mongo('c', '3', '{"_id": 3}'),
      mongo('d', '3', null),
      mongo('u', '1', null),
    ],
    sql: 'SELECT id, document FROM dbo.t ORDER BY id',
    rows: [
      ['"1"', '{"_id": "1"}'],
      ['1', '{"_id": 1, "a": 2}'],
    ],
    dead: { 5: /has no after/ },
  },
  'MongoDB documents without keys': {
    table: { key: ['id'] },
    records: [mongo('r', null, '{"_id": {"$numberLong": "1004"}}'), mongo('r', null, '{"_id": {"$oid": "ab"}}')],
    sql: 'SELECT id FROM dbo.t ORDER BY id',
    rows: [['1004'], ['{"$oid":"ab"}']],
  },
  'schema ids in headers and as GUIDs': {
    schemas: { 1: ROW, [GUID]: ROW },
    records: [
      { value: avroRow(1, 'a'), headers: { __value_schema_id: Buffer.from(`01${GUID.replaceAll('-', '')}`, 'hex') } },
      { value: avroRow(0, 'b'), headers: { other: 'x', __value_schema_id: framed(1, '') } },
      { value: Buffer.concat([Buffer.from(`01${GUID.replaceAll('-', '')}`, 'hex'), avroRow(3, 'c')]) },
    ],
    sql: 'SELECT id, v FROM dbo.t ORDER BY v',
    rows: [
      ['1', 'a'],
      ['0', 'b'],
      ['3', 'c'],
    ],
  },
  'JSON Schema framing': {
    schemas: {
      4: {
        schemaType: 'JSON',
        schema: {
          type: 'object',
          properties: {
            id: { type: 'integer' },
            day: { oneOf: [{ type: 'null' }, { $ref: '#/definitions/day' }] },
            self: { $ref: '#' },
          },
          definitions: { day: { type: 'integer', title: 'io.debezium.time.Date', 'connect.type': 'int32' } },
        },
      },
    },
    records: [{ value: framed(4, '{"id":1,"day":1,"more":1.5}') }],
    sql: 'SELECT id, day, more FROM dbo.t',
    rows: [['1', '1970-01-02', '1.5']],
  },
  'heartbeats and messages among changes': {
    records: [...NOT_CHANGES, change('c', { id: 1 }), ...NOT_CHANGES],
    sql: 'SELECT * EXCLUDE (_source_ts, _loaded_at) FROM dbo.t',
    rows: [['1', '0', '4', null]],
  },
  'bad records, which leave no column behind': {
    schemas: { 1: ROW },
    records: [
      change('c', { id: 1, v: 'a' }),
      { key: '{"id":1}', value: '{"after":{"id":1,"junk":1,' },
      { key: '{"id":1}', value: '{"hello":"world"}' },
      { key: '{"id":1}', value: '[1]' },
      { key: '{"id":1}', value: '' },
      { key: '{"id":', value: change('c', { id: 1 }).value },
      { key: null, value: change('c', { id: 1 }).value },
      change('c', { id: null }),
      change('x', { id: 1 }),
      { key: '{"id":1}', value: Buffer.from(change('c', { id: 1, v: 'é' }).value, 'latin1') },
      { key: '{"id":1}', value: framed(77, avroRow(1, 'a')) },
      { key: '{"id":1}', value: framed(1, avroRow(1, 'abc').subarray(0, -1)) },
      { key: '{"id":1}', value: `{"id":1,"v":${'['.repeat(100_000)}` },
      flat({ id: 1, ...columnsOf(Array(1000).fill(1)) }),
      change('c', { id: 1, v: 'x'.repeat(16_000_001) }),
    ],
    sql: 'SELECT * EXCLUDE (_source_ts, _loaded_at) FROM dbo.t',
    rows: [['1', 'a', '0', '0', null]],
    dead: {
      1: /not valid JSON/,
      2: /neither a change event nor a row/,
      3: /not an object/,
      4: /not valid JSON/,
      5: /its key cannot be read/,
      6: /has no key/,
      7: /no usable key: id/,
      8: /its op is not/,
      9: /not valid UTF-8/,
      10: /has no schema 77/,
      11: /ends early/,
      12: /nested more than 100/,
      13: /more than 1000 columns/,
      14: /longer than the 16000000 bytes/,
    },
  },
}

for (const [name, { records, sql, rows, dead = {}, ...options }] of Object.entries(CASES)) {
  test(name, async () => {
    for (const runs of [[records], [records.slice(0, -1), records.slice(-1)]]) {
      const table = await tableInMemory(options)
      for (const run of runs) assert.equal(await table.load(run), undefined)
      assert.deepEqual(await table.sql(sql), rows)
      const letters = await table.deadLetters()
      assert.deepEqual(
        letters.map(({ offset }) => String(offset)),
        Object.keys(dead),
      )
      for (const { offset, reason, value } of letters) {
        assert.match(reason, dead[offset])
        assert.ok(
          value?.equals(Buffer.from(records[offset].value)) ?? records[offset].value === null,
          'kept byte for byte',
        )
      }
    }
  })
}

test('TOAST placeholders in Avro arrays', async () => {
  const { encode, schemas } = converter('avro')
  const arrayOf = (items) => ({ type: 'array', items })
  const schema = envelopeSchema({
    id: 'int32',
    days: arrayOf({ type: 'int32', name: 'io.debezium.time.Date' }),
    blobs: arrayOf({ type: 'bytes' }),
  })
  const record = (op, days, blobs) => ({
    key: encode(struct({ id: 'int32' }, 'Key'), { id: 1 }),
    value: encode(schema, envelope(op, { id: 1, days, blobs })),
  })
  const records = [record('c', [1], [Buffer.of(1)]), record('u', [...marker], [marker])]
  const table = await tableInMemory({ schemas })
  await table.load(records)
  assert.deepEqual(await table.sql('SELECT days, blobs, _offset FROM dbo.t'), [['["1970-01-02"]', '["AQ=="]', '1']])
})

test('a topic that a pattern caught and that is no table is left alone', async () => {
  for (const record of NOT_CHANGES) {
    const table = await tableInMemory({ topic: { named: false } })
    assert.equal(await table.load([record, record]), undefined)
    assert.deepEqual(await table.sql('SELECT count(*) FROM duckdb_tables() WHERE database_name = current_database()'), [
      ['0'],
    ])
  }
})
