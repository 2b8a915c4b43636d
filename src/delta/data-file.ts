import { randomUUID } from 'node:crypto'
import { stat } from 'node:fs/promises'
import { join } from 'node:path'
import type { Lake } from '../core/lake.js'
import { quoteName, quoteText, type SqlSession } from '../core/sql.js'
import { withTemporaryFolder } from '../core/temporary-folder.js'
import { fileLiteral, parquetFile, ROW_GROUP, rowGroupRows } from '../duckdb/parquet.js'
import type { AddFile, ChangeFile } from './actions.js'
import { joinRowGroups, LARGE_GROUP_ROWS, PARQUET_OPTIONS } from './row-groups.js'
import type { DeltaField } from './schema.js'
import { storedRows } from './statistics.js'

export interface DataFileOptions {
  lake: Lake
  /** The table's folder. */
  table: string
  fields: DeltaField[]
  /** The columns to give statistics for. */
  indexed: DeltaField[]
  dataChange: boolean
  nowMs: number
  /** About how large a row is, where that is known. */
  rowBytes?: number
  /** It is meant to stay, and so is worth large row groups. */
  isLarge?: boolean
  /** Is lent the local file before it is published. */
  onWritten(path: string, localFile: string): Promise<void>
}

const ROW_GROUP_BYTES = 32 * 2 ** 20
/** Without this mark of its own, Spark 3.5 refuses dates before 1582 and times before 1900. */
const PARQUET = `${PARQUET_OPTIONS}, KV_METADATA { 'org.apache.spark.version': '3.5.0' }`
/** Fabric's SQL endpoint cuts a lakehouse's text to this. */
export const ENDPOINT_TEXT_BYTES = 8000
/** Tags of a data file: the rows in each of its row groups, and as JSON the columns that hold longer text than that. */
const TAGS = { groupRows: 'onelake_sync.groupRows', longText: 'onelake_sync.longText' }
export const CHANGE_FOLDER = '_change_data'
/** The names of the files that we write. */
export const OWN_FILE = /^((part|cdc)-[\da-f-]{36}\.snappy\.parquet|_[\da-f-]{36}\.tmp)$/
const TEXT_BOUND_CHARACTERS = 32
const LAST_MILLISECOND = "TIMESTAMP '9999-12-31 23:59:59.999'"

/** SQL for the least and the greatest value as JSON. A bound may lie outside the values, and never inside. */
function boundsOf({ name, type }: DeltaField): [string, string] | undefined {
  const [least, greatest] = [`min(${quoteName(name)})`, `max(${quoteName(name)})`]
  if (typeof type !== 'string') return undefined
  if (/^(byte|short|integer|long|decimal)/.test(type)) return [least, greatest]
  if (type === 'date') return [`to_json(${least})`, `to_json(${greatest})`]
  if (type === 'float' || type === 'double') {
    const ifFinite = (bound: string): string =>
      `CASE WHEN isfinite(${least}) AND isfinite(${greatest}) THEN ${bound}::DOUBLE END`
    return [ifFinite(least), ifFinite(greatest)]
  }
  if (type === 'string') {
    const cut = (text: string): string => `left(${text}, ${TEXT_BOUND_CHARACTERS})`
    return [
      `to_json(${cut(least)})`,
      `to_json(${cut(greatest)} || CASE WHEN ${cut(greatest)} = ${greatest} THEN '' ELSE chr(1114111) END)`,
    ]
  }
  if (type !== 'timestamp') return undefined
  // The log has milliseconds.
  const json = (instant: string): string => `to_json(strftime(${instant}, '%Y-%m-%dT%H:%M:%S.%gZ'))`
  const roundedUp = `make_timestamp(epoch_us(${greatest}) + 999)`
  return [
    json(`make_timestamp(epoch_us(${least}))`),
    json(`CASE WHEN ${roundedUp} > ${LAST_MILLISECOND} THEN ${LAST_MILLISECOND} ELSE ${roundedUp} END`),
  ]
}

