// Where a table goes on in a topic that has taken the place of its own, as on another cluster.
import { ChangeReader } from '../../changes/change-reader.js'
import { withSchemas } from '../../changes/framing.js'
import type { Message } from '../../changes/message.js'
import { DELETE, SNAPSHOT } from '../../changes/ops.js'
import { storedOrder } from '../../changes/order/change-order.js'
import { LogCursor } from '../../changes/order/log-cursor.js'
import type { LogEvent } from '../../changes/order/log-event.js'
import type { Checkpoint, RecordIdentity } from '../../core/checkpoint.js'
import { identityOf, partOf, type RecordRun } from '../../core/records.js'
import { retry } from '../../core/retry.js'
import type { PartitionRange } from '../../core/source.js'
import type { Baseline } from '../shared/refold.js'
import { scan } from '../shared/topic-scan.js'
import type { TopicTable } from '../shared/topic-table.js'

/** How far a partition's timestamps are taken to run backwards. */
const CLOCK_SLACK_MS = 600_000

export interface FoundPlace {
  /** By partition, the first record that the table has not had. */
  starts: Map<number, number>
  /** `start`: the topic has nothing that the table has had, so it cannot show that nothing lies between. */
  foundBy: 'copied records' | 'source position' | 'time' | 'start'
}

const lastRecordsOf = ({ positions }: Checkpoint): [number, RecordIdentity][] =>
  Object.entries(positions).flatMap(([stream, { last }]) =>
    last ? [[Number(stream), last] as [number, RecordIdentity]] : [],
  )

const isSameRecord = (run: RecordRun, index: number, { timestampMs, hash }: RecordIdentity): boolean =>
  run.timestampsMs[index] === timestampMs && identityOf(run, index).hash === hash

/** A mirror keeps each record's partition, time and bytes. Of equal records the first is taken, which loses none. */
async function findCopy(
  target: TopicTable,
  { partition, end }: PartitionRange,
  last: RecordIdentity,
): Promise<number | undefined> {
  const { context, log, topic } = target
  const from = await retry(context, () => log.offsetAt(topic, partition, last.timestampMs))
  for await (const run of scan(target, [{ partition, from, until: end }])) {
    for (let index = 0; index < run.count; index++) if (isSameRecord(run, index, last)) return run.offsets[index]! + 1
    if (run.timestampsMs[run.count - 1]! > last.timestampMs + CLOCK_SLACK_MS) break
  }
  return undefined
}

/** Tells the records that the table has had from the others. In doubt it has not, since a skipped change is lost. */
class AppliedChanges {
  usedPositions = false
  readonly #event: LogEvent
  readonly #cursors: Map<string, LogCursor>
  readonly #ledger: NonNullable<Checkpoint['ledger']>
  readonly #lastRecords: RecordIdentity[]
  /** Every record from before this Kafka time has been loaded. */
  readonly #untilMs: number

  constructor(checkpoint: Checkpoint, event: LogEvent) {
    const order = storedOrder(checkpoint)
    this.#event = event
    this.#cursors = new Map(order?.repeats?.map(([log, cursor]) => [log, new LogCursor(cursor)]))
    this.#ledger = checkpoint.ledger ?? {}
    this.#lastRecords = lastRecordsOf(checkpoint).map(([, last]) => last)
    const times = this.#lastRecords.map(({ timestampMs }) => timestampMs)
    // Before partitions were merged in the order of time, each could be at a time of its own.
    this.#untilMs = times.length ? (order ? Math.max(...times) : Math.min(...times)) : 0
  }

  /** Undefined for a record that does not tell, such as a tombstone. */
  has(message: Message, run: RecordRun, index: number): boolean | undefined {
    if (this.#lastRecords.some((last) => isSameRecord(run, index, last))) return true
    const isEarlier = run.timestampsMs[index]! > 0 && run.timestampsMs[index]! < this.#untilMs
    if (message.kind !== 'envelope') return message.kind === 'row' ? isEarlier : undefined
    const event = this.#event
    const cursor = event.read(run, index) ? this.#cursors.get(event.log) : undefined
    const { completeThroughMicros, snapshot } = this.#ledger
    const { timeMicros } = message.source
    if (!cursor) {
      if (message.op === SNAPSHOT && snapshot?.hasEnded && timeMicros <= snapshot.untilMicros) return true
      return completeThroughMicros && timeMicros > 0 ? timeMicros < completeThroughMicros : isEarlier
    }
    this.usedPositions = true
    return cursor.hasPassed(event)
  }
}

async function firstNewRecords(target: TopicTable, baseline: Baseline, ranges: PartitionRange[]): Promise<FoundPlace> {
  const { loader, schemas } = target
  const { events } = new ChangeReader(
    { settings: loader.settings, state: {}, forbiddenInNames: loader.forbiddenInNames },
    schemas,
  )
  const applied = new AppliedChanges(baseline.checkpoint, events.event)
  const starts = new Map(ranges.map(({ partition, start }) => [partition, start]))

  async function skipApplied({ partition, start, end }: PartitionRange): Promise<void> {
    let deletedKey: string | undefined
    for await (const run of scan(target, [{ partition, from: start, until: end }])) {
      for (let index = 0; index < run.count; index++) {
        const message = await withSchemas(schemas, () => events.read(run, index))
        const key =
          message.kind === 'null' || message.op === DELETE
            ? partOf(run, index, 'keyStart')?.toString('latin1')
            : undefined
        const isApplied =
          applied.has(message, run, index) ??
          ((message.kind === 'null' && key !== undefined && key === deletedKey) || undefined)
        if (isApplied === false) return
        // A record that does not tell is skipped only if one that was applied follows it.
        if (isApplied) starts.set(partition, run.offsets[index]! + 1)
        deletedKey = key
      }
    }
  }
  for (const range of ranges) await skipApplied(range)
  const hasOverlap = ranges.some(({ partition, start }) => starts.get(partition)! > start)
  return { starts, foundBy: !hasOverlap ? 'start' : applied.usedPositions ? 'source position' : 'time' }
}

export async function findPlace(target: TopicTable, baseline: Baseline, ranges: PartitionRange[]): Promise<FoundPlace> {
  const lastRecords = lastRecordsOf(baseline.checkpoint)
  const starts = new Map(ranges.map(({ partition, start }) => [partition, start]))
  let copies = 0
  for (const [partition, last] of lastRecords) {
    const range = ranges.find((each) => each.partition === partition)
    const next = range && (await findCopy(target, range, last))
    if (next === undefined) break
    starts.set(partition, next)
    copies++
  }
  // With other partitions, a copy's neighbours need not be those that it had.
  const isMirror =
    copies > 0 &&
    copies === lastRecords.length &&
    ranges.every(({ partition, start, end }) => start === end || lastRecords.some(([each]) => each === partition))
  return isMirror ? { starts, foundBy: 'copied records' } : firstNewRecords(target, baseline, ranges)
}
