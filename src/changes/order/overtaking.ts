import type { RecordRun } from '../../core/records.js'
import type { Message } from '../message.js'
import { TRUNCATE } from '../ops.js'
import { keyFingerprintOf } from './log-event.js'

/** About 30 MiB. */
const MAX_KEYS = 300_000
/** In place of a key's fingerprint. */
const EVERY_KEY = -1

interface Stamp {
  /** Undefined if several have a record of that time. */
  partition: number | undefined
  timestampMs: number
}

/** The records that a table took while earlier ones were still on their way to another partition. */
export class OvertakingChanges {
  /** It has those that Kafka stamped at this time or later. */
  readonly sinceMs: number
  /** For the late truncate that asked for it: by partition, the first record that belongs after that. */
  afterTruncate: Map<number, number> | undefined
  /** By a key's fingerprint, its latest record. A truncate, and a key that there is no room for, count for every key. */
  readonly #latest = new Map<number, Stamp>()

  constructor(sinceMs: number) {
    this.sinceMs = sinceMs
  }

  get isFull(): boolean {
    return this.#latest.size >= MAX_KEYS
  }

  add(message: Message, run: RecordRun, index: number): void {
    const timestampMs = run.timestampsMs[index]!
    const key = message.op === TRUNCATE || this.isFull ? EVERY_KEY : keyFingerprintOf(run, index)
    const latest = this.#latest.get(key)
    if (!latest || latest.timestampMs < timestampMs) this.#latest.set(key, { partition: run.partition, timestampMs })
    else if (latest.timestampMs === timestampMs && latest.partition !== run.partition) latest.partition = undefined
  }

  /** Whether a record of its key, or a truncate, that may belong after this one was taken from another partition. */
  overtake(run: RecordRun, index: number): boolean {
    return [keyFingerprintOf(run, index), EVERY_KEY].some((key) => {
      const latest = this.#latest.get(key)
      return (
        latest !== undefined && latest.partition !== run.partition && latest.timestampMs >= run.timestampsMs[index]!
      )
    })
  }
}
