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
  Raw,
  struct,
  temporal,
  unscaledBytes,
} from '../support/debezium.js'
import { tableInMemory } from '../support/topic-in-memory.js'

const connect = (name, type) => ({ type, name: `org.apache.kafka.connect.data.${name}` })
const data = (name, type, parameters) => ({ type, name: `io.debezium.data.${name}`, parameters })
const parts = (name, ...fields) =>
  struct(
    { ...Object.fromEntries(fields.map((field) => [field, 'int32'])), specialValue: 'string' },
    `io.debezium.time.Structured${name}`,
  )
const arrayOf = (items) => ({ type: 'array', items: typeof items === 'string' ? { type: items } : items })
const rescued = (original) => ({ original })
const [FIRST, LAST] = ['0001-01-01 00:00:00', '9999-12-31 23:59:59.999999']
const CLOCK = { hour: 23, minute: 30, second: 5, nanos: 120_000 }
const DAY = { year: 2024, month: 2, day: 29 }

/** The schema, the column's type, and then pairs of what is sent and what the table shows. */
const DECLARED = {
  boolean: ['boolean', 'BOOLEAN', [true, 'true'], [false, 'false']],
  int8: ['int8', 'SMALLINT', [-128, '-128']],
  int16: ['int16', 'SMALLINT', [32767, '32767'], [40000, rescued(40000)]],
  int32: ['int32', 'INTEGER', [-2147483648, '-2147483648']],
  int64: [
    'int64',
    'BIGINT',
    [2n ** 63n - 1n, '9223372036854775807'],
    [-(2n ** 63n), '-9223372036854775808'],
    [-(2n ** 53n) - 1n, '-9007199254740993'],
    [2n ** 53n - 1n, '9007199254740991'],
    [-4294967297n, '-4294967297'],
  ],
  float: ['float', 'FLOAT', [1.1, '1.1'], [Infinity, rescued('Infinity')]],
  double: [
    'double',
    'DOUBLE',
    [0.1 + 0.2, '0.30000000000000004'],
    [1, '1.0'],
    [1e300, '1e+300'],
    [NaN, rescued('NaN')],
    [-Infinity, rescued('-Infinity')],
  ],
  string: [
    'string',
    'VARCHAR',
    ['', ''],
    ['twelve bytes', 'twelve bytes'],
    ['thirteen byte', 'thirteen byte'],
    ['"Größe"\n\t😀\0\\', '"Größe"\n\t😀\0\\'],
  ],
  bytes: [
    'bytes',
    'BLOB',
    [Buffer.of(0, 255), '\\x00\\xFF'],
    [Buffer.alloc(0), ''],
    [Buffer.alloc(20, 0xfe), '\\xFE'.repeat(20)],
  ],
  decimal: [
    decimal(10, 3),
    'DECIMAL(10,3)',
    [unscaledBytes(-1), '-0.001'],
    [unscaledBytes(9999999999), '9999999.999'],
    [unscaledBytes(10000000000), rescued(10000000)],
  ],
  decimal18: [decimal(18, 0), 'DECIMAL(18,0)', [unscaledBytes(-999999999999999999n), '-999999999999999999']],
  decimal38: [
    decimal(38, 10),
    'DECIMAL(38,10)',
    [unscaledBytes(1n - 10n ** 38n), `-${'9'.repeat(28)}.${'9'.repeat(10)}`],
    [unscaledBytes(-5), '-0.0000000005'],
  ],
  decimal65: [decimal(65, 30), 'VARCHAR', [unscaledBytes(10n ** 64n + 1n), `1${'0'.repeat(34)}.${'0'.repeat(29)}1`]],
  decimalOfNoPrecision: [
    decimal(undefined, 0),
    'DECIMAL(38,0)',
    [unscaledBytes(2n ** 64n - 1n), '18446744073709551615'],
  ],
  decimalOfNegativeScale: [decimal(3, -2), 'DECIMAL(5,0)', [unscaledBytes(123), '12300']],
  variableScale: [
    struct({ scale: 'int32', value: 'bytes' }, 'io.debezium.data.VariableScaleDecimal'),
    'VARCHAR',
    [{ scale: 4, value: unscaledBytes(-1234567) }, '-123.4567'],
    [{ scale: -2, value: unscaledBytes(7) }, '700'],
  ],
  date: [
    temporal('Date', 'int32'),
    'DATE',
    [-1, '1969-12-31'],
    [-719162, '0001-01-01'],
    [2932896, '9999-12-31'],
    [2932897, rescued(2932897)],
    [-2147472692, '9999-12-31'],
  ],
  connectDate: [connect('Date', 'int32'), 'DATE', [18460, '2020-07-17']],
  time: [temporal('Time', 'int32'), 'TIME', [86399999, '23:59:59.999']],
  connectTime: [connect('Time', 'int32'), 'TIME', [1000, '00:00:01']],
  microTime: [
    temporal('MicroTime', 'int64'),
    'TIME',
    [1, '00:00:00.000001'],
    [86400000000, rescued(86400000000)],
    [-3020399000000, rescued(-3020399000000)],
  ],
  nanoTime: [temporal('NanoTime', 'int64'), 'TIME', [3600123456700, '01:00:00.123456']],
  timestamp: [
    temporal('Timestamp', 'int64'),
    'TIMESTAMP',
    [-1, '1969-12-31 23:59:59.999'],
    [253402300799999, '9999-12-31 23:59:59.999'],
    [411187968000000, rescued(411187968000000)],
    [9223372036825200000n, LAST],
  ],
  connectTimestamp: [connect('Timestamp', 'int64'), 'TIMESTAMP', [1500, '1970-01-01 00:00:01.5']],
  microTimestamp: [
    temporal('MicroTimestamp', 'int64'),
    'TIMESTAMP',
    [253402300799999999n, LAST],
    [-62135596800000000n, FIRST],
    [9223372036825200000n, LAST],
    [-9223372036832400000n, FIRST],
    [32503680000000001n, '3000-01-01 00:00:00.000001'],
  ],
  nanoTimestamp: [
    temporal('NanoTimestamp', 'int64'),
    'TIMESTAMP',
    [1595008822123456789n, '2020-07-17 18:00:22.123456'],
    [-1, '1969-12-31 23:59:59.999999'],
    [2n ** 63n - 1n, LAST],
    [-(2n ** 63n), FIRST],
  ],
  zonedTimestamp: [
    temporal('ZonedTimestamp', 'string'),
    'TIMESTAMP',
    ['2026-01-01T01:00:00.5+02:30', '2025-12-31 22:30:00.5'],
    ['0050-01-01T00:00Z', '0050-01-01 00:00:00'],
    ['-infinity', FIRST],
    ['2023-02-30T00:00:00Z', rescued('2023-02-30T00:00:00Z')],
    ['+15000-01-01T00:00:00Z', rescued('+15000-01-01T00:00:00Z')],
  ],
  zonedTime: [temporal('ZonedTime', 'string'), 'TIME', ['08:00:00Z', '08:00:00'], ['01:00:00+02:00', '23:00:00']],
  isoDate: [temporal('IsoDate', 'string'), 'DATE', ['2023-11-30Z', '2023-11-30']],
  isoTime: [temporal('IsoTime', 'string'), 'TIME', ['04:05:06.789Z', '04:05:06.789']],
  isoTimestamp: [
    temporal('IsoTimestamp', 'string'),
    'TIMESTAMP',
    ['2023-11-30T04:05:06Z', '2023-11-30 04:05:06'],
    ['+294247-01-10T04:00:25.2Z', LAST],
  ],
  structuredDate: [
    parts('Date', ...Object.keys(DAY)),
    'DATE',
    [DAY, '2024-02-29'],
    [{ year: 0, month: 0, day: 0, specialValue: null }, rescued({ year: 0, month: 0, day: 0, specialValue: null })],
  ],
  structuredTime: [parts('Time', ...Object.keys(CLOCK)), 'TIME', [CLOCK, '23:30:05.00012']],
  structuredZoned: [
    parts('ZonedTimestamp', ...Object.keys({ ...DAY, ...CLOCK }), 'offsetSeconds'),
    'TIMESTAMP',
    [{ ...DAY, ...CLOCK, offsetSeconds: -3600 }, '2024-03-01 00:30:05.00012'],
    [{ specialValue: 'POSITIVE_INFINITY' }, LAST],
  ],
  year: [temporal('Year', 'int32'), 'INTEGER', [2155, '2155']],
  microDuration: [temporal('MicroDuration', 'int64'), 'BIGINT', [-37091106780000, '-37091106780000']],
  interval: [temporal('Interval', 'string'), 'VARCHAR', ['P1Y-2M3DT4H5M6.78S', 'P1Y-2M3DT4H5M6.78S']],
  json: [data('Json', 'string'), 'VARCHAR', ['{"a": 1.10}', '{"a": 1.10}']],
  enumSet: [data('EnumSet', 'string', { allowed: 'a,b' }), 'VARCHAR', ['a,b', 'a,b']],
  bits: [
    data('Bits', 'bytes', { length: '12' }),
    'VARCHAR',
    [Buffer.of(0x01, 0x02), '001000000001'],
    [Buffer.alloc(0), '000000000000'],
  ],
  geometry: [
    struct({ wkb: 'bytes', srid: 'int32' }, 'io.debezium.data.geometry.Geometry'),
    'VARCHAR',
    [{ wkb: Buffer.of(1, 2), srid: null }, '{"wkb":"AQI=","srid":null}'],
  ],
  vector: [{ ...arrayOf('double'), name: 'io.debezium.data.DoubleVector' }, 'VARCHAR', [[1.5, -2], '[1.5,-2]']],
  longs: [arrayOf('int64'), 'VARCHAR', [[2n ** 53n + 1n], '[9007199254740993]'], [[], '[]']],
  decimals: [arrayOf(decimal(5, 2)), 'VARCHAR', [[unscaledBytes(150)], '[1.50]']],
  dates: [arrayOf(temporal('Date', 'int32')), 'VARCHAR', [[1], '["1970-01-02"]']],
  hstore: [
    { type: 'map', keys: { type: 'string' }, values: { type: 'string' } },
    'VARCHAR',
    [{ b: '1', a: 'é' }, '{"b":"1","a":"é"}'],
  ],
}

