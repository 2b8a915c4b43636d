import { isDeepStrictEqual } from 'node:util'
import { type Batch, rowsOf } from '../../core/batch.js'
import { type Checkpoint, firstCheckpoint, type TableState } from '../../core/checkpoint.js'
import type { Column } from '../../core/column-types.js'
import type { Context } from '../../core/context.js'
import type { ApplyOutcome, StagedBatch, TableStore, TextFilter } from '../../core/destination.js'
import { asSyncError, isTransient } from '../../core/errors.js'
import { newLoadId } from '../../core/load-id.js'
import { OWN_SCHEMA, type TableSettings } from '../../core/table.js'
import { timed } from '../../core/timing.js'
import { inScope } from '../../modes/merge-sql.js'
import { checkpointTableOf, createCheckpoint, moveCheckpoint, readCheckpoints } from './checkpoint-table.js'
import { describeMerge } from '../../modes/merge-plan.js'
import { rehearse } from './rehearsal.js'
import { planSchema } from './schema-plan.js'
import { measuredColumns } from './staged-file.js'
import type { Staged, StagingArea } from './staging-area.js'
import { createMissing, type Warehouse } from './warehouse.js'
import { widenColumns } from './widening.js'

/** One table of a warehouse, and its checkpoint. */
export class WarehouseTable implements TableStore {
  readonly #warehouse: Warehouse
  readonly #area: StagingArea
  readonly #settings: TableSettings
  readonly #context: Context
  readonly #hadCheckpoint: () => Promise<boolean>
  #hasCheckpoint: boolean | undefined

  /** `hadCheckpoint` answers from one look that all tables share, which saves each a round trip at the start. */
  constructor(
    warehouse: Warehouse,
    area: StagingArea,
    settings: TableSettings,
    context: Context,
    hadCheckpoint: () => Promise<boolean>,
  ) {
    this.#hadCheckpoint = hadCheckpoint
    this.#warehouse = warehouse
    this.#area = area
    this.#settings = settings
    this.#context = context
  }

  async inspect(): Promise<TableState> {
    const wasThere = (this.#hasCheckpoint ??= await this.#hadCheckpoint())
    return this.#inspect().catch((error: unknown) => {
      if (!wasThere || isTransient(error)) throw error
      // It may have been dropped, as when the table is renamed.
      this.#hasCheckpoint = false
      return this.#inspect()
    })
  }

  async #inspect(): Promise<TableState> {
    const { table } = this.#settings
    if (!(await this.#findCheckpoint())) {
      const columns = await this.#warehouse.columnsOf(table)
      // A rival makes the checkpoint before the table, and may have made both since the first look.
      if (!columns || !(await this.#findCheckpoint())) return { columns }
    }
    const [checkpoint] = await readCheckpoints(this.#warehouse, [table])
    return { checkpoint, columns: await this.#warehouse.columnsOf(table) }
  }

  async stage(batch: Batch, loadId: string): Promise<StagedBatch> {
    const rows = rowsOf(batch)
    const staged = rows.rows && (await this.#area.stage(this.#settings.table, rows, loadId))
    // A stop can come before the checkpoint has told how a COMMIT ended. The archive must not lose that file.
    let isInDoubt = false
    return {
      apply: (state, next) => {
        isInDoubt = false
        return this.#apply(batch, staged, state, next).catch((error: unknown) => {
          isInDoubt = asSyncError(error).code === 'COMMIT_UNKNOWN'
          throw error
        })
      },
      discard: async (committed) => staged?.discard(committed || isInDoubt),
    }
  }

  async explain(batch: Batch, state: TableState, next: Checkpoint): Promise<string[]> {
    const settings = this.#settings
    const loadId = newLoadId(this.#context.clock.nowMs())
    const location = await this.#area.locationOf(settings.table, loadId)
    return rehearse(this.#warehouse, { settings, state, batch, next }, { loadId, location })
  }

  async exportRows(columns: Column[], localFile: string, only?: TextFilter): Promise<void> {
    for (const guard of this.#warehouse.refuseHiddenRows?.(this.#settings.table) ?? []) await this.#warehouse.run(guard)
    return this.#warehouse.exportRows(this.#settings.table, columns, inScope(this.#warehouse.dialect, only), localFile)
  }

  async afterCommit(): Promise<void> {
    this.#area.sweepIfDue()
  }

  async #findCheckpoint(): Promise<boolean> {
    return (this.#hasCheckpoint ||=
      (await this.#warehouse.columnsOf(checkpointTableOf(this.#settings.table))) !== undefined)
  }

  async #apply(batch: Batch, staged: Staged | undefined, state: TableState, next: Checkpoint): Promise<ApplyOutcome> {
    const warehouse = this.#warehouse
    const { dialect } = warehouse
    const { table, adopt } = this.#settings
    const { checkpoint } = state
    if (!checkpoint) {
      // Alone, so that a rival's ownership is seen before its table is touched.
      const { connector, input } = next.owner
      return this.#alter(state, OWN_SCHEMA, [createCheckpoint(dialect, table, firstCheckpoint({ connector, input }))])
    }
    const { additions, widenings } = planSchema(dialect, table, state.columns, measuredColumns(batch, staged), adopt)
    if (additions.length) return this.#alter(state, state.columns ? undefined : table.schema, additions)

    if (widenings.length)
      return (await widenColumns(warehouse, table, checkpoint, widenings, this.#context)) ? 'prepared' : 'outrun'

    const { statements: merge, emptiesTable } = describeMerge(dialect, {
      table,
      batch,
      staged,
      loadedAtMicros: next.loadedAtMicros,
    })
    if (emptiesTable) merge[0] = (await warehouse.emptying?.(table)) ?? merge[0]!
    // Last, so that it also sees a filter that was added while the merge waited for the table.
    if (merge.length) merge.push(...(warehouse.refuseHiddenRows?.(table) ?? []))
    const commit = (): Promise<boolean> =>
      warehouse.transact(moveCheckpoint(dialect, table, checkpoint.version, next), merge, {
        moreFollows: batch.kind === 'changes' && batch.isFull,
      })
    return (await timed(this.#context, table, 'merge', commit)) ? 'committed' : 'outrun'
  }

  /** Runs DDL that a rival may be running too. Its failure counts only if nothing has changed meanwhile. */
  async #alter(state: TableState, schema: string | undefined, statements: string[]): Promise<ApplyOutcome> {
    const warehouse = this.#warehouse
    if (schema) await createMissing(warehouse, warehouse.dialect.createSchema(schema))
    try {
      for (const statement of statements) await warehouse.run(statement)
      return 'prepared'
    } catch (error) {
      if (isTransient(error) || isDeepStrictEqual(await this.inspect(), state)) throw error
      return 'outrun'
    }
  }
}
