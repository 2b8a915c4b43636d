import { OWN } from '../../core/column-names.js'
import { type Column, sameType } from '../../core/column-types.js'
import type { TableName } from '../../core/table.js'
import type { Dialect } from './warehouse.js'

/** Room for any number, date or time, for when its column becomes text. */
const SPELLED_BYTES = 64

export interface Widening {
  from: Column
  to: Column
}

export interface SchemaPlan {
  /** Each is harmless alone and seen by the next look at the table, so a crash between them needs no repair. */
  additions: string[]
  /** Made in one transaction that also raises the checkpoint's version, so that other instances look again. */
  widenings: Widening[]
}

/** The column as it is declared, with room beyond its longest value. */
function withRoom(dialect: Dialect, column: Column, leastBytes = 0): Column {
  return { ...column, maxBytes: dialect.capacityFor?.(Math.max(column.maxBytes ?? Infinity, leastBytes)) }
}

export function widened(dialect: Dialect, held: Column, wanted: Column): Column | undefined {
  if (!sameType(held.type, wanted.type))
    return withRoom(dialect, wanted, held.type.kind === 'binary' ? 2 * (held.maxBytes ?? Infinity) : SPELLED_BYTES)
  return (wanted.maxBytes ?? Infinity) > (held.maxBytes ?? Infinity) ? withRoom(dialect, wanted) : undefined
}

/**
 * What must change before a table takes these measured columns. Their types are the table's or wider: the fence saw to that.
 * The types of an `adopted` table's own columns are left alone.
 */
export function planSchema(
  dialect: Dialect,
  table: TableName,
  existing: Column[] | undefined,
  columns: Column[],
  adopted: boolean,
): SchemaPlan {
  const wanted = [...columns, OWN.loadedAt]
  if (!existing) {
    const definitions = wanted.map(
      (column) => `${dialect.name(column.name)} ${dialect.columnType(withRoom(dialect, column))} NULL`,
    )
    return { additions: [`CREATE TABLE ${dialect.table(table)} (${definitions.join(', ')})`], widenings: [] }
  }
  const plan: SchemaPlan = { additions: [], widenings: [] }
  const byName = new Map(existing.map((column) => [column.name, column]))
  for (const column of wanted) {
    const held = byName.get(column.name)
    // A column added to an adopted table can never grow, so it gets no size.
    if (!held)
      plan.additions.push(
        dialect.addColumn(table, adopted ? { ...column, maxBytes: undefined } : withRoom(dialect, column)),
      )
    const wider = held && !adopted && widened(dialect, held, column)
    if (wider) plan.widenings.push({ from: held, to: wider })
  }
  return plan
}