/** Row n has each column's nth value. */
function rowsOf(cases) {
  const count = Math.max(...Object.values(cases).map((each) => each.length - 2))
  return Array.from({ length: count }, (_, id) => ({
    id,
    ...Object.fromEntries(Object.entries(cases).map(([name, each]) => [name, each[id + 2]?.[0] ?? null])),
  }))
}

async function assertColumns(t, table, cases) {
  assert.deepEqual(await table.deadLetters(), [])
  const names = Object.keys(cases)
  const rows = await table.sql(
    `SELECT _rescued, ${names.map((name) => `"${name}", typeof("${name}")`)} FROM dbo.t ORDER BY id`,
  )
  for (const [index, name] of names.entries()) {
    const [, type, ...pairs] = cases[name]
    const shown = rows.slice(0, pairs.length).map((row) => row[1 + 2 * index] ?? rescued(JSON.parse(row[0])?.[name]))
    await t.test(name, () =>
      assert.deepEqual([rows[0][2 + 2 * index], ...shown], [type, ...pairs.map(([, expected]) => expected)]),
    )
  }
}

// DuckDB writes the files of an archive, and we write those that are not kept.
for (const [format, archive] of [
  ['json-schema', false],
  ['avro', false],
  ['avro', true],
]) {
  test(`Debezium's and Connect's types, in ${format}${archive ? ', archived' : ''}`, async (t) => {
    const { encode, schemas } = converter(format)
    const schema = envelopeSchema({
      id: 'int32',
      ...Object.fromEntries(Object.entries(DECLARED).map(([name, [type]]) => [name, type])),
    })
    const records = rowsOf(DECLARED).map((row) => ({ value: encode(schema, envelope('c', row)) }))
    const settings = { destination: { type: 'warehouse', path: 'data', archive } }
    const table = await tableInMemory({ schemas, settings })
    assert.equal(await table.load(records), undefined)
    await assertColumns(t, table, DECLARED)
  })
}

