import assert from 'node:assert/strict'
import { test } from 'node:test'
import { gzipSync } from 'node:zlib'
import { feedIn, steppingClock } from '../support/feed.js'
import { startVendor } from '../support/vendor.js'

const KEY = 'vendor-secret-key'
const json = JSON.stringify

function feedFrom({ url }, table, source = { key: KEY }) {
  const feed = feedIn({ t: table }, { source: { type: 'feed', url, ...source } })
  const clock = steppingClock(Date.parse('2026-01-02T06:00:00Z'))
  return { ...feed, clock, fetch: () => feed.load({}, { clock }), ids: async () => (await feed.rows('id')).join() }
}

/** An API of ids from 1 to `count`, three a page. `write` gets a page's rows, and the next offset if there is one. */
async function api(t, offsetOf, write) {
  const vendor = await startVendor(t, ({ query }) => {
    const from = offsetOf(query)
    const rows = Array.from({ length: vendor.count }, (_, index) => ({ id: index + 1 })).slice(from, from + 3)
    return write(rows, from + 3 < vendor.count ? from + 3 : undefined, vendor)
  })
  return Object.assign(vendor, { count: 7 })
}

const bySkip = ({ skip }) => Number(skip ?? 0)
const byPage = ({ page }) => (Number(page ?? 1) - 1) * 3

const STYLES = {
  'next URL': [
    {},
    bySkip,
    (results, next, { url, count }) => json({ count, next: next ? `${url}/x?skip=${next}` : null, results }),
  ],
  'relative link': [{}, bySkip, (items, next) => json({ items, _links: { next: next && { href: `?skip=${next}` } } })],
  'Link header': [
    {},
    bySkip,
    (rows, next) => ({
      body: json(rows),
      headers: { link: `</x>; rel="first"${next ? `, </x?skip=${next}>; rel="next"` : ''}` },
    }),
  ],
  OData: [
    {},
    bySkip,
    (value, next, { url }) =>
      json({ '@odata.context': 'x', value, '@odata.nextLink': next && `${url}/x?skip=${next}` }),
  ],
  'named cursor': [
    { cursor: 'nextPageToken', cursorParameter: 'skip' },
    bySkip,
    (items, next) => json({ items, nextPageToken: next }),
  ],
  'page number': [{ by: 'page' }, byPage, (rows) => json(rows)],
  'page number, then 404': [{ by: 'page' }, byPage, (rows) => (rows.length ? json({ rows }) : { status: 404 })],
  'page number from 0': [
    { by: 'page', firstPage: 0, cursorParameter: 'p' },
    ({ p }) => p * 3,
    (data, next) => json({ data, has_more: !!next }),
  ],
  offset: [{ by: 'offset', cursorParameter: 'skip' }, bySkip, (data, _, { count }) => json({ data, total: count })],
}

for (const [name, [pages, offsetOf, write]] of Object.entries(STYLES))
  test(`every record loads once, as the last page grows: ${name}`, async (t) => {
    const vendor = await api(t, offsetOf, write)
    const feed = feedFrom(vendor, { pages: { path: 'x', ...pages } })
    for (const count of [7, 7, 9, 13]) {
      vendor.count = count
      await feed.fetch()
      assert.deepEqual(await feed.rows('count(*), count(DISTINCT id)'), [`${count}|${count}`])
    }
  })

const DEAD_ENDS = {
  'a cursor under another name': [{}, (items, next) => json({ items, nextPageToken: next }), /nextPageToken/],
  'a total': [{}, (data) => json({ data, total: 7 }), /has 7 records, but its pages ended after 3/],
  'a count of pages': [{}, (data) => json({ data, meta: { total_pages: 3 } }), /meta.total_pages/],
  'no word at all': [{}, (rows) => json(rows), /whether its first page is its last/],
  'a cursor that is ignored': [{}, (data) => json({ data, next_cursor: 'a' }), /no new ones/],
  'the same, with new cursors': [
    {},
    (data, _, { requests }) => json({ data, next_cursor: requests.length }),
    /no new ones/,
  ],
  'a page number that is ignored': [{ by: 'page' }, (rows) => json(rows), /no new ones/],
  'an offset that is ignored': [{ by: 'offset' }, (rows) => json(rows), /no new ones/],
  'an error for a page': [
    {},
    (data, _, { requests }) => json(requests.length > 1 ? { data: [], error: 'quota' } : { data, next_cursor: 'a' }),
    /reports a failure/,
  ],
}

