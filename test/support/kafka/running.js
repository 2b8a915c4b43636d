import { run } from '#src/operations/run/run.js'
import { connectorStatus } from '#src/operations/status/status.js'
import { eventually } from '../cli.js'
import { change } from '../debezium.js'
import { servicesIn, sqlIn } from '../in-process.js'
import { scratch } from '../scratch.js'
import { encodeBatch } from './batches.js'
import { KafkaStandIn } from './stand-in.js'

/** Settings that make a connector notice things quickly. */
export const BRISK = { refreshEvery: '100ms' }

/** Inserts of the ids `from` up to but not including `until`. */
export const inserts = (from, until, row) =>
  Array.from({ length: until - from }, (_, index) => change('c', { id: from + index, ...row }))

/** Topic `t` on a stand-in of its own, for table `dbo.t`. `count` has the requests by name, and what was fetched. */
export async function topicOnStandIn(t, { partitions = 1, topicSettings, ...options } = {}) {
  const standIn = await KafkaStandIn.start(options)
  t.after(() => standIn.stop())
  standIn.createTopic('t', partitions, topicSettings)
  const count = { Metadata: 0, OffsetForLeaderEpoch: 0, fetchedBytes: 0, fetchedOffsets: [], nodeIds: [] }
  standIn.on('request', ({ name, request, nodeId }) => {
    count[name] = (count[name] ?? 0) + 1
    count.nodeIds.push(nodeId)
    if (name === 'Fetch') count.fetchedOffsets.push(request.topics[0].partitions[0].offset)
  })
  standIn.on('response', ({ name, bytes }) => (count.fetchedBytes += name === 'Fetch' ? bytes : 0))
  return {
    standIn,
    count,
    log: standIn.topics.get('t')[0],
    add: (from, until, row, partition = 0) =>
      standIn.topics.get('t')[partition].append(encodeBatch(inserts(from, until, row))),
    folder: scratch(),
    settings: { name: 'shop', source: { type: 'kafka', brokers: standIn.brokers, topics: ['t'], ...BRISK } },
  }
}

export async function countRows(folder, table = 't') {
  const [[exists]] = await sqlIn(folder, `SELECT count(*) FROM duckdb_tables() WHERE table_name = '${table}'`)
  return Number(exists) && Number((await sqlIn(folder, `SELECT count(*) FROM dbo."${table}"`))[0][0])
}

/** What `status` says of the first table. */
export async function statusOf(folder, settings) {
  const services = servicesIn(folder, settings)
  return services.withDestination(async (destination) => (await connectorStatus(services, destination)).tables[0])
}

/**
 * Runs a connector in this process until it ends or the test does. `seen` collects its events by name, and its
 * `warnings`; `prepare` may change its services first, and a `gate` holds its loads.
 */
export function startConnector(
  t,
  folder,
  settings,
  { once: isOnce = false, gate, prepare = gate?.prepare, context } = {},
) {
  const stopper = new AbortController()
  const seen = { warnings: [], loaded: [], stopped: [], retrying: [], recovered: [], rebalanced: [], logRange: [] }
  const log = { debug() {}, info() {}, warn: (_, message) => seen.warnings.push(message), error() {} }
  const batch = { every: '100ms', ...settings.batch }
  const services = servicesIn(folder, { ...settings, batch }, { log, signal: stopper.signal, ...context })
  for (const name of Object.keys(seen)) services.context.events.on(name, (event) => seen[name].push(event))
  prepare?.(services)
  const done = run(services, { once: isOnce })
  const stop = () => (stopper.abort(), done)
  t.after(() => {
    gate?.open()
    return stop().catch(() => {})
  })
  /** Fails at once if the connector does. */
  const until = (what, probe) => {
    const waiting = eventually(what, async () => stopper.signal.aborted || probe())
    return Promise.race([waiting, done.then(() => waiting)])
  }
  const applied = (table) =>
    seen.loaded.reduce((sum, each) => sum + (each.table === (table ?? each.table) ? each.tally.applied : 0), 0)
  const hasApplied = (count, table) => until(`${count} records`, () => applied(table) >= count)
  return { seen, events: services.context.events, done, stop, until, applied, hasApplied }
}

/** Holds the loads of one table, or of all, while `isShut`, as a slow warehouse would. */
export function loadGate(table) {
  const waiting = []
  const gate = {
    isShut: true,
    held: 0,
    open() {
      gate.isShut = false
      for (const resume of waiting.splice(0)) resume()
    },
    prepare(services) {
      const destinationOf = services.destination.bind(services)
      services.destination = async () => {
        const destination = await destinationOf()
        const storeOf = destination.table.bind(destination)
        destination.table = (settings) => hold(storeOf(settings), settings.table.name)
        return destination
      }
    },
  }
  function hold(store, name) {
    const stage = store.stage.bind(store)
    store.stage = async (...load) => {
      if (gate.isShut && name === (table ?? name)) {
        gate.held++
        await new Promise((resume) => waiting.push(resume))
      }
      return stage(...load)
    }
    return store
  }
  return gate
}
