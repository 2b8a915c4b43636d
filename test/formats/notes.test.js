import { test } from 'node:test'
import { fileURLToPath } from 'node:url'
import { NOTES } from './notes.js'
import { site } from './site.js'

for (const [name, { table, more, goOn }] of Object.entries(NOTES))
  test(`a table goes on from what was stored: ${name}`, async () => {
    const it = site(table, more)
    await it.restore(fileURLToPath(new URL(`notes-1/${name}.yaml`, import.meta.url)))
    await goOn(it)
  })
