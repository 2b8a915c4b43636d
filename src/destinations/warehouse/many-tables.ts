// Looks at many tables in a few round trips.
import type { TableState } from '../../core/checkpoint.js'
import { foldName } from '../../core/column-names.js'
import { qualifiedName, type TableName } from '../../core/table.js'
import { checkpointTableOf, readCheckpoints } from './checkpoint-table.js'
import type { Warehouse } from './warehouse.js'

/** Keeps each statement far below what a warehouse can compile. */
const TABLES_A_QUERY = 200

const idOf = (table: TableName): string => foldName(qualifiedName(table))

export async function checkpointTest(
  warehouse: Warehouse,
): Promise<{ all: TableName[]; has(table: TableName): boolean }> {
  const all = await warehouse.tableNames()
  const ids = new Set(all.map(idOf))
  return { all, has: (table) => ids.has(idOf(checkpointTableOf(table))) }
}

export async function loadedTables(warehouse: Warehouse): Promise<TableName[]> {
  const { all, has } = await checkpointTest(warehouse)
  return all.filter(has)
}

export async function inspectTables(warehouse: Warehouse, tables: TableName[]): Promise<TableState[]> {
  const { has } = await checkpointTest(warehouse)
  const states: TableState[] = []
  for (let first = 0; first < tables.length; first += TABLES_A_QUERY) {
    const some = tables.slice(first, first + TABLES_A_QUERY)
    const loaded = some.filter(has)
    const checkpoints = await readCheckpoints(warehouse, loaded)
    const columns = await warehouse.columnsOfEach(some)
    states.push(...some.map((table, at) => ({ checkpoint: checkpoints[loaded.indexOf(table)], columns: columns[at] })))
  }
  return states
}
