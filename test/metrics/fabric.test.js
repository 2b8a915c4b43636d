import assert from 'node:assert/strict'
import { test } from 'node:test'
import { eventually, jsonLines, startCli, writeConnector } from '../support/cli.js'
import { change } from '../support/debezium.js'
import { startFabric } from '../support/fabric/index.js'
import { startKafka, uniqueName } from '../support/kafka/cluster.js'
import { portInLog, scrape } from '../support/metrics.js'
import { scratch } from '../support/scratch.js'

test('a paused capacity shows in metrics, probes and status, and lag follows the topic through it', async (t) => {
  const [kafka, fabric] = await Promise.all([startKafka(), startFabric()])
  const topic = await kafka.createTopic({ partitions: 1 })
  const file = writeConnector(scratch(), {
    ...fabric.settings,
    name: uniqueName('paused'),
    source: kafka.source([topic], { refreshEvery: '250ms' }),
    batch: { every: '100ms' },
    metrics: { port: 0 },
  })
  fabric.faults.capacity = 'paused'
  const { child, output, done } = startCli(['run', file], { env: fabric.env })
  t.after(async () => {
    child.kill('SIGKILL')
    await done
    await Promise.all([kafka.close(), fabric.close()])
  })
  const port = await eventually('a port', () => portInLog(output.stderr))
  const reads = (name, labels, value) =>
    eventually(`${name} = ${value}`, async () => (await scrape(port)).sum(name, labels) === value)
  const probes = () =>
    Promise.all(['healthz', 'readyz'].map(async (path) => (await fetch(`http://127.0.0.1:${port}/${path}`)).status))
  const status = async () => {
    const { code, stdout } = await startCli(['status', file, '--json'], { env: fabric.env }).done
    const [{ state, reason }] = jsonLines(stdout)
    return [code, state, reason]
  }
  let id = 0
  const produce = (count) =>
    kafka.produce(
      topic,
      Array.from({ length: count }, () => change('c', { id: ++id })),
    )

  await produce(3)
  await reads('capacity_state', { state: 'paused' }, 1)
  await reads('lag_records', {}, 3)
  assert.deepEqual(await probes(), [200, 503])
  fabric.faults.capacity = 'active'
  await reads('records_total', {}, 3)
  assert.deepEqual(await status(), [0, 'ok', null])
  const roundTrips = fabric.roundTrips.length
  assert.deepEqual(await probes(), [200, 200])
  await reads('capacity_state', { state: 'active' }, 1)
  assert.equal(fabric.roundTrips.length, roundTrips)

  fabric.faults.capacity = 'paused'
  await produce(4)
  await reads('capacity_state', { state: 'paused' }, 1)
  await produce(5)
  await reads('lag_records', {}, 9)
  assert.deepEqual(await status(), [1, 'unknown', 'CAPACITY_PAUSED'])
})
