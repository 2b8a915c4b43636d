import assert from 'node:assert/strict'
import { existsSync, mkdirSync, statSync, utimesSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { makeTemporaryFolder } from '#src/core/temporary-folder.js'
import { eventually } from '../support/cli.js'
import { scratch } from '../support/scratch.js'

function age(folder, hours) {
  const seconds = Date.now() / 1000 - hours * 3600
  utimesSync(folder, seconds, seconds)
}

test("a killed process's temporary folder is removed, while one in use is kept current", async () => {
  const within = scratch()
  const others = Object.entries({ 'onelake-sync-tmp-killed': 7, 'onelake-sync-tmp-recent': 5, 'onelake-sync-demo': 7 })
  const [killed, ...kept] = others.map(([name, hours]) => {
    const folder = join(within, name)
    mkdirSync(folder)
    writeFileSync(join(folder, 'rows'), 'kim')
    age(folder, hours)
    return folder
  })
  const own = makeTemporaryFolder(within)
  age(own, 7)
  await eventually('the sweep', () => !existsSync(killed) && statSync(own).mtimeMs > Date.now() - 60_000)
  assert.deepEqual(kept.map(existsSync), [true, true])
})