test("Avro's own types", async (t) => {
  const logical = (type, logicalType, more) => ({ type, logicalType, ...more })
  const fixed = (name, size, logicalType, more) => logical('fixed', logicalType, { name, size, ...more })
  const cases = {
    decimal: [logical('bytes', 'decimal', { precision: 4, scale: 2 }), 'DECIMAL(4,2)', [unscaledBytes(-150), '-1.50']],
    fixedDecimal: [fixed('D', 16, 'decimal', { precision: 20 }), 'DECIMAL(20,0)', [Buffer.alloc(16, 0xff), '-1']],
    bigDecimal: [logical('bytes', 'big-decimal'), 'VARCHAR', [Buffer.of(2, 123, 4), '1.23']],
    date: [logical('int', 'date'), 'DATE', [1, '1970-01-02']],
    timeMillis: [logical('int', 'time-millis'), 'TIME', [1, '00:00:00.001']],
    timeMicros: [logical('long', 'time-micros'), 'TIME', [1, '00:00:00.000001']],
    millis: [logical('long', 'timestamp-millis'), 'TIMESTAMP', [1, '1970-01-01 00:00:00.001']],
    localMicros: [logical('long', 'local-timestamp-micros'), 'TIMESTAMP', [1, '1970-01-01 00:00:00.000001']],
    nanos: [logical('long', 'timestamp-nanos'), 'TIMESTAMP', [1000, '1970-01-01 00:00:00.000001']],
    uuid: [fixed('U', 16, 'uuid'), 'VARCHAR', [Buffer.alloc(16, 0xab), 'abababab-abab-abab-abab-abababababab']],
    duration: [fixed('T', 12, 'duration'), 'VARCHAR', [Buffer.from(Uint32Array.of(1, 2, 3500).buffer), 'P1M2DT3.5S']],
    fixed: [fixed('F', 2), 'BLOB', [Buffer.from('ab'), 'ab']],
    symbol: [{ type: 'enum', name: 'E', symbols: ['A', 'B'] }, 'VARCHAR', ['B', 'B']],
    either: [['int', 'string'], 'VARCHAR', [1, '{"int":1}'], ['1', '{"string":"1"}']],
    list: [
      { type: 'record', name: 'Link', fields: [{ name: 'next', type: ['null', 'Link'] }] },
      'VARCHAR',
      [{ next: { next: null } }, '{"next":{"next":null}}'],
    ],
  }
  // Null comes second where a field has a default.
  const fields = Object.entries(cases).map(([name, [type]]) => ({ name, type: [type, 'null'].flat() }))
  const schema = { type: 'record', name: 'plain.Row', fields: [{ name: 'id', type: 'int' }, ...fields] }
  const table = await tableInMemory({ schemas: { 9: schema } })
  await table.load(rowsOf(cases).map((row) => ({ value: framed(9, avroType(schema).toBuffer(row)) })))
  await assertColumns(t, table, cases)
})

