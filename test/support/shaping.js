import { createHmac } from 'node:crypto'
import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { parseTableName, tableSettings } from '#src/config/table-settings.js'
import { withSession } from '#src/duckdb/engine.js'
import { findTables } from '#src/operations/shared/named-tables.js'
import { resetTables } from '#src/operations/reset/reset-tables.js'
import { withResources } from '#src/operations/shared/resources.js'
import { copyTable } from '#src/operations/shared/table-rows.js'
import { query } from '#src/duckdb/memory.js'
import { ScratchFolder } from '#src/operations/shared/scratch-sql.js'
import { topicTableOf } from '#src/operations/shared/topic-table.js'
import { verifyTable } from '#src/operations/verify/verify.js'
import { toJson } from './debezium.js'
import { changeLogIn, runOnce, servicesIn } from './in-process.js'
import { findings } from './recovery.js'
import { scratch } from './scratch.js'

export const HASH_KEY = 'a key for tests'
export const hashOf = (text, key = HASH_KEY) => createHmac('sha256', key).update(text).digest('hex')

let seconds = 0

/** A Postgres event, later than all before it. `more` has the record's topic and the source's db and table. */
export function event(op, row, { topic, partition, key = row && { id: row.id }, before = null, ...origin } = {}) {
  const timestampMs = 1767225600000 + ++seconds * 1000
  const source = {
    connector: 'postgresql',
    db: 'shop',
    schema: 'public',
    table: 't',
    ts_ms: timestampMs,
    lsn: seconds,
    ...origin,
  }
  const value = { before: op === 'd' ? row : before, after: op === 'd' ? null : row, source, op, ts_ms: timestampMs }
  return { topic, partition, timestampMs, key: key && toJson(key), value: toJson(value) }
}

/** All that the files under `folder` hold, with Parquet decoded and base64 undone. */
export async function contentOf(folder) {
  const paths = existsSync(folder) ? readdirSync(folder, { recursive: true }).map((name) => join(folder, name)) : []
  let content = ''
  for (const path of paths.filter((each) => statSync(each).isFile())) {
    const text = readFileSync(path, 'latin1')
    content += text
    if (path.endsWith('.parquet'))
      content += JSON.stringify(await withSession((session) => session.query(`FROM read_parquet('${path}')`)))
    if (path.endsWith('.jsonl'))
      for (const [base64] of text.matchAll(/[\w+/=]{12,}/g)) content += Buffer.from(base64, 'base64')
  }
  return content
}

/** A change log and its tables, in a destination of this type. `settings` may be changed between loads. */
export function shapedSite(given, type = 'warehouse') {
  const folder = scratch()
  const { source, add } = changeLogIn(folder)
  const path = join(folder, 'data')
  const settings = { source, hashKey: HASH_KEY, destination: { type, path }, ...given }
  const use = (work) => withResources(servicesIn(folder, settings), work)
  const logged = []
  const note = (facts, message) => logged.push(`${message} ${JSON.stringify(facts)}`)
  const site = {
    folder,
    settings,
    logged,
    use,
    add,
    /** Gives the message with which each table stopped. */
    async attempt(records = []) {
      add(records)
      const log = { debug: note, info: note, warn: note, error: note }
      const { stopped } = await runOnce(folder, settings, { log })
      return [...stopped.values()].map(({ message }) => message)
    },
    async load(records) {
      const [stop] = await site.attempt(records)
      if (stop) throw new Error(stop)
    },
    /** Each row's cells, joined by `|` and sorted. Undefined if there is no such table. */
    rows: (columns, name = 'dbo.t') =>
      use(async (resources) => {
        const whole = { ...tableSettings(resources.connector, 'any'), table: parseTableName(name), addColumns: {} }
        const state = await resources.destination.table(whole).inspect()
        return (
          state.columns &&
          ScratchFolder.use(async (scratchFolder) => {
            const { relation } = await copyTable(resources, whole, state.columns, scratchFolder)
            const rows = await query(`SELECT ${columns} FROM ${relation}`)
            return rows.map((row) => Object.values(row).map(String).join('|')).sort()
          })
        )
      }),
    /** By input, what `verify` finds. */
    verify: () =>
      use(async (resources) => {
        const found = {}
        for (const { settings: each } of await findTables(resources, [])) {
          const verification = await verifyTable(topicTableOf(resources, each.input))
          if (verification) found[each.input] = findings(verification)
        }
        return found
      }),
    reset: (name, request = {}) => resetTables(servicesIn(folder, settings), [name], request),
    content: () => contentOf(path),
  }
  return site
}