/** The statistics are put together as text, since JSON.stringify would round long numbers. */
async function describeFile(
  session: SqlSession,
  file: string,
  { fields, indexed }: Pick<DataFileOptions, 'fields' | 'indexed'>,
): Promise<{ stats: string; longText: string[] }> {
  const texts = fields.filter(({ type }) => type === 'string').map(({ name }) => name)
  const lengths = texts.map((name, index) => `max(strlen(${quoteName(name)})) AS "longest ${index}"`)
  const figures = indexed.flatMap((field, index) => {
    const [least = 'NULL', greatest = 'NULL'] = boundsOf(field) ?? []
    const nulls = typeof field.type === 'string' ? `count(*) - count(${quoteName(field.name)})` : 'NULL'
    return Object.entries({ minValues: least, maxValues: greatest, nullCount: nulls }).map(
      ([part, sql]) => `${sql} AS "${part} ${index}"`,
    )
  })
  const found = (
    await session.query(`SELECT ${['count(*) AS n', ...figures, ...lengths].join(', ')} FROM ${parquetFile(file)}`)
  )[0]!
  const parts = ['minValues', 'maxValues', 'nullCount'].map((part) => {
    const entries = indexed.flatMap(({ name }, index) => {
      const json = found[`${part} ${index}`]
      return json ? [`${JSON.stringify(name)}:${json}`] : []
    })
    return `"${part}":{${entries.join(',')}}`
  })
  const longText = texts.filter((_, index) => Number(found[`longest ${index}`]) > ENDPOINT_TEXT_BYTES)
  return { stats: `{"numRecords":${found.n},${parts.join(',')}}`, longText }
}

/** The columns that the SQL endpoint cuts in a file that we wrote. */
export const longTextOf = ({ tags }: AddFile): string[] => JSON.parse(tags?.[TAGS.longText] ?? '[]') as string[]

/** About how many row groups a file has, and whether they are as large as can be. Those of other engines count as one. */
export function rowGroupsOf(file: AddFile): { count: number; areLarge: boolean } {
  if (!OWN_FILE.test(file.path)) return { count: 1, areLarge: true }
  const tagged = file.tags?.[TAGS.groupRows]
  return { count: Math.ceil((storedRows(file) ?? 1) / Number(tagged ?? ROW_GROUP.mostRows)), areLarge: Boolean(tagged) }
}

/** About how large a row of these local files is. */
export async function rowBytesIn(session: SqlSession, files: string[]): Promise<number> {
  const [found] =
    await session.query(`SELECT sum(total_uncompressed_size) / sum(row_group_num_rows) FILTER (column_id = 0) AS bytes
    FROM parquet_metadata([${files.map(fileLiteral).join(', ')}])`)
  return Number(found!.bytes)
}

/** Thrown to keep a file with no rows from being published. */
class NoRows extends Error {}

/** Writes a query's rows as a new file of the table, which no reader sees until it is committed. Undefined if there are none. */
export async function writeDataFile(
  session: SqlSession,
  query: string,
  { lake, table, fields, indexed, dataChange, nowMs, rowBytes = 0, isLarge, onWritten }: DataFileOptions,
): Promise<AddFile | undefined> {
  const path = `part-${randomUUID()}.snappy.parquet`
  const groupRows = rowGroupRows(rowBytes, ROW_GROUP_BYTES)
  const joinsGroups = isLarge && fields.every(({ type }) => typeof type === 'string')
  const copyTo = async (file: string): Promise<string> => {
    if (await session.run(`COPY (${query}) TO ${quoteText(file)} (${PARQUET}, ROW_GROUP_SIZE ${groupRows})`))
      return file
    throw new NoRows()
  }
  const fill = async (file: string): Promise<AddFile> => {
    if (joinsGroups)
      await withTemporaryFolder(async (folder) =>
        joinRowGroups(session, await copyTo(join(folder, 'rows.parquet')), file),
      )
    else await copyTo(file)
    const { stats, longText } = await describeFile(session, file, { fields, indexed })
    const tags = {
      ...(isLarge && { [TAGS.groupRows]: String(joinsGroups ? LARGE_GROUP_ROWS : groupRows) }),
      ...(longText.length && { [TAGS.longText]: JSON.stringify(longText) }),
    }
    await onWritten(`${table}/${path}`, file)
    const { size } = await stat(file)
    return {
      path,
      partitionValues: {},
      size,
      modificationTime: nowMs,
      dataChange,
      stats,
      ...(Object.keys(tags).length && { tags }),
    }
  }
  return lake
    .publish(`${table}/${path}`, fill)
    .catch((error: unknown) => (error instanceof NoRows ? undefined : Promise.reject(error)))
}

/** Writes a query's rows, each with its `_change_type`, as a file of the table's change data feed. */
export function writeChangeFile(
  session: SqlSession,
  query: string,
  { lake, table }: Pick<DataFileOptions, 'lake' | 'table'>,
): Promise<ChangeFile> {
  const path = `${CHANGE_FOLDER}/cdc-${randomUUID()}.snappy.parquet`
  return lake.publish(`${table}/${path}`, async (file) => {
    await session.run(`COPY (${query}) TO ${quoteText(file)} (${PARQUET})`)
    return { path, partitionValues: {}, size: (await stat(file)).size, dataChange: false }
  })
}
