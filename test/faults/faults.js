// Each fault resolves only once it has been seen to fire.
import assert from 'node:assert/strict'
import { exec } from 'node:child_process'
import { once } from 'node:events'
import { connect } from 'node:net'
import { promisify } from 'node:util'
import { deltaAt } from '../support/lakehouse.js'
import { seeded } from '../support/random.js'

const MOST_INSTANCES = 3

const sql = (when, kind, text = /^/) => ({ service: 'sql', when, kind, text })
const lake = (when, text) => ({ service: 'onelake', when, text })
const upload = (when) => ({ ...lake(when, /load_date=/), kind: 'flush' })

/** A second fault at one step might find its process dead already. */
const struckSteps = new WeakSet()

/** Gives `outcome` to the next such step, and waits until that is done. */
async function strike(rig, match, outcome) {
  let [isArmed, struck] = [true, undefined]
  const remove = rig.fabric.faults.hook((step) => {
    const { text = /^/, ...fields } = match
    if (!isArmed || struckSteps.has(step) || !text.test(step.text)) return undefined
    if (Object.entries(fields).some(([field, value]) => step[field] !== value)) return undefined
    isArmed = false
    struckSteps.add(step)
    return (struck = Promise.resolve(typeof outcome === 'function' ? outcome(step) : outcome))
  })
  await rig.until(`the step ${match.when} ${match.kind ?? match.text}`, () => !isArmed).finally(remove)
  await struck
}

/** A step does not say whose it is, so every instance dies at it. With `drop`, the step dies too. */
const killAt = (match, outcome, provoke) => async (rig) => {
  await Promise.all([strike(rig, match, () => rig.instances.kill().then(() => outcome)), provoke?.(rig)])
  rig.instances.start()
}

const badRecord = ({ traffic }) => traffic.sendBadRecord()

/** The owners come back only after a successor has loaded all their tables, which takes their eviction. */
const freezeAt = (match) => async (rig) => {
  const frozen = rig.instances.live
  const signal = (name) => frozen.forEach(({ child }) => assert.ok(child.kill(name)))
  await strike(rig, match, () => signal('SIGSTOP'))
  const successor = rig.instances.start()
  await rig.untilLoaded([successor])
  signal('SIGCONT')
  while (rig.instances.live.length > MOST_INSTANCES) await leave(rig)
}

async function join(rig) {
  if (rig.instances.live.length >= MOST_INSTANCES) await leave(rig)
  const joiner = rig.instances.start()
  // A topic is never split, so one that finds no table left stands by.
  const standsBy = () => joiner.lines.some(({ msg }) => msg === 'This instance reads 0 of the topics')
  await rig.until('the instance that joined to load or stand by', () => joiner.loads.length || standsBy())
}

async function withCompany(rig) {
  if (rig.instances.live.length < 2) await join(rig)
  const loaders = () => rig.instances.live.filter(({ loads }) => loads.length)
  await rig.until('a load', () => loaders().length)
  return rig.random.pick(loaders())
}

async function leave(rig) {
  await (await withCompany(rig)).stop()
}

async function restartBroker({ kafka, traffic, until }) {
  const [host, port] = kafka.brokers[0].split(':')
  const witness = connect(Number(port), host).on('error', () => {})
  await once(witness.resume(), 'connect')
  await traffic.whilePaused(() => kafka.standIn?.restart() ?? promisify(exec)(process.env.KAFKA_RESTART_COMMAND))
  await until('the broker to cut its connections', () => witness.destroyed)
}

async function registryOutage({ instances, registry: { state }, until }) {
  const refused = state.refused
  state.status = 503
  // Only a new process has to ask for schemas.
  await instances.kill()
  instances.start()
  await until('the registry to refuse twice', () => state.refused >= refused + 2)
  state.status = undefined
}

/** First a column is added, then two are widened; the instances die halfway through each. */
function changeSchema(rig) {
  // ALTER COLUMN is one step, and so has no halfway.
  rig.fabric.faults.altersColumns = false
  const step =
    rig.traffic.stage === 0 ? sql('after', 'add column', /\[extra\]/) : sql('after', 'drop column', /\[(n|price)\]/)
  return killAt(step, undefined, ({ traffic }) => traffic.stage++)(rig)
}

const capacity = (state, code) => async (rig) => {
  const refusals = () => rig.instances.lines.filter((line) => line.code === code).length
  const before = refusals()
  rig.fabric.faults.capacity = state
  await rig.until(`a refusal with ${code}`, () => refusals() > before)
  rig.fabric.faults.capacity = 'active'
}

async function expireTokens(rig) {
  const { entra } = rig.fabric
  let refusals = 0
  entra.verdictOn = (...args) => {
    const verdict = Object.getPrototypeOf(entra).verdictOn.apply(entra, args)
    if (verdict === 'expired') refusals++
    return verdict
  }
  // In mid-load, so that the token is in use.
  while (!refusals) await strike(rig, sql('after', 'copy'), () => entra.expireTokens())
}

const fail = (match, outcome) => (rig) => strike(rig, match, outcome)
const CONFLICT = { number: 24556, message: 'Snapshot isolation transaction aborted due to update conflict.' }

