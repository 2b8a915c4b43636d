import { isUtf8 } from 'node:buffer'
import { isDeepStrictEqual } from 'node:util'
import { foldName } from '../core/column-names.js'
import { SyncError } from '../core/errors.js'
import type { RecordRun } from '../core/records.js'
import { qualifiedName, type TableSettings } from '../core/table.js'
import { BadRecord } from './bad-record.js'
import { type ColumnBuffer, FILLED, NULL } from './columns/column-buffer.js'
import { DISCARDED, type RowWriter } from './columns/row-writer.js'
import { Slot } from './columns/slot.js'
import { Framing } from './framing.js'
import { OPEN_OBJECT, QUOTE } from './json/json-scanner.js'
import { type Decoder, Message, type Target } from './message.js'
import type { SchemaSource } from './schemas/schema-source.js'
import { ANY, present, type Shape, shapeOf } from './schemas/shape.js'
import { readingOf } from './schemas/type-table.js'
import { Numeral, toJson, type Value } from './values/value.js'

/** The column for a Kafka key that has no fields. */
const PLAIN_KEY = '_key'
const NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?$/

/** The way out of a stop that reading the topic from its start would only meet again. */
export function resetPast({ table }: TableSettings, run: RecordRun, index: number, laterMs: number): string {
  const time = new Date(run.timestampsMs[index]! + laterMs).toJSON()
  return `run onelake-sync reset FILE ${qualifiedName(table)} --from ${time} --discard-rows, and take a new snapshot`
}

/** Gives each row its identity: the Kafka key's fields, or the columns that the `key` setting names. */
export class KeyReader implements Target {
  readonly message = new Message()
  /** The key's names in the table, once settled. In `append` there are none. */
  columns: string[] | undefined
  /** How values' schemas encode columns, by which a key that has no schema is read. */
  readonly shapes: Map<string, Shape>
  readonly #writer: RowWriter
  readonly #settings: TableSettings
  readonly #framing: Framing
  readonly #schemaless = new Set<Slot>()
  readonly #plainSlot: Slot
  #buffers: ColumnBuffer[] = []
  #buffersGeneration = -1

  constructor(
    writer: RowWriter,
    settings: TableSettings,
    schemas: SchemaSource | undefined,
    shapes: Map<string, Shape>,
  ) {
    this.#writer = writer
    this.#settings = settings
    this.#framing = new Framing('key', this, schemas)
    this.shapes = shapes
    this.#plainSlot = settings.key ? this.slotFor(settings.key[0]!, ANY) : this.slotFor(PLAIN_KEY, shapeOf('string'))
  }

  isConfigured(sourceName: string): boolean {
    return this.#settings.key?.some((name) => foldName(name) === foldName(sourceName)) ?? false
  }

