// Real processes load seeded changes through the Fabric stand-in while faults strike. Then all must equal the model.
import assert from 'node:assert/strict'
import { withResources } from '#src/operations/shared/resources.js'
import { readDeadLetters } from '#src/pipeline/dead-letters.js'
import { topicTableOf } from '#src/operations/shared/topic-table.js'
import { verifyTable } from '#src/operations/verify/verify.js'
import { eventually, writeConnector } from '../support/cli.js'
import { startFabric } from '../support/fabric/index.js'
import { servicesIn } from '../support/in-process.js'
import { BrokerControl, PATIENCE_MS } from '../support/kafka/broker-control.js'
import { startKafka, uniqueName } from '../support/kafka/cluster.js'
import { ON_ONELAKE } from '../support/lakehouse.js'
import { modelDeadLetters, tableRows } from '../support/model.js'
import { seeded } from '../support/random.js'
import { collect, findings } from '../support/recovery.js'
import { startRegistry } from '../support/registry.js'
import { scratch } from '../support/scratch.js'
import { BROKER_FAULTS } from './broker-faults.js'
import { DatabaseTraffic, DEBEZIUM_FAULTS } from './database-traffic.js'
import { DELTA_FAULTS, PROCESS_FAULTS, SERVICE_FAULTS } from './faults.js'
import { Follower } from './follower.js'
import { Instances } from './instances.js'
import { Traffic } from './traffic.js'

async function startRig({ seed, modes, env, into, faults, makeTraffic }) {
  const nodes = faults.some((kind) => kind in BROKER_FAULTS) ? 3 : 1
  const [kafka, fabric, name] = [await startKafka({ nodes }), await startFabric(), uniqueName('faults')]
  const isDatabase = faults.some((kind) => kind in DEBEZIUM_FAULTS)
  const traffic = await (makeTraffic ?? (isDatabase ? DatabaseTraffic : Traffic).create)(kafka, name, seed, modes)
  const registry = await startRegistry(traffic.schemas)
  const topics = [...new Set(traffic.tables.map(({ topic }) => topic))]
  const destination = into === 'lakehouse' ? ON_ONELAKE : fabric.settings.destination
  const settings = {
    name,
    ...fabric.access,
    destination,
    source: kafka.source(topics, { schemaRegistry: { url: registry.url }, sessionTimeout: '2s' }),
    batch: { every: '200ms', maxRecords: 40 },
    tables: traffic.settings ?? Object.fromEntries(traffic.tables.map(({ topic, mode }) => [topic, { mode }])),
    externalSources: { own: destination },
  }
  const folder = scratch()
  const instances = new Instances(writeConnector(folder, settings), { ...fabric.env, ...env })
  const ending = new AbortController()
  function until(what, probe) {
    const healthy = () => (ending.signal.throwIfAborted(), instances.checkHealth(), probe())
    return eventually(what, healthy, PATIENCE_MS)
  }
  const tablesLoadedBy = (some) => new Set(some.flatMap(({ loads }) => loads.map(({ table }) => table)))
  const services = servicesIn(folder, settings, { patienceMs: PATIENCE_MS, signal: ending.signal })
  async function untilCaughtUp(site) {
    for (const { topic, input = topic, ends } of traffic.tables) {
      const [{ loader }, goals] = [topicTableOf(site, input), [...ends]]
      await until(`the end of ${topic}`, async () => {
        const { positions = {} } = (await loader.inspect()).checkpoint ?? {}
        return goals.every((end, partition) => Number(positions[partition]?.at ?? 0) >= end)
      })
    }
  }
  return {
    kafka,
    brokers: new BrokerControl(kafka),
    untilCaughtUp: () => withResources(services, untilCaughtUp),
    fabric,
    registry,
    traffic,
    instances,
    until,
    untilLoaded: (some) =>
      until(
        'a load of every table',
        () =>
          tablesLoadedBy(some).size >=
          traffic.tables.filter(({ silentTurns }) => !silentTurns || silentTurns < 0).length,
      ),
    random: seeded(seed),
    services,
    async close(follower) {
      ending.abort()
      await Promise.allSettled([instances.kill(), traffic.stop(), follower?.stop()])
      await kafka.close()
      fabric.close()
      registry.close()
    },
  }
}

