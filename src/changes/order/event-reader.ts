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
import { type LogPosition, readPosition } from './log-position.js'

/** Reads what records say of their place in the source's log, and writes no row. Its methods throw `UnknownSchema`. */
export class EventReader implements Slots, Target {
  readonly message = new Message()
  readonly #writer: RowWriter
  readonly #framing: Framing
  /** Of a route's table. */
  readonly #isElsewhere: ((run: RecordRun, index: number) => boolean) | undefined
  #kinds: 'none' | 'rows' | 'envelopes' = 'none'

  constructor(settings: TableSettings, writer: RowWriter, schemas: SchemaSource | undefined) {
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
    try {
      const decoder = this.#isElsewhere?.(run, index) ? undefined : this.#framing.open(run, index)
      if (decoder) decoder.readValue(run.bytes, this.#framing.start, this.#framing.end, this)
      else message.reset('null')
    } catch (error) {
      if (!(error instanceof BadRecord || error instanceof SyncError)) throw error
      message.reset('null')
    }
    if (message.kind === 'envelope') this.#kinds = 'envelopes'
    else if (message.kind === 'row' && this.#kinds === 'none') this.#kinds = 'rows'
    return message
  }

  /**
   * Reads a record's position, and returns its turn among equal ones: a key change's delete comes before its create.
   * A record with none, such as the tombstone after a delete, has the least.
   */
  readRank(run: RecordRun, index: number, position: LogPosition): number {
    const { source, op } = this.read(run, index)
    return readPosition(source, position) ? (op === DELETE ? 1 : 2) : 0
  }

  slotFor(): Slot {
    return new Slot(this.#writer, () => DISCARDED)
  }

  document(): void {}

  documentUpdate(): void {}

  undo(): void {}
}
