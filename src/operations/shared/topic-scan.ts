import { lastingOrder, type StoredOrder } from '../../changes/order/change-order.js'
import type { Checkpoint, Position } from '../../core/checkpoint.js'
import { SyncError } from '../../core/errors.js'
import type { RecordRun } from '../../core/records.js'
import { retry } from '../../core/retry.js'
import type { OffsetSpan, PartitionRange } from '../../core/source.js'
import { rangeOf, verifyBookmark } from '../../sources/positions.js'
import { corrected } from './corrections.js'
import type { TopicTable } from './topic-table.js'

export function rangesOf({ context, log, topic }: TopicTable): Promise<PartitionRange[]> {
  return retry(context, async () => {
    await log.refresh?.()
    // A connector waits for a missing topic to come, which a command must not.
    if ((await log.topics()).includes(topic)) return log.ranges(topic)
    throw new SyncError('FAILED', `Topic ${topic} does not exist. Create it, or take it out of source.topics.`)
  })
}

/** Each partition to its end: from its start, or from where `startOf` says. */
export const spansFrom = (
  ranges: PartitionRange[],
  startOf?: (partition: number) => number | undefined,
): OffsetSpan[] =>
  ranges.map(({ partition, start, end }) => ({ partition, from: startOf?.(partition) ?? start, until: end }))

/** What the table has taken without a gap, and the log still holds. */
export function loadedSpans({ ledger, positions }: Checkpoint, ranges: PartitionRange[]): OffsetSpan[] {
  return Object.entries(positions).map(([stream, { at }]) => {
    const [partition, until] = [Number(stream), Number(at)]
    const start = ranges.find((range) => range.partition === partition)?.start ?? until
    return { partition, from: Math.min(until, Math.max(start, ledger?.starts?.[stream] ?? 0)), until }
  })
}

/** What was loaded after one checkpoint, up to a later one. */
export function spansBetween(earlier: Checkpoint, later: Checkpoint, ranges: PartitionRange[]): OffsetSpan[] {
  return loadedSpans(later, ranges).map((span) => ({
    ...span,
    from: Math.max(span.from, Number(earlier.positions[span.partition]?.at ?? 0)),
  }))
}

/** The records of each span in turn. After an outage it reads on from where it was. */
export async function* scan(
  { context, corrections, log, topic }: TopicTable,
  spans: OffsetSpan[],
  maxBytes?: number,
): AsyncGenerator<RecordRun> {
  for (const { partition, from, until } of spans) {
    let runs: AsyncIterator<RecordRun> | undefined
    let position = from
    const next = async (): Promise<IteratorResult<RecordRun>> => {
      const iterator = runs ?? log.scan(topic, partition, position, until, maxBytes)[Symbol.asyncIterator]()
      runs = undefined
      const result = await iterator.next()
      runs = iterator
      return result
    }
    try {
      while (position < until) {
        context.signal.throwIfAborted()
        const { done, value: run } = await retry(context, next)
        if (done) break
        position = run.next
        yield* corrected(run, corrections)
      }
    } finally {
      await runs?.return?.()
    }
  }
}

/** Why the topic is not the one that the checkpoint's positions count in, if it is not. */
export async function whyReplaced(
  { context, log, topic }: TopicTable,
  { positions }: Checkpoint,
  ranges: PartitionRange[],
): Promise<SyncError | undefined> {
  for (const [stream, { at, last }] of Object.entries(positions)) {
    const [range, next] = [rangeOf(ranges, Number(stream)), Number(at)]
    try {
      await retry(context, async () => {
        const latest = next > range.end ? rangeOf(await log.ranges(topic), range.partition) : range
        await verifyBookmark(log, topic, latest, { next, last })
      })
    } catch (error) {
      if (!(error instanceof SyncError && ['TOPIC_RECREATED', 'POSITION_OUT_OF_RANGE'].includes(error.code)))
        throw error
      // A gap leaves it the same topic.
      if (error.code === 'TOPIC_RECREATED' || next >= range.start) return error
    }
  }
  return undefined
}

/** As `rangesOf`, but throws unless it is the topic that the checkpoint's positions count in. */
export async function rangesOfLoadedTopic(target: TopicTable, checkpoint: Checkpoint): Promise<PartitionRange[]> {
  const ranges = await rangesOf(target)
  const replaced = await whyReplaced(target, checkpoint, ranges)
  if (replaced) throw replaced
  return ranges
}

/** What a position's note says of the whole stream, without what it says of the record before it. */
export function lastingNote(position: Position | undefined, ...also: (keyof StoredOrder)[]): Position['note'] {
  const order = position?.note?.order as StoredOrder | undefined
  return (
    position?.note && {
      ...position.note,
      deleted: undefined,
      awaited: undefined,
      order: order && lastingOrder(order, also),
    }
  )
}
