import type { Truncation } from '../core/batch.js'
import { SyncError } from '../core/errors.js'
import { RANGE, type RecordRun } from '../core/records.js'
import type { TableFacts } from '../core/source.js'
import { type Mode, qualifiedName, type TableSettings } from '../core/table.js'
import { BadRecord } from './bad-record.js'
import { FILLED } from './columns/column-buffer.js'
import type { RowWriter } from './columns/row-writer.js'
import { DELETE } from './columns/rows.js'
import { Framing } from './framing.js'
import { headerOf } from './headers.js'
import { KeyReader, resetPast } from './key-reader.js'
import type { Decoder } from './message.js'
import type { SchemaSource } from './schemas/schema-source.js'
import { sameKey } from './staging/key-groups.js'
import { storedKeyShapes, type StreamNote } from './stream-notes.js'
import { ValueTarget } from './value-target.js'

export type Effect =
  | 'change'
  /** A change that can have no effect, such as the tombstone after a delete. */
  | 'no-effect'
  | 'not-a-change'
  /** Not taken: it must start a batch. */
  | 'cut'

const [CREATE, SNAPSHOT, UPDATE, TRUNCATE, MESSAGE] = [...Buffer.from('crutm')] as [
  number,
  number,
  number,
  number,
  number,
]
const OP_HEADER = Buffer.from('__op')
/** Where Debezium's flattening can put the time, best first. */
const FLAT_TIME_COLUMNS = ['__source_ts_ms', '__ts_ms']

/** What each record means for its table: which rows it writes, under which key. */
export class ChangeRules {
  mode: Mode | undefined
  /** Of the open batch. */
  truncation: Truncation | undefined
  /** When the last change happened in the source. */
  timeMicros = 0
  readonly keys: KeyReader
  readonly #writer: RowWriter
  readonly #settings: TableSettings
  readonly #partitionCount: () => number
  readonly #target: ValueTarget
  readonly #framing: Framing
  #wasSettled = false

