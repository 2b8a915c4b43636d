import type { Connector } from '../../config/connector.js'
import { type InputBatch } from '../../core/batch.js'
import { advance, type Checkpoint, firstCheckpoint, type TableState } from '../../core/checkpoint.js'
import type { Destination } from '../../core/destination.js'
import { retry } from '../../core/retry.js'
import type { TableFacts } from '../../core/source.js'
import { qualifiedName, type TableSettings } from '../../core/table.js'
import { ownerAfter } from '../../pipeline/fence.js'
import { checkLoadable } from '../../pipeline/ownership.js'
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

/** Throws if a run would not load the table. Unlike opening it for a run, this writes nothing. */
export async function inspectTable(
  { name }: Connector,
  destination: Destination,
  settings: TableSettings,
): Promise<TableState> {
  const state = await destination.table(settings).inspect()
  await checkLoadable(destination, name, settings, state)
  return state
}
