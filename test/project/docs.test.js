import assert from 'node:assert/strict'
import { existsSync, readdirSync, readFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { test } from 'node:test'
import { parse } from 'yaml'
import { parseConnector } from '#src/config/load.js'
import { SCHEMA_FILE, schemaText } from '../../scripts/connector-schema.js'
import { cli } from '../support/cli.js'

const pages = [
  'README.md',
  'CHANGELOG.md',
  ...readdirSync('docs', { recursive: true })
    .filter((name) => name.endsWith('.md'))
    .map((name) => join('docs', name)),
].map((path) => ({ path, text: readFileSync(path, 'utf8') }))
const found = (pattern) =>
  pages.flatMap(({ path, text }) => [...text.matchAll(pattern)].map(([, match]) => ({ path, match })))

test('each YAML example is a valid connector file, or part of one', () => {
  const examples = found(/```yaml\n(.*?)```/gs)
  assert.ok(examples.length > 10)
  for (const { path, match } of examples) {
    const part = parse(match.replace(/\$\{\w+\}/g, 'from-environment'))
    const whole = { name: 'docs', destination: { type: 'warehouse', path: 'data' }, ...part }
    assert.doesNotThrow(() => parseConnector(whole, '.'), `${path}:\n${match}`)
  }
})

test('each command and option in the docs exists', async () => {
  const helps = new Map()
  const commands = found(/(?:^|`|npx |\$ )onelake-sync ([a-z][^`#\n]*)/gm)
  assert.ok(commands.length > 20)
  for (const { path, match } of commands) {
    const [name] = /^(?:dead-letters|cursors) (?:list|replay|reset|correct|discard)|^[a-z-]+/.exec(match)
    if (!helps.has(name)) helps.set(name, (await cli(...name.split(' '), '--help')).stdout)
    assert.ok(helps.get(name).startsWith(`Usage: onelake-sync ${name}`), `${path}: ${name}`)
    for (const [option] of match.matchAll(/--[a-z-]+/g))
      assert.ok(helps.get(name).includes(option), `${path}: ${name} ${option}`)
  }
})

test('each link leads to a file and heading that exist', () => {
  const slug = (heading) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-')
  for (const { path, match } of found(/\]\((?!https?:)([^)]+)\)/g)) {
    const [file, anchor] = match.split('#')
    const target = file ? join(dirname(path), file) : path
    assert.ok(existsSync(target), `${path}: ${match}`)
    const headings = () => [...readFileSync(target, 'utf8').matchAll(/^#+ (.*)/gm)].map(([, heading]) => slug(heading))
    assert.ok(!anchor || headings().includes(anchor), `${path}: ${match}`)
  }
})

test('the schema for editors is current (node scripts/connector-schema.js), and each of its keys is in the docs', async () => {
  const schema = JSON.parse(readFileSync(SCHEMA_FILE, 'utf8'))
  assert.deepEqual(schema, JSON.parse(await schemaText()))
  const keys = new Set()
  JSON.stringify(
    schema,
    (name, value) => (name === 'properties' && Object.keys(value).forEach((key) => keys.add(key)), value),
  )
  const manual = pages.map(({ text }) => text).join()
  assert.deepEqual(
    [...keys].filter((key) => !new RegExp(`[\`. ]${key}[\`:.,]`).test(manual)),
    [],
  )
})
