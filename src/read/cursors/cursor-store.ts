import { randomUUID } from 'node:crypto'
import { copyFile } from 'node:fs/promises'
import type { Context } from '../../core/context.js'
import { SyncError } from '../../core/errors.js'
import { connectorFolder, type Lake } from '../../core/lake.js'
import { retry } from '../../core/retry.js'
import { nameSegment, Versioned } from '../versioned.js'

/** A cursor of `read` has no sync. */
export interface CursorId {
  sync?: string
  name: string
}

/** The fingerprints of delivered rows that are still in the window, as a Parquet file. */
export interface Prints {
  path: string
  parts: string[]
  /** The greatest value among the rows. Null if the floor can never pass them all. */
  greatest: number | null
}

export interface Progress {
  /** What it follows: `source.schema.table`, and the column by name and by id. */
  table: string
  column: string
  columnId: string
  unit: 'micros' | 'millis'
  /** On our own `_loaded_at`, which needs a lookback, `parts` and `prints` only while a row waits for a partner. */
  isExact: boolean
  /** The greatest value read that was not in the future. */
  mark?: number
  /** Rows below it are never looked at again. It only rises. */
  floor?: number
  /** The parts that have been read and may still have rows in the window. */
  parts: string[]
  prints: Prints[]
}

export interface CursorState extends CursorId {
  updatedMs: number
  /** Absent after a reset. */
  progress?: Progress
}

export const describeCursor = ({ sync, name }: CursorId): string => `cursor ${name}${sync ? ` of sync ${sync}` : ''}`

/** One cursor as it was stored when a run began. */
export class StoredCursor {
  readonly id: CursorId
  readonly progress: Progress | undefined
  readonly #versions: Versioned<CursorState>
  readonly #version: number
  readonly #store: CursorStore

  constructor(
    id: CursorId,
    store: CursorStore,
    versions: Versioned<CursorState>,
    version: number,
    progress?: Progress,
  ) {
    this.id = id
    this.progress = progress
    this.#store = store
    this.#versions = versions
    this.#version = version
  }

  /** A path for the next version's fingerprints. */
  newPrintsPath(): string {
    return `${this.#versions.prefix(this.#version + 1)}-${randomUUID()}.parquet`
  }

  /** Stores the next version, unless another run has. `prints` is the one file that it adds. */
  async advance(progress: Progress | undefined, prints?: { path: string; localFile: string }): Promise<void> {
    const { lake, context } = this.#store
    if (prints) await retry(context, () => lake.publish(prints.path, (file) => copyFile(prints.localFile, file)))
    if (!(await this.#versions.append(this.#version, { ...this.id, updatedMs: context.clock.nowMs(), progress }))) {
      throw new SyncError(
        'FAILED',
        `Another run moved ${describeCursor(this.id)} meanwhile, so this one left it alone, and both may have delivered the same rows. Give each reader its own cursor name.`,
      )
    }
    await this.#versions.prune(
      this.#version + 1,
      progress?.prints.map(({ path }) => path),
    )
  }
}

/** A connector's cursors, kept with its destination so that any machine can continue them. */
export class CursorStore {
  readonly lake: Lake
  readonly context: Context
  readonly #folder: string

  constructor(lake: Lake, connector: string, context: Context) {
    this.lake = lake
    this.context = context
    this.#folder = `${connectorFolder(connector)}/_cursors`
  }

  /** With `fromStart`, as if it had been reset. */
  async open(id: CursorId, { fromStart = false } = {}): Promise<StoredCursor> {
    const versions = this.#versions(
      `${this.#folder}/${nameSegment(`${id.sync ? `sync.${id.sync}` : 'read'}.${id.name}`)}`,
    )
    const { version, value } = await versions.latest()
    return new StoredCursor(id, this, versions, version, fromStart ? undefined : value?.progress)
  }

  /** Those that have read something since they were last reset. */
  async list(): Promise<(CursorState & { progress: Progress })[]> {
    const folders = await retry(this.context, () => this.lake.list(this.#folder))
    const found: (CursorState & { progress: Progress })[] = []
    for (const { path } of folders.filter(({ isDirectory }) => isDirectory)) {
      const { value } = await this.#versions(path).latest()
      if (value?.progress) found.push({ ...value, progress: value.progress })
    }
    return found
  }

  /** A reset is a version like any other, so a run in flight cannot undo it. */
  async reset({ sync, name }: CursorId): Promise<void> {
    await (await this.open({ sync, name })).advance(undefined)
  }

  #versions(folder: string): Versioned<CursorState> {
    return new Versioned(this.lake, folder, this.context)
  }
}
