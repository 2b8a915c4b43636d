// However records arrive, batches are cut and the connector restarts, each of the database's changes is taken once.
import assert from 'node:assert/strict'
import { test } from 'node:test'
import { tableSettings } from '#src/config/table-settings.js'
import { advance, firstCheckpoint } from '#src/core/checkpoint.js'
import { Batcher } from '#src/pipeline/batcher.js'
import { servicesIn } from '../support/in-process.js'
import { event, START_MS } from '../support/logged-event.js'
import { seeded } from '../support/random.js'
import { POSITIONS, SimulatedDebezium } from '../support/simulated-debezium.js'
import { SourceDatabase } from '../support/source-database.js'
import { runOf } from '../support/topic-in-memory.js'

const SEEDS = Number(process.env.MODEL_SEEDS ?? 1) * 12

function play(random, keyed, connector) {
  const database = new SourceDatabase(random, { keyed, keys: 12, truncates: false })
  const debezium = new SimulatedDebezium(database, random, { connector, keyed, partitions: 2 })
  const mishaps = [
    () => debezium.crash(),
    () => debezium.crash({ loses: true }),
    () => debezium.crash({ repartitions: true }),
    () => debezium.repartition(),
    () => debezium.failOver(),
    () => debezium.stepClock(),
  ]
  while (mishaps.length) {
    for (let left = random.below(4); left > 0; left--) debezium.stream()
    mishaps.splice(random.below(mishaps.length), 1)[0]()
  }
  debezium.stream()
  return { changes: database.transactions.flat(2), debezium }
}

/** Returns the records that were applied, those that were left for a replay, and how often the topic was read again. */
async function load(random, mode, { records, partitions: count }, { isAllThere } = {}) {
  const settings = tableSettings(servicesIn('/nowhere', { tables: { t: { mode } } }).connector, 't')
  const partitions = [...Array(count).keys()]
  const logs = partitions.map(() => [])
  let looks = 0
  const log = {
    ranges: async () => (looks++, logs.map(({ length }, partition) => ({ partition, start: 0, end: length }))),
    offsetAt: async (_, partition, timeMs) => logs[partition].filter(({ timestampMs }) => timestampMs < timeMs).length,
    async *scan(_, partition, from, until) {
      if (from < until) yield runOf(logs[partition].slice(0, until), from, partition)
    },
  }
  const [state, taken] = [{}, { change: [], 'dead-letter': [] }]
  const onRecord = (partition, offset, { kind, refoldsSinceMs = Infinity }) => {
    taken[kind]?.push(logs[partition][offset])
    const isRefolded = ({ timestampMs }) =>
      timestampMs >= refoldsSinceMs && timestampMs <= logs[partition][offset].timestampMs
    if (refoldsSinceMs < Infinity) taken['dead-letter'].push(...records.filter(isRefolded))
  }
  const options = { maxBytes: Infinity, maxDeadLettersInARow: 3, onRecord }
  const start = () => new Batcher({ name: 't', partitions, named: true, log }, { settings, state }, undefined, options)
  async function commit(batch) {
    if (!batch) return
    const previous = state.checkpoint ?? firstCheckpoint({})
    const owner = { connector: 'c', input: 't', mode, key: batch.key }
    state.checkpoint = JSON.parse(JSON.stringify(advance(previous, owner, batch.spans, 0)))
    if (batch.columns.length > (state.columns?.length ?? 0)) state.columns = batch.columns
  }

  let [batcher, sent, slow] = [start(), 0, -1]
  while (logs.flat().length < records.length) {
    sent += isAllThere ? Infinity : random.pick([1, 2, 5, 30])
    if (!isAllThere && random.chance(0.2)) slow = random.below(2 * count)
    const spans = partitions.map((partition) => {
      const from = logs[partition].length
      if (partition !== slow) logs[partition] = records.slice(0, sent).filter((each) => each.partition === partition)
      return { partition, from, until: logs[partition].length }
    })
    for await (const batch of batcher.readSpans(spans)) await commit(batch)
    await commit(await batcher.flush())
    if (random.chance(0.3)) batcher = start()
    else for (const queue of batcher.order.queues) queue.sawEnd(Infinity, 0, 0)
  }
  const changesOf = (some) =>
    some.flatMap(({ value }) => {
      const { op, before, after } = JSON.parse(value) ?? {}
      return op ? { op, id: (before ?? after).id, ...(after && { v: after.v }) } : []
    })
  assert.ok(!taken.change.some(({ value }) => value === null), 'a tombstone was applied')
  return { applied: changesOf(taken.change), late: changesOf(taken['dead-letter']), looks }
}

const lines = (changes) => changes.map(({ op, id, v }) => `${id} ${op} ${v}`)

for (const mode of ['history', 'append']) {
  for (const connector of Object.keys(POSITIONS)) {
    test(`${mode}, ${connector}: each change is taken once and in its turn, though partitions come late`, async () => {
      for (let seed = 1; seed <= SEEDS; seed++) {
        const random = seeded(seed)
        const { changes, debezium } = play(random, mode !== 'append', connector)
        const { applied, late } = await load(random, mode, debezium)
        const lateKeys = new Set(late.map(({ id }) => id))
        const ofOtherKeys = (some) => lines(some.filter(({ id }) => !lateKeys.has(id)).sort((a, b) => a.id - b.id))
        const [found, expected] = [ofOtherKeys(applied), ofOtherKeys(changes)]
        if (mode === 'append') assert.deepEqual(found.sort(), expected.sort(), `seed ${seed}`)
        else assert.deepEqual(found, expected, `seed ${seed}`)
      }
    })
  }
}

test('partitions whose timestamps are out of step cause no second look at the topic', async () => {
  for (const lagMs of [(n) => n, () => 0]) {
    // A producer stamps each send of 100 records two partitions at a time.
    const records = Array.from({ length: 300 }, (_, n) => {
      const sent = event('c', n, 'a', n + 1, {
        partition: n % 6,
        ts_ms: START_MS + 20 * n,
        sent: (20 * n + 30 * lagMs(n)) / 1000,
      })
      return { ...sent, timestampMs: START_MS + 60_000 + 10 * Math.floor(n / 100) + ((n % 6) >> 1) }
    })
    const { applied, looks } = await load(seeded(1), 'upsert', { records, partitions: 6 }, { isAllThere: true })
    assert.deepEqual([applied.length, looks], [300, 0])
  }
})