/** These come one after another. */
export const PROCESS_FAULTS = {
  'kill after storing dead letters': killAt({ ...lake('after', /dead-letters/), kind: 'rename' }, undefined, badRecord),
  'kill during the upload': killAt(upload('before'), 'drop'),
  'kill before COPY INTO': killAt(sql('before', 'copy'), 'drop'),
  'kill after COPY INTO': killAt(sql('after', 'copy')),
  'kill after moving the checkpoint': killAt(sql('after', 'update', /checkpoint_/)),
  'kill before COMMIT': killAt(sql('before', 'commit'), 'drop'),
  'kill after COMMIT': killAt(sql('after', 'commit')),
  'kill before confirming dead letters': killAt(lake('before', /dead-letters.*\.committed/), 'drop', badRecord),
  'kill before telling Kafka': killAt(sql('before', 'drop table')),
  'kill one of several': async (rig) => rig.instances.kill([await withCompany(rig)]),
  'freeze with a batch staged': freezeAt(sql('after', 'copy')),
  'freeze inside the transaction': freezeAt(sql('after', 'update', /checkpoint_/)),
  'an instance joins': join,
  'an instance leaves': leave,
  'broker restart': restartBroker,
  'registry outage': registryOutage,
  'schema change': changeSchema,
}

const deltaCommit = (when) => ({ ...lake(when, /_delta_log\/\d+\.json$/), kind: 'PUT' })
const vectorUpload = { ...lake('after', /deletion_vector_/), kind: 'rename' }

/** Another engine merges a table's files just before a load commits to it, so the load's vectors are for files that are gone. */
async function rivalOptimize(rig) {
  const optimize = async ({ text }) => {
    const writer = deltaAt(rig.fabric.lakehouse.folder, /Tables\/[^/]+\/[^/]+/.exec(text)[0])
    const snapshot = await writer.log.snapshot()
    const actions = await writer.rewrite(snapshot, [...snapshot.files.values()], { dataChange: false })
    return writer.commit(snapshot.version + 1, { operation: 'OPTIMIZE' }, actions)
  }
  for (let hasWon = false; !hasWon;)
    await strike(rig, vectorUpload, async (step) => void (hasWon = await optimize(step)))
}

/** In a lakehouse, in turn with the process faults. */
export const DELTA_FAULTS = {
  'kill after writing vectors': killAt(vectorUpload),
  'kill after a Delta commit': killAt(deltaCommit('after')),
  'freeze with vectors written': freezeAt(vectorUpload),
  'lost Delta commit': fail(deltaCommit('before'), 'drop'),
  'lost Delta commit reply': fail(deltaCommit('after'), 'drop'),
  "another engine's OPTIMIZE": rivalOptimize,
  'kill while columns change': killAt(deltaCommit('after'), undefined, ({ traffic }) => traffic.stage++),
}

/** These come one after another too, while the others go on. */
export const SERVICE_FAULTS = {
  'lost COMMIT reply': fail(sql('after', 'commit'), 'drop'),
  'lost COMMIT': fail(sql('before', 'commit'), 'drop'),
  'write conflict': fail(sql('before', 'commit'), CONFLICT),
  'paused capacity': capacity('paused', 'CAPACITY_PAUSED'),
  'throttled capacity': capacity('throttled', 'CAPACITY_THROTTLED'),
  'expired tokens': expireTokens,
  'failed upload': fail(upload('before'), { status: 500, code: 'InternalError' }),
  'lost upload reply': fail(upload('after'), 'drop'),
}

/** A real broker is restarted only by KAFKA_RESTART_COMMAND. */
export function inDrawnOrder(seed, kinds) {
  const mayRestart = !process.env.KAFKA_BROKERS || process.env.KAFKA_RESTART_COMMAND
  const random = seeded(seed)
  return kinds
    .filter((kind) => mayRestart || kind !== 'broker restart')
    .map((kind) => [random(), kind])
    .sort(([a], [b]) => a - b)
    .map(([, kind]) => kind)
}

/** Every kind that a warehouse can meet, with both schema changes. `more` are further kinds to mix in. */
export function everyFault(seed, more = []) {
  // A service's faults are over sooner, so each comes twice.
  const kinds = [PROCESS_FAULTS, SERVICE_FAULTS, SERVICE_FAULTS].flatMap(Object.keys)
  return inDrawnOrder(seed, kinds.concat('schema change', more))
}

const NEED_VECTORS = ['kill after writing vectors', 'freeze with vectors written', "another engine's OPTIMIZE"]
const IN_ANY_DESTINATION = [
  'kill after storing dead letters',
  'kill before confirming dead letters',
  'kill one of several',
  'an instance joins',
  'an instance leaves',
  'broker restart',
  'registry outage',
  'paused capacity',
]

/** As `everyFault`, for a lakehouse with tables in these modes. */
export function everyLakehouseFault(seed, modes, more = []) {
  const hasVectors = modes.some((mode) => mode !== 'append')
  // They are fewer, so each comes twice.
  const own = Object.keys(DELTA_FAULTS).filter((kind) => hasVectors || !NEED_VECTORS.includes(kind))
  return inDrawnOrder(seed, [...own, ...own, ...IN_ANY_DESTINATION, ...more])
}