for (const [name, [pages, write, message]] of Object.entries(DEAD_ENDS))
  test(`paging that cannot go on fails every run, and repeats no row: ${name}`, async (t) => {
    const feed = feedFrom(await api(t, () => 0, write), { pages: { path: 'x', ...pages } })
    for (let runs = 0; runs < 2; runs++) await assert.rejects(feed.fetch(), message)
    assert.equal(await feed.ids(), '1,2,3')
  })

test('empty pages are the end only where the table says so', async (t) => {
  const vendor = await startVendor(t, ({ query: { cursor = '0' } }) =>
    json({ data: ['0', '110'].includes(cursor) ? [{ id: +cursor }] : [], next_cursor: +cursor + 1 }),
  )
  const pages = { path: 'x' }
  const feed = feedFrom(vendor, { pages })
  await assert.rejects(feed.fetch(), /101 empty pages.*emptyPages/)
  pages.emptyPages = 10
  await feed.fetch()
  assert.equal(await feed.ids(), '0,110')
})

test('a last page may say that it has no records, and nothing else', async (t) => {
  let message = 'Kontingent aufgebraucht'
  const vendor = await api(t, byPage, (data) => json(data.length ? { data } : { data, message }))
  const feed = feedFrom(vendor, { pages: { path: 'x', by: 'page' } })
  await assert.rejects(feed.fetch(), /reports a failure/)
  message = 'No records found'
  await feed.fetch()
  assert.equal(await feed.ids(), '1,2,3,4,5,6,7')
})

test('a numbered page that fills up between two requests loses no record', async (t) => {
  const vendor = await api(t, byPage, (rows) => ((vendor.count = 5), json(rows)))
  vendor.count = 2
  const feed = feedFrom(vendor, { pages: { path: 'x', by: 'page' } })
  await feed.fetch()
  assert.equal(await feed.ids(), '1,2,3,4,5')
})

test('a key goes in the header that is named, and not to the host of a next link', async (t) => {
  const other = await startVendor(t, () => json({ data: [{ id: 2 }], next: null }))
  const vendor = await startVendor(t, () => json({ data: [{ id: 1 }], next: `${other.url}/more` }))
  const feed = feedFrom(vendor, { pages: { path: 'x' } }, { key: KEY, keyHeader: 'X-API-Key' })
  await feed.fetch()
  const [{ headers }] = vendor.requests
  assert.deepEqual([await feed.ids(), headers['x-api-key'], headers.authorization], ['1,2', KEY, undefined])
  assert.ok(!json(other.requests).includes(KEY))
})

test('client credentials get a token, which is renewed when it is refused', async (t) => {
  const provider = await startVendor(t, ({ body }) =>
    body.includes(`client_secret=${KEY}`)
      ? json({ access_token: `token-${provider.requests.length}`, expires_in: 3600 })
      : { status: 401, body: json({ error: 'invalid_client' }) },
  )
  const vendor = await startVendor(t, ({ query: { cursor }, headers }) =>
    headers.authorization === `Bearer token-${cursor ? 2 : 1}`
      ? json({ data: [{ id: cursor ? 2 : 1 }], next_cursor: cursor ? null : 'a' })
      : { status: 401 },
  )
  const oauth = { tokenUrl: `${provider.url}/token`, clientId: 'us', clientSecret: KEY, audience: 'api' }
  const feed = feedFrom(vendor, { pages: { path: 'x' } }, { oauth })
  await feed.fetch()
  assert.equal(await feed.ids(), '1,2')
  assert.equal(
    provider.requests[0].body,
    `grant_type=client_credentials&client_id=us&client_secret=${KEY}&audience=api`,
  )
  oauth.clientSecret = 'wrong'
  await assert.rejects(feed.fetch(), /Cannot sign in to the feed: 401, invalid_client/)
})

test('an export may be packed, and may not be the first of several pages', async (t) => {
  let body = gzipSync('[{"id":1}]')
  const vendor = await startVendor(t, () => ({ body }))
  const feed = feedFrom(vendor, { export: { path: '{period}.json', since: '2026-01-01' } })
  await feed.fetch()
  body = json({ data: [{ id: 2 }], has_more: true })
  await assert.rejects(feed.fetch(), /first of several pages/)
  assert.equal(await feed.ids(), '1')
})
