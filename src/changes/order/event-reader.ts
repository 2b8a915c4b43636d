import { SyncError } from '../../core/errors.js'
import type { RecordRun } from '../../core/records.js'
import type { TableSettings } from '../../core/table.js'
import { BadRecord } from '../bad-record.js'
import { DISCARDED } from '../columns/binding.js'
import type { RowWriter } from '../columns/row-writer.js'
import { Slot } from '../columns/slot.js'
import { Framing } from '../framing.js'
import { Message, type Slots, type Target } from '../message.js'
import { DELETE } from '../ops.js'
import { RouteReader } from '../route-reader.js'
import type { SchemaSource } from '../schemas/schema-source.js'
import { FlatSource } from './flat-source.js'
import { LogEvent } from './log-event.js'
import { type LogPosition, readPosition } from './log-position.js'

/** Reads what records say of their place in the source's log, and writes no row. Its methods throw `UnknownSchema`. */
export class EventReader implements Slots, Target {
  readonly message = new Message()
  readonly #flat = new FlatSource()
  /** Can read the record that `read` has just decoded. */
  readonly event = new LogEvent(this.message, this.#flat)
  readonly #writer: RowWriter
  readonly #framing: Framing
  /** The one that will read each record in its turn. */
  readonly #inTurn: Framing | undefined
  /** Of a route's table. */
  readonly #isElsewhere: ((run: RecordRun, index: number) => boolean) | undefined
  #kinds: 'none' | 'rows' | 'events' = 'none'

  constructor(settings: TableSettings, writer: RowWriter, schemas: SchemaSource | undefined, inTurn?: Framing) {
    this.#inTurn = settings.route === undefined ? inTurn : undefined
    this.#writer = writer
    this.#framing = new Framing('value', settings, this, schemas)
    this.message.skipsRows = true
    const { route } = settings
    if (route === undefined) return
    const routes = new RouteReader(settings, writer, schemas)
    this.#isElsewhere = (run, index) => routes.effectOn(route, run, index).endsWith('elsewhere')
  }

  /** It has met only plain rows, which have no positions. */
  get isFlat(): boolean {
    return this.#kinds === 'rows'
  }

  /** Fills `message`. A record that cannot be read, or is another route's, counts as a null. */
  read(run: RecordRun, index: number): Message {
    const { message } = this
    this.undo()
    try {
      const isElsewhere = this.#isElsewhere?.(run, index)
      const decoder = isElsewhere ? undefined : this.#framing.open(run, index)
      if (decoder) decoder.readValue(run.bytes, this.#framing.start, this.#framing.end, this)
      else message.reset('null')
      if (message.kind !== 'envelope' && !isElsewhere) this.#flat.end(run, index, this.#framing, decoder)
    } catch (error) {
      if (!(error instanceof BadRecord || error instanceof SyncError)) throw error
      this.undo()
      message.reset('null')
    }
    if (message.kind === 'envelope' || this.#flat.isPresent) this.#kinds = 'events'
    else if (message.kind === 'row' && this.#kinds === 'none') this.#kinds = 'rows'
    return message
  }

  /**
   * Reads a record's position, and returns its turn among equal ones: a key change's delete comes before its create.
   * A record with none, such as the tombstone after a delete, has the least.
   */
  readRank(run: RecordRun, index: number, position: LogPosition): number {
    const isPeeked = this.#peek(run, index)
    if (!isPeeked) this.read(run, index)
    const { source, op } = !isPeeked && this.#flat.isPresent ? this.#flat : this.message
    return readPosition(source, position) ? (op === DELETE ? 1 : 2) : 0
  }

  #peek(run: RecordRun, index: number): boolean {
    try {
      if (!this.#inTurn?.peek(run, index, this.message)) return false
    } catch (error) {
      if (error instanceof BadRecord) return false
      throw error
    }
    this.#kinds = 'events'
    return true
  }

  slotFor(name: string, _shape: unknown, isFlat: boolean): Slot {
    const mark = isFlat && this.#flat.marks.fieldFor(name)
    return new Slot(this.#writer, () => (mark ? { field: mark } : isFlat ? this.#flat.tap(name, DISCARDED) : DISCARDED))
  }

  document(): void {}

  documentUpdate(): void {}

  undo(): void {
    this.#flat.reset()
  }
}
