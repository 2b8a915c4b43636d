import assert from 'node:assert/strict'
import { test } from 'node:test'
import { systemClock } from '#src/core/clock.js'
import { CREATE_OVERDUE_MS } from '#src/core/column-notes.js'
import { envelope, toJson, UNAVAILABLE } from '../support/debezium.js'
import { runOnce } from '../support/in-process.js'
import { event } from '../support/logged-event.js'
import { seeded } from '../support/random.js'
import { tableUnderTest } from '../support/recovery.js'

const SEEDS = Number(process.env.MODEL_SEEDS ?? 1)
const LIVE = { upsert: 'TRUE', 'soft-delete': 'NOT _deleted', history: '_valid_to IS NULL' }
const KEYS = [1, 2, 3].flatMap((sku) => [null, 'a'].map((variant) => ({ sku, variant })))

/** A database whose rows keep moving between a few keys on three partitions, and its events. No update sends `body`. */
function simulate(random, steps) {
  const [rows, records] = [new Map(), []]
  const send = (op, key, row, atMs, more = {}) =>
    records.push({
      partition: KEYS.indexOf(key) % 3,
      timestampMs: 1e12 + records.length,
      key: toJson(key),
      value: op && toJson(envelope(op, { ...key, ...row }, { atMs, before: more.before })),
      headers: more.header?.map((part) => (typeof part === 'string' ? part : toJson(part))),
    })
  for (let step = 0, atMs = 1e12; step < steps; step++, atMs += 1000) {
    const [key, other] = [random.pick(KEYS), random.pick(KEYS)]
    const [row, unchanged] = [rows.get(key), { n: step, body: UNAVAILABLE }]
    const action = row
      ? random.pick(rows.has(other) ? ['update', 'delete'] : ['move', 'move', 'move in one'])
      : 'insert'
    rows.delete(key)
    if (action !== 'delete')
      rows.set(action.startsWith('move') ? other : key, { n: step, body: row?.body ?? `text ${step}` })
    if (action === 'insert') send('c', key, rows.get(key), atMs)
    else if (action === 'update') send('u', key, unchanged, atMs)
    else if (action === 'move in one') send('u', other, unchanged, atMs, { before: key })
    else {
      const header = action === 'move' ? ['__debezium.newkey', other] : undefined
      for (const op of ['d', null]) send(op, key, {}, atMs, { header })
      if (header) send('c', other, unchanged, atMs, { header: ['__debezium.oldkey', key] })
    }
  }
  return { records, rows: [...rows].map(([{ sku, variant }, { n, body }]) => [String(sku), variant, String(n), body]) }
}

for (const [index, [mode, isLive]] of Object.entries(LIVE).entries()) {
  test(`${mode}: rows keep their large values through any changes of key, wherever batches and runs end`, async () => {
    for (let seed = index; seed < 3 * SEEDS; seed += 3) {
      const random = seeded(seed)
      const { records, rows } = simulate(random, 24)
      const it = tableUnderTest({ mode }, { batch: { maxRecords: random.pick([2, 3, 7]) } })
      while (records.length) await it.load(records.splice(0, random.pick([5, 13, 20])))
      const found = await it.sql(`SELECT sku, variant, n, body FROM dbo.t WHERE ${isLive} ORDER BY n`)
      assert.deepEqual(
        found,
        rows.sort((a, b) => a[2] - b[2]),
        `seed ${seed}`,
      )
      assert.deepEqual((await it.verify()).examples, [], `seed ${seed}`)
    }
  })
}

for (const [what, table] of Object.entries({ table: {}, route: { routeBy: 'source.table', name: 'dbo.{route}' } })) {
  test(`a ${what} says that a delete waits for its create, and applies it once that is overdue`, async () => {
    const it = tableUnderTest(table)
    const after = async (ms) => {
      const clock = { ...systemClock, nowMs: () => Date.now() + ms }
      const { heldBack } = await runOnce(it.folder, it.settings, { clock })
      return [heldBack, (await it.sql('SELECT v FROM dbo.t ORDER BY v')).flat()]
    }
    const moved = { ...event('d', 1, null, 3), headers: { '__debezium.newkey': '{"id":3}' } }
    it.add([event('c', 1, 'a', 1), event('c', 2, 'b', 2, { partition: 1 }), moved])
    const waiting = [[{ table: 'dbo.t' }], ['a', 'b']]
    assert.deepEqual(await after(0), waiting)
    assert.deepEqual(await after(CREATE_OVERDUE_MS / 2), waiting)
    assert.deepEqual(await after(CREATE_OVERDUE_MS), [undefined, ['b']])
  })
}

for (const [mode, isLive] of Object.entries(LIVE)) {
  test(`${mode}: a row keeps its large value when its create comes after other changes, in another partition`, async () => {
    const half = (op, id, other, at, more) => ({
      ...event(op, id, UNAVAILABLE, at, more),
      headers: { [op === 'd' ? '__debezium.newkey' : '__debezium.oldkey']: toJson({ id: other }) },
    })
    const it = tableUnderTest({ mode })
    const live = async () => (await it.sql(`SELECT id || v FROM dbo.t WHERE ${isLive} ORDER BY id`)).flat()
    await it.load(['a', 'b', 'c', 'd'].map((v, id) => event('c', id, v, id + 1, { partition: id % 2 })))
    await it.load([half('d', 0, 5, 10), half('d', 2, 7, 11), half('d', 3, 9, 12), event('u', 1, 'B', 13)])
    assert.deepEqual((await it.verify()).examples, [])
    // A crash had lost two of the creates. The third takes too long.
    await it.load([half('c', 5, 0, 10, { sent: 60, partition: 1 }), half('c', 7, 2, 11, { sent: 60, partition: 1 })])
    assert.deepEqual(await live(), ['1B', '3d', '5a', '7c'])
    await it.load([event('u', 1, 'later', 80)])
    assert.deepEqual(await live(), ['1later', '5a', '7c'])
    assert.deepEqual((await it.verify()).examples, [])
    // It comes after all, with nothing left to copy from.
    await it.load([half('c', 9, 3, 12, { sent: 90, partition: 1 })])
    assert.match((await it.letters())[0].reason, /the old row has been deleted/)
    await it.replay()
    assert.deepEqual(await it.sql(`SELECT v, _rescued IS NOT NULL FROM dbo.t WHERE id = 9`), [[null, 'true']])
  })
}
