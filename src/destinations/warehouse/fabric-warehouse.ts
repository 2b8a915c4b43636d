import type { WarehouseSettings } from '../../config/destinations.js'
import { foldName } from '../../core/column-names.js'
import type { Column } from '../../core/column-types.js'
import { loadStartMs } from '../../core/load-id.js'
import { onceItWorks } from '../../core/once.js'
import type { TextRow } from '../../core/sql.js'
import { OWN_SCHEMA, qualifiedName, type TableName } from '../../core/table.js'
import { sqlError } from '../../fabric/errors.js'
import type { Fabric } from '../../fabric/fabric.js'
import { stagedName } from '../../modes/dialect.js'
import { SqlEndpoint } from './sql-endpoint.js'
import { isStagedAsText } from './staged-file.js'
import { refuseIfFiltered, ROW_FILTERS, stoppingAtFailure, tsqlDialect } from './tsql-dialect.js'
import { exportToParquet } from './tsql-export.js'
import { capacityFor, CATALOG_FIELDS, parseColumn, tsqlType } from './tsql-types.js'
import {
  createMissing,
  type Dialect,
  dropTable,
  type StagedFile,
  type Staging,
  STAGING_PREFIX,
  type StagingPlan,
  type Warehouse,
} from './warehouse.js'

/** Staging tables, and the checkpoints of scratch ones. */
const DISPOSABLE = new RegExp(`^(checkpoint_${OWN_SCHEMA}_)?${STAGING_PREFIX}`)
const TIME_OR_UUID = 'varchar(36)'

function stagingType(column: Column): string {
  if (isStagedAsText(column)) return TIME_OR_UUID
  return tsqlType({ ...column, maxBytes: capacityFor(column.maxBytes ?? Infinity) })
}

/** A Fabric Warehouse, through its SQL endpoint. A load in the steady state takes six round trips. */
export class FabricWarehouse implements Warehouse {
  readonly dialect: Dialect
  readonly isLocal = false
  readonly #fabric: Fabric
  readonly #endpoint: SqlEndpoint
  readonly #copyAs: WarehouseSettings['copyAs']
  readonly #exempt: string[]
  readonly #ensureOwnSchema = onceItWorks(() => createMissing(this, this.dialect.createSchema(OWN_SCHEMA)))

