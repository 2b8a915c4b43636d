import type { Ledger } from '../core/checkpoint.js'
import type { KeyChangeNote } from '../core/column-notes.js'
import type { RecordRun } from '../core/records.js'
import type { TableFacts } from '../core/source.js'
import { BadRecord } from './bad-record.js'
import { type KeyTexts, keyTexts, writeKey } from './columns/cell-text.js'
import { FILLED, MISFIT, NULL, UNCHANGED } from './columns/column-buffer.js'
import type { RowWriter } from './columns/row-writer.js'
import { headerOf } from './headers.js'
import { HeldDeletes, markOf } from './held-deletes.js'
import { JsonDecoder } from './json/json-decoder.js'
import type { KeyReader } from './key-reader.js'
import type { Decoder, Target } from './message.js'
import { CREATE, DELETE } from './ops.js'
import { sameKey } from './staging/key-groups.js'

const OLD_KEY = Buffer.from('__debezium.oldkey')
const NEW_KEY = Buffer.from('__debezium.newkey')
/** Debezium puts an empty value in `before` for a required column that the database did not log. */
const INVENTED = /^(|\[\]|\{\})$/
const MAX_ABANDONED = 200
const OLD_ROW_GONE =
  'its key has changed and it leaves out large values, but the old row has been deleted; correct it to give them, or replay it to load them as null'

/** By the key column's place. */
type KeyDifference = Map<number, string | null>

/**
 * Follows a row from one key to another. That is either one update whose `before` has another key, or Debezium's
 * delete and create, whose headers name each other's keys.
 */
export class KeyChanges {
  /** A create is no longer expected, so the next batch applies its delete, even if it has no record. */
  isOverdue = false
  readonly #writer: RowWriter
  readonly #keys: KeyReader
  readonly #target: Target
  readonly #headers: JsonDecoder
  readonly #table: TableFacts
  readonly #note: KeyChangeNote
  readonly #held: HeldDeletes
  #nowMs = 0

  constructor(writer: RowWriter, keys: KeyReader, target: Target, table: TableFacts) {
    const { keyChange, reset } = table.state.checkpoint?.ledger ?? {}
    this.#writer = writer
    this.#keys = keys
    this.#target = target
    this.#headers = new JsonDecoder(keys)
    this.#table = table
    this.#note = keyChange?.reset === reset ? { ...keyChange, reset } : { reset }
    const partitions = Object.keys(table.state.checkpoint?.positions ?? {}).length
    this.#held = new HeldDeletes(table.isRereading ? [] : this.#note.heldDeletes, partitions)
  }

