import { hasKey, RANGE, type RecordRun } from '../../core/records.js'
import { headerOf } from '../headers.js'
import type { Message } from '../message.js'
import { CREATE, MESSAGE, SNAPSHOT } from '../ops.js'
import { type Origin, SOURCE } from '../source-info.js'
import { hashOf } from '../words.js'
import type { FlatSource } from './flat-source.js'
import { newPosition, readPosition, type Sharing } from './log-position.js'

const RUN_HEADER = Buffer.from('__debezium.context.runId')
/** A key's values come last, after its schema or its schema's id. */
const KEY_TAIL_BYTES = 32

const FACTORS = [0x9e3779b1, 0x85ebca6b] as const
/** The numbers among an event's facts. */
const FACTS = new Float64Array(8)
const FACT_WORDS = new Int32Array(FACTS.buffer)

interface KnownTable {
  origin?: Origin
  name: string
  hash: number
}

/** Two hashes as 53 bits, which a number holds. */
const joined = (high: number, low: number): number => (high >>> 0) * 2 ** 21 + (low >>> 11)

export const fingerprintOf = (bytes: Buffer, start = 0, end = bytes.length): number =>
  joined(hashOf(bytes, start, end, 1, FACTORS[0]), hashOf(bytes, start, end, 1, FACTORS[1]))

/** Of a record's Kafka key. All records without one have the same. */
export function keyFingerprintOf({ bytes, ranges }: RecordRun, index: number): number {
  const start = ranges[index * RANGE.size + RANGE.keyStart]!
  const end = ranges[index * RANGE.size + RANGE.keyEnd]!
  return fingerprintOf(bytes, start, end)
}

/** A change that Debezium read from a database's log. One is reused for all records. */
export class LogEvent {
  readonly position = newPosition()
  /** Names the log: positions in different logs cannot be compared. */
  log = ''
  partition = 0
  op = 0
  /** 0 if a flattened event does not say. */
  timeMicros = 0
  /** Kafka's. */
  timestampMs = 0
  /** When Debezium handled it. A repeat has a later time than its original. */
  sentMs = 0
  /** A quick hash of its Kafka key and op. Different events may have the same. */
  mark = 0
  sharing: Sharing = 'none'
  /** Whether an equal event at its position can be another change. */
  mayHaveTwin = false
  isFlat = false
  readonly #message: Message
  readonly #flat: FlatSource
  #run: RecordRun | undefined
  #index = 0
  #fingerprint: number | undefined
  #table: KnownTable = { name: '', hash: 0 }

  /** It reads what decoders have left in these two. */
  constructor(message: Message, flat: FlatSource) {
    this.#message = message
    this.#flat = flat
  }

  /** Takes the record that was just decoded. False if it has no place in a log, as with a snapshot's rows. */
  read(run: RecordRun, index: number): boolean {
    const message = this.#message
    const isFlat = (this.isFlat = message.kind !== 'envelope')
    if (isFlat && !this.#flat.isPresent) return false
    const { source, op } = isFlat ? this.#flat : message
    const sharing = readPosition(source, this.position)
    if (!sharing || op === SNAPSHOT || op === MESSAGE || (isFlat && this.#flat.mayBeSnapshot(sharing))) return false
    const { name = '', db } = source.origin
    // Each database of a SQL Server has a log of its own.
    this.log = source.hasText(SOURCE.commit_lsn) ? `${name}.${db}` : name
    this.partition = run.partition
    this.op = op ?? CREATE
    this.timeMicros = source.timeMicros || 0
    this.timestampMs = run.timestampsMs[index]!
    this.sentMs = message.sentMs || this.timestampMs
    this.#run = run
    this.#index = index
    this.#fingerprint = undefined
    const start = run.ranges[index * RANGE.size + RANGE.keyStart]!
    const end = run.ranges[index * RANGE.size + RANGE.keyEnd]!
    const isKeyed = hasKey(run, index)
    this.mark = isKeyed ? hashOf(run.bytes, Math.max(start, end - KEY_TAIL_BYTES), end, this.op << 16) >> 1 : this.op
    this.sharing = sharing
    this.mayHaveTwin = sharing === 'any' || !isKeyed
    return true
  }

  /** A hash of the id of Debezium's run, or 0. This and all below can be read only while the record is in hand. */
  get run(): number {
    const id = headerOf(this.#run!, this.#index, RUN_HEADER)
    return id ? id.reduce((hash, byte) => Math.imul(hash ^ byte, 0x01000193), 1) : 0
  }

  /** Its source table's full name. */
  get table(): string {
    return this.#knownTable.name
  }

  get #knownTable(): KnownTable {
    const { origin } = (this.isFlat ? this.#flat : this.#message).source
    if (origin !== this.#table.origin) {
      const name = `${origin.db}.${origin.schema}.${origin.table}`
      const hash = Buffer.from(name).reduce((sum, byte) => Math.imul(sum ^ byte, 0x01000193), 1)
      this.#table = { origin, name, hash }
    }
    return this.#table
  }

  keyFingerprint(): number {
    return keyFingerprintOf(this.#run!, this.#index)
  }

  /** Of all that a repeat has in common with its original. */
  fingerprint(): number {
    if (this.#fingerprint !== undefined) return this.#fingerprint
    FACTS.set(this.position)
    // Postgres may name another commit as the one before, after a restart.
    if (this.sharing === 'inserts') FACTS[0] = 0
    FACTS[5] = this.timeMicros
    FACTS[6] = this.keyFingerprint()
    FACTS[7] = this.#knownTable.hash
    const row = this.isFlat ? Buffer.from(this.#flat.rowText()) : undefined
    const { bytes, beforeStart, beforeEnd, afterStart, afterEnd } = this.#message
    const [high, low] = FACTORS.map((factor) => {
      let hash = this.op
      for (const word of FACT_WORDS) hash = Math.imul(hash ^ (hash >>> 15) ^ word, factor)
      if (row) return hashOf(row, 0, row.length, hash, factor)
      return hashOf(bytes, afterStart, afterEnd, hashOf(bytes, beforeStart, beforeEnd, hash, factor), factor)
    })
    return (this.#fingerprint = joined(high!, low!))
  }
}
