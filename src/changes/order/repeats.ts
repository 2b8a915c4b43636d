import type { RecordRun } from '../../core/records.js'
import { TRUNCATE } from '../ops.js'
import type { NeedsEarlierRecords } from '../read-result.js'
import { LogCursor, RESTART_MS, type StoredCursor } from './log-cursor.js'
import { keyFingerprintOf, type LogEvent } from './log-event.js'
import { justBefore, RewoundKeys, type StoredRewoundKeys } from './rewound-keys.js'
import type { SeenEvents } from './seen-events.js'
import type { Withdrawal } from './withdrawals.js'

/** Of one topic. The one that has been quiet longest is forgotten. */
const MAX_LOGS = 64
const MAX_REMEMBERED_EVENTS = 100_000
/** So many new events in a row within the bounds are a log that has started anew. */
const MAX_NEW_BEHIND = 100_000
/** A look goes back this much further than it must, since a log's times do not rise strictly. */
const SLACK_MS = 2000

export type StoredRepeats = [log: string, cursor: StoredCursor & { rewound?: StoredRewoundKeys }][]

/**
 * `again`: a repeat that must be applied, since its row has gone back. `original-gone`: Debezium has gone back, and the
 * topic has lost records among which the original would be. `twin`: a repeat, or one more equal row of a bulk insert.
 */
export type Novelty = 'new' | 'repeat' | 'again' | 'original-gone' | 'twin'

interface Log {
  cursor: LogCursor
  /** Nothing is known of what came before the first event. */
  isUnknown: boolean
  seen?: SeenEvents
  rewound: RewoundKeys
  eventsSinceRetrace: number
  newBehindInARow: number
  /** Its deletes may be tombstones alone, which have no position. */
  mayBeFlat: boolean
  /** For so many events after a retrace, `seen` is kept up. It grows for a stream that often seems to go back. */
  remembersFor: number
}

const newLog = (stored: StoredRepeats[0][1] | undefined, isUnknown: boolean): Log => ({
  cursor: new LogCursor(stored),
  isUnknown,
  seen: undefined,
  rewound: new RewoundKeys(stored?.rewound),
  eventsSinceRetrace: 0,
  newBehindInARow: 0,
  mayBeFlat: true,
  remembersFor: 100,
})

/**
 * Tells Debezium's repeats from new changes. A position does not prove a repeat: a crash can lose an event on its way to
 * one partition, and deliver a later one to another. So when a stream goes back, the topic itself is asked what it held.
 */
export class Repeats {
  readonly #logs = new Map<string, Log>()
  readonly #startsUnknown: boolean
  #lastName: string | undefined
  #last: Log | undefined
  /** Of the event last judged. */
  #isBehind = false
  #isSeen = false

  /** `followsRecords` if reading starts after records that the table has taken. */
  constructor(stored: StoredRepeats | undefined, followsRecords: boolean) {
    this.#startsUnknown = followsRecords && !stored
    for (const [name, cursor] of stored ?? []) this.#logs.set(name, newLog(cursor, false))
  }

  /** For the event last judged: whether one from further on has been taken with the same timestamp. */
  isOvertaken(event: LogEvent): boolean {
    return this.#last!.cursor.isOvertaken(event, this.#isBehind)
  }

