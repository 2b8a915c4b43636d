import { TRUNCATE } from '../ops.js'
import type { LogEvent } from './log-event.js'
import { comparePositions, type LogPosition, newPosition } from './log-position.js'

const MAX_KEYS = 100_000

interface LastChange {
  timestampMs: number
  timeMicros: number
  position: LogPosition
}

/** The changes that a table took while an earlier one was still on its way to another partition. */
export class OvertakingChanges {
  /** It has those that Kafka stamped after this. */
  readonly sinceMs: number
  /** By a key's fingerprint or, for a truncate, by its table's name. */
  readonly #last = new Map<number | string, LastChange>()

  constructor(sinceMs: number) {
    this.sinceMs = sinceMs
  }

  add(event: LogEvent, timestampMs: number): void {
    const subject = event.op === TRUNCATE ? event.table : event.keyFingerprint()
    if (this.#last.size < MAX_KEYS || this.#last.has(subject) || event.op === TRUNCATE)
      this.#last.set(subject, { timestampMs, timeMicros: event.timeMicros, position: newPosition(event.position) })
  }

  /** Whether its key has changed again, or its table was truncated. The repeat of an older change does not count. */
  overtake(event: LogEvent, timestampMs: number): boolean {
    return [event.table, ...(event.keyHash ? [event.keyFingerprint()] : [])].some((subject) => {
      const last = this.#last.get(subject)
      if (!last || last.timestampMs <= timestampMs) return false
      return last.timeMicros > event.timeMicros || comparePositions(last.position, event.position) > 0
    })
  }
}
