import { CONTROL } from '../../core/batch.js'
import { type Column, columnsNamed, namesOf } from '../../core/column-types.js'
import { SyncError } from '../../core/errors.js'
import type { RecordRun } from '../../core/records.js'
import type { OffsetSpan } from '../../core/source.js'
import { nameList } from '../../core/sql.js'
import { editedKeys } from '../shared/edits.js'
import { readBatches, type Baseline } from '../shared/refold.js'
import { type ScratchFolder, shapedAs } from '../shared/scratch-sql.js'
import { copyTable } from '../shared/table-rows.js'
import { loadedSpans, rangesOf, rangesOfLoadedTopic, scan } from '../shared/topic-scan.js'
import type { TopicTable } from '../shared/topic-table.js'
import { keysTouchedBy } from '../verify/touched-keys.js'
import type { ExportFile } from './export-files.js'

/** The keys that these records change, as a relation. Undefined after a truncate, which changes them all. */
export async function keysChangedIn(
  target: TopicTable,
  baseline: Baseline,
  folder: ScratchFolder,
  { key, spans }: { key: Column[]; spans: OffsetSpan[] },
): Promise<string | undefined> {
  const names = key.map(({ name }) => name)
  // In `append` every change has left a row, and an imported one overwrites none.
  const records = { spans: baseline.checkpoint.owner.key?.length ? spans : [] }
  const touched = await keysTouchedBy(readBatches(target, baseline, records), folder, names)
  return touched.truncations.length ? undefined : `(SELECT ${nameList(names)} FROM ${touched.relation(key)})`
}

/**
 * The keys that an export may not fill: those in the table, those that its topic has changed or deleted, and those
 * that a command has deleted.
 */
export async function takenKeys(
  target: TopicTable,
  baseline: Baseline,
  folder: ScratchFolder,
  { key, rows }: { key: Column[]; rows: string },
): Promise<string> {
  const { checkpoint, columns = [] } = baseline
  const { loader, topic } = target
  const ranges = await rangesOfLoadedTopic(target, checkpoint)
  const changed = await keysChangedIn(target, baseline, folder, { key, spans: loadedSpans(checkpoint, ranges) })
  if (!changed)
    throw new SyncError(
      'FAILED',
      `Nothing was imported: ${topic} holds a truncate and every change since, so ${loader.name} lacks no row.`,
    )
  const names = namesOf(key)
  const inTable = await copyTable(target, loader.settings, columnsNamed(columns, names), folder)
  const edited = await editedKeys(target, checkpoint, folder, { key, rows })
  const deleted = edited ? `UNION ALL SELECT ${nameList(names)} FROM ${edited} WHERE ${CONTROL.removed.name}` : ''
  return `(FROM ${shapedAs(inTable, key)} UNION ALL FROM ${changed} ${deleted})`
}

/** Throws if changes were made after the files that the topic no longer holds, since deletes may be among them. */
export async function checkFreshness(target: TopicTable, files: ExportFile[]): Promise<void> {
  const oldest = files.reduce((a, b) => (b.modifiedMs < a.modifiedMs ? b : a))
  for (const { partition, start, end } of await rangesOf(target)) {
    let first: RecordRun | undefined
    for await (first of scan(target, start ? [{ partition, from: start, until: end }] : [])) if (first.count) break
    const heldSinceMs = first?.count ? first.timestampsMs[0]! : 0
    if (heldSinceMs > oldest.modifiedMs)
      throw new SyncError(
        'FAILED',
        `${oldest.label} was written before ${new Date(heldSinceMs).toISOString()}, and ${target.topic} no longer holds the changes in between, so it may bring back deleted rows or old values. Take a new export, or give --allow-old-files.`,
      )
  }
}
