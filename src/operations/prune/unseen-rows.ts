import { OWN } from '../../core/column-names.js'
import { columnsNamed, namesOf } from '../../core/column-types.js'
import { isLiveIn } from '../../modes/rules.js'
import { keyColumnsOf } from '../shared/edits.js'
import type { Baseline } from '../shared/refold.js'
import { type RowSet, type ScratchFolder, shapedAs } from '../shared/scratch-sql.js'
import { copyTable } from '../shared/table-rows.js'
import type { TopicTable } from '../shared/topic-table.js'

const TRACKING = [OWN.partition, OWN.offset, OWN.sourceTime, OWN.loadedAt, OWN.deleted, OWN.validFrom, OWN.validTo]

/** What parts the rows that are wanted from those that are not. */
export interface Since {
  sinceMicros: number
  /** By partition, the offset from which rows are new whatever their time, since a stream can go on behind a snapshot. */
  firstOffsets?: Record<string, number>
}

/** The live rows whose key has had no change since then, with their key and our own columns. */
export function unseenRows(table: RowSet, baseline: Baseline, { sinceMicros, firstOffsets = {} }: Since): string {
  // Older rows have no time of their own, and cannot have changed after they were loaded.
  const changedAt = 'epoch_us(coalesce(_source_ts, _valid_from, _loaded_at))'
  const tests = [
    isLiveIn(baseline.checkpoint.owner.mode!),
    `coalesce(${changedAt} < ${sinceMicros}, TRUE)`,
    ...Object.entries(firstOffsets).map(
      ([id, first]) => `(_partition = ${Number(id)} AND _offset >= ${first}) IS NOT TRUE`,
    ),
  ]
  return `(FROM ${shapedAs(table, [...keyColumnsOf(baseline), ...TRACKING])} WHERE ${tests.join(' AND ')})`
}

/** Copies no more of the table than `unseenRows` needs. */
export function copyKeys(target: TopicTable, baseline: Baseline, folder: ScratchFolder): Promise<RowSet> {
  const tracking = columnsNamed(baseline.columns ?? [], namesOf(TRACKING))
  return copyTable(target, target.loader.settings, [...keyColumnsOf(baseline), ...tracking], folder)
}