const raw = (text) => new Raw(text)

test('the columns setting gives schemaless JSON its types', async (t) => {
  const cases = {
    text: [
      'text',
      'VARCHAR',
      [raw('1.50'), '1.50'],
      [raw('1e400'), '1e400'],
      [true, 'true'],
      [{ a: [1] }, '{"a":[1]}'],
    ],
    int: [
      'int',
      'INTEGER',
      ['-12', '-12'],
      [raw('3.0'), '3'],
      [1.5, rescued(1.5)],
      [2147483648, rescued(2147483648)],
      ['', rescued('')],
    ],
    bigint: [
      'BIGINT',
      'BIGINT',
      ['9007199254740993', '9007199254740993'],
      [raw('1E3'), '1000'],
      ['0x10', rescued('0x10')],
    ],
    double: [
      'double',
      'DOUBLE',
      [1, '1.0'],
      ['2.5', '2.5'],
      [raw('0.1234567890123456789'), '0.12345678901234568'],
      ['NAN', rescued('NAN')],
    ],
    boolean: ['boolean', 'BOOLEAN', [1, 'true'], ['FALSE', 'false'], [2, rescued(2)]],
    binary: ['binary', 'BLOB', ['YWI=', 'ab'], ['-_8=', '\\xFB\\xFF'], ['not base64', rescued('not base64')]],
    decimal: [
      'decimal(38, 2)',
      'DECIMAL(38,2)',
      [raw('12345678901234567.89'), '12345678901234567.89'],
      ['-0.5', '-0.50'],
      [raw('1.5E+3'), '1500.00'],
      [0.125, rescued(0.125)],
      ['POSITIVE_INFINITY', rescued('POSITIVE_INFINITY')],
      [{ scale: 1, value: 'Dw==' }, '1.50'],
    ],
    wide: [
      'decimal(50,2)',
      'VARCHAR',
      [raw('1E+3'), '1000'],
      ['-1.50', '-1.50'],
      [{ scale: 1, value: 'Dw==' }, '1.5'],
      ['abc', rescued('abc')],
    ],
    base64: ['decimal-base64(7,4)', 'DECIMAL(7,4)', ['EtaH', '123.4567'], [1.5, '1.5000'], ['1.5', rescued('1.5')]],
    date: [
      'date',
      'DATE',
      [18460, '2020-07-17'],
      ['2020-07-17', '2020-07-17'],
      ['01/02/2020', rescued('01/02/2020')],
      ['2020-07-17T10:00', rescued('2020-07-17T10:00')],
    ],
    time: ['time-micros', 'TIME', [1e6, '00:00:01'], ['10:30', '10:30:00']],
    millis: [
      'timestamp-millis',
      'TIMESTAMP',
      [1595008822123456, rescued(1595008822123456)],
      [1000, '1970-01-01 00:00:01'],
      ['2020-07-17 18:00:22+02', '2020-07-17 16:00:22'],
    ],
    nanos: ['timestamp-nanos', 'TIMESTAMP', [1595008822123456789n, '2020-07-17 18:00:22.123456']],
  }
  const table = await tableInMemory({
    table: { columns: Object.fromEntries(Object.entries(cases).map(([name, [type]]) => [name, type])) },
  })
  await table.load(rowsOf(cases).map((row) => change('c', row)))
  await assertColumns(t, table, cases)
})

