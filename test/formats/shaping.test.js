import assert from 'node:assert/strict'
import { test } from 'node:test'
import { fileURLToPath } from 'node:url'
import { runOnce } from '../support/in-process.js'
import { hashOf } from '../support/shaping.js'
import { shapedSite } from './site.js'

for (const sample of ['shaping', 'encrypted-positions'])
  test(`a shared table's parts, the settings that shaped them, and a topic's routes (${sample})`, async () => {
    const it = shapedSite()
    await it.restore(fileURLToPath(new URL(`shaping-1/${sample}.yaml`, import.meta.url)))
    it.add([{ key: '{"id":2}', value: '{"id":2,"kind":"b","email":"kim"}' }])
    assert.equal((await runOnce(it.folder, it.settings)).applied, 1)
    assert.deepEqual(await it.sql('SELECT part, id, email FROM dbo.t ORDER BY ALL'), [
      ['a', '1', hashOf('kim', 'k')],
      ['b', '1', hashOf('lee', 'k')],
      ['b', '2', hashOf('kim', 'k')],
    ])
    it.settings.hashKey = 'another'
    assert.equal(await it.run(), 'SHAPING_CHANGED')
  })
