import { foldName } from '../core/column-names.js'
import { SyncError } from '../core/errors.js'
import { hasKey, type RecordRun } from '../core/records.js'
import { protectsValues } from '../core/shaping.js'
import { qualifiedName, type TableSettings } from '../core/table.js'
import { BadRecord } from './bad-record.js'
import { cellText } from './columns/cell-text.js'
import { type ColumnBuffer, FILLED, NULL, NULL_KEY } from './columns/column-buffer.js'
import { DISCARDED } from './columns/binding.js'
import { READ_AGAIN, type RowWriter } from './columns/row-writer.js'
import { Slot } from './columns/slot.js'
import { KafkaKey, PLAIN } from './kafka-key.js'
import type { Slots } from './message.js'
import type { SchemaSource } from './schemas/schema-source.js'
import { ANY, type Shape, shapeOf } from './schemas/shape.js'
import { SharedShapes } from './shared-shapes.js'
import { Numeral } from './values/value.js'

/** The column for a Kafka key that has no fields. */
const PLAIN_KEY = '_key'
/** A flattened MongoDB document has its identity here. Its Kafka key holds a copy, under the name `id`. */
export const DOCUMENT_ID = '_id'
const NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?$/

/** The command that reloads a table from a time on. A reload from the start would stop at the same record again. */
export const resetFrom = ({ table }: TableSettings, timestampMs: number): string =>
  `run onelake-sync reset FILE ${qualifiedName(table)} --from ${new Date(timestampMs).toJSON()} --discard-rows, and take a new snapshot`

/** Words what to do about a record whose key has other columns. */
export type WayOut = (run: RecordRun, index: number) => string

/** Gives each row its identity: the Kafka key's fields, or the columns that the `key` setting names. */
export class KeyReader implements Slots {
  /** The key's names in the table, once settled. In `append` there are none. */
  columns: string[] | undefined
  /** The columns that Kafka keys have filled. */
  readonly fields = new Set<string>()
  /** Whether flat rows have had an `_id`. */
  hasFlatDocuments = false
  readonly valueShapes: SharedShapes
  readonly keyShapes = new SharedShapes()
  readonly #writer: RowWriter
  readonly #settings: TableSettings
  readonly #key: KafkaKey
  readonly #schemalessSlots = new Set<Slot>()
  /** The `key` setting, except in `append`, which ignores it. */
  readonly #configuredKey: string[] | undefined
  readonly #plainSlot: Slot
  readonly #mayRevealKey: boolean
  #buffers: ColumnBuffer[] = []
  #buffersGeneration = -1
  #isKeyedByDocumentId = false

