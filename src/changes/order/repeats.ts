import { TRUNCATE } from '../ops.js'
import type { NeedsEarlierRecords } from '../read-result.js'
import { LogCursor, RESTART_MS, type StoredCursor } from './log-cursor.js'
import type { LogEvent } from './log-event.js'
import type { SeenEvents } from './seen-events.js'

/** Of one topic. The one that has been quiet longest is forgotten. */
const MAX_LOGS = 64
const MAX_REWOUND_KEYS = { held: 100_000, stored: 200 }
/** So many events after a retrace, a stream that often seems to go back still needs no second look. */
const REMEMBERED_AFTER = 100_000

export type StoredRepeats = [log: string, cursor: StoredCursor & { rewound?: number[] }][]

interface Log {
  cursor: LogCursor
  /** Nothing is known of what came before the first event. */
  isUnknown: boolean
  seen?: SeenEvents
  eventsSinceRetrace: number
  /** The hashes of keys that took a change which the earlier pass had lost. Their later changes must follow it again. */
  rewound: Set<number>
}

/**
 * Tells Debezium's repeats from new changes. A position does not prove a repeat: a crash can lose an event on its way to
 * one partition, and deliver a later one to another. So when a stream goes back, the topic itself is asked what it held.
 */
export class Repeats {
  readonly #logs = new Map<string, Log>()
  readonly #startsUnknown: boolean
  #lastName: string | undefined
  #last: Log | undefined

  /** `followsRecords` if reading starts after records that the table has taken. */
  constructor(stored: StoredRepeats | undefined, followsRecords: boolean) {
    this.#startsUnknown = followsRecords && !stored
    for (const [name, cursor] of stored ?? [])
      this.#logs.set(name, {
        cursor: new LogCursor(cursor),
        isUnknown: false,
        eventsSinceRetrace: 0,
        rewound: new Set(cursor.rewound),
      })
  }

  /** Changes nothing, so that a record can be read again. One that is late may belong to a retrace that is over. */
  isRepeat(event: LogEvent, isLate: boolean): boolean | NeedsEarlierRecords {
    const log = this.#logOf(event.log)
    if (!isLate && !log.isUnknown && !log.cursor.isBehind(event)) return false
    if (!log.seen?.covers(event)) {
      const { position, timeMicros } = event
      const sentMs = Math.min(
        log.cursor.furthestSentMs ?? timeMicros / 1000,
        isLate ? event.sentMs - RESTART_MS : Infinity,
      )
      return { kind: 'needs-earlier-records', log: event.log, position: [...position], timeMicros, sentMs }
    }
    const mustFollow = event.op === TRUNCATE ? log.rewound.size > 0 : log.rewound.has(event.keyHash)
    return !mustFollow && log.seen.has(event)
  }

  /** For each event that is taken. `changesRows` unless it was dropped or only appended. */
  advance(event: LogEvent, changesRows: boolean): void {
    const log = this.#logOf(event.log)
    const { cursor, rewound } = log
    cursor.advance(event)
    log.seen?.add(event)
    if (cursor.isRetracing) {
      log.eventsSinceRetrace = 0
      if (changesRows) rewound.add(event.keyHash)
      if (changesRows && (event.op === TRUNCATE || rewound.size > MAX_REWOUND_KEYS.held)) cursor.stopRetracing()
    } else if (log.seen && ++log.eventsSinceRetrace > REMEMBERED_AFTER) log.seen = undefined
    if (!cursor.isRetracing && rewound.size) rewound.clear()
  }

  /** Answers `needs-earlier-records`, with the events before the one that asked. */
  recall(name: string, seen: SeenEvents): void {
    const log = this.#logOf(name)
    if (log.isUnknown) log.cursor = new LogCursor(seen.cursor.stored())
    log.isUnknown = false
    log.seen = seen
  }

  stored(): StoredRepeats | undefined {
    const logs = [...this.#logs].flatMap(([name, { cursor, rewound }]): StoredRepeats => {
      const stored = cursor.stored()
      if (!stored || !rewound.size) return stored ? [[name, stored]] : []
      // Without its keys a retrace cannot go on, and all that follows is applied.
      return [
        [
          name,
          rewound.size > MAX_REWOUND_KEYS.stored ? { ...stored, end: undefined } : { ...stored, rewound: [...rewound] },
        ],
      ]
    })
    return this.#startsUnknown && !logs.length ? undefined : logs
  }

  #logOf(name: string): Log {
    if (name === this.#lastName) return this.#last!
    const log = this.#logs.get(name) ?? {
      cursor: new LogCursor(),
      isUnknown: this.#startsUnknown && this.#logs.size < MAX_LOGS,
      eventsSinceRetrace: 0,
      rewound: new Set(),
    }
    this.#logs.delete(name)
    if (this.#logs.size >= MAX_LOGS) this.#logs.delete(this.#logs.keys().next().value!)
    this.#logs.set(name, log)
    this.#lastName = name
    return (this.#last = log)
  }
}
