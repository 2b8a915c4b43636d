import type { Checkpoint } from '../../core/checkpoint.js'
import type { TableSettings } from '../../core/table.js'

/** Whether the table may have rows with no `_offset`: its user's own, or those that a command wrote. */
export const hasUnplacedRows = ({ adopt }: TableSettings, checkpoint: Checkpoint | undefined): boolean =>
  adopt || Boolean(checkpoint?.ledger?.hasUnplacedRows)

/** Whether it may have rows that today's topic did not supply. */
export const hasOtherRows = (settings: TableSettings, checkpoint: Checkpoint | undefined): boolean =>
  hasUnplacedRows(settings, checkpoint) || checkpoint?.ledger?.formerTopicUntilMicros !== undefined
