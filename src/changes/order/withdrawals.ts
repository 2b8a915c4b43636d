import type { RecordRun } from '../../core/records.js'
import { TRUNCATE } from '../ops.js'
import { keyFingerprintOf, type LogEvent } from './log-event.js'
import { comparePositions, newPosition } from './log-position.js'

/**
 * Records that a `history` table took out of turn, as only Debezium's repeats showed. A replay takes their versions
 * back, and whatever reads the topic again leaves them out.
 */
export type Withdrawal = {
  /** Kafka stamped none of them earlier. */
  sinceMs: number
  /** None was sent later. */
  untilMs: number
} & (
  | {
      /** The events from this position on, which are all sent again after the one that a crash had lost. */
      position: number[]
      log: string
      /** Of the events at the position itself, only the truncate of this table. */
      truncated?: string
    }
  | {
      /** The fingerprint of a key, whose tombstones were repeats. */
      key: number
    }
)

/** `event` is absent for a tombstone. */
export function withdraws(by: Withdrawal, event: LogEvent | undefined, run: RecordRun, index: number): boolean {
  const timestampMs = run.timestampsMs[index]!
  if (timestampMs < by.sinceMs || (event?.sentMs ?? timestampMs) > by.untilMs) return false
  if ('key' in by) return !event && keyFingerprintOf(run, index) === by.key
  if (event?.log !== by.log) return false
  const order = comparePositions(event.position, newPosition(by.position))
  return order > 0 || (order === 0 && (!by.truncated || (event.op === TRUNCATE && event.table === by.truncated)))
}
