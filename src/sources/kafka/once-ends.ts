import type { Context } from '../../core/context.js'
import type { PartitionRange } from '../../core/source.js'
import type { KafkaLog } from './kafka-log.js'
import { describeWithheld } from './open-transactions.js'

/** Where `--once` stops reading a topic. */
export interface OnceEnds {
  /** By partition. */
  offsets: readonly number[]
  /** The partition whose open transaction keeps committed records out of this run, if one does. */
  heldBy?: PartitionRange
}

/** Kafka Connect and Kafka Streams commit in well under this. */
const LONGEST_WAIT_MS = 10_000
const POLL_MS = 250

/**
 * A withheld change may be older than those that other partitions have ready, and loaded after them it would overwrite
 * them. So all partitions end where the earliest open transaction began.
 */
async function endsBefore(log: KafkaLog, topic: string, ranges: readonly PartitionRange[]): Promise<OnceEnds> {
  const open = await Promise.all(
    ranges.filter(({ withheld }) => withheld).map(async (range) => ({ range, ...(await log.withheld(topic, range)) })),
  )
  const [first] = open.toSorted((a, b) => (a.sinceMs ?? 0) - (b.sinceMs ?? 0))
  const cut = first && ranges.length > 1 ? await log.offsetsAt(topic, first.sinceMs ?? 0) : []
  const offsets = ranges.map(({ partition, end }) => Math.min(end, cut[partition] ?? end))
  const isShort = ranges.some(({ partition, end }) => offsets[partition]! < end)
  return { offsets, heldBy: isShort ? first!.range : open.find(({ hidesCommitted }) => hidesCommitted)?.range }
}

/** All that the topic holds in `atStart`, unless a transaction that was open then holds some back and does not end. */
export async function onceEnds(
  log: KafkaLog,
  topic: string,
  atStart: readonly PartitionRange[],
  { clock, events, log: logger, patienceMs, signal }: Context,
): Promise<OnceEnds> {
  const deadlineMs = clock.nowMs() + Math.min(patienceMs, LONGEST_WAIT_MS)
  for (let now = atStart; ; now = await log.ranges(topic)) {
    const ranges = atStart.map(({ partition, start, end: startEnd, withheld: behind = 0 }) => {
      const { end = startEnd, withheld = 0 } = now[partition] ?? {}
      const goal = Math.min(startEnd + behind, end + withheld)
      return { partition, start, end: Math.min(end, goal), withheld: Math.max(0, goal - end) }
    })
    const ends = await endsBefore(log, topic, ranges)
    if (!ends.heldBy) return ends
    if (clock.nowMs() >= deadlineMs) {
      logger.warn({ topic }, `${describeWithheld(topic, ends.heldBy)} This run loads only what came before it.`)
      events.emit('heldBack', { table: topic })
      return ends
    }
    await clock.sleep(POLL_MS, signal)
  }
}
