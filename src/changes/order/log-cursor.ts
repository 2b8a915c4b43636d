import type { LogEvent } from './log-event.js'
import { comparePositions, copyPosition, type LogPosition, newPosition } from './log-position.js'

/** Debezium takes longer than this to start again. */
export const RESTART_MS = 1000

interface Point {
  position: LogPosition
  timeMicros: number
  sentMs: number
  run: number
}

/** The first event at a partition's latest position. */
interface PartitionPoint {
  position: LogPosition
  op: number
  keyHash: number
}

type Stored<T> = Omit<T, 'position'> & { position: number[] }

export interface StoredCursor {
  head: Stored<Point>
  end?: Stored<Point>
  latestMicros: number
  partitions: Record<string, Stored<PartitionPoint>>
}

const store = <T extends { position: LogPosition }>(point: T): Stored<T> => ({
  ...point,
  position: [...point.position],
})

const pointOf = ({ position, timeMicros, sentMs, run }: Point | Stored<Point>): Point => ({
  position: newPosition(position),
  timeMicros,
  sentMs,
  run,
})

/**
 * Follows Debezium through one database's log, and notices when it goes back. That only raises the suspicion of a
 * repeat, and costs a few comparisons for each event.
 */
export class LogCursor {
  /** Rises each time that the stream goes back. */
  pass = 0
  /** The furthest event of this pass. */
  #head: Point | undefined
  /** While it retraces: how far the earlier passes came. */
  #end: Point | undefined
  #latestMicros = -Infinity
  #partitions: (PartitionPoint | undefined)[] = []

  constructor(stored?: StoredCursor) {
    if (!stored) return
    this.#head = pointOf(stored.head)
    this.#end = stored.end && pointOf(stored.end)
    this.#latestMicros = stored.latestMicros
    for (const [partition, { position, op, keyHash }] of Object.entries(stored.partitions))
      this.#partitions[Number(partition)] = { position: newPosition(position), op, keyHash }
  }

  get isRetracing(): boolean {
    return this.#end !== undefined
  }

  /** When the furthest event of any pass was sent. */
  get furthestSentMs(): number | undefined {
    return (this.#end ?? this.#head)?.sentMs
  }

  /** Whether the event lies where an earlier pass has been. After a failover, positions are lower but times are later. */
  isBehind(event: LogEvent): boolean {
    const end = this.#end
    if (!end) return this.goesBack(event)
    return event.timeMicros <= this.#latestMicros && comparePositions(event.position, end.position) <= 0
  }

  /** Whether the event starts a new pass. One that merely comes late from another partition was not sent later. */
  goesBack(event: LogEvent): boolean {
    const head = this.#head
    if (!head || event.timeMicros > this.#latestMicros) return false
    const order = comparePositions(event.position, head.position)
    if (order > 0) return false
    if (event.run && head.run && event.run !== head.run) return true
    // Within one transaction, twins and positions that fall are nothing unusual.
    if (event.mayHaveTwin && event.timeMicros === head.timeMicros && event.sentMs < head.sentMs + RESTART_MS)
      return false
    if (order < 0 && event.sentMs > head.sentMs) return true
    const own = this.#partitions[event.partition]
    const ownOrder = own ? comparePositions(event.position, own.position) : 1
    if (ownOrder !== 0) return ownOrder < 0
    return event.op === own!.op && event.keyHash === own!.keyHash && (event.keyHash !== 0 || event.sharing === 'none')
  }

  advance(event: LogEvent): void {
    const head = (this.#head ??= pointOf(event))
    const order = comparePositions(event.position, head.position)
    const goesBack = order <= 0 && this.goesBack(event)
    if (this.#end && !this.isBehind(event)) this.#end = undefined
    const startsPass = goesBack || (order < 0 && event.timeMicros > this.#latestMicros)
    if (goesBack) this.#end ??= pointOf(head)
    if (startsPass) {
      this.pass++
      this.#partitions = []
    }
    if (startsPass || order >= 0) {
      copyPosition(event.position, head.position)
      head.timeMicros = event.timeMicros
      head.sentMs = event.sentMs
      head.run = event.run
    }
    if (event.timeMicros > this.#latestMicros) this.#latestMicros = event.timeMicros
    const own = this.#partitions[event.partition]
    if (!own)
      this.#partitions[event.partition] = {
        position: newPosition(event.position),
        op: event.op,
        keyHash: event.keyHash,
      }
    else if (comparePositions(event.position, own.position) !== 0) {
      copyPosition(event.position, own.position)
      own.op = event.op
      own.keyHash = event.keyHash
    }
  }

  /** All that follows counts as new. */
  stopRetracing(): void {
    this.#end = undefined
    this.#latestMicros = this.#head!.timeMicros
  }

  stored(): StoredCursor | undefined {
    if (!this.#head) return undefined
    const partitions = this.#partitions.flatMap((point, partition) => (point ? [[partition, store(point)]] : []))
    return {
      head: store(this.#head),
      ...(this.#end && { end: store(this.#end) }),
      latestMicros: this.#latestMicros,
      partitions: Object.fromEntries(partitions),
    }
  }
}
