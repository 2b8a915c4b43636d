import assert from 'node:assert/strict'
import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { feedChecks } from '#src/operations/check/feed-checks.js'
import { run } from '#src/operations/run/run.js'
import { feedIn, steppingClock } from '../support/feed.js'
import { servicesIn } from '../support/in-process.js'
import { startVendor } from '../support/vendor.js'

const KEY = 'vendor-secret-key'
const NOW_MS = Date.parse('2026-01-04T06:00:00Z')
const daily = { export: { path: '/exports/{period}.csv', since: '2026-01-01', recheck: 1 } }
const paged = { pages: { path: 'events?order=asc', since: '2026-01-01T00:00:00Z' } }

function feedFrom({ url }, table, source = {}) {
  const feed = feedIn({ t: table }, { name: 'shop', source: { type: 'feed', url: `${url}/v1`, key: KEY, ...source } })
  const clock = steppingClock(NOW_MS)
  return { ...feed, clock, fetch: () => feed.load({}, { clock }) }
}

const page = (ids, next, more) =>
  JSON.stringify({ data: ids.map((id) => ({ id, tags: [id] })), next_cursor: next, has_more: more })

test('exports load through rate limits, cut downloads and silence, and are kept with their manifests', async (t) => {
  const csv = (day) => `id,day\n100,${day}\n200,${day}\n`
  const faults = [{ status: 429, headers: { 'retry-after': '7' } }, { cutAt: 12 }, { status: 503 }, { stallAt: 9 }]
  const vendor = await startVendor(t, ({ path }) => {
    const [, day, kind] = /(\d\d)\.(\w+)$/.exec(path)
    return kind === 'json' ? `{"bytes": ${csv(day).length}}` : { body: csv(day), ...faults.shift() }
  })
  const table = { export: { ...daily.export, manifest: 'exports/{period}.json' } }
  const feed = feedFrom(vendor, table, { timeout: '1s', keepIn: { path: 'raw' } })
  await feed.fetch()
  assert.deepEqual([faults, feed.clock.sleeps.includes(7000)], [[], true])
  assert.deepEqual(await feed.rows('_period, sum(id) OVER (PARTITION BY _period)').then((rows) => [...new Set(rows)]), [
    '2026-01-01|300',
    '2026-01-02|300',
    '2026-01-03|300',
  ])
  const kept = join(feed.folder, 'raw/Files/shop/t/2026-01-01')
  assert.deepEqual(
    [readdirSync(kept), readFileSync(join(kept, 'export.csv'), 'utf8')],
    [['export.csv', 'manifest.json'], csv('01')],
  )
  assert.ok(
    vendor.requests.every(
      ({ path, headers }) => path.startsWith('/v1/exports/') && headers.authorization === `Bearer ${KEY}`,
    ),
  )
})

test('a late export is asked for again, and the latest is checked for corrections', async (t) => {
  const days = { '01': 'id\n1\n', '03': 'id\n3\n' }
  const vendor = await startVendor(t, ({ path, headers }) => {
    const body = days[path.slice(-6, -4)]
    const etag = `"${body?.length}"`
    return !body ? { status: 404 } : headers['if-none-match'] === etag ? { status: 304 } : { body, headers: { etag } }
  })
  const feed = feedFrom(vendor, daily)
  await feed.fetch()
  days['02'] = 'id\n2\n'
  assert.equal((await feed.fetch()).applied, 1)
  days['03'] = 'id\n33\n'
  await feed.fetch()
  assert.deepEqual(await feed.rows('id'), ['1', '2', '33'])
  assert.deepEqual(vendor.requests.map(({ path }) => path.slice(-5, -4)).join(''), '123233')
})

test('an empty answer or an error message with status 200 does not empty a period', async (t) => {
  let body = 'id\n1\n'
  const vendor = await startVendor(t, () => ({ body }))
  const feed = feedFrom(vendor, { export: { ...daily.export, since: '2026-01-03' } })
  await feed.fetch()
  const refusals = { '': /now empty/, '{"error":"later"}': /it is JSON/, 'Try later\n': /an error message/ }
  for (const [answer, message] of Object.entries(refusals)) {
    body = answer
    await assert.rejects(feed.fetch(), message)
  }
  assert.deepEqual(await feed.rows('id'), ['1'])
  body = 'id\n'
  await feed.fetch()
  assert.deepEqual(await feed.rows('id'), [])
})

test('a key of two lines is refused before any request', async (t) => {
  const vendor = await startVendor(t, () => 'id\n1\n')
  await assert.rejects(feedFrom(vendor, daily, { key: `${KEY}\nmore` }).fetch(), /key has a line break/)
  assert.deepEqual(vendor.requests, [])
})

