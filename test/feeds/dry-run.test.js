import assert from 'node:assert/strict'
import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { dryRunFeed } from '#src/operations/dry-run/feeds.js'
import { cli, writeConnector } from '../support/cli.js'
import { feedIn } from '../support/feed.js'
import { servicesIn } from '../support/in-process.js'
import { startVendor } from '../support/vendor.js'

const filesIn = (folder) =>
  readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map(({ parentPath, name }) => [join(parentPath, name), readFileSync(join(parentPath, name))])

/** Each table's rows and dead letters, and why any would stop. Fails if a file has changed. */
async function dryRun({ folder, settings }) {
  const before = filesIn(folder)
  const services = servicesIn(folder, settings)
  const destination = await services.destination()
  const found = {}
  await dryRunFeed(services, services.connector.source, destination, {
    planned: ({ table, batch }) => (found[table] = batch ? [batch.tally.applied, batch.tally.deadLetters] : 'nothing'),
    wouldStop: (input, { message }) => (found[input] = message),
  }).finally(() => destination.close())
  assert.deepEqual(filesIn(folder), before)
  return found
}

test("run --dry-run prints the SQL for a feed's first period, and makes no folder", async () => {
  const feed = feedIn()
  feed.put({ 't/1/a.csv': 'id,day\n1,2026-01-31\n2,2026-02-01\n3\n', 't/2/a.csv': 'id,later\n4,x\n' })
  const { code, stdout, stderr } = await cli('run', writeConnector(feed.folder, feed.settings), '--dry-run')
  assert.equal(code, 0, stderr)
  assert.match(stdout, /^-- dbo\.t: 2 records, 1 dead letters\n.*"day" DATE.*^INSERT INTO .*^COMMIT;$/ms)
  assert.doesNotMatch(stdout, /later/)
  assert.deepEqual(readdirSync(feed.folder), ['connector.yaml', 'in'])
})

test('a dry run plans a correction and its child table from the kept files, and leaves those as they are', async () => {
  const feed = feedIn({ t: { key: ['id'], explode: ['tags'] } })
  const first = { 't/1/a.jsonl': '{"id":1,"tags":["a"]}\n' }
  await feed.load({ ...first, 't/2/a.jsonl': '{"id":1,"tags":["b"]}\n' })
  feed.put(first)
  assert.deepEqual(await dryRun(feed), { 'dbo.t': 'nothing', 'dbo.t_tags': 'nothing' })
  feed.put({ 't/2/a.jsonl': '{"id":2,"tags":["c","d"]}\n' })
  assert.deepEqual(await dryRun(feed), { 'dbo.t': [1, 0], 'dbo.t_tags': [2, 0] })
  await feed.load()
  assert.deepEqual(await feed.rows('id, entry_value', 't_tags'), ['1|a', '2|c', '2|d'])
})

test('a dry run names a period that a run would refuse', async () => {
  const feed = feedIn({ keyed: { key: ['id'] } }, { destination: { type: 'lakehouse', path: 'data' } })
  feed.put({ 't/1/a.csv': 'day\n01/02/2026\n', 't/2/a.csv': 'day\n2026-01-31\n', 'keyed/1/a.csv': 'id\n1\n' })
  const found = await dryRun(feed)
  assert.match(found.t, /t\/1\/a\.csv: the dates in column day are ambiguous/)
  assert.deepEqual(found['dbo.keyed'], [1, 0])
  assert.deepEqual(found['dbo.t'], [1, 0])
})

test('a dry run fetches no more than the first load needs', async (t) => {
  const vendor = await startVendor(t, ({ path, query }) =>
    path === '/events'
      ? JSON.stringify({ data: [{ id: query.cursor ?? '' }], next_cursor: `${query.cursor}+` })
      : 'id\n1\n',
  )
  const tables = { events: { pages: { path: 'events' } }, days: { export: { path: '{period}', since: '2020-01-01' } } }
  const feed = feedIn(tables, { source: { type: 'feed', url: vendor.url }, batch: { maxRecords: 2 } })
  assert.deepEqual(await dryRun(feed), { 'dbo.events': [2, 0], 'dbo.days': [1, 0] })
  assert.deepEqual(
    vendor.requests.map(({ path }) => path),
    ['/events', '/events', '/2020-01-01'],
  )
})
