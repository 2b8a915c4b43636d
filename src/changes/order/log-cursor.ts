import type { LogEvent } from './log-event.js'
import { comparePositions, copyPosition, type LogPosition, newPosition } from './log-position.js'

/** Debezium takes longer than this to start again. */
export const RESTART_MS = 1000

interface Point {
  position: LogPosition
  timeMicros: number
}

/** The furthest position of a log, or of a partition's events. */
interface Head extends Point {
  /** When the latest event at this position was sent and stamped, and by which run, if that was read. */
  sentMs: number
  timestampMs: number
  run: number
  /** The `mark` of the first event at this position, and of the latest. */
  firstMark: number
  lastMark: number
}

type Stored<T> = Omit<T, 'position'> & { position: number[] }

export interface StoredCursor {
  head: Stored<Head>
  former?: Stored<Point>
  paused?: Stored<Head>
  trailing?: Stored<Head>
  /** By partition, the first `mark` at its furthest position, and then that position. */
  partitions?: Record<string, number[]>
  isRetracing?: true
  earliestMicros: number
  leastLagMs: number
  sendingMs?: [least: number, most: number]
}

const store = <T extends Point>(point: T): Stored<T> => ({ ...point, position: [...point.position] })

const restore = <T extends Point>(point: Stored<T>): T => ({ ...point, position: newPosition(point.position) }) as T

const newHead = (): Head => ({
  position: newPosition(),
  timeMicros: 0,
  sentMs: 0,
  timestampMs: 0,
  run: 0,
  firstMark: 0,
  lastMark: 0,
})

const isWithin = (event: Point, bound: Point | undefined): boolean =>
  bound !== undefined && event.timeMicros <= bound.timeMicros && comparePositions(event.position, bound.position) <= 0

const isAtHead = ({ mark }: LogEvent, head: Head): boolean => mark === head.firstMark || mark === head.lastMark

/**
 * Bounds the events of one database's log that a table has taken: each is at or before `head` or `former`, both in
 * position and in time. A repeat shares those with its original, so it is within the bounds, in whatever order the
 * partitions brought them. That only raises a suspicion, and costs a few comparisons for each event.
 */
export class LogCursor {
  /** An event that may be a repeat has come, and none beyond the bounds since. */
  isRetracing = false
  /** The source time of the oldest event. */
  earliestMicros = Infinity
  /** No event had a Kafka timestamp sooner than this after its source time, whatever the two clocks' difference. */
  leastLagMs = Infinity
  /** How soon and how long after their source times Debezium has sent events. */
  #leastSendingMs = Infinity
  #mostSendingMs = -Infinity
  #head: Head | undefined
  /** How far the log came before its positions fell and its times went on, as after a failover. */
  #former: Point | undefined
  /** How far it came before the last pause that was long enough for a restart, and by when that began at the latest. */
  #paused: Head | undefined
  /** Of the events that came behind the head, the furthest with their latest timestamp. */
  #trailing: Head | undefined
  #partitions: (LogPosition | undefined)[] = []
  /** By partition, the `mark` of the first event at that position. */
  #marks: number[] = []
  /** How the event last asked about compares with the head; above 0 if it is not within it. */
  #order = 1

  constructor(stored?: StoredCursor) {
    if (!stored) return
    this.#head = restore(stored.head)
    this.#former = stored.former && restore(stored.former)
    this.#paused = stored.paused && restore(stored.paused)
    this.#trailing = stored.trailing && restore(stored.trailing)
    for (const [partition, [mark, ...position]] of Object.entries(stored.partitions ?? {})) {
      this.#partitions[Number(partition)] = newPosition(position)
      this.#marks[Number(partition)] = mark!
    }
    this.isRetracing = stored.isRetracing ?? false
    this.earliestMicros = stored.earliestMicros
    this.leastLagMs = stored.leastLagMs
    this.#leastSendingMs = stored.sendingMs?.[0] ?? Number.MIN_SAFE_INTEGER
    this.#mostSendingMs = stored.sendingMs?.[1] ?? 0
  }

  /** When the furthest event was sent. */
  get furthestSentMs(): number {
    return this.#head?.sentMs ?? Infinity
  }

