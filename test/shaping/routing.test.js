import assert from 'node:assert/strict'
import { test } from 'node:test'
import { toJson } from '../support/debezium.js'
import { runOnce } from '../support/in-process.js'
import { seeded } from '../support/random.js'
import { event, shapedSite } from '../support/shaping.js'

const routed = (routeBy, more, type) => shapedSite({ tables: { t: { routeBy, name: 'dbo.{route}', ...more } } }, type)
const of = (table, op, row, more) => event(op, row, { table, ...more })
const tombstoneAfter = (record) => ({ ...record, value: null })
const plain = (row, more) => ({ key: toJson({ id: row.id }), value: toJson(row), ...more })

async function assertVerifies(site) {
  for (const [input, found] of Object.entries(await site.verify()))
    assert.deepEqual(
      Object.keys(found).filter((name) => name !== 'equal'),
      [],
      input,
    )
}

test('each source table gets its own, also one that comes later, with its own deletes, truncates and settings', async () => {
  for (const type of ['warehouse', 'lakehouse']) {
    const site = routed('source.table', { exclude: ['ssn'] }, type)
    site.settings.tables['t/customers'] = { rename: { town: 'city' } }
    const records = [
      of('orders', 'c', { id: 1, amount: 5 }),
      of('customers', 'c', { id: 1, town: 'Oslo', ssn: '1' }),
      of('orders', 'c', { id: 2, amount: 6 }),
      of('orders', 'd', { id: 1 }),
    ]
    await site.load(records)
    await site.load([
      tombstoneAfter(records.at(-1)),
      of('items', 'c', { id: 1 }),
      of('items', 't', null),
      of('items', 'c', { id: 2 }),
    ])
    const tables = () =>
      Promise.all(['orders', 'customers', 'items'].map((name) => site.rows("COLUMNS('^[a-z]')", name)))
    assert.deepEqual(await tables(), [['2|6'], ['1|Oslo'], ['2']])
    await assertVerifies(site)
    await site.reset('dbo.orders')
    await site.load()
    assert.deepEqual(await tables(), [['2|6'], ['1|Oslo'], ['2']])
  }
})

test('a route is a field, a path or a header, and its text stays a name', async () => {
  const evil = 'a"; DROP TABLE ../x'
  for (const [routeBy, recordFor] of [
    ['type', (type, id) => plain({ id, Type: type })],
    ['meta.type', (type, id) => plain({ id, meta: { type } })],
    ['header.type', (type, id) => plain({ id, type: 'ignored' }, { headers: ['type', type] })],
    ['type', (type, id) => plain({ id }, { headers: ['type', type] })],
  ]) {
    const site = routed(routeBy)
    await site.load([recordFor('paid', 1), recordFor(evil, 2), recordFor('', 3), { key: '{"id":4}', value: '{' }])
    assert.deepEqual(await site.rows('id', 'paid'), ['1'], routeBy)
    const inputs = Object.keys(await site.verify())
    assert.match(inputs.join(), /^t\/_unrouted,t\/a___DROP_TABLE____x_[\da-f]{8},t\/paid$/)
    assert.deepEqual(await site.rows('id', inputs[1].slice(2)), ['2'])
    assert.ok(site.logged.some((line) => /Kept 2 records as dead letters.*_unrouted/.test(line)))
  }
})

test("another route's delete neither hides a route's tombstone nor makes a row of it, in any batches", async () => {
  const to = (route, record) => ({ ...record, headers: ['route', route] })
  const [first, second] = [event('d', { id: 1 }), event('d', { id: 2 })]
  const records = [
    to('log', event('c', { id: 1 })),
    to('current', event('c', { id: 2 })),
    to('log', first),
    to('other', second),
    to('log', tombstoneAfter(first)),
    to('other', tombstoneAfter(second)),
    to('current', tombstoneAfter(second)),
  ]
  for (const loads of [[records], records.map((record) => [record])]) {
    const site = routed('header.route')
    site.settings.tables['t/log'] = { mode: 'append' }
    for (const load of loads) await site.load(load)
    assert.deepEqual([await site.rows('_op', 'log'), await site.rows('id', 'current')], [['c', 'd'], []])
    await assertVerifies(site)
  }
})

test('however producers interleave their deletes, a tombstone with no route deletes no equal key of another', async () => {
  const keys = [...Array(40).keys()].map((id) => ({ id }))
  const deletes = keys.map((row) => of('a', 'd', row))
  const kept = keys.map((row) => of('b', 'c', row))
  for (const [count, letters] of [
    [5, 0],
    [40, 16],
  ]) {
    const site = routed('source.table')
    await site.load([of('a', 'c', { id: 0 }), ...deletes.slice(0, count), ...kept])
    site.add(deletes.slice(0, count).map(tombstoneAfter))
    // Each route reports those whose deletes it has forgotten.
    assert.equal((await runOnce(site.folder, site.settings)).deadLetters, letters)
    assert.deepEqual([await site.rows('count(*)', 'a'), await site.rows('count(*)', 'b')], [['0'], ['40']])
    await assertVerifies(site)
  }
})

