import assert from 'node:assert/strict'
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { change } from '../support/debezium.js'
import { Refusal, startFabric } from '../support/fabric/index.js'
import { feedIn, steppingClock } from '../support/feed.js'
import { runOnce } from '../support/in-process.js'
import { startKafka, uniqueName } from '../support/kafka/cluster.js'
import { ourCopy, rowsOf } from '../support/lakehouse.js'
import { scratch } from '../support/scratch.js'

const LAKEHOUSE = { type: 'lakehouse', workspace: 'Analytics', lakehouse: 'Staging' }

async function tenant(t) {
  const fabric = await startFabric()
  t.after(() => fabric.close())
  return fabric
}

/** A notebook whose runs go through the given statuses, one for each poll. */
function addNotebook(fabric, scripts) {
  const { id, workspaceId } = fabric.addItem('Analytics', 'Notebook', 'Merge')
  const jobs = `workspaces/${workspaceId}/items/${id}/jobs/instances`
  const runs = []
  fabric.api.route('POST', new RegExp(`^${jobs}$`), ({ url, body }) => {
    if (url.searchParams.get('jobType') !== 'RunNotebook') throw new Refusal(400, 'InvalidJobType')
    const { table, version } = JSON.parse(body).executionData.parameters
    runs.push({ table: table.value, version: version.value, statuses: scripts.shift() })
    return { status: 202, headers: { location: `${url.origin}/v1/${jobs}/${runs.length - 1}`, 'retry-after': '1' } }
  })
  fabric.api.route('GET', new RegExp(`^${jobs}/(\\d+)$`), (_, index) => {
    const { statuses } = runs[index]
    const status = statuses.length > 1 ? statuses.shift() : statuses[0]
    return {
      json: { status, failureReason: status === 'Failed' ? { errorCode: 'UserError', message: 'a row value' } : null },
    }
  })
  fabric.api.route('POST', new RegExp(`^${jobs}/(\\d+)/cancel$`), (_, index) => {
    runs[index].isCancelled = true
    return { status: 202 }
  })
  return runs
}

test("a feed in one lakehouse's Files loads into another once, though a commit's answer is lost", async (t) => {
  const fabric = await tenant(t)
  const [inbox, raw] = ['Inbox', 'Raw'].map((name) => fabric.addItem(name, 'Lakehouse', name))
  fabric.lakehouse.hasSchemas = false
  const source = {
    type: 'feed',
    workspace: 'Inbox',
    lakehouse: 'Inbox',
    folder: 'vendor',
    keepIn: { workspace: 'Raw', lakehouse: 'Raw' },
  }
  const feed = feedIn({}, { ...fabric.access, name: 'shop', source, destination: LAKEHOUSE })
  feed.put({ 't/1/a.csv': 'id\n1\n2\n' }, { root: join(inbox.folder, 'Files/vendor') })
  const fault = fabric.faults.once({ service: 'onelake', when: 'after', kind: 'PUT', text: /01\.json$/ }, 'drop')
  assert.equal((await feed.load()).applied, 2)
  assert.ok(fault.fired)
  assert.equal((await feed.load()).applied, 0)
  assert.deepEqual(await rowsOf(await ourCopy(fabric.lakehouse.folder, 'Tables/t'), 'id'), ['1', '2'])
  assert.equal(readFileSync(join(raw.folder, 'Files/shop/t/1/a.csv'), 'utf8'), 'id\n1\n2\n')
})

test('late and corrected periods merge into a Fabric warehouse', async (t) => {
  const fabric = await tenant(t)
  const feed = feedIn({ t: { key: ['id'] } }, fabric.settings)
  await feed.load({ 't/2/a.csv': 'id,n\na,2\nb,2\n' })
  await feed.load({ 't/1/a.csv': 'id,n\na,1\nb,1\nc,1\n' })
  await feed.load({ 't/2/a.csv': 'id,n\na,3\n' })
  assert.deepEqual((await fabric.sql('SELECT id, n FROM dbo.t')).map(String).sort(), ['a,3', 'b,1', 'c,1'])
})

test('a failed notebook holds back the Kafka commit, and a restart runs it again without appending again', async (t) => {
  const [fabric, kafka] = await Promise.all([tenant(t), startKafka()])
  t.after(() => kafka.close())
  const runs = addNotebook(fabric, [['Failed'], ['Completed']])
  const [name, topic, folder] = [uniqueName(), await kafka.createTopic(), scratch()]
  await kafka.produce(topic, [change('c', { id: 1 }), change('c', { id: 2 })])
  const settings = {
    ...fabric.access,
    name,
    source: kafka.source(topic),
    tableDefaults: { mode: 'append' },
    destination: { ...LAKEHOUSE, notebook: { name: 'Merge' } },
  }

  const { message } = (await runOnce(folder, settings)).stopped.get('dbo.t')
  assert.match(message, /Merge ended as Failed \(UserError\)/)
  assert.doesNotMatch(message, /row value/)
  assert.deepEqual(await kafka.committed(name, topic), [-1])
  for (let restart = 0; restart < 2; restart++) assert.deepEqual((await runOnce(folder, settings)).stopped, new Map())
  assert.deepEqual(
    runs.map(({ table, version }) => [table, version]),
    [
      ['dbo.t', '1'],
      ['dbo.t', '1'],
    ],
  )
  assert.deepEqual(await kafka.committed(name, topic), [2])
  assert.deepEqual(await rowsOf(await ourCopy(fabric.lakehouse.folder), 'id'), ['1', '2'])
})

test('only Completed is success: a skipped run is started again, and one that never ends is cancelled', async (t) => {
  const fabric = await tenant(t)
  const runs = addNotebook(fabric, [
    ['Deduped'],
    ['NotStarted', 'SomethingNew', 'InProgress', 'Completed'],
    ['InProgress'],
    ['Cancelled'],
  ])
  const feed = feedIn(
    {},
    { ...fabric.access, destination: { ...LAKEHOUSE, notebook: { name: 'Merge', timeout: '2m' } } },
  )
  const context = { clock: steppingClock(Date.now()) }
  await feed.load({ 't/1/a.csv': 'id\n1\n' }, context)
  assert.deepEqual(
    runs.map(({ statuses }) => statuses),
    [['Deduped'], ['Completed']],
  )
  await assert.rejects(feed.load({ 't/2/a.csv': 'id\n2\n' }, context), /did not end within its timeout/)
  assert.ok(runs[2].isCancelled)
  await assert.rejects(feed.load({}, context), /ended as Cancelled/)
})
