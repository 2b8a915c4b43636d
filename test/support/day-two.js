// Events with a whole source block, and the commands that change a table, for `tableUnderTest`.
import { readdirSync, readFileSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { parquetFile } from '#src/duckdb/parquet.js'
import { copyTable } from '#src/operations/shared/table-rows.js'
import { query } from '#src/duckdb/memory.js'
import { ScratchFolder } from '#src/operations/shared/scratch-sql.js'
import { pruneTable } from '#src/operations/prune/prune.js'
import { topicTableOf } from '#src/operations/shared/topic-table.js'
import { connectorStatus } from '#src/operations/status/status.js'
import { servicesIn } from './in-process.js'
import { tableRows } from './model.js'
import { tableUnderTest } from './recovery.js'

export const msAt = (second) => 1767225600000 + second * 1000

/** A Postgres event for row `id`, at a second that also sets its position in the log. */
export function event(op, id, v, at, { partition, topic, row = { id, v }, ...more } = {}) {
  const position = { txId: at, lsn: at * 100, sequence: `["${at * 100 - 50}","${at * 100}"]` }
  const source = { connector: 'postgresql', db: 'shop', table: 't', ts_ms: msAt(at), ...position, ...more }
  const value = { before: op === 'd' ? row : null, after: op === 'd' ? null : row, source, op, ts_ms: msAt(at) }
  return { key: JSON.stringify({ id }), value: JSON.stringify(value), timestampMs: msAt(at), partition, topic }
}

/** A whole snapshot of these ids. */
export function snapshot(ids, v, at, more = () => ({})) {
  const markOf = (index) => (index === ids.length - 1 ? 'last' : index ? 'true' : 'first')
  return ids.map((id, index) => event('r', id, v, at, { snapshot: markOf(index), ...more(id) }))
}

export const DESTINATIONS = ['warehouse', 'lakehouse']

export function operatedTable(table = {}, { type = 'warehouse', ...more } = {}) {
  const it = tableUnderTest(table, { destination: { type, path: 'data' }, ...more })
  const services = () => servicesIn(it.folder, it.settings)
  return Object.assign(it, {
    services,
    /** The rows that stand for their keys now, as `id=v`. */
    async live() {
      const rows = await it.use(({ destination }) => tableRows(destination))
      const isLive = ({ _deleted, _valid_to }) => String(_deleted) !== 'true' && !_valid_to
      return rows
        .filter(isLive)
        .map(({ id, v }) => `${id}=${v}`)
        .sort()
    },
    status: () => it.use(async ({ destination }) => (await connectorStatus(services(), destination)).tables),
    /** `complete_through` in `onelake_sync.tables`, in seconds, by table. */
    marks: () =>
      it.use(async (resources) => {
        const columns = [
          { name: 'name', type: { kind: 'text' } },
          { name: 'complete_through', type: { kind: 'timestamp' } },
        ]
        const settings = { table: { schema: 'onelake_sync', name: 'tables' }, addColumns: {} }
        const rows = await ScratchFolder.use(async (folder) => {
          const { relation } = await copyTable(resources, settings, columns, folder)
          return query(`SELECT name, (epoch_ms(complete_through) - ${msAt(0)}) / 1000 AS second FROM ${relation}`)
        })
        return Object.fromEntries(rows.map(({ name, second }) => [name, second && Number(second)]))
      }),
    prune: (second, options) => it.use((resources) => pruneTable(topicTableOf(resources, 't'), msAt(second), options)),
  })
}

/** The files and warehouse tables that hold a text: plain, in base64 or in Parquet. */
export async function tracesOf({ folder, sql }, text) {
  const forms = [0, 1, 2].map((skip) => Buffer.from(text.slice(skip)).toString('base64').slice(0, -4))
  const data = join(folder, 'data')
  async function contentOf(path) {
    if (path.endsWith('.parquet')) return JSON.stringify(await query(`FROM ${parquetFile(path)}`))
    if (!path.endsWith('.duckdb')) return readFileSync(path, 'latin1')
    const tables = await sql('SELECT schema_name, table_name FROM duckdb_tables() WHERE NOT temporary')
    let content = ''
    for (const [schema, name] of tables) content += await sql(`FROM "${schema}"."${name}"`)
    return content
  }
  const found = []
  for (const name of readdirSync(data, { recursive: true }).sort()) {
    const content = statSync(join(data, name)).isFile() ? await contentOf(join(data, name)) : ''
    if ([text, ...forms].some((form) => content.includes(form))) found.push(name)
  }
  return found
}