  constructor(writer: RowWriter, table: TableFacts, schemas: SchemaSource | undefined, partitionCount: () => number) {
    const { settings } = table
    const { owner, positions = {} } = table.state.checkpoint ?? {}
    this.#writer = writer
    this.#settings = settings
    this.#partitionCount = partitionCount
    this.keys = new KeyReader(writer, settings, schemas, storedKeyShapes(positions))
    this.#target = new ValueTarget(writer, this.keys)
    this.#framing = new Framing('value', this.#target, schemas)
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

  /** Marks the point to which `undo` goes back. */
  start(): void {
    this.#wasSettled = this.mode !== undefined
    this.#writer.startRecord()
  }

  /** Throws `BadRecord`, `Outgrown`, `AwaitedSchema`, or a `SyncError` that stops the table. Then call `undo`. */
  apply(run: RecordRun, index: number, note: StreamNote, wantsTime: boolean): Effect {
    const target = this.#target
    const { message } = target
    const framing = this.#framing
    target.deletedMark.noted = target.opMark.noted = undefined
    target.hasKey = run.ranges[index * RANGE.size]! >= 0
    message.wantsTime = wantsTime || this.#settings.mode === 'history' || this.mode === 'history'

    const decoder = framing.open(run, index)
    if (decoder) decoder.readValue(run.bytes, framing.start, framing.end)
    else message.reset('null')
    this.timeMicros =
      message.sourceMicros ?? (message.wantsTime ? this.#flatMicros() : undefined) ?? run.timestampsMs[index]! * 1000

    const { kind } = message
    const op = kind === 'envelope' ? message.op : kind === 'row' ? this.#flatOp(run, index) : DELETE
    const effect = kind === 'not-a-change' ? kind : this.#applyOp(op, run, index, note, decoder)
    if (effect !== 'change') this.undo()
    if (effect === 'cut') return effect
    note.passed(op === DELETE && (kind === 'envelope' || kind === 'row') ? keyText(run, index) : undefined)
    if (kind === 'envelope') note.hasEnvelopes = true
    return effect
  }

  undo(): void {
    this.#writer.undoRecord()
    if (!this.#wasSettled && this.mode) this.#settle(undefined, undefined)
  }

  #applyOp(op: number, run: RecordRun, index: number, note: StreamNote, decoder: Decoder | undefined): Effect {
    const { kind, hasAfter } = this.#target.message
    if (op === CREATE || op === UPDATE || op === SNAPSHOT) {
      if (kind === 'envelope' && !hasAfter) throw new BadRecord('it has no after; for MongoDB, capture full documents')
      return this.#write(op, run, index, note, decoder!)
    }
    if (op === TRUNCATE) return this.#truncate(run, index)
    if (op === MESSAGE) return 'not-a-change'
    if (op !== DELETE) throw new BadRecord('its op is not one of c, r, u, d, t and m')
    if (kind === 'null' && (!this.#target.hasKey || note.repeatsDelete(keyText(run, index)))) return 'no-effect'
    if (hasAfter) this.#writer.rows.clear()
    return this.#delete(run, index, decoder)
  }

  #write(op: number, run: RecordRun, index: number, note: StreamNote, decoder: Decoder): Effect {
    const { keys } = this
    const { kind, hasBefore } = this.#target.message
    if (!this.mode) this.#settleFrom(run, index)
    if (this.mode === 'append') {
      keys.readOptional(run, index)
      return this.#commit(op, run, index)
    }
    // Stray JSON among envelopes would otherwise overwrite its key's row with nulls.
    if (kind === 'row' && note.hasEnvelopes && !keys.isComplete())
      throw new BadRecord('it is neither a change event nor a row of this table')
    if (!this.#settings.key) {
      keys.readRequired(run, index)
      return this.#commit(op, run, index)
    }
    if (!keys.isComplete()) keys.readOptional(run, index)
    if (!keys.isComplete()) throw keys.unusable()
    this.#commit(op, run, index)
    if (op === UPDATE && hasBefore) this.#deleteFormerKey(run, index, decoder)
    return 'change'
  }

  /** Debezium sends a delete when its own key changes, but knows nothing of a configured one. */
  #deleteFormerKey(run: RecordRun, index: number, decoder: Decoder): void {
    const { rows } = this.#writer
    const heapLength = rows.heap.length
    decoder.readBefore()
    const key = this.keys.buffers()
    if (this.keys.isComplete() && !sameKey(key, rows.heap.bytes, rows.count - 1, rows.count)) {
      rows.clear(key)
      this.#commit(DELETE, run, index)
    } else rows.rewind(rows.count, heapLength)
  }

  #delete(run: RecordRun, index: number, decoder: Decoder | undefined): Effect {
    const { keys } = this
    const { kind, hasBefore } = this.#target.message
    if (!this.mode) this.#settleFrom(run, index)
    if (this.mode === 'append') {
      if (hasBefore) decoder!.readBefore()
      keys.readOptional(run, index)
      return this.#commit(DELETE, run, index)
    }
    // No row has come yet, and a key alone is a poor guide to its columns' types.
    if (keys.buffers().length < keys.columns!.length) return 'no-effect'
    if (this.#settings.key) {
      if (!keys.isComplete()) keys.readOptional(run, index)
      if (!keys.isComplete() && hasBefore) decoder!.readBefore()
      if (!keys.isComplete()) throw keys.unusable()
    } else keys.readRequired(run, index)
    if (kind === 'row' || this.#settings.key) this.#writer.rows.clear(keys.buffers())
    return this.#commit(DELETE, run, index)
  }

  #truncate(run: RecordRun, index: number): Effect {
    if (this.mode === 'append') return this.#commit(TRUNCATE, run, index)
    const partitions = this.#partitionCount()
    if (partitions > 1) {
      const cause = `The source table was truncated (partition ${run.partition}, offset ${run.offsets[index]}), and with ${partitions} partitions nothing says which changes came before that.`
      throw new SyncError('TRUNCATE_UNORDERED', `${cause} To go on, ${resetPast(this.#settings, run, index, 1)}.`)
    }
    if (this.#writer.rows.count) return 'cut'
    this.truncation ??= { partition: run.partition, offset: run.offsets[index]!, atMicros: this.timeMicros }
    return 'change'
  }

  #commit(op: number, run: RecordRun, index: number): Effect {
    this.#writer.rows.commit(op, run.partition, run.offsets[index]!, this.timeMicros)
    return 'change'
  }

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

  #flatOp(run: RecordRun, index: number): number {
    const { deletedMark, opMark } = this.#target
    if (deletedMark.noted?.toLowerCase() === 'true') return DELETE
    const op = opMark.noted ?? headerOf(run, index, OP_HEADER)?.toString('latin1')
    return op === undefined ? CREATE : op.length === 1 ? op.charCodeAt(0) : 0
  }

  #flatMicros(): number | undefined {
    const { buffers, count } = this.#writer.rows
    for (const name of FLAT_TIME_COLUMNS) {
      const buffer = buffers.get(name)
      const micros =
        buffer?.column.type.kind === 'bigint' && buffer.states[count] === FILLED ? buffer.integerAt(count) * 1000 : NaN
      if (Number.isSafeInteger(micros)) return micros
    }
    return undefined
  }
}

function keyText({ bytes, ranges }: RecordRun, index: number): string {
  const start = ranges[index * RANGE.size]!
  return start < 0 ? '' : bytes.toString('latin1', start, ranges[index * RANGE.size + 1])
}
