import type { LogEvent } from './log-event.js'
import { comparePositions, copyPosition, type LogPosition, newPosition } from './log-position.js'

/** Debezium takes longer than this to start again. */
export const RESTART_MS = 1000

interface Point {
  position: LogPosition
  timeMicros: number
}

interface Head extends Point {
  /** When the latest event at this position was sent, and by which run, if that was read. */
  sentMs: number
  run: number
  /** The `mark` of the first event at this position, and of the latest. */
  firstMark: number
  lastMark: number
}

type Stored<T> = Omit<T, 'position'> & { position: number[] }

export interface StoredCursor {
  head: Stored<Head>
  former?: Stored<Point>
  isRetracing?: true
  earliestMicros: number
  leastLagMs: number
}

const store = <T extends Point>(point: T): Stored<T> => ({ ...point, position: [...point.position] })

const restore = <T extends Point>(point: Stored<T>): T => ({ ...point, position: newPosition(point.position) }) as T

const isWithin = (event: Point, bound: Point | undefined): boolean =>
  bound !== undefined && event.timeMicros <= bound.timeMicros && comparePositions(event.position, bound.position) <= 0

const isAtHead = ({ mark }: LogEvent, head: Head): boolean => mark === head.firstMark || mark === head.lastMark

/**
 * Bounds the events of one database's log that a table has taken: each is at or before `head` or `former`, both in
 * position and in time. A repeat shares those with its original, so it is within the bounds, in whatever order the
 * partitions brought them. That only raises a suspicion, and costs a few comparisons for each event.
 */
export class LogCursor {
  /** An event within the bounds has come, and none beyond them since. */
  isRetracing = false
  /** The source time of the oldest event. */
  earliestMicros = Infinity
  /** No event had a Kafka timestamp sooner than this after its source time, whatever the two clocks' difference. */
  leastLagMs = Infinity
  #head: Head | undefined
  /** How far the log came before its positions fell and its times went on, as after a failover. */
  #former: Point | undefined

  constructor(stored?: StoredCursor) {
    if (!stored) return
    this.#head = restore(stored.head)
    this.#former = stored.former && restore(stored.former)
    this.isRetracing = stored.isRetracing ?? false
    this.earliestMicros = stored.earliestMicros
    this.leastLagMs = stored.leastLagMs
  }

  /** When the furthest event was sent. */
  get furthestSentMs(): number {
    return this.#head?.sentMs ?? Infinity
  }

  /** Whether the table may have taken this event before. */
  isBehind(event: LogEvent): boolean {
    const head = this.#head
    if (isWithin(event, this.#former)) return true
    if (!head || event.timeMicros > head.timeMicros) return false
    const order = comparePositions(event.position, head.position)
    return order < 0 || (order === 0 && !this.#continues(head, event))
  }

  /** `isBehind` as that method gave it. */
  advance(event: LogEvent, isBehind: boolean): void {
    const lagMs = event.timestampMs - event.timeMicros / 1000
    if (lagMs < this.leastLagMs) this.leastLagMs = lagMs
    if (event.timeMicros < this.earliestMicros) this.earliestMicros = event.timeMicros
    if ((this.isRetracing = isBehind)) return
    const head = (this.#head ??= {
      position: newPosition(),
      timeMicros: 0,
      sentMs: 0,
      run: 0,
      firstMark: 0,
      lastMark: 0,
    })
    const order = comparePositions(event.position, head.position)
    if (order < 0) this.#keepAsFormer(head)
    if (event.timeMicros > head.timeMicros) head.timeMicros = event.timeMicros
    head.sentMs = event.sentMs
    head.run = order === 0 || event.mayHaveTwin ? event.run : 0
    head.lastMark = event.mark
    if (order === 0) return
    copyPosition(event.position, head.position)
    head.firstMark = event.mark
  }

  /** True only if the table has taken this event or one further on, in the log as it is now. */
  hasPassed(event: LogEvent): boolean {
    const head = this.#head
    if (!head || !isWithin(event, head)) return false
    return comparePositions(event.position, head.position) < 0 || (!event.mayHaveTwin && isAtHead(event, head))
  }

  /** The log has started anew below the bounds. */
  forget(): void {
    this.#head = this.#former = undefined
  }

  stored(): StoredCursor | undefined {
    if (!this.#head) return undefined
    const { earliestMicros, leastLagMs } = this
    return {
      head: store(this.#head),
      ...(this.#former && { former: store(this.#former) }),
      ...(this.isRetracing && { isRetracing: true }),
      earliestMicros,
      leastLagMs,
    }
  }

  /** For an event at the head's position: whether it is one more of a bulk insert, say, with no restart before it. */
  #continues(head: Head, event: LogEvent): boolean {
    if (this.isRetracing || (isAtHead(event, head) && (!event.mayHaveTwin || event.sharing === 'none'))) return false
    const run = head.run && event.run
    return run ? run === head.run : Math.abs(event.sentMs - head.sentMs) < RESTART_MS
  }

  #keepAsFormer(head: Head): void {
    const former = (this.#former ??= { position: newPosition(), timeMicros: 0 })
    if (comparePositions(head.position, former.position) > 0) copyPosition(head.position, former.position)
    former.timeMicros = head.timeMicros
  }
}
