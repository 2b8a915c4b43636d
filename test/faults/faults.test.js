import assert from 'node:assert/strict'
import { describe, test } from 'node:test'
import { MODES } from '#src/core/table.js'
import { BROKER_FAULTS } from './broker-faults.js'
import { DEBEZIUM_FAULTS } from './database-traffic.js'
import { DELTA_FAULTS, everyFault } from './faults.js'
import { runFaults } from './run.js'
import { shapedTraffic } from './shaped-traffic.js'

const seed = Number(process.env.FAULT_SEED ?? 1)

async function survives(context, modes, faults, into, makeTraffic) {
  const { fired, rows, reads } = await runFaults({ seed, modes, faults, into, makeTraffic })
  context.diagnostic(`seed ${seed}: ${fired.length} faults, ${rows} rows`)
  assert.deepEqual(fired.toSorted(), faults.toSorted())
  assert.ok(rows > 0 && reads > 0)
}

describe(`faults from seed ${seed}`, { concurrency: 2 }, () => {
  test('under every fault, each mode equals the model and a cursor misses nothing', (context) =>
    survives(context, MODES, everyFault(seed)))

  test('in a lakehouse too, each mode equals the model and a cursor misses nothing', (context) =>
    survives(
      context,
      MODES,
      [...Object.keys(DELTA_FAULTS), 'kill while columns change', 'paused capacity'],
      'lakehouse',
    ))

  test('when Debezium repeats and partitions are added, each mode equals the database', (context) =>
    survives(context, MODES, [...Object.keys(DEBEZIUM_FAULTS), 'kill after COMMIT', 'lost COMMIT reply']))

  test('instances that take one table from each other load each record once', (context) =>
    survives(
      context,
      ['append'],
      ['an instance joins', 'freeze with a batch staged', 'kill one of several', 'lost COMMIT reply'],
    ))

  test('topics that share a table, and the routes of one topic, each equal the model', (context) =>
    survives(
      context,
      [],
      ['an instance joins', 'freeze with a batch staged', 'kill one of several', 'lost COMMIT reply', 'schema change'],
      'warehouse',
      shapedTraffic,
    ))

  const skip = process.env.KAFKA_BROKERS && !process.env.KAFKA_FAULT_COMMAND && 'KAFKA_FAULT_COMMAND is not set'
  test('on three brokers that die, freeze, are cut off and throttle, the table equals the model', { skip }, (context) =>
    survives(context, ['append'], Object.keys(BROKER_FAULTS)),
  )

  test('without the fence, a frozen owner repeats rows and the suite says so', async () => {
    const env = { NODE_OPTIONS: `--import=${new URL('without-fence.js', import.meta.url)}` }
    const run = runFaults({
      seed,
      modes: ['append'],
      // An owner whose first attempt fails, as after a widening, may lose its topic before it tries again.
      faults: [...Array(3).fill('freeze with a batch staged'), 'an instance leaves'],
      env,
    })
    await assert.rejects(run, /dbo\.append differs from the model/)
  })
})
