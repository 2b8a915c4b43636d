import { posix } from 'node:path'
import type { TableRows } from '../../core/batch.js'
import { DAY_MS } from '../../core/clock.js'
import type { Context } from '../../core/context.js'
import { messageOf, SyncError } from '../../core/errors.js'
import { connectorFolder, type Lake, pathSegment } from '../../core/lake.js'
import { ABANDONED_AFTER_MS, loadStartMs } from '../../core/load-id.js'
import { qualifiedName, type TableName } from '../../core/table.js'
import { timed } from '../../core/timing.js'
import { writeStagedFile } from './staged-file.js'
import type { StagedFile, Staging, Warehouse } from './warehouse.js'

export interface Staged extends StagedFile {
  relation: string
  discard(mayHaveCommitted: boolean): Promise<void>
}

/** Ends the name of a file that is not for the archive. Names decide what is swept, since the setting may change. */
const DISPOSABLE = '_staged.parquet'
const DAY_FOLDER = /\/load_date=([\d-]{10})$/
const DRAFT = /^_[\da-f-]+\.tmp$/

/** In ASCII, since COPY INTO is not known to decode a URL. */
export const stagingFolder = (connector: string, table: TableName): string =>
  `${connectorFolder(connector)}/${encodeURI(pathSegment(qualifiedName(table))).replaceAll('%', '~')}`

/** Carries batches through the lake into the warehouse's staging, and clears up after them. */
export class StagingArea {
  readonly #warehouse: Warehouse
  readonly #lake: Lake
  readonly #connector: string
  readonly #archive: boolean
  readonly #context: Context
  #sweptAtMs = -Infinity
  #sweeping: Promise<void> = Promise.resolve()

  constructor(warehouse: Warehouse, lake: Lake, options: { connector: string; archive: boolean }, context: Context) {
    this.#warehouse = warehouse
    this.#lake = lake
    this.#connector = options.connector
    this.#archive = options.archive
    this.#context = context
  }

  folderOf(table: TableName): string {
    return stagingFolder(this.#connector, table)
  }

  /** Where the warehouse would read a load's file. */
  async locationOf(table: TableName, loadId: string): Promise<string> {
    const path = this.#pathOf(table, loadId)
    // OneLake learns the GUIDs for its URLs by being used.
    await this.#lake.read(path)
    return this.#lake.locate(path)
  }

  #pathOf(table: TableName, loadId: string): string {
    const day = new Date(loadStartMs(loadId)!).toISOString().slice(0, 10)
    return `${this.folderOf(table)}/load_date=${day}/${loadId}${this.#archive ? '.parquet' : DISPOSABLE}`
  }

  async stage(table: TableName, batch: TableRows, loadId: string): Promise<Staged> {
    const context = this.#context
    const path = this.#pathOf(table, loadId)
    let staging: Staging | undefined
    const discard = async (mayHaveCommitted: boolean): Promise<void> => {
      await Promise.all([
        this.#tidy(staging?.drop()),
        mayHaveCommitted && this.#archive ? undefined : this.#tidy(this.#lake.remove(path)),
      ])
    }
    try {
      let writtenAtMs = 0
      const write = async (local: string): ReturnType<typeof writeStagedFile> => {
        const content = await timed(context, table, 'parquet', () =>
          writeStagedFile(batch, this.#warehouse.dialect, local, {
            isScratch: this.#warehouse.isLocal && !this.#archive,
          }),
        )
        writtenAtMs = performance.now()
        return content
      }
      const content = await this.#lake.publish(path, write, { disposable: !this.#archive })
      context.events.emit('timed', {
        table: qualifiedName(table),
        stage: 'upload',
        ms: performance.now() - writtenAtMs,
      })
      const file = { ...content, loadId, location: this.#lake.locate(path) }
      staging = await timed(context, table, 'copy', () => this.#warehouse.stage(file))
      if (staging.rows !== file.rows) {
        throw new SyncError(
          'UNAVAILABLE',
          `COPY INTO loaded ${staging.rows} rows from ${file.location}, which holds ${file.rows}. The batch is staged again.`,
        )
      }
      return { ...file, relation: staging.relation, discard }
    } catch (error) {
      await discard(false)
      throw error
    }
  }

  /** Resolves when no sweep is running. */
  settled(): Promise<void> {
    return this.#sweeping
  }

  /** Only ever follows a load, so it never wakes the warehouse. */
  sweepIfDue(): void {
    const nowMs = this.#context.clock.nowMs()
    if (nowMs - this.#sweptAtMs < ABANDONED_AFTER_MS) return
    this.#sweptAtMs = nowMs
    const beforeMs = nowMs - ABANDONED_AFTER_MS
    this.#sweeping = this.#tidy(this.#warehouse.sweep(beforeMs)).then(() =>
      this.#archive ? undefined : this.#tidy(this.#sweepFiles(beforeMs)),
    )
  }

  async #sweepFiles(beforeMs: number): Promise<void> {
    const entries = await this.#lake.list(connectorFolder(this.#connector), { recursive: true })
    const inUse = new Set<string>()
    // Backwards, so that a folder comes after its files.
    for (const { path, isDirectory, modifiedMs } of entries.toReversed()) {
      const { dir, base } = posix.parse(path)
      const day = DAY_FOLDER.exec(isDirectory ? path : dir)?.[1]
      const isAbandoned =
        day !== undefined &&
        (isDirectory
          ? !inUse.has(path) && Date.parse(day) + DAY_MS < beforeMs
          : (base.endsWith(DISPOSABLE) || DRAFT.test(base)) && (loadStartMs(base) ?? modifiedMs) < beforeMs)
      if (isAbandoned) await this.#lake.remove(path)
      else inUse.add(dir)
    }
  }

  async #tidy(step: Promise<void> | undefined): Promise<void> {
    await step?.catch((error: unknown) => this.#context.log.debug({}, `Left for a later sweep: ${messageOf(error)}`))
  }
}
