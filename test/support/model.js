// What a table should hold, worked out one record at a time with nothing of the product's.
import { randomUUID } from 'node:crypto'
import { rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { withSession } from '#src/duckdb/engine.js'
import { Misfit, UNCHANGED } from './change-stream.js'
import { UNAVAILABLE } from './debezium.js'

/** Rows are objects of text, with no entry for a null, in the order of the records that last wrote them. */
function tidy(rows) {
  const withoutNulls = (row) =>
    Object.fromEntries(Object.entries(row).filter(([, value]) => value !== null && value !== undefined))
  const rank = (row) => `${row._partition?.padStart(6)} ${row._offset?.padStart(16)} ${row.id} ${row.region}`
  return rows.map(withoutNulls).sort((a, b) => (rank(a) < rank(b) ? -1 : 1))
}

const placeOf = ({ partition, offset, event }) => ({
  _partition: String(partition),
  _offset: String(offset),
  _source_ts: String(event.atMs),
})

function rowOf(record, earlier) {
  const row = { ...record.event.identity, ...placeOf(record) }
  const rescue = (name, original) => original === undefined || ((row._rescued ??= {})[name] = original)
  for (const [name, value] of Object.entries(record.event.values ?? {})) {
    if (value instanceof Misfit) rescue(name, value.original)
    else if (value !== UNCHANGED) row[name] = value
    else {
      row[name] = earlier?.[name]
      rescue(name, earlier ? earlier._rescued?.[name] : UNAVAILABLE)
    }
  }
  return row
}

function appended(records) {
  const previous = new Map()
  return records.flatMap((record) => {
    const [{ op, identity }, before] = [record.event, previous.get(record.partition)]
    previous.set(record.partition, record.event)
    const repeatsDelete =
      op === 'tombstone' && before?.op === 'd' && JSON.stringify(before.identity) === JSON.stringify(identity)
    return op === 'bad' || repeatsDelete ? [] : { ...rowOf(record), _op: op === 'tombstone' ? 'd' : op }
  })
}

/** The rows of a table in `mode` after these records of `changeStream`. */
export function modelRows(records, mode = 'upsert') {
  if (mode === 'append') return tidy(appended(records))
  const live = new Map()
  const deleted = new Map()
  const closed = []
  const reachedMs = new Map()
  const timeOf = (key, atMs) => String(reachedMs.set(key, Math.max(atMs, reachedMs.get(key) ?? 0)).get(key))

  function end(key, record) {
    const row = live.get(key)
    if (!live.delete(key)) return
    if (mode === 'soft-delete') deleted.set(key, { ...row, ...placeOf(record), _deleted: 'true' })
    if (mode === 'history') closed.push({ ...row, _valid_to: timeOf(key, record.event.atMs) })
  }

  for (const record of records) {
    const { op, identity, atMs } = record.event
    const key = JSON.stringify(identity)
    if (op === 't') for (const each of live.keys()) end(each, record)
    else if (op === 'd' || op === 'tombstone') end(key, record)
    else if (op !== 'bad') {
      const row = rowOf(record, live.get(key))
      end(key, record)
      deleted.delete(key)
      live.set(key, {
        ...row,
        ...(mode === 'soft-delete' && { _deleted: 'false' }),
        ...(mode === 'history' && { _valid_from: timeOf(key, atMs) }),
      })
    }
  }
  return tidy([...live.values(), ...deleted.values(), ...closed])
}

/** The `[partition, offset]` of each record that should be a dead letter, sorted. */
export function modelDeadLetters(records) {
  return records
    .flatMap(({ event, partition, offset }) => (event.op === 'bad' ? [[partition, offset]] : []))
    .sort((a, b) => a[0] - b[0] || a[1] - b[1])
}

/** The rows of a Parquet file or glob, in the form of `modelRows`. */
export function parquetRows(file) {
  return withSession(async (session) => {
    const relation = `read_parquet('${file}', union_by_name = true)`
    const columns = (await session.query(`FROM (DESCRIBE FROM ${relation})`)).filter(
      ({ column_name }) => column_name !== '_loaded_at',
    )
    const shown = ({ column_name: name, column_type: type }) =>
      `${type === 'BLOB' ? 'hex' : type.startsWith('TIMESTAMP') ? 'epoch_ms' : ''}("${name}") AS "${name}"`
    const rows = await session.query(`SELECT ${columns.map(shown)} FROM ${relation}`)
    return tidy(rows.map((row) => ({ ...row, _rescued: JSON.parse(row._rescued) })))
  })
}

/** A table of any destination, in the form of `modelRows`. */
export async function tableRows(destination, table = { schema: 'dbo', name: 't' }, addColumns = {}) {
  const store = destination.table({ table, addColumns })
  const { columns } = await store.inspect()
  if (!columns) return []
  const file = join(tmpdir(), `onelake-sync-test-${randomUUID()}.parquet`)
  try {
    await store.exportRows(columns, file)
    return await parquetRows(file)
  } finally {
    rmSync(file, { force: true })
  }
}

/** A table of any warehouse (a destination's `warehouse`), in the form of `modelRows`. */
export async function warehouseRows(warehouse, table = { schema: 'dbo', name: 't' }) {
  const columns = await warehouse.columnsOf(table)
  if (!columns) return []
  const file = join(tmpdir(), `onelake-sync-test-${randomUUID()}.parquet`)
  try {
    await warehouse.exportRows(table, columns, undefined, file)
    return await parquetRows(file)
  } finally {
    rmSync(file, { force: true })
  }
}