  /** Whether the table may have taken this event before. */
  isBehind(event: LogEvent): boolean {
    const head = this.#head
    this.#order = !head || event.timeMicros > head.timeMicros ? 1 : comparePositions(event.position, head.position)
    if (isWithin(event, this.#former)) return true
    if (this.#order > 0) return false
    return this.#order === 0 ? !this.#continues(head!, event) : !this.#merelyTrails(head!, event)
  }

  /** After `isBehind`: whether an event from further on has been taken with the same timestamp. */
  isOvertaken({ position, timestampMs }: LogEvent, isBehind: boolean): boolean {
    if (this.#order >= 0 && !isBehind) return false
    if (this.#order < 0 && timestampMs === this.#head!.timestampMs) return true
    return timestampMs === this.#trailing?.timestampMs && comparePositions(position, this.#trailing.position) < 0
  }

  /** After `isBehind`, with what that gave. */
  advance(event: LogEvent, isBehind: boolean): void {
    const { position, timeMicros, timestampMs, sentMs } = event
    const timeMs = timeMicros / 1000
    if (timestampMs - timeMs < this.leastLagMs) this.leastLagMs = timestampMs - timeMs
    if (sentMs - timeMs < this.#leastSendingMs) this.#leastSendingMs = sentMs - timeMs
    if (sentMs - timeMs > this.#mostSendingMs) this.#mostSendingMs = sentMs - timeMs
    if (timeMicros < this.earliestMicros) this.earliestMicros = timeMicros
    if (isBehind) this.isRetracing = true
    if (isBehind || this.#order < 0) return this.#trail(event)
    this.isRetracing = false
    const head = (this.#head ??= newHead())
    const order = comparePositions(position, head.position)
    if (sentMs >= head.sentMs + RESTART_MS) this.#keepAsPaused(head, sentMs)
    if (order < 0) this.#keepAsFormer(head)
    if (timeMicros > head.timeMicros) head.timeMicros = timeMicros
    head.sentMs = sentMs
    head.timestampMs = timestampMs
    head.run = order === 0 || event.mayHaveTwin ? event.run : 0
    head.lastMark = event.mark
    this.#reach(event)
    if (order === 0) return
    copyPosition(position, head.position)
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
    this.#head = this.#former = this.#paused = undefined
    this.#partitions = []
  }

  stored(): StoredCursor | undefined {
    if (!this.#head) return undefined
    const { earliestMicros, leastLagMs } = this
    return {
      head: store(this.#head),
      ...(this.#former && { former: store(this.#former) }),
      ...(this.#paused && { paused: store(this.#paused) }),
      ...(this.#trailing && { trailing: store(this.#trailing) }),
      partitions: Object.fromEntries(
        this.#partitions.flatMap((each, partition) =>
          each ? [[partition, [this.#marks[partition] ?? 0, ...each]]] : [],
        ),
      ),
      ...(this.isRetracing && { isRetracing: true }),
      earliestMicros,
      leastLagMs,
      sendingMs: [this.#leastSendingMs, this.#mostSendingMs],
    }
  }

  /** For an event at the head's position: whether it is one more of a bulk insert, say, with no restart before it. */
  #continues(head: Head, event: LogEvent): boolean {
    if (this.isRetracing || (isAtHead(event, head) && (!event.mayHaveTwin || event.sharing === 'none'))) return false
    const run = head.run && event.run
    return run ? run === head.run : Math.abs(event.sentMs - head.sentMs) < RESTART_MS
  }

  /**
   * For an event before the head: whether only the partitions' timestamps are out of step. It is new to its partition,
   * and no restart can lie between it and a copy in another: all were sent about as promptly, or it is from after the last pause.
   */
  #merelyTrails(head: Head, event: LogEvent): boolean {
    const own = this.#partitions[event.partition]
    if (this.isRetracing || event.sentMs > head.sentMs) return false
    // Only the rows of a bulk insert, a key change's halves and the like share a position.
    const order = own ? comparePositions(event.position, own) : 1
    if (order < 0 || (order === 0 && !event.mayHaveTwin && event.mark === this.#marks[event.partition])) return false
    const sendingMs = event.sentMs - event.timeMicros / 1000
    if (sendingMs < this.#leastSendingMs + RESTART_MS && sendingMs > this.#mostSendingMs - RESTART_MS) return true
    const paused = this.#paused
    return !paused || (event.sentMs > paused.sentMs && comparePositions(event.position, paused.position) > 0)
  }

  #reach({ position, partition, mark }: LogEvent): void {
    const own = (this.#partitions[partition] ??= newPosition())
    if (comparePositions(position, own) <= 0) return
    copyPosition(position, own)
    this.#marks[partition] = mark
  }

  #trail(event: LogEvent): void {
    const { position, timestampMs, sentMs } = event
    const paused = this.#paused
    const trailing = (this.#trailing ??= newHead())
    if (this.#order <= 0) this.#reach(event)
    // It was sent before the pause, and has only come after it.
    if (paused && sentMs <= paused.sentMs && comparePositions(position, paused.position) > 0)
      copyPosition(position, paused.position)
    if (timestampMs < trailing.timestampMs) return
    if (timestampMs > trailing.timestampMs || comparePositions(position, trailing.position) > 0)
      copyPosition(position, trailing.position)
    trailing.timestampMs = timestampMs
  }

  #keepAsPaused(head: Head, sentMs: number): void {
    const paused = (this.#paused ??= newHead())
    copyPosition(head.position, paused.position)
    paused.sentMs = sentMs - RESTART_MS
  }

  #keepAsFormer(head: Head): void {
    this.#partitions = []
    this.#paused?.position.fill(0)
    const former = (this.#former ??= { position: newPosition(), timeMicros: 0 })
    if (comparePositions(head.position, former.position) > 0) copyPosition(head.position, former.position)
    former.timeMicros = head.timeMicros
  }
}
