import assert from 'node:assert/strict'
import { test } from 'node:test'
import { run } from '#src/operations/run/run.js'
import { changeStream } from '../support/change-stream.js'
import { eventually } from '../support/cli.js'
import { startFabric } from '../support/fabric/index.js'
import { servicesIn } from '../support/in-process.js'
import { startKafka } from '../support/kafka/cluster.js'
import { modelRows, warehouseRows } from '../support/model.js'
import { scratch } from '../support/scratch.js'

const sql = (kind, more) => ({ service: 'sql', kind, ...more })
const lake = (kind, more) => ({ service: 'onelake', kind, ...more })
const setCapacity = (state) => (fabric) => void (fabric.faults.capacity = state)
const expireTokens = (fabric) => fabric.entra.expireTokens()

async function touchTable(fabric) {
  await fabric.sql('UPDATE dbo.t SET _partition = _partition')
}

async function loseRows(fabric, { text }) {
  await fabric.sql(`DELETE FROM ${text.split(' ')[2]}`)
}

function pauseUnder(fabric) {
  fabric.faults.capacity = 'paused'
  return { number: 50000, message: 'The operation was cancelled.' }
}

/** [name, the step at which it strikes, what happens there, the error that the connector must see] */
const FAULTS = [
  [
    'too many API calls',
    { service: 'rest', text: /warehouses/ },
    { status: 429, headers: { 'retry-after': '1' } },
    'CAPACITY_THROTTLED',
  ],
  ['a busy OneLake', lake('append'), { status: 503, code: 'ServerBusy' }, 'UNAVAILABLE'],
  ['a lost reply to a rename', lake('rename', { when: 'after' }), 'drop', 'UNAVAILABLE'],
  ['a pause during an upload', lake('flush'), setCapacity('paused'), 'CAPACITY_PAUSED'],
  ['a token that expires at OneLake', lake('append'), expireTokens, 'TOKEN_EXPIRED'],
  ['a connection cut after COPY', sql('copy', { when: 'after' }), 'drop', 'UNAVAILABLE'],
  ['a COPY that loses rows', sql('copy', { when: 'after' }), loseRows, 'UNAVAILABLE'],
  [
    'a pause inside the transaction',
    sql('insert', { when: 'after', text: /\[dbo\]/ }),
    setCapacity('paused'),
    'CAPACITY_PAUSED',
  ],
  ['a pause that a statement sees as any error', sql('delete'), pauseUnder, 'CAPACITY_PAUSED'],
  ['a bare 403 from OneLake', lake('append'), { status: 403, code: 'Forbidden' }, 'UNAVAILABLE'],
  ['a bare 401 from OneLake', lake('append'), { status: 401, code: 'Unauthorized' }, 'TOKEN_EXPIRED'],
  ['throttling', sql('begin'), setCapacity('throttled'), 'CAPACITY_THROTTLED'],
  ['a token that expires in a session', sql('begin'), expireTokens, 'TOKEN_EXPIRED'],
  [
    'a deadlock between the statements of a merge',
    sql('delete'),
    { number: 1205, message: 'Deadlock.' },
    'WRITE_CONFLICT',
  ],
  ['a write conflict at commit', sql('insert', { when: 'after', text: /\[dbo\]/ }), touchTable, 'WRITE_CONFLICT'],
  ['a connection cut before COMMIT', sql('commit'), 'drop', 'COMMIT_UNKNOWN'],
  ['a lost reply to COMMIT', sql('commit', { when: 'after' }), 'drop', 'COMMIT_UNKNOWN'],
]

test('Kafka to Fabric gives the rows of the model, through each fault once', async (t) => {
  const [fabric, kafka] = await Promise.all([startFabric(), startKafka()])
  t.after(() => Promise.all([kafka.close(), fabric.close()]))
  const topic = await kafka.createTopic({ partitions: 2 })
  const { records } = changeStream({ seed: 11, count: 20 * FAULTS.length, partitions: 2, badRecords: false })
  const stop = new AbortController()
  const settings = {
    ...fabric.settings,
    source: kafka.source(topic),
    tableDefaults: { mode: 'soft-delete' },
    batch: { every: '50ms' },
  }
  const services = servicesIn(scratch(), settings, { signal: stop.signal })
  const [seen, counted] = [[], { records: 0 }]
  services.context.events.on('loaded', ({ tally }) => (counted.records += tally.applied + tally.skipped))
  services.context.events.on('retrying', ({ error }) => {
    // The capacity stays down for more than one attempt.
    if (seen.push(error.code) > 1) fabric.faults.capacity = 'active'
  })

  let running
  const share = Math.ceil(records.length / FAULTS.length)
  try {
    for (const [index, [name, step, outcome, code]] of FAULTS.entries()) {
      seen.length = 0
      const fault = fabric.faults.once(step, (found) =>
        typeof outcome === 'function' ? outcome(fabric, found) : outcome,
      )
      running ??= run(services, { once: false })
      await kafka.produce(topic, records.slice(index * share, (index + 1) * share))
      await eventually(`a load through ${name}`, () => counted.records >= Math.min(records.length, (index + 1) * share))
      assert.deepEqual([fault.fired, seen[0]], [true, code], name)
    }
    await eventually('an empty staging area', () => !fabric.tableNames().join().includes('staging'))
    const isMarked = 'SELECT 1 FROM onelake_sync.tables AS m JOIN dbo.t AS t ON t._loaded_at = m.loaded_at'
    await eventually('the mark of the last load', async () => (await fabric.sql(isMarked).catch(() => [])).length)
    const sent = fabric.roundTrips.length
    await new Promise((resolve) => setTimeout(resolve, 300))
    assert.equal(fabric.roundTrips.length, sent, 'idle ticks send no SQL')
  } finally {
    stop.abort()
  }
  assert.deepEqual([...(await running).stopped], [])
  assert.equal(counted.records, records.length)
  const destination = await services.destination()
  assert.deepEqual(await warehouseRows(destination.warehouse), modelRows(records, 'soft-delete'))
  await destination.close()
})
