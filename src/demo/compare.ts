import type { TableName } from '../core/table.js'
import type { Warehouse } from '../destinations/warehouse/warehouse.js'
import type { SourceTable } from './generate.js'

/** Reads the whole table back, and counts its rows and those that are missing, extra or different. */
export async function compareWithSource(
  warehouse: Warehouse,
  table: TableName,
  source: SourceTable,
): Promise<{ rows: number; wrong: number }> {
  const { dialect } = warehouse
  const rows = await warehouse.query(
    `SELECT id, ${source.columns.map(dialect.name).join(', ')} FROM ${dialect.table(table)}`,
  )
  const matched = new Set<number>()
  for (const row of rows) {
    const expected = source.rows.get(Number(row.id))
    if (expected?.every((value, index) => value === row[source.columns[index]!])) matched.add(Number(row.id))
  }
  return { rows: rows.length, wrong: Math.max(rows.length, source.rows.size) - matched.size }
}
