import type { InputBatch } from '../core/batch.js'
import type { Context } from '../core/context.js'
import { describeMissedStart } from '../core/source-snapshot.js'
import type { TableFacts } from '../core/source.js'
import { labelOf } from '../shaping/shared-table.js'

/** Tells the log and the metrics of a load that has committed. */
export function reportLoad({ clock, events, log }: Context, { settings, state }: TableFacts, batch: InputBatch): void {
  const { tally } = batch
  const { applied, skipped, deadLetters, rescued } = tally
  const table = labelOf(settings)
  log.info({ table, applied, skipped, deadLetters }, `Loaded ${applied} records into ${table}`)
  // The connector replays late ones by itself, and says so.
  const kept = deadLetters - batch.deadLetters.filter(({ isLate }) => isLate).length
  if (kept)
    log.warn({ table, deadLetters: kept }, `Kept ${kept} records as dead letters. See onelake-sync dead-letters list.`)
  if (rescued.size)
    log.warn(
      { table, rescued: Object.fromEntries(rescued) },
      'Some values did not fit their columns, and are in _rescued.',
    )
  events.emit('loaded', { table, tally, loadedAtMs: clock.nowMs() })
  const missed = batch.kind === 'changes' && batch.missedOffsets && state.checkpoint?.ledger?.missedOffsets
  if (missed) log.warn({ table }, describeMissedStart(table, settings.input, missed))
}
