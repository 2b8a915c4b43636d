// Seeded Debezium change streams of any shape, quick to generate.
import avro from 'avsc'
import { avroSchemaOf, decimal, framed, struct, temporal, unscaledBytes } from '../../test/support/debezium.js'
import { protobufConverter } from '../../test/support/protobuf.js'
import { seeded } from '../../test/support/random.js'

const text = (draw) => ({ type: 'string', draw })
const WORDS = 'ship the order before noon and call ahead if nobody answers at the gate'.split(' ')

/** Column kinds. `declared` is what the `columns` setting says of it in schemaless JSON. */
export const KINDS = {
  int: { type: 'int32', draw: (random) => random.below(1e6) },
  double: { type: 'double', draw: (random) => (1 + 2 * random.below(500)) / 1024 },
  boolean: { type: 'boolean', draw: (random) => random.chance(0.1) },
  label: text((random) => random.pick(['open', 'packed', 'sent', 'refunded'])),
  email: text((random) => `buyer${random.below(1e7)}@example.org`),
  prose: text((random) => `Größe "${random.below(1e7)}"\n東京の住所 `.repeat(1 + random.below(5))),
  document: text((random) =>
    Array.from({ length: 200 }, () => random.pick(WORDS) + random.below(100))
      .join(' ')
      .repeat(76),
  ),
  amount: {
    type: decimal(18, 2),
    declared: 'decimal-base64(18,2)',
    draw: (random) => unscaledBytes(random.below(1e8)),
  },
  date: { type: temporal('Date', 'int32'), declared: 'date', draw: (random) => 20_000 + random.below(300) },
  timestamp: {
    type: temporal('MicroTimestamp', 'int64'),
    declared: 'timestamp-micros',
    draw: (random) => 1767225600e6 + random.below(1e12),
  },
  zoned: {
    type: temporal('ZonedTimestamp', 'string'),
    draw: (random) => new Date(1767225600e3 + random.below(1e9)).toISOString(),
  },
}

/** Name to [kind, share of nulls]. */
export const ORDER_COLUMNS = {
  buyer: ['int'],
  state: ['label'],
  total: ['amount'],
  channel: ['label'],
  items: ['int'],
  rebate: ['double', 0.7],
  wrapped: ['boolean'],
  contact: ['email'],
  referrer: ['email', 0.5],
  due: ['date', 0.1],
  changed: ['timestamp'],
}

export const KEYS = {
  bigint: { types: { id: 'int64' }, of: (n) => ({ id: n }) },
  text: {
    types: { id: 'string' },
    of: (n) => ({
      id: `${(Math.imul(n, 0x9e3779b1) >>> 0).toString(16).padStart(8, '0')}-4b1d-4c2e-9a7f-${String(n).padStart(12, '0')}`,
    }),
  },
  composite: {
    types: { tenant: 'string', id: 'int64' },
    of: (n) => ({ tenant: `tenant-${n % 50}`, id: Math.floor(n / 50) }),
  },
}

const SOURCE = {
  version: 'string',
  connector: 'string',
  name: 'string',
  ts_ms: 'int64',
  snapshot: 'string',
  db: 'string',
  sequence: 'string',
  schema: 'string',
  table: 'string',
  txId: 'int64',
  lsn: 'int64',
  xmin: 'int64',
}

function encoderFor(format, schema, id, schemas) {
  if (format === 'json') return JSON.stringify
  const prefix = `{"schema":${JSON.stringify(schema)},"payload":`
  if (format === 'json-schema') return (payload) => `${prefix}${JSON.stringify(payload)}}`
  if (format === 'protobuf') {
    const { registered, toBuffer } = protobufConverter(schema)
    schemas[id] = registered
    return (payload) => framed(id, toBuffer(payload))
  }
  const type = avro.Type.forSchema((schemas[id] = JSON.parse(JSON.stringify(avroSchemaOf(schema)))))
  return (payload) => framed(id, type.toBuffer(payload))
}

/**
 * `records()` yields `count` changes as `{ key, value }`: `mix` gives the shares of inserts and updates, and the rest are
 * deletes, each with its tombstone. `existing` rows are taken to be there already, and `bad` is the share of broken
 * records. `table` holds the settings that the topic needs, and `rowsLeft()` counts the rows once all is read.
 */
export function workload({
  format = 'avro',
  count,
  columns = ORDER_COLUMNS,
  key = 'bigint',
  mix = [0.6, 0.35],
  existing = 0,
  bad = 0,
  seed = 1,
}) {
  const { types: keyTypes, of: keyOf } = KEYS[key]
  const fields = Object.entries(columns).map(([name, [kind, nulls = 0]]) => ({ name, nulls, ...KINDS[kind] }))
  const row = struct(
    { ...keyTypes, ...Object.fromEntries(fields.map(({ name, type }) => [name, type])) },
    'bench.Value',
  )
  const envelope = struct(
    { before: row, after: row, source: struct(SOURCE, 'bench.Source'), op: 'string', ts_ms: 'int64' },
    'bench.Envelope',
  )
  const schemas = {}
  const [encodeKey, encodeValue] = [
    encoderFor(format, struct(keyTypes, 'bench.Key'), 1, schemas),
    encoderFor(format, envelope, 2, schemas),
  ]
  const deleted = new Set()
  let last = existing

  function* records() {
    const random = seeded(seed)
    for (let index = 0; index < count; index++) {
      const [roll, old] = [random(), 1 + random.below(last)]
      if (random.chance(bad)) {
        yield { key: encodeKey(keyOf(old)), value: '{"before":null,"after":{"id' }
        continue
      }
      const op = roll < mix[0] || !last || deleted.has(old) ? 'c' : roll < mix[0] + mix[1] ? 'u' : 'd'
      const id = op === 'c' ? ++last : old
      const [identity, image] = [encodeKey(keyOf(id)), keyOf(id)]
      for (const { name, nulls, draw } of fields) {
        const value = random.chance(nulls) ? null : draw(random)
        image[name] = format.startsWith('json') && Buffer.isBuffer(value) ? value.toString('base64') : value
      }
      const [ts_ms, lsn] = [Date.now(), 5e7 + index * 120]
      const source = {
        version: '3.2.1.Final',
        connector: 'postgresql',
        name: 'store',
        ts_ms,
        snapshot: 'false',
        db: 'store',
        sequence: `["${lsn - 120}","${lsn}"]`,
        schema: 'public',
        table: 'orders',
        txId: 900 + index,
        lsn,
        xmin: null,
      }
      yield {
        key: identity,
        value: encodeValue({ before: op === 'd' ? image : null, after: op === 'd' ? null : image, source, op, ts_ms }),
      }
      if (op === 'd') yield (deleted.add(id), { key: identity, value: null })
    }
  }

  const declared = fields.filter(({ declared }) => declared).map(({ name, declared }) => [name, declared])
  return {
    records,
    schemas,
    table: format === 'json' ? { columns: Object.fromEntries(declared) } : {},
    rowsLeft: () => last - deleted.size,
  }
}
