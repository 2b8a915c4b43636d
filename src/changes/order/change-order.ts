import type { Truncation } from '../../core/batch.js'
import type { Checkpoint } from '../../core/checkpoint.js'
import type { RecordRun } from '../../core/records.js'
import type { TableSettings } from '../../core/table.js'
import type { RowWriter } from '../columns/row-writer.js'
import type { Message } from '../message.js'
import { SNAPSHOT } from '../ops.js'
import { type NeedsEarlierRecords, NO_EFFECT } from '../read-result.js'
import { SOURCE } from '../source-info.js'
import { LogEvent } from './log-event.js'
import { Repeats, type StoredRepeats } from './repeats.js'
import { SourceTables, type StoredTables } from './source-tables.js'

interface Stamp {
  partition: number
  timestampMs: number
}

/** Of the whole topic. Each batch stores it in the note of one of its partitions, and the highest `serial` counts. */
export interface StoredOrder {
  serial: number
  tables: StoredTables
  repeats?: StoredRepeats
  latest?: Stamp
  truncate?: Stamp & { atMicros: number }
}

/** What still holds where reading starts at another place. */
export const lastingOrder = ({ serial, tables }: StoredOrder): StoredOrder => ({
  serial,
  tables: { ...tables, hasUnmarkedRows: undefined },
})

/** What a change means in the light of those before it in the topic: repeats, and the reach of truncates. */
export class ChangeOrder {
  readonly repeats: Repeats
  /** The source time of the last change, unless that was in the middle of a snapshot. */
  reachedMicros: number | undefined
  readonly #tables: SourceTables
  readonly #event = new LogEvent()
  #isLogEvent = false
  #serial: number
  /** The record with the latest timestamp so far. */
  readonly #latest: Stamp
  /** The last truncate of the whole table. */
  #truncate: StoredOrder['truncate']

  constructor(settings: TableSettings, writer: RowWriter, checkpoint: Checkpoint | undefined) {
    const positions = Object.entries(checkpoint?.positions ?? {})
    const notes = positions.flatMap(([, { note }]) => (note?.order as StoredOrder | undefined) ?? [])
    const [stored] = notes.sort((a, b) => b.serial - a.serial)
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
    this.#latest = { partition: 0, timestampMs: 0, ...stored?.latest }
    this.#truncate = stored?.truncate
  }

  get latestTimestampMs(): number {
    return this.#latest.timestampMs
  }

  /** Throws if a keyed table must not take an event of this source table. */
  checkTable({ source, hasAfter }: Message, key: readonly string[]): void {
    this.#tables.check(source, key, hasAfter)
  }

  /** Undefined if the record is to be applied. */
  judge(message: Message, run: RecordRun, index: number): typeof NO_EFFECT | NeedsEarlierRecords | undefined {
    this.#isLogEvent = this.#event.read(message, run, index)
    const isRepeat = this.#isLogEvent && this.repeats.isRepeat(this.#event)
    if (isRepeat) return isRepeat === true ? NO_EFFECT : isRepeat
    // A record that was slow to reach its partition must not outlive a truncate that has overtaken it.
    const truncate = this.#truncate
    if (!truncate || run.timestampsMs[index]! >= truncate.timestampMs || run.partition === truncate.partition)
      return undefined
    return message.source.timeMicros < truncate.atMicros ? NO_EFFECT : undefined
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
    if (run.timestampsMs[index]! <= this.#latest.timestampMs) return
    this.#latest.timestampMs = run.timestampsMs[index]!
    this.#latest.partition = run.partition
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
    const [{ partition }, timestampMs] = [run, run.timestampsMs[index]!]
    const only = this.#tables.rowsOf(source, key, wayOut)
    const isLate = timestampMs < this.#latest.timestampMs && partition !== this.#latest.partition
    if (!only) this.#truncate = { partition, timestampMs, atMicros }
    return { partition, offset: run.offsets[index]!, atMicros, ...(only && { only }), ...(isLate && { isLate }) }
  }

  stored(): StoredOrder {
    const [tables, latest] = [{ ...this.#tables.stored }, { ...this.#latest }]
    return { serial: ++this.#serial, tables, repeats: this.repeats.stored(), latest, truncate: this.#truncate }
  }
}
