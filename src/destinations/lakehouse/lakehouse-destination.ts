import pLimit from 'p-limit'
import type { TableState } from '../../core/checkpoint.js'
import type { Check } from '../../core/checks.js'
import type { Context } from '../../core/context.js'
import type { Destination, TableStore } from '../../core/destination.js'
import { SyncError } from '../../core/errors.js'
import type { Lake } from '../../core/lake.js'
import type { Coalescer } from '../../core/once.js'
import type { Watermark } from '../../core/watermark.js'
import { DEFAULT_SCHEMA, OWN_SCHEMA, qualifiedName, type TableName, type TableSettings } from '../../core/table.js'
import { FileCache } from '../../delta/file-cache.js'
import { withEncryptedPositions } from '../../shaping/encrypted-positions.js'
import { SharedTables } from '../../shaping/shared-table.js'
import { LakehouseTable } from './lakehouse-table.js'
import { loadedTables } from './loaded-tables.js'
import type { Notebook } from './notebook.js'
import { storeWatermarks } from './watermarks.js'

const TABLES_AT_ONCE = 8
/** Fabric does not show a table whose name has one of these. */
const FORBIDDEN_IN_TABLE_NAMES = /["'`#%+:?]/

export interface LakehouseOptions {
  hasSchemas(): Promise<boolean>
  deletionVectors: boolean
  /** How much local disk copies of the lake's files may take. */
  cacheBytes: number
  notebook: Notebook | undefined
  /** A folder has none. */
  endpointRefresh: Coalescer | undefined
}

/** Delta tables, each with its checkpoint in its log. */
export class LakehouseDestination implements Destination {
  readonly lake: Lake
  /** Spark takes these only with column mapping, which our tables do not have. */
  readonly forbiddenInNames = /[ ,;{}()\n\t=]/g
  readonly #options: LakehouseOptions
  readonly #shared = new SharedTables()
  readonly #cache: FileCache
  readonly #context: Context
  #watermarks: TableStore | undefined

  constructor(lake: Lake, options: LakehouseOptions, context: Context) {
    this.lake = lake
    this.#options = options
    this.#cache = new FileCache(lake, options.cacheBytes)
    this.#context = context
  }

  table(settings: TableSettings): TableStore {
    const store = this.#shared.storeFor(settings, () => this.#open(settings))
    return withEncryptedPositions(store, settings)
  }

  #open(settings: Pick<TableSettings, 'table' | 'adopt'>): LakehouseTable {
    const folderOf = (name: TableName): Promise<string> => this.folderOf(name)
    const deps = { ...this.#options, lake: this.lake, cache: this.#cache, folderOf, context: this.#context }
    return new LakehouseTable(settings, deps)
  }

  inspectTables(tables: TableSettings[]): Promise<TableState[]> {
    return pLimit(TABLES_AT_ONCE).map(tables, (settings) => this.table(settings).inspect())
  }

  async loadedTables(): Promise<TableName[]> {
    return loadedTables(this.lake, await this.#options.hasSchemas())
  }

  async writeWatermarks(watermarks: Watermark[]): Promise<void> {
    const table = (await this.#options.hasSchemas())
      ? { schema: OWN_SCHEMA, name: 'tables' }
      : { schema: DEFAULT_SCHEMA, name: `${OWN_SCHEMA}_tables` }
    await storeWatermarks((this.#watermarks ??= this.#open({ table, adopt: false })), watermarks, this.#context.clock)
  }

  async dropTable(table: TableName): Promise<void> {
    const folder = await this.folderOf(table)
    // The log goes last, so that a second try still finds whose table it is.
    for (const { path } of await this.lake.list(folder))
      if (!/\/_(delta_log|onelake_sync)$/.test(path)) await this.lake.remove(path)
    await this.lake.remove(folder)
  }

  dropColumns(table: TableName, names: string[]): Promise<void> {
    return this.#open({ table, adopt: true }).dropColumns(names)
  }

  checks(): Check[] {
    const layout = async (): Promise<string> =>
      `tables go to Tables/${(await this.#options.hasSchemas()) ? '<schema>/' : ''}<table>`
    return [
      { name: 'Lakehouse layout', run: layout },
      ...(this.#options.notebook ? [this.#options.notebook.check] : []),
    ]
  }

  async checkReading(): Promise<string> {
    await this.lake.list('Tables')
    return 'listed its tables'
  }

  async close(): Promise<void> {
    await this.#cache.close()
    await this.#options.endpointRefresh?.settled()
  }

  async folderOf(table: TableName): Promise<string> {
    const refuse = (cause: string): never => {
      throw new SyncError('USAGE', `${qualifiedName(table)} cannot name a table here: ${cause}. Set the table's name.`)
    }
    if (FORBIDDEN_IN_TABLE_NAMES.test(qualifiedName(table))) refuse('a lakehouse takes no quotes and none of # % + : ?')
    if (await this.#options.hasSchemas()) return `Tables/${table.schema}/${table.name}`
    return table.schema === 'dbo' ? `Tables/${table.name}` : refuse('the lakehouse has no schemas but dbo')
  }
}