const lettersIn = ({ connector, destination }) => collect(readDeadLetters(destination.lake, connector.name))

/** Resolves when the checkpoints are at the topics' ends, and every instance has stopped cleanly. */
async function settle({ kafka, instances, services, traffic, until, untilCaughtUp }) {
  for (const { topic, ends } of traffic.tables) {
    const produced = (await kafka.admin.fetchTopicOffsets(topic)).sort((a, b) => a.partition - b.partition)
    assert.deepEqual(
      produced.map(({ high }) => Number(high)),
      ends,
      "The test's own producer lost or repeated records",
    )
  }
  await untilCaughtUp()
  await withResources(services, (site) =>
    until('late changes to take their turn', async () => !(await lettersIn(site)).some(({ isLate }) => isLate)),
  )
  // One that is still starting has no handler for the signal yet.
  await until('the instances to start', () => instances.live.every(({ lines }) => lines.length))
  await Promise.all(instances.live.map((each) => each.stop()))
  instances.checkHealth()
}

/** Returns how many rows were compared. */
async function compareWithModel({ traffic }, site) {
  const letters = await lettersIn(site)
  let count = 0
  for (const table of traffic.tables) {
    const { name, topic, input = topic, addColumns, sent } = table
    const rows = await tableRows(site.destination, { schema: 'dbo', name }, addColumns)
    traffic.check(table, rows)
    const places = letters
      .filter((letter) => letter.topic === input)
      .map(({ partition, offset }) => [partition, offset])
    assert.deepEqual(
      places.sort((a, b) => a[0] - b[0] || a[1] - b[1]),
      modelDeadLetters(sent),
    )
    assert.deepEqual(findings(await verifyTable(topicTableOf(site, input))), { equal: rows.length })
    count += rows.length
  }
  return count
}

/**
 * Strikes with the named `faults` in turn, at one table for each of `modes`, `into` a warehouse or a lakehouse. Faults
 * drawn from `meanwhile` go on striking beside them, with a load between each two.
 */
export async function runFaults({ seed, modes, faults, meanwhile = [], env, into = 'warehouse', makeTraffic }) {
  const rig = await startRig({ seed, modes, env, into, faults, makeTraffic })
  const { instances, services, traffic } = rig
  const fired = []
  const loads = () => instances.all.reduce((sum, each) => sum + each.loads.length, 0)
  async function strikeInTurn(known) {
    for (const kind of faults.filter((each) => each in known)) {
      await known[kind](rig)
      fired.push(kind)
    }
  }
  let isStriking = true
  async function strikeMeanwhile() {
    for (const random = seeded(seed); isStriking && meanwhile.length;) {
      const kind = random.pick(meanwhile)
      await (SERVICE_FAULTS[kind] ?? DELTA_FAULTS[kind])(rig)
      fired.push(kind)
      const before = loads()
      await rig.until('a load between faults', () => loads() > before)
    }
  }
  let follower
  try {
    instances.start()
    await traffic.sendToAll()
    traffic.start(loads)
    await rig.untilLoaded(instances.all)
    follower = new Follower(
      services,
      traffic.tables.filter(({ addColumns, sent }) => !addColumns && sent.length),
    )
    await Promise.all([
      strikeInTurn({ ...PROCESS_FAULTS, ...DELTA_FAULTS, ...BROKER_FAULTS, ...DEBEZIUM_FAULTS }).finally(
        () => (isStriking = false),
      ),
      strikeInTurn(SERVICE_FAULTS).then(strikeMeanwhile),
    ])
    await traffic.stop()
    for (const table of traffic.tables) table.silentTurns = 0
    await traffic.sendToAll()
    await settle(rig)
    const rows = await withResources(services, (site) => compareWithModel(rig, site))
    await follower.stop()
    await follower.check()
    return {
      fired,
      rows,
      records: traffic.tables.reduce((sum, { sent }) => sum + sent.length, 0),
      reads: follower.reads,
    }
  } catch (error) {
    throw new Error(
      `Seed ${seed}, after ${fired.filter((kind) => !meanwhile.includes(kind)).join(', ')}: ${error.message}\n${instances.describe()}`,
      {
        cause: error,
      },
    )
  } finally {
    await rig.close(follower)
  }
}
