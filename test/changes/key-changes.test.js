import assert from 'node:assert/strict'
import { test } from 'node:test'
import { envelope, toJson, UNAVAILABLE } from '../support/debezium.js'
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