test("a tombstone with no route deletes its row where Debezium's key names the table", async () => {
  const site = routed('source.table')
  const [a, b] = ['a', 'b'].map((table) =>
    of(table, 'c', { id: 1 }, { key: { id: 1, __dbz__physicalTableIdentifier: table } }),
  )
  await site.load([a, b, tombstoneAfter(a)])
  assert.deepEqual([await site.rows('id', 'a'), await site.rows('id', 'b')], [[], ['1']])
})

test("a row whose field changes moves to its new route's table, and a tombstone finds it there", async () => {
  const site = routed('region')
  await site.load([1, 2, 3].map((id) => event('c', { id, region: 'eu' })))
  await site.load([
    event('u', { id: 1, region: 'us' }),
    event('u', { id: 2, region: 'us' }),
    event('d', { id: 3 }),
    { key: '{"id":2}', value: null },
  ])
  assert.deepEqual([await site.rows('id', 'eu'), await site.rows('id', 'us')], [[], ['1']])
  await assertVerifies(site)
})

test('a route that stops holds no other up, and catches up once it may', async () => {
  const site = routed('source.table')
  site.settings.tables['t/a'] = { exclude: ['misspelt'] }
  const both = (id) => ['a', 'b'].map((table) => of(table, 'c', { id }))
  assert.equal((await site.attempt(both(1))).length, 1)
  assert.equal((await site.attempt(both(2))).length, 1)
  delete site.settings.tables['t/a']
  await site.load(both(3))
  assert.deepEqual(
    [await site.rows('id', 'a'), await site.rows('id', 'b')],
    [
      ['1', '2', '3'],
      ['1', '2', '3'],
    ],
  )
})

test('the number of routes is bounded, and a changed routeBy stops the topic', async () => {
  const site = routed('kind')
  await site.load([plain({ id: 1, kind: 'a', other: 'b' })])
  site.settings.tables.t.routeBy = 'other'
  assert.match((await site.attempt())[0], /has been routed by kind/)
  const many = routed('id')
  const stops = await many.attempt(Array.from({ length: 501 }, (_, id) => plain({ id })))
  assert.match(stops[0], /more than 500 values of id/)
})

test("whatever the partitions, batches and Debezium's repeats, each route's table has each of its changes once", async () => {
  for (let seed = 0; seed < 4; seed++) {
    const random = seeded(seed)
    const site = routed('source.table', { mode: 'append', maxRecords: random.pick([7, 1000]) })
    const [expected, sent] = [{}, []]
    for (let run = 0, n = 0; run < 3; run++) {
      const lastMs = sent.at(-1)?.timestampMs
      const repeats = sent.slice(-5).map((record) => ({
        ...record,
        timestampMs: lastMs + 1,
        value: record.value.replace(/"ts_ms":\d+\}$/, `"ts_ms":${lastMs + 1}}`),
      }))
      const fresh = Array.from({ length: 40 }, () => {
        const [table, id] = [`r${random.below(run + 2)}`, n++]
        ;(expected[table] ??= []).push(String(id))
        return of(table, 'c', { id }, { partition: random.below(3) })
      })
      sent.push(...fresh)
      await site.load([...repeats, ...fresh])
    }
    for (const [table, ids] of Object.entries(expected))
      assert.deepEqual(await site.rows('id', table), ids.sort(), `seed ${seed}`)
    await assertVerifies(site)
  }
})

test('without routeBy, unlike tables stop before one overwrites the other, and partitions of one table go on', async () => {
  const first = () => of('orders_2025', 'c', { id: 1, amount: 5, note: 'a' })
  for (const other of [
    of('customers', 'c', { id: 1, amount: 6, note: 'b' }),
    of('customers', 'd', { id: 1 }),
    of('orders_items', 'c', { id: 1, sku: 'x', note: 'b' }),
    of('orders_2025', 'c', { id: 1, amount: 6, note: 'b' }, { db: 'another' }),
  ]) {
    const site = shapedSite({ tables: { t: {} } })
    await site.load([first()])
    assert.match((await site.attempt([other]))[0], /would overwrite each other.*routeBy/)
    assert.deepEqual(await site.rows('id, amount'), ['1|5'])
    site.settings.tables.t.routeBy = 'none'
    await site.load()
  }
  const site = shapedSite({})
  await site.load([first(), of('orders_2026', 'c', { id: 2, amount: null, note: null, added: 1 })])
  assert.deepEqual(await site.rows('id'), ['1', '2'])
})
