import assert from 'node:assert/strict'
import { mkdirSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { connectorStatus } from '#src/operations/status/status.js'
import { SyncError } from '#src/core/errors.js'
import { progressOf, stillHolds } from '#src/operations/shared/stop-notes.js'
import { cli, eventually, jsonLines, startCli, writeConnector } from '../support/cli.js'
import { change } from '../support/debezium.js'
import { changeLogIn, runOnce, servicesIn, sqlIn } from '../support/in-process.js'
import { encodeBatch } from '../support/kafka/batches.js'
import { startKafka, startStandIn, uniqueName } from '../support/kafka/cluster.js'
import { scratch } from '../support/scratch.js'

const row = (id, more) => ({ ...change('c', { id }), ...more })
const broken = { key: '{"id":9}', value: '{"op' }

function project(more) {
  const folder = scratch()
  const { source, add } = changeLogIn(folder)
  const settings = { source, ...more }
  async function status(prepare) {
    const services = servicesIn(folder, settings, { patienceMs: 0 })
    const destination = await services.destination()
    prepare?.(destination)
    return (await connectorStatus(services, destination).finally(() => destination.close())).tables
  }
  return { folder, add, settings, status, file: writeConnector(folder, settings) }
}

test('status gives each table its state, lag, last load and dead letters', async () => {
  const { folder, add, settings, file } = project()
  add([row(1), broken, row(1, { topic: 'quiet' })])
  await runOnce(folder, settings)
  const timestampMs = Date.now() - 3 * 3_600_000
  add([row(2, { timestampMs }), row(3), row(4, { partition: 1 })])

  const [json, text] = await Promise.all([cli('status', file, '--json'), cli('status', file)])
  assert.deepEqual([json.code, text.code], [0, 0])
  const [quiet, { lastLoad, lagSeconds, ...behind }] = jsonLines(json.stdout)
  assert.deepEqual([quiet.state, quiet.lagRecords, quiet.lagSeconds, quiet.deadLetters], ['ok', 0, 0, 0])
  assert.deepEqual(behind, {
    table: 'dbo.t',
    input: 't',
    mode: 'upsert',
    warnings: [],
    state: 'behind',
    reason: null,
    message: null,
    lagRecords: 3,
    lagPeriods: null,
    deadLetters: 1,
    partitions: [
      { partition: 0, checkpoint: 2, end: 4, lagRecords: 2 },
      { partition: 1, checkpoint: null, end: 1, lagRecords: 1 },
    ],
  })
  assert.ok(lagSeconds >= 3 * 3600)
  assert.deepEqual(await sqlIn(folder, 'SELECT epoch_ms(_loaded_at) FROM dbo.t'), [[String(Date.parse(lastLoad))]])
  assert.match(text.stdout, /^dbo\.t +t +upsert +behind +3 +3h +\S+Z \(\w+ ago\) +1$/m)
})

test('a stop that only a run can find shows during and after it, until a run gets past it', async () => {
  const { folder, add, settings, status, file } = project({ deadLetters: { maxInARow: 2 }, batch: { maxRecords: 1 } })
  add([row(1), broken, broken])
  const running = startCli(['run', file])
  await eventually('the stop beside a run', async () => (await status())[0].reason === 'DEAD_LETTER_FLOOD')
  await eventually('the load of what came before it', () => running.output.stderr.includes('Loaded 1'))
  running.child.kill()
  await running.done
  assert.match((await cli('status', file)).stdout, /stopped \(DEAD_LETTER_FLOOD\) +2 [^]*raise deadLetters\.maxInARow/)

  await runOnce(folder, { ...settings, deadLetters: { maxInARow: 5 } })
  const [after] = await status()
  assert.deepEqual([after.state, after.deadLetters], ['ok', 2])
})

test('a stop clears when a run opens the table, though it has nothing to load', async () => {
  const { folder, add, settings, status } = project()
  add([row(1)])
  await runOnce(folder, settings)
  await runOnce(folder, { ...settings, tables: { t: { mode: 'history' } } })
  assert.equal((await status())[0].reason, 'KEY_CHANGED')
  await runOnce(folder, settings)
  assert.equal((await status())[0].state, 'ok')
})

test('a lakehouse has a status too, with its stops', async () => {
  const destination = { type: 'lakehouse', path: scratch() }
  const { folder, add, settings, status } = project({
    destination,
    tableDefaults: { mode: 'append' },
    deadLetters: { maxInARow: 1 },
  })
  add([row(1)])
  await runOnce(folder, settings)
  assert.equal((await status())[0].state, 'ok')
  add([broken])
  await runOnce(folder, settings)
  const [{ reason, lagRecords }] = await status()
  assert.deepEqual([reason, lagRecords], ['DEAD_LETTER_FLOOD', 1])
})

test('a reset ends a stop', async () => {
  const { folder, add, settings, status, file } = project({ deadLetters: { maxInARow: 1 } })
  add([row(1)])
  await runOnce(folder, settings)
  add([broken])
  await runOnce(folder, settings)
  assert.equal((await status())[0].state, 'stopped')
  assert.equal((await cli('reset', file, 'dbo.t')).code, 0)
  const [{ state, lagRecords }] = await status()
  assert.deepEqual([state, lagRecords], ['behind', 2])
})

test("a feed's tables are behind by periods, and a sync's table is listed too", async () => {
  const path = scratch()
  const deliver = (period) => {
    mkdirSync(join(path, 'prices', period), { recursive: true })
    writeFileSync(join(path, 'prices', period, 'a.csv'), 'id,price\n1,2\n')
  }
  const source = { type: 'feed', path, settle: '10ms' }
  const syncs = { copy: { query: 'SELECT 1 AS id', destination: { type: 'table', key: ['id'] } } }
  const { folder, status } = project({ source, syncs })
  deliver('2026-01')
  await runOnce(folder, { source })
  deliver('2026-02')
  assert.deepEqual(
    (await status()).map(({ table, state, lagPeriods }) => `${table} ${state} ${lagPeriods}`),
    ['dbo.copy new null', 'dbo.prices behind 1'],
  )
})

test('of what a pattern catches only tables are listed, and a topic that is missing is named', async (t) => {
  const kafka = await startKafka()
  t.after(() => kafka.close())
  const prefix = uniqueName('shop')
  const topic = (table) => kafka.createTopic({ partitions: 1, name: `${prefix}.${table}` })
  await kafka.produce(await topic('orders'), [row(1)])
  await kafka.produce(await topic('beats'), [{ key: '{"serverName":"shop"}', value: '{"ts_ms":1}' }])
  const caught = await project({ source: kafka.source(undefined, { topicPattern: `${prefix}.*` }) }).status()
  assert.deepEqual(
    caught.map(({ table, lagRecords }) => [table, lagRecords]),
    [['dbo.orders', 1]],
  )
  const [{ state, message }] = await project({ source: kafka.source([`${prefix}.typo`]) }).status()
  assert.equal(state, 'unknown')
  assert.match(message, /typo does not exist/)
})

test('what would stop the next run shows before it', async () => {
  const { folder, add, settings, status } = project()
  add([row(1), row(1, { topic: 'u' })])
  await runOnce(folder, settings)
  await sqlIn(folder, 'DROP TABLE dbo.u')
  rmSync(settings.source.path)
  changeLogIn(folder).add([row(7), row(1, { topic: 'u' })])
  assert.deepEqual(
    (await status()).map(({ state, reason }) => `${state} ${reason}`),
    ['stopped TOPIC_RECREATED', 'stopped TABLE_MISSING'],
  )
})

test('a warehouse that is away gives an unknown state with its cause, and no made-up lag', async () => {
  const { add, status } = project()
  add([row(1)])
  const pause = ({ warehouse }) =>
    (warehouse.columnsOf = () => Promise.reject(new SyncError('CAPACITY_PAUSED', 'Resume it.')))
  const [{ state, reason, lagRecords, deadLetters }] = await status(pause)
  assert.deepEqual([state, reason, lagRecords, deadLetters], ['unknown', 'CAPACITY_PAUSED', null, 0])
})

test('a note from a newer release is refused by name', async () => {
  const { folder, add, settings, file } = project({ name: 'shop', deadLetters: { maxInARow: 1 } })
  add([broken])
  await runOnce(folder, settings)
  writeFileSync(join(folder, 'data/Files/onelake-sync/shop/stops/dbo.t.json'), '{"format":2}')
  const { code, stdout } = await cli('status', file)
  assert.equal(code, 1)
  assert.match(stdout, /format 2.*Upgrade/)
})

test("a note lapses with a reset or a load, but not with a replay or a load of another instance's partitions", () => {
  const at = (first, second, ledger) => ({ positions: { 0: { at: first }, 1: { at: second } }, ledger })
  const [whole, shared] = [undefined, ['0']].map((share) => ({ share, progress: progressOf(at('5', '5'), share) }))
  const holding = (checkpoint) => [stillHolds(whole, checkpoint), stillHolds(shared, checkpoint)]
  assert.deepEqual(holding(at('5', '5', { amendment: 'replay' })), [true, true])
  assert.deepEqual(holding(at('5', '9')), [false, true])
  assert.deepEqual(holding(at('9', '5')), [false, false])
  assert.deepEqual(holding(at('5', '5', { reset: 'reset' })), [false, false])
  const unread = { stoppedAtMs: 5 }
  assert.deepEqual(
    [stillHolds(unread, { loadedAtMicros: 4000 }), stillHolds(unread, { loadedAtMicros: 6000 })],
    [true, false],
  )
})

test('lag is given even if the record that would date it cannot be read', async (t) => {
  const kafka = await startStandIn()
  t.after(() => kafka.close())
  const [topic, batch] = [await kafka.createTopic(), encodeBatch([row(1), row(2)])]
  kafka.standIn.topics.get(topic)[0].append(batch)
  batch[batch.length - 2] ^= 1
  const [found] = await project({ source: kafka.source(topic) }).status()
  assert.deepEqual([found.state, found.lagRecords, found.lagSeconds], ['unknown', 2, null])
  assert.match(found.message, /checksum/)
})
