import { type InputBatch } from '../../core/batch.js'
import { advance, type Checkpoint, firstCheckpoint } from '../../core/checkpoint.js'
import type { Destination } from '../../core/destination.js'
import { retry } from '../../core/retry.js'
import type { TableFacts } from '../../core/source.js'
import { qualifiedName } from '../../core/table.js'
import { ownerAfter } from '../../pipeline/fence.js'
import { checkNames } from '../../shaping/applied-shaping.js'
import type { Access } from '../../connector/access.js'

/** What a run would do first for one table. With no `batch`, it has nothing to load. */
export interface PlannedLoad extends Pick<TableFacts, 'settings' | 'state'> {
  table: string
  batch?: InputBatch
  /** Empty for a destination that takes no SQL. */
  statements: string[]
}

/** Where a dry run tells what it finds, input by input. */
export interface Findings {
  planned(load: PlannedLoad): void
  wouldStop(input: string, error: unknown): void
}

export function checkpointAfter(
  { connector, context }: Access,
  { settings, state }: TableFacts,
  batch: InputBatch,
): Checkpoint {
  const owner = ownerAfter(state, batch, connector.name, settings.input)
  return advance(state.checkpoint ?? firstCheckpoint(owner), owner, batch.spans, context.clock.nowMs())
}

export async function planLoad(
  access: Access,
  destination: Destination,
  facts: TableFacts,
  batch: InputBatch | undefined,
): Promise<PlannedLoad> {
  const { settings, state } = facts
  const table = qualifiedName(settings.table)
  if (!batch) return { settings, state, table, statements: [] }
  await checkNames(state, settings, batch)
  const next = checkpointAfter(access, facts, batch)
  return {
    settings,
    state,
    table,
    batch,
    statements: await retry(access.context, () => destination.table(settings).explain(batch, state, next)),
  }
}
