import type { Column } from '../core/column-types.js'
import { retry } from '../core/retry.js'
import { quoteName } from '../core/sql.js'
import { qualifiedName, type TableName } from '../core/table.js'
import type { WarehouseDestination } from '../destinations/warehouse/warehouse-destination.js'
import { parquetFile } from '../duckdb/parquet.js'
import type { Site } from './subject.js'
import { NO_ROWS, type RowSet, type Workbench } from './workbench.js'

/** Copies these columns of a table from one snapshot. Without `wanted` there is no table. */
export async function copyTable(
  { context, destination }: Pick<Site, 'context' | 'destination'>,
  table: TableName,
  wanted: Column[] | undefined,
  bench: Workbench,
): Promise<RowSet> {
  const columns = wanted?.filter(({ type }) => type.kind !== 'other')
  if (!columns?.length) return NO_ROWS
  const copy = async (): Promise<string> => {
    const file = bench.newPath()
    await (destination as WarehouseDestination).warehouse.exportRows(table, columns, undefined, file)
    return `(FROM ${parquetFile(file)} AS f(${columns.map(({ name }) => quoteName(name)).join(', ')}))`
  }
  return { relation: await retry(context, copy, qualifiedName(table)), columns }
}
