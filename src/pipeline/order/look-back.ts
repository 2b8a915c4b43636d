import { withSchemas } from '../../changes/framing.js'
import { SNAPSHOT } from '../../changes/ops.js'
import type { EventReader } from '../../changes/order/event-reader.js'
import { LogEvent } from '../../changes/order/log-event.js'
import { comparePositions, newPosition } from '../../changes/order/log-position.js'
import { OvertakingChanges } from '../../changes/order/overtaking.js'
import { SeenEvents } from '../../changes/order/seen-events.js'
import type { NeedsEarlierRecords } from '../../changes/read-result.js'
import type { SchemaSource } from '../../changes/schemas/schema-source.js'
import type { RecordRun } from '../../core/records.js'
import type { OffsetSpan } from '../../core/source.js'
import { OrderedScan, type ScanSpan, startsOf } from './ordered-scan.js'
import { TimeOrder } from './time-order.js'

const FIRST_STEP = 16
/** Changes this much older than an event came before it, whatever their positions say. */
const SURELY_OLDER_MICROS = 3600e6

/** Reads again what a table has taken, so that nothing need be remembered of each key or event. */
export class LookBack {
  readonly #events: EventReader
  readonly #schemas: SchemaSource | undefined
  readonly #scan: ScanSpan
  readonly #event = new LogEvent()

  constructor(events: EventReader, schemas: SchemaSource | undefined, scan: ScanSpan) {
    this.#events = events
    this.#schemas = schemas
    this.#scan = scan
  }

  /** From just before the place to which Debezium went back. `taken` is all that the table has taken and the topic still holds. */
  async seenSince(need: NeedsEarlierRecords, taken: readonly OffsetSpan[]): Promise<SeenEvents> {
    const spans: OffsetSpan[] = []
    for (const span of taken) spans.push({ ...span, from: await this.#startOf(need, span) })
    const seen = new SeenEvents(newPosition(need.position), need.timeMicros)
    await this.#eachEvent(spans, (event) => event.log === need.log && seen.add(event))
    return seen
  }

  async overtaking(sinceMs: number, spans: readonly OffsetSpan[]): Promise<OvertakingChanges> {
    const changes = new OvertakingChanges(sinceMs)
    await this.#eachEvent(spans, (event, timestampMs) => changes.add(event, timestampMs))
    return changes
  }

  async #eachEvent(spans: readonly OffsetSpan[], visit: (event: LogEvent, timestampMs: number) => void): Promise<void> {
    const order = new TimeOrder(startsOf(spans), this.#events)
    const scan = new OrderedScan(order, spans, this.#scan)
    const visitAll = (): void => {
      for (let queue; (queue = order.next()); queue.shift())
        if (this.#read(queue.run!, queue.index)) visit(this.#event, queue.run!.timestampsMs[queue.index]!)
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

  #hasOlder(run: RecordRun, need: NeedsEarlierRecords): boolean {
    const [event, { message }, position] = [this.#event, this.#events, newPosition(need.position)]
    for (let index = 0; index < run.count; index++) {
      const isOfLog = this.#read(run, index) && event.log === need.log
      const olderMicros = need.timeMicros - message.source.timeMicros
      if (olderMicros > SURELY_OLDER_MICROS || (message.op === SNAPSHOT && olderMicros > 0)) return true
      // One that was sent after the furthest event is itself a repeat.
      if (isOfLog && olderMicros >= 0 && event.sentMs <= need.sentMs && comparePositions(event.position, position) < 0)
        return true
    }
    return false
  }

  #read(run: RecordRun, index: number): boolean {
    return this.#event.read(this.#events.read(run, index), run, index)
  }
}
