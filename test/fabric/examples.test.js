import assert from 'node:assert/strict'
import { readdirSync, readFileSync } from 'node:fs'
import { test } from 'node:test'
import { fileURLToPath } from 'node:url'
import { parse } from 'yaml'
import { z } from 'zod'
import { loadConnector } from '#src/config/load.js'
import { schemaText } from '../../scripts/connector-schema.js'

const folder = new URL('../../connectors/', import.meta.url)
const examples = readdirSync(folder).filter((name) => name.endsWith('.yaml'))
const editor = z.fromJSONSchema(JSON.parse(await schemaText()))

for (const name of examples) {
  test(`connectors/${name} is valid, to the command and to an editor`, async () => {
    const file = fileURLToPath(new URL(name, folder))
    const text = readFileSync(file, 'utf8')
    for (const [, variable] of text.matchAll(/\$\{(\w+)\}/g))
      process.env[variable] = variable.endsWith('URL') ? 'https://example.invalid' : 'example'
    assert.equal((await loadConnector(file)).name, parse(text).name)
    assert.deepEqual(editor.safeParse(parse(text)).error?.issues, undefined)
    assert.equal(editor.safeParse({ ...parse(text), misspelt: true }).success, false)
  })
}
