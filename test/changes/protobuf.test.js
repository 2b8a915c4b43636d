import assert from 'node:assert/strict'
import { test } from 'node:test'
import { Framing } from '#src/changes/framing.js'
import { Message } from '#src/changes/message.js'
import { protobufMessages } from '#src/changes/schemas/protobuf-schema.js'
import { SOURCE } from '#src/changes/source-info.js'
import { framed } from '../support/debezium.js'
import { protobufBody, protobufType } from '../support/protobuf.js'
import { runOf, tableInMemory } from '../support/topic-in-memory.js'

const registered = (schema, references) => ({ schemaType: 'PROTOBUF', schema, references })
const proto3 = (body) => `syntax = "proto3"; package shop; ${body}`
const hex = (text) => Buffer.from(text.replaceAll(' ', ''), 'hex')
/** The first message of schema 1. */
const first = (...parts) => ({ value: framed(1, Buffer.concat([Buffer.of(0), ...parts])) })

async function load(schemas, records, table) {
  const loaded = await tableInMemory({ schemas, table })
  assert.equal(await loaded.load(records), undefined)
  return { ...loaded, reasons: (await loaded.deadLetters()).map(({ reason }) => reason) }
}

const decimalOf = (precision, scale) =>
  `[(confluent.field_meta) = { params: [{ key: "precision", value: "${precision}" }, { key: "scale", value: "${scale}" }] }]`
const DEFINITIONS = `
  import "google/protobuf/timestamp.proto"; import "google/protobuf/duration.proto";
  import "google/protobuf/wrappers.proto"; import "google/protobuf/struct.proto";
  enum State { option allow_alias = true; NEW = 0; PAID = 1; SETTLED = 1; }
  message Line { sint64 n = 1; google.protobuf.Timestamp at = 2; confluent.type.Decimal price = 3; bytes raw = 4; }
  message TagsEntry { string key = 1; int32 value = 2; }
  message VariableScaleDecimal { int32 scale = 1; bytes value = 2; }`
/** The encoder's copy of what the product has built in. */
const GOOGLE_TYPES = `message Date { int32 year = 1; int32 month = 2; int32 day = 3; }
  message TimeOfDay { int32 hours = 1; int32 minutes = 2; int32 seconds = 3; int32 nanos = 4; }`

/** A field's declaration, its column's type, what the column shows when it is left out, and [sent, shown] pairs. */
const TYPES = [
  ['int32 #', 'INTEGER', '0', [-(2 ** 31), '-2147483648']],
  ['sint32 #', 'INTEGER', '0', [-(2 ** 31), '-2147483648'], [7, '7']],
  ['sfixed32 #', 'INTEGER', '0', [-1, '-1']],
  ['uint32 #', 'BIGINT', '0', [2 ** 32 - 1, '4294967295']],
  ['fixed32 #', 'BIGINT', '0', [2 ** 32 - 1, '4294967295']],
  ...['int64', 'sint64', 'sfixed64'].map((type) => [
    `${type} #`,
    'BIGINT',
    '0',
    ...['-9223372036854775808', '9007199254740993', '-2'].map((text) => [text, text]),
  ]),
  ['uint64 #', 'DECIMAL(20,0)', '0', ['18446744073709551615', '18446744073709551615'], [5, '5']],
  ['fixed64 #', 'DECIMAL(20,0)', '0', ['9223372036854775808', '9223372036854775808']],
  ['float #', 'FLOAT', '0.0', [0.5, '0.5'], [-1.25, '-1.25']],
  ['double #', 'DOUBLE', '0.0', [0.1, '0.1']],
  ['bool #', 'BOOLEAN', 'false', [true, 'true']],
  ['string #', 'VARCHAR', '', ['é"\n', 'é"\n']],
  ['bytes #', 'BLOB', '', [Buffer.of(255), '\\xFF']],
  ['optional int32 #', 'INTEGER', null, [0, '0']],
  [
    'int32 # [(confluent.field_meta) = { params: [{ key: "connect.type", value: "int16" }] }]',
    'SMALLINT',
    '0',
    [3, '3'],
  ],
  ['State #', 'VARCHAR', 'NEW', [1, 'PAID'], [9, '9']],
  ['google.protobuf.StringValue #', 'VARCHAR', null, [{}, ''], [{ value: 'a' }, 'a']],
  ['google.protobuf.UInt64Value #', 'DECIMAL(20,0)', null, [{}, '0']],
  [
    'google.protobuf.Timestamp #',
    'TIMESTAMP',
    null,
    [{}, '1970-01-01 00:00:00'],
    [{ seconds: -1, nanos: 999_999_999 }, '1969-12-31 23:59:59.999999'],
    [{ seconds: 253_402_300_799, nanos: 1000 }, '9999-12-31 23:59:59.000001'],
  ],
  [
    'google.protobuf.Duration #',
    'VARCHAR',
    null,
    [{ seconds: -10, nanos: -5e8 }, 'PT-10.5S'],
    [{ seconds: 10 }, 'PT10S'],
  ],
  ['google.type.Date #', 'DATE', null, [{ year: 44, month: 2, day: 29 }, '0044-02-29'], [{ month: 2, day: 1 }, null]],
  ['google.type.TimeOfDay #', 'TIME', null, [{ hours: 23, seconds: 1, nanos: 1000 }, '23:00:01.000001']],
  [
    `confluent.type.Decimal # ${decimalOf(30, 2)}`,
    'DECIMAL(30,2)',
    null,
    [{ value: hex('ff85'), scale: 2 }, '-1.23'],
    [{ value: hex('05'), scale: 1 }, '0.50'],
    [{ value: hex('0100000000000000 00'), scale: 2 }, '184467440737095516.16'],
  ],
  ['confluent.type.Decimal #', 'VARCHAR', null, [{ value: hex('ff85'), scale: 4 }, '-0.0123']],
  ['VariableScaleDecimal #', 'VARCHAR', null, [{ value: hex('7b'), scale: 1 }, '12.3']],
  ['repeated int64 #', 'VARCHAR', '[]', [[-1, '9007199254740993'], '[-1,9007199254740993]']],
  ['repeated State # [packed = false]', 'VARCHAR', '[]', [[1, 0], '["PAID","NEW"]']],
  ['map<int32, State> #', 'VARCHAR', '{}', [{ 7: 1, 0: 0 }, '{"0":"NEW","7":"PAID"}']],
  [
    'repeated TagsEntry #',
    'VARCHAR',
    '{}',
    [
      [
        { key: 'a', value: 1 },
        { key: 'a', value: 2 },
      ],
      '{"a":2}',
    ],
  ],
  [
    'Line #',
    'VARCHAR',
    null,
    [{}, '{"n":0,"at":null,"price":null,"raw":""}'],
    [
      { n: -3, at: { seconds: 1 }, price: { value: hex('7b'), scale: 2 }, raw: hex('01') },
      '{"n":-3,"at":"1970-01-01T00:00:01","price":1.23,"raw":"AQ=="}',
    ],
  ],
  [
    'google.protobuf.Struct #',
    'VARCHAR',
    null,
    [{ fields: { a: { listValue: { values: [{ nullValue: 0 }, { numberValue: 1.5 }] } } } }, '{"a":[null,1.5]}'],
  ],
]

