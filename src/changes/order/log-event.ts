import { hasKey, RANGE, type RecordRun } from '../../core/records.js'
import { headerOf } from '../headers.js'
import type { Message } from '../message.js'
import { CREATE, MESSAGE, SNAPSHOT } from '../ops.js'
import { SOURCE } from '../source-info.js'
import { hashOf } from '../words.js'
import type { FlatSource } from './flat-source.js'
import { newPosition, readPosition, type Sharing } from './log-position.js'

const RUN_HEADER = Buffer.from('__debezium.context.runId')
/** A key's values come last, after its schema or its schema's id. */
const KEY_TAIL_BYTES = 32

/** 53 bits, which a number holds. */
function fingerprintOf(text: string, ...ranges: [bytes: Buffer, start: number, end: number][]): number {
  const half = (factor: number): number => {
    let hash = 1
    for (let at = 0; at < text.length; at++) hash = Math.imul(hash ^ (hash >>> 15) ^ text.charCodeAt(at), factor)
    for (const [bytes, start, end] of ranges) hash = hashOf(bytes, start, end, hash, factor)
    return hash
  }
  return (half(0x9e3779b1) >>> 0) * 2 ** 21 + (half(0x85ebca6b) >>> 11)
}

/** Of a record's Kafka key. All records without one have the same. */
export function keyFingerprintOf({ bytes, ranges }: RecordRun, index: number): number {
  const at = index * RANGE.size
  return fingerprintOf('', [bytes, ranges[at + RANGE.keyStart]!, ranges[at + RANGE.keyEnd]!])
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
    const { db, schema, table } = (this.isFlat ? this.#flat : this.#message).source.origin
    return `${db}.${schema}.${table}`
  }

  keyFingerprint(): number {
    return keyFingerprintOf(this.#run!, this.#index)
  }

  /** Of all that a repeat has in common with its original. */
  fingerprint(): number {
    if (this.#fingerprint !== undefined) return this.#fingerprint
    const { bytes, beforeStart, beforeEnd, afterStart, afterEnd } = this.#message
    // Postgres may name another commit as the one before, after a restart.
    const place = this.position.subarray(this.sharing === 'inserts' ? 1 : 0).join()
    const facts = `${place} ${this.op} ${this.timeMicros} ${this.table} ${this.keyFingerprint()}`
    return (this.#fingerprint = this.isFlat
      ? fingerprintOf(`${facts} ${this.#flat.rowText()}`)
      : fingerprintOf(facts, [bytes, beforeStart, beforeEnd], [bytes, afterStart, afterEnd]))
  }
}
