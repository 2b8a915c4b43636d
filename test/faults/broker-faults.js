// Faults of a cluster of three brokers. Each resolves only once it has been seen to fire.
import assert from 'node:assert/strict'
import { sqlIn } from '../support/in-process.js'
import { uniqueName } from '../support/kafka/cluster.js'
import { inserts, loadGate, startConnector } from '../support/kafka/running.js'
import { range } from '../support/numbers.js'
import { scratch } from '../support/scratch.js'

const topicsOf = ({ traffic }) => traffic.tables.map(({ topic }) => topic)

/** Sends to every table, and waits until all of it is loaded. */
async function loadsOn(rig) {
  await rig.traffic.sendToAll()
  await rig.untilCaughtUp()
}

/** Strikes a leader. Every table must load on while it is out. */
const withoutLeader = (how) => async (rig) => {
  const { brokers, traffic } = rig
  const topics = topicsOf(rig)
  const [{ leader }] = await brokers.partitionsOf(rig.random.pick(topics))
  await traffic.whilePaused(() => brokers.strike(how, leader, topics))
  await loadsOn(rig)
  await traffic.whilePaused(() => brokers.restore(how, leader, topics))
}

/** A backlog builds up that is larger than the quota lets through at once. */
async function quota(rig) {
  const { brokers, instances, kafka, traffic, until } = rig
  await instances.kill()
  for (let round = 0; round < 60; round++) await traffic.sendToAll()
  // 40 kB in a window, which the stand-in shortens to a second. The largest batch must fit in one.
  await brokers.quota(kafka.standIn ? 40_000 : 4000)
  const { lines } = instances.start()
  await until('a dropped fetch', () => lines.some(({ msg }) => /holds this client to a quota/.test(msg)))
  await rig.untilLoaded(instances.live)
  await brokers.quota(0)
  await loadsOn(rig)
}

/**
 * It may end in a stop, which the other tables must not share, so it has a topic and a connector of its own. With
 * `isHeld` the warehouse is down meanwhile.
 */
const uncleanElection = (isHeld) => async (rig) => {
  const { brokers, kafka, traffic, until } = rig
  const configEntries = [{ name: 'unclean.leader.election.enable', value: 'true' }]
  const topic = await kafka.createTopic({ configEntries, replicas: [0, 1] })
  const send = (from, end) =>
    kafka.produce(topic, inserts(from, end, { text: 'x'.repeat(500) }), { batchBytes: 50_000 })
  const [folder, gate, cleanUps] = [scratch(), isHeld ? loadGate() : undefined, []]
  const settings = {
    name: uniqueName(),
    source: kafka.source(topic, { refreshEvery: '200ms' }),
    batch: { maxRecords: 100 },
  }
  await send(0, 1000)
  const connector = startConnector({ after: (each) => cleanUps.push(each) }, folder, settings, {
    gate,
    context: { patienceMs: Infinity },
  })
  const hasSeenEnd = (end) => until(`offset ${end}`, () => connector.seen.logRange.at(-1)?.end === end)
  try {
    async function sendDoomed() {
      await send(1000, 2000)
      await (isHeld ? hasSeenEnd(2000) : until('the doomed records', () => connector.applied() === 2000))
    }
    await traffic.whilePaused(() => brokers.electUncleanly(topic, sendDoomed, topicsOf(rig)))
    await send(5000, 6500)
    await hasSeenEnd(2500)
    gate?.open()
    await until('a stop, or the end', () => connector.seen.stopped.length || connector.applied() >= 2500)
    const stop = (await connector.stop()).stopped.get('dbo.t')
    const ids = (await sqlIn(folder, 'SELECT id FROM dbo.t ORDER BY _offset')).flat().map(Number)
    if (stop || !isHeld) assert.match(stop.message, /cut back to offset 1000/)
    assert.deepEqual(ids, stop ? range(0, Math.max(ids.length, 1001)) : [...range(0, 1000), ...range(5000, 6500)])
  } finally {
    for (const cleanUp of cleanUps) await cleanUp()
  }
  await loadsOn(rig)
}

export const LEADER_FAULTS = {
  'leader kill': withoutLeader('kill'),
  'frozen broker': withoutLeader('freeze'),
  'cut-off broker': withoutLeader('cut'),
}

export const BROKER_FAULTS = {
  ...LEADER_FAULTS,
  quota,
  'unclean election': uncleanElection(false),
  'unclean election while the warehouse is down': uncleanElection(true),
}
