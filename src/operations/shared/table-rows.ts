import { type Column, sameType } from '../../core/column-types.js'
import type { TextFilter } from '../../core/destination.js'
import { retry } from '../../core/retry.js'
import { nameList, quoteName } from '../../core/sql.js'
import { qualifiedName, type TableSettings } from '../../core/table.js'
import { query } from '../../duckdb/memory.js'
import { parquetFile } from '../../duckdb/parquet.js'
import type { Resources, TopicTable } from './topic-table.js'
import { NO_ROWS, type RowSet, type ScratchFolder } from './scratch-sql.js'

/** A warehouse takes long to compile a longer list. */
const MOST_LISTED_VALUES = 2000
/** Types whose text every warehouse takes for the same value. */
const LISTABLE = ['smallint', 'int', 'bigint', 'text']
/** A NUL would end the statement. */
const isListable = (value: string | null | undefined): value is string =>
  typeof value === 'string' && !value.includes('\0')

/** Copies these columns of a table from one snapshot. Without `wanted` there is no table. */
export async function copyTable(
  { context, destination }: Pick<Resources, 'context' | 'destination'>,
  settings: TableSettings,
  wanted: Column[] | undefined,
  folder: ScratchFolder,
  only?: TextFilter,
): Promise<RowSet> {
  const columns = wanted?.filter(({ type }) => type.kind !== 'other')
  if (!columns?.length) return NO_ROWS
  const names = nameList(columns.map(({ name }) => name))
  const copy = async (): Promise<string> => {
    const file = folder.newPath()
    await destination.table(settings).exportRows(columns, file, only)
    return `(FROM ${parquetFile(file)} AS f(${names}))`
  }
  return { relation: await retry(context, copy, qualifiedName(settings.table)), columns }
}

/** Copies the rows that have one of these keys, and may copy others too. A few keys cost far less than the whole table. */
export async function copyRowsWithKeys(
  target: TopicTable,
  wanted: Column[] | undefined,
  keys: RowSet,
  folder: ScratchFolder,
): Promise<RowSet> {
  const only: TextFilter = {}
  for (const { name, type } of keys.columns) {
    if (!LISTABLE.includes(type.kind) || !wanted?.some((held) => held.name === name && sameType(held.type, type)))
      continue
    const found = await query(
      `SELECT DISTINCT ${quoteName(name)} AS value FROM ${keys.relation} LIMIT ${MOST_LISTED_VALUES + 1}`,
    )
    const values = found.map(({ value }) => value)
    if (values.length && values.length <= MOST_LISTED_VALUES && values.every(isListable)) only[name] = values
  }
  return copyTable(target, target.loader.settings, wanted, folder, only)
}
