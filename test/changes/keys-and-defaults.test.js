import { MODES } from '#src/core/table.js'
import {
  change,
  decimal,
  envelope,
  envelopeSchema,
  temporal,
  toJson,
  UNAVAILABLE,
  unscaledBytes,
} from '../support/debezium.js'
import { onEveryDestination } from '../support/every-destination.js'

const LIVE = { upsert: 'TRUE', 'soft-delete': 'NOT _deleted', history: '_valid_to IS NULL' }
const KEYED_MODES = MODES.filter((mode) => mode !== 'append')
let second = 0
const later = () => ({ atMs: 1767225600000 + 1000 * ++second })

const event = (op, key, row, options) => ({
  key: toJson(key),
  value: toJson(envelope(op, row, { ...later(), ...options })),
})
const doc = (op, id, body, options) => event(op, { id }, { id, body }, options)

/** The delete, its tombstone and the create. */
function moved(from, to) {
  const time = later()
  return [
    { ...doc('d', from, null, time), headers: ['__debezium.newkey', toJson({ id: to })] },
    { key: toJson({ id: from }), value: null },
    { ...doc('c', to, UNAVAILABLE, time), headers: ['__debezium.oldkey', toJson({ id: from })] },
  ]
}

function keyChanges(mode) {
  const documents = (title, runs, rows, more) => ({
    title: `${mode}: ${title}`,
    table: { mode },
    runs,
    select: `SELECT id, body, _rescued FROM t WHERE ${LIVE[mode]} ORDER BY id`,
    rows: rows.map((row) => [...row, null]),
    ...more,
  })
  const start = [doc('c', 1, 'one'), doc('c', 2, 'two')]
  const [first, swap, second] = [moved(1, 3), moved(2, 1), moved(3, 4)]
  const [remove, , create] = moved(1, 2)
  const part = (op, variant, n, body, options) => event(op, { sku: 1, variant }, { sku: 1, variant, n, body }, options)
  return [
    documents(
      'large values follow their rows through several keys',
      [
        [...start, first[0]],
        [...first.slice(1), ...swap, ...second, doc('u', 4, UNAVAILABLE)],
      ],
      [
        ['1', 'two'],
        ['4', 'one'],
      ],
    ),
    documents(
      'a delete does not wait for a create that came before it',
      [[start[0], create], [remove]],
      [['2', 'one']],
      { isEmbeddedOnly: true },
    ),
    documents(
      'a delete waits no longer than the next change',
      [[start[0], remove], [doc('c', 1, 'again')]],
      [['1', 'again']],
      { isEmbeddedOnly: true },
    ),
    documents(
      'one update that changes the key removes the old row',
      [start, [doc('u', 3, UNAVAILABLE, { before: { id: 1 } })]],
      [
        ['2', 'two'],
        ['3', 'one'],
      ],
      { isEmbeddedOnly: true },
    ),
    {
      title: `${mode}: a null in part of a key is a value`,
      table: { mode },
      runs: [
        [part('c', null, 1, 'kept'), part('c', '', 2, 'a'), part('c', 'x', 3, 'b')],
        [part('u', null, 4, UNAVAILABLE), part('d', 'x')],
      ],
      select: `SELECT variant, n, body FROM t WHERE ${LIVE[mode]} ORDER BY n`,
      rows: [
        ['', '2', 'a'],
        [null, '4', 'kept'],
      ],
    },
  ]
}

const required = (type, value) => ({ ...(typeof type === 'string' ? { type } : type), optional: false, default: value })
const DEFAULTS = {
  text: [required('string', "it's"), 'x', "it's"],
  flag: [required('boolean', false), true, 'false'],
  big: [required('int64', 2n ** 63n - 1n), 1, '9223372036854775807'],
  price: [required(decimal(5, 2), unscaledBytes(150)), unscaledBytes(1), '1.50'],
  bytes: [required('bytes', Buffer.from('ab')), Buffer.from('x'), 'ab'],
  until: [required(temporal('Date', 'int32'), -2147472692), 1, '9999-12-31'],
  made: [required(temporal('MicroTimestamp', 'int64'), 0), 1, null],
  token: [required('string', '00000000-0000-0000-0000-000000000000'), 'x', null],
  optional: [{ type: 'int32', default: 7 }, 1, null],
}
const pick = (index) => Object.fromEntries(Object.entries(DEFAULTS).map(([name, each]) => [name, each[index]]))
const withV = (id) => change('c', { id, v: 1 }, { types: { v: 'int32' }, ...later() })
const withW = (op, id, types = {}) =>
  change(
    op,
    { id, ...(types.v && { v: 1 }), w: 'own' },
    { types: { ...types, w: required('string', 'new') }, ...later() },
  )
