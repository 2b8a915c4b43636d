import assert from 'node:assert/strict'
import { execFileSync } from 'node:child_process'
import { cpSync, readdirSync, readFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { test } from 'node:test'
import { compile } from '#src/cli/compiled-code.js'
import { BIN } from '../support/cli.js'
import { scratch } from '../support/scratch.js'

const FOLDER = dirname(BIN)
const chunks = readdirSync(FOLDER)
  .filter((name) => name.endsWith('.js') && name !== 'main.js')
  .map((name) => join(FOLDER, name))

test('the Node that built the command takes its bytecode', () => {
  assert.ok(chunks.length)
  for (const file of chunks) assert.equal(compile(file).cachedDataRejected, false, file)
})

test('the command runs without bytecode, as it must on another Node', () => {
  const copy = scratch()
  cpSync('package.json', join(copy, 'package.json'))
  cpSync(FOLDER, join(copy, 'dist/bin'), { recursive: true, filter: (path) => !path.endsWith('.bin') })
  assert.match(String(execFileSync(process.execPath, [join(copy, 'dist/bin/main.js'), '--help'])), /^Usage: /)
})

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
