import assert from 'node:assert/strict'
import { execFileSync } from 'node:child_process'
import { readdirSync, readFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { test } from 'node:test'
import { BIN } from '../support/cli.js'

const FOLDER = dirname(BIN)
const chunks = readdirSync(FOLDER)
  .filter((name) => name.endsWith('.js') && name !== 'main.js')
  .map((name) => join(FOLDER, name))

test('every package in the bundle has its licence beside it', () => {
  const origins = chunks.flatMap((file) => [
    ...readFileSync(file, 'utf8').matchAll(/^\/\/.*node_modules\/((?:@[^/]+\/)?[^/]+)/gm),
  ])
  const inlined = new Set(origins.map(([, name]) => name))
  const headings = readFileSync(join(FOLDER, 'LICENSES.txt'), 'utf8').split('\n')
  assert.ok(inlined.has('kafkajs'))
  assert.deepEqual(
    [...inlined].filter((name) => !headings.includes(name)),
    [],
  )
})

test('every package that the bundle leaves out can be required, even where ES modules cannot', () => {
  const ids = chunks.flatMap((file) => [...readFileSync(file, 'utf8').matchAll(/\brequire\("([^."][^"]*)"\)/g)])
  const script = `for (const id of ${JSON.stringify([...new Set(ids.map(([, id]) => id))])}) require(id)`
  assert.match(script, /"mssql"/)
  execFileSync(process.execPath, ['--no-experimental-require-module', '--input-type=commonjs', '-e', script])
})
