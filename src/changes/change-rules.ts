import type { Truncation } from '../core/batch.js'
import { hasKey, RANGE, type RecordRun } from '../core/records.js'
import { UNROUTED } from '../core/routes.js'
import type { TableFacts } from '../core/source.js'
import { type Mode, qualifiedName, type TableSettings } from '../core/table.js'
import { BadRecord } from './bad-record.js'
import { ColumnDefaults } from './column-defaults.js'
import type { RowWriter } from './columns/row-writer.js'
import { Framing } from './framing.js'
import { KeyChanges } from './key-changes.js'
import { KeyReader, resetFrom, type WayOut } from './key-reader.js'
import type { Decoder } from './message.js'
import type { DocumentUpdates } from './mongo/document-updates.js'
import { CREATE, DELETE, MESSAGE, SNAPSHOT, TRUNCATE, UPDATE } from './ops.js'
import { ChangeOrder } from './order/change-order.js'
import { LogEvent } from './order/log-event.js'
import { RowIdentity } from './order/row-identity.js'
import {
  CHANGE,
  isTaken,
  NEEDS_NEW_BATCH,
  NO_EFFECT,
  NOT_A_CHANGE,
  OTHER_ROUTE,
  type ReadResult,
} from './read-result.js'
import { RouteReader } from './route-reader.js'
import { UNROUTED_TOMBSTONE } from './route-tombstones.js'
import type { SchemaSource } from './schemas/schema-source.js'
import { SnapshotTracker } from './snapshot-tracker.js'
import { storedKeyShapes, type StreamNote } from './stream-notes.js'
import { ValueTarget } from './value-target.js'

/** What each record means for its table: which rows it writes, under which key. */
export class ChangeRules {
  mode: Mode | undefined
  /** Of the open batch. */
  truncation: Truncation | undefined
  /** When the last change happened in the source. */
  timeMicros = 0
  readonly keys: KeyReader
  readonly snapshots: SnapshotTracker
  readonly keyChanges: KeyChanges
  readonly defaults: ColumnDefaults
  readonly order: ChangeOrder
  readonly #writer: RowWriter
  readonly #settings: TableSettings
  readonly #target: ValueTarget
  readonly framing: Framing
  readonly #routes: RouteReader | undefined
  #wasSettled = false