  /** Changes nothing that a record which is read again would notice. */
  judge(event: LogEvent): Novelty | NeedsEarlierRecords {
    const log = this.#logOf(event.log)
    const { cursor, seen } = log
    if (!(this.#isBehind = cursor.isBehind(event) || log.isUnknown)) return 'new'
    if (!seen?.covers(event)) return this.#needOf(event, log)
    if ((this.#isSeen = seen.has(event)))
      return log.rewound.awaits(event) ? 'again' : seen.mayGoOn(event) ? 'twin' : 'repeat'
    const { timeMicros, sentMs } = event
    const mayBeGone = timeMicros >= cursor.earliestMicros && timeMicros / 1000 + cursor.leastLagMs <= seen.goneUntilMs
    return timeMicros && mayBeGone && sentMs >= cursor.furthestSentMs + RESTART_MS ? 'original-gone' : 'new'
  }

  /**
   * For the event last judged, if it is to be applied `again`, or if a crash had lost it and repeats have overtaken it:
   * what was taken out of turn before it.
   */
  takenOutOfTurn(event: LogEvent): Withdrawal | undefined {
    const { rewound, seen } = this.#last!
    if (!this.#isBehind || (this.#isSeen ? !rewound.awaits(event) : seen!.lastRetrace.sentMs < event.sentMs))
      return undefined
    const key = event.keyFingerprint()
    const deletedAtMs = this.#isSeen ? rewound.deletedAtMs(key) : undefined
    if (deletedAtMs !== undefined) return { key, sinceMs: deletedAtMs, untilMs: event.timestampMs }
    return {
      log: event.log,
      position: [...event.position],
      ...(event.op === TRUNCATE && { truncated: event.table }),
      sinceMs: this.#isSeen ? seen!.firstMsOf(event) : seen!.lastRetrace.sinceMs,
      untilMs: event.sentMs - RESTART_MS,
    }
  }

  /** After `advance`, once records have been withdrawn. The next look goes without them. */
  lookAgain(withdrawal: Withdrawal): void {
    this.#last!.seen = undefined
    if ('key' in withdrawal) this.#last!.rewound.restore(withdrawal.key)
  }

  /** After `judge`, for each event that is taken. `changesRows` unless it was left out for good, or only appended. */
  advance(event: LogEvent, changesRows: boolean): void {
    const log = this.#last!
    const { cursor, rewound, seen } = log
    const wasRetracing = cursor.isRetracing
    cursor.advance(event, this.#isBehind)
    if (this.#isBehind) this.#retrace(log, event, changesRows)
    else if (!cursor.isRetracing) {
      if (!rewound.isEmpty) rewound.clear()
      if (seen && ++log.eventsSinceRetrace > log.remembersFor) log.seen = undefined
      if (wasRetracing) log.newBehindInARow = 0
    }
    log.seen?.add(event)
    log.mayBeFlat = event.isFlat
    if (log.newBehindInARow > MAX_NEW_BEHIND) cursor.forget()
  }

  /** Whether a tombstone stands among repeats, and followed the same change of its key before. */
  isRepeatedTombstone(run: RecordRun, index: number): boolean {
    const log = this.#last
    return Boolean(log?.mayBeFlat && log.cursor.isRetracing && log.seen?.hasTombstone(keyFingerprintOf(run, index)))
  }

  /** A tombstone has no position, so one that was applied may have been a repeat. Its key's later writes then count. */
  noteTombstone(run: RecordRun, index: number, changesRows: boolean): void {
    const [timestampMs, key] = [run.timestampsMs[index]!, keyFingerprintOf(run, index)]
    for (const { cursor, rewound, mayBeFlat, seen } of this.#logs.values()) {
      seen?.addTombstone(key)
      if (changesRows && (cursor.isRetracing || (mayBeFlat && timestampMs >= cursor.furthestSentMs + RESTART_MS)))
        rewound.setDeleted(key, timestampMs)
    }
  }

  /** Answers `needs-earlier-records`, with the events before the one that asked. */
  recall(name: string, { seen, cursor }: { seen: SeenEvents; cursor: LogCursor }): void {
    const log = this.#logOf(name)
    if (log.isUnknown) log.cursor = cursor
    log.isUnknown = false
    log.seen = seen
    log.remembersFor = Math.min(4 * log.remembersFor, MAX_REMEMBERED_EVENTS)
  }

  stored(): StoredRepeats | undefined {
    const logs = [...this.#logs].flatMap(([name, { cursor, rewound }]): StoredRepeats => {
      const stored = cursor.stored()
      return stored ? [[name, rewound.isEmpty ? stored : { ...stored, rewound: rewound.stored() }]] : []
    })
    return this.#startsUnknown && !logs.length ? undefined : logs
  }

  #retrace(log: Log, event: LogEvent, changesRows: boolean): void {
    const [{ position }, { rewound, seen }] = [event, log]
    log.eventsSinceRetrace = 0
    log.newBehindInARow = this.#isSeen ? 0 : log.newBehindInARow + 1
    if (!changesRows) return
    if (event.op === TRUNCATE) return rewound.setTruncated(event)
    const key = event.keyFingerprint()
    // What a full look has no room for may be a later change of any key.
    const isOvertaken = seen!.isFull || [key, event.table].some((subject) => seen!.hasChangeAfter(subject, position))
    if (isOvertaken || rewound.has(key))
      rewound.set(key, this.#isSeen && event.mayHaveTwin ? justBefore(position) : position)
  }

  #needOf({ log, position, timeMicros, timestampMs }: LogEvent, { cursor, seen, isUnknown }: Log): NeedsEarlierRecords {
    const isNarrow = !timeMicros || (seen?.isFull ?? false)
    const fromMicros = timeMicros - SLACK_MS * 1000
    const lagMs = isUnknown ? Math.min(0, timestampMs - timeMicros / 1000) : cursor.leastLagMs
    return {
      kind: 'needs-earlier-records',
      log,
      position: [...position],
      isNarrow,
      fromMicros,
      sinceMs: timeMicros ? fromMicros / 1000 + lagMs : undefined,
      furthestSentMs: cursor.furthestSentMs,
    }
  }

  #logOf(name: string): Log {
    if (name === this.#lastName) return this.#last!
    const log = this.#logs.get(name) ?? newLog(undefined, this.#startsUnknown && this.#logs.size < MAX_LOGS)
    this.#logs.delete(name)
    if (this.#logs.size >= MAX_LOGS) this.#logs.delete(this.#logs.keys().next().value!)
    this.#logs.set(name, log)
    this.#lastName = name
    return (this.#last = log)
  }
}
