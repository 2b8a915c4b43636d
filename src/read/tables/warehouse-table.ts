import { randomUUID } from 'node:crypto'
import { stat } from 'node:fs/promises'
import { OWN } from '../../core/column-names.js'
import type { Column } from '../../core/column-types.js'
import type { Context } from '../../core/context.js'
import { retry } from '../../core/retry.js'
import { describeColumns, quoteName } from '../../core/sql.js'
import type { TableName } from '../../core/table.js'
import { checkpointTableOf } from '../../destinations/warehouse/checkpoint-table.js'
import type { Warehouse } from '../../destinations/warehouse/warehouse.js'
import { exactInParquet, parquetFile } from '../../duckdb/parquet.js'
import { duckTypeName } from '../../duckdb/types.js'
import type { Sandbox } from '../sandbox.js'
import { type ExternalColumn, type ExternalTable, PART_COLUMN, type Window, ZONED } from './external-table.js'

interface Place {
  warehouse: Warehouse
  table: TableName
  columns: Column[]
}

/** `columnsOf` tells no zoned timestamp from a plain one, since loads treat them alike. Only DuckDB has both. */
export async function withZones({ warehouse, table, columns }: Place): Promise<Column[]> {
  const described = await describeColumns(warehouse, warehouse.dialect.table(table))
  const zoned = described.filter(({ type }) => type === ZONED).map(({ name }) => name)
  return columns.map((each) => (zoned.includes(each.name) ? { ...each, type: { kind: 'other', name: ZONED } } : each))
}

/** A warehouse table. It is exported once, so that a query sees one snapshot, and that export is its only part. */
export class ExternalWarehouseTable implements ExternalTable {
  readonly columns: ExternalColumn[]
  readonly #place: Place
  readonly #part = randomUUID()
  readonly #sandbox: Sandbox
  readonly #context: Context
  #exported: Promise<string> | undefined

  constructor(place: Place, sandbox: Sandbox, context: Context) {
    this.#place = place
    this.#sandbox = sandbox
    this.#context = context
    this.columns = place.columns.map(({ name, type }) => ({ name, id: name, type: duckTypeName(type) }))
    // Stored fingerprints have a warehouse's zoned times as plain ones, and would otherwise match no row.
    for (const column of this.columns) if (column.type === ZONED) column.fingerprintedAs = 'TIMESTAMP'
  }

  async isOurs(): Promise<boolean> {
    const { warehouse, table, columns } = this.#place
    // In a table that a user made, a coarser column could give two loads one stamp.
    if (columns.some(({ name, type }) => name === OWN.loadedAt.name && 'digits' in type && type.digits! < 6))
      return false
    return (await retry(this.#context, () => warehouse.columnsOf(checkpointTableOf(table)))) !== undefined
  }

  parts(): string[] {
    return [this.#part]
  }

  /** The first call decides what is exported. */
  async rows(_parts: string[], window?: Window): Promise<string> {
    const file = await (this.#exported ??= this.#export(window))
    const values = this.#place.columns.map(({ name, type }, index) => {
      const isAsExported = type.kind === 'other' && exactInParquet(type.name) === type.name
      const value = isAsExported ? `c${index}` : `CAST(c${index} AS ${duckTypeName(type)})`
      return `${value} AS ${quoteName(name)}`
    })
    const positions = values.map((_, index) => `c${index}`).join(', ')
    return `SELECT ${values.join(', ')}, '${this.#part}' AS ${PART_COLUMN} FROM ${parquetFile(file)} AS f(${positions})`
  }

  #export(window: Window | undefined): Promise<string> {
    const { warehouse, table, columns } = this.#place
    return retry(this.#context, async () => {
      const file = this.#sandbox.newFile()
      await warehouse.exportRows(table, columns, this.#condition(window), file)
      await this.#sandbox.expectFiles([(await stat(file)).size])
      return file
    })
  }

  #condition(window: Window | undefined): string | undefined {
    // A floor before 1970 may be more than the warehouse can spell, and would rule out little.
    if (!window || window.floor <= 0) return undefined
    const { dialect } = this.#place.warehouse
    const { column, floor, withNulls } = window
    const name = dialect.name(column.name)
    const least = /^(DATE|TIMESTAMP)/.test(column.type) ? dialect.timestamp(floor) : String(floor)
    return `(${name} >= ${least}${withNulls ? ` OR ${name} IS NULL` : ''})`
  }
}
