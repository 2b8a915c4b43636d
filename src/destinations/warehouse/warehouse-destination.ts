import type { TableHome, TableState } from '../../core/checkpoint.js'
import type { Check } from '../../core/checks.js'
import type { Context } from '../../core/context.js'
import type { Destination, RowsEdit, TableStore } from '../../core/destination.js'
import { SyncError } from '../../core/errors.js'
import type { Lake } from '../../core/lake.js'
import { newLoadId } from '../../core/load-id.js'
import { onceItWorks } from '../../core/once.js'
import type { Watermark } from '../../core/watermark.js'
import { OWN_SCHEMA, type TableName, type TableSettings } from '../../core/table.js'
import { decryptPositions, withEncryptedPositions } from '../../shaping/encrypted-positions.js'
import { SharedTables, stateFor } from '../../shaping/shared-table.js'
import { checkpointTableOf } from './checkpoint-table.js'
import { editKeptFiles } from './kept-files.js'
import { checkpointTest, inspectTables, loadedTables } from './many-tables.js'
import { StagingArea, stagingFolder } from './staging-area.js'
import { WatermarkTable } from './watermarks.js'
import { trialLoad } from './trial-load.js'
import { hiddenRowsMessage } from './tsql-dialect.js'
import { WarehouseTable } from './warehouse-table.js'
import { dropTable, STAGING_PREFIX, type Warehouse } from './warehouse.js'

/** Parquet in the lake, then staging, then merge and checkpoint in one transaction. */
export class WarehouseDestination implements Destination {
  readonly lake: Lake
  readonly warehouse: Warehouse
  readonly #connector: string
  readonly #shared = new SharedTables()
  readonly #area: StagingArea
  readonly #watermarks: WatermarkTable
  readonly #firstLook = onceItWorks(() => checkpointTest(this.warehouse))
  readonly #context: Context

  constructor(warehouse: Warehouse, lake: Lake, options: { connector: string; archive: boolean }, context: Context) {
    this.lake = lake
    this.warehouse = warehouse
    this.#connector = options.connector
    this.#area = new StagingArea(warehouse, lake, options, context)
    this.#watermarks = new WatermarkTable(warehouse)
    this.#context = context
  }

  table(settings: TableSettings): TableStore {
    const store = this.#shared.storeFor(
      settings,
      () =>
        new WarehouseTable(this.warehouse, this.#area, settings, this.#context, async () =>
          (await this.#firstLook()).has(settings.table),
        ),
    )
    return withEncryptedPositions(store, settings)
  }

  async inspectTables(tables: TableSettings[]): Promise<TableState[]> {
    const states = await inspectTables(
      this.warehouse,
      tables.map(({ table }) => table),
    )
    return Promise.all(tables.map((settings, index) => decryptPositions(stateFor(states[index]!, settings), settings)))
  }

  loadedTables(): Promise<TableName[]> {
    return loadedTables(this.warehouse)
  }

  writeWatermarks(watermarks: Watermark[]): Promise<void> {
    return this.#watermarks.add(watermarks)
  }

  async dropTable(table: TableName): Promise<void> {
    for (const each of [table, checkpointTableOf(table)])
      await this.warehouse.run(dropTable(this.warehouse.dialect.table(each)))
  }

  async dropColumns(table: TableName, names: string[]): Promise<void> {
    const { dialect } = this.warehouse
    for (const { name } of (await this.warehouse.columnsOf(table)) ?? [])
      if (names.includes(name))
        await this.warehouse.run(`ALTER TABLE ${dialect.table(table)} DROP COLUMN ${dialect.name(name)}`)
  }

  editKeptFiles({ connector, table }: TableHome, edit: RowsEdit): Promise<void> {
    return editKeptFiles(this.lake, stagingFolder(connector, table), this.warehouse.dialect, edit)
  }

  checks(trial: TableSettings): Check[] {
    const load = (table: TableName): Promise<string> =>
      trialLoad(this, this.#connector, { ...trial, table }, this.#context)
    return [
      { name: 'Warehouse', run: () => this.checkReading() },
      { name: 'Trial load', run: () => this.#withScratchTable(load) },
      ...(this.warehouse.filteredTables ? [{ name: 'Row-level security', run: () => this.#checkFilters() }] : []),
    ]
  }

  async checkReading(): Promise<string> {
    await this.warehouse.query('SELECT 1 AS answer')
    return 'answered a query'
  }

  async #checkFilters(): Promise<string> {
    for (const table of await this.warehouse.filteredTables!()) {
      if (await this.warehouse.columnsOf(checkpointTableOf(table)))
        throw new SyncError('FORBIDDEN', hiddenRowsMessage(table))
    }
    return 'hides no row of a loaded table'
  }

  /** Lends a name for a table, and then removes all that loads under that name have made. */
  async #withScratchTable<T>(use: (table: TableName) => Promise<T>): Promise<T> {
    const table = { schema: OWN_SCHEMA, name: `${STAGING_PREFIX}${newLoadId(this.#context.clock.nowMs())}` }
    const remove = async (): Promise<void> => {
      await this.#area.settled()
      await this.lake.remove(this.#area.folderOf(table))
      await this.dropTable(table)
    }
    const result = await use(table).catch(async (error: unknown) => {
      await remove().catch(() => {})
      throw error
    })
    await remove()
    return result
  }

  async close(): Promise<void> {
    await this.#area.settled()
    await this.warehouse.close()
  }
}
