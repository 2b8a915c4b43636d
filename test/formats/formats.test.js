// What an earlier release stored must open whole, and be gone on from. If one of these fails, mend the product: the
// fixtures stand for users' data. See write.js.
import assert from 'node:assert/strict'
import { EventEmitter } from 'node:events'
import { readdirSync } from 'node:fs'
import { join } from 'node:path'
import { describe, test } from 'node:test'
import { setTimeout } from 'node:timers/promises'
import { fileURLToPath } from 'node:url'
import { run } from '#src/operations/run/run.js'
import { connectorStatus } from '#src/operations/status/status.js'
import { DAY_MS, systemClock } from '#src/core/clock.js'
import { silentLog } from '#src/core/log.js'
import { eventually } from '../support/cli.js'
import { change, tombstone } from '../support/debezium.js'
import { DeltaFixture } from '../support/delta/table.js'
import { steppingClock } from '../support/feed.js'
import { servicesIn } from '../support/in-process.js'
import { NOON, readAll } from '../support/reading.js'
import { findings } from '../support/recovery.js'
import { feedSite, lakehouseSite, site, syncSite, WRITTEN_MS } from './site.js'

const HERE = fileURLToPath(new URL('.', import.meta.url))
const row = (id, v) => change('u', { id, v })
const cells = async (it, sql) => (await it.sql(`${sql} ORDER BY ALL`)).map((each) => each.join('|'))

async function statusOf({ folder, settings }) {
  const services = servicesIn(folder, settings)
  const destination = await services.destination()
  return (await connectorStatus(services, destination).finally(() => destination.close())).tables[0]
}

