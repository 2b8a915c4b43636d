import assert from 'node:assert/strict'
import { test } from 'node:test'
import { fileURLToPath } from 'node:url'
import { event } from '../support/logged-event.js'
import { site } from './site.js'

test("a checkpoint's place in the database's log, and its source tables", async () => {
  const it = site({ mode: 'history' })
  await it.restore(fileURLToPath(new URL('order-1/order.yaml', import.meta.url)))
  await it.load([
    event('u', 1, 'c', 3, { sent: 60, partition: 1, table: 't_1' }),
    event('t', null, null, 4, { sent: 61, table: 't_1' }),
  ])
  assert.deepEqual(await it.sql('SELECT v, _valid_to IS NULL FROM dbo.t ORDER BY v'), [
    ['a', 'false'],
    ['b', 'true'],
    ['c', 'false'],
  ])
})
