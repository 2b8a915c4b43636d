import {
  change,
  decimal,
  envelope,
  envelopeSchema,
  Raw,
  struct,
  temporal,
  toJson,
  unscaledBytes,
} from '../support/debezium.js'
import { onEveryDestination } from '../support/every-destination.js'

const [DATE, MICROS, NANOS] = [
  temporal('Date', 'int32'),
  temporal('MicroTimestamp', 'int64'),
  temporal('NanoTimestamp', 'int64'),
]
const typed = (id, type, v) => change('c', { id, v }, { types: { v: type } })
const VALUES = 'SELECT typeof(v) AS type, v, _rescued FROM t ORDER BY id'

/** By column: its type in the end, and two steps. Each is a declared type, a value, and what the table shows of it. */
const RETYPED = {
  int_text: ['VARCHAR', ['int32', -1, '-1'], ['string', 'x', 'x']],
  text_timestamp: ['VARCHAR', ['string', 'soon', 'soon'], [MICROS, 1000, '1970-01-01T00:00:00.001']],
  boolean_text: ['VARCHAR', ['boolean', true, 'true'], ['string', 'maybe', 'maybe']],
  decimal_text: ['VARCHAR', [decimal(2, 2), unscaledBytes(50), '0.50'], ['string', '1.5', '1.5']],
  bytes_text: ['VARCHAR', ['bytes', Buffer.from([0, 255]), 'AP8='], ['string', 'x', 'x']],
  date_int: ['VARCHAR', [DATE, 1, '1970-01-02'], ['int32', 5, '5']],
  real_text: ['VARCHAR', ['float', 1.1, '1.1'], ['string', 'x', 'x']],
  time_text: ['VARCHAR', [temporal('MicroTime', 'int64'), 10_000_000, '00:00:10'], ['string', 'x', 'x']],
  double_decimal: ['DOUBLE', ['double', 1.25, '1.25'], [decimal(10, 2), unscaledBytes(110), '1.1']],
  decimal_double: ['DOUBLE', [decimal(10, 2), unscaledBytes(110), '1.1'], ['double', 1e300, '1e+300']],
  bigint_double: ['VARCHAR', ['int64', 2n ** 62n, '4611686018427387904'], ['double', 1 / 300, '0.0033333333333333335']],
  int_null: ['INTEGER', ['int32', 1, '1'], ['string', null, null]],
}
const ofStep = (step, part) =>
  Object.fromEntries(Object.entries(RETYPED).map(([name, each]) => [name, each[step][part]]))
const retyped = {
  title: 'a declared type that a column cannot hold widens it, unless its value is null',
  runs: [1, 2].map((id) => [change('c', { id, ...ofStep(id, 1) }, { types: ofStep(id, 0) })]),
  select: `SELECT ${Object.keys(RETYPED).map((name) => `typeof(${name}) AS ${name}_type, ${name}`)}, _rescued FROM t ORDER BY id`,
  rows: [1, 2].map((id) => [...Object.values(RETYPED).flatMap((each) => [each[0], each[id][2]]), null]),
}

const undeclared = (title, type, ...steps) => ({
  title,
  runs: steps.map(([text], id) => [change('c', { id, v: new Raw(text) })]),
  select: VALUES,
  rows: steps.map(([text, shown = text]) => [type, shown, null]),
})

function keyed(type, id, n) {
  const types = { id: type, n: 'int32' }
  return {
    key: toJson({ schema: struct({ id: type }), payload: { id } }),
    value: toJson({ schema: envelopeSchema(types), payload: envelope('u', { id, n }) }),
  }
}
const KEYS = 'SELECT id, n FROM t ORDER BY n'

