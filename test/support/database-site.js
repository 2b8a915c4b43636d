import { readFileSync } from 'node:fs'
import { fileURLToPath } from 'node:url'
import { databaseChecks } from '#src/operations/database/database-checks.js'
import { originOf } from '#src/operations/database/origins.js'
import { verifyAgainstDatabase } from '#src/operations/database/verify-database.js'
import { findInput, topicTableOf } from '#src/operations/shared/topic-table.js'
import { servicesIn } from './in-process.js'
import { findings, tableUnderTest } from './recovery.js'

/** `tableUnderTest`, with a source database at `url`. */
export function withSourceDatabase(url, table, more) {
  const it = tableUnderTest(table, { database: { url, lag: '0s' }, ...more })
  const compare = (name = 't', options = {}) =>
    it.use(async (resources) => {
      options.prepare?.(resources)
      const origin = await originOf(topicTableOf(resources, await findInput(resources, name)))
      const settings = resources.connector.database
      return verifyAgainstDatabase(origin, { url: settings.url, settings, ...options })
    })
  return Object.assign(it, {
    compare,
    found: async (...args) => findings(await compare(...args)),
    /** The lines that each check of the database would print, by its name. */
    checks: () =>
      it.use(async ({ destination }) => {
        const services = servicesIn(it.folder, it.settings)
        const lines = {}
        for (const { name, run } of databaseChecks(services, destination, services.connector.database, []))
          lines[name] = await run().then(
            (found) => (found.warning ? `warning ${found.warning}` : `ok ${found}`),
            (error) => `FAILED ${error.message}`,
          )
        return lines
      }),
  })
}

/** Runs what was done while real Debezium was recorded, and loads the recording. */
export async function replayCapture(server, name, databaseName) {
  const path = (file) => fileURLToPath(new URL(`../captures/${name}/${file}`, import.meta.url))
  const database = await server.create(databaseName)
  // Line by line, since each is a transaction of its own. A statement may span several.
  for (const statements of readFileSync(path('source.sql'), 'utf8')
    .replace(/^--.*\n?/gm, '')
    .split(/(?<=;)\n/))
    if (statements.trim()) await database.sql(statements)
  const source = { type: 'file', path: path('capture.jsonl'), format: 'kcat' }
  const it = withSourceDatabase(database.url, {}, { source, tables: {} })
  await it.load()
  const lines = readFileSync(path('debezium.properties'), 'utf8').trim().split('\n')
  const debezium = Object.fromEntries(lines.map((line) => line.replace(/^out\.\w+\./, 'value.').split('=')))
  return Object.assign(it, { database, debezium })
}
