import assert from 'node:assert/strict'
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { changeStream } from '../support/change-stream.js'
import { changeLogIn, runOnce } from '../support/in-process.js'
import { deltaAt, ourCopy, withDeltalake, withoutDeltalake } from '../support/lakehouse.js'
import { modelRows, parquetRows } from '../support/model.js'
import { scratch } from '../support/scratch.js'

test('the example notebook makes the table that upsert would', { skip: withoutDeltalake }, async () => {
  const folder = scratch()
  const root = join(folder, 'data')
  const log = changeLogIn(folder)
  const { records } = changeStream({ seed: 4, count: 240, truncates: true })
  const versions = []
  for (let start = 0; start < records.length; start += 70) {
    log.add(records.slice(start, start + 70))
    await runOnce(folder, {
      source: log.source,
      destination: { type: 'lakehouse', path: root },
      tables: { t: { mode: 'append' } },
    })
    versions.push((await deltaAt(root).log.snapshot()).version)
  }
  const { cells } = JSON.parse(readFileSync(new URL('../../connectors/merge-changes.ipynb', import.meta.url)))
  const code = cells.find(({ id }) => id === 'merge').source.join('')
  const settings = `TABLES, HAS_SCHEMAS, KEYS = ${JSON.stringify(join(root, 'Tables'))}, True, {"dbo.t": ["id", "region"]}`
  const runs = [...versions, versions.at(-1)].map((version) => `table, version = "dbo.t", "${version}"\n${code}`)
  await withDeltalake(root, [settings, ...runs].join('\n'))
  assert.ok(records.some(({ event }) => event.op === 't'))
  assert.deepEqual(await parquetRows(await ourCopy(root, 'Tables/dbo/t_current')), modelRows(records, 'upsert'))
})
