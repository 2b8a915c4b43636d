import { join } from 'node:path'
import { readRows } from '#src/connector/reading.js'
import { DeltaFixture, field, removal } from './delta/table.js'
import { servicesIn } from './in-process.js'
import { scratch } from './scratch.js'

/** Runs a query in this process, as `read` does, and returns its rows. The marks advance unless `preview` is set. */
export async function readAll(services, sql, options) {
  const rows = []
  for await (const row of readRows(services, sql, options)) rows.push(row)
  return rows
}

export const NOON = Date.UTC(2025, 0, 1, 12)
export const HOUR = 3_600_000

/** A folder with a lakehouse that is registered as the source `lake`. */
export function lakeSource(more = {}, folder = scratch()) {
  const root = join(folder, 'lake')
  const settings = { ...more, externalSources: { lake: { type: 'lakehouse', path: root }, ...more.externalSources } }
  const rows = (sql, options) => readAll(servicesIn(folder, settings), sql, options)
  const ids = async (sql, options) => (await rows(sql, options)).map(({ id }) => id).sort((a, b) => a - b)
  return { folder, root, settings, rows, ids, table: (name) => new DeltaFixture(root, name) }
}

export const EVENT_FIELDS = [
  field('id', 'long'),
  field('ms', 'long'),
  field('at', 'timestamp'),
  field('note', 'string'),
]

/** A table of `id`, `ms`, `at` (the same instant) and `note`. Rows are `[id, ms, note]`. */
export function eventTable(source, name = 'events', { withStats = true } = {}) {
  const table = source.table(name)
  table.create(EVENT_FIELDS)
  function file(rows, options) {
    const values = rows.map(([id, ms, note = '']) => `(${id}, ${ms}::BIGINT, '${note}')`)
    const known = rows.map(([, ms]) => ms).filter((ms) => ms !== null)
    const [latest, nulls] = [Math.max(...known), rows.length - known.length]
    const [minValues, maxValues] = [Math.min(...known), latest].map((ms) =>
      known.length ? { ms, at: new Date(ms).toISOString() } : {},
    )
    return table.file(
      `SELECT id::BIGINT AS id, ms, make_timestamptz(ms * 1000) AS "at", note FROM (VALUES ${values}) t(id, ms, note)`,
      { stats: withStats ? { minValues, maxValues, nullCount: { ms: nulls, at: nulls } } : undefined, ...options },
    )
  }
  /** Adds the rows as one file, in place of `old` files, which are vacuumed at once. */
  async function write(rows, old = [], options = {}) {
    const added = await file(rows, options)
    table.commit(...old.map((each) => table.vacuumed(each)), added)
    return added
  }
  /** As `write`, but the old files stay on disk. */
  async function rewrite(rows, old, options = {}) {
    const added = await file(rows, options)
    table.commit(...old.map(removal), added)
    return added
  }
  return Object.assign(table, { write, rewrite, eventFile: file })
}