  constructor(fabric: Fabric, { workspace, warehouse, copyAs, exemptFromRowSecurity }: WarehouseSettings) {
    this.#fabric = fabric
    this.#endpoint = new SqlEndpoint(fabric, workspace!, warehouse!)
    this.#copyAs = copyAs
    this.#exempt = exemptFromRowSecurity.map(foldName)
    this.dialect = tsqlDialect(() => this.#endpoint.database)
  }

  async run(sql: string): Promise<void> {
    await this.#endpoint.use((pool) => pool.request().batch(sql))
  }

  async query(sql: string): Promise<TextRow[]> {
    const { recordsets } = await this.#endpoint.use((pool) => pool.request().batch<Record<string, unknown>[]>(sql))
    return (recordsets.at(-1) ?? []).map((row) =>
      Object.fromEntries(Object.entries(row).map(([name, value]) => [name, value === null ? null : String(value)])),
    )
  }

  async columnsOf(table: TableName): Promise<Column[] | undefined> {
    return (await this.columnsOfEach([table]))[0]
  }

  async columnsOfEach(tables: TableName[]): Promise<(Column[] | undefined)[]> {
    const { text } = this.dialect
    // The warehouse's collation decides which names are the same.
    const tests = tables.map(({ schema, name }) => `TABLE_SCHEMA = ${text(schema)} AND TABLE_NAME = ${text(name)}`)
    const place = `CASE ${tests.map((test, index) => `WHEN ${test} THEN ${index}`).join(' ')} END`
    const rows = await this.query(
      `SELECT ${CATALOG_FIELDS}, ${place} AS place FROM INFORMATION_SCHEMA.COLUMNS WHERE ${tests.join(' OR ')} ORDER BY ORDINAL_POSITION`,
    )
    const found: (Column[] | undefined)[] = []
    for (const row of rows) (found[Number(row.place)] ??= []).push(parseColumn(row))
    return tables.map((table) => found[tables.findIndex((each) => qualifiedName(each) === qualifiedName(table))])
  }

  async tableNames(): Promise<TableName[]> {
    const rows = await this.query('SELECT TABLE_SCHEMA, TABLE_NAME FROM INFORMATION_SCHEMA.TABLES')
    return rows.map((row) => ({ schema: row.TABLE_SCHEMA!, name: row.TABLE_NAME! }))
  }

  planStaging({ loadId, location, columns }: StagedFile): StagingPlan {
    const relation = this.dialect.table({ schema: OWN_SCHEMA, name: STAGING_PREFIX + loadId })
    const names = columns.map((_, index) => stagedName(index))
    const definitions = columns.map((column, index) => `${names[index]} ${stagingType(column)} NULL`)
    const credential = this.#copyAs === 'caller' ? '' : ", CREDENTIAL = (IDENTITY = 'Workspace Identity')"
    return {
      relation,
      fill: [
        `CREATE TABLE ${relation} (${definitions.join(', ')})`,
        `COPY INTO ${relation} (${names.join(', ')})\nFROM ${this.dialect.text(location)}\nWITH (FILE_TYPE = 'PARQUET'${credential})`,
      ],
    }
  }

  async stage(file: StagedFile): Promise<Staging> {
    await this.#fabric.stayKnown()
    await this.#ensureOwnSchema()
    const { relation, fill } = this.planStaging(file)
    const drop = (): Promise<void> => this.run(dropTable(relation))
    try {
      const [counted] = await this.query([...fill, `SELECT COUNT_BIG(*) AS n FROM ${relation}`].join(';\n'))
      return { relation, rows: Number(counted!.n), drop }
    } catch (error) {
      // The sweep takes it otherwise.
      await drop().catch(() => {})
      throw error
    }
  }

  transact(guard: string, statements: string[]): Promise<boolean> {
    return this.#endpoint.use(async (pool) => {
      const transaction = await pool.transaction().begin()
      try {
        const { rowsAffected } = await transaction.request().batch(guard)
        // One statement may be reported in several counts.
        if (rowsAffected.reduce((sum, count) => sum + count, 0) !== 1) return false
        if (statements.length) await transaction.request().batch(stoppingAtFailure(statements))
        await transaction.commit().catch((error: unknown) => Promise.reject(sqlError(error, { committing: true })))
        return true
      } finally {
        // The driver refuses at once, with no round trip, if the transaction is already over.
        await transaction.rollback().catch(() => {})
      }
    })
  }

  refuseHiddenRows(table: TableName): string[] {
    return this.#exempt.includes(foldName(qualifiedName(table))) ? [] : [refuseIfFiltered(table)]
  }

  async filteredTables(): Promise<TableName[]> {
    const rows = await this.query(
      `SELECT OBJECT_SCHEMA_NAME(p.target_object_id) AS schema_name, OBJECT_NAME(p.target_object_id) AS table_name FROM ${ROW_FILTERS}`,
    )
    const tables = rows.map((row) => ({ schema: row.schema_name!, name: row.table_name! }))
    return tables.filter((table) => this.refuseHiddenRows(table).length)
  }

  exportRows(table: TableName, columns: Column[], condition: string | undefined, localFile: string): Promise<void> {
    const from = (): string => `${this.dialect.table(table)}${condition ? ` WHERE ${condition}` : ''}`
    return exportToParquet(this.#endpoint, this.dialect, columns, from, localFile)
  }

  async sweep(beforeMs: number): Promise<void> {
    const tables = await this.query(
      `SELECT TABLE_NAME FROM INFORMATION_SCHEMA.TABLES WHERE TABLE_SCHEMA = ${this.dialect.text(OWN_SCHEMA)}`,
    )
    for (const name of tables.map((row) => row.TABLE_NAME!)) {
      if (DISPOSABLE.test(name) && (loadStartMs(name) ?? Infinity) < beforeMs)
        await this.run(dropTable(this.dialect.table({ schema: OWN_SCHEMA, name })))
    }
  }

  close(): Promise<void> {
    return this.#endpoint.close()
  }
}
