import { randomUUID } from 'node:crypto'
import { isDeepStrictEqual } from 'node:util'
import { type Batch, replacedBy, rowsOf } from '../../core/batch.js'
import { afterWidening, type Checkpoint, firstCheckpoint, type TableState } from '../../core/checkpoint.js'
import { OWN } from '../../core/column-names.js'
import type { Column } from '../../core/column-types.js'
import type { Context } from '../../core/context.js'
import type { ApplyOutcome, StagedBatch, TableStore, TextFilter } from '../../core/destination.js'
import { isTransient, messageOf, SyncError } from '../../core/errors.js'
import type { Lake } from '../../core/lake.js'
import { type Coalescer, onceItWorks } from '../../core/once.js'
import { retry } from '../../core/retry.js'
import { quoteText } from '../../core/sql.js'
import { StoredFormat } from '../../core/stored-format.js'
import { qualifiedName, type TableName, type TableSettings } from '../../core/table.js'
import { timed } from '../../core/timing.js'
import type { Action } from '../../delta/actions.js'
import type { Pace } from '../../delta/compaction.js'
import { DeltaWriter } from '../../delta/delta-writer.js'
import type { FileCache } from '../../delta/file-cache.js'
import { isDecidedOnVectors, PLAIN_PROTOCOL, takesVectors, withVectors } from '../../delta/protocol.js'
import { purge } from '../../delta/purge.js'
import { type DeltaField, tableFields } from '../../delta/schema.js'
import type { Snapshot } from '../../delta/snapshot.js'
import { withSession } from '../../duckdb/engine.js'
import { raiseMemoryLimit } from '../../duckdb/memory.js'
import { inScope } from '../../modes/merge-sql.js'
import { duckdbDialect } from '../warehouse/duckdb-dialect.js'
import { filesWithValues } from './candidate-files.js'
import { columnOf, fieldsFor, fromField } from './delta-columns.js'
import { mergeIntoDelta } from './delta-merge.js'
import { longTextInBatch, longTextInFiles, longTextWarning } from './long-text.js'
import type { Notebook } from './notebook.js'
import {
  commitProgress,
  holdRowsSince,
  ownFolder,
  type Progress,
  progressId,
  readProgress,
  wasRewound,
} from './progress.js'
import { checkedAgainstRows, withWiderColumns } from './rewrites.js'
import { paceOf, Upkeep } from './upkeep.js'

const NOTEBOOK_RUN = new StoredFormat<{ tableId: string; version: number }>('notebook run')

const ALWAYS_INDEXED = [OWN.loadedAt.name, OWN.period.name]

export interface LakehouseDependencies {
  lake: Lake
  cache: FileCache
  /** Whether replaced rows may be marked, rather than their files written again. */
  deletionVectors: boolean
  folderOf(table: TableName): Promise<string>
  notebook: Notebook | undefined
  endpointRefresh: Coalescer | undefined
  context: Context
}

/** The table as it is now. */
interface Look {
  writer: DeltaWriter
  snapshot?: Snapshot
  progress?: Progress
  isRewound?: boolean
}

const stateOf = ({ snapshot, progress, isRewound }: Look): TableState =>
  snapshot
    ? {
        checkpoint: progress?.checkpoint,
        columns: tableFields(snapshot).map(columnOf),
        ...(isRewound && { isRewound }),
      }
    : {}

/** Added again, it would be null in every earlier row, and no change would find those rows by such a key. */
const lostColumn = (table: string, column: string): SyncError =>
  new SyncError(
    'TABLE_MISSING',
    `Column ${column} of ${table} was renamed or dropped by another engine. Give it its name back, or run onelake-sync reset FILE ${table} to load the table again.`,
  )

/** One Delta table, and the checkpoint in its log. */
export class LakehouseTable implements TableStore {
  readonly #name: TableName
  readonly #deps: LakehouseDependencies
  readonly #open: () => Promise<{ writer: DeltaWriter; upkeep: Upkeep }>
  readonly #isAdopted: boolean
  #last: Look | undefined
  #pace: Pace = 'steady'
  #hasNewSchema = false
  /** The columns whose long text the log has named. */
  readonly #longText = new Set<string>()

