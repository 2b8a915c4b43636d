import assert from 'node:assert/strict'
import { test } from 'node:test'
import { Raw } from '../support/debezium.js'
import { event, shapedSite } from '../support/shaping.js'

const of = (tenant, op, row, more) => event(op, row, { topic: `${tenant}.public.orders`, db: tenant, ...more })
const shared = (more) => ({
  tables: { '*.public.orders': { name: 'dbo.t', addColumns: { tenant: '{database}' }, ...more } },
})
const LIVE = { upsert: 'TRUE', 'soft-delete': 'NOT _deleted', history: '_valid_to IS NULL' }

for (const type of ['warehouse', 'lakehouse']) {
  for (const [mode, isLive] of Object.entries(LIVE)) {
    test(`${type}, ${mode}: a delete, truncate or reset of one tenant leaves the others`, async () => {
      const site = shapedSite(shared({ mode }), type)
      const live = async () => (await site.rows(`${isLive}, tenant, id`)).flatMap((row) => row.split('true|').slice(1))
      await site.load(['north', "o'south", 'west'].flatMap((tenant) => [1, 2].map((id) => of(tenant, 'c', { id }))))
      await site.load([of('north', 'd', { id: 1 }), of("o'south", 't', null), of("o'south", 'c', { id: 3 })])
      const all = ['north|2', "o'south|3", 'west|1', 'west|2']
      assert.deepEqual(await live(), all)
      assert.deepEqual(Object.values(await site.verify()).map(Object.keys), [['equal'], ['equal'], ['equal']])
      await site.reset('dbo.t@west')
      assert.deepEqual(await live(), all.slice(0, 2))
      await site.load()
      assert.deepEqual(await live(), all)
      await site.reset('dbo.t')
      assert.deepEqual(await site.rows('id'), [])
    })
  }
}

test("tenants share columns and their types, and no load has another's time", async () => {
  const site = shapedSite(shared({ maxRecords: 1 }))
  await site.load([of('north', 'c', { id: 1, n: 2n ** 53n + 1n })])
  await site.load([of('south', 'c', { id: 1, n: new Raw('0.5') }), of('west', 'c', { id: 1, extra: 'x' })])
  assert.deepEqual(await site.rows('tenant, n::DECIMAL(20,1), extra'), [
    'north|9007199254740993.0|null',
    'south|0.5|null',
    'west|null|x',
  ])
  assert.deepEqual(await site.rows('count(DISTINCT _loaded_at)'), ['3'])
})

test('topics that nothing keeps apart, or that differ in key, do not share a table', async () => {
  const both = (more) => [of('north', 'c', { id: 1 }), of('south', 'c', { id: 1, tenant: 'x' }, more)]
  for (const [table, records, message] of [
    [{ addColumns: {} }, both(), /is loaded from \w+.public.orders.*its own addColumns/],
    [{ addColumns: { origin: '{schema}' } }, both(), /is loaded from \w+.public.orders/],
    [{}, both(), /has a column tenant of its own/],
    [{ addColumns: { origin: '{database}' } }, both({ key: { tenant: 'x' } }), /fills dbo.t with mode upsert and key/],
  ]) {
    const site = shapedSite(shared(table))
    const stops = await site.attempt(records)
    assert.equal(stops.length, 1)
    assert.match(stops[0], message)
    assert.equal((await site.rows('id')).length, 1)
  }
})