test("Protobuf's types, and what a field that is left out means", async () => {
  const fields = TYPES.map(([field], index) => `${field.replace('#', `c${index} = ${index + 1}`)};`).join('\n')
  const text = proto3(`message Row { ${fields} } ${DEFINITIONS}`)
  const type = protobufType(text.replaceAll('google.type.', '') + GOOGLE_TYPES, 'Row')
  const rows = [0, 1, 2].map((at) => Object.fromEntries(TYPES.map((each, index) => [`c${index}`, each[3 + at]?.[0]])))
  const records = [{}, ...rows].map((row) => first(protobufBody(type, row)))
  const { sql, reasons } = await load({ 1: registered(text) }, records)
  assert.deepEqual(reasons, [])
  const columns = TYPES.map((_, index) => `typeof(c${index}), c${index}::VARCHAR`)
  const found = await sql(`SELECT ${columns}, _rescued FROM dbo.t ORDER BY _offset`)
  for (const [index, [field, columnType, absent, ...pairs]] of TYPES.entries()) {
    const shown = found.slice(0, pairs.length + 1).map((row) => row[2 * index + 1])
    assert.deepEqual([found[0][2 * index], ...shown], [columnType, absent, ...pairs.map((pair) => pair[1])], field)
  }
  const rescued = found.flatMap((row) => Object.values(JSON.parse(row.at(-1)) ?? {}))
  assert.deepEqual(rescued, ['0000-02-01'])
})

test('proto2: an absent field is null whatever its default, a group is a message, and a required field is required', async () => {
  const text = `syntax = "proto2"; message Row { required int32 id = 1; optional int32 n = 2 [default = 5];
    optional group Part = 3 { optional string v = 4; } extensions 9; } extend Row { optional bool more = 9; }`
  const records = ['0801', '0802 1000 1b 220161 1c 4801', '1001'].map((body) => first(hex(body)))
  const { sql, reasons } = await load({ 1: registered(text) }, records)
  assert.deepEqual(await sql('SELECT id, n, part, more FROM dbo.t ORDER BY id'), [
    ['1', null, null, null],
    ['2', '0', '{"v":"a"}', 'true'],
  ])
  assert.match(reasons.join(), /required field id is missing/)
})

test('fields come in any order and in pieces, the last of a oneof counts, and unknown ones are passed', async () => {
  const text = proto3(`message Row { int32 id = 1; repeated int32 list = 2; Part part = 3;
    oneof pay { string card = 4; int32 cash = 5; } message Part { int32 a = 1; int32 b = 2; } }`)
  const body = hex('0809 1001 1a020801 220178 7801 12020203 1a021002 2800 0801')
  const { sql, reasons } = await load({ 1: registered(text) }, [first(body), first(hex('0a0161'))])
  assert.deepEqual(await sql('SELECT id, list, part, card, cash FROM dbo.t'), [
    ['1', '[1,2,3]', '{"a":1,"b":2}', null, '0'],
  ])
  assert.match(reasons.join(), /field id has another type/)
})

