import type { Context } from '../../core/context.js'
import { SyncError } from '../../core/errors.js'
import { shortHash } from '../../core/hash.js'
import type { Lake } from '../../core/lake.js'
import { retry } from '../../core/retry.js'
import { type Action, type AddFile, replacesTable } from '../../delta/actions.js'
import type { DeltaLog } from '../../delta/delta-log.js'
import { lakePath } from '../../delta/log-paths.js'
import { scanFiles } from '../../delta/scan.js'
import { duckType, type DeltaField, mappingOf, physicalName, tableFields } from '../../delta/schema.js'
import { fileKey, type Snapshot } from '../../delta/snapshot.js'
import { type Bounds, boundsOf } from '../../delta/statistics.js'
import type { Sandbox } from '../sandbox.js'
import { type FileChanges, fileChanges, isOurTransaction, withoutThinned } from './delta-changes.js'
import {
  type ExternalColumn,
  type ExternalTable,
  PART_COLUMN,
  type RowChanges,
  type TableVersion,
  type Window,
} from './external-table.js'

interface Place {
  lake: Lake
  table: string
  snapshot: Snapshot
}

const COMMITS_AT_ONCE = 32

function typeOf({ type }: DeltaField): Pick<ExternalColumn, 'type' | 'isUnreadable'> {
  try {
    return { type: duckType(type) }
  } catch {
    return {
      type: typeof type === 'string' ? type : `${type.type} with a variant or the like inside`,
      isUnreadable: true,
    }
  }
}

/** A snapshot of a lakehouse table. Its parts are its files, each with its deletion vector. */
export class DeltaTable implements ExternalTable {
  readonly columns: ExternalColumn[]
  readonly version: TableVersion
  readonly #place: Place
  readonly #log: DeltaLog
  /** Those that can be read. */
  readonly #fields: DeltaField[]
  readonly #files = new Map<string, AddFile>()
  readonly #localFiles = new Map<string, string>()
  readonly #sandbox: Sandbox
  readonly #context: Context
  #commits: Promise<Action[][] | undefined> | undefined

  constructor(place: Place, log: DeltaLog, sandbox: Sandbox, context: Context) {
    const { snapshot } = place
    this.#place = place
    this.#log = log
    this.#sandbox = sandbox
    this.#context = context
    this.version = { id: snapshot.metadata.id, number: snapshot.version }
    const fields = tableFields(snapshot)
    this.columns = fields.map((field) => ({
      name: field.name,
      id: physicalName(field, mappingOf(snapshot)),
      ...typeOf(field),
    }))
    this.#fields = fields.filter((_, index) => !this.columns[index]!.isUnreadable)
    // A table that was dropped and made again may use a file's name for other rows.
    for (const [key, add] of snapshot.files) this.#files.set(shortHash(`${snapshot.metadata.id} ${key}`, 20), add)
  }