  /**
   * For an update whose `after` has just been written: takes its unchanged values from `before`, and returns the parts
   * of the key that were different there, if any were.
   */
  readBefore(decoder: Decoder): KeyDifference | undefined {
    const { rows, hasUnchanged } = this.#writer
    const row = rows.count
    const heapLength = rows.openScratch()
    if (hasUnchanged || !this.#hasKeyOfBefore())
      decoder.readBefore(this.#target, hasUnchanged ? undefined : this.#hasKeyOfBefore)
    const changed = this.#differenceAt(row)
    const keepsHeap = hasUnchanged && this.#takeUnchanged(row)
    rows.closeScratch(keepsHeap ? rows.heap.length : heapLength)
    return changed
  }

  /** Deletes the key that the update just committed had before. */
  deleteFormerKey(changed: KeyDifference): void {
    const { rows } = this.#writer
    const [row, key] = [rows.count - 1, this.#keys.buffers()]
    const former = keyTexts(key, row, rows.heap.bytes).map((text, part) =>
      changed.has(part) ? changed.get(part)! : text,
    )
    writeKey(key, rows.heap, rows.count, former)
    if (!this.#keys.isComplete() || sameKey(key, rows.heap.bytes, row, rows.count)) return rows.clear()
    rows.commit(DELETE, rows.partitions[row]!, rows.offsets[row]!, rows.timesMicros[row]!)
    if (this.#writer.hasUnchanged) rows.formerKeys.set(row, former)
  }

  /** Looks at the headers of the create or delete just committed. */
  readHeaders(op: number, run: RecordRun, index: number): void {
    const header = headerOf(run, index, op === CREATE ? OLD_KEY : NEW_KEY)
    if (!header) return
    const [{ rows, hasUnchanged }, note] = [this.#writer, this.#note]
    const row = rows.count - 1
    const atMicros = rows.timesMicros[row]!
    if (op === DELETE) {
      const early = note.earlyCreates
      if (early?.count && atMicros <= early.atMicros) note.earlyCreates = { ...early, count: early.count - 1 }
      else this.#held.add(rows, this.#keyOf(row))
      return
    }
    const named = this.#keyIn(header)
    const { latest } = this.#held
    const deleted = named ?? (latest?.atMicros === atMicros ? latest.key : undefined)
    const former = hasUnchanged && (named ?? this.#ownKeyIf(deleted, row))
    if (former) rows.formerKeys.set(row, former)
    if (deleted && this.#held.meet(deleted)) return
    if (former && !this.#table.isRereading && note.abandoned?.includes(markOf(former, atMicros)))
      throw new BadRecord(OLD_ROW_GONE)
    // The two halves may be in different partitions, and the create may be read first.
    const sameTime = note.earlyCreates?.atMicros === atMicros ? note.earlyCreates.count : 0
    note.earlyCreates = { atMicros, count: sameTime + 1 }
  }

  /** Call before `endBatch`. Only a topic that has nothing more shows that a create is not coming. */
  noteTime(nowMs: number, isAtEnd: boolean): void {
    this.#nowMs = nowMs
    this.isOverdue = isAtEnd && this.#held.endOverdue(nowMs)
  }

  /** Call before a batch is taken. A truncate or a dead letter may be of any key, so no delete waits past one. */
  endBatch(hasOtherRecords: boolean): Ledger {
    const [{ rows }, note] = [this.#writer, this.#note]
    if (this.#table.isRereading) {
      this.#held.leaveOut(rows, note.heldDeletes)
      return {}
    }
    const mayWait = !hasOtherRecords && this.#held.latest !== undefined && this.#isWorthHolding()
    const held = this.#held.endBatch(rows, () => this.#keys.buffers(), { mayWait, nowMs: this.#nowMs })
    note.heldDeletes = held.length ? held : undefined
    const abandoned = this.#held.takeAbandoned()
    if (abandoned.length) note.abandoned = [...(note.abandoned ?? []), ...abandoned].slice(-MAX_ABANDONED)
    this.isOverdue = false
    return { keyChange: note.heldDeletes || note.abandoned || note.earlyCreates?.count ? { ...note } : undefined }
  }

  /** In the scratch row. Only the parts that `after` has can be compared. */
  readonly #hasKeyOfBefore = (): boolean => {
    const row = this.#writer.rows.count
    for (const { states } of this.#keys.buffers()) if (states[row - 1] !== NULL && states[row] !== FILLED) return false
    return true
  }

  #differenceAt(row: number): KeyDifference | undefined {
    const [{ heap }, key] = [this.#writer.rows, this.#keys.buffers()]
    if (sameKey(key, heap.bytes, row, row + 1)) return undefined
    this.#keys.doubtNulls()
    const parts = [...key.keys()].filter((part) => key[part]!.states[row] !== NULL)
    if (!parts.every((part) => key[part]!.isKeyPartAt(row + 1))) return undefined
    const before = keyTexts(key, row + 1, heap.bytes)
    const changed = parts.filter((part) => !sameKey([key[part]!], heap.bytes, row, row + 1))
    return changed.length ? new Map(changed.map((part) => [part, before[part]!])) : undefined
  }

  #takeUnchanged(row: number): boolean {
    const { buffers, heap } = this.#writer.rows
    let tookAny = false
    for (const buffer of buffers.values()) {
      const { states, words, rescued, usesHeap } = buffer
      if (states[row] !== UNCHANGED || (states[row + 1] !== FILLED && states[row + 1] !== MISFIT)) continue
      const [start, length] = [words[2 * row + 2]!, words[2 * row + 3]!]
      if (states[row + 1] === MISFIT) rescued.set(row, rescued.get(row + 1)!)
      else if (usesHeap && length < 3 && INVENTED.test(heap.bytes.toString('latin1', start, start + length))) continue
      buffer.copy(row + 1, row)
      tookAny = true
    }
    return tookAny
  }

  #keyOf(row: number): KeyTexts {
    return keyTexts(this.#keys.buffers(), row, this.#writer.rows.heap.bytes)
  }

  /** Kafka Connect writes a key in a header as JSON, whatever the format of the record's own key. */
  #keyIn(header: Buffer): KeyTexts | undefined {
    const { rows } = this.#writer
    const heapLength = rows.heap.length
    try {
      this.#headers.readKey(header, 0, header.length, 'none')
      return this.#keys.isComplete() ? this.#keyOf(rows.count) : undefined
    } catch (error) {
      if (error instanceof BadRecord) return undefined
      throw error
    } finally {
      rows.rewind(rows.count, heapLength)
    }
  }

  /** The header does not have a key that the `key` setting names. That one may not have changed at all. */
  #ownKeyIf(deleted: KeyTexts | undefined, row: number): KeyTexts | undefined {
    return deleted && this.#keyOf(row).every((text, part) => text === deleted[part]) ? deleted : undefined
  }

  /** A key that is to be hashed must not stand in the checkpoint, and a routed create may go to another table. */
  #isWorthHolding(): boolean {
    const { layout } = this.#writer
    const { route, routeBy } = this.#table.settings
    if (route !== undefined && !routeBy!.startsWith('source.')) return false
    if (this.#keys.columns!.some((name) => layout.ruleOf(name).action === 'hashed')) return false
    return layout.columns.some(
      ({ name, type }) => ['text', 'binary'].includes(type.kind) && !this.#keys.columns!.includes(name),
    )
  }
}
