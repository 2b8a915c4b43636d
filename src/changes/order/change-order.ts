import type { Truncation } from '../../core/batch.js'
import type { Checkpoint } from '../../core/checkpoint.js'
import type { RecordRun } from '../../core/records.js'
import type { TableSettings } from '../../core/table.js'
import type { RowWriter } from '../columns/row-writer.js'
import type { Message } from '../message.js'
import { SNAPSHOT, TRUNCATE } from '../ops.js'
import { NO_EFFECT, type ReadResult } from '../read-result.js'
import { SOURCE } from '../source-info.js'
import { LogEvent } from './log-event.js'
import type { OvertakingChanges } from './overtaking.js'
import { Repeats, type StoredRepeats } from './repeats.js'
import { SourceTables, type StoredTables } from './source-tables.js'

/** Of the whole topic. Each batch stores it in the note of one of its partitions, and the highest `serial` counts. */
export interface StoredOrder {
  serial: number
  tables: StoredTables
  repeats?: StoredRepeats
}

export function storedOrder(checkpoint: Checkpoint | undefined): StoredOrder | undefined {
  const notes = Object.values(checkpoint?.positions ?? {}).flatMap(
    ({ note }) => (note?.order as StoredOrder | undefined) ?? [],
  )
  return notes.sort((a, b) => b.serial - a.serial)[0]
}

/** What still holds where reading starts at another place. */
export const lastingOrder = ({ serial, tables }: StoredOrder): StoredOrder => ({
  serial,
  tables: { ...tables, hasUnmarkedRows: undefined },
})

/** What a change means in the light of those before it in the topic: repeats, latecomers and the reach of truncates. */
export class ChangeOrder {
  readonly repeats: Repeats
  /** The source time of the last change, unless that was in the middle of a snapshot. */
  reachedMicros: number | undefined
  /** Answers `needs-later-records`, until the topic moves on. */
  overtaking: OvertakingChanges | undefined
  readonly #tables: SourceTables
  readonly #event = new LogEvent()
  #isLogEvent = false
  #serial: number
  /** The latest timestamp so far. */
  #latestMs: number
  /** By partition, its own latest timestamp. */
  readonly #reachedMs: number[] = []

  constructor(settings: TableSettings, writer: RowWriter, checkpoint: Checkpoint | undefined) {
    const positions = Object.entries(checkpoint?.positions ?? {})
    const stored = storedOrder(checkpoint)
    const followsRecords = positions.some(
      ([stream, { at }]) => Number(at) > (checkpoint!.ledger?.starts?.[stream] ?? 0),
    )
    this.#serial = stored?.serial ?? 0
    this.repeats = new Repeats(stored?.repeats, followsRecords)
    this.#tables = new SourceTables(
      settings,
      writer,
      stored?.tables ?? (followsRecords ? { hasUnmarkedRows: true } : {}),
    )
    for (const [stream, { last }] of positions) if (last) this.#reachedMs[Number(stream)] = last.timestampMs
    this.#latestMs = Math.max(0, ...Object.values(this.#reachedMs))
  }

  get latestTimestampMs(): number {
    return this.#latestMs
  }

  /** Throws if a keyed table must not take an event of this source table. */
  checkTable({ source, hasAfter }: Message, key: readonly string[]): void {
    this.#tables.check(source, key, hasAfter)
  }

  /** Undefined if the record is to be applied. `isKeyed` unless the table appends. */
  judge(message: Message, run: RecordRun, index: number, isKeyed: boolean): ReadResult | undefined {
    const event = this.#event
    if (!(this.#isLogEvent = event.read(message, run, index))) return undefined
    const timestampMs = run.timestampsMs[index]!
    const isLate = this.#isLate(run.partition, timestampMs)
    const isRepeat = this.repeats.isRepeat(event, isLate)
    if (isRepeat) return isRepeat === true ? NO_EFFECT : isRepeat
    if (!isLate || !isKeyed || event.op === TRUNCATE) return undefined
    if (!this.overtaking || this.overtaking.sinceMs > timestampMs)
      return { kind: 'needs-later-records', sinceMs: timestampMs }
    return this.overtaking.overtake(event, timestampMs) ? NO_EFFECT : undefined
  }

  /** After `judge`, for a record that has been taken. `key` is empty in `append`, and undefined if nothing was applied. */
  passed(
    { source, op }: Message,
    run: RecordRun,
    index: number,
    key: readonly string[] | undefined,
    timeMicros: number,
  ): void {
    if (this.#isLogEvent) this.repeats.advance(this.#event, Boolean(key?.length))
    if (!key) return
    if (key.length) this.#tables.mark(source, key)
    if (op !== SNAPSHOT || source.text(SOURCE.snapshot)?.startsWith('last')) this.reachedMicros = timeMicros
    const timestampMs = run.timestampsMs[index]!
    if (timestampMs <= this.#reachedMs[run.partition]!) return
    this.#reachedMs[run.partition] = timestampMs
    if (timestampMs <= this.#latestMs) return
    this.#latestMs = timestampMs
    this.overtaking = undefined
  }

  /** `wayOut` ends the message of a stop. */
  truncationBy(
    { source }: Message,
    run: RecordRun,
    index: number,
    key: readonly string[],
    atMicros: number,
    wayOut: () => string,
  ): Truncation {
    const { partition } = run
    const only = this.#tables.rowsOf(source, key, wayOut)
    const isLate = this.#isLate(partition, run.timestampsMs[index]!)
    return { partition, offset: run.offsets[index]!, atMicros, ...(only && { only }), ...(isLate && { isLate }) }
  }

  stored(): StoredOrder {
    const tables = { ...this.#tables.stored }
    return { serial: ++this.#serial, tables, repeats: this.repeats.stored() }
  }

  /** Whether a record reached its partition only after later ones had been taken from others. */
  #isLate(partition: number, timestampMs: number): boolean {
    return timestampMs < this.#latestMs && timestampMs >= (this.#reachedMs[partition] ?? 0)
  }
}
