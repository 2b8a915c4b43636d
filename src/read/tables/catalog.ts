import { existsSync } from 'node:fs'
import type { DestinationSettings, WarehouseSettings } from '../../config/destinations.js'
import type { LakeLocation } from '../../config/fabric.js'
import type { Context } from '../../core/context.js'
import type { Lake } from '../../core/lake.js'
import { getOrAdd } from '../../core/once.js'
import { retry } from '../../core/retry.js'
import { quoteText } from '../../core/sql.js'
import { DEFAULT_SCHEMA } from '../../core/table.js'
import { DeltaLog } from '../../delta/delta-log.js'
import type { Warehouse } from '../../destinations/warehouse/warehouse.js'
import type { TableAddress } from '../query/references.js'
import { refuse } from '../query/syntax.js'
import type { ColumnFilter } from '../query/used-columns.js'
import type { Sandbox } from '../sandbox.js'
import { DeltaTable } from './delta-table.js'
import type { ExternalTable } from './external-table.js'
import { SourceFolder } from './source-folder.js'
import { ExternalWarehouseTable, withZones } from './warehouse-table.js'

export interface SourceOpener {
  readonly context: Context
  lake(location: LakeLocation): Promise<Lake>
  warehouse(settings: WarehouseSettings): Promise<Warehouse>
}

/** Every other command takes `schema.table`. */
function remedyFor({ source, table, schema }: TableAddress): string {
  const parts = table.split('.')
  if (schema !== undefined || parts.length !== 2) return 'Check the names and their case.'
  return `The schema is an argument of its own: ext_onelake(${[source, parts[1]!, parts[0]!].map(quoteText).join(', ')}).`
}

/** The connector's external sources. It keeps connections and Delta logs from one query to the next. */
export class Catalog {
  readonly #sources: Record<string, DestinationSettings>
  readonly #opener: SourceOpener
  readonly #lakes = new Map<string, Promise<Lake>>()
  readonly #logs = new Map<string, DeltaLog>()
  readonly #warehouses = new Map<string, Promise<Warehouse>>()

  constructor(sources: Record<string, DestinationSettings>, opener: SourceOpener) {
    this.#sources = sources
    this.#opener = opener
  }

  /** The table as it is now. It may lack the columns that `isUsed` rules out. */
  async open(address: TableAddress, sandbox: Sandbox, isUsed?: ColumnFilter): Promise<ExternalTable> {
    const { source } = address
    if (!Object.hasOwn(this.#sources, source)) {
      const known = Object.keys(this.#sources).join(', ') || 'none'
      refuse(`There is no source ${JSON.stringify(source)} under externalSources. The connector file has: ${known}.`)
    }
    const settings = this.#sources[source]!
    if (settings.path && !existsSync(settings.path))
      refuse(`The folder ${settings.path} of source ${source} does not exist. Check its path under externalSources.`)
    return settings.type === 'lakehouse'
      ? this.#deltaTable(address, await getOrAdd(this.#lakes, source, () => this.#lake(settings)), sandbox)
      : this.#warehouseTable(address, settings, sandbox, isUsed)
  }

  async close(): Promise<void> {
    await Promise.allSettled([...this.#warehouses.values()].map(async (warehouse) => (await warehouse).close()))
  }

  async #lake(location: LakeLocation): Promise<Lake> {
    return location.path ? new SourceFolder(location.path) : this.#opener.lake(location)
  }

  async #deltaTable(address: TableAddress, lake: Lake, sandbox: Sandbox): Promise<DeltaTable> {
    const { source, table: name, schema } = address
    const { context } = this.#opener
    const [bare, nested] = [`Tables/${name}`, `Tables/${schema ?? DEFAULT_SCHEMA}/${name}`]
    // In SQL, a lakehouse without schemas shows its tables as dbo's.
    const folders = schema === undefined ? [bare, nested] : schema === DEFAULT_SCHEMA ? [nested, bare] : [nested]
    for (const table of folders) {
      const log = getOrAdd(this.#logs, `${source}\n${table}`, () => new DeltaLog(lake, table))
      const snapshot = await retry(context, () => log.snapshot())
      if (snapshot) return new DeltaTable({ lake, table, snapshot }, log, sandbox, context)
    }
    return refuse(`Source ${source} has no Delta table at ${lake.locate(folders[0]!)}. ${remedyFor(address)}`)
  }

  async #warehouseTable(
    address: TableAddress,
    settings: WarehouseSettings,
    sandbox: Sandbox,
    isUsed: ColumnFilter = () => true,
  ): Promise<ExternalWarehouseTable> {
    const { source, table: name, schema = DEFAULT_SCHEMA } = address
    const { context } = this.#opener
    const warehouse = await getOrAdd(this.#warehouses, source, () => this.#opener.warehouse(settings))
    const table = { schema, name }
    const columns = await retry(context, () => warehouse.columnsOf(table))
    if (!columns) refuse(`Source ${source} has no table ${schema}.${name}. ${remedyFor(address)}`)
    // Counting rows takes one column, though the query may name none.
    const used = columns.filter((column, index) => !index || isUsed(column.name))
    const place = { warehouse, table, columns: used }
    if (settings.path) place.columns = await retry(context, () => withZones(place))
    return new ExternalWarehouseTable(place, sandbox, context)
  }
}
