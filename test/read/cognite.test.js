import assert from 'node:assert/strict'
import { test } from 'node:test'
import { LosslessNumber } from 'lossless-json'
import { withReader } from '#src/connector/reading.js'
import { systemClock } from '#src/core/clock.js'
import { property, startCognite } from '../support/cognite.js'
import { runOnce, servicesIn } from '../support/in-process.js'
import { eventTable, lakeSource, NOON } from '../support/reading.js'

const id = (externalId) => ({ space: 'model', externalId, version: '1' })
const FEEDS = { space: 'model', externalId: 'Pump.feeds' }
const MODEL = {
  views: [
    {
      ...id('Pump'),
      usedFor: 'node',
      properties: {
        name: property('text'),
        note: property('text'),
        serial: property('int64'),
        flow: property('float64'),
        running: property('boolean'),
        checked: property('timestamp'),
        built: property('date'),
        tags: property('text', true),
        details: property('json'),
        site: property('direct'),
        spares: property('direct', true),
        feeds: { connectionType: 'multi_edge_connection', type: FEEDS, source: id('Pump'), edgeSource: id('Pipe') },
      },
    },
    { ...id('Partial'), usedFor: 'node', writable: false, properties: {} },
    { ...id('Pipe'), usedFor: 'edge', properties: { material: property('text') } },
  ],
  models: [{ ...id('Plant'), views: [{ type: 'view', ...id('Pump') }] }],
}
const PUMPS = { view: id('Pump') }
const node = (externalId, space = 'assets') => ({ space, externalId })

async function setUp(more) {
  const [cognite, source, waits] = [await startCognite({ ...MODEL, ...more }), lakeSource(), []]
  const clock = { ...systemClock, sleep: async (ms) => void waits.push(ms) }
  const settings = (query, target) => ({
    ...source.settings,
    syncs: { s: { query, destination: { ...cognite.destination, instanceSpace: 'assets', ...target } } },
  })
  /** Returns why the sync failed, if it did. */
  const sync = async (query, target = PUMPS) =>
    (await runOnce(source.folder, settings(query, target), { clock })).stopped.get('sync s')?.message
  return { cognite, source, settings, sync, waits, stored: (name) => cognite.instances.get(`assets/${name}`) }
}

test('values reach their properties exactly', async () => {
  const { sync, stored } = await setUp()
  const failure = await sync(`SELECT 'p1' AS externalid, 'a "pump"' AS NAME, 9007199254740993 AS serial, 1.25 AS flow,
    true AS running, TIMESTAMPTZ '2025-01-02 03:04:05.678901+01' AS checked, DATE '2020-02-29' AS built,
    ['a', 'b'] AS tags, '{"k": "v"}' AS details, {space: 'sites', externalId: 'north'} AS site, ['p2'] AS spares`)
  assert.equal(failure, undefined)
  assert.deepEqual(stored('p1').properties, {
    name: 'a "pump"',
    serial: new LosslessNumber('9007199254740993'),
    flow: new LosslessNumber('1.25'),
    running: true,
    checked: '2025-01-02T02:04:05.678Z',
    built: '2020-02-29',
    tags: ['a', 'b'],
    details: { k: 'v' },
    site: node('north', 'sites'),
    spares: [node('p2')],
  })
})

test('a null clears its property unless ignoreNullFields is set, and rows for one instance merge in order', async () => {
  const { sync, stored } = await setUp()
  const rows = (values) => `FROM (VALUES ${values}) t(externalId, name, note)`
  await sync(rows("('p', 'old', 'old')"))
  await sync(rows("('p', 'first', NULL), ('p', 'second', NULL), ('p', NULL, NULL)"), {
    ...PUMPS,
    ignoreNullFields: true,
  })
  assert.deepEqual(stored('p').properties, { name: 'second', note: 'old' })
  await sync(rows("('p', 'x', 'x'), ('p', 'last', NULL)"))
  assert.deepEqual(stored('p').properties, { name: 'last', note: null })
})

test('a type of a data model, its relationship, an edge view and a bare edge type can each be written', async () => {
  const { sync, stored } = await setUp()
  const dataModel = { ...id('Plant'), type: 'Pump' }
  const ends = "'a' AS startNode, {space: 'other', externalId: 'b'} AS endNode"
  const edge = { instanceType: 'edge', startNode: node('a'), endNode: node('b', 'other'), type: FEEDS }
  await sync("SELECT 'n' AS externalId, 'x' AS name", { dataModel })
  await sync(`SELECT 'e1' AS externalId, ${ends}, 'steel' AS material`, {
    dataModel: { ...dataModel, relationship: 'feeds' },
  })
  await sync(`SELECT 'e2' AS externalId, ${ends}, 'own' AS type, 'clay' AS material`, { view: id('Pipe') })
  await sync(`SELECT 'e3' AS externalId, ${ends}`, { edgeType: FEEDS })
  assert.deepEqual(['n', 'e1', 'e2', 'e3'].map(stored), [
    { instanceType: 'node', properties: { name: 'x' } },
    { ...edge, properties: { material: 'steel' } },
    { ...edge, type: node('own'), properties: { material: 'clay' } },
    { ...edge, properties: {} },
  ])
})

test('requests keep to the limits, and wait as long as a 429 asks', async () => {
  const { cognite, sync, waits } = await setUp()
  cognite.faults.push(undefined, { status: 429, headers: { 'retry-after': '7' } }, { status: 503 })
  assert.equal(await sync('SELECT range AS externalId FROM (SELECT unnest(range(2500)) AS range)'), undefined)
  assert.deepEqual([cognite.writes, cognite.instances.size, cognite.signIns], [[1000, 1000, 500], 2500, 1])
  assert.deepEqual([waits.length, waits[0]], [2, 7000])
  await sync("SELECT unnest(range(30)) AS externalId, repeat('x', 100000) AS note")
  assert.deepEqual(cognite.writes.slice(3), [10, 10, 10])
})