test('message indexes count messages alone, in front of the body or in the header', async () => {
  const text = proto3(`enum E { X = 0; } message A { string a = 1; }
    message B { map<string, int32> m = 1; enum F { Y = 0; } message C { string c = 1; } message D { string d = 1; } }`)
  const [body, guid] = [hex('0a0178'), '0a1b2c3d-0000-4000-8000-00000000beef']
  const { sql, reasons } = await load({ 1: registered(text), [guid]: registered(text) }, [
    first(body),
    { value: framed(1, Buffer.concat([hex('040202'), body])) },
    { value: body, headers: { __value_schema_id: hex(`01${guid.replaceAll('-', '')}040200`) } },
    { value: framed(1, Buffer.concat([hex('0204'), body])) },
  ])
  assert.deepEqual(await sql('SELECT a, c, d FROM dbo.t ORDER BY _offset'), [
    ['x', null, null],
    [null, null, 'x'],
    [null, 'x', null],
  ])
  assert.deepEqual(reasons, ['it names a message that its Protobuf schema does not have'])
})

test('a name means the nearest type around it, also in a referenced schema', async () => {
  const text = proto3(
    `import "v.proto"; message Row { Value v = 1; message Inner { message Value { int32 wrong = 1; } } }`,
  )
  const { sql } = await load(
    {
      1: registered(text, [{ name: 'v.proto', subject: 'v', version: 1 }]),
      'v/1': registered(proto3('import "google/type/money.proto"; message Value { google.type.Money cost = 1; }')),
    },
    [first(hex('0a04 0a02 1005'))],
  )
  assert.deepEqual(await sql('SELECT v FROM dbo.t'), [['{"cost":{"currency_code":"","units":5,"nanos":0}}']])
})

test('a key whose every field is zero has no bytes, and is still a key', async () => {
  const schemas = {
    1: registered(proto3('message Row { int32 id = 1; string v = 2; }')),
    2: registered(proto3('message Key { int32 id = 1; }')),
  }
  const [zero, one] = [framed(2, hex('00')), framed(2, hex('00 0801'))]
  const { sql } = await load(schemas, [
    { key: zero, ...first(hex('120161')) },
    { key: one, ...first(hex('0801')) },
    { key: zero, ...first(hex('120162')) },
    { key: one, value: null },
  ])
  assert.deepEqual(await sql('SELECT id, v FROM dbo.t'), [['0', 'b']])
})

test('a wrapper as the key is a plain key', async () => {
  const wrappers =
    'syntax = "proto3"; package google.protobuf; message DoubleValue { double value = 1; } message StringValue { string value = 1; }'
  const schemas = { 1: registered(proto3('message Row { string v = 2; }')), 2: registered(wrappers) }
  const { sql } = await load(schemas, [{ key: framed(2, hex('0202 0a016b')), ...first(hex('120161')) }])
  assert.deepEqual(await sql('SELECT _key, v FROM dbo.t'), [['k', 'a']])
})

test('a schema that cannot be parsed or resolved, and endless nesting, are dead letters', async () => {
  let nested = Buffer.alloc(0)
  for (let depth = 0; depth < 120; depth++)
    nested = Buffer.concat([Buffer.of(0x0a, 0x80 | nested.length, nested.length >> 7), nested])
  const { reasons } = await load(
    {
      1: registered(proto3('message Row { Row next = 1; }')),
      2: registered('message {'),
      3: registered(proto3('message Row { Gone v = 1; }')),
    },
    [first(nested), { value: framed(2, [0]) }, { value: framed(3, [0]) }],
  )
  assert.match(reasons.join('\n'), /nested more than 100.*\n.*schema is not valid.*\n.*schema is not valid.*Gone/)
})

test("a source's position has MySQL's row 0, which is left out, and no lsn that may have been null", () => {
  const text = proto3(`message Envelope { Source source = 1; string op = 2; }
    message Source { string file = 1; int64 pos = 2; int32 row = 3; int64 lsn = 4; }`)
  const schemas = { known: () => ({ format: 'protobuf', messages: protobufMessages(text) }) }
  const framing = new Framing('value', { input: 't', envelope: 'auto' }, {}, schemas)
  const [run, message] = [runOf([first(hex('0a05 0a0166 1004 120174'))]), new Message()]
  framing.open(run, 0).readValue(run.bytes, framing.start, framing.end, { message })
  const { source } = message
  const found = [
    source.text(SOURCE.file),
    source.number(SOURCE.pos),
    source.hasNumber(SOURCE.row),
    source.hasNumber(SOURCE.lsn),
  ]
  assert.deepEqual(found, ['f', 4, true, false])
})
