import type { Context } from '../../core/context.js'
import type { Destination, TableStore } from '../../core/destination.js'
import type { Lake } from '../../core/lake.js'
import type { TableSettings } from '../../core/table.js'
import { StagingArea } from './staging-area.js'
import { WarehouseTable } from './warehouse-table.js'
import type { Warehouse } from './warehouse.js'

/** Parquet in the lake, then staging, then merge and checkpoint in one transaction. */
export class WarehouseDestination implements Destination {
  readonly lake: Lake
  readonly warehouse: Warehouse
  readonly #area: StagingArea
  readonly #context: Context

  constructor(warehouse: Warehouse, lake: Lake, options: { connector: string; archive: boolean }, context: Context) {
    this.lake = lake
    this.warehouse = warehouse
    this.#area = new StagingArea(warehouse, lake, options, context)
    this.#context = context
  }

  table(settings: TableSettings): TableStore {
    return new WarehouseTable(this.warehouse, this.#area, settings, this.#context)
  }

  async close(): Promise<void> {
    await this.#area.settled()
    await this.warehouse.close()
  }
}