test('the columns setting converts from what a schema says', async (t) => {
  const cases = {
    asDouble: [decimal(10, 2), 'DOUBLE', [unscaledBytes(150), '1.5']],
    asText: [temporal('Date', 'int32'), 'VARCHAR', [1, '1970-01-02']],
    asDecimal: [DECLARED.variableScale[0], 'DECIMAL(9,3)', [{ scale: 1, value: unscaledBytes(15) }, '1.500']],
    fromString: ['string', 'DECIMAL(9,3)', ['1.5', '1.500']],
    trueUnit: [temporal('MicroTimestamp', 'int64'), 'TIMESTAMP', [1e6, '1970-01-01 00:00:01']],
    asCount: [temporal('NanoTimestamp', 'int64'), 'BIGINT', [1595008822123456789n, '1595008822123456789']],
    numeric: [decimal(50, 2), 'VARCHAR', [raw('1.5E+1'), '15.00']],
  }
  const columns = {
    asDouble: 'double',
    asText: 'text',
    asCount: 'bigint',
    asDecimal: 'decimal(9,3)',
    fromString: 'decimal(9,3)',
    trueUnit: 'timestamp-millis',
  }
  const types = Object.fromEntries(Object.entries(cases).map(([name, [type]]) => [name, type]))
  const table = await tableInMemory({ table: { columns } })
  await table.load(rowsOf(cases).map((row) => change('c', row, { types })))
  await assertColumns(t, table, cases)
})

for (const maxRecords of [1, 100]) {
  test(`an undeclared column takes its type from its first value, in batches of ${maxRecords}`, async (t) => {
    const cases = {
      whole: [
        null,
        'BIGINT',
        [1, '1'],
        ['12', rescued('12')],
        [true, '1'],
        [raw('2.0'), '2'],
        [raw('1e999'), rescued(Infinity)],
      ],
      fraction: [null, 'DOUBLE', [1.5, '1.5'], [2, '2.0'], [raw('0.10000000000000001'), '0.1']],
      thenFraction: [
        null,
        'DECIMAL(38,18)',
        [2n ** 53n + 1n, '9007199254740993.000000000000000000'],
        [2.5, '2.500000000000000000'],
      ],
      thenDouble: [null, 'DOUBLE', [0, '0.0'], [1 / 300, '0.0033333333333333335'], [1e21, '1e+21']],
      thenHuge: [
        null,
        'DECIMAL(38,18)',
        [1, '1.000000000000000000'],
        [2n ** 64n - 1n, '18446744073709551615.000000000000000000'],
      ],
      long: [null, 'DECIMAL(38,18)', [raw('12345678901234567.89'), '12345678901234567.890000000000000000']],
      text: [
        null,
        'VARCHAR',
        ['007', '007'],
        ['2020-01-01', '2020-01-01'],
        [raw('1.10'), '1.10'],
        [raw('"\\ud83d\\ude00\\u00e9\\u20ac"'), '😀é€'],
        [raw('"\\ud83d"'), rescued('\\ud83d')],
      ],
      flag: [null, 'BOOLEAN', [true, 'true'], [0, 'false'], [2, rescued(2)], ['true', rescued('true')]],
      nested: [
        null,
        'VARCHAR',
        [raw('{ "a" : [1.10, 9007199254740993] }'), '{"a":[1.10,9007199254740993]}'],
        [raw('{"__proto__":1}'), '{"__proto__":1}'],
      ],
    }
    const table = await tableInMemory({ table: { maxRecords } })
    await table.load(rowsOf(cases).map((row) => change('c', row)))
    await assertColumns(t, table, cases)
  })
}
