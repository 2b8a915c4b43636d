import assert from 'node:assert/strict'
import { readdirSync, readFileSync } from 'node:fs'
import { dirname, join, relative, sep } from 'node:path'
import { test } from 'node:test'

/** The table in the docs is the rule. */
const LAYERS = [...readFileSync('docs/architecture.md', 'utf8').matchAll(/^\| `(\w+)\/` \|/gm)].map(([, name]) => name)
const layerOf = (path) => relative('src', path).split(sep)[0]
const files = readdirSync('src', { recursive: true })
  .filter((path) => path.endsWith('.ts') && path !== 'index.ts')
  .map((path) => ({ path: join('src', path), text: readFileSync(join('src', path), 'utf8') }))

test('imports point one way, up the table of folders in the architecture', () => {
  assert.deepEqual(new Set(files.map(({ path }) => layerOf(path))), new Set(LAYERS))
  const backwards = files.flatMap(({ path, text }) =>
    [...text.matchAll(/(?:from |import\(?\s*)'(\.[^']+)'/g)]
      .filter(([, target]) => LAYERS.indexOf(layerOf(join(dirname(path), target))) > LAYERS.indexOf(layerOf(path)))
      .map(([, target]) => `${path} imports ${target}`),
  )
  assert.deepEqual(backwards, [])
})

test('no file imports itself by way of others', () => {
  const importsOf = new Map(
    files.map(({ path, text }) => [
      path,
      [...text.matchAll(/from '(\.[^']+)\.js'/g)].map(([, target]) => join(dirname(path), `${target}.ts`)),
    ]),
  )
  const checked = new Set()
  function check(path, trail) {
    assert.ok(!trail.includes(path), [...trail, path].join(' imports '))
    if (checked.has(path)) return
    checked.add(path)
    for (const target of importsOf.get(path) ?? []) check(target, [...trail, path])
  }
  for (const path of importsOf.keys()) check(path, [])
})

test('only the command line prints or exits', () => {
  const others = files.filter(
    ({ path, text }) => layerOf(path) !== 'cli' && /process\.(stdout|stderr|exit)\b/.test(text),
  )
  assert.deepEqual(
    others.map(({ path }) => path),
    [],
  )
})
