import assert from 'node:assert/strict'
import { test } from 'node:test'
import { resetTables } from '#src/operations/reset/reset-tables.js'
import { run } from '#src/operations/run/run.js'
import { systemClock } from '#src/core/clock.js'
import { changeStream } from '../support/change-stream.js'
import { eventually } from '../support/cli.js'
import { change } from '../support/debezium.js'
import { startFabric } from '../support/fabric/index.js'
import { servicesIn } from '../support/in-process.js'
import { startKafka } from '../support/kafka/cluster.js'
import { modelDeadLetters, modelRows } from '../support/model.js'
import { findings, loadSpoiled, tableUnderTest } from '../support/recovery.js'
import { scratch } from '../support/scratch.js'

const DESTINATIONS = {
  'a Fabric Warehouse': ['history', async () => (await startFabric()).settings],
  'a lakehouse': ['append', () => ({ destination: { type: 'lakehouse', path: scratch() } })],
  'a lakehouse that keeps history': ['history', () => ({ destination: { type: 'lakehouse', path: scratch() } })],
}

for (const [name, [mode, settingsOf]] of Object.entries(DESTINATIONS)) {
  test(`replay, discard, verify and reset on ${name}`, async () => {
    const { records } = changeStream({ seed: 5, count: 80, keys: 10, schemaChanges: false })
    const it = tableUnderTest({ mode }, await settingsOf())
    await loadSpoiled(it, records, ({ event }, index) => event.op === 'u' && index % 5 === 0 && index < 70)
    assert.ok((await it.replay()).some(({ outcome }) => outcome === 'replayed'))
    assert.deepEqual(findings(await it.verify()), { equal: modelRows(records, mode).length })
    assert.equal((await it.letters()).length, modelDeadLetters(records).length)
    await it.load([{ value: '{' }])
    assert.equal((await it.discard()).length, modelDeadLetters(records).length + 1)
    assert.deepEqual(await it.letters(), [])

    await assert.rejects(it.reset({ from: 'end' }), new RegExp(`${modelRows(records, mode).length} of its rows`))
    await it.reset()
    assert.deepEqual([findings(await it.verify()), await it.letters()], [{ equal: 0 }, []])
    await it.load()
    assert.deepEqual(findings(await it.verify()), { equal: modelRows(records, mode).length })
  })
}

test('on Kafka, a table stopped by a gap resumes after a reset, and watching for one sends no SQL', async (context) => {
  const [kafka, fabric, folder, stop] = [await startKafka(), await startFabric(), scratch(), new AbortController()]
  const topic = await kafka.createTopic()
  const settings = { ...fabric.settings, source: kafka.source(topic), batch: { every: '100ms' } }
  const produce = (...ids) =>
    kafka.produce(
      topic,
      ids.map((id) => change('c', { id })),
    )
  await produce(1)
  await run(servicesIn(folder, settings), { once: true })
  await produce(2, 3)
  await kafka.deleteRecordsBefore(topic, 2)

  const clock = { ...systemClock, sleep: (ms, signal) => systemClock.sleep(Math.min(ms, 200), signal) }
  const services = servicesIn(folder, settings, { signal: stop.signal, clock })
  let [applied, stopped, isMarked] = [0, undefined, false]
  services.context.events
    .on('loaded', ({ tally }) => (applied += tally.applied))
    .on('stopped', ({ error }) => (stopped = error))
    .on('watermark', () => (isMarked = true))
  const running = run(services, { once: false })
  context.after(() => (stop.abort(), running.finally(() => kafka.close())))
  assert.equal((await eventually('the stop', () => stopped)).code, 'POSITION_OUT_OF_RANGE')
  await eventually("the start's one write of onelake_sync.tables", () => isMarked)

  const looks = () => fabric.faults.steps.filter(({ text }) => text.includes('/resets')).length
  const [looksBefore, statements] = [looks(), fabric.roundTrips.length]
  await eventually('some looks for a reset', () => looks() > looksBefore + 2)
  assert.equal(fabric.roundTrips.length, statements)
  await resetTables(servicesIn(folder, settings), ['dbo.t'], { acceptGap: true })
  await eventually('the load', () => applied)
  assert.deepEqual(await fabric.sql('SELECT id FROM dbo.t ORDER BY id'), [['1'], ['3']])
})