  async isOurs(): Promise<boolean> {
    return [...this.#place.snapshot.transactions.keys()].some(isOurTransaction)
  }

  parts(window?: Window): string[] {
    const parts = [...this.#files.keys()]
    if (!window) return parts
    return parts.filter((part) => {
      const { greatest, mayHoldNulls } = this.#bounds(window, this.#files.get(part)!)
      return greatest >= window.floor || (window.withNulls && mayHoldNulls)
    })
  }

  rows(parts: string[]): Promise<string> {
    const names = new Map(parts.map((part) => [this.#files.get(part)!, part]))
    return this.#scan([...names.keys()], (add) => names.get(add)!)
  }

  async continuesFrom(since: TableVersion): Promise<boolean> {
    if (since.id !== this.version.id || since.number > this.version.number) return false
    const commits = await this.#commitsAfter(since)
    return commits !== undefined && !commits.some(replacesTable)
  }

  async changesBefore(window: Window, since: TableVersion, isExact: boolean): Promise<RowChanges | undefined> {
    const changes = fileChanges((await this.#commitsAfter(since))!)
    if (isExact && changes.isOurs) return undefined
    // A row of a file that has since been merged may be one that a deletion vector then took.
    const isPlain = !changes.isRestored && changes.arrived.every((file) => this.#isLive(file))
    const files = isPlain ? withoutThinned(changes) : changes
    const arrived = files.arrived.filter((file) => this.#reachesBefore(window, file))
    if (!arrived.length) return undefined
    const isPartitioned = this.#place.snapshot.metadata.partitionColumns.length > 0
    if (isPartitioned && files.left.some(({ partitionValues }) => !partitionValues))
      return this.#estimate(window, changes)
    const left = files.left
      .map((file) => ({ partitionValues: {}, size: 0, modificationTime: 0, ...file }))
      .filter((file) => this.#reachesBefore(window, file))
    try {
      return { arrived: await this.#scan(arrived), left: left.length ? await this.#scan(left) : undefined }
    } catch (error) {
      const mayBeVacuumed = left.length > 0 || !arrived.every((file) => this.#isLive(file))
      if (!mayBeVacuumed || !(error instanceof SyncError) || error.code !== 'FAILED') throw error
      return this.#estimate(window, changes)
    }
  }

  /** For when removed files cannot be read. Where the log proves that rows came, repeating others beats losing them. */
  async #estimate(window: Window, { appended, added, isRestored }: FileChanges): Promise<RowChanges | undefined> {
    const hadEarlyRows = (file: AddFile): boolean => {
      const { least } = this.#bounds(window, file)
      return least > -Infinity && least < window.floor
    }
    const repeats = isRestored || appended.some((file) => !this.#isLive(file) && hadEarlyRows(file))
    const outcome = repeats ? 'some rows arrive again' : 'in rewritten files, only rows within the lookback are seen'
    const table = this.#place.lake.locate(this.#place.table)
    this.#context.log.warn({}, `Files of ${table} were vacuumed since the last run, so ${outcome}. Read it more often.`)
    const live = new Map(
      (repeats ? added : appended).filter((file) => this.#isLive(file)).map((add) => [fileKey(add), add]),
    )
    return live.size ? { arrived: await this.#scan([...live.values()]) } : undefined
  }

  #isLive(file: AddFile): boolean {
    return this.#place.snapshot.files.has(fileKey(file))
  }

  #bounds({ column }: Window, file: AddFile): Bounds {
    return boundsOf(
      this.#place.snapshot,
      this.#fields.find(({ name }) => name === column.name)!,
      file,
    )
  }

  #reachesBefore(window: Window, file: AddFile): boolean {
    const { least, mayHoldNulls } = this.#bounds(window, file)
    return least < window.floor || (!window.withNulls && mayHoldNulls)
  }

  /** Undefined if the log has dropped some. The first call decides. */
  #commitsAfter(since: TableVersion): Promise<Action[][] | undefined> {
    return (this.#commits ??= retry(this.#context, async () => {
      const commits: Action[][] = []
      for (let from = since.number + 1; from <= this.version.number; from += COMMITS_AT_ONCE) {
        const length = Math.min(COMMITS_AT_ONCE, this.version.number - from + 1)
        const found = await Promise.all(Array.from({ length }, (_, index) => this.#log.commit(from + index)))
        if (found.includes(undefined)) return undefined
        commits.push(...(found as Action[][]))
      }
      return commits
    }))
  }

  #scan(adds: AddFile[], partOf: (add: AddFile) => string = () => ''): Promise<string> {
    const { scratch } = this.#sandbox
    const scan = { ...this.#place, scratch, fields: this.#fields, label: { column: PART_COLUMN, of: partOf } }
    return retry(this.#context, async () => {
      await this.#fetch(adds.filter(({ path }) => !this.#localFiles.has(path)))
      const files = adds.map((add) => ({ add, localFile: this.#localFiles.get(add.path)! }))
      return scanFiles(this.#sandbox, scan, files)
    })
  }

  async #fetch(files: AddFile[]): Promise<void> {
    const { lake, table } = this.#place
    const paths = files.map(({ path }) => lakePath(lake, table, path))
    const localFiles = await this.#sandbox.borrow((use) => lake.withLocalFiles(paths, use))
    files.forEach(({ path }, index) => this.#localFiles.set(path, localFiles[index]!))
    await this.#sandbox.expectFiles(files.map(({ size }) => size))
  }
}
