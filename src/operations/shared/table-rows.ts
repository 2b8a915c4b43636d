import type { Column } from '../../core/column-types.js'
import { retry } from '../../core/retry.js'
import { qualifiedName, type TableSettings } from '../../core/table.js'
import { parquetFile } from '../../duckdb/parquet.js'
import type { Resources } from './topic-table.js'
import { nameList, NO_ROWS, type RowSet, type ScratchFolder } from './scratch-sql.js'

/** Copies these columns of a table from one snapshot. Without `wanted` there is no table. */
export async function copyTable(
  { context, destination }: Pick<Resources, 'context' | 'destination'>,
  settings: TableSettings,
  wanted: Column[] | undefined,
  folder: ScratchFolder,
): Promise<RowSet> {
  const columns = wanted?.filter(({ type }) => type.kind !== 'other')
  if (!columns?.length) return NO_ROWS
  const names = nameList(columns.map(({ name }) => name))
  const copy = async (): Promise<string> => {
    const file = folder.newPath()
    await destination.table(settings).exportRows(columns, file)
    return `(FROM ${parquetFile(file)} AS f(${names}))`
  }
  return { relation: await retry(context, copy, qualifiedName(settings.table)), columns }
}
