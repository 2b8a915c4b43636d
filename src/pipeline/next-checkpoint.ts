import { type Batch, type InputBatch, replacedBy, type Revision } from '../core/batch.js'
import { advance, type Checkpoint, firstCheckpoint, type Ledger, type TableState } from '../core/checkpoint.js'
import type { TableSettings } from '../core/table.js'
import { currentShaping, shapingAfter } from '../shaping/applied-shaping.js'
import { continuesFrom, ledgerAfter, ownerAfter, suits } from './fence.js'

interface Committer {
  connector: string
  settings: TableSettings
  /** The latest reset that it knows of. */
  reset: string | undefined
  nowMs: number
}

export function withLedger(checkpoint: Checkpoint, changes: Ledger): Checkpoint {
  return Object.keys(changes).length ? { ...checkpoint, ledger: { ...checkpoint.ledger, ...changes } } : checkpoint
}

async function continuation(
  state: TableState,
  batch: InputBatch,
  { connector, settings, reset }: Committer,
): Promise<Revision | undefined> {
  if (!continuesFrom(state, batch, reset)) return undefined
  const owner = ownerAfter(state, batch, connector, settings.input)
  const shaping = await shapingAfter(settings, state, batch)
  const ledger = { ...ledgerAfter(state, batch), ...((shaping ?? state.checkpoint?.ledger?.shaping) && { shaping }) }
  return { owner, spans: batch.spans, ledger }
}

/** Applies the fence. Returns the checkpoint that the batch would leave, or undefined if it may not be applied. */
export async function nextCheckpoint(
  state: TableState,
  { batch, id }: { batch: Batch; id: string },
  committer: Committer,
): Promise<Checkpoint | undefined> {
  const { connector, settings, nowMs } = committer
  const previous = state.checkpoint ?? firstCheckpoint({ connector, input: settings.input })
  const revision =
    batch.kind === 'amendment'
      ? await batch.revise(state, id, advance(previous, previous.owner, [], nowMs).loadedAtMicros)
      : await continuation(state, batch, committer)
  if (!revision || !suits(state, batch)) return undefined
  const spans = (revision.spans ?? []).map((span) => ({ ...span, to: span.to && { ...span.to, load: id } }))
  const next = advance(previous, revision.owner ?? previous.owner, spans, nowMs)
  // An emptied table has no rows that were shaped otherwise.
  const shaping =
    replacedBy(batch) === 'all' ? await currentShaping(settings, state) : state.checkpoint?.ledger?.shaping
  return withLedger(next, {
    ...((shaping ?? next.ledger?.shaping) && { shaping }),
    ...revision.ledger,
    ...(batch.kind === 'amendment' && { amendment: id }),
  })
}
