import assert from 'node:assert/strict'
import { test } from 'node:test'
import { fileURLToPath } from 'node:url'
import { event } from '../support/logged-event.js'
import { findings } from '../support/recovery.js'
import { site } from './site.js'

test('the keys that were pruned and erased, and the marks of completeness', async () => {
  const it = site()
  await it.restore(fileURLToPath(new URL('commands-1/commands.yaml', import.meta.url)))
  await it.load([event('u', 2, 'erased', 10)])
  assert.deepEqual(await it.sql('SELECT v FROM dbo.t'), [['kept']])
  assert.deepEqual(findings(await it.verify()), { equal: 1, pruned: 1 })
  assert.deepEqual(await it.sql('SELECT name, second(complete_through) FROM onelake_sync.tables'), [['dbo.t', '10']])
})
