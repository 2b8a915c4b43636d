import assert from 'node:assert/strict'
import { test } from 'node:test'
import { Pipeline } from '#src/pipeline/pipeline.js'
import { eventually } from '../support/cli.js'
import { change } from '../support/debezium.js'
import { startFabric } from '../support/fabric/index.js'
import { servicesIn } from '../support/in-process.js'
import { startStandIn } from '../support/kafka/cluster.js'
import { scratch } from '../support/scratch.js'

const [BUDGET_BYTES, RECORDS, RECORD_BYTES] = [4 * 2 ** 20, 3000, 8000]
const records = function* (first, count) {
  for (let id = first; id < first + count; id++) yield change('c', { id, text: String(id).padEnd(RECORD_BYTES, '.') })
}

test('while the warehouse is down, memory stays in budget and membership holds; then it catches up', async (context) => {
  const [kafka, fabric, stop] = [await startStandIn(), await startFabric(), new AbortController()]
  const topic = await kafka.createTopic({ partitions: 2 })
  const settings = {
    ...fabric.settings,
    source: kafka.source(topic, { sessionTimeout: '6s' }),
    batch: { every: '100ms', memory: '4MiB' },
  }
  const services = servicesIn(scratch(), settings, { signal: stop.signal, patienceMs: Infinity })
  const { connector, context: runContext } = services
  const destination = await services.destination()
  const pipeline = new Pipeline(connector, destination, undefined, runContext)
  const seen = { applied: 0, refusals: 0, mostBytes: 0, fetchedBytes: 0, heartbeatMs: 0 }
  runContext.events
    .on('loaded', ({ tally }) => (seen.applied += tally.applied))
    .on('retrying', ({ error }) => (seen.refusals += error.code === 'CAPACITY_THROTTLED'))
    .on('timed', () => (seen.mostBytes = Math.max(seen.mostBytes, pipeline.budget.usedBytes)))
  kafka.standIn.on('response', ({ name, bytes }) => {
    if (name === 'Fetch') seen.fetchedBytes += bytes
    if (name === 'Heartbeat') seen.heartbeatMs = Date.now()
  })
  const running = (await services.source(destination)).run(pipeline, { once: false })
  context.after(async () => {
    stop.abort()
    await running.finally(() => Promise.all([destination.close(), kafka.close()]))
    fabric.close()
  })
  await kafka.produce(topic, records(0, 1))
  await eventually('the first load', () => seen.applied)
  const group = kafka.standIn.group(connector.name)
  const { generation } = group

  fabric.faults.capacity = 'throttled'
  await kafka.produce(topic, records(1, RECORDS))
  const downSinceMs = Date.now()
  await eventually(
    'an outage longer than the session',
    () => seen.refusals > 1 && seen.heartbeatMs > downSinceMs + 6000,
  )
  assert.equal(seen.applied, 1)
  assert.ok(seen.mostBytes > 0 && seen.mostBytes <= BUDGET_BYTES, `${seen.mostBytes} bytes were buffered`)
  assert.ok(seen.fetchedBytes < RECORDS * RECORD_BYTES, `${seen.fetchedBytes} bytes were fetched`)
  assert.equal(group.generation, generation)

  fabric.faults.capacity = 'active'
  await eventually('the backlog', () => seen.applied > RECORDS, 180_000)
  const counts = await fabric.sql('SELECT COUNT_BIG(*) AS n, MAX(id) AS last FROM dbo.t')
  assert.deepEqual(counts, [[`${RECORDS + 1}`, `${RECORDS}`]])
})
