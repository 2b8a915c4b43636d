import type { RecordRun } from '../../core/records.js'
import type { Message } from '../message.js'
import { TRUNCATE } from '../ops.js'
import { ANY_ROW } from './row-identity.js'

/** About 30 MiB. */
const MAX_KEYS = 300_000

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
  /** By a row's fingerprint, its latest record. A truncate, and a row that there is no room for, count for any row. */
  readonly #latest = new Map<number, Stamp>()

  constructor(sinceMs: number) {
    this.sinceMs = sinceMs
  }

  get isFull(): boolean {
    return this.#latest.size >= MAX_KEYS
  }

  add(message: Message, row: number, run: RecordRun, index: number): void {
    const timestampMs = run.timestampsMs[index]!
    const key = message.op === TRUNCATE || this.isFull ? ANY_ROW : row
    const latest = this.#latest.get(key)
    if (!latest || latest.timestampMs < timestampMs) this.#latest.set(key, { partition: run.partition, timestampMs })
    else if (latest.timestampMs === timestampMs && latest.partition !== run.partition) latest.partition = undefined
  }

  /** For a late record: whether one of its row, or a truncate, that may belong after it was taken from another partition. */
  overtake(row: number, run: RecordRun, index: number): boolean {
    if (row === ANY_ROW) return true
    return [row, ANY_ROW].some((key) => {
      const latest = this.#latest.get(key)
      return (
        latest !== undefined && latest.partition !== run.partition && latest.timestampMs >= run.timestampsMs[index]!
      )
    })
  }
}
