import type { Writable } from 'node:stream'
import type { ColumnType } from '../core/column-types.js'
import type { TableName, TimeUnit } from '../core/table.js'

export const CONNECT_TIMEOUT_MS = 30_000

/** How the values of one of the database's types are read, so that they compare with what Debezium sends. */
export interface ValueFormat {
  /** What a load makes of the type. */
  type: ColumnType
  /** The database's SQL for the value that `copy` writes as text which DuckDB casts to `type`. */
  select: string
  /** In place of `select`, where Debezium has been set to send text. */
  selectText?: string
  /** What Debezium counts a date or time in, which shows in a table loaded with no schema. */
  unit?: TimeUnit
  /** Text in which one value has several spellings. */
  holds?: 'json' | 'map' | { listOf: ColumnType }
}

export interface SourceColumn {
  name: string
  /** The database's SQL for 1 where the column has a value, and null elsewhere. */
  isSet: string
  /** Absent for a type whose values cannot be compared. */
  format?: ValueFormat
}

export interface SourceTable extends TableName {
  columns: SourceColumn[]
  primaryKey: string[]
  /** What stands after FROM to read it. */
  from: string
  hazards: Hazard[]
}

/** Something by which the events can differ from the database, with no sign of it in them. */
export interface Hazard {
  cause: string
  /** The statement or setting that ends it. */
  cure: string
  /** It does no harm to a table that leaves this column out, */
  column?: string
  /** or where Debezium sends unsigned integers exactly, */
  isUnsigned?: boolean
  /** or to one whose key lies within these columns. */
  unlessKeyIn?: string[]
  /** It may be harmless, or it shows in other ways. */
  isWarning?: boolean
}

export interface Server {
  /** Such as `PostgreSQL 15.4`. */
  product: string
  /** The one that the URL names. */
  database: string
  /** Where a table is looked for whose topic names no schema. */
  defaultSchema: string
  nowMicros: number
  hazards: Hazard[]
}

/** One read-only connection to the database that Debezium captures. */
export interface SourceDatabase {
  server(): Promise<Server>
  /** In MySQL the schema is the database. Undefined if there is no such table. */
  describe(table: TableName): Promise<SourceTable | undefined>
  /** Streams the rows as CSV, and returns their number. Bytes are in hex, and null is an empty field with no quotes. */
  copy(table: SourceTable, values: ValueFormat[], to: Writable): Promise<number>
  /** Also ends a statement in flight. Never throws. */
  close(): Promise<void>
}

/** A catalog's columns, given how the database quotes a name and how its types are read. */
export const sourceColumns = <Facts extends { name: string }>(
  columns: Facts[],
  quote: (name: string) => string,
  formatOf: (value: string, column: Facts) => ValueFormat | undefined,
): SourceColumn[] =>
  columns.map((column) => ({
    name: column.name,
    isSet: `CASE WHEN ${quote(column.name)} IS NOT NULL THEN '1' END`,
    format: formatOf(quote(column.name), column),
  }))
