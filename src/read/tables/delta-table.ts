import type { Context } from '../../core/context.js'
import { shortHash } from '../../core/hash.js'
import type { Lake } from '../../core/lake.js'
import { retry } from '../../core/retry.js'
import type { AddFile } from '../../delta/actions.js'
import { lakePath } from '../../delta/log-paths.js'
import { scanFiles } from '../../delta/scan.js'
import { duckType, type Field, mappingOf, physicalName, tableFields } from '../../delta/schema.js'
import type { Snapshot } from '../../delta/snapshot.js'
import { boundsOf } from '../../delta/statistics.js'
import type { Sandbox } from '../sandbox.js'
import { type ExternalColumn, type ExternalTable, PART_COLUMN, type Window } from './external-table.js'

/** A snapshot of a lakehouse table. Its parts are its files, each with its deletion vector. */
export class DeltaTable implements ExternalTable {
  readonly columns: ExternalColumn[]
  readonly #place: { lake: Lake; table: string; snapshot: Snapshot }
  readonly #fields: Field[]
  readonly #files = new Map<string, AddFile>()
  readonly #localFiles = new Map<AddFile, string>()
  readonly #sandbox: Sandbox
  readonly #context: Context

  constructor(place: { lake: Lake; table: string; snapshot: Snapshot }, sandbox: Sandbox, context: Context) {
    const { snapshot } = place
    this.#place = place
    this.#sandbox = sandbox
    this.#context = context
    this.#fields = tableFields(snapshot)
    this.columns = this.#fields.map((field) => ({
      name: field.name,
      id: physicalName(field, mappingOf(snapshot)),
      type: duckType(field.type),
    }))
    // A table that was dropped and made again may use a file's name for other rows.
    for (const [key, add] of snapshot.files) this.#files.set(shortHash(`${snapshot.metadata.id} ${key}`, 20), add)
  }

  async isOurs(): Promise<boolean> {
    return [...this.#place.snapshot.transactions.keys()].some((id) => id.startsWith('onelake-sync'))
  }

  parts(window?: Window): string[] {
    const parts = [...this.#files.keys()]
    if (!window) return parts
    const field = this.#fields.find(({ name }) => name === window.column.name)!
    return parts.filter((part) => {
      const { greatest, mayHoldNulls } = boundsOf(this.#place.snapshot, field, this.#files.get(part)!)
      return greatest >= window.floor || (window.withNulls && mayHoldNulls)
    })
  }

  rows(parts: string[]): Promise<string> {
    const names = new Map(parts.map((part) => [this.#files.get(part)!, part]))
    const label = { column: PART_COLUMN, of: (add: AddFile) => names.get(add)! }
    return retry(this.#context, async () => {
      await this.#fetch([...names.keys()].filter((add) => !this.#localFiles.has(add)))
      const files = [...names.keys()].map((add) => ({ add, localFile: this.#localFiles.get(add)! }))
      return scanFiles(this.#sandbox, { ...this.#place, scratch: this.#sandbox.scratch, label }, files)
    })
  }

  async #fetch(files: AddFile[]): Promise<void> {
    const { lake, table } = this.#place
    const paths = files.map(({ path }) => lakePath(lake, table, path))
    const localFiles = await this.#sandbox.borrow((use) => lake.withLocalFiles(paths, use))
    files.forEach((add, index) => this.#localFiles.set(add, localFiles[index]!))
    await this.#sandbox.expectFiles(files.map(({ size }) => size))
  }
}
