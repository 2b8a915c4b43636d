import type { Check } from '../../core/checks.js'
import type { Context } from '../../core/context.js'
import type { Destination, TableStore } from '../../core/destination.js'
import { SyncError } from '../../core/errors.js'
import type { Lake } from '../../core/lake.js'
import { type Mode, qualifiedName, type TableName, type TableSettings } from '../../core/table.js'
import { LakehouseTable } from './lakehouse-table.js'
import type { Notebook } from './notebook.js'

/** Fabric does not show a table whose name has one of these. */
const FORBIDDEN_IN_TABLE_NAMES = /["'`#%+:?]/

/** Appends to Delta tables. */
export class LakehouseDestination implements Destination {
  readonly lake: Lake
  /** Spark takes these only with column mapping, which protocol 1/2 does not have. */
  readonly forbiddenInNames = /[ ,;{}()\n\t=]/g
  readonly #hasSchemas: () => Promise<boolean>
  readonly #notebook: Notebook | undefined
  readonly #context: Context

  constructor(lake: Lake, hasSchemas: () => Promise<boolean>, notebook: Notebook | undefined, context: Context) {
    this.lake = lake
    this.#hasSchemas = hasSchemas
    this.#notebook = notebook
    this.#context = context
  }

  checkMode(mode: Mode, { input, table }: TableSettings): void {
    if (mode === 'append') return
    throw new SyncError(
      'UNSUPPORTED',
      `A lakehouse is only appended to, and ${qualifiedName(table)} would be in mode ${mode}. Either use a warehouse destination, or set mode: append for ${input} under tables and merge its rows with a notebook (see docs/lakehouse.md).`,
    )
  }

  table({ table }: TableSettings): TableStore {
    return new LakehouseTable(table, {
      lake: this.lake,
      folderOf: (name) => this.folderOf(name),
      notebook: this.#notebook,
      context: this.#context,
    })
  }

  checks(): Check[] {
    const layout = async (): Promise<string> =>
      `tables go to Tables/${(await this.#hasSchemas()) ? '<schema>/' : ''}<table>`
    return [{ name: 'Lakehouse layout', run: layout }, ...(this.#notebook ? [this.#notebook.check] : [])]
  }

  async checkReading(): Promise<string> {
    await this.lake.list('Tables')
    return 'listed its tables'
  }

  async close(): Promise<void> {}

  async folderOf(table: TableName): Promise<string> {
    const refuse = (cause: string): never => {
      throw new SyncError('USAGE', `${qualifiedName(table)} cannot name a table here: ${cause}. Set the table's name.`)
    }
    if (FORBIDDEN_IN_TABLE_NAMES.test(qualifiedName(table))) refuse('a lakehouse takes no quotes and none of # % + : ?')
    if (await this.#hasSchemas()) return `Tables/${table.schema}/${table.name}`
    return table.schema === 'dbo' ? `Tables/${table.name}` : refuse('the lakehouse has no schemas but dbo')
  }
}
