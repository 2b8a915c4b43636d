import type { Checkpoint } from '../../core/checkpoint.js'
import type { StoredLetter } from '../../pipeline/dead-letters.js'

/** SQL that is true of a row that came from a topic that has since been replaced. */
export const isFormerRow = ({ ledger }: Checkpoint, alias: string): string =>
  `coalesce(epoch_us(${alias}._loaded_at) <= ${ledger?.formerTopicUntilMicros ?? -1}, FALSE)`

export const isFormerLetter = ({ ledger }: Checkpoint, { storedAtMicros }: StoredLetter): boolean =>
  storedAtMicros <= (ledger?.formerTopicUntilMicros ?? 0)
