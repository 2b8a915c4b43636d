import assert from 'node:assert/strict'
import { test } from 'node:test'
import { resetTables } from '#src/operations/reset/reset-tables.js'
import { run } from '#src/operations/run/run.js'
import { eventually } from '../support/cli.js'
import { feedIn } from '../support/feed.js'
import { runOnce, servicesIn, sqlIn } from '../support/in-process.js'
import { eventTable, lakeSource, NOON } from '../support/reading.js'
import { startVendor } from '../support/vendor.js'

const DISCARD = { discardRows: true }
const resetOf = ({ folder, settings }, name, request = {}) => resetTables(servicesIn(folder, settings), [name], request)

/** Runs `work` beside a running connector. `loads` lists its loads as they come. */
async function besideRun({ folder, settings }, work) {
  const [stop, loads] = [new AbortController(), []]
  const services = servicesIn(folder, settings, { signal: stop.signal })
  services.context.events.on('loaded', ({ table, tally }) => loads.push([table, tally.applied]))
  const running = run(services, { once: false })
  await work(loads, services.context.events).finally(() => stop.abort())
  await running
}

/** An API with two records on a page. */
async function pagedFeed(t, table, more) {
  const api = { ids: [1, 2, 3] }
  const vendor = await startVendor(t, ({ query }) => {
    const ids = api.ids.filter((id) => id > Number(query.cursor ?? 0)).slice(0, 2)
    const data = ids.map((id) => ({ id, tags: [id * 10] }))
    return JSON.stringify({ data, next_cursor: String(ids.at(-1) ?? query.cursor), has_more: ids.length > 0 })
  })
  const source = { type: 'feed', url: vendor.url, key: 'k' }
  return { ...feedIn({ t: { pages: { path: 'events' }, ...table } }, { source, ...more }), api, vendor }
}

test("a paged API's table is reset only on request, and then read from the first page", async (t) => {
  const feed = await pagedFeed(t, { key: ['id'], explode: ['tags'] })
  await feed.load()
  const asked = feed.vendor.requests.length
  await assert.rejects(resetOf(feed, 'dbo.t'), /dbo\.t was not reset: .* 3 of its rows .*--discard-rows/)
  await assert.rejects(resetOf(feed, 't', { acceptGap: true }), { code: 'USAGE' })
  assert.deepEqual(await feed.rows('id'), ['1', '2', '3'])

  await resetOf(feed, 't_tags', DISCARD)
  assert.deepEqual(
    [await feed.rows('id'), await feed.rows('id', 't_tags'), feed.vendor.requests.length],
    [[], [], asked],
  )
  feed.api.ids = [2, 3, 4]
  await feed.load()
  assert.equal(feed.vendor.requests[asked].query.cursor, undefined)
  assert.deepEqual(
    [await feed.rows('id'), await feed.rows('entry_value', 't_tags')],
    [
      ['2', '3', '4'],
      ['20', '30', '40'],
    ],
  )
})

test('a running paged feed starts again after a reset, and appends nothing twice', async (t) => {
  const feed = await pagedFeed(t, {}, { batch: { every: '50ms', maxRecords: 2 } })
  await besideRun(feed, async (loads) => {
    const loaded = () => loads.reduce((sum, [, rows]) => sum + rows, 0)
    await eventually('the load', () => loaded() === 3)
    await resetOf(feed, 't', DISCARD)
    await eventually('the reload', () => loaded() >= 6)
  })
  assert.deepEqual(await feed.rows('id'), ['1', '2', '3'])
})

test('so does one with a child table, reset again and again while it loads', async (t) => {
  const feed = await pagedFeed(t, { key: ['id'], explode: ['tags'] }, { batch: { every: '20ms', maxRecords: 2 } })
  feed.api.ids = Array.from({ length: 12 }, (_, index) => index + 1)
  await besideRun(feed, async (loads) => {
    for (let resets = 0; resets < 4; resets++) {
      const seen = loads.length
      await eventually('some loads', () => loads.length > seen + resets)
      await resetOf(feed, 't', DISCARD)
    }
    const counts = async () => [...(await feed.rows('count(*)')), ...(await feed.rows('count(*)', 't_tags'))].join()
    await eventually('the reload', async () => (await counts()) === '12,12')
  })
  assert.deepEqual(await feed.rows('id', 't_tags'), await feed.rows('id'))
})

function syncing(sync = {}) {
  const query = "SELECT id, note FROM ext_onelake('lake', 'events') WHERE is_new('c', ms)"
  const source = lakeSource({ syncs: { copy: { query, destination: { type: 'table', key: ['id'] }, ...sync } } })
  const ids = async () => (await sqlIn(source.folder, 'SELECT id FROM dbo.copy ORDER BY id')).map(Number)
  const load = async () => assert.deepEqual([...(await runOnce(source.folder, source.settings)).stopped], [])
  return { ...source, table: eventTable(source), ids, load }
}

test("a sync's table is reset only on request, and then holds what the source has now", async () => {
  const it = syncing()
  const gone = await it.table.write([[1, NOON]])
  await it.table.write([[2, NOON]])
  await it.load()
  await it.table.write([[3, NOON]], [gone])
  await assert.rejects(resetOf(it, 'copy'), /2 of its rows .*--discard-rows/)
  await assert.rejects(resetOf(it, 'other'), /no table other\. Its tables include dbo\.copy/)
  await resetOf(it, 'copy', DISCARD)
  assert.deepEqual(await it.ids(), [])
  await it.load()
  assert.deepEqual(await it.ids(), [2, 3])
})

test("a reset is the way out of a sync's changed key, dropped table or renamed connector", async () => {
  const it = syncing()
  await it.table.write([[1, NOON, 'a']])
  await it.load()
  const stop = async () => [...(await runOnce(it.folder, it.settings)).stopped.values()][0]?.code
  await it.table.write([[2, NOON, 'b']])
  it.settings.syncs.copy.destination.key = ['note']
  assert.equal(await stop(), 'KEY_CHANGED')
  await resetOf(it, 'copy', DISCARD)
  await it.load()
  await sqlIn(it.folder, 'DROP TABLE dbo.copy')
  assert.equal(await stop(), 'TABLE_MISSING')
  await resetOf(it, 'copy')
  await it.load()
  it.settings.name = 'renamed'
  assert.equal(await stop(), 'OTHER_OWNER')
  await resetOf(it, 'copy', { takeOver: true })
  await it.load()
  assert.deepEqual(await it.ids(), [1, 2])
})

test('a running sync with nothing new fills its table again after a reset', async () => {
  const it = syncing({ schedule: '50ms' })
  await it.table.write([[1, NOON]])
  await besideRun(it, async (loads) => {
    await eventually('the load', () => loads.length === 1)
    await resetOf(it, 'dbo.copy', DISCARD)
    await eventually('the reload', () => loads.length === 2)
  })
  assert.deepEqual(await it.ids(), [1])
})

test('a running sync whose table was dropped goes on after a reset', async () => {
  const it = syncing({ schedule: '50ms' })
  await it.table.write([[1, NOON]])
  await besideRun(it, async (loads, events) => {
    let failure
    events.on('synced', ({ error }) => (failure ??= error))
    await eventually('the load', () => loads.length === 1)
    await sqlIn(it.folder, 'DROP TABLE dbo.copy')
    await it.table.write([[2, NOON]])
    await eventually('the failure', () => failure)
    await resetOf(it, 'dbo.copy')
    await eventually('the reload', () => loads.length === 2)
  })
  assert.deepEqual(await it.ids(), [1, 2])
})