  constructor(
    writer: RowWriter,
    settings: TableSettings,
    schemas: SchemaSource | undefined,
    shapes: Map<string, Shape>,
  ) {
    this.#writer = writer
    this.#settings = settings
    this.#key = new KafkaKey(settings, this, schemas)
    this.valueShapes = new SharedShapes(shapes)
    this.#configuredKey = settings.mode === 'append' ? undefined : settings.key
    this.#mayRevealKey = protectsValues(settings) && writer.layout.rules.ruleFor([PLAIN_KEY]).action === 'kept'
    this.#plainSlot = this.#configuredKey
      ? this.slotFor(this.#configuredKey[0]!, ANY)
      : this.slotFor(PLAIN_KEY, shapeOf('string'))
  }

  isConfigured(sourceName: string): boolean {
    return this.#settings.key?.some((name) => foldName(name) === foldName(sourceName)) ?? false
  }

  noteValueShape(column: string, shape: Shape): void {
    if (this.valueShapes.note(column, shape)) for (const slot of this.#schemalessSlots) slot.unbind()
  }

  noteFields(struct: Shape): void {
    this.#writer.layout.noteAliases(struct)
  }

  slotFor(field: string, shape: Shape): Slot {
    const writer = this.#writer
    const slot = new Slot(writer, (first) => {
      const sourceName = this.#sourceNameOf(field)
      const name = this.isConfigured(sourceName) ? this.#configuredName(sourceName) : writer.layout.nameFor(sourceName)
      const isKeyed = Boolean(this.columns?.length)
      if (isKeyed && !this.columns!.includes(name)) return DISCARDED
      this.fields.add(name)
      if (shape.kind === 'any') this.#schemalessSlots.add(slot)
      const source = name === writer.layout.nameFor(sourceName) ? sourceName : name
      // The key's schema shows how a column is encoded, and a schemaless value was read without knowing it.
      if (this.keyShapes.note(sourceName, shape)) throw READ_AGAIN
      return writer.bind(source, (shape.kind === 'any' && this.valueShapes.get(name)) || shape, first, 'key')
    })
    return slot
  }

  /** The names that this record's key would have in the table; none if it has no key. */
  namesIn(run: RecordRun, index: number): string[] {
    if (this.#settings.key) return this.configuredNames()
    const key = this.#key.describe(run, index)
    const fields = typeof key === 'string' ? [PLAIN_KEY] : (key ?? [])
    const { layout } = this.#writer
    if (!this.columns && this.#copiesDocumentId(run, index)) return [layout.nameFor(DOCUMENT_ID)]
    return fields.map((field) => layout.nameFor(this.#sourceNameOf(field)))
  }

  /** As the source names them. */
  fieldNamesIn(run: RecordRun, index: number): string[] {
    const key = this.#settings.key ?? this.#key.describe(run, index)
    return Array.isArray(key) ? key : []
  }

  /** What a record's Kafka key holds of the table's key. */
  valuesIn(run: RecordRun, index: number): string[] {
    return this.#key.values(run, index, (field) => !this.#settings.key || this.isConfigured(field))
  }

  configuredNames(): string[] {
    return this.#settings.key!.map((name) => this.#configuredName(name))
  }

  settle(columns: string[] | undefined): void {
    const hidden = columns?.find((name) => this.#writer.layout.rules.isColumnLeftOut(name))
    if (hidden)
      throw new SyncError(
        'KEY_CHANGED',
        `Column ${hidden} is part of the key, so it cannot be excluded. Let include and exclude keep it, and hash it if it must be hidden; or set key.`,
      )
    this.columns = columns
    this.#isKeyedByDocumentId = columns?.length === 1 && columns[0] === this.#writer.layout.nameFor(DOCUMENT_ID)
    if (columns?.length && !this.#settings.key && columns[0] !== PLAIN_KEY) this.#key.expectFields()
    this.#writer.setKey(columns ?? [])
  }

  /** The key's buffers in the open batch, of those columns that exist. */
  buffers(): ColumnBuffer[] {
    const { layout, rows, generation } = this.#writer
    if (this.#buffersGeneration !== generation || this.#buffers.length !== this.columns!.length) {
      const columns = this.columns!.flatMap((name) => layout.get(name) ?? [])
      // `map` returns arrays of differing internal kinds, each of which would make V8 recompile the callers.
      this.#buffers = Array.from(columns, (column) => rows.bufferFor(column))
      this.#buffersGeneration = generation
    }
    return this.#buffers
  }

  /** Whether the row being written has every part of its key, of which some but not all may be null. */
  isComplete(): boolean {
    const buffers = this.buffers()
    const row = this.#writer.rows.count
    let hasValue = false
    for (const { states } of buffers) {
      if (states[row] === FILLED) hasValue = true
      else if (states[row] !== NULL_KEY) return false
    }
    return hasValue && buffers.length === this.columns!.length
  }

  /**
   * For a row that came from `before`. There a null may only mean that the database logged no more than its own key,
   * unless some other column has a value that Debezium would not invent.
   */
  doubtNulls(): void {
    const { buffers, count: row } = this.#writer.rows
    const doubted = this.buffers().filter(
      ({ column, states }) => states[row] === NULL_KEY && !this.fields.has(column.name),
    )
    const isTelling = ({ column: { name }, states, words, width, usesHeap }: ColumnBuffer): boolean =>
      states[row] === FILLED &&
      !this.fields.has(name) &&
      !name.startsWith('__') &&
      words.subarray(row * width + Number(usesHeap), (row + 1) * width).some(Boolean)
    if (doubted.length && ![...buffers.values()].some(isTelling)) for (const { states } of doubted) states[row] = NULL
  }

  /** Writes the Kafka key over whatever the value said: a delete's `before` can hold invented values. */
  readRequired(run: RecordRun, index: number, wayOut: WayOut): void {
    const row = this.#writer.rows.count
    for (const { states } of this.buffers()) states[row] = NULL
    const fields = this.#key.writeFields(run, index)
    if ((fields === PLAIN ? this.writePlain(run, index) : fields) === this.columns!.length && this.isComplete()) return
    const found = this.namesIn(run, index)
    if (!found.length) throw new BadRecord('it has no key')
    if (found.length === this.columns!.length && found.every((name) => this.columns!.includes(name)))
      throw this.unusable()
    throw this.changedTo(
      found,
      `If (${this.columns!.join(', ')}) still identifies a row, set key to that. Otherwise ${wayOut(run, index)}`,
    )
  }

  /** Writes what it can of a Kafka key's fields, and empties no cell. Returns whether the key is a plain one instead. */
  readOptional(run: RecordRun, index: number): boolean {
    if (!hasKey(run, index)) return false
    const { buffers, count: row } = this.#writer.rows
    const filled: ColumnBuffer[] = []
    for (const buffer of buffers.values()) if (buffer.states[row] === FILLED) filled.push(buffer)
    try {
      return this.#key.writeFields(run, index) === PLAIN || this.#isKeyedByDocumentId
    } catch (error) {
      if (!(error instanceof BadRecord)) throw error
      return false
    } finally {
      for (const buffer of filled) buffer.states[row] = FILLED
    }
  }

  /** Writes a plain key to `_key`, or as the one configured key column. Returns how many columns it wrote. */
  writePlain(run: RecordRun, index: number): number {
    const text = this.#plainText(run, index)
    const key = this.#configuredKey
    if (text === undefined || (key && key.length > 1)) return 0
    if (!key && this.#mayRevealKey) this.#checkNotProtected(text)
    this.#plainSlot.value(key && NUMBER.test(text) ? new Numeral(text) : text)
    return 1
  }

  /** Whether the record has a plain key that is something other than its row's configured key. */
  isPlainKeyForeign(run: RecordRun, index: number): boolean {
    const text = this.#plainText(run, index)
    const { count: row, heap } = this.#writer.rows
    const [buffer, another] = this.buffers()
    return text !== undefined && (another !== undefined || text !== cellText(buffer!, row, heap.bytes))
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

  /** What a Kafka key says of a single key column that it does not name. */
  #plainText(run: RecordRun, index: number): string | undefined {
    const text = this.#key.plainText(run, index)
    if (!this.#configuredKey) return text
    if (text === undefined) return this.#isKeyedByDocumentId ? this.#key.loneField(run, index, 'id') : undefined
    const isInteger = ['smallint', 'int', 'bigint'].includes(this.buffers()[0]?.column.type.kind ?? '')
    return (isInteger && !NUMBER.test(text) && this.#key.binaryInteger(run, index)) || text
  }

  #sourceNameOf(field: string): string {
    const isCopy = field === 'id' && !this.#settings.key && this.#isKeyedByDocumentId
    return isCopy ? DOCUMENT_ID : this.#writer.layout.sourceNameOf(field)
  }

  /** Whether the Kafka key's `id` is the `_id` of the flat row being written, and not a column of that name. */
  #copiesDocumentId(run: RecordRun, index: number): boolean {
    const id = this.hasFlatDocuments ? this.#key.loneField(run, index, 'id') : undefined
    const { layout, rows } = this.#writer
    const [document, own] = [DOCUMENT_ID, 'id'].map((name) => {
      const buffer = rows.buffers.get(layout.nameFor(name))
      if (buffer?.states[rows.count] !== FILLED) return undefined
      return { kind: buffer.column.type.kind, isSame: cellText(buffer, rows.count, rows.heap.bytes) === id }
    })
    if (id === undefined || !document) return false
    // Two serial numbers may agree by chance. A binary or a time is spelled otherwise in the key than in its column.
    if (own?.isSame) return document.isSame && document.kind === 'text'
    return document.isSame || !['text', 'int', 'bigint'].includes(document.kind)
  }

  #checkNotProtected(plainKey: string): void {
    const column = this.#writer.protectedValues.columnWith(plainKey, this.#writer.rows)
    if (column === undefined) return
    const cause = `The Kafka key of ${this.#settings.input} is the value of ${column}, which would be stored in ${PLAIN_KEY} as it is.`
    throw new SyncError('USAGE', `${cause} Add ${PLAIN_KEY} to hash, or set key to other columns.`)
  }

  #configuredName(name: string): string {
    const { layout } = this.#writer
    const exact = layout.nameFor(name)
    return layout.get(exact) ? exact : (layout.similar(name) ?? exact)
  }
}
