import { DAY_MS } from '#src/core/clock.js'
// Seeded Debezium change streams with all that is awkward in them, for comparing with the model.
import {
  converter,
  decimal,
  envelope,
  envelopeSchema,
  struct,
  temporal,
  UNAVAILABLE,
  unscaledBytes,
} from './debezium.js'
import { START_MS } from './logged-event.js'
import { seeded } from './random.js'

/** The column keeps what it had. */
export const UNCHANGED = Symbol('unchanged')

/** No column can hold it; `original` is what `_rescued` should say. */
export class Misfit {
  constructor(original) {
    this.original = original
  }
}

const KEY_TYPE = { id: 'int64', region: 'string' }
const REGIONS = ['eu', 'EU', 'eu ', 'é', '']

/** What a topic in `format: 'json'` needs as its `columns` setting. */
export const DECLARED_COLUMNS = {
  n: 'bigint',
  price: 'decimal-base64(12,2)',
  ratio: 'double',
  day: 'date',
  blob: 'binary',
}

/** Over a stream `extra` appears, `n` widens and `legacy` goes. */
function rowTypeAt(stage) {
  return {
    ...KEY_TYPE,
    n: stage < 2 ? 'int32' : 'int64',
    price: decimal(stage < 2 ? 9 : 12, 2),
    ratio: 'double',
    day: temporal('Date', 'int32'),
    doc: 'string',
    blob: 'bytes',
    ...(stage < 3 && { legacy: 'string' }),
    ...(stage > 0 && { extra: 'string' }),
  }
}

/** Each column as [what is sent, what the table should show]. */
function drawRow(random, stage, op, { toast, badValues }) {
  const text = (value) => [value, value]
  const n = stage < 2 ? random.below(2000) - 1000 : 2n ** 53n + BigInt(random.below(1000))
  const [cents, days, eighths] = [random.below(2e6) - 1e6, random.below(40_000) - 10_000, random.below(1000)]
  const bytes = Buffer.from(Array.from({ length: random.below(20) }, () => random.below(256)))
  const cells = {
    n: [n, String(n)],
    price: [unscaledBytes(cents), (cents / 100).toFixed(2)],
    ratio: [eighths / 8 + 0.0625, String(eighths / 8 + 0.0625)],
    day: [days, new Date(days * DAY_MS).toISOString().slice(0, 10)],
    doc: text(`"Größe"\n東京 '${random.below(1e6)}' `.repeat(random.chance(0.02) ? 400 : random.below(3))),
    blob: [bytes, bytes.toString('hex').toUpperCase()],
    ...(stage < 3 && { legacy: text(`old ${random.below(100)}`) }),
    ...(stage > 0 && { extra: text(`new ${random.below(100)}`) }),
  }
  for (const name of Object.keys(cells)) if (random.chance(0.1)) cells[name] = [null, null]
  if (badValues && random.chance(0.05)) cells.ratio = [NaN, new Misfit('NaN')]
  if (badValues && random.chance(0.05)) cells.day = [4_759_000, new Misfit(4_759_000)]
  const share = !toast ? 0 : op === 'u' ? 0.4 : 0.05
  if (random.chance(share)) cells.doc = [UNAVAILABLE, UNCHANGED]
  if (random.chance(share)) cells.blob = [Buffer.from(UNAVAILABLE), UNCHANGED]
  const side = (index) => Object.fromEntries(Object.entries(cells).map(([name, cell]) => [name, cell[index]]))
  return { sent: side(0), shown: side(1) }
}

/**
 * Returns `records` to produce in order to a new topic, each `{ partition, offset, timestampMs, key, value, event }`,
 * where `event` is what the model reads; and `schemas` for the registry, with `format: 'avro'`.
 */
export function changeStream({ seed, count, partitions = 1, keys = 25, format = 'json-schema', ...awkward }) {
  const features = { toast: true, badValues: true, badRecords: true, schemaChanges: true, truncates: false, ...awkward }
  const random = seeded(seed)
  const { encode, schemas } = converter(format)
  const nextOffsets = Array(partitions).fill(0)
  const records = []
  const add = (partition, timestampMs, key, value, event) =>
    records.push({ partition, offset: nextOffsets[partition]++, timestampMs, key, value, event })

  for (let index = 0; index < count; index++) {
    const stage = features.schemaChanges ? Math.floor((4 * index) / count) : 0
    const keyIndex = random.below(keys)
    const keyRow = {
      id: 2n ** 53n + BigInt(Math.floor(keyIndex / REGIONS.length)),
      region: REGIONS[keyIndex % REGIONS.length],
    }
    const identity = { id: String(keyRow.id), region: keyRow.region }
    const [partition, key] = [keyIndex % partitions, encode(struct(KEY_TYPE, 'test.Key'), keyRow)]
    // The source's clock wobbles, and Kafka's runs a little behind it.
    const atMs = START_MS + index * 10 + random.below(60)
    const timestampMs = atMs + 100
    const valueOf = (op, row) => encode(envelopeSchema(rowTypeAt(stage)), envelope(op, row, { atMs }))
    const roll = random()
    if (features.badRecords && roll < 0.02) add(partition, timestampMs, key, '{"after":{"id":', { op: 'bad' })
    else if (features.truncates && roll < 0.03) add(0, timestampMs, null, valueOf('t', null), { op: 't', atMs })
    else if (roll < 0.07) add(partition, timestampMs, key, null, { op: 'tombstone', identity, atMs: timestampMs })
    else if (roll < 0.2) {
      add(partition, timestampMs, key, valueOf('d', { ...keyRow, n: 0 }), {
        op: 'd',
        identity,
        atMs,
        values: { n: '0' },
      })
      if (random.chance(0.8)) add(partition, timestampMs, key, null, { op: 'tombstone', identity, atMs: timestampMs })
    } else {
      const op = random.pick(['c', 'r', 'u', 'u', 'u'])
      const { sent, shown } = drawRow(random, stage, op, features)
      add(partition, timestampMs, key, valueOf(op, { ...keyRow, ...sent }), { op, identity, atMs, values: shown })
    }
  }
  return { records, schemas }
}