test('a conflict is tried again only if Cognite marks it so', async () => {
  const { cognite, sync } = await setUp()
  const query = "SELECT repeat('x', 256) AS externalId"
  cognite.faults.push(
    { status: 409, headers: { 'cdf-is-auto-retryable': 'true' } },
    { status: 409, error: { isAutoRetryable: true } },
  )
  assert.deepEqual([await sync(query), cognite.writes], [undefined, [1]])
  cognite.faults.push({ status: 409 })
  assert.match(await sync(query), /answered 409/)
})

test('audience and autoCreateDirectRelations are passed on', async () => {
  const { cognite, sync } = await setUp({ audience: 'https://plant.example' })
  const auth = { ...cognite.destination.auth, audience: 'https://plant.example' }
  assert.equal(await sync("SELECT 'p' AS externalId", { ...PUMPS, auth, autoCreateDirectRelations: false }), undefined)
  assert.equal(cognite.autoCreateDirectRelations, false)
})

for (const [deleteMissing, filter, kept] of [
  [true, "is_new('c', ms)", [2, 3]],
  [true, 'true', [2, 3]],
  [false, "is_new('c', ms) AND id IN (FROM range(9))", [1, 2, 3]],
])
  test(`with deleteMissing ${deleteMissing}, instances that leave ${deleteMissing ? 'go' : 'stay'}: ${filter}`, async () => {
    const { cognite, source, sync } = await setUp()
    const table = eventTable(source)
    const run = () =>
      sync(`SELECT id AS externalId FROM ext_onelake('lake', 'events') WHERE ${filter}`, { ...PUMPS, deleteMissing })
    const first = await table.write([
      [1, NOON],
      [2, NOON],
    ])
    await run()
    await table.write(
      [
        [2, NOON],
        [3, NOON],
      ],
      [first],
    )
    await withReader(servicesIn(source.folder), async ({ cursors }) => {
      if (filter === 'true') await cursors.reset((await cursors.list())[0])
    })
    assert.equal(await run(), undefined)
    assert.deepEqual(
      [...cognite.instances.keys()].sort(),
      kept.map((each) => `assets/${each}`),
    )
    assert.deepEqual(cognite.writes, [2, filter === 'true' ? 2 : 1])
  })

test('a token that is no longer taken is replaced', async () => {
  const { cognite, sync } = await setUp()
  cognite.faults.push({ status: 401 })
  assert.equal(await sync("SELECT 'p' AS externalId"), undefined)
  assert.deepEqual([cognite.signIns, cognite.writes], [2, [1]])
})

test('a refused write leaves the mark, and the next run delivers the rows', async () => {
  const { cognite, source, sync } = await setUp()
  await eventTable(source).write([[1, NOON]])
  const query = "SELECT id AS externalId, ms AS checked FROM ext_onelake('lake', 'events') WHERE is_new('c', ms)"
  cognite.faults.push({ status: 403 })
  assert.match(await sync(query), /403.*write their instances/)
  await sync(query)
  await sync(query)
  assert.deepEqual(cognite.writes, [1])
  assert.deepEqual(cognite.instances.get('assets/1').properties, { checked: '2025-01-01T12:00:00.000Z' })
})

test('what cannot be written is refused with the reason, before anything is sent', async () => {
  const { cognite, sync } = await setUp()
  const wrongSecret = { auth: { ...cognite.destination.auth, clientSecret: 'not-the-secret' } }
  for (const [query, target, reason] of [
    ["SELECT 'x' AS name", PUMPS, /needs a column externalId/],
    ['SELECT NULL AS externalId', PUMPS, /Row 1 .* no externalId/],
    ["SELECT 'p' AS externalId, 1 AS colour", PUMPS, /colour is not a property.*has: name, note/],
    ["SELECT 'p' AS externalId, 1.5 AS serial", PUMPS, /serial is DECIMAL\(2,1\), but Cognite takes int64/],
    ["SELECT 'p' AS externalId", { ...PUMPS, instanceSpace: undefined }, /instanceSpace/],
    ["SELECT 'e' AS externalId, 'a' AS startNode, NULL::TEXT AS endNode", { edgeType: FEEDS }, /no endNode/],
    ["SELECT repeat('x', 257) AS externalId", PUMPS, /1 to 256 characters/],
    ["SELECT 'p' AS externalId", { view: id('Partial') }, /model:Partial\/1 is not writable/],
    ["SELECT 'p' AS externalId", { view: id('Valve') }, /no view model:Valve\/1/],
    ["SELECT 'p' AS externalId", { dataModel: { ...id('Plant'), type: 'Valve' } }, /no type Valve. It has: Pump/],
    ["SELECT 'p' AS externalId", { ...PUMPS, ...wrongSecret }, /Cannot sign in to Cognite: 401, invalid_client/],
  ])
    assert.match(await sync(query, target), reason)
  assert.deepEqual(cognite.writes, [])
})

test('settings that would send a secret in the clear, or name no target, are refused', async () => {
  const { source, settings } = await setUp()
  const parse = (target) => () => servicesIn(source.folder, settings('SELECT 1', target))
  assert.throws(parse({ ...PUMPS, url: 'http://cognite.invalid' }), /expected an https URL/)
  assert.throws(parse({}), /either view or dataModel/)
})
