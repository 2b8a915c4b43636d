import { SyncError } from '../core/errors.js'
import { markOf } from '../core/records.js'
import type { Bookmark, PartitionRange, RecordLog } from '../core/source.js'

interface VerifiableLog extends Pick<RecordLog, 'ranges' | 'scan'> {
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

/** Throws unless each partition still holds its bookmark's position and, if that is still there, the same last record. */
export async function verifyBookmarks(
  log: VerifiableLog,
  topic: string,
  bookmarks: ReadonlyMap<number, Bookmark>,
): Promise<void> {
  const ranges = await log.ranges(topic)
  for (const [partition, { next, last }] of bookmarks) {
    if (next === undefined) continue
    const range = ranges.find((each) => each.partition === partition) ?? { partition, start: 0, end: 0 }
    checkRange(topic, range, next)
    if (!last || last.offset < range.start) continue
    for await (const run of log.scan(topic, partition, last.offset, last.offset + 1)) {
      const found = run.count ? markOf(run, 0) : undefined
      if (found?.hash === last.hash && found.timestampMs === last.timestampMs) continue
      // Compaction may have removed the record, which proves nothing either way.
      if (!found && !(await log.isMarker?.(topic, partition, last.offset))) continue
      const cause = `The record at offset ${last.offset} of partition ${partition} of ${topic} is not the one that was loaded from there, so the topic was recreated.`
      throw new SyncError('TOPIC_RECREATED', `${cause} ${RELOAD}`)
    }
  }
}
