import { isDeepStrictEqual } from 'node:util'
import { NO_TABLE_ROWS } from '../../core/batch.js'
import type { Checkpoint, Ledger } from '../../core/checkpoint.js'
import { retry } from '../../core/retry.js'
import { describeRowsLeft, type SourceSnapshot } from '../../core/source-snapshot.js'
import type { TableSettings } from '../../core/table.js'
import { type Edit, editTable } from '../shared/edits.js'
import type { Baseline } from '../shared/refold.js'
import type { ScratchFolder } from '../shared/scratch-sql.js'
import type { TopicTable } from '../shared/topic-table.js'
import { planPrune } from './prune.js'

/** Whether a later snapshot has ended, and the rows that it did not bring are yet to be counted or removed. */
export function awaitsSettling(checkpoint: Checkpoint | undefined, { onSnapshot }: TableSettings): boolean {
  const { snapshot, pausedAtMicros } = checkpoint?.ledger ?? {}
  if (!snapshot?.hasEnded || !snapshot.isLater || pausedAtMicros || !checkpoint!.owner.key?.length) return false
  return snapshot.rowsLeft === undefined || (snapshot.rowsLeft > 0 && onSnapshot === 'replace' && !snapshot.doubt)
}

async function hasLettersSince({ loader }: TopicTable, checkpoint: Checkpoint, sinceMicros: number): Promise<boolean> {
  for await (const { settled, timestampMs } of loader.deadLetters(checkpoint))
    if ((!settled || settled === 'discarded') && (timestampMs || Infinity) >= Math.floor(sinceMicros / 1000))
      return true
  return false
}

/** Counts the rows that the latest snapshot did not bring and, under `onSnapshot: replace`, deletes them. */
export async function settleSnapshot(target: TopicTable): Promise<void> {
  const { context, loader } = target
  type Settled = { snapshot: SourceSnapshot; removed: number }

  async function plan(table: Baseline, folder: ScratchFolder): Promise<{ result?: Settled; edit?: Edit }> {
    const { checkpoint } = table
    if (!awaitsSettling(checkpoint, loader.settings)) return {}
    const seen = checkpoint.ledger!.snapshot!
    const hasLetters = await retry(context, () => hasLettersSince(target, checkpoint, seen.sinceMicros))
    const doubt = seen.doubt ?? (hasLetters ? 'dead-letters' : undefined)
    const { count, edit } = await planPrune(target, table, folder, seen)
    const removes = loader.settings.onSnapshot === 'replace' && !doubt
    const snapshot = { ...seen, doubt, rowsLeft: removes ? 0 : count }
    const ledger = (now: Checkpoint): Ledger | undefined =>
      isDeepStrictEqual(now.ledger?.snapshot, seen) ? { snapshot } : undefined
    return {
      result: { snapshot, removed: removes ? count : 0 },
      edit: { ...(removes ? edit : { rows: NO_TABLE_ROWS }), ledger },
    }
  }

  const { snapshot, removed } = (await editTable(target, plan)) ?? {}
  const table = loader.name
  if (removed)
    context.log.info({ table, removed }, `Deleted ${removed} rows of ${table} that its new snapshot did not bring`)
  if (snapshot?.rowsLeft) context.log.warn({ table }, describeRowsLeft(table, snapshot, snapshot.rowsLeft))
}