const W = 'SELECT id, w FROM t ORDER BY id'

const sqlServer = (id, v) => ({
  key: toJson({ id }),
  value: toJson({
    schema: envelopeSchema({ id: 'int64', v: temporal('NanoTimestamp', 'int64') }),
    payload: { ...envelope('c', { id, v }), source: { connector: 'sqlserver', ts_ms: 1 } },
  }),
})

const line = (op, row, options) => ({
  key: toJson({ id: row.id }),
  value: toJson(envelope(op, row, { ...later(), ...options })),
})

onEveryDestination([
  ...KEYED_MODES.flatMap((mode) =>
    keyChanges(mode).filter(({ isEmbeddedOnly }) => !isEmbeddedOnly || mode === 'history'),
  ),
  {
    title: 'an unchanged value is taken from before, unless Debezium invented that',
    isEmbeddedOnly: true,
    runs: [
      [
        doc('u', 1, UNAVAILABLE, { before: { id: 1, body: 'old' } }),
        doc('c', 2, 'two'),
        doc('u', 2, UNAVAILABLE, { before: { id: 2, body: '' } }),
      ],
    ],
    select: 'SELECT body FROM t ORDER BY id',
    rows: [['old'], ['two']],
  },
  {
    title: 'a Kafka key that is not what the row says is no change of key',
    isEmbeddedOnly: true,
    runs: [
      [
        event('c', { id: 1 }, { id: 9 }),
        event('c', { id: 2 }, { id: 1 }),
        event('u', { id: 2 }, { id: 1 }, { before: { id: 1 } }),
      ],
    ],
    select: 'SELECT id FROM t ORDER BY id',
    rows: [['1'], ['2']],
  },
  {
    title: 'a configured key may be null in part, in updates and deletes too',
    isEmbeddedOnly: true,
    table: { key: ['sku', 'variant'] },
    runs: [
      [line('c', { id: 1, sku: 1, variant: null }), line('c', { id: 2, sku: 2, variant: null })],
      [
        line('u', { id: 1, sku: 1, variant: 'x' }, { before: { id: 1, sku: 1, variant: null } }),
        line('d', { id: 2, sku: 2, variant: null }),
      ],
    ],
    select: 'SELECT sku, variant FROM t',
    rows: [['1', 'x']],
  },
  {
    title: 'a hashed key is followed too, and a default is hashed',
    isEmbeddedOnly: true,
    table: { hash: ['id', 'w*'] },
    runs: [
      [doc('c', 1, 'one')],
      moved(1, 2),
      [3, 4].map((id) =>
        change(
          'c',
          { id, body: 'b', ...(id > 3 && { w: 'new' }) },
          { types: { body: 'string', ...(id > 3 && { w: required('string', 'new') }) }, ...later() },
        ),
      ),
    ],
    select: "SELECT count(DISTINCT w), count(w), min(length(w)), count(*) FILTER (body = 'one') FROM t",
    rows: [['1', '3', '64', '1']],
  },
  {
    title: 'a new required column gives earlier rows its default, unless that stands for an expression',
    runs: [[withV(1)], [change('c', { id: 2, v: 1, ...pick(1) }, { types: { v: 'int32', ...pick(0) }, ...later() })]],
    select: `SELECT ${Object.keys(DEFAULTS)} FROM t WHERE id = 1`,
    rows: [Object.values(pick(2))],
  },
  {
    title: 'a default comes with a delete too, and not to rows from after its column was dropped',
    isEmbeddedOnly: true,
    runs: [
      [withV(1), withV(2)],
      [withW('d', 2, { v: 'int32' }), withV(3)],
    ],
    select: W,
    rows: [
      ['1', 'new'],
      ['3', null],
    ],
  },
  {
    title: 'a column that may be a renamed one gets no default',
    isEmbeddedOnly: true,
    runs: [[withV(1)], [withW('c', 2)]],
    select: W,
    rows: [
      ['1', null],
      ['2', 'own'],
    ],
  },
  {
    title: 'a column that was dropped earlier does not make a new one a rename',
    isEmbeddedOnly: true,
    runs: [[withV(1), change('c', { id: 2 }, { types: {}, ...later() })], [withW('c', 3)]],
    select: W,
    rows: [
      ['1', 'new'],
      ['2', 'new'],
      ['3', 'own'],
    ],
  },
  {
    title: "SQL Server's nanoseconds are unwrapped at any time of day",
    isEmbeddedOnly: true,
    runs: [[sqlServer(1, BigInt.asIntN(64, 32503716610123456700n))]],
    select: 'SELECT v FROM t',
    rows: [['3000-01-01 10:10:10.123456']],
  },
])
