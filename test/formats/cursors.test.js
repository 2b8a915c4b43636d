// Cursors of format 2. The sample has a sync on each path, after one run over the rows 1 a, 2 b and 3 b.
import assert from 'node:assert/strict'
import { EventEmitter } from 'node:events'
import { join } from 'node:path'
import { test } from 'node:test'
import { fileURLToPath } from 'node:url'
import { DeltaFixture } from '../support/delta/table.js'
import { NOON } from '../support/reading.js'
import { syncSite } from './site.js'

test('stored cursors go on, by cursor and by difference', async () => {
  const it = syncSite()
  const { copy } = it.settings.syncs
  it.settings.syncs.distinct = { ...copy, query: copy.query.replace('id,', 'DISTINCT id,') }
  await it.restore(fileURLToPath(new URL('cursors-2/syncs.yaml', import.meta.url)))
  const table = Object.assign(new DeltaFixture(join(it.folder, 'lake'), 'events'), { version: 1 })
  const rows = `SELECT id::BIGINT AS id, ms, make_timestamptz(ms * 1000) AS "at", note
    FROM (VALUES (1, ${NOON}, 'a'), (2, ${NOON}, 'changed'), (4, 0, 'late')) AS t(id, ms, note)`
  table.commit(
    { remove: { path: 'part-0.parquet', dataChange: true } },
    await table.file(rows, { name: 'next.parquet' }),
  )
  const [events, delivered] = [new EventEmitter(), []]
  events.on('synced', (synced) => delivered.push(synced.rows))
  await it.runWith({ events })
  const ids = async (name) => (await it.sql(`SELECT id FROM dbo."${name}" ORDER BY id`)).join()
  assert.deepEqual([delivered, await ids('copy'), await ids('distinct')], [[2, 3], '1,2,3,4', '1,2,4'])
})
