import { randomUUID } from 'node:crypto'
import { stat } from 'node:fs/promises'
import type { Lake } from '../core/lake.js'
import { quoteName, quoteText, type SqlSession } from '../core/sql.js'
import { withSession } from '../duckdb/engine.js'
import { parquetFile } from '../duckdb/parquet.js'
import type { AddFile } from './actions.js'
import type { Field } from './schema.js'

export interface DataFileOptions {
  lake: Lake
  /** The table's folder. */
  table: string
  /** The columns to give statistics for. */
  indexed: Field[]
  dataChange: boolean
  nowMs: number
  /** About how large a row is, where that is known. */
  rowBytes?: number
}

/** Each thread holds a row group in memory, so wide rows get smaller ones than DuckDB's own. */
const ROW_GROUP = { bytes: 32 * 2 ** 20, leastRows: 2048, mostRows: 122_880 }
const TEXT_BOUND_CHARACTERS = 32
const LAST_MILLISECOND = "TIMESTAMP '9999-12-31 23:59:59.999'"

/** SQL for the least and the greatest value as JSON. A bound may lie outside the values, and never inside. */
function boundsOf({ name, type }: Field): [string, string] | undefined {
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

/** Put together as text, since JSON.stringify would round long numbers. */
async function statisticsOf(session: SqlSession, file: string, fields: Field[], rows: number): Promise<string> {
  const figures = fields.flatMap((field, index) => {
    const [least = 'NULL', greatest = 'NULL'] = boundsOf(field) ?? []
    const nulls = typeof field.type === 'string' ? `count(*) - count(${quoteName(field.name)})` : 'NULL'
    return Object.entries({ minValues: least, maxValues: greatest, nullCount: nulls }).map(
      ([part, sql]) => `${sql} AS "${part} ${index}"`,
    )
  })
  const found = (await session.query(`SELECT ${['count(*)', ...figures].join(', ')} FROM ${parquetFile(file)}`))[0]!
  const parts = ['minValues', 'maxValues', 'nullCount'].map((part) => {
    const entries = fields.flatMap(({ name }, index) => {
      const json = found[`${part} ${index}`]
      return json ? [`${JSON.stringify(name)}:${json}`] : []
    })
    return `"${part}":{${entries.join(',')}}`
  })
  return `{"numRecords":${rows},${parts.join(',')}}`
}

/** Thrown to keep a file with no rows from being published. */
class NoRows extends Error {}

/** Writes a query's rows as a new file of the table, which no reader sees until it is committed. Undefined if there are none. */
export async function writeDataFile(
  query: (session: SqlSession) => Promise<string>,
  { lake, table, indexed, dataChange, nowMs, rowBytes = 0 }: DataFileOptions,
): Promise<AddFile | undefined> {
  const path = `part-${randomUUID()}.snappy.parquet`
  const groupRows = Math.min(Math.max(Math.floor(ROW_GROUP.bytes / rowBytes), ROW_GROUP.leastRows), ROW_GROUP.mostRows)
  const fill = (file: string): Promise<AddFile> =>
    withSession(async (session) => {
      const rows = await session.run(
        `COPY (${await query(session)}) TO ${quoteText(file)} (FORMAT parquet, COMPRESSION snappy, PARQUET_VERSION v1, ROW_GROUP_SIZE ${groupRows})`,
      )
      if (!rows) throw new NoRows()
      const stats = await statisticsOf(session, file, indexed, rows)
      return { path, partitionValues: {}, size: (await stat(file)).size, modificationTime: nowMs, dataChange, stats }
    })
  return lake
    .publish(`${table}/${path}`, fill)
    .catch((error: unknown) => (error instanceof NoRows ? undefined : Promise.reject(error)))
}
