import { hasKey, RANGE, type RecordRun } from '../../core/records.js'
import { headerOf } from '../headers.js'
import type { Message } from '../message.js'
import { MESSAGE, SNAPSHOT } from '../ops.js'
import { SOURCE } from '../source-info.js'
import { hashOf } from '../words.js'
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

/** A change that Debezium read from a database's log. One is reused for all records. */
export class LogEvent {
  readonly position = newPosition()
  /** Names the log: positions in different logs cannot be compared. */
  log = ''
  partition = 0
  op = 0
  timeMicros = 0
  /** When Debezium handled it. A repeat has a later time than its original. */
  sentMs = 0
  /** Of its Kafka key; 0 if it has none. Different keys may have one hash. */
  keyHash = 0
  sharing: Sharing = 'none'
  /** Whether an equal event at its position can be another change. */
  mayHaveTwin = false
  /** A hash of the id of Debezium's run, read only where a twin has to be told from a repeat; otherwise 0. */
  run = 0
  #message: Message | undefined
  #bytes: Buffer = Buffer.alloc(0)
  #keyStart = 0
  #keyEnd = 0

  /** Takes the record that `message` was read from. False if it has no place in a log, as with a snapshot's rows. */
  read(message: Message, run: RecordRun, index: number): boolean {
    const { source, op } = message
    const sharing = message.kind === 'envelope' ? readPosition(source, this.position) : undefined
    if (!sharing || op === SNAPSHOT || op === MESSAGE) return false
    const { name = '', db } = source.origin
    // Each database of a SQL Server has a log of its own.
    this.log = source.hasText(SOURCE.commit_lsn) ? `${name}.${db}` : name
    this.partition = run.partition
    this.op = op
    this.timeMicros = source.timeMicros || 0
    this.sentMs = message.sentMs || run.timestampsMs[index]!
    this.#message = message
    this.#bytes = run.bytes
    const start = (this.#keyStart = run.ranges[index * RANGE.size + RANGE.keyStart]!)
    const end = (this.#keyEnd = run.ranges[index * RANGE.size + RANGE.keyEnd]!)
    this.keyHash = hasKey(run, index) ? hashOf(run.bytes, Math.max(start, end - KEY_TAIL_BYTES), end, 1) || 1 : 0
    this.sharing = sharing
    this.mayHaveTwin = sharing === 'any' || this.keyHash === 0
    const runId = this.mayHaveTwin ? headerOf(run, index, RUN_HEADER) : undefined
    this.run = runId ? runId.reduce((hash, byte) => Math.imul(hash ^ byte, 0x01000193), 1) : 0
    return true
  }

  /** Its source table's full name. This and the fingerprints can be read only while the record is in hand. */
  get table(): string {
    const { db, schema, table } = this.#message!.source.origin
    return `${db}.${schema}.${table}`
  }

  keyFingerprint(): number {
    return fingerprintOf(this.table, [this.#bytes, this.#keyStart, this.#keyEnd])
  }

  /** Of all that a repeat has in common with its original. */
  fingerprint(): number {
    const { bytes, beforeStart, beforeEnd, afterStart, afterEnd } = this.#message!
    // Postgres may name another commit as the one before, after a restart.
    const place = this.position.subarray(this.sharing === 'inserts' ? 1 : 0).join()
    return fingerprintOf(
      `${place} ${this.op} ${this.timeMicros} ${this.table}`,
      [this.#bytes, this.#keyStart, this.#keyEnd],
      [bytes, beforeStart, beforeEnd],
      [bytes, afterStart, afterEnd],
    )
  }
}
