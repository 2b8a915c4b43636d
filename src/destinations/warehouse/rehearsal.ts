import { join } from 'node:path'
import { type Batch, rowsOf } from '../../core/batch.js'
import { type Checkpoint, firstCheckpoint, type TableState } from '../../core/checkpoint.js'
import { OWN_SCHEMA, type TableSettings } from '../../core/table.js'
import { withTemporaryFolder } from '../../core/temporary-folder.js'
import { createCheckpoint, moveCheckpoint } from './checkpoint-table.js'
import { planMerge } from '../../modes/merge-plan.js'
import { planSchema } from './schema-plan.js'
import { measuredColumns, writeStagedFile } from './staged-file.js'
import { dropTable, type StagedFile, type Warehouse } from './warehouse.js'
import { wideningStatements } from './widening.js'

interface Rehearsal {
  settings: TableSettings
  state: TableState
  batch: Batch
  next: Checkpoint
}

/** The statements by which a load would apply a batch. Nothing is sent, and the staged file never leaves this machine. */
export async function rehearse(
  warehouse: Warehouse,
  { settings: { table, adopt }, state, batch, next }: Rehearsal,
  place: Pick<StagedFile, 'loadId' | 'location'>,
): Promise<string[]> {
  const { dialect } = warehouse
  const rows = rowsOf(batch)
  const content =
    rows.rows && (await withTemporaryFolder((folder) => writeStagedFile(rows, dialect, join(folder, 'staged'))))
  const staged = content && { ...content, ...warehouse.planStaging({ ...content, ...place }) }
  const { connector, input } = next.owner
  const checkpoint = state.checkpoint ?? firstCheckpoint({ connector, input })
  const { additions, widenings } = planSchema(dialect, table, state.columns, measuredColumns(batch, content), adopt)
  let { version } = checkpoint
  const transaction = (to: Checkpoint, statements: string[]): string[] => [
    'BEGIN TRANSACTION',
    moveCheckpoint(dialect, table, version, { ...to, version: ++version }),
    ...statements,
    'COMMIT',
  ]
  return [
    ...(state.checkpoint ? [] : [dialect.createSchema(OWN_SCHEMA)]),
    ...(staged?.fill ?? []),
    ...(state.checkpoint ? [] : [createCheckpoint(dialect, table, checkpoint)]),
    ...(state.columns ? [] : [dialect.createSchema(table.schema)]),
    ...additions,
    ...(widenings.length
      ? transaction(
          { ...checkpoint, loadedAtMicros: next.loadedAtMicros - 1 },
          wideningStatements(warehouse, table, widenings),
        )
      : []),
    ...transaction(next, [
      ...planMerge(dialect, { table, batch, staged, loadedAtMicros: next.loadedAtMicros }),
      ...(warehouse.refuseHiddenRows?.(table) ?? []),
    ]),
    ...(staged?.fill.length ? [dropTable(staged.relation)] : []),
  ]
}
