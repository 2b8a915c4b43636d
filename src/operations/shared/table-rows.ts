import type { Column } from '../../core/column-types.js'
import type { Context } from '../../core/context.js'
import { retry } from '../../core/retry.js'
import { qualifiedName, type TableName } from '../../core/table.js'
import { DeltaWriter } from '../../delta/delta-writer.js'
import type { LakehouseDestination } from '../../destinations/lakehouse/lakehouse-destination.js'
import { WarehouseDestination } from '../../destinations/warehouse/warehouse-destination.js'
import { parquetFile } from '../../duckdb/parquet.js'
import type { Resources } from './topic-table.js'
import { nameList, NO_ROWS, type RowSet, type ScratchFolder } from './scratch-sql.js'

async function copyDeltaTable(
  lakehouse: LakehouseDestination,
  table: TableName,
  names: string,
  folder: ScratchFolder,
  { clock }: Context,
): Promise<string> {
  const delta = new DeltaWriter(lakehouse.lake, await lakehouse.folderOf(table), [], clock)
  const snapshot = (await delta.log.snapshot())!
  return delta.withRows(snapshot, [...snapshot.files.values()], (rows) =>
    folder.save(async (session) => `SELECT ${names} FROM (${await rows(session)})`),
  )
}

/** Copies these columns of a table from one snapshot. Without `wanted` there is no table. */
export async function copyTable(
  { context, destination }: Pick<Resources, 'context' | 'destination'>,
  table: TableName,
  wanted: Column[] | undefined,
  folder: ScratchFolder,
): Promise<RowSet> {
  const columns = wanted?.filter(({ type }) => type.kind !== 'other')
  if (!columns?.length) return NO_ROWS
  const names = nameList(columns.map(({ name }) => name))
  const copy = async (): Promise<string> => {
    if (!(destination instanceof WarehouseDestination))
      return copyDeltaTable(destination as LakehouseDestination, table, names, folder, context)
    const file = folder.newPath()
    await destination.warehouse.exportRows(table, columns, undefined, file)
    return `(FROM ${parquetFile(file)} AS f(${names}))`
  }
  return { relation: await retry(context, copy, qualifiedName(table)), columns }
}