  constructor({ table: name, adopt }: Pick<TableSettings, 'table' | 'adopt'>, deps: LakehouseDependencies) {
    this.#isAdopted = adopt
    this.#name = name
    this.#deps = deps
    this.#open = onceItWorks(async () => {
      const { lake, context, cache } = deps
      const writer = new DeltaWriter(lake, await deps.folderOf(name), ALWAYS_INDEXED, context.clock, cache)
      return { writer, upkeep: new Upkeep(writer) }
    })
  }

  async inspect(): Promise<TableState> {
    return stateOf(await this.#look())
  }

  /** Files hold `_loaded_at`, so nothing can be written before the checkpoint that they follow is known. */
  async stage(batch: Batch): Promise<StagedBatch> {
    await raiseMemoryLimit()
    const apply = (state: TableState, next: Checkpoint): Promise<ApplyOutcome> =>
      this.#apply(batch, state, next).catch((error: unknown) => this.#outrunIfMoved(error))
    return { apply, discard: async () => {} }
  }

  async explain(): Promise<string[]> {
    return []
  }

  async exportRows(columns: Column[], localFile: string, only: TextFilter = {}): Promise<void> {
    const { writer, snapshot } = await this.#look()
    const fields = new Map(tableFields(snapshot!).map((field) => [field.name, field]))
    const names = columns.map(({ name }) => fromField(fields.get(name)!)).join(', ')
    const files = await withSession((session) =>
      filesWithValues(session, [...snapshot!.files.values()], [...fields.values()], only),
    )
    const isWanted = inScope(duckdbDialect('memory'), only) ?? 'TRUE'
    await writer.withRows(snapshot!, files, (session, rows) =>
      session.run(
        `COPY (SELECT ${names} FROM (${rows}) WHERE ${isWanted}) TO ${quoteText(localFile)} (FORMAT parquet)`,
      ),
    )
  }

  async warnings(next?: Batch): Promise<string[]> {
    const { snapshot } = await this.#look()
    const columns = new Set([
      ...longTextInFiles(snapshot?.files.values() ?? []),
      ...(next ? await longTextInBatch(next) : []),
    ])
    return columns.size ? [longTextWarning(qualifiedName(this.#name), [...columns])] : []
  }

  async afterCommit(): Promise<void> {
    const { log, signal } = this.#deps.context
    const table = qualifiedName(this.#name)
    if (this.#hasNewSchema) this.#deps.endpointRefresh?.request()
    this.#hasNewSchema = false
    if (signal.aborted) return
    try {
      await (await this.#open()).upkeep.afterLoad(this.#pace)
    } catch (error) {
      log.warn({ table }, `The upkeep of ${table} is left for a later load: ${messageOf(error)}`)
    }
  }

  /** Runs the notebook unless it has completed since the rows last changed, whichever process changed them. */
  async followUp(): Promise<void> {
    const { context, lake, notebook } = this.#deps
    const table = qualifiedName(this.#name)
    if (!notebook?.follows(table)) return
    const { writer, snapshot, progress } = await retry(context, () => this.#look(), table)
    if (progress?.rowsVersion === undefined) return
    const path = `${ownFolder(writer)}/notebook.json`
    const done = { tableId: snapshot!.metadata.id, version: progress.rowsVersion }
    const last = await retry(context, () => NOTEBOOK_RUN.read(lake, path), table)
    if (last?.tableId === done.tableId && last.version >= done.version) return
    await notebook.run(table, snapshot!.version)
    await retry(context, () => NOTEBOOK_RUN.write(lake, path, done), table)
  }

  /** Without column mapping, a column leaves a Delta table only when its files are written anew. */
  async dropColumns(names: string[]): Promise<void> {
    await raiseMemoryLimit()
    const { writer, snapshot, progress } = await this.#look()
    const fields = tableFields(snapshot!).filter(({ name }) => !names.includes(name))
    const metaData = { ...snapshot!.metadata, schemaString: JSON.stringify({ type: 'struct', fields }) }
    const actions = [{ metaData }, ...(await withWiderColumns(writer, snapshot!, fields, []))]
    const filled = progress!.filled?.filter((name) => !names.includes(name))
    if (!(await commitProgress(writer, snapshot, { ...progress!, filled }, 'DROP COLUMNS', actions)))
      throw new SyncError('WRITE_CONFLICT', `Another writer committed to ${qualifiedName(this.#name)} first.`)
  }

  async purge(): Promise<void> {
    await raiseMemoryLimit()
    await purge((await this.#open()).writer)
  }

  /** Another engine may have rewritten and vacuumed a file while we were reading it. */
  async #outrunIfMoved(error: unknown): Promise<ApplyOutcome> {
    const read = this.#last?.snapshot?.version
    if (isTransient(error) || (await this.#look()).snapshot?.version === read) throw error
    return 'outrun'
  }

  async #look(): Promise<Look> {
    const { writer } = await this.#open()
    const snapshot = await writer.log.snapshot()
    const last = this.#last
    const progress =
      progressId(snapshot) === progressId(last?.snapshot)
        ? last?.progress
        : snapshot && (await readProgress(writer, snapshot))
    const isSame = progress !== undefined && progress === last?.progress
    const checked = isSame && !last.isRewound ? last.snapshot?.version : undefined
    const isRewound = snapshot && (await wasRewound(writer, snapshot, progress, checked))
    return (this.#last = { writer, snapshot, progress, isRewound })
  }

  async #apply(batch: Batch, state: TableState, next: Checkpoint): Promise<ApplyOutcome> {
    // Other engines commit too, and a version's name is free again once the table is dropped or its log cleaned up.
    const look = await this.#look()
    const { checkpoint, columns } = stateOf(look)
    const isAsRead =
      checkpoint?.version === state.checkpoint?.version &&
      checkpoint?.loadedAtMicros === state.checkpoint?.loadedAtMicros
    if (!isAsRead || (look.isRewound && !state.isRewound) || !isDeepStrictEqual(columns, state.columns)) return 'outrun'

    const { writer, snapshot, progress } = look
    const held = snapshot ? tableFields(snapshot) : []
    const wanted = [...rowsOf(batch).columns, OWN.loadedAt]
    const { fields, widened } = fieldsFor(held, snapshot ? await checkedAgainstRows(writer, snapshot, wanted) : wanted)
    const isWidened = widened.length > 0
    if (snapshot) writer.checkWritable(snapshot, { removes: isWidened })
    const kept = replacedBy(batch) === 'all' ? undefined : progress
    const wasFilled = new Set(kept?.filled)
    const lost = fields.slice(held.length).find(({ name }) => wasFilled.has(name))
    if (lost) throw lostColumn(qualifiedName(this.#name), lost.name)
    const addsVectors = this.#wantsVectors(next) && !(snapshot && isDecidedOnVectors(snapshot))
    if (!snapshot || isWidened || addsVectors || fields.length > held.length)
      return (await this.#alter(look, fields, { widened, addsVectors }, next)) ? 'prepared' : 'outrun'

    const { context, deletionVectors } = this.#deps
    const usesVectors = deletionVectors && takesVectors(snapshot)
    const merge = { writer, snapshot, batch, loadedAtMicros: next.loadedAtMicros, usesVectors }
    const changes = await timed(context, this.#name, 'parquet', () => mergeIntoDelta(merge))
    this.#pace = paceOf(batch)
    this.#warnOfLongText(changes)
    const rowsVersion = changes.length ? snapshot.version + 1 : progress?.rowsVersion
    const filled = [...new Set([...wasFilled, ...wanted.map(({ name }) => name)])]
    const added = changes.flatMap(({ add }) => (add && !add.deletionVector ? [add] : []))
    const written = holdRowsSince(snapshot, added, next.loadedAtMicros) ? next.loadedAtMicros : undefined
    const writtenAtMicros = changes.length ? written : kept?.writtenAtMicros
    const commit = (): Promise<boolean> =>
      commitProgress(writer, snapshot, { checkpoint: next, rowsVersion, filled, writtenAtMicros }, 'WRITE', changes)
    return (await timed(context, this.#name, 'merge', commit)) ? 'committed' : 'outrun'
  }

  #warnOfLongText(changes: Action[]): void {
    const columns = longTextInFiles(changes.flatMap(({ add }) => add ?? [])).filter((name) => !this.#longText.has(name))
    for (const name of columns) this.#longText.add(name)
    const table = qualifiedName(this.#name)
    if (columns.length) this.#deps.context.log.warn({ table, columns }, longTextWarning(table, columns))
  }

  /** Some readers cannot read a table that takes vectors. So one that only appends, or that the user made, is left as it is. */
  #wantsVectors({ owner: { mode = 'append' } }: Checkpoint): boolean {
    return this.#deps.deletionVectors && mode !== 'append' && !this.#isAdopted
  }

  /** Creates the table or changes its columns, in a commit of its own that moves no position. */
  async #alter(
    { writer, snapshot, progress }: Look,
    fields: DeltaField[],
    { widened, addsVectors }: { widened: Column[]; addsVectors: boolean },
    { owner: { connector, input } }: Checkpoint,
  ): Promise<boolean> {
    this.#hasNewSchema = true
    const nowMs = writer.clock.nowMs()
    const created = {
      id: randomUUID(),
      format: { provider: 'parquet', options: {} },
      partitionColumns: [],
      configuration: {},
      createdTime: nowMs,
    }
    const metadata = { ...(snapshot?.metadata ?? created), schemaString: JSON.stringify({ type: 'struct', fields }) }
    const protocol = snapshot?.protocol ?? PLAIN_PROTOCOL
    const actions: Action[] = addsVectors
      ? withVectors({ protocol, metadata })
      : [...(snapshot ? [] : [{ protocol }]), { metaData: metadata }]
    const before = progress?.checkpoint ?? firstCheckpoint({ connector, input })
    const moved = { ...progress, checkpoint: afterWidening(before, widened, nowMs) }
    const isWidened = widened.length > 0
    if (snapshot && isWidened) actions.push(...(await withWiderColumns(writer, snapshot, fields, widened)))
    const operation = !snapshot
      ? 'CREATE TABLE'
      : isWidened
        ? 'CHANGE COLUMN'
        : addsVectors
          ? 'SET TBLPROPERTIES'
          : 'ADD COLUMNS'
    return commitProgress(writer, snapshot, moved, operation, actions)
  }
}
