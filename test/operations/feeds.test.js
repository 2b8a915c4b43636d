import assert from 'node:assert/strict'
import { rmSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { alter } from '#src/operations/alter/alter.js'
import { erase } from '#src/operations/erase/erase.js'
import { pauseTables } from '#src/operations/pause/pause.js'
import { resetTables } from '#src/operations/reset/reset-tables.js'
import { run } from '#src/operations/run/run.js'
import { cli, eventually, writeConnector } from '../support/cli.js'
import { feedIn } from '../support/feed.js'
import { servicesIn, sqlIn } from '../support/in-process.js'

const resetOf = (feed, name, request = {}) => resetTables(servicesIn(feed.folder, feed.settings), [name], request)

test("a feed's table is loaded again, unless it has rows of a period that is gone", async () => {
  const feed = feedIn()
  await feed.load({ 't/2026-01/a.csv': 'id\n1\n', 't/2026-02/a.csv': 'id\n2\n' })
  await resetOf(feed, 'dbo.t')
  assert.deepEqual(await feed.rows('id'), [])
  await feed.load()
  assert.deepEqual(await feed.rows('id'), ['1', '2'])

  rmSync(join(feed.root, 't/2026-01'), { recursive: true })
  await assert.rejects(resetOf(feed, 't'), /1 of its rows came from periods that the feed no longer has/)
  await assert.rejects(resetOf(feed, 't', { from: 'end' }), { code: 'USAGE' })
  await resetOf(feed, 't', { discardRows: true })
  await feed.load()
  assert.deepEqual(await feed.rows('id'), ['2'])
})

test('child tables are reset with their parent, and a running feed loads them again', async () => {
  const feed = feedIn({ t: { key: ['id'], explode: ['lines'] } }, { batch: { every: '50ms' } })
  await feed.load({ 't/2026-01/a.jsonl': '{"id":1,"lines":[7,8]}\n' })
  const stop = new AbortController()
  const services = servicesIn(feed.folder, feed.settings, { signal: stop.signal })
  const [opened, loaded] = [new Set(), new Set()]
  services.context.events.on('opened', ({ table }) => opened.add(table)).on('loaded', ({ table }) => loaded.add(table))
  const running = run(services, { once: false })
  try {
    await eventually('the tables to open', () => opened.size === 2)
    assert.deepEqual(
      (await resetOf(feed, 't')).map(({ table }) => table),
      ['dbo.t', 'dbo.t_lines'],
    )
    await eventually('the reload', () => loaded.size === 2)
  } finally {
    stop.abort()
  }
  await running
  assert.deepEqual([await feed.rows('id'), await feed.rows('entry_value', 't_lines')], [['1'], ['7', '8']])
})

test("a feed's letters are not replayed, and leave the list when their file is corrected", async () => {
  const feed = feedIn()
  await feed.load({
    't/2026-01/a.jsonl': '{"id":1}\nnot json\n{"id":3}\n',
    't/2026-02/a.jsonl': '{"id":4}\nnor this\n{"id":5}\n',
  })
  const { code, stderr } = await cli('dead-letters', 'replay', writeConnector(feed.folder, feed.settings))
  assert.equal(code, 2)
  assert.match(stderr, /Correct the file/)
  await feed.load({ 't/2026-01/a.jsonl': '{"id":1}\n{"id":2}\n{"id":3}\n' })
  assert.deepEqual(
    (await feed.letters()).map(({ file }) => file),
    ['t/2026-02/a.jsonl'],
  )
})

test("a feed's table can be paused, renamed and have a key erased", async () => {
  const feed = feedIn({ t: { key: ['id'] } })
  const services = () => servicesIn(feed.folder, feed.settings)
  await feed.load({ 't/2026-01-01/a.csv': 'id,v\n1,a\n2,a\n' })
  await pauseTables(services(), ['t'], true)
  await feed.load({ 't/2026-01-02/a.csv': 'id,v\n1,b\n3,b\n' })
  await erase(services(), 't', [['id', '1']])
  feed.settings.tables.t.name = 'dbo.u'
  await alter(services(), 'dbo.u')
  assert.deepEqual(await sqlIn(feed.folder, 'SELECT id FROM dbo.u'), [['2']])
  await pauseTables(services(), ['t'], false)
  await feed.load({})
  assert.deepEqual(await sqlIn(feed.folder, 'SELECT id FROM dbo.u ORDER BY id'), [['2'], ['3']])
})
