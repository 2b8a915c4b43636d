// Usage: npm run soak -- [--minutes 30] [--faults 500] [--seed S]
// Runs rounds until both figures are reached. Round n has the seed S + n, and can be run again by it.
import { randomInt } from 'node:crypto'
import { parseArgs } from 'node:util'
import { formatTable } from '#src/cli/output.js'
import { formatCount } from '#src/core/wording.js'
import { everyFault } from './faults.js'
import { mayStrikeBrokers, roundOf } from './rounds.js'
import { runFaults } from './run.js'

const DEFAULTS = { minutes: 30, faults: 0, seed: randomInt(1e9) }
const options = Object.fromEntries(
  Object.entries(DEFAULTS).map(([name, value]) => [name, { type: 'string', default: `${value}` }]),
)
const { minutes, faults, seed } = Object.fromEntries(
  Object.entries(parseArgs({ options }).values).map(([name, text]) => [name, Number(text)]),
)
if (![minutes, faults, seed].every((value) => value >= 0)) {
  console.error('--minutes, --faults and --seed take numbers.')
  process.exit(2)
}

const { KAFKA_BROKERS } = process.env
console.log(
  `Seed ${seed}, on ${KAFKA_BROKERS ? `Kafka at ${KAFKA_BROKERS}` : 'the Kafka stand-in'} and the Fabric stand-in.`,
)
if (!everyFault(seed).includes('broker restart')) console.log('No broker restarts: KAFKA_RESTART_COMMAND is not set.')
if (!mayStrikeBrokers) console.log('No elections, quotas or cut-off brokers: KAFKA_FAULT_COMMAND is not set.')

const elapsedMinutes = () => performance.now() / 60_000
const total = { rounds: 0, failed: 0, faults: 0, records: 0, rows: 0 }
const byKind = new Map()
do {
  const round = roundOf(seed + total.rounds++)
  const title = () => `${elapsedMinutes().toFixed(1)} min, seed ${round.seed}, ${round.into}, ${round.title}`
  try {
    const { fired, records, rows } = await runFaults(round)
    for (const kind of fired) byKind.set(kind, (byKind.get(kind) ?? 0) + 1)
    Object.assign(total, {
      faults: total.faults + fired.length,
      records: total.records + records,
      rows: total.rows + rows,
    })
    console.log(`${title()}: ${fired.length} faults, ${records} records, ${rows} rows equal to the model`)
  } catch (error) {
    total.failed++
    console.log(`${title()}: FAILED. ${error.message}`)
  }
} while (elapsedMinutes() < minutes || (total.faults < faults && !total.failed))

console.log(
  `\n${formatTable(
    ['FAULT', 'FIRED'],
    [...byKind].sort(([a], [b]) => a.localeCompare(b)),
  )}\n`,
)
const figures = Object.entries(total).map(([name, count]) => `${formatCount(count)} ${name}`)
console.log(`${elapsedMinutes().toFixed(1)} minutes: ${figures.join(', ')}.`)
process.exit(total.failed ? 1 : 0)
