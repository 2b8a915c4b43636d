import { CONTROL, NO_TABLE_ROWS } from '../../core/batch.js'
import type { Checkpoint, Ledger } from '../../core/checkpoint.js'
import { OWN } from '../../core/column-names.js'
import { SyncError } from '../../core/errors.js'
import { asChanges, type Edit, editTable, keyColumnsOf } from '../shared/edits.js'
import type { Baseline } from '../shared/refold.js'
import { countOf, type ScratchFolder } from '../shared/scratch-sql.js'
import type { TopicTable } from '../shared/topic-table.js'
import { copyKeys, type Since, unseenRows } from './unseen-rows.js'

/** The edit that removes the rows which were not seen since then, and their number. */
export async function planPrune(
  target: TopicTable,
  baseline: Baseline,
  folder: ScratchFolder,
  since: Since,
): Promise<{ count: number; edit: Edit }> {
  const unseen = await folder.save(`FROM ${unseenRows(await copyKeys(target, baseline, folder), baseline, since)}`)
  const count = await countOf(unseen)
  if (!count) return { count, edit: { rows: NO_TABLE_ROWS } }
  const keys = `(SELECT *, TRUE AS ${CONTROL.removed.name} FROM ${unseen})`
  const asOfMicros = since.sinceMicros
  const columns = [...keyColumnsOf(baseline), OWN.partition, OWN.offset]
  const rows = asChanges(baseline, { relation: unseen, columns }, { isDelete: 'TRUE', atMicros: asOfMicros })
  return { count, edit: { rows, decided: { keys, asOfMicros } } }
}

/** What a snapshot left behind is older than its start, so a prune from then on takes all of it. */
function withoutRowsLeft({ ledger }: Checkpoint, sinceMicros: number): Ledger {
  const { snapshot } = ledger ?? {}
  return snapshot?.rowsLeft && snapshot.sinceMicros <= sinceMicros ? { snapshot: { ...snapshot, rowsLeft: 0 } } : {}
}

/** Deletes the keys whose last change is older than the time, and returns their number. */
export async function pruneTable(target: TopicTable, sinceMs: number, { dryRun = false } = {}): Promise<number> {
  const { context, loader, topic } = target
  const sinceMicros = sinceMs * 1000
  if (sinceMs > context.clock.nowMs())
    throw new SyncError(
      'USAGE',
      '--not-seen-since is in the future, so every row would go. Give the time at which the snapshot began.',
    )

  async function plan(baseline: Baseline, folder: ScratchFolder): Promise<{ result: number; edit?: Edit }> {
    const { ledger, owner } = baseline.checkpoint
    if (!owner.key?.length)
      throw new SyncError(
        'USAGE',
        `${loader.name} is in mode append, which keeps every event and has no keys to prune.`,
      )
    if (ledger?.snapshot && !ledger.snapshot.hasEnded && ledger.snapshot.untilMicros >= sinceMicros && !dryRun)
      context.log.warn(
        { table: loader.name },
        `The last snapshot of ${topic} has not ended. Rows that it has yet to bring are gone until it does.`,
      )
    const { count, edit } = await planPrune(target, baseline, folder, { sinceMicros })
    const settles = (checkpoint: Checkpoint): Ledger => withoutRowsLeft(checkpoint, sinceMicros)
    const isNeeded = count > 0 || 'snapshot' in settles(baseline.checkpoint)
    return { result: count, edit: isNeeded ? { ...edit, ledger: settles } : undefined }
  }
  const count = await editTable(target, plan, { dryRun })
  if (count === undefined) throw new SyncError('FAILED', `Nothing has been loaded into ${loader.name} from ${topic}.`)
  return count
}
