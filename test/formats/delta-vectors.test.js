import assert from 'node:assert/strict'
import { join } from 'node:path'
import { test } from 'node:test'
import { fileURLToPath } from 'node:url'
import { longTextInFiles } from '#src/destinations/lakehouse/long-text.js'
import { change } from '../support/debezium.js'
import { deltaAt, ourCopy, rowsOf } from '../support/lakehouse.js'
import { site } from './site.js'

test('a stored keyed Delta table goes on from its deletion vectors and its tags', async () => {
  const it = site({}, { destination: { type: 'lakehouse', path: 'data' } })
  await it.restore(fileURLToPath(new URL('delta-vectors-1/table.yaml', import.meta.url)))
  await it.load([change('u', { id: 2, v: 'c' })])
  const root = join(it.folder, 'data')
  assert.deepEqual(await rowsOf(await ourCopy(root), 'id, left(v, 1)'), ['1|b', '2|c', '3|x'])
  assert.deepEqual(longTextInFiles((await deltaAt(root).log.snapshot()).files.values()), ['v'])
})
