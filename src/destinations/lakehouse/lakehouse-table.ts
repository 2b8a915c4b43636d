import { randomUUID } from 'node:crypto'
import { isDeepStrictEqual } from 'node:util'
import { type Batch, replacedBy, rowsOf } from '../../core/batch.js'
import { advance, type Checkpoint, firstCheckpoint } from '../../core/checkpoint.js'
import { OWN } from '../../core/column-names.js'
import type { Column } from '../../core/column-types.js'
import type { Context } from '../../core/context.js'
import type { ApplyOutcome, StagedBatch, TableState, TableStore } from '../../core/destination.js'
import { messageOf } from '../../core/errors.js'
import type { Lake } from '../../core/lake.js'
import { onceItWorks } from '../../core/once.js'
import { retry } from '../../core/retry.js'
import { quoteName, quoteText } from '../../core/sql.js'
import { checkFormat } from '../../core/stored-format.js'
import { qualifiedName, type TableName } from '../../core/table.js'
import { timed } from '../../core/timing.js'
import type { Action } from '../../delta/actions.js'
import { DeltaWriter, PROTOCOL } from '../../delta/delta-writer.js'
import { type Field, tableFields } from '../../delta/schema.js'
import type { Snapshot } from '../../delta/snapshot.js'
import { withSession } from '../../duckdb/engine.js'
import { withinMemory } from '../../duckdb/memory.js'
import { asField, columnOf, fieldsFor } from './delta-columns.js'
import type { Notebook } from './notebook.js'
import { commitProgress, ownFolder, type Progress, progressId, readProgress } from './progress.js'
import { widened, withoutReplaced } from './rewrites.js'
import { Upkeep } from './upkeep.js'

const NOTEBOOK_FORMAT = 1

export interface LakehouseParts {
  lake: Lake
  folderOf(table: TableName): Promise<string>
  notebook: Notebook | undefined
  context: Context
}

/** The table as it is now. */
interface Look {
  writer: DeltaWriter
  snapshot?: Snapshot
  progress?: Progress
}

const stateOf = ({ snapshot, progress }: Look): TableState =>
  snapshot ? { checkpoint: progress?.checkpoint, columns: tableFields(snapshot).map(columnOf) } : {}

/** One Delta table, and the checkpoint in its log. */
export class LakehouseTable implements TableStore {
  readonly #name: TableName
  readonly #parts: LakehouseParts
  readonly #open: () => Promise<{ writer: DeltaWriter; upkeep: Upkeep }>
  #last: Look | undefined

