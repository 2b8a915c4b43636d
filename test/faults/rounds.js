// What each round of a soak loads, where to, and under which faults. A round's seed decides all of it.
import { MODES } from '#src/core/table.js'
import { BROKER_FAULTS, LEADER_FAULTS } from './broker-faults.js'
import { DEBEZIUM_FAULTS } from './database-traffic.js'
import { everyFault, everyLakehouseFault, inDrawnOrder, SERVICE_FAULTS } from './faults.js'
import { shapedTraffic } from './shaped-traffic.js'

const INSTANCE_FAULTS = ['an instance joins', 'kill one of several', 'an instance leaves']
const COMMIT_FAULTS = {
  warehouse: ['kill before COMMIT', 'kill after COMMIT', 'lost COMMIT reply', 'freeze with a batch staged'],
  lakehouse: [
    'kill after a Delta commit',
    'lost Delta commit',
    'lost Delta commit reply',
    'freeze with vectors written',
  ],
}

const MEANWHILE = {
  warehouse: Object.keys(SERVICE_FAULTS),
  lakehouse: ['lost Delta commit', 'lost Delta commit reply', 'paused capacity'],
}

/** A real cluster is struck only through KAFKA_FAULT_COMMAND. */
export const mayStrikeBrokers = !process.env.KAFKA_BROKERS || Boolean(process.env.KAFKA_FAULT_COMMAND)
const ifAllowed = (faults) => (mayStrikeBrokers ? Object.keys(faults) : [])

function everyFaultOn(modes, into, seed) {
  const more = ifAllowed(BROKER_FAULTS)
  const faults = into === 'warehouse' ? everyFault(seed, more) : everyLakehouseFault(seed, modes, more)
  return { title: modes.join(' '), modes, faults }
}

const someFaults = (into, seed, own) =>
  inDrawnOrder(seed, [...own, ...INSTANCE_FAULTS, ...COMMIT_FAULTS[into], ...ifAllowed(LEADER_FAULTS)])

const KINDS = [
  (into, seed) => everyFaultOn(MODES, into, seed),
  // Instances take a lone table over from each other.
  (into, seed) => everyFaultOn([MODES[(seed >> 3) % MODES.length]], into, seed),
  (into, seed) => ({
    title: `${MODES.join(' ')}, from a Debezium that repeats`,
    modes: MODES,
    faults: someFaults(into, seed, Object.keys(DEBEZIUM_FAULTS)),
  }),
  (into, seed) => ({
    title: 'a shared table and a routed topic',
    modes: [],
    faults: someFaults(into, seed, [into === 'warehouse' ? 'schema change' : 'kill while columns change']),
    makeTraffic: shapedTraffic,
  }),
]

/** For `runFaults`. Any eight seeds in a row give each kind of round in each destination. */
export function roundOf(seed) {
  const into = seed % 2 ? 'lakehouse' : 'warehouse'
  return { seed, into, meanwhile: MEANWHILE[into], ...KINDS[(seed >> 1) % KINDS.length](into, seed) }
}
