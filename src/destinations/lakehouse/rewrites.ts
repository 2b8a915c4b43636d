import { type Column, dependsOnRows, textFrom } from '../../core/column-types.js'
import { quoteName } from '../../core/sql.js'
import type { Action, AddFile } from '../../delta/actions.js'
import { binsOf } from '../../delta/bins.js'
import type { DeltaWriter } from '../../delta/delta-writer.js'
import { type DeltaField, tableFields } from '../../delta/schema.js'
import type { Snapshot } from '../../delta/snapshot.js'
import { loosened, storedRows } from '../../delta/statistics.js'
import { isLostIn, widenedValue } from '../../duckdb/conversion.js'
import { asField, columnOf } from './delta-columns.js'

/** Smaller files are rewritten together. Larger ones stay apart, and so keep their narrow ranges of keys. */
const SMALL_BYTES = 2 ** 20

/** The actions that take live rows out of their files. */
export async function withoutRows(
  writer: DeltaWriter,
  snapshot: Snapshot,
  rows: Map<AddFile, Uint32Array>,
  usesVectors: boolean,
): Promise<Action[]> {
  const actions: Action[] = []
  const deleted = new Map<AddFile, Uint32Array>()
  for (const [file, more] of rows) {
    const earlier = await writer.vectors.rowsOf(file.deletionVector)
    const all = new Uint32Array(earlier.length + more.length)
    all.set(earlier)
    all.set(more, earlier.length)
    if (all.length === storedRows(file)) actions.push(...writer.removals([file], true))
    else deleted.set(file, all)
  }

  // The protocol takes no vector for a file whose statistics lack its number of rows.
  const marked = [...deleted.keys()].filter((file) => usesVectors && storedRows(file) !== undefined)
  const vectors = await writer.vectors.write(marked.map((file) => deleted.get(file)!))
  for (const [index, file] of marked.entries()) {
    const add = { ...file, dataChange: true, stats: loosened(file.stats!), deletionVector: vectors[index]! }
    actions.push(...writer.removals([file], true), { add })
    deleted.delete(file)
  }

  const rest = [...deleted.keys()]
  for (const all of deleted.values()) all.sort()
  const [small, large] = [rest.filter(({ size }) => size < SMALL_BYTES), rest.filter(({ size }) => size >= SMALL_BYTES)]
  for (const bin of [...binsOf(small), ...large.map((file) => [file])])
    actions.push(...(await writer.rewrite(snapshot, bin, { dataChange: true, deleted })))
  return actions
}

/** A float column becomes text if the decimal would change one of its values. */
export async function checkedAgainstRows(
  writer: DeltaWriter,
  snapshot: Snapshot,
  columns: Column[],
): Promise<Column[]> {
  const held = new Map(tableFields(snapshot).map((field) => [field.name, columnOf(field).type]))
  const checked = async (column: Column): Promise<Column> => {
    const from = held.get(column.name)
    if (!from || !dependsOnRows(from, column.type)) return column
    const isLost = isLostIn(quoteName(column.name), from, column.type)
    for (const bin of binsOf(snapshot.files.values())) {
      const lost = await writer.withRows(snapshot, bin, (session, rows) =>
        session.query(`SELECT 1 FROM (${rows}) WHERE ${isLost} LIMIT 1`),
      )
      if (lost.length) return { ...column, type: textFrom(from) }
    }
    return column
  }
  return Promise.all(columns.map(checked))
}

/** The actions that put every row of the table under new `fields`. No file is read under a type but its own. */
export async function withWiderColumns(
  writer: DeltaWriter,
  snapshot: Snapshot,
  fields: DeltaField[],
  widened: Column[],
): Promise<Action[]> {
  const held = new Map(tableFields(snapshot).map((field) => [field.name, columnOf(field).type]))
  const values = fields.map((field) => {
    const [from, to] = [held.get(field.name), widened.find(({ name }) => name === field.name)?.type]
    return asField(from ? widenedValue(quoteName(field.name), from, to ?? from) : 'NULL', field)
  })
  const actions: Action[] = []
  for (const bin of binsOf(snapshot.files.values()))
    actions.push(...(await writer.rewrite(snapshot, bin, { dataChange: true, changed: { fields, values } })))
  return actions
}