  constructor(name: TableName, parts: LakehouseParts) {
    this.#name = name
    this.#parts = parts
    this.#open = onceItWorks(async () => {
      const writer = new DeltaWriter(
        parts.lake,
        await parts.folderOf(name),
        [OWN.loadedAt.name, OWN.period.name],
        parts.context.clock,
      )
      return { writer, upkeep: new Upkeep(writer) }
    })
  }

  async inspect(): Promise<TableState> {
    return stateOf(await this.#look())
  }

  /** Files hold `_loaded_at`, so nothing can be written before the checkpoint that they follow is known. */
  async stage(batch: Batch): Promise<StagedBatch> {
    return { apply: (state, next) => this.#apply(batch, state, next), discard: async () => {} }
  }

  async explain(): Promise<string[]> {
    return []
  }

  async exportRows(columns: Column[], localFile: string): Promise<void> {
    const { writer, snapshot } = await this.#look()
    const names = columns.map(({ name }) => quoteName(name)).join(', ')
    await writer.withRows(snapshot!, [...snapshot!.files.values()], (rows) =>
      withinMemory(() =>
        withSession(async (session) =>
          session.run(
            `COPY (SELECT ${names} FROM (${await rows(session)})) TO ${quoteText(localFile)} (FORMAT parquet)`,
          ),
        ),
      ),
    )
  }

  async afterCommit(): Promise<void> {
    const { log, signal } = this.#parts.context
    const table = qualifiedName(this.#name)
    if (signal.aborted) return
    try {
      await (await this.#open()).upkeep.afterLoad()
    } catch (error) {
      log.warn({ table }, `The upkeep of ${table} is left for a later load: ${messageOf(error)}`)
    }
  }

  /** Runs the notebook unless it has completed since the rows last changed, whichever process changed them. */
  async followUp(): Promise<void> {
    const { context, lake, notebook } = this.#parts
    const table = qualifiedName(this.#name)
    if (!notebook?.follows(table)) return
    const { writer, snapshot, progress } = await retry(context, () => this.#look(), table)
    if (progress?.rowsVersion === undefined) return
    const path = `${ownFolder(writer)}/notebook.json`
    const done = { format: NOTEBOOK_FORMAT, tableId: snapshot!.metadata.id, version: progress.rowsVersion }
    const stored = await retry(context, () => lake.read(path), table)
    const last = stored && (JSON.parse(stored.toString()) as typeof done)
    if (last) checkFormat('notebook mark', last.format, NOTEBOOK_FORMAT)
    if (last?.tableId === done.tableId && last.version >= done.version) return
    await notebook.run(table, snapshot!.version)
    await retry(context, () => lake.write(path, Buffer.from(JSON.stringify(done))), table)
  }

  async #look(): Promise<Look> {
    const { writer } = await this.#open()
    const snapshot = await writer.log.snapshot()
    const last = this.#last
    const progress =
      progressId(snapshot) === progressId(last?.snapshot)
        ? last?.progress
        : snapshot && (await readProgress(writer, snapshot))
    return (this.#last = { writer, snapshot, progress })
  }

  async #apply(batch: Batch, state: TableState, next: Checkpoint): Promise<ApplyOutcome> {
    // Other engines commit too, and a version's name is free again once the table is dropped or its log cleaned up.
    const look = await this.#look()
    const { checkpoint, columns } = stateOf(look)
    const isAsRead =
      checkpoint?.version === state.checkpoint?.version &&
      checkpoint?.loadedAtMicros === state.checkpoint?.loadedAtMicros
    if (!isAsRead || !isDeepStrictEqual(columns, state.columns)) return 'outrun'

    const { writer, snapshot, progress } = look
    const held = snapshot ? tableFields(snapshot) : []
    const { fields, isWidened } = fieldsFor(held, [...rowsOf(batch).columns, OWN.loadedAt])
    if (snapshot) writer.checkWritable(snapshot, { removes: isWidened })
    if (!snapshot || isWidened || fields.length > held.length)
      return (await this.#alter(look, fields, isWidened, next)) ? 'prepared' : 'outrun'

    const { context } = this.#parts
    const replaces = replacedBy(batch)
    const actions = replaces ? await withoutReplaced(writer, snapshot, replaces) : []
    writer.checkWritable(snapshot, { removes: actions.length > 0 })
    const changes = [
      ...actions,
      ...(await timed(context, this.#name, 'parquet', () => this.#write(writer, fields, batch, next.loadedAtMicros))),
    ]
    const rowsVersion = changes.length ? snapshot.version + 1 : progress?.rowsVersion
    const commit = (): Promise<boolean> =>
      commitProgress(writer, snapshot, { checkpoint: next, rowsVersion }, 'WRITE', changes)
    return (await timed(context, this.#name, 'merge', commit)) ? 'committed' : 'outrun'
  }

  async #write(writer: DeltaWriter, fields: Field[], batch: Batch, loadedAtMicros: number): Promise<Action[]> {
    const { columns, rows } = rowsOf(batch)
    if (!rows) return []
    const given = new Map(columns.map(({ name }) => [name, quoteName(name)])).set(
      OWN.loadedAt.name,
      `make_timestamp(${loadedAtMicros}::BIGINT)`,
    )
    const values = fields.map((field) => asField(given.get(field.name) ?? 'NULL', field))
    return writer.write(
      fields,
      async (session) => `SELECT ${values.join(', ')} FROM (${await rows(session)})`,
      true,
      batch.kind === 'amendment' ? 0 : batch.tally.bytes / Math.max(batch.tally.applied, 1),
    )
  }

  /** Creates the table or changes its columns, in a commit of its own that moves no position. */
  async #alter(
    { writer, snapshot, progress }: Look,
    fields: Field[],
    isWidened: boolean,
    { owner: { connector, input } }: Checkpoint,
  ): Promise<boolean> {
    const nowMs = writer.clock.nowMs()
    const created = {
      id: randomUUID(),
      format: { provider: 'parquet', options: {} },
      partitionColumns: [],
      configuration: {},
      createdTime: nowMs,
    }
    const metaData = { ...(snapshot?.metadata ?? created), schemaString: JSON.stringify({ type: 'struct', fields }) }
    const before = progress?.checkpoint ?? firstCheckpoint({ connector, input })
    const moved = { ...progress, checkpoint: advance(before, before.owner, [], nowMs) }
    if (!snapshot)
      return commitProgress(writer, snapshot, moved, 'CREATE TABLE', [{ protocol: PROTOCOL }, { metaData }])
    const rewritten = isWidened ? await widened(writer, snapshot, fields) : []
    return commitProgress(writer, snapshot, moved, isWidened ? 'CHANGE COLUMN' : 'ADD COLUMNS', [
      { metaData },
      ...rewritten,
    ])
  }
}