  noteShape(column: string, optional: Shape): void {
    const shape = present(optional)
    const reading = readingOf(shape)
    if (!reading) return
    const isEncoded = reading.unit || reading.refine || reading.bytesScale !== undefined
    if (isDeepStrictEqual(this.shapes.get(column), isEncoded ? shape : undefined)) return
    if (isEncoded) this.shapes.set(column, shape)
    else this.shapes.delete(column)
    for (const slot of this.#schemaless) slot.unbind()
  }

  slotFor(sourceName: string, shape: Shape): Slot {
    const writer = this.#writer
    const slot = new Slot(writer, (first) => {
      const name = this.isConfigured(sourceName) ? this.#configuredName(sourceName) : writer.layout.nameFor(sourceName)
      const isKeyed = Boolean(this.columns?.length)
      if (isKeyed && !this.columns!.includes(name)) return DISCARDED
      if (shape.kind === 'any') this.#schemaless.add(slot)
      const source = name === writer.layout.nameFor(sourceName) ? sourceName : name
      return writer.bind(source, (shape.kind === 'any' && this.shapes.get(name)) || shape, first, isKeyed)
    })
    return slot
  }

  document(): void {}

  undo(): void {}

  /** The names that this record's key would have in the table; none if it has no key. */
  namesIn(run: RecordRun, index: number): string[] {
    if (this.#settings.key) return this.configuredNames()
    const key = this.#parse(run, index)
    const fields = key instanceof Map ? [...key.keys()] : key === null ? [] : [PLAIN_KEY]
    return fields.map((name) => this.#writer.layout.nameFor(name))
  }

  configuredNames(): string[] {
    return this.#settings.key!.map((name) => this.#configuredName(name))
  }

  settle(columns: string[] | undefined): void {
    const hidden = columns?.find((name) => this.#writer.layout.isExcluded(name))
    if (hidden)
      throw new SyncError(
        'KEY_CHANGED',
        `Column ${hidden} is part of the key, so it cannot be excluded. Remove it from exclude, or set key.`,
      )
    this.columns = columns
    this.#writer.unbindAll()
  }

  /** The key's buffers in the open batch, of those columns that exist. */
  buffers(): ColumnBuffer[] {
    const { layout, rows, generation } = this.#writer
    if (this.#buffersGeneration !== generation || this.#buffers.length !== this.columns!.length) {
      this.#buffers = this.columns!.flatMap((name) => layout.get(name) ?? []).map((column) => rows.bufferFor(column))
      this.#buffersGeneration = generation
    }
    return this.#buffers
  }

  /** Whether the row being written has a value in every key column. */
  isComplete(): boolean {
    const buffers = this.buffers()
    const row = this.#writer.rows.count
    for (const { states } of buffers) if (states[row] !== FILLED) return false
    return buffers.length === this.columns!.length
  }

  /** Writes the Kafka key over whatever the value said: a delete's `before` can hold invented values. */
  readRequired(run: RecordRun, index: number): void {
    const row = this.#writer.rows.count
    for (const { states } of this.buffers()) states[row] = NULL
    if (this.#read(run, index) === this.columns!.length && this.isComplete()) return
    const found = this.namesIn(run, index)
    if (!found.length) throw new BadRecord('it has no key')
    if (found.length === this.columns!.length && found.every((name) => this.columns!.includes(name)))
      throw this.unusable()
    throw this.changedTo(
      found,
      `If (${this.columns!.join(', ')}) still identifies a row, set key to that. Otherwise ${resetPast(this.#settings, run, index, 0)}`,
    )
  }

  /** Writes what it can of a Kafka key that the row does not depend on. */
  readOptional(run: RecordRun, index: number): void {
    try {
      this.#read(run, index)
    } catch (error) {
      if (!(error instanceof BadRecord)) throw error
    }
  }

  unusable(): BadRecord {
    const { rows } = this.#writer
    const lacking = this.columns!.filter((name) => rows.buffers.get(name)?.states[rows.count] !== FILLED)
    return new BadRecord(`it has no usable key: ${lacking.join(', ')} is missing, null or does not fit its column`)
  }

  changedTo(found: string[], remedy: string): SyncError {
    const table = qualifiedName(this.#settings.table)
    const cause = `The key of ${table} is (${this.columns!.join(', ')}), and would now be (${found.join(', ')}).`
    return new SyncError('KEY_CHANGED', `${cause} ${remedy}.`)
  }

  #configuredName(name: string): string {
    const { layout } = this.#writer
    const exact = layout.nameFor(name)
    return layout.get(exact) ? exact : (layout.similar(name) ?? exact)
  }

  /** Returns how many fields the key has. */
  #read(run: RecordRun, index: number): number {
    const framing = this.#framing
    const decoder = framing.open(run, index)
    if (!decoder) return 0
    const fields = this.#mayBeStruct(run) ? inKey(decoder, run, framing) : -1
    if (fields >= 0) return fields
    const key = this.#parse(run, index)
    if (key === null || (this.#settings.key?.length ?? 1) > 1) return 0
    this.#plainSlot.value(this.#settings.key ? asColumnValue(key) : typeof key === 'string' ? key : toJson(key))
    return 1
  }

  #mayBeStruct({ bytes }: RecordRun): boolean {
    const { isFramed, start, end } = this.#framing
    return isFramed || (start < end && bytes[start] === OPEN_OBJECT)
  }

  /** A key that is not JSON is its own text, or its bytes in hex. */
  #parse(run: RecordRun, index: number): Value {
    const decoder = this.#framing.open(run, index)
    const { start, end } = this.#framing
    if (!decoder || start === end) return null
    const bytes = run.bytes.subarray(start, end)
    try {
      if (this.#mayBeStruct(run) || (bytes[0] === QUOTE && bytes.at(-1) === QUOTE))
        return decoder.parse(run.bytes, start, end)
    } catch (error) {
      throw aboutKey(error)
    }
    return isUtf8(bytes) && !bytes.includes(0) ? bytes.toString() : `0x${bytes.toString('hex')}`
  }
}

const aboutKey = (error: unknown): unknown =>
  error instanceof BadRecord ? new BadRecord(`its key cannot be read: ${error.reason}`) : error

function inKey(decoder: Decoder, { bytes }: RecordRun, { start, end }: Framing): number {
  try {
    return decoder.readKey(bytes, start, end)
  } catch (error) {
    throw aboutKey(error)
  }
}

/** A plain key stands for the one configured key column, which may be a number column. */
function asColumnValue(key: Value): Value {
  return typeof key === 'string' && NUMBER.test(key) ? new Numeral(key) : key
}
