import type { Clock } from '../core/clock.js'
import { SyncError } from '../core/errors.js'
import type { Lake } from '../core/lake.js'
import type { SqlSession } from '../core/sql.js'
import { withTemporaryFolder } from '../core/temporary-folder.js'
import type { Action, AddFile } from './actions.js'
import { writeDataFile } from './data-file.js'
import { DeltaLog } from './delta-log.js'
import { commitPath, lakePath } from './log-paths.js'
import { scanFiles } from './scan.js'
import { type Field, tableFields } from './schema.js'
import type { Snapshot } from './snapshot.js'

/** What Fabric's SQL endpoint, Direct Lake and every Spark runtime read. */
export const PROTOCOL = { minReaderVersion: 1, minWriterVersion: 2 }
/** Features of other writers that appending and removing whole files leave intact. */
const WRITER_FEATURES = ['appendOnly', 'invariants', 'deletionVectors', 'timestampNtz', 'vacuumProtocolCheck']
/** As in Spark. */
const INDEXED_COLUMNS = 32

function obstacleIn(snapshot: Snapshot): string | undefined {
  const { minWriterVersion, writerFeatures } = snapshot.protocol
  const unknown = writerFeatures?.filter((feature) => !WRITER_FEATURES.includes(feature))
  if (unknown?.length) return `needs writer feature ${unknown.join(', ')}`
  if (!writerFeatures && minWriterVersion > PROTOCOL.minWriterVersion) return `needs writer version ${minWriterVersion}`
  if (snapshot.metadata.partitionColumns.length) return 'is partitioned'
  const checked = tableFields(snapshot).find(({ nullable, metadata }) => !nullable || metadata?.['delta.invariants'])
  return checked && `has a constraint on column ${checked.name}`
}

/** Writes one table's files and commits. Methods make one attempt, as the lake's do. */
export class DeltaWriter {
  readonly lake: Lake
  /** The table's folder. */
  readonly table: string
  readonly log: DeltaLog
  readonly clock: Clock
  readonly #alwaysIndexed: string[]

  /** `alwaysIndexed` columns get statistics wherever they stand. */
  constructor(lake: Lake, table: string, alwaysIndexed: string[], clock: Clock) {
    this.lake = lake
    this.table = table
    this.log = new DeltaLog(lake, table)
    this.clock = clock
    this.#alwaysIndexed = alwaysIndexed
  }

  checkWritable(snapshot: Snapshot, { removes }: { removes: boolean }): void {
    const isAppendOnly = snapshot.metadata.configuration?.['delta.appendOnly'] === 'true'
    const obstacle =
      obstacleIn(snapshot) ??
      (removes && isAppendOnly ? 'has delta.appendOnly set, and this load replaces rows' : undefined)
    if (!obstacle) return
    const message = `The Delta table ${this.lake.locate(this.table)} ${obstacle}, so onelake-sync cannot write it. Undo that, or give the table another name.`
    throw new SyncError('UNSUPPORTED', message)
  }

  /** The query must give exactly `fields`. */
  async write(
    fields: Field[],
    query: (session: SqlSession) => Promise<string>,
    dataChange: boolean,
    rowBytes?: number,
  ): Promise<Action[]> {
    const indexed = fields.filter(({ name }, index) => index < INDEXED_COLUMNS || this.#alwaysIndexed.includes(name))
    const add = await writeDataFile(query, {
      lake: this.lake,
      table: this.table,
      indexed,
      dataChange,
      nowMs: this.clock.nowMs(),
      rowBytes,
    })
    return add ? [{ add }] : []
  }

  /** Lends a query for the live rows of some files. */
  withRows<T>(
    snapshot: Snapshot,
    files: AddFile[],
    use: (query: (session: SqlSession) => Promise<string>) => Promise<T>,
  ): Promise<T> {
    const { lake, table } = this
    return lake.withLocalFiles(
      files.map(({ path }) => lakePath(lake, table, path)),
      (locals) =>
        withTemporaryFolder((scratch) =>
          use((session) =>
            scanFiles(
              session,
              { lake, table, snapshot, scratch },
              files.map((add, index) => ({ add, localFile: locals[index]! })),
            ),
          ),
        ),
    )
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
    return (await this.lake.create(path, content)) || ((await this.lake.read(path))?.equals(content) ?? false)
  }

  /** Removes the files of actions that are known not to have been committed. */
  async abandon(actions: Action[]): Promise<void> {
    for (const { add } of actions) if (add) await this.lake.remove(`${this.table}/${add.path}`)
  }
}
