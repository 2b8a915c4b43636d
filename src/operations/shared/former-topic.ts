import type { Checkpoint } from '../../core/checkpoint.js'
import { nameList } from '../../core/sql.js'
import type { TableSettings } from '../../core/table.js'
import type { StoredLetter } from '../../pipeline/dead-letters.js'

/** SQL that is true of a row that came from a topic that has since been replaced. */
export const isFormerRow = ({ ledger }: Checkpoint, alias: string): string =>
  `coalesce(epoch_us(${alias}._loaded_at) <= ${ledger?.formerTopicUntilMicros ?? -1}, FALSE)`

/**
 * The rows, with `_sync_former`. In `history`, ending a version stamps it anew. So the first of a key's versions to be
 * stamped since the move is a former one too, if a later version has its place.
 */
export function withFormerMark(checkpoint: Checkpoint, rows: string): string {
  const { ledger, owner } = checkpoint
  const isOld = isFormerRow(checkpoint, 'f')
  if (owner.mode !== 'history' || ledger?.formerTopicUntilMicros === undefined)
    return `(SELECT f.*, ${isOld} AS _sync_former FROM ${rows} AS f)`
  const since = `PARTITION BY ${nameList(owner.key!, 'f.')}, ${isOld}`
  const isFirst = `row_number() OVER (${since} ORDER BY f._valid_from, f._valid_to NULLS LAST, f._loaded_at) = 1`
  const hasTwin = `count(*) OVER (${since}, f._partition, f._offset) > 1`
  return `(SELECT f.*, ${isOld} OR (${isFirst} AND ${hasTwin}) AS _sync_former FROM ${rows} AS f)`
}

export const isFormerLetter = ({ ledger }: Checkpoint, { storedAtMicros }: StoredLetter): boolean =>
  storedAtMicros <= (ledger?.formerTopicUntilMicros ?? 0)

/** Whether the table may have rows with no `_offset`: its user's own, or those that a command wrote. */
export const hasUnplacedRows = ({ adopt }: TableSettings, checkpoint: Checkpoint | undefined): boolean =>
  adopt || Boolean(checkpoint?.ledger?.hasUnplacedRows)

/** Whether it may have rows that today's topic did not supply. */
export const hasOtherRows = (settings: TableSettings, checkpoint: Checkpoint | undefined): boolean =>
  hasUnplacedRows(settings, checkpoint) || checkpoint?.ledger?.formerTopicUntilMicros !== undefined
