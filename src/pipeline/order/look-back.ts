import { withSchemas } from '../../changes/framing.js'
import { SNAPSHOT } from '../../changes/ops.js'
import type { ChangeOrder } from '../../changes/order/change-order.js'
import type { EventReader } from '../../changes/order/event-reader.js'
import { LogCursor } from '../../changes/order/log-cursor.js'
import { keyFingerprintOf } from '../../changes/order/log-event.js'
import { comparePositions, newPosition } from '../../changes/order/log-position.js'
import { OvertakingChanges } from '../../changes/order/overtaking.js'
import { SeenEvents } from '../../changes/order/seen-events.js'
import type { NeedsEarlierRecords, NeedsLaterRecords } from '../../changes/read-result.js'
import type { SchemaSource } from '../../changes/schemas/schema-source.js'
import type { RecordRun } from '../../core/records.js'
import type { OffsetSpan } from '../../core/source.js'
import { OrderedScan, type ScanSpan, startsOf } from './ordered-scan.js'
import { TimeOrder } from './time-order.js'

const FIRST_STEP = 16
/** Changes this much older than an event came before it, whatever their positions say. */
const SURELY_OLDER_MICROS = 3600e6

/** What a table has taken of a partition, and the topic still holds. */
export interface TakenSpan extends OffsetSpan {
  /** The table also took records before it. */
  followsLost: boolean
  /** Of the last record that it took. */
  lastMs: number | undefined
}

/** Reads again what a table has taken, so that nothing need be remembered of each key or event. */
export class LookBack {
  readonly #events: EventReader
  readonly #schemas: SchemaSource | undefined
  readonly #scan: ScanSpan
  readonly #order: ChangeOrder

  constructor(
    { events, order }: { events: EventReader; order: ChangeOrder },
    schemas: SchemaSource | undefined,
    scan: ScanSpan,
  ) {
    this.#events = events
    this.#schemas = schemas
    this.#scan = scan
    this.#order = order
  }

  /** From just before the place to which Debezium went back. */
  async seenSince(
    need: NeedsEarlierRecords,
    taken: readonly TakenSpan[],
  ): Promise<{ seen: SeenEvents; cursor: LogCursor }> {
    const spans: OffsetSpan[] = []
    const gaps = new Map<number, { next: number; lastMs: number }>()
    for (const span of taken) {
      const { partition, followsLost, lastMs = Infinity } = span
      const from = await this.#startOf(need, span)
      spans.push({ ...span, from })
      gaps.set(partition, { next: followsLost && from === span.from ? -1 : from, lastMs })
    }
    const seen = new SeenEvents(need.fromMicros, need.isNarrow ? newPosition(need.position) : undefined)
    const [cursor, { message, event }] = [new LogCursor(), this.#events]
    const noteGap = (partition: number, offset: number, timestampMs: number): void => {
      const gap = gaps.get(partition)!
      if (offset > gap.next) seen.goneUntilMs = Math.max(seen.goneUntilMs, Math.min(timestampMs, gap.lastMs))
      gap.next = offset + 1
    }
    await this.#eachRecord(spans, (run, index) => {
      noteGap(run.partition, run.offsets[index]!, run.timestampsMs[index]!)
      const isLogEvent = event.read(run, index)
      if (this.#order.isWithdrawn(message, isLogEvent ? event : undefined, run, index)) return
      if (!isLogEvent && message.kind === 'null') seen.addTombstone(keyFingerprintOf(run, index))
      if (!isLogEvent || event.log !== need.log) return
      seen.add(event)
      cursor.advance(event, cursor.isBehind(event))
    })
    for (const { partition, until } of spans) noteGap(partition, until, Infinity)
    return { seen, cursor }
  }

  async overtaking({ sinceMs, position }: NeedsLaterRecords, spans: readonly OffsetSpan[]): Promise<OvertakingChanges> {
    const [changes, { message, event }] = [new OvertakingChanges(sinceMs), this.#events]
    const firsts = (changes.afterTruncate = position && new Map<number, number>())
    await this.#eachRecord(spans, (run, index) => {
      changes.add(message, this.#order.rows.of(run, index), run, index)
      if (!firsts || firsts.has(run.partition)) return
      const isFurther = event.read(run, index) && comparePositions(event.position, newPosition(position)) > 0
      if (run.timestampsMs[index]! > sinceMs || isFurther) firsts.set(run.partition, run.offsets[index]!)
    })
    return changes
  }

  /** Each is visited as soon as it has been decoded. */
  async #eachRecord(spans: readonly OffsetSpan[], visit: (run: RecordRun, index: number) => void): Promise<void> {
    const order = new TimeOrder(startsOf(spans), this.#events)
    const scan = new OrderedScan(order, spans, this.#scan)
    const visitAll = (): void => {
      for (let queue; (queue = order.next()); queue.shift()) {
        this.#events.read(queue.run!, queue.index)
        visit(queue.run!, queue.index)
      }
    }
    try {
      while (await scan.supply()) await withSchemas(this.#schemas, visitAll)
    } finally {
      await scan.close()
    }
  }

  /** Goes back in growing steps, to a record that is older than any original of what is being repeated. */
  async #startOf(need: NeedsEarlierRecords, { partition, from, until }: OffsetSpan): Promise<number> {
    for (let step = FIRST_STEP; until - step > from; step *= 2) {
      for await (const run of this.#scan({ partition, from: until - step, until: until - step + FIRST_STEP }, 1))
        if (await withSchemas(this.#schemas, () => this.#hasOlder(run, need))) return until - step
    }
    return from
  }

  #hasOlder(run: RecordRun, { log, fromMicros, sinceMs, furthestSentMs, position }: NeedsEarlierRecords): boolean {
    const { event } = this.#events
    let lower = 0
    for (let index = 0; index < run.count; index++) {
      const { source, op } = this.#events.read(run, index)
      const olderMicros = fromMicros - source.timeMicros
      if (olderMicros > SURELY_OLDER_MICROS || (op === SNAPSHOT && olderMicros > 0)) return true
      if (!event.read(run, index) || event.log !== log) continue
      if (sinceMs !== undefined && event.timestampMs < sinceMs) return true
      // One that was sent after the furthest event is itself a repeat.
      if (event.sentMs <= furthestSentMs && comparePositions(event.position, newPosition(position)) < 0) lower++
    }
    // Without times, only positions can tell. They do not rise strictly, so one lower is not enough.
    return sinceMs === undefined && lower > FIRST_STEP / 2
  }
}
