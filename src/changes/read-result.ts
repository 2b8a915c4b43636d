import type { ErrorCode } from '../core/errors.js'
import type { SchemaId } from './schemas/schema-source.js'

/** Why a record that could be read is a dead letter all the same. A replay can put a `late` one in its turn. */
export type OutOfTurn = 'late' | 'doubtful'

/** What became of a record that was taken. */
export type Taken =
  | { kind: 'change' }
  /** A change that can have no effect, such as a repeat or the tombstone after a delete. */
  | { kind: 'no-effect' }
  | { kind: 'not-a-change' }
  | { kind: 'other-route' }
  | { kind: 'dead-letter'; reason: string; cause?: OutOfTurn; refoldsSinceMs?: number }

/** The event at this position of a database's log may be a repeat. The records before it will tell. */
export interface NeedsEarlierRecords {
  kind: 'needs-earlier-records'
  log: string
  position: number[]
  /** No events before this position are wanted. */
  isNarrow: boolean
  /** The source time from which events are wanted. */
  fromMicros: number
  /** Kafka stamped none of them earlier. Unknown where events have no source time. */
  sinceMs: number | undefined
  /** No original was sent after this. */
  furthestSentMs: number
}

/** The record has come late. Those that Kafka stamped at this time or later, and that were taken before it, may outrank it. */
export interface NeedsLaterRecords {
  kind: 'needs-later-records'
  sinceMs: number
  /** Of a truncate. */
  position?: number[]
}

/** Why a record was not taken. Unless it stops the table, it is read again once it has what it needs. */
export type NotTaken =
  | { kind: 'needs-new-batch' }
  | { kind: 'needs-schema'; id: SchemaId }
  | NeedsEarlierRecords
  | NeedsLaterRecords
  | { kind: 'stops-table'; code: ErrorCode; message: string }

/** Plain data, so that it can pass between threads. */
export type ReadResult = Taken | NotTaken

// Shared, so that an ordinary record allocates nothing.
export const CHANGE = { kind: 'change' } as const
export const NO_EFFECT = { kind: 'no-effect' } as const
export const NOT_A_CHANGE = { kind: 'not-a-change' } as const
export const OTHER_ROUTE = { kind: 'other-route' } as const
export const NEEDS_NEW_BATCH = { kind: 'needs-new-batch' } as const

export const isTaken = (result: ReadResult): result is Taken =>
  result === CHANGE ||
  result === NO_EFFECT ||
  result === NOT_A_CHANGE ||
  result === OTHER_ROUTE ||
  result.kind === 'dead-letter'
