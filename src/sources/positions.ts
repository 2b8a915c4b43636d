import type { Positions, RecordIdentity } from '../core/checkpoint.js'
import { SyncError } from '../core/errors.js'
import { LIMITS } from '../core/limits.js'
import { identityOf, partOf } from '../core/records.js'
import type { Bookmark, PartitionRange, RecordLog } from '../core/source.js'

/** Whether a log is still the one that was read. `truncated`: from `offset` on it has other records, or none. */
export type Continuity = { kind: 'intact' | 'recreated' | 'unknown' } | { kind: 'truncated'; offset: number }

interface VerifiableLog extends Pick<RecordLog, 'scan' | 'beginsAtZero'> {
  continuityOf?(topic: string, range: PartitionRange, next: number, last: RecordIdentity): Promise<Continuity>
  /** Whether something other than a record has this offset. */
  isMarker?(topic: string, partition: number, offset: number): Promise<boolean>
}

const RELOAD =
  'Run onelake-sync reset FILE TABLE --discard-rows to load the table again, or keep its rows with --accept-gap --from start.'

function checkRange(topic: string, { partition, start, end }: PartitionRange, next: number): void {
  const place = `The checkpoint has partition ${partition} of ${topic} at offset ${next}`
  if (next < start) {
    const remedy =
      'Accept the gap with onelake-sync reset FILE TABLE --accept-gap, or empty the table with --discard-rows; then take a new snapshot.'
    throw new SyncError(
      'POSITION_OUT_OF_RANGE',
      `${place}, but the log now starts at ${start}: ${start - next} records were deleted before they were loaded. ${remedy}`,
    )
  }
  if (next > end) {
    throw new SyncError(
      'POSITION_OUT_OF_RANGE',
      `${place}, but the log ends at ${end}: it was recreated or cut back. ${RELOAD}`,
    )
  }
}

/** For a log that has no topic ids or leader epochs to go by, or a last record that was stored without them. */
async function checkLastRecord(
  log: VerifiableLog,
  topic: string,
  partition: number,
  last: RecordIdentity,
): Promise<void> {
  for await (const run of log.scan(topic, partition, last.offset, last.offset + 1)) {
    const found = run.count ? identityOf(run, 0) : undefined
    // A value over the limit may be left out as it is read.
    const isAlike =
      found && (found.hash === last.hash || (partOf(run, 0, 'valueStart')?.length ?? 0) > LIMITS.recordBytes)
    if (isAlike && found.timestampMs === last.timestampMs) continue
    // Compaction may have removed the record, which proves nothing either way.
    if (!found && !(await log.isMarker?.(topic, partition, last.offset))) continue
    const cause = `The record at offset ${last.offset} of partition ${partition} of ${topic} is not the one that was loaded from there, so the topic was recreated or cut back.`
    throw new SyncError('TOPIC_RECREATED', `${cause} ${RELOAD}`)
  }
}

/** Throws unless the partition still holds the bookmark's position, with the same records before it. */
export async function verifyBookmark(
  log: VerifiableLog,
  topic: string,
  range: PartitionRange,
  { next, last }: Bookmark,
): Promise<void> {
  if (next === undefined) return
  const { partition, start, end } = range
  const continuity = (last && (await log.continuityOf?.(topic, range, next, last))) ?? { kind: 'unknown' }
  if (continuity.kind === 'truncated') {
    const cause = `Partition ${partition} of ${topic} was cut back to offset ${continuity.offset} when its leader changed, as in an unclean election, so Kafka has lost records that were loaded, up to offset ${next}.`
    throw new SyncError('POSITION_OUT_OF_RANGE', `${cause} ${RELOAD} Then take a new snapshot.`)
  }
  if (continuity.kind === 'recreated' && next <= end)
    throw new SyncError(
      'TOPIC_RECREATED',
      `${topic} has another id than when it was loaded, so the topic was recreated. ${RELOAD}`,
    )
  if (continuity.kind === 'intact' && next > end) {
    const cause = `The leader of partition ${partition} of ${topic} serves it only up to offset ${end} so far, and ${next} was reached before.`
    throw new SyncError('UNAVAILABLE', `${cause} If this lasts, check its replicas.`)
  }
  checkRange(topic, range, next)
  if (continuity.kind === 'unknown' && last && last.offset >= start) await checkLastRecord(log, topic, partition, last)
}

/**
 * Where a partition with no position stands: undefined, for the start of its log, until the table has loaded. Its first
 * commit places every partition that starts later than 0, so after that all of the partition is owed.
 */
export function unreadFrom(log: Pick<RecordLog, 'beginsAtZero'>, positions: Positions | undefined): 0 | undefined {
  return log.beginsAtZero && Object.keys(positions ?? {}).length ? 0 : undefined
}

/** The same rule, for bookmarks that were made from a checkpoint. */
export function owedBookmark(
  log: Pick<RecordLog, 'beginsAtZero'>,
  bookmarks: ReadonlyMap<number, Bookmark>,
  partition: number,
): Bookmark {
  const bookmark = bookmarks.get(partition) ?? {}
  const hasLoaded = (): boolean => [...bookmarks.values()].some(({ next }) => next !== undefined)
  return bookmark.next === undefined && log.beginsAtZero && hasLoaded() ? { next: 0 } : bookmark
}

export const rangeOf = (ranges: readonly PartitionRange[], partition: number): PartitionRange =>
  ranges.find((each) => each.partition === partition) ?? { partition, start: 0, end: 0 }

export async function verifyBookmarks(
  log: VerifiableLog & Pick<RecordLog, 'ranges'>,
  topic: string,
  bookmarks: ReadonlyMap<number, Bookmark>,
): Promise<void> {
  const ranges = await log.ranges(topic)
  for (const partition of new Set([...bookmarks.keys(), ...ranges.map((range) => range.partition)]))
    await verifyBookmark(log, topic, rangeOf(ranges, partition), owedBookmark(log, bookmarks, partition))
}
