// The table equals the database, whatever happens to Debezium on the way.
import assert from 'node:assert/strict'
import { test } from 'node:test'
import { MODES } from '#src/core/table.js'
import { seeded } from '../support/random.js'
import { findings, tableUnderTest } from '../support/recovery.js'
import { POSITIONS, SimulatedDebezium } from '../support/simulated-debezium.js'
import { SourceDatabase } from '../support/source-database.js'

const SEEDS = Number(process.env.MODEL_SEEDS ?? 1)
const IS_LIVE = { 'soft-delete': 'NOT _deleted', history: '_valid_to IS NULL' }

function play(seed, mode, connector, isFlat) {
  const random = seeded(seed)
  const keyed = mode !== 'append'
  // MongoDB has no truncates.
  const database = new SourceDatabase(random, { keyed, truncates: !isFlat && connector !== 'mongodb' })
  const options = { connector, keyed, partitions: random.pick([1, 2, 3]), namesRuns: random.chance(0.5) }
  // Nothing could place a bare tombstone among its key's changes of the same millisecond in another partition.
  const debezium = new SimulatedDebezium(database, random, { ...options, pausesToRepartition: isFlat })
  const mishaps = [
    () => debezium.crash(),
    () => debezium.crash({ loses: true }),
    () => debezium.crash({ loses: random.chance(0.5), repartitions: true }),
    () => debezium.repartition(),
    () => debezium.failOver(),
    () => debezium.stepClock(),
    ...(keyed ? [() => debezium.snapshot()] : []),
  ]
  while (mishaps.length) {
    for (let left = random.below(5); left > 0; left--) debezium.stream()
    mishaps.splice(random.below(mishaps.length), 1)[0]()
  }
  debezium.stream()
  return { random, database, debezium }
}

/** Splits the records into what each run finds. */
function partsOf(random, records) {
  const parts = []
  for (let loaded = 0; loaded < records.length;)
    parts.push(records.slice(loaded, (loaded += 1 + random.below(records.length))))
  return parts
}

/** At each run's end, one partition still lacks what Debezium sent it since its last restart. */
function delayed(random, parts) {
  for (const [index, part] of parts.slice(0, -1).entries()) {
    const { partition } = random.pick(part)
    const isLate = (record) => record.partition === partition && record.timestampMs > part.at(-1).timestampMs - 1000
    parts[index + 1].unshift(...part.filter(isLate))
    parts[index] = part.filter((record) => !isLate(record))
  }
  return parts
}

/** As `ExtractNewRecordState` leaves a record, with the source's fields added to the row or to the headers. */
function flattened(record, { inHeaders, rewrites }) {
  if (record.value === null) return []
  const { before, after, source, op, ts_ms } = JSON.parse(record.value)
  const added = Object.fromEntries(Object.entries(source).map(([name, value]) => [`__source_${name}`, value]))
  const row = { ...(after ?? before), ...(rewrites && { __deleted: String(op === 'd') }), __ts_ms: ts_ms }
  const texts = Object.entries({ ...added, __op: op }).map(([name, value]) => [name, String(value)])
  const value = op === 'd' && !rewrites ? null : JSON.stringify(inHeaders ? row : { ...row, ...added, __op: op })
  return { ...record, value, headers: { ...record.headers, ...(inHeaders && Object.fromEntries(texts)) } }
}

async function checkAgainstDatabase(seed, mode, connector, { isLate, flattening } = {}) {
  const { random, database, debezium } = play(seed, mode, connector, Boolean(flattening))
  const { counts } = debezium
  const records = flattening ? debezium.records.flatMap((record) => flattened(record, flattening)) : debezium.records
  const why = `seed ${seed}`
  assert.ok(counts.repeats && counts.repartitions && counts.failovers, why)
  const it = tableUnderTest({ mode })
  const parts = partsOf(random, records)
  for (const part of isLate ? delayed(random, parts) : parts) {
    it.settings.batch = { maxRecords: Math.ceil(part.length / random.pick([1, 3])) || 1 }
    // A file may be sorted by partition, as kcat saves a topic.
    await it.load(random.chance(0.5) ? part : part.toSorted((a, b) => b.partition - a.partition))
  }
  const found = (await it.sql(`SELECT concat_ws(' ', id, v, ${IS_LIVE[mode] ?? 'TRUE'}) FROM dbo.t`)).flat().sort()
  assert.deepEqual(found, database.expected(mode), why)
  const verified = findings(await it.verify())
  // Of equal rows that Debezium sent twice, another may have come first than verify takes.
  if (isLate && mode === 'append') assert.equal(verified.missing, verified.extra, why)
  else assert.deepEqual(verified, { equal: found.length }, why)
}

for (const [index, mode] of MODES.entries()) {
  for (const [offset, connector] of Object.keys(POSITIONS).entries()) {
    test(`${mode}, ${connector}: the table equals the database through restarts, failovers and new partitions`, async () => {
      for (let seed = 1; seed <= SEEDS; seed++)
        await checkAgainstDatabase(seed * 100 + index * 10 + offset, mode, connector)
    })
  }
}

const VARIANTS = [
  ...MODES.map((mode) => [mode, 'when partitions come late', { isLate: true }]),
  ['history', 'from flattened events', { flattening: { rewrites: true } }],
  ['append', 'from flattened events', { flattening: {} }],
  ['history', 'from flattened events with their positions in headers', { flattening: { inHeaders: true } }],
  ...['upsert', 'history'].map((mode) => [
    mode,
    'from flattened events whose deletes are bare tombstones',
    { flattening: {} },
  ]),
]

for (const [index, [mode, how, options]] of VARIANTS.entries()) {
  test(`${mode}: the table equals the database ${how}`, async () => {
    const connectors = Object.keys(POSITIONS)
    for (let seed = 1; seed <= SEEDS; seed++)
      await checkAgainstDatabase(seed * 100 + 50 + index, mode, connectors[(seed + index) % connectors.length], options)
  })
}