test('the key does not follow a redirect to another host', async (t) => {
  const storage = await startVendor(t, () => 'id\n1\n')
  const vendor = await startVendor(t, () => ({ status: 302, headers: { location: `${storage.url}/blob?sig=1` } }))
  const feed = feedFrom(vendor, daily)
  await feed.fetch()
  assert.deepEqual(
    storage.requests.map(({ headers }) => headers.authorization),
    [undefined, undefined, undefined],
  )
  assert.deepEqual(await feed.rows('count(*)'), ['3'])
})

test('pages load once each, through repeats, empty pages and a last page that grows', async (t) => {
  const script = [
    [undefined, page([1, 2], 'a')],
    ['a', page([1, 2], 'a')],
    ['a', { body: page([3], 'b'), cutAt: 10 }],
    ['a', page([], 'b')],
    ['b', page([3, 3], 'c')],
    ['c', page([1, 2], 'a')],
    ['c', page([3, 3], 'd')],
    ['d', page([4], null)],
    ['d', page([4, 4, 5], 'e')],
    ['e', page([], 'e')],
  ]
  const vendor = await startVendor(t, () => script[vendor.requests.length - 1][1])
  const feed = feedFrom(vendor, { ...paged, maxRecords: 2 })
  await feed.fetch()
  assert.deepEqual(await feed.rows('id'), ['1', '2', '3', '3', '4'])
  await feed.fetch()
  assert.deepEqual(await feed.rows('id'), ['1', '2', '3', '3', '4', '4', '5'])
  assert.deepEqual(
    vendor.requests.map(({ query }) => query.cursor),
    script.map(([cursor]) => cursor),
  )
  assert.deepEqual(vendor.requests[0].query, { order: 'asc', since: '2026-01-01T00:00:00Z' })
  const kept = join(feed.folder, 'data/Files/shop/t/2026-01-04')
  assert.ok(readdirSync(kept).some((name) => readFileSync(join(kept, name), 'utf8') === script[0][1]))
})

test('a cursor that does not move fails the run, which calls the webhook', async (t) => {
  const hook = await startVendor(t, () => (hook.requests.length === 1 ? { status: 500 } : ''))
  const vendor = await startVendor(t, () => page([1], 'a', true))
  const feed = feedFrom(vendor, paged, { onFailure: `${hook.url}/hook` })
  await assert.rejects(feed.fetch(), /cursor brings no new ones/)
  assert.deepEqual(await feed.rows('id'), ['1'])
  const { connector, failures } = JSON.parse(hook.requests[1].body)
  assert.deepEqual([connector, failures[0].table, hook.requests[1].headers.authorization], ['shop', 'dbo.t', undefined])
})

test('limits per minute and per day hold across runs', async (t) => {
  const times = []
  const vendor = await startVendor(t, ({ query }) => {
    times.push(feed.clock.nowMs())
    const id = Number(query.cursor ?? 0) + 1
    return page([id], id, id < 7)
  })
  const feed = feedFrom(vendor, paged, { limits: { perMinute: 2, perDay: 5 } })
  await assert.rejects(feed.fetch(), /5 requests/)
  await assert.rejects(feed.fetch(), /5 requests/)
  assert.deepEqual([await feed.rows('count(*)'), times.length], [['5'], 5])
  assert.ok(times.slice(2).every((ms, index) => ms - times[index] >= 60_000))
  feed.clock.atMs += 86_400_000
  await feed.fetch()
  assert.deepEqual(await feed.rows('count(*), sum(id)'), ['7|28'])
})

test("a paged table's child catches up after a crash without fetching again", async (t) => {
  const vendor = await startVendor(t, ({ query }) => (query.cursor ? page([], query.cursor) : page([1, 2], 'a', false)))
  const feed = feedFrom(vendor, { ...paged, key: ['id'], explode: ['tags'] })
  const crash = new AbortController()
  const services = servicesIn(feed.folder, feed.settings, { signal: crash.signal })
  services.context.events.on('loaded', () => crash.abort())
  await run(services, { once: true })
  await assert.rejects(feed.rows('id', 't_tags'), /does not exist/)
  await feed.fetch()
  assert.deepEqual(await feed.rows('id, entry_value', 't_tags'), ['1|1', '2|2'])
})

test('a refused key is named by check, and is not tried again', async (t) => {
  const vendor = await startVendor(t, () => ({ status: 401 }))
  const feed = feedFrom(vendor, paged)
  const services = servicesIn(feed.folder, feed.settings)
  const [, table] = await feedChecks(services, services.connector.source)
  await assert.rejects(table.run(), { code: 'FORBIDDEN', message: /401.*key/ })
  assert.equal(vendor.requests.length, 1)
})

test('a key is not sent in the clear, and a path cannot name another host', () => {
  const parse = (source, table) => () => servicesIn('.', { source: { type: 'feed', ...source }, tables: { t: table } })
  assert.throws(parse({ url: 'http://vendor.example', key: KEY }, paged), /expected https/)
  assert.throws(
    parse({ url: 'https://vendor.example' }, { pages: { path: '//other.example/x' } }),
    /below the source's url/,
  )
})
