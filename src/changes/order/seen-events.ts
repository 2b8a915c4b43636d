import { TRUNCATE } from '../ops.js'
import { RESTART_MS } from './log-cursor.js'
import type { LogEvent } from './log-event.js'
import { comparePositions, type LogPosition, newPosition } from './log-position.js'

/** About 30 MiB. A longer retrace looks back again for the rest. */
const MAX_EVENTS = 150_000
/** Room for those that lie among the ones that filled it. */
const SPARE_EVENTS = 50_000

/** The equal events that one run of Debezium sent, as the last of them left it. */
interface Twins {
  count: number
  run: number
  sentMs: number
  /** See `SeenEvents`. */
  stretch: number
  partition: number
  visit: number
  /** Those of other runs. */
  next: Twins | undefined
}

/** Where a partition's events are in the log. `visit` rises when they move on to another transaction. */
interface Visit {
  position: LogPosition
  timeMicros: number
  visit: number
}

const isSame = (a: LogPosition, b: LogPosition): boolean => comparePositions(a, b) === 0

/**
 * The events of one log that a topic has held from some time on, in whatever order they are added. Equal events are
 * counted for each run of Debezium, since three equal rows that come again are repeats, and a fourth is not.
 */
export class SeenEvents {
  /** Records stamped up to this time may be missing: the table took them, and the topic has since lost them. */
  goneUntilMs = -Infinity
  readonly #fromMicros: number
  readonly #from: LogPosition | undefined
  /** The least position that it had no room for. */
  #until: LogPosition | undefined
  /** By fingerprint. True for an event that cannot have a twin. */
  readonly #events = new Map<number, Twins | true>()
  /** By a key's fingerprint or, for a truncate, by its table's name: the position of its furthest change. */
  readonly #furthest = new Map<number | string, LogPosition>()
  readonly #visits: (Visit | undefined)[] = []
  /** Rises whenever the latest event is at another position than the one before it. */
  #stretch = 0
  #latest = { position: newPosition(), sentMs: -Infinity }

  constructor(fromMicros: number, from: LogPosition | undefined) {
    this.#fromMicros = fromMicros
    this.#from = from
  }

  get isFull(): boolean {
    return this.#until !== undefined
  }

  covers({ position, timeMicros }: LogEvent): boolean {
    const order = this.#from ? comparePositions(position, this.#from) : 1
    if (timeMicros < this.#fromMicros || order < 0) return false
    return order === 0 || !this.#until || comparePositions(position, this.#until) < 0
  }

  has(event: LogEvent): boolean {
    const found = this.#events.get(event.fingerprint())
    if (found === undefined || found === true) return found === true
    const own = this.#twinsOf(event, found)
    for (let each: Twins | undefined = found; each; each = each.next) if (each.count > (own?.count ?? 0)) return true
    return false
  }

  /** Whether it has a change of this key, or a truncate of this table, from further on in the log. */
  hasChangeAfter(subject: number | string, position: LogPosition): boolean {
    const furthest = this.#furthest.get(subject)
    return furthest !== undefined && comparePositions(furthest, position) > 0
  }

  add(event: LogEvent): void {
    if (this.covers(event)) this.#count(event)
    const { position, timeMicros, sentMs, partition } = event
    if (sentMs >= this.#latest.sentMs) {
      if (!isSame(position, this.#latest.position)) this.#stretch++
      this.#latest.position.set(position)
      this.#latest.sentMs = sentMs
    }
    const visit = this.#visitOf(event)
    const own = (this.#visits[partition] ??= { position: newPosition(), timeMicros, visit })
    own.position.set(position)
    own.timeMicros = timeMicros
    own.visit = visit
  }

  #count(event: LogEvent): void {
    const [fingerprint, { position, run, sentMs, partition }] = [event.fingerprint(), event]
    const found = this.#events.get(fingerprint)
    if (!found && this.#events.size >= MAX_EVENTS + (this.#until ? SPARE_EVENTS : 0)) {
      this.#until = newPosition(position)
      return
    }
    const subject = event.op === TRUNCATE ? event.table : event.keyFingerprint()
    if (!found && !this.hasChangeAfter(subject, position)) this.#furthest.set(subject, position.slice())
    if (!event.mayHaveTwin || found === true) return void this.#events.set(fingerprint, true)
    const own = found && this.#twinsOf(event, found)
    const [stretch, visit] = [this.#stretchOf(event), this.#visitOf(event)]
    if (own) Object.assign(own, { count: own.count + 1, sentMs, stretch, partition, visit })
    else this.#events.set(fingerprint, { count: 1, run, sentMs, stretch, partition, visit, next: found })
  }

  /** Those that were sent together with the event. Twins follow each other, with nothing else between them. */
  #twinsOf(event: LogEvent, first: Twins): Twins | undefined {
    const { run, sentMs, partition } = event
    for (let each: Twins | undefined = first; each; each = each.next) {
      if (each.partition === partition && each.visit !== this.#visitOf(event)) continue
      const isClose = Math.abs(sentMs - each.sentMs) < RESTART_MS
      const goesOn = sentMs >= this.#latest.sentMs && each.stretch === this.#stretchOf(event)
      if (run && each.run ? run === each.run : isClose || goesOn) return each
    }
    return undefined
  }

  /** One that comes late is in no stretch. */
  #stretchOf({ position, sentMs }: LogEvent): number {
    if (sentMs < this.#latest.sentMs) return -1
    return this.#stretch + Number(!isSame(position, this.#latest.position))
  }

  #visitOf({ position, timeMicros, partition }: LogEvent): number {
    const own = this.#visits[partition]
    if (!own) return 0
    return own.visit + Number(timeMicros ? timeMicros !== own.timeMicros : !isSame(position, own.position))
  }
}
