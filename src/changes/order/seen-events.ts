import { LogCursor } from './log-cursor.js'
import type { LogEvent } from './log-event.js'
import { comparePositions, type LogPosition, newPosition } from './log-position.js'

/** About 20 MiB. A longer retrace looks back again for the rest. */
const MAX_EVENTS = 250_000
/** Three counts share one number. */
const COUNT = 2 ** 17

/**
 * The events that a topic has held from one position of a log on. Equal events are counted for each pass, since three
 * equal rows that come again are repeats, and a fourth is not.
 */
export class SeenEvents {
  readonly cursor = new LogCursor()
  readonly #from: LogPosition
  readonly #fromMicros: number
  /** The position at which it became full. */
  #until: LogPosition | undefined
  /** By fingerprint: the last pass that had it, how often that did, and the most times that an earlier one did. */
  readonly #counts = new Map<number, number>()

  constructor(from: LogPosition, fromMicros: number) {
    this.#from = from
    this.#fromMicros = fromMicros
  }

  covers({ position }: LogEvent): boolean {
    const order = comparePositions(position, this.#from)
    return order === 0 || (order > 0 && (!this.#until || comparePositions(position, this.#until) < 0))
  }

  has(event: LogEvent): boolean {
    const [now, earlier] = this.#countsOf(event.fingerprint(), this.cursor.pass + Number(this.cursor.goesBack(event)))
    return event.mayHaveTwin ? now < earlier : now + earlier > 0
  }

  add(event: LogEvent): void {
    this.cursor.advance(event)
    if (event.timeMicros < this.#fromMicros && comparePositions(event.position, this.#from) < 0) return
    const [fingerprint, { pass }] = [event.fingerprint(), this.cursor]
    if (this.#counts.size >= MAX_EVENTS && !this.#counts.has(fingerprint)) {
      this.#until ??= newPosition(event.position)
      return
    }
    const [now, earlier] = this.#countsOf(fingerprint, pass)
    this.#counts.set(fingerprint, ((pass % COUNT) * COUNT + Math.min(now + 1, COUNT - 1)) * COUNT + earlier)
  }

  #countsOf(fingerprint: number, pass: number): [now: number, earlier: number] {
    const counts = this.#counts.get(fingerprint) ?? 0
    const [now, earlier] = [Math.floor(counts / COUNT) % COUNT, counts % COUNT]
    return Math.floor(counts / COUNT ** 2) === pass % COUNT ? [now, earlier] : [0, Math.max(now, earlier)]
  }
}