  constructor(writer: RowWriter, table: TableFacts, schemas: SchemaSource | undefined) {
    const { settings } = table
    const { owner, positions = {} } = table.state.checkpoint ?? {}
    this.#writer = writer
    this.snapshots = new SnapshotTracker(table.state.checkpoint?.ledger?.snapshot)
    this.#settings = settings
    this.keys = new KeyReader(writer, settings, schemas, storedKeyShapes(positions))
    this.#routes = settings.route === undefined ? undefined : new RouteReader(settings, writer, schemas)
    this.#target = new ValueTarget(writer, this.keys, table)
    const event = new LogEvent(this.#target.message, this.#target.flat)
    this.order = new ChangeOrder(table, writer, event, new RowIdentity(this.keys, table))
    this.keyChanges = new KeyChanges(writer, this.keys, this.#target, table)
    this.defaults = new ColumnDefaults(writer, table)
    this.framing = new Framing('value', settings, this.#target, schemas)
    if (settings.mode === 'append') this.#settle('append', [])
    if (!owner?.mode) return
    this.#settle(owner.mode, owner.key!)
    const wanted = settings.key && settings.mode !== 'append' ? this.keys.configuredNames() : owner.key!
    if (wanted.toSorted().join('\0') !== owner.key!.toSorted().join('\0'))
      throw this.keys.changedTo(
        wanted,
        `Set key back, or run onelake-sync reset FILE ${qualifiedName(settings.table)} to load it again`,
      )
  }

  get documentUpdates(): DocumentUpdates {
    return this.#target.updates
  }

  /** Marks the point to which `undo` goes back. */
  start(): void {
    this.#wasSettled = this.mode !== undefined
    this.#writer.startRecord()
  }

  /** Throws `BadRecord`, `Outgrown`, `UnknownSchema`, or a `SyncError` that stops the table. Then call `undo`. */
  apply(run: RecordRun, index: number, note: StreamNote): ReadResult {
    const effect = this.#routes?.effectOn(this.#settings.route!, run, index) ?? 'applies'
    if (effect === 'deletes-elsewhere') note.awaited.add(keyText(run, index))
    if (effect === 'elsewhere' || effect === 'deletes-elsewhere') return OTHER_ROUTE
    if (this.#settings.route === UNROUTED) throw new BadRecord(this.#routes!.reason)
    const target = this.#target
    const { message } = target
    const { framing } = this
    target.start(hasKey(run, index))

    const decoder = framing.open(run, index)
    if (decoder) decoder.readValue(run.bytes, framing.start, framing.end, target)
    else message.reset('null')
    this.#writer.endValue(message.source)
    const { timeMicros } = message.source
    this.timeMicros = Number.isNaN(timeMicros) ? (target.flatMicros() ?? run.timestampsMs[index]! * 1000) : timeMicros

    const { kind } = message
    if (kind !== 'envelope') target.flat.end(run, index, framing, decoder)
    const unrouted = effect === 'applies-to-all' && kind === 'null' && this.#unroutedTombstone(run, index, note)
    if (unrouted) return unrouted
    if (kind === 'envelope' && this.mode && this.mode !== 'append') this.order.checkTable(message, this.keys.columns!)
    const op =
      effect === 'deletes'
        ? DELETE
        : kind === 'envelope'
          ? message.op
          : kind === 'row'
            ? this.#target.flatOp(run, index)
            : DELETE
    const result =
      kind === 'not-a-change'
        ? NOT_A_CHANGE
        : (this.order.judge(message, run, index, this.mode) ??
          (effect === 'deletes' && !this.keys.columns?.length
            ? NO_EFFECT
            : this.#applyOp(op, run, index, note, decoder)))
    if (result !== CHANGE) this.undo()
    else if (op === SNAPSHOT)
      this.snapshots.note(message.source, run.partition, run.offsets[index]!, this.#wasSettled || this.#settings.adopt)
    if (!isTaken(result)) return result
    if (kind !== 'not-a-change')
      this.order.passed(message, run, index, result === CHANGE ? (this.keys.columns ?? []) : undefined, this.timeMicros)
    const deleted = op === DELETE && (kind === 'envelope' || kind === 'row') ? keyText(run, index) : undefined
    note.passed(deleted, result)
    if (deleted !== undefined && this.#routes && effect === 'applies') note.awaited.add(deleted)
    if (kind === 'envelope') note.hasEnvelopes = true
    return result
  }

  undo(): void {
    this.#writer.undoRecord()
    if (!this.#wasSettled && this.mode) this.#settle(undefined, undefined)
  }

  /** What becomes of a tombstone that names no route, unless it is this route's as much as any other's. */
  #unroutedTombstone(run: RecordRun, index: number, note: StreamNote): ReadResult | undefined {
    const key = keyText(run, index)
    const isAwaited = note.awaited.take(key)
    if (!key || note.delete.isOf(key)) return undefined
    // Change events that are routed by a field move between routes, so their keys are the whole topic's.
    const mayShareKeys = this.#routes!.splitsTables || (note.awaited.hasDeletes && !note.hasEnvelopes)
    if (!isAwaited && (!mayShareKeys || this.order.namesTable(this.keys.columns ?? []))) return undefined
    this.undo()
    return isAwaited || !this.mode ? OTHER_ROUTE : UNROUTED_TOMBSTONE
  }

  #applyOp(op: number, run: RecordRun, index: number, note: StreamNote, decoder: Decoder | undefined): ReadResult {
    const { kind, hasAfter } = this.#target.message
    if (op === CREATE || op === UPDATE || op === SNAPSHOT) {
      if (kind === 'envelope' && !hasAfter) throw new BadRecord('it has no after')
      return this.#write(op, run, index, note, decoder!)
    }
    if (op === TRUNCATE) return this.#truncate(run, index)
    if (op === MESSAGE) return NOT_A_CHANGE
    if (op !== DELETE)
      throw new BadRecord('its op is not one of c, r, u, d, t and m; if it is a plain row, set envelope: none')
    if (kind === 'null' && !hasKey(run, index)) return NO_EFFECT
    if (kind === 'null' && note.delete.isOf(keyText(run, index))) return note.deleteLetter ?? NO_EFFECT
    if (hasAfter) this.#writer.rows.clear()
    return this.#delete(run, index, note, decoder)
  }

  #write(op: number, run: RecordRun, index: number, note: StreamNote, decoder: Decoder): ReadResult {
    const { keys } = this
    const { kind, hasBefore } = this.#target.message
    if (!this.mode) this.#settleFrom(run, index)
    const changedKey = op === UPDATE && hasBefore ? this.keyChanges.readBefore(decoder) : undefined
    if (this.mode === 'append') return this.#append(op, run, index)
    // Stray JSON among envelopes would otherwise overwrite its key's row with nulls.
    if (kind === 'row' && note.hasEnvelopes && !keys.isComplete())
      throw new BadRecord('it is neither a change event nor a row of this table')
    if (!this.#settings.key) keys.readRequired(run, index, this.#reloadUnderNewKey)
    else {
      if (keys.isComplete()) note.hasForeignKeys ||= keys.isPlainKeyForeign(run, index)
      else if (keys.readOptional(run, index) && !note.hasForeignKeys) keys.writePlain(run, index)
      if (!keys.isComplete()) throw keys.unusable()
      this.order.rows.hasForeignKeys ||= note.hasForeignKeys
    }
    this.#commit(op, run, index)
    if (changedKey) this.keyChanges.deleteFormerKey(changedKey)
    else if (op === CREATE) this.keyChanges.readHeaders(op, run, index)
    return CHANGE
  }

  #append(op: number, run: RecordRun, index: number): ReadResult {
    const { keys } = this
    const found = this.#settings.mode || !hasKey(run, index) ? [] : keys.namesIn(run, index)
    if (found.length) {
      throw keys.changedTo(
        found,
        `It appends because its first record had no key. Set mode: append to go on so. Otherwise ${this.#reloadUnderNewKey(run, index)}`,
      )
    }
    if (keys.readOptional(run, index)) keys.writePlain(run, index)
    return this.#commit(op, run, index)
  }

  #delete(run: RecordRun, index: number, note: StreamNote, decoder: Decoder | undefined): ReadResult {
    const { keys } = this
    const { kind, hasBefore } = this.#target.message
    if (!this.mode) this.#settleFrom(run, index)
    if (this.mode === 'append') {
      if (hasBefore) decoder!.readBefore(this.#target)
      return this.#append(DELETE, run, index)
    }
    // No row has come yet, and a key alone is a poor guide to its columns' types.
    if (keys.buffers().length < keys.columns!.length) return NO_EFFECT
    if (this.#settings.key) {
      const isPlain = keys.readOptional(run, index)
      if (!keys.isComplete() && hasBefore) decoder!.readBefore(this.#target)
      if (hasKey(run, index)) keys.doubtNulls()
      if (!keys.isComplete() && isPlain && !note.hasForeignKeys) keys.writePlain(run, index)
      if (!keys.isComplete()) throw keys.unusable()
    } else keys.readRequired(run, index, this.#reloadUnderNewKey)
    if (kind === 'row' || this.#settings.key) this.#writer.rows.clear(keys.buffers())
    this.#commit(DELETE, run, index)
    this.keyChanges.readHeaders(DELETE, run, index)
    return CHANGE
  }

  #truncate(run: RecordRun, index: number): ReadResult {
    if (this.mode === 'append') return this.#commit(TRUNCATE, run, index)
    // A truncate starts its batch, which has no other.
    if (this.#writer.rows.count || this.truncation) return NEEDS_NEW_BATCH
    const wayOut = (): string => resetFrom(this.#settings, run.timestampsMs[index]! + 1)
    this.truncation = this.order.truncationBy(
      this.#target.message,
      run,
      index,
      this.keys.columns ?? [],
      this.timeMicros,
      wayOut,
    )
    return this.order.resultOf(this.truncation, run.timestampsMs[index]!, this.mode)
  }

  #commit(op: number, run: RecordRun, index: number): ReadResult {
    if (op !== DELETE) this.#writer.checkFilterable()
    this.defaults.apply(this.#target.message, run, index)
    this.#writer.rows.commit(op, run.partition, run.offsets[index]!, this.timeMicros)
    return CHANGE
  }

  /** A record under the old key may share this one's millisecond, and would settle the old key again. */
  readonly #reloadUnderNewKey: WayOut = (run, index) =>
    resetFrom(this.#settings, Math.max(run.timestampsMs[index]!, this.order.latestTimestampMs + 1))

  #settleFrom(run: RecordRun, index: number): void {
    const key = this.keys.namesIn(run, index)
    if (key.length) this.#settle(this.#settings.mode ?? 'upsert', key)
    else if (this.#settings.mode)
      throw new BadRecord(`it has no key, which mode ${this.#settings.mode} needs; set key for this table`)
    else this.#settle('append', [])
  }

  #settle(mode: Mode | undefined, key: string[] | undefined): void {
    this.mode = mode
    this.keys.settle(key)
  }
}

function keyText({ bytes, ranges }: RecordRun, index: number): string {
  const start = ranges[index * RANGE.size]!
  return start < 0 ? '' : bytes.toString('latin1', start, ranges[index * RANGE.size + 1])
}
