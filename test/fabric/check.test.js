import assert from 'node:assert/strict'
import { existsSync, readdirSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { gatherChecks } from '#src/operations/check/steps.js'
import { describeRhythm } from '#src/operations/check/rhythm.js'
import { firstLoad, topicsToLoad } from '#src/operations/dry-run/topics.js'
import { withResources } from '#src/operations/shared/resources.js'
import { cli, startCli, writeConnector } from '../support/cli.js'
import { change } from '../support/debezium.js'
import { connectorOnFabric } from '../support/fabric/connector.js'
import { feedIn } from '../support/feed.js'
import { changeLogIn, runOnce, servicesIn } from '../support/in-process.js'
import { startKafka, startStandIn, uniqueName } from '../support/kafka/cluster.js'
import { scratch } from '../support/scratch.js'

const filesIn = (folder) =>
  readdirSync(folder, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile())

async function firstFailure(services) {
  const destination = await services.destination()
  try {
    for (const { name, run } of await gatherChecks(services, destination)) {
      const error = await run().then(
        () => undefined,
        (thrown) => thrown,
      )
      if (error) return `${name}: ${error.message}`
    }
  } finally {
    await destination.close()
  }
}

test('check passes on a tenant that is set up, and leaves nothing behind', async (t) => {
  const { fabric, folder, settings } = await connectorOnFabric(t)
  const destination = { ...settings.destination, archive: true }
  const file = writeConnector(folder, {
    ...settings,
    destination,
    batch: {},
    externalSources: { own: settings.destination },
  })
  const { code, stdout } = await startCli(['check', file], { env: fabric.env }).done
  assert.equal(code, 0, stdout)
  assert.deepEqual(
    stdout
      .trimEnd()
      .split('\n')
      .map((line) => /^ok +(.*?)  /.exec(line)[1]),
    [
      'Change log',
      'Sign-in',
      'Fabric API',
      'Workspace',
      'OneLake',
      'Warehouse',
      'Trial load',
      'Row-level security',
      'Next records',
      'External source own',
      'Loads per day',
    ],
  )
  assert.match(stdout, /288 for each table/)
  assert.deepEqual([fabric.tableNames(), filesIn(fabric.lakehouse.folder)], [[], []])
})

test('check goes on after a failure, skips what depends on it, and fails', async () => {
  const folder = scratch()
  const { source } = changeLogIn(folder)
  const blocked = { type: 'warehouse', path: join(source.path, 'data') }
  const { code, stdout } = await cli('check', writeConnector(folder, { source, destination: blocked }))
  assert.equal(code, 1)
  assert.match(
    stdout,
    /^ok +Change log.*\nFAILED +Folder .*Set path.*\nskipped +Warehouse +needs Folder\n.*\nskipped +Next records +needs Folder\nok +Loads per day/,
  )
})

test('check passes on a folder, and finds an external source that is not there', async () => {
  const folder = scratch()
  assert.equal(await firstFailure(servicesIn(folder, { source: changeLogIn(folder).source })), undefined)
  const externalSources = { plant: { type: 'warehouse', path: 'plant' } }
  assert.match(
    await firstFailure(servicesIn(folder, { externalSources })),
    /^External source plant: There is no folder/,
  )
  assert.ok(!existsSync(join(folder, 'plant')))
})

test('check passes for a feed into a lakehouse, in a folder and on Fabric', async (t) => {
  const { fabric, services } = await connectorOnFabric(t)
  const source = { type: 'feed', path: scratch() }
  for (const place of [{ path: scratch() }, { workspace: 'Analytics', lakehouse: fabric.lakehouse.id }])
    assert.equal(await firstFailure(services({ source, destination: { type: 'lakehouse', ...place } })), undefined)
  const destination = { type: 'lakehouse', workspace: 'Analytics', lakehouse: fabric.warehouse.id }
  assert.match(await firstFailure(services({ source, destination })), /^Workspace: .*ItemNotFound.*Check the name/)
})

test('check fails where the first records would stop a table', async () => {
  const good = change('c', { id: 1 })
  const bad = { key: good.key, value: 'id=1' }
  const failureOn = (records, settings) => {
    const folder = scratch()
    const { source, add } = changeLogIn(folder)
    add(records)
    return firstFailure(servicesIn(folder, { source, ...settings }))
  }
  assert.equal(await failureOn([bad, good]), undefined)
  assert.match(await failureOn([bad, bad]), /^Next records: No record of t can be read.*offset 0: it is not valid JSON/)
})

test('check warns of a misspelt column and of values that do not fit, and passes', async () => {
  async function lineOn(settings) {
    const folder = scratch()
    const { source, add } = changeLogIn(folder)
    add([change('c', { id: 1, amount: '1.50', card: '4111', 'sold at': 5, note: null })])
    add([{ topic: 'other', ...change('c', { id: 1, ssn: '1' }) }])
    const { code, stdout } = await cli('check', writeConnector(folder, { source, ...settings }))
    assert.equal(code, 0)
    return /^.*Next records.*/m.exec(stdout)[0]
  }
  const right = {
    mode: 'append',
    columns: { Amount: 'decimal(9,2)', 'sold at': 'date', note: 'text' },
    exclude: ['CARD'],
  }
  const tableDefaults = { mode: 'append', exclude: ['ssn*'] }
  const destination = { type: 'lakehouse', path: 'data' }
  assert.match(await lineOn({ tables: { t: right }, tableDefaults, destination }), /^ok /)
  assert.match(
    await lineOn({ tables: { t: { columns: { amout: 'decimal(9,2)' }, exclude: ['card'] } } }),
    /^warning .*of t has amout \(under columns\); check the spelling\.$/,
  )
  assert.match(await lineOn({ tableDefaults: { columns: { snn: 'int' } } }), /^warning .*any topic has snn/)
  assert.match(await lineOn({ tables: { t: { columns: { amount: 'int' } } } }), /^warning .*of amount do not fit/)
})

test("check warns of a feed's table that has no folder", async () => {
  const feed = feedIn({ price: { key: ['sku'] } })
  feed.put({ 'prices/1/a.csv': 'sku\n1\n' })
  const { code, stdout } = await cli('check', writeConnector(feed.folder, feed.settings))
  assert.equal(code, 0)
  assert.match(stdout, /^warning +Feed +tables: prices; no folder for price,/)
})

const MISTAKES = {
  'a wrong secret': [({ entra }) => (entra.clientSecret = 'another'), /^Sign-in: .*secret's value, not its ID/],
  'a wrong client': [({ entra }) => (entra.clientId = 'another'), /^Sign-in: .*Check identity.clientId/],
  'a wrong tenant': [({ entra }) => (entra.tenantId = 'another'), /^Sign-in: .*identity.tenantId/],
  'the tenant setting': [
    ({ api }) => (api.admitsPrincipals = false),
    /^Fabric API: .*tenant setting "Service principals/,
  ],
  'no role': [({ workspaces }) => (workspaces[0].role = undefined), /^Workspace: .*sees no workspace.*Contributor/],
  'too low a role': [({ workspaces }) => (workspaces[0].role = 'Viewer'), /^OneLake: .*Contributor/],
  'a paused capacity': [({ faults }) => (faults.capacity = 'paused'), /^Workspace: The Fabric capacity is paused/],
  'a lake that overwrites': [
    ({ faults }) =>
      faults.hook(
        ({ when, kind, text }) => when === 'before' && kind === 'PUT' && text.endsWith('/created') && { status: 201 },
      ),
    /^OneLake: .*did not refuse to create a file twice/,
  ],
  'no right to create tables': [
    ({ faults }) => faults.once({ kind: 'create table' }, { number: 262, message: 'CREATE TABLE permission denied.' }),
    /^Trial load: .*Contributor/,
  ],
  'a COPY that changes a value': [
    (fabric) =>
      fabric.faults.once({ kind: 'copy', when: 'after' }, ({ text }) =>
        fabric.sql(`UPDATE ${text.split(' ')[2]} SET c6 = c6 - 1`),
      ),
    /^Trial load: .*other values than were loaded, in bigint_3\./,
  ],
  'a firewall that stops the redirected login': [
    (fabric) => (fabric.faults.blocksRedirects = true),
    /^Warehouse: .*service tags/,
  ],
  'a table that is not ours': [(fabric) => fabric.sql('CREATE TABLE t (id int)'), /^Tables: .*adopt: true/],
}

for (const [name, [make, expected]] of Object.entries(MISTAKES)) {
  test(`check names the remedy for ${name}`, async (t) => {
    const { fabric, services } = await connectorOnFabric(t)
    await make(fabric)
    assert.match(await firstFailure(services({ tables: { t: null } })), expected)
    assert.deepEqual(
      fabric.tableNames().filter((table) => table !== 'dbo.t'),
      [],
    )
  })
}

test('loads per day count the minutes in which any table wakes the warehouse', () => {
  const destination = { type: 'warehouse', workspace: 'w', warehouse: 'w', lakehouse: 'l' }
  const { connector } = servicesIn('.', { destination, batch: { every: '10m' }, tables: { fast: { every: '4m' } } })
  assert.match(describeRhythm(connector), /^144 for each .*, 360 for fast; .* in 432 of the day's 1440 minutes/)
})

test('a dry run prints what the load then sends, and changes nothing', async (t) => {
  const { fabric, services, add, load } = await connectorOnFabric(t)
  const steady = (sql) =>
    sql.replace(/\d{14}_[\da-f]{16}/g, 'LOAD').replace(/'\d{4}-[\d:.T-]+'|'\{"format".*\}'/g, 'VALUE')
  for (const note of ['short', 'x'.repeat(2000)]) {
    add([change('c', { id: 1, note }), { key: null, value: '{"bad' }])
    fabric.faults.steps.length = 0
    const { statements, batch } = await withResources(services(), (resources) => firstLoad(resources, 't'))
    assert.deepEqual([batch.tally.applied, batch.tally.deadLetters], [1, 1])
    assert.deepEqual(
      fabric.faults.steps.filter(({ service, kind }) => service !== 'token' && !['GET', 'select'].includes(kind)),
      [],
    )

    fabric.roundTrips.length = 0
    await load([])
    let sent = steady(fabric.roundTrips.join('\n'))
    for (const statement of statements.map(steady)) {
      assert.ok(sent.includes(statement), statement)
      sent = sent.slice(sent.indexOf(statement) + statement.length)
    }
    assert.ok(statements.some((statement) => statement.startsWith('INSERT')))
  }
})

test('run --dry-run reads Kafka without joining the group, and makes no folder', async (t) => {
  const [kafka, folder] = [await startKafka(), scratch()]
  t.after(() => kafka.close())
  const topic = await kafka.createTopic({ partitions: 2 })
  await kafka.produce(
    topic,
    [1, 2, 3].map((id) => ({ ...change('c', { id }), partition: id % 2 })),
  )
  const name = uniqueName()
  const { code, stdout, stderr } = await cli(
    'run',
    writeConnector(folder, { name, source: kafka.source(topic) }),
    '--dry-run',
  )
  assert.equal(code, 0, stderr)
  assert.match(stdout, /^-- dbo\.t: 3 records, 0 dead letters\n.*^INSERT INTO .*^COMMIT;$/ms)
  assert.deepEqual([readdirSync(folder), await kafka.committed(name, topic)], [['connector.yaml'], [-1, -1]])
})

test('a dry run fails where a run would wait or stop: on missing topics, and on one that was recreated', async (t) => {
  const [kafka, folder] = [await startStandIn(), scratch()]
  t.after(() => kafka.close())
  const fill = async (id) => kafka.produce(await kafka.createTopic({ name: 'shop.t' }), [change('c', { id })])
  await fill(1)
  await runOnce(folder, { name: 'shop', source: kafka.source('shop.t') })
  kafka.standIn.deleteTopic('shop.t')
  await fill(2)
  for (const [source, message] of [
    [kafka.source(['shop.t', 'shop.a', 'shop.b']), /shop\.a does not exist.*shop\.b does not exist/],
    [kafka.source(undefined, { topicPattern: 'shop' }), /No topic matches/],
    [kafka.source('shop.t'), /was recreated/],
  ]) {
    const services = servicesIn(folder, { name: 'shop', source })
    const rehearsal = withResources(services, async (resources) =>
      firstLoad(resources, (await topicsToLoad(resources))[0]),
    )
    await assert.rejects(rehearsal, message)
  }
})
