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

function play(seed, mode, connector) {
  const random = seeded(seed)
  const keyed = mode !== 'append'
  const database = new SourceDatabase(random, { keyed })
  const options = { connector, keyed, partitions: random.pick([1, 2, 3]), namesRuns: random.chance(0.5) }
  const debezium = new SimulatedDebezium(database, random, options)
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

async function checkAgainstDatabase(seed, mode, connector) {
  const { random, database, debezium } = play(seed, mode, connector)
  const { records, counts, hasReapplied } = debezium
  const why = `seed ${seed}`
  assert.ok(counts.repeats && counts.repartitions && counts.failovers, why)
  const it = tableUnderTest({ mode })
  for (let loaded = 0; loaded < records.length;) {
    const part = records.slice(loaded, (loaded += 1 + random.below(records.length)))
    it.settings.batch = { maxRecords: Math.ceil(part.length / random.pick([1, 3])) }
    // A file may be sorted by partition, as kcat saves a topic.
    await it.load(random.chance(0.5) ? part : part.toSorted((a, b) => b.partition - a.partition))
  }
  const found = (await it.sql(`SELECT concat_ws(' ', id, v, ${IS_LIVE[mode] ?? 'TRUE'}) FROM dbo.t`)).flat().sort()
  const counted = (lines) => lines.filter((line) => !hasReapplied || line.endsWith('true'))
  assert.deepEqual(counted(found), counted(database.expected(mode)), why)
  assert.deepEqual(findings(await it.verify()), found.length ? { equal: found.length } : {}, why)
}

for (const [index, mode] of MODES.entries()) {
  for (const [offset, connector] of Object.keys(POSITIONS).entries()) {
    test(`${mode}, ${connector}: the table equals the database through restarts, failovers and new partitions`, async () => {
      for (let seed = 1; seed <= SEEDS; seed++)
        await checkAgainstDatabase(seed * 100 + index * 10 + offset, mode, connector)
    })
  }
}
