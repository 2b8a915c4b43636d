import assert from 'node:assert/strict'
import { appendFileSync, readdirSync, readFileSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { statusOf } from '#src/cli/commands/run.js'
import { run } from '#src/operations/run/run.js'
import { systemClock } from '#src/core/clock.js'
import { Pipeline } from '#src/pipeline/pipeline.js'
import { cli, jsonLines, writeConnector } from '../support/cli.js'
import { feedIn, steppingClock } from '../support/feed.js'
import { servicesIn } from '../support/in-process.js'
import { seeded } from '../support/random.js'

test('one run loads files that were written a moment ago, and exits with 3 for a bad row', async () => {
  const feed = feedIn({ orders: { name: 'sales.orders' } }, { name: 'shop' })
  const files = { 'orders/2026-01/a.csv': 'id,n\r\n1,2\r\n3\r\n', 'orders/2026-01/manifest.json': '{"rows": 2}' }
  feed.put(files, { ageMs: 0 })
  const file = writeConnector(feed.folder, feed.settings)
  assert.equal((await cli('run', file, '--once')).code, 3)
  assert.deepEqual(await feed.sql('SELECT id, _period FROM sales.orders'), [['1', '2026-01']])
  const letters = jsonLines((await cli('dead-letters', 'list', file, '--json')).stdout)
  assert.deepEqual(
    letters.map(({ topic, file: name, offset }) => [topic, name, offset]),
    [['orders', 'orders/2026-01/a.csv', 3]],
  )
  for (const [name, content] of Object.entries(files))
    assert.equal(readFileSync(join(feed.folder, 'data/Files/shop', name), 'utf8'), content)
})

test('a period loads once, late or not, and a correction replaces it', async () => {
  const feed = feedIn()
  await feed.load({ 't/2/a.csv': 'id\n2\n', 't/2/b.csv': 'id\n22\n' })
  const first = await feed.rows('id, _loaded_at')
  assert.equal((await feed.load()).applied, 0)
  await feed.load({ 't/2/a.csv': 'id\n2\n' })
  assert.deepEqual(await feed.rows('id, _loaded_at'), first)
  await feed.load({ 't/1/a.csv': 'id\n1\n' })
  rmSync(join(feed.root, 't/2/b.csv'))
  await feed.load({ 't/2/a.csv': 'id\n3\n' })
  assert.deepEqual(await feed.rows('id, _period'), ['1|1', '3|2'])
  await feed.load({ 't/2/a.csv': 'id\n' })
  rmSync(join(feed.root, 't/1/a.csv'))
  await feed.load()
  assert.deepEqual(await feed.rows('id, _period'), ['1|1'])
  await feed.load({ 't/1/manifest.json': '{"files":[]}' })
  assert.deepEqual(await feed.rows('id'), [])
})

const HALF_WRITTEN = {
  'a CSV row': { 't/1/a.csv': 'id,n\n1,1\n2' },
  'a quoted cell': { 't/1/a.csv': 'id,n\n1,1\n2,"x' },
  'a character': { 't/1/a.csv': Buffer.from('id,n\n1,café').subarray(0, -1) },
  'a JSON line': { 't/1/a.jsonl': '{"id":1}\n{"id":2,"n":tr' },
  'a JSON list': { 't/1/a.json': '[{"id":1},\n' },
  'an empty file beside another': { 't/1/a.csv': 'id\n1\n', 't/1/b.csv': '' },
  'an empty file': { 't/1/a.csv': '' },
  'a file that the manifest lists': { 't/1/a.csv': 'id\n1\n', 't/1/manifest.json': '{"files":["a.csv","b.csv"]}' },
  'a size that the manifest gives': {
    't/1/a.csv': 'id\n1\n',
    't/1/manifest.json': '{"files":[{"name":"a.csv","bytes":9}]}',
  },
}

for (const [name, files] of Object.entries(HALF_WRITTEN))
  test(`a period waits for the rest of ${name}, and fails the run if that never comes`, async () => {
    const feed = feedIn()
    const result = await feed.load({
      ...files,
      't/2/a.csv': 'id\n9\n',
      't/2/b.csv.part': 'id\n8\n',
      't/2/.c.csv': 'id\n7\n',
    })
    assert.deepEqual([result.heldBack, statusOf(result)], [[{ table: 'dbo.t', period: '1' }], 3])
    assert.deepEqual(await feed.rows('id'), ['9'])
    feed.put(files, { ageMs: 2 * 3_600_000 })
    assert.match((await feed.attempt()).error.message, /Cannot load t\/1/)
  })

test('a file that grows during the wait is loaded only once it stops', async () => {
  const feed = feedIn()
  feed.put({ 't/1/a.csv': 'id\n1' }, { ageMs: -500 })
  const rest = ['2\n3', '4\n']
  const sleep = async () => rest.length && appendFileSync(join(feed.root, 't/1/a.csv'), rest.shift())
  await feed.attempt({ clock: { ...systemClock, sleep } })
  assert.deepEqual(await feed.rows('id'), ['12', '34'])
})

test('an upsert and its child table end as if the periods had come in order, whatever order they came in', async () => {
  const random = seeded(8)
  const feed = feedIn({ t: { key: ['id'], explode: ['tags'] } })
  const periods = new Map()
  const seen = { late: 0, corrected: 0 }
  for (let step = 0; step < 14; step++) {
    const period = 7 + random.below(6)
    if (periods.has(period)) seen.corrected++
    else if ([...periods.keys()].some((other) => other > period)) seen.late++
    const rowOf = (_, index) => ({
      id: random.below(4),
      n: step * 10 + index,
      tags: [step, index].slice(random.below(3)),
    })
    periods.set(period, Array.from({ length: step ? random.below(4) : 3 }, rowOf))
    await feed.load({
      [`t/${period}/a.jsonl`]: periods
        .get(period)
        .map((row) => `${JSON.stringify(row)}\n`)
        .join(''),
    })
    const ordered = [...periods]
      .sort(([a], [b]) => a - b)
      .flatMap(([name, rows]) => rows.map((row) => [row.id, { ...row, name }]))
    const rows = [...new Map(ordered).values()]
    assert.deepEqual(
      await feed.rows('id, n, _period'),
      rows.map(({ id, n, name }) => `${id}|${n}|${name}`).sort(),
      `step ${step}`,
    )
    const entries = rows.flatMap(({ id, tags }) => tags.map((tag, index) => `${id}|${index}|${tag}`))
    assert.deepEqual(await feed.rows('id, entry_key, entry_value', 't_tags'), entries.sort(), `step ${step}`)
  }
  assert.ok(seen.late && seen.corrected)
})

test('a correction keeps the files that it replaces, and one that cannot load changes no other period', async () => {
  const feed = feedIn({ t: { key: ['id'] } }, { name: 'shop' })
  const first = 'id,n\n1,a\n2,a\n'
  await feed.load({ 't/1/a.csv': first, 't/2/a.csv': 'id,n\n2,b\n' })
  await feed.load({ 't/1/a.csv': 'id,n\n2,x\n3', 't/2/a.csv': 'id,n\n3,b\n' })
  assert.deepEqual(await feed.rows('id, n'), ['1|a', '2|a', '3|b'])
  await feed.load({ 't/1/a.csv': 'id,n\n2,x\n3,x\n' })
  assert.deepEqual(await feed.rows('id, n'), ['2|x', '3|b'])
  const replaced = join(feed.folder, 'data/Files/shop/t/1/_replaced')
  assert.deepEqual(
    readdirSync(replaced).map((hash) => readFileSync(join(replaced, hash, 'a.csv'), 'utf8')),
    [first],
  )
})

test('a correction does not touch the rows that it leaves as they were', async () => {
  const feed = feedIn({ t: { key: ['id'] } })
  await feed.load({ 't/1/a.csv': 'id,n\n1,a\n2,a\n', 't/2/a.csv': 'id,n\n2,b\n' })
  const [untouched] = await feed.rows('id, _loaded_at')
  await feed.load({ 't/2/a.csv': 'id,n\n' })
  assert.deepEqual(await feed.rows('id, n'), ['1|a', '2|a'])
  assert.equal((await feed.rows('id, _loaded_at'))[0], untouched)
})

test('a child table that a crash left behind catches up, with exact numbers', async () => {
  const feed = feedIn({
    t: { key: ['id'], mode: 'append', explode: ['costs'] },
    't/costs': { name: 'costs', columns: { entry_value: 'decimal(38,2)' } },
  })
  feed.put({ 't/1/a.csv': 'id,costs\n007,"{""a"": 12345678901234567.89, ""b"": 1}"\n008,{}\n' })
  const crash = new AbortController()
  const services = servicesIn(feed.folder, feed.settings, { signal: crash.signal })
  services.context.events.on('loaded', () => crash.abort())
  await run(services, { once: true })
  await assert.rejects(feed.rows('id', 'costs'), /does not exist/)
  await feed.load()
  assert.deepEqual(await feed.rows('id'), ['007', '008'])
  assert.deepEqual(await feed.rows('id, entry_key, entry_value', 'costs'), ['007|a|12345678901234567.89', '007|b|1.00'])
})

test('the checkpoint stays small, and the oldest period can still be corrected', async () => {
  const feed = feedIn()
  await feed.load(
    Object.fromEntries(Array.from({ length: 110 }, (_, day) => [`t/${day}/a.jsonl`, day ? '' : '{"id":0}'])),
  )
  const [[table]] = await feed.sql("SELECT table_name FROM duckdb_tables() WHERE schema_name = 'onelake_sync'")
  const stored = (await feed.sql(`FROM onelake_sync."${table}"`)).join()
  assert.equal(stored.match(/"stamp"/g).length, 60)
  assert.equal((await feed.load()).applied, 0)
  await feed.load({ 't/0/a.jsonl': '{"id":1}' })
  assert.deepEqual(await feed.rows('id'), ['1'])
})

test('a schedule runs in its time zone, and a table that failed is tried again', async () => {
  const feed = feedIn()
  Object.assign(feed.settings.source, { schedule: '30 6 * * *', timezone: 'Asia/Kolkata' })
  feed.put({ 't/1/a.csv': 'due\n01/02/2024\n' })
  const stop = new AbortController()
  const clock = steppingClock(Date.now())
  const services = servicesIn(feed.folder, feed.settings, { clock, signal: stop.signal })
  services.context.events.on('stopped', () => feed.put({ 't/1/a.csv': 'due\n2024-02-01\n' }))
  services.context.events.on('loaded', () => stop.abort())
  // The source alone, since all that sleeps on this clock moves it.
  const destination = await services.destination()
  const pipeline = new Pipeline(services.connector, destination, undefined, services.context)
  await (await services.source(destination)).run(pipeline, { once: false })
  await destination.close()
  assert.equal(new Date(clock.nowMs()).toISOString().slice(11), '01:00:00.000Z')
  assert.deepEqual(await feed.rows('due'), ['2024-02-01'])
})

test('a first period with no rows does not settle how the key is spelled', async () => {
  const feed = feedIn({ t: { key: ['id'] } })
  await feed.load({ 't/1/a.csv': 'ID\n', 't/2/a.csv': 'ID\n1\n' })
  assert.deepEqual(await feed.rows('id'), ['1'])
})

test('an adopted table whose _period is not text stops', async () => {
  const feed = feedIn({ t: { adopt: true } })
  await feed.load({ 'u/1/a.csv': 'id\n1\n' })
  await feed.sql('CREATE TABLE dbo.t (id INTEGER, _period DATE)')
  await assert.rejects(feed.load({ 't/1/a.csv': 'id\n1\n' }), { code: 'TYPE_CONFLICT' })
})

test('settings that cannot work are refused by name', async () => {
  await assert.rejects(feedIn({ t: { mode: 'history', key: ['id'] } }).load(), /append or upsert/)
  await assert.rejects(feedIn({ t: { explode: ['tags'] } }).load(), /needs a key/)
  await assert.rejects(feedIn({ t: { key: ['id'] } }).load({ 't/1/a.csv': 'n\n1\n' }), /no column id/)
  await assert.rejects(feedIn({}, { source: { type: 'feed', path: 'missing' } }).load(), /does not exist/)
})
