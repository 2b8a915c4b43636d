import assert from 'node:assert/strict'
import { existsSync, symlinkSync } from 'node:fs'
import { test } from 'node:test'
import { FolderLake } from '#src/lake/folder-lake.js'
import { change } from '../support/debezium.js'
import { hurriedClock } from '../support/fabric/connector.js'
import { changeLogIn, runOnce } from '../support/in-process.js'
import { scratch } from '../support/scratch.js'

const skip = !existsSync('/dev/full') && 'needs /dev/full'

for (const type of ['warehouse', 'lakehouse']) {
  test(`a ${type} waits while the disk is full, and then goes on`, { skip }, async (t) => {
    const folder = scratch()
    const { source, add } = changeLogIn(folder)
    add([change('c', { id: 1 })])
    const { publish } = FolderLake.prototype
    let fullFor = 3
    t.mock.method(FolderLake.prototype, 'publish', function (path, fill, options) {
      const onFullDisk = (file) => (
        path.endsWith('.parquet') && fullFor-- > 0 && symlinkSync('/dev/full', file),
        fill(file)
      )
      return publish.call(this, path, onFullDisk, options)
    })
    const said = []
    const log = { debug() {}, error() {}, info: (_, text) => said.push(text), warn: (_, text) => said.push(text) }
    const { stopped } = await runOnce(
      folder,
      { source, destination: { type, path: 'data' } },
      { clock: hurriedClock, log },
    )
    assert.deepEqual([...stopped], [])
    assert.equal(said.filter((text) => /no space left on device.*\. Free some disk space\.$/i.test(text)).length, 3)
    assert.ok(said.includes('Loaded 1 records into dbo.t'))
  })
}
