import type { Clock } from '../core/clock.js'
import { isTransient, SyncError } from '../core/errors.js'
import type { Lake } from '../core/lake.js'
import { quoteName, type SqlSession } from '../core/sql.js'
import { withTemporaryFolder } from '../core/temporary-folder.js'
import { sessionWithinMemory } from '../duckdb/memory.js'
import type { Action, AddFile } from './actions.js'
import { hintedCheckpoint } from './checkpoint-reader.js'
import { rowBytesIn, writeDataFile } from './data-file.js'
import { DeletionVectors } from './deletion-vectors.js'
import { DeltaLog } from './delta-log.js'
import { FileCache } from './file-cache.js'
import { commitPath, lakePath } from './log-paths.js'
import { placedRows } from './placed-rows.js'
import { isAppendOnly, obstacleIn } from './protocol.js'
import { scanFiles } from './scan.js'
import { type DeltaField, tableFields } from './schema.js'
import type { Snapshot } from './snapshot.js'

/** As in Spark. */
const INDEXED_COLUMNS = 32

export interface Rewrite {
  dataChange: boolean
  /** All the rows that are to go from each file, where they are more than its deletion vector has. */
  deleted?: Map<AddFile, Uint32Array>
  /** The table's next fields, and their values from its present ones. */
  changed?: { fields: DeltaField[]; values: string[] }
}

/** Writes one table's files and commits. Methods make one attempt, as the lake's do. */
export class DeltaWriter {
  readonly lake: Lake
  /** The table's folder. */
  readonly table: string
  readonly log: DeltaLog
  readonly clock: Clock
  readonly vectors: DeletionVectors
  /** The columns by which loads find rows. They get statistics wherever they stand, and the cache keeps them. */
  readonly keyColumns = new Set<string>()
  readonly #alwaysIndexed: string[]
  readonly #cache: FileCache

  /** `alwaysIndexed` columns get statistics wherever they stand. */
  constructor(lake: Lake, table: string, alwaysIndexed: string[], clock: Clock, cache = new FileCache(lake, 0)) {
    this.lake = lake
    this.table = table
    this.log = new DeltaLog(lake, table)
    this.clock = clock
    this.vectors = new DeletionVectors(lake, table)
    this.#alwaysIndexed = alwaysIndexed
    this.#cache = cache
  }

  checkWritable(snapshot: Snapshot, { removes }: { removes: boolean }): void {
    const ifAppendOnly = { cause: 'has delta.appendOnly set, and this load replaces rows', remedy: 'Unset it' }
    const obstacle = obstacleIn(snapshot) ?? (removes && isAppendOnly(snapshot) ? ifAppendOnly : undefined)
    if (!obstacle) return
    const ways = `${obstacle.remedy ? `${obstacle.remedy}, or load` : 'Load'} into a table of another name`
    const message = `The Delta table ${this.lake.locate(this.table)} ${obstacle.cause}, so onelake-sync cannot write it. ${ways}.`
    throw new SyncError('UNSUPPORTED', message)
  }

  /** The query must give exactly `fields`. */
  async write(
    session: SqlSession,
    fields: DeltaField[],
    query: string,
    options: { dataChange: boolean; rowBytes?: number; isLarge?: boolean },
  ): Promise<Action[]> {
    const { lake, table, keyColumns } = this
    const isIndexed = ({ name }: DeltaField, index: number): boolean =>
      index < INDEXED_COLUMNS || this.#alwaysIndexed.includes(name) || keyColumns.has(name)
    const add = await writeDataFile(session, query, {
      ...options,
      lake,
      table,
      fields,
      indexed: fields.filter(isIndexed),
      nowMs: this.clock.nowMs(),
      onWritten: (path, localFile) => this.#cache.keep(path, localFile, [...keyColumns]),
    })
    return add ? [{ add }] : []
  }

