// What a commit does to its table's journal of dead letters.

import { type Batch, replacedBy } from '../core/batch.js'
import { hasPositions, type TableState } from '../core/checkpoint.js'
import { protectsValues } from '../core/shaping.js'
import type { TableFacts } from '../core/source.js'
import { Journal, withheld } from './dead-letters.js'

/** Stores the batch's dead letters and verdicts under the load's id. False if it has nothing for the journal. */
export async function storeEntry(
  journal: Journal,
  { batch, id }: { batch: Batch; id: string },
  { settings, state }: TableFacts,
): Promise<boolean> {
  const { deadLetters = [] } = batch
  const replaced = replacedBy(batch)
  const replacedPeriod = typeof replaced === 'object' && !(await journal.isEmpty()) ? replaced.period : undefined
  const letters = protectsValues(settings) || state.checkpoint?.ledger?.erased ? deadLetters.map(withheld) : deadLetters
  const verdicts = (batch.kind === 'amendment' && batch.verdicts) || []
  if (!letters.length && !verdicts.length && !replacedPeriod) return false
  await journal.store(id, { replacedPeriod, letters, verdicts })
  return true
}

/** Letters can outlive a table that was dropped together with its checkpoint, or that another connector had. */
export async function restartsJournal(
  journal: Journal,
  batch: Batch,
  { checkpoint }: TableState,
  connector: string,
): Promise<boolean> {
  if (batch.kind === 'amendment' && batch.keepsDeadLetters) return false
  const isNew = checkpoint?.owner.connector !== connector || (!checkpoint.ledger && !hasPositions(checkpoint))
  return (isNew || replacedBy(batch) === 'all') && !(await journal.isEmpty())
}
