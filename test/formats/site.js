// A connector named `shop` in a new folder, and all that it stores as one YAML file.
import { existsSync, readFileSync, writeFileSync } from 'node:fs'
import { isUtf8 } from 'node:buffer'
import { join } from 'node:path'
import { parse, stringify } from 'yaml'
import { quoteText } from '#src/core/sql.js'
import { FolderLake } from '#src/lake/folder-lake.js'
import { startFabric } from '../support/fabric/index.js'
import { steppingClock } from '../support/feed.js'
import { runOnce, servicesIn, sqlIn } from '../support/in-process.js'
import { tableUnderTest } from '../support/recovery.js'
import { startVendor } from '../support/vendor.js'

export const WRITTEN_MS = Date.parse('2026-05-01T12:00:00Z')

const OWN_FILES = /^(Tables|Files\/onelake-sync)\/(?!.*load_date=)/

async function filesOf(lake) {
  const files = {}
  for (const { path, isDirectory } of [
    ...(await lake.list('Files', { recursive: true })),
    ...(await lake.list('Tables', { recursive: true })),
  ]) {
    if (isDirectory || !OWN_FILES.test(path)) continue
    const content = await lake.read(path)
    files[path] = isUtf8(content) ? content.toString() : content
  }
  return files
}

async function dump(folder) {
  const tables = await sqlIn(
    folder,
    'SELECT schema_name, table_name, sql FROM duckdb_tables() WHERE database_name = current_database() ORDER BY ALL',
  )
  const statements = new Set(tables.map(([schema]) => `CREATE SCHEMA ${schema};`))
  for (const [schema, name, creation] of tables) {
    const rows = await sqlIn(folder, `FROM ${schema}.${name} ORDER BY ALL`)
    const values = rows.map(
      (row) => `\n  (${row.map((cell) => (cell === null ? 'NULL' : quoteText(cell))).join(', ')})`,
    )
    statements.add(creation)
    if (rows.length) statements.add(`INSERT INTO ${schema}.${name} VALUES${values};`)
  }
  return `${[...statements].join('\n')}\n`
}

/** `tableUnderTest`, which can be saved and restored with its change log, its warehouse, its lake and an external one. */
export function site(table, more) {
  const it = tableUnderTest(table, { name: 'shop', ...more })
  const log = it.settings.source?.path ?? join(it.folder, 'changes.jsonl')
  const external = new FolderLake(join(it.folder, 'lake'))
  const lake = () => servicesIn(it.folder, it.settings).lake(servicesIn(it.folder, it.settings).connector.destination)
  return Object.assign(it, {
    lake,
    runWith: (context) => runOnce(it.folder, it.settings, context),
    async save(file, from) {
      const stored = {
        topic: readFileSync(log, 'utf8'),
        warehouse: existsSync(join(it.folder, 'data', 'warehouse.duckdb')) ? await dump(it.folder) : '',
        lake: await filesOf(from ?? (await lake())),
        external: await filesOf(external),
      }
      writeFileSync(file, stringify(stored, { customTags: ['binary'], lineWidth: 0, minContentWidth: 100 }), {
        flag: 'wx',
      })
    },
    /** Returns the lake's files that match `withheld`, in place of restoring them. */
    async restore(file, withheld = /^$/) {
      const stored = parse(readFileSync(file, 'utf8'), { customTags: ['binary'] })
      const records = stored.topic
        .split('\n')
        .filter(Boolean)
        .map((line) => JSON.parse(line))
      it.add(
        records.map(({ ts, payload, offset, ...record }) => ({
          ...record,
          atOffset: offset,
          timestampMs: ts,
          value: payload,
        })),
      )
      if (stored.warehouse) await it.sql(stored.warehouse)
      const files = Object.entries(stored.lake).map(([path, content]) => [path, Buffer.from(content)])
      const own = await lake()
      for (const [path, content] of files) if (!withheld.test(path)) await own.write(path, content)
      for (const [path, content] of Object.entries(stored.external)) await external.write(path, Buffer.from(content))
      return files.filter(([path]) => withheld.test(path))
    },
  })
}

/** A Delta table on the Fabric stand-in, with a notebook. `runs` counts how often that was started. */
export async function lakehouseSite(t) {
  const fabric = await startFabric()
  t.after(() => fabric.close())
  const { id, workspaceId } = fabric.addItem('Analytics', 'Notebook', 'Merge')
  const jobs = `workspaces/${workspaceId}/items/${id}/jobs/instances`
  const destination = { type: 'lakehouse', workspace: 'Analytics', lakehouse: 'Staging', notebook: { name: 'Merge' } }
  const it = Object.assign(site({ mode: 'append' }, { ...fabric.access, destination }), { runs: 0 })
  fabric.api.route('POST', new RegExp(`^${jobs}$`), ({ url }) => {
    it.runs++
    return { status: 202, headers: { location: `${url.origin}/v1/${jobs}/1`, 'retry-after': '1' } }
  })
  fabric.api.route('GET', new RegExp(`^${jobs}/1$`), () => ({ json: { status: 'Completed' } }))
  return it
}

/** Two routes of one topic, which share a table, with a hashed column and one that is left out. */
export const shapedSite = () =>
  site(
    { routeBy: 'kind', name: 'dbo.t', addColumns: { part: '{route}' }, hash: ['email'], exclude: ['card'] },
    { hashKey: 'k' },
  )

export const SHAPED_RECORDS = [
  { id: 1, kind: 'a', email: 'kim', card: '4' },
  { id: 1, kind: 'b', email: 'lee' },
].map((row) => ({
  key: JSON.stringify({ id: row.id }),
  value: JSON.stringify(row),
}))

export const syncSite = () =>
  site(
    {},
    {
      source: undefined,
      tables: {},
      externalSources: { lake: { type: 'lakehouse', path: 'lake' } },
      syncs: {
        copy: {
          query: "SELECT id, note FROM ext_onelake('lake', 'events') WHERE is_new('c', ms)",
          destination: { type: 'table', key: ['id'] },
        },
      },
    },
  )

/** A vendor with an export for each day, and a paged API of `ids`, which may grow. */
export async function feedSite(t, limits) {
  const ids = [1, 2, 3]
  const { url, requests } = await startVendor(t, ({ path, query }) => {
    if (path !== '/events') return `amount\n${Number(path.slice(-6, -4))}.5\n`
    const page = ids.slice(Number(query.cursor ?? 0)).slice(0, 2)
    return JSON.stringify({
      data: page.map((id) => ({ id })),
      next_cursor: page.length < 2 ? undefined : String(page[1]),
    })
  })
  const tables = {
    days: { export: { path: 'days/{period}.csv', since: '2026-01-20', recheck: 0 } },
    events: { pages: { path: 'events' } },
  }
  const clock = steppingClock(WRITTEN_MS)
  return Object.assign(site({}, { source: { type: 'feed', url, key: 'k', limits }, tables }), { ids, requests, clock })
}
