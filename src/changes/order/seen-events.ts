import { TRUNCATE } from '../ops.js'
import { RESTART_MS } from './log-cursor.js'
import type { LogEvent } from './log-event.js'
import { comparePositions, type LogPosition, newPosition } from './log-position.js'

/** About 30 MiB. A longer retrace looks back again for the rest. */
const MAX_EVENTS = 150_000
/** Room for those that lie among the ones that filled it. */
const SPARE_EVENTS = 50_000
/** A pause this long between two rows of one bulk insert is more likely a restart. */
const DOUBTFUL_PAUSE_MS = 5000

/** The equal events that one run of Debezium sent, as the last of them left it. */
interface Twins {
  count: number
  run: number
  /** Kafka's timestamp of the first copy, of any run. */
  firstMs: number
  sentMs: number
  /** See `SeenEvents`. */
  stretch: number
  partition: number
  visit: number
  /** Only a pause parts them from `next`, so they may be more rows of the same insert. */
  mayGoOn: boolean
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
  /** When the latest repeat was sent, and the first timestamp among the originals of those that came with it. */
  lastRetrace = { sentMs: -Infinity, sinceMs: 0 }
  readonly #fromMicros: number
  readonly #from: LogPosition | undefined
  /** The least position that it had no room for. */
  #until: LogPosition | undefined
  /** By fingerprint. For an event that cannot have a twin, just its first timestamp. */
  readonly #events = new Map<number, Twins | number>()
  /** By a key's fingerprint or, for a truncate, by its table's name: the position of its furthest change. */
  readonly #furthest = new Map<number | string, LogPosition>()
  /** Of flattened events: by a key's fingerprint, that of its last event. */
  readonly #last = new Map<number, number>()
  /** The events that a tombstone followed, or its key's fingerprint where it followed none. */
  readonly #deleted = new Set<number>()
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
    if (typeof found !== 'object') return found !== undefined
    const own = this.#twinsOf(event, found)
    for (let each: Twins | undefined = found; each; each = each.next) if (each.count > (own?.count ?? 0)) return true
    return false
  }

  /** For an event that it has: when Kafka stamped the original. */
  firstMsOf(event: LogEvent): number {
    const found = this.#events.get(event.fingerprint())!
    return typeof found === 'object' ? found.firstMs : found
  }

  /** For an event that it has: whether no run's id or other event says that Debezium has started again. */
  mayGoOn(event: LogEvent): boolean {
    const first = this.#events.get(event.fingerprint())!
    return typeof first === 'object' && (this.#twinsOf(event, first)?.mayGoOn ?? this.#follows(event, first))
  }

  /** Whether a tombstone has followed the key's last event before. */
  hasTombstone(key: number): boolean {
    return !this.isFull && this.#deleted.has(this.#last.get(key) ?? key)
  }

  addTombstone(key: number): void {
    if (this.#deleted.size < MAX_EVENTS) this.#deleted.add(this.#last.get(key) ?? key)
  }

  /** Whether it has a change of this key, or a truncate of this table, from further on in the log. */
  hasChangeAfter(subject: number | string, position: LogPosition): boolean {
    const furthest = this.#furthest.get(subject)
    return furthest !== undefined && comparePositions(furthest, position) > 0
  }

  add(event: LogEvent): void {
    if (this.covers(event)) this.#count(event)
    if (event.isFlat && !this.isFull) this.#last.set(event.keyFingerprint(), event.fingerprint())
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
    const isNew = found === undefined
    if (isNew && this.#events.size >= MAX_EVENTS + (this.#until ? SPARE_EVENTS : 0)) {
      this.#until = newPosition(position)
      return
    }
    const subject = event.op === TRUNCATE ? event.table : event.keyFingerprint()
    if (isNew && !this.hasChangeAfter(subject, position)) this.#furthest.set(subject, position.slice())
    if (!isNew) this.#noteRepeat(event)
    if (typeof found === 'number') return
    if (!event.mayHaveTwin) return void this.#events.set(fingerprint, event.timestampMs)
    const own = found && this.#twinsOf(event, found)
    const [stretch, visit] = [this.#stretchOf(event), this.#visitOf(event)]
    if (own) return void Object.assign(own, { count: own.count + 1, sentMs, stretch, partition, visit })
    const mayGoOn = found !== undefined && this.#follows(event, found)
    const firstMs = found?.firstMs ?? event.timestampMs
    this.#events.set(fingerprint, { count: 1, run, firstMs, sentMs, stretch, partition, visit, mayGoOn, next: found })
  }

  #noteRepeat(event: LogEvent): void {
    const [{ sentMs, timestampMs }, firstMs, last] = [event, this.firstMsOf(event), this.lastRetrace]
    if (timestampMs < firstMs + RESTART_MS || sentMs < last.sentMs) return
    this.lastRetrace = {
      sentMs,
      sinceMs: sentMs < last.sentMs + RESTART_MS ? Math.min(last.sinceMs, firstMs) : firstMs,
    }
  }

  /** Whether nothing but time lies between the twins and the event. */
  #follows(event: LogEvent, { run, stretch }: Twins): boolean {
    return !(run && event.run) && event.sentMs >= this.#latest.sentMs && stretch === this.#stretchOf(event)
  }

  /** Those that were sent together with the event. Twins follow each other, with nothing else between them. */
  #twinsOf(event: LogEvent, first: Twins): Twins | undefined {
    const { run, sentMs, partition } = event
    for (let each: Twins | undefined = first; each; each = each.next) {
      if (each.partition === partition && each.visit !== this.#visitOf(event)) continue
      const isClose = Math.abs(sentMs - each.sentMs) < RESTART_MS
      const goesOn = sentMs < each.sentMs + DOUBTFUL_PAUSE_MS && this.#follows(event, each)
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
