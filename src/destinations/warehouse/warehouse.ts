import type { Column, ColumnType } from '../../core/column-types.js'
import { isTransient } from '../../core/errors.js'
import type { TextRow } from '../../core/sql.js'
import type { TableName } from '../../core/table.js'
import type { MergeDialect } from '../../modes/dialect.js'

/** How one warehouse spells things. What is done, and in what order, is the same for all. */
export interface Dialect extends MergeDialect {
  /** A timestamp's microseconds since 1970, as an integer. */
  micros(expression: string): string
  columnType(column: Column): string
  /**
   * The `maxBytes` for a text or binary column whose longest value has this many bytes. Absent where such columns
   * need no size.
   */
  capacityFor?: (bytes: number) => number | undefined
  createSchema(schema: string): string
  /** `definition` follows its name. */
  createIfMissing(kind: 'TABLE' | 'VIEW', name: TableName, definition: string): string
  addColumn(table: TableName, column: Column): string
  /** Run in one transaction. */
  widenColumn(table: TableName, from: Column, to: Column): string[]
  /** The same without rewriting a row, for the changes where the warehouse may offer that. */
  widenInPlace?(table: TableName, from: Column, to: Column): string[] | undefined
  /** True of a float that the decimal type would not give back. */
  isLostIn(value: string, from: ColumnType, to: ColumnType): string
}

/** A Parquet file in the lake, whose columns are `c0`, `c1`, … */
export interface StagedFile {
  loadId: string
  location: string
  rows: number
  /** In the file's order. Where the dialect sizes text and binary, their `maxBytes` is the longest value's. */
  columns: Column[]
  /** The least and greatest value of the first key column, if it is an integer and the file was measured. */
  keyRange?: [string, string]
  /** The key's columns, and those of a former key, in which some row is null; if the file was measured. */
  nullKeys?: string[]
}

/** How a staged file's rows get into the warehouse. */
export interface StagingPlan {
  /** Stands after FROM. */
  relation: string
  fill: string[]
}

/** A staged file's rows, inside the warehouse. */
export interface Staging {
  relation: string
  /** As the warehouse counted them. */
  rows: number
  drop(): Promise<void>
}

/** A connection to a warehouse. Methods make one attempt, and throw a transient `SyncError` where another may succeed. */
export interface Warehouse {
  readonly dialect: Dialect
  /** It reads staged files from this machine's disk. */
  readonly isLocal: boolean
  /** One statement, outside any transaction. */
  run(sql: string): Promise<void>
  /** For small results of text and integers. */
  query(sql: string): Promise<TextRow[]>
  /** Undefined if there is no such table. */
  columnsOf(table: TableName): Promise<Column[] | undefined>
  columnsOfEach(tables: TableName[]): Promise<(Column[] | undefined)[]>
  tableNames(): Promise<TableName[]>
  planStaging(file: StagedFile): StagingPlan
  stage(file: StagedFile): Promise<Staging>
  /** Runs `guard` and `statements` as one transaction, or returns false and keeps nothing unless `guard` changed exactly one row. */
  transact(guard: string, statements: string[], hints?: { moreFollows?: boolean }): Promise<boolean>
  /** A statement that empties the table at less cost than deleting its rows, if there is one. */
  emptying?(table: TableName): Promise<string | undefined>
  /** Statements that fail if row-level security hides some of the table's rows from this identity. */
  refuseHiddenRows?(table: TableName): string[]
  /** The tables that `refuseHiddenRows` fails for. */
  filteredTables?(): Promise<TableName[]>
  /** Streams the rows that meet `condition` into a local Parquet file, exactly and from one snapshot. */
  exportRows(table: TableName, columns: Column[], condition: string | undefined, localFile: string): Promise<void>
  /** Drops the staging tables of loads that began before the time. */
  sweep(beforeMs: number): Promise<void>
  close(): Promise<void>
}

/** Runs SQL that creates what is missing. It is tried twice, because a rival may come between its look and its CREATE. */
export function createMissing(warehouse: Warehouse, sql: string): Promise<void> {
  const create = (): Promise<void> => warehouse.run(sql)
  return create().catch((error: unknown) => (isTransient(error) ? Promise.reject(error) : create()))
}

/** Starts the names of the tables in our schema that a sweep may drop once the load id in them is old. */
export const STAGING_PREFIX = 'staging_'

export const dropTable = (relation: string): string => `DROP TABLE IF EXISTS ${relation}`
