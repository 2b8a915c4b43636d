import { randomUUID } from 'node:crypto'
import { copyFile } from 'node:fs/promises'
import type { Context } from '../../core/context.js'
import { SyncError } from '../../core/errors.js'
import { connectorFolder, type Lake } from '../../core/lake.js'
import { retry } from '../../core/retry.js'
import { StoredFormat } from '../../core/stored-format.js'
import type { Sandbox } from '../sandbox.js'
import type { TableVersion } from '../tables/external-table.js'
import { nameSegment, Versioned } from '../versioned.js'

/** A cursor of `read` has no sync. */
export interface CursorId {
  sync?: string
  name: string
}

/** The fingerprints of delivered rows that are still in the window, as a Parquet file. */
export interface FingerprintFile {
  path: string
  parts: string[]
  /** The greatest value among the rows. Null if the floor can never pass them all. */
  greatest: number | null
}

/** How far a query that goes by cursor has read. */
export interface CursorPosition {
  by: 'cursor'
  /** What it follows: `source.schema.table`, and the column by name and by id. */
  table: string
  column: string
  columnId: string
  unit: 'micros' | 'millis'
  /** On our own `_loaded_at`, which needs no lookback. */
  isExact: boolean
  /** The greatest value read that was not in the future. */
  mark?: number
  /** Where the window starts. It only rises. */
  floor?: number
  /** Of a Delta table, whose log tells which rows have come below the floor since. */
  version?: TableVersion
  /** The parts that have been read and may still have rows in the window. */
  parts: string[]
  fingerprints: FingerprintFile[]
}

/** What a query that goes by difference last delivered. Of several cursor names, the first has the files. */
export interface LastDelivery {
  by: 'difference'
  /** The columns by which the destination tells rows apart, if it does. */
  key: string[]
  /** A Parquet file with the fingerprint of each row, or of each key's rows. */
  fingerprints?: string
  /** Parquet files with the rows or keys that a run was changing when it ended. The destination may have either state. */
  inDoubt: string[]
  /** Everything is delivered again. The files still say which keys the destination may have. */
  isReset: boolean
}

export type CursorProgress = CursorPosition | LastDelivery

export interface CursorState extends CursorId {
  updatedMs: number
  /** Absent after a reset. */
  position?: CursorProgress
}

type FirstFormat = Omit<CursorState, 'position'> & { progress?: CursorPosition & { prints: FingerprintFile[] } }

const FORMAT = new StoredFormat('cursor', 2)

function fromFirstFormat(value: unknown): CursorState {
  const { progress, ...state } = value as FirstFormat
  if (!progress) return state
  const { prints: fingerprints, ...position } = progress
  return { ...state, position: { ...position, by: 'cursor', fingerprints } }
}

export const describeCursor = ({ sync, name }: CursorId): string => `cursor ${name}${sync ? ` of sync ${sync}` : ''}`

export function filesOf(position: CursorProgress | undefined): string[] {
  if (position?.by !== 'difference') return position?.fingerprints.map(({ path }) => path) ?? []
  return [...(position.fingerprints ? [position.fingerprints] : []), ...position.inDoubt]
}

const rewound = (position: CursorProgress | undefined): CursorProgress | undefined =>
  position?.by === 'difference' && position.key.length ? { ...position, isReset: true } : undefined

/** One cursor, as a run found it. */
export class StoredCursor {
  readonly id: CursorId
  readonly position: CursorProgress | undefined
  readonly #versions: Versioned<CursorState>
  readonly #store: CursorStore
  #version: number

  constructor(
    id: CursorId,
    store: CursorStore,
    versions: Versioned<CursorState>,
    version: number,
    position?: CursorProgress,
  ) {
    this.id = id
    this.position = position
    this.#store = store
    this.#versions = versions
    this.#version = version
  }

  /** Stores a file for the next version to name, and returns its path. */
  async upload(localFile: string): Promise<string> {
    const { lake, context } = this.#store
    const path = `${this.#versions.prefix(this.#version + 1)}-${randomUUID()}.parquet`
    await retry(context, () => lake.publish(path, (file) => copyFile(localFile, file)))
    return path
  }

  /** Stored files as local ones, for as long as the sandbox lasts. */
  download(paths: string[], sandbox: Sandbox): Promise<string[]> {
    const { lake, context } = this.#store
    return retry(context, () => sandbox.borrow((use) => lake.withLocalFiles(paths, use)))
  }

  /** Stores the next version, unless another run has. */
  async advance(position: CursorProgress | undefined): Promise<void> {
    const updatedMs = this.#store.context.clock.nowMs()
    if (!(await this.#versions.append(this.#version, { ...this.id, updatedMs, position }))) {
      throw new SyncError(
        'FAILED',
        `Another run moved ${describeCursor(this.id)} meanwhile, so this one left it alone, and both may have delivered the same rows. Give each reader its own cursor name.`,
      )
    }
    await this.#versions.prune(++this.#version, filesOf(position))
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
    return new StoredCursor(id, this, versions, version, fromStart ? rewound(value?.position) : value?.position)
  }

  /** Those that have delivered something since they were last reset. */
  async list(): Promise<(CursorState & { position: CursorProgress })[]> {
    const folders = await retry(this.context, () => this.lake.list(this.#folder))
    const found: (CursorState & { position: CursorProgress })[] = []
    for (const { path } of folders.filter(({ isDirectory }) => isDirectory)) {
      const { value } = await this.#versions(path).latest()
      const position = value?.position
      if (position && (position.by === 'cursor' || !position.isReset)) found.push({ ...value, position })
    }
    return found
  }

  /** A reset is a version like any other, so a run in flight cannot undo it. */
  async reset({ sync, name }: CursorId): Promise<void> {
    const cursor = await this.open({ sync, name }, { fromStart: true })
    await cursor.advance(cursor.position)
  }

  #versions(folder: string): Versioned<CursorState> {
    return new Versioned(this.lake, folder, this.context, FORMAT, fromFirstFormat)
  }
}