  /** The actions that put the live rows of some files into one. */
  async rewrite(snapshot: Snapshot, files: AddFile[], { dataChange, deleted, changed }: Rewrite): Promise<Action[]> {
    const held = tableFields(snapshot)
    const { fields, values } = changed ?? { fields: held, values: held.map(({ name }) => quoteName(name)) }
    const without: Uint32Array[] = []
    for (const file of files) without.push(deleted?.get(file) ?? (await this.vectors.rowsOf(file.deletionVector)))
    const write = async (session: SqlSession, locals: string[]): Promise<Action[]> => {
      const placed = locals.map((localFile, number) => ({ localFile, number, without: without[number]! }))
      const query = `SELECT ${values.join(', ')} FROM (${await placedRows(session, placed, held)})`
      return this.write(session, fields, query, {
        dataChange,
        isLarge: true,
        rowBytes: await rowBytesIn(session, locals),
      })
    }
    const added = await this.withFiles(files, undefined, (locals) =>
      sessionWithinMemory((session) => write(session, locals)),
    )
    return [...this.removals(files, dataChange), ...added]
  }

  /** Lends the files on local disk, with at least `columns` or else with all theirs. */
  withFiles<T>(files: AddFile[], columns: string[] | undefined, use: (localFiles: string[]) => Promise<T>): Promise<T> {
    const remote = files.map((file) => ({ path: this.pathOf(file), bytes: file.size }))
    return this.#cache.withFiles(remote, { columns, keyColumns: [...this.keyColumns] }, use)
  }

  /** Lends a query for the live rows of some files. */
  withRows<T>(
    snapshot: Snapshot,
    files: AddFile[],
    use: (session: SqlSession, rows: string) => Promise<T>,
  ): Promise<T> {
    const { lake, table } = this
    return this.withFiles(files, undefined, (locals) => {
      const scanned = files.map((add, index) => ({ add, localFile: locals[index]! }))
      return withTemporaryFolder((scratch) =>
        sessionWithinMemory(async (session) =>
          use(session, await scanFiles(session, { lake, table, snapshot, scratch }, scanned)),
        ),
      )
    })
  }

  pathOf({ path }: { path: string }): string {
    return lakePath(this.lake, this.table, path)
  }

  /** Lets go of the local copies of files that the table no longer has. */
  forgetAllBut({ files }: Snapshot): void {
    const live = [...files.values()]
    this.#cache.keepOnly(this.table, new Set(live.map((file) => this.pathOf(file))))
    this.vectors.keepOnly(live.flatMap(({ deletionVector }) => deletionVector ?? []))
  }

  removals(files: AddFile[], dataChange: boolean): Action[] {
    const deletionTimestamp = this.clock.nowMs()
    return files.map(({ path, partitionValues, size, deletionVector }) => ({
      remove: {
        path,
        deletionTimestamp,
        dataChange,
        extendedFileMetadata: true,
        partitionValues,
        size,
        deletionVector,
      },
    }))
  }

  /** False if another writer took the version. After an error the commit may or may not be there. */
  async commit(version: number, info: Record<string, unknown>, actions: Action[]): Promise<boolean> {
    const commitInfo = { timestamp: this.clock.nowMs(), engineInfo: 'onelake-sync', operationParameters: {}, ...info }
    const content = Buffer.from([{ commitInfo }, ...actions].map((action) => `${JSON.stringify(action)}\n`).join(''))
    const path = commitPath(this.table, version)
    // A proxy that sends a request twice makes a writer its own rival.
    const isWritten = (await this.lake.create(path, content)) || (await this.lake.read(path))?.equals(content)
    if (isWritten) await this.#checkNotPurged(version)
    return Boolean(isWritten)
  }

  /** A purge frees the names of the commits before its checkpoint. One that is written there is no part of the table. */
  async #checkNotPurged(version: number): Promise<void> {
    const { lake, table } = this
    const checkpoint = await hintedCheckpoint(lake, table).catch((error: unknown) =>
      isTransient(error) ? Promise.reject(error) : undefined,
    )
    if (!checkpoint || checkpoint.version <= version) return
    if (!(await lake.read(commitPath(table, version - 1)))) await lake.remove(commitPath(table, version))
    throw new SyncError('COMMIT_UNKNOWN', `The log of ${lake.locate(table)} moved on during a commit.`)
  }

  /** Removes the files of actions that are known not to have been committed. */
  async abandon(actions: Action[]): Promise<void> {
    // A file that comes with a vector is the table's own, and only the vector is new.
    const paths = actions.map(({ add, cdc }) =>
      add?.deletionVector ? this.vectors.pathOf(add.deletionVector) : (add ?? cdc) && this.pathOf((add ?? cdc)!),
    )
    for (const path of new Set(paths)) if (path) await this.lake.remove(path)
  }
}