function checkFixtures(folder) {
  async function restored(it, name) {
    await it.restore(join(folder, `${name}.yaml`))
    return it
  }

  test("a warehouse's checkpoint: positions, the delete that awaits its tombstone, and the time", async () => {
    const it = await restored(site({ mode: 'append' }), 'warehouse')
    it.add([tombstone(1), row(3, 'c')])
    const clock = { ...systemClock, nowMs: () => WRITTEN_MS - DAY_MS }
    assert.deepEqual(await it.runWith({ clock }), { applied: 1, deadLetters: 0, stopped: new Map() })
    assert.deepEqual(await cells(it, 'SELECT id, _op, _partition, _offset FROM dbo.t'), [
      '1|d|0|1',
      '1|u|0|0',
      '2|u|1|0',
      '3|u|0|3',
    ])
    assert.deepEqual(await cells(it, 'SELECT arg_max(id, _loaded_at), count(DISTINCT _loaded_at) FROM dbo.t'), ['3|2'])
    assert.deepEqual(findings(await it.verify()), { equal: 4 })
  })

  test('a table gains _source_ts with its next load, and its earlier rows have none', async () => {
    const it = await restored(site({ mode: 'append' }), 'warehouse')
    assert.deepEqual(findings(await it.verify()), { equal: 3 })
    it.add([change('u', { id: 3, v: 'c' }, { atMs: 1_800_000_000_000 })])
    await it.runWith({})
    assert.deepEqual(await cells(it, 'SELECT id, epoch_ms(_source_ts) FROM dbo.t'), [
      '1|',
      '1|',
      '2|',
      '3|1800000000000',
    ])
    assert.deepEqual(findings(await it.verify()), { equal: 4 })
  })

  test("a warehouse's checkpoint: its owner, and its mark of the last record", async () => {
    const it = await restored(site({ mode: 'upsert' }), 'warehouse')
    assert.equal(await it.run(), 'KEY_CHANGED')
    it.settings.tables.t.mode = 'append'
    it.rewrite((line) => ({ ...line, payload: line.payload.replace('"b"', '"c"') }))
    assert.equal(await it.run(), 'TOPIC_RECREATED')
  })

  test('dead letters that were replayed, discarded, given a new reason, or left alone', async () => {
    const it = await restored(site({ mode: 'history' }), 'dead-letters')
    const [reworded, keyless, ...others] = await it.letters()
    assert.deepEqual([reworded.offset, keyless.offset, keyless.reason, others], [4, 5, 'it has no key', []])
    assert.match(reworded.reason, /\bid\b/)
    assert.deepEqual(
      [reworded.key, reworded.value.toString(), reworded.timestampMs],
      [null, row(null, 'Größe').value, WRITTEN_MS],
    )
    assert.ok(reworded.headers.includes('trace'))
    it.settings.tables.t.key = ['id']
    assert.deepEqual(
      (await it.replay()).map(({ outcome }) => outcome),
      ['kept', 'replayed'],
    )
    assert.deepEqual(await cells(it, 'SELECT id, v, _valid_to IS NULL FROM dbo.t'), [
      '1|a|false',
      '1|b|true',
      '3|d|true',
      '4|e|true',
    ])
    const found = await it.verify()
    assert.deepEqual([findings(found), found.coverage.deadLetters], [{ equal: 4 }, 2])
  })

  test('the note of a stop, which lapses with a reset', async () => {
    const it = await restored(site(), 'stop')
    const { state, reason } = await statusOf(it)
    assert.deepEqual([state, reason], ['stopped', 'TRUNCATE_UNORDERED'])
    await it.reset({ from: 'end', discardRows: true })
    assert.equal((await statusOf(it)).state, 'ok')
  })

  test("a reset's notice, and what it left in the checkpoint", async () => {
    const it = site({ mode: 'append', every: '50ms' })
    const [notice] = await it.restore(join(folder, 'reset.yaml'), /\/resets\//)
    const [stop, messages] = [new AbortController(), []]
    const log = { ...silentLog, info: (_, message) => messages.push(message) }
    it.add([row(9, 'b')])
    const running = run(servicesIn(it.folder, it.settings, { signal: stop.signal, log }), { once: false })
    try {
      await eventually('the load', () => messages.some((message) => message.startsWith('Loaded')))
      await (await it.lake()).write(...notice)
      await eventually('the notice', () =>
        messages.some((message) => message.startsWith('dbo.t was changed by a command')),
      )
    } finally {
      stop.abort()
    }
    await running
    assert.deepEqual(await cells(it, 'SELECT id FROM dbo.t'), ['1', '2', '8', '9'])
    assert.deepEqual(findings(await it.verify()), { equal: 2, uncovered: 2 })
  })

  for (const [where, spoiled] of Object.entries({ 'its log': '_onelake_sync/checkpoint-', 'its copy': '_delta_log' })) {
    test(`a Delta table's checkpoint from ${where}, and its notebook's last run`, async (t) => {
      const it = await lakehouseSite(t)
      const lake = await it.lake()
      for (const [path, content] of await it.restore(join(folder, 'lakehouse.yaml'), new RegExp(spoiled)))
        if (path.includes('_delta_log'))
          await lake.write(path, Buffer.from(content.toString().replace(/^\{"commitInfo".*\n/, '')))
      await it.load()
      assert.equal(it.runs, 0)
      await it.load([row(3, 'c')])
      const services = servicesIn(it.folder, {
        ...it.settings,
        externalSources: { own: { ...it.settings.destination, notebook: undefined } },
      })
      const rows = await readAll(services, "SELECT v FROM ext_onelake('own', 't', 'dbo') ORDER BY v")
      assert.deepEqual([rows.map(({ v }) => v), it.runs], [['a', 'b', 'c'], 1])
    })
  }

  test("a sync's lease is waited out, and its cursor knows the rows that were only moved", async () => {
    const it = await restored(syncSite(), 'sync')
    const table = Object.assign(new DeltaFixture(join(it.folder, 'lake'), 'events'), { version: 1 })
    const rows = `SELECT id::BIGINT AS id, ${NOON}::BIGINT AS ms, make_timestamptz(ms * 1000) AS "at", note
      FROM (VALUES (1, 'a'), (2, 'changed'), (3, 'c')) AS t(id, note)`
    table.commit(
      { remove: { path: 'part-0.parquet', dataChange: true } },
      await table.file(rows, { name: 'part-1.parquet' }),
    )
    const [clock, events, delivered] = [steppingClock(WRITTEN_MS), new EventEmitter(), []]
    events.on('synced', (synced) => delivered.push(synced.rows))
    await it.runWith({ clock, events })
    assert.ok(clock.atMs >= WRITTEN_MS + 30_000)
    assert.deepEqual([delivered, await cells(it, 'SELECT id, note FROM dbo.copy')], [[2], ['1|a', '2|changed', '3|c']])
  })

  test("a feed's periods, recent and older, and its place in a page", async (t) => {
    const it = await restored(await feedSite(t), 'feed')
    it.ids.push(4, 5)
    assert.equal((await it.runWith({ clock: steppingClock(WRITTEN_MS + DAY_MS) })).applied, 3)
    assert.deepEqual(
      it.requests.map(({ path, query }) => query.cursor ?? path),
      ['/days/2026-05-01.csv', '2', '4'],
    )
    assert.deepEqual(await cells(it, 'SELECT id FROM dbo.events'), ['1', '2', '3', '4', '5'])
    assert.deepEqual(await cells(it, 'SELECT count(*), count(DISTINCT _period), count(amount) FROM dbo.days'), [
      '102|102|102',
    ])
  })

  test("a feed's count of requests, by the minute and by the day", async (t) => {
    const it = await restored(await feedSite(t, { perDay: 104, perMinute: 43 }), 'feed')
    it.ids.push(4, 5)
    const clock = steppingClock(WRITTEN_MS + 70_000)
    // The minute for which the marks wait, beside the feed, must not pass at a stroke.
    const { sleep } = clock
    clock.sleep = (ms, signal) => (ms < 60_000 ? sleep(ms, signal) : setTimeout(ms, undefined, { signal }))
    const { stopped } = await it.runWith({ clock })
    assert.match(stopped.get('dbo.events').message, /104 requests .* used up/)
    // Other short waits move the same clock.
    const untilRequest = clock.sleeps.slice(0, clock.sleeps.findIndex((ms) => ms > 10_000) + 1)
    assert.deepEqual([it.requests.length, untilRequest.reduce((sum, ms) => sum + ms, 0)], [1, 52_000])
  })
}

for (const name of readdirSync(HERE).filter((each) => each.startsWith('format-')))
  describe(name, () => checkFixtures(join(HERE, name)))