onEveryDestination([
  retyped,
  {
    title: 'timestamps and doubles become the text that a database prints',
    runs: [
      [
        [0, 100],
        [1_500_000, 0.1 + 0.2],
        [10_000_001, 0.000015],
        [null, 1e20],
      ].map(([at, v], id) => change('c', { id, at, v }, { types: { at: MICROS, v: 'double' } })),
      [change('c', { id: 4, at: 'x', v: 'y' }, { types: { at: 'string', v: 'string' } })],
    ],
    select: 'SELECT "at", v FROM t ORDER BY id',
    rows: [
      ['1970-01-01 00:00:00', '100'],
      ['1970-01-01 00:00:01.5', '0.30000000000000004'],
      ['1970-01-01 00:00:10.000001', '0.000015'],
      [null, '100000000000000000000'],
      ['x', 'y'],
    ],
  },
  undeclared(
    'a fraction and a long decimal',
    'DECIMAL(38,18)',
    ['0.1', '0.100000000000000000'],
    ['12345678901234567.89', '12345678901234567.890000000000000000'],
  ),
  undeclared(
    'a fraction that no decimal holds, and a long decimal',
    'VARCHAR',
    ['0.0000012345678901234567'],
    ['12345678901234567.89'],
  ),
  undeclared(
    'a long integer and a longer fraction',
    'VARCHAR',
    ['9007199254740993'],
    ['0.5'],
    [`0.${'123456789'.repeat(4)}`],
  ),
  {
    title: 'stray text among numbers is rescued',
    isEmbeddedOnly: true,
    runs: [[change('c', { id: 1, v: 1.5 }), change('c', { id: 2, v: 'n/a' })]],
    select: VALUES,
    rows: [
      ['DOUBLE', '1.5', null],
      ['DOUBLE', null, '{"v":"n/a"}'],
    ],
  },
  {
    title: 'a key that becomes text still finds its rows',
    isEmbeddedOnly: true,
    runs: [
      [keyed('int32', 1, 1), keyed('int32', 2, 2)],
      [keyed('string', '1', 3), keyed('string', 'a', 4)],
    ],
    select: KEYS,
    rows: [
      ['2', '2'],
      ['1', '3'],
      ['a', '4'],
    ],
  },
  {
    title: '1 and 1.00 are one key, also in text',
    runs: [
      [keyed(decimal(38, 0), unscaledBytes(1), 1)],
      [keyed(decimal(38, 2), unscaledBytes(150), 2)],
      [keyed(decimal(38, 2), unscaledBytes(100), 3), keyed(decimal(50, 4), unscaledBytes(15000), 4)],
    ],
    select: KEYS,
    rows: [
      ['1', '3'],
      ['1.5', '4'],
    ],
  },
  {
    title: 'keys that differ in the seventh digit of a second stay apart',
    runs: [
      [keyed(NANOS, 1000, 1)],
      [keyed(NANOS, 1100, 2), keyed(NANOS, 1200, 3)],
      [keyed(NANOS, 1000, 4), keyed(NANOS, 1100, 5)],
    ],
    select: KEYS,
    rows: [
      ['1970-01-01 00:00:00.0000012', '3'],
      ['1970-01-01 00:00:00.000001', '4'],
      ['1970-01-01 00:00:00.0000011', '5'],
    ],
  },
  {
    title: "a table's very first key with a seventh digit is the same key after a restart",
    runs: [[keyed(NANOS, 1100, 1)], [keyed(NANOS, 1100, 2)]],
    select: KEYS,
    rows: [['1970-01-01 00:00:00.0000011', '2']],
  },
  {
    title: 'a name that changes in case keeps its column, in the key too',
    runs: [
      [
        { key: '{"ID":1}', value: toJson(envelope('c', { ID: 1, 'Due Day': 1 })) },
        { key: '{"ID":2}', value: toJson(envelope('c', { ID: 2, 'Due Day': 2 })) },
      ],
      [change('u', { id: 1, 'due day': 3.5 })],
    ],
    select: "SELECT COLUMNS('(?i)^(id|due)') FROM t ORDER BY 1",
    rows: [
      ['1', '3.5'],
      ['2', '2.0'],
    ],
  },
  {
    title: 'two such names in one record are two columns, whichever comes first',
    isEmbeddedOnly: true,
    runs: [
      [change('c', { id: 1, v: 1 })],
      [change('c', { id: 3, V: 'text', v: 3 }, { types: { V: 'string', v: 'int64' } })],
      [change('c', { id: 4, V: 'more' })],
    ],
    select: "SELECT v + 0 AS n, COLUMNS('^V_') FROM t ORDER BY id",
    rows: [
      ['1', null],
      ['3', 'text'],
      [null, 'more'],
    ],
  },
  {
    title: "infinite dates are the first and last day, in each of Debezium's spellings",
    isEmbeddedOnly: true,
    runs: [
      [
        ...[-2147472692, -622191234, -2147472691, -625821272].map((v, id) => typed(id, DATE, v)),
        ...['-5877611-06-21Z', '-5877611-06-22Z'].map((v, id) => typed(4 + id, temporal('IsoDate', 'string'), v)),
      ],
    ],
    select: 'SELECT v FROM t ORDER BY id',
    rows: [['9999-12-31'], ['9999-12-31'], ['0001-01-01'], ['0001-01-01'], ['9999-12-31'], ['0001-01-01']],
  },
  {
    title: 'nanoseconds that wrapped round are unwrapped at the edges of a day, and no others are touched',
    isEmbeddedOnly: true,
    runs: [
      [253402300799999999900n, 32503680000000000000n, -62135596800000000000n, 1767225600123456788n].map((count, id) =>
        typed(id, NANOS, BigInt.asIntN(64, count)),
      ),
    ],
    select: 'SELECT v::TIMESTAMP FROM t ORDER BY id',
    rows: [
      ['9999-12-31 23:59:59.999999'],
      ['3000-01-01 00:00:00'],
      ['0001-01-01 00:00:00'],
      ['2026-01-01 00:00:00.123456'],
    ],
  },
])
