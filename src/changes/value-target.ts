import type { RecordRun } from '../core/records.js'
import type { TableFacts } from '../core/source.js'
import { BadRecord } from './bad-record.js'
import { FILLED } from './columns/column-buffer.js'
import type { RowWriter } from './columns/row-writer.js'
import { Slot } from './columns/slot.js'
import { entriesOf, isJsonObject, parseShallow, propertiesOf } from './json/properties.js'
import { DOCUMENT_ID, type KeyReader } from './key-reader.js'
import { Message, type Slots, type Target } from './message.js'
import { DocumentUpdates } from './mongo/document-updates.js'
import { editsOf } from './mongo/edits.js'
import { FlatSource } from './order/flat-source.js'
import { compactJson } from './schemas/plain-value.js'
import { present, type Shape, shapeOf } from './schemas/shape.js'
import { JsonText, toJson } from './values/value.js'

const TEXT = shapeOf('string')
/** Where Debezium's flattening can put the time, best first. */
const FLAT_TIME_COLUMNS = ['__source_ts_ms', '__ts_ms']

/** Sends the fields of records' values to their columns. */
export class ValueTarget implements Slots, Target {
  readonly message = new Message()
  readonly updates: DocumentUpdates
  readonly flat = new FlatSource()
  /** Whether the record has a Kafka key, which then gives a MongoDB document its id. */
  #hasKey = false
  readonly #writer: RowWriter
  readonly #keys: KeyReader
  readonly #id: Slot
  readonly #document: Slot
  /** Only then can an update be applied to what the table holds. */
  readonly #keepsWholeDocuments: boolean

  constructor(writer: RowWriter, keys: KeyReader, { settings, state }: TableFacts) {
    this.updates = new DocumentUpdates(state.checkpoint?.positions)
    this.#keepsWholeDocuments = !settings.where && !settings.hash.length
    this.#writer = writer
    this.#keys = keys
    this.#id = this.slotFor('id', TEXT, false)
    this.#document = this.slotFor('document', TEXT, false)
  }

  noteFields(struct: Shape): void {
    this.#writer.layout.noteAliases(struct)
  }

  slotFor(field: string, shape: Shape, isFlat: boolean): Slot {
    const writer = this.#writer
    const mark = isFlat && this.flat.marks.fieldFor(field)
    if (mark) return new Slot(writer, () => ({ field: mark }))
    return new Slot(writer, (first) => {
      const { layout } = writer
      const name = layout.sourceNameOf(field)
      if (isFlat && name === DOCUMENT_ID) this.#keys.hasFlatDocuments = true
      // A flattened MongoDB document declares any null as text, which says nothing of its column's type.
      const isUntyped = first === null && this.#keys.hasFlatDocuments && present(shape).kind === 'string'
      if (isUntyped && !layout.get(layout.nameFor(name))) return undefined
      const binding = writer.bind(
        name,
        (shape.kind === 'any' && this.#keys.keyShapes.get(name)) || shape,
        first,
        'value',
      )
      if (binding?.column) this.#keys.noteValueShape(binding.column.buffer.column.name, shape)
      return isFlat ? this.flat.tap(field, binding) : binding
    })
  }

  document(json: string): void {
    this.#writer.layout.rules.isDocument = true
    this.#id.value(this.#hasKey ? null : idOf(parseDocument(json)))
    this.#document.value(json)
  }

  documentUpdate(description: JsonText): void {
    const { layout, rows } = this.#writer
    if (!this.#hasKey) throw new BadRecord('it says what changed in a document, but has no key to say in which')
    if (!this.#keepsWholeDocuments)
      throw new BadRecord('it says only what changed; with hash or where, capture full documents in Debezium')
    editsOf(description)
    layout.rules.isDocument = true
    this.#id.value(null)
    this.#document.value(description)
    this.updates.add(rows.count, { id: layout.nameFor('id'), document: layout.nameFor('document') })
  }

  keyFieldsOf(run: RecordRun, index: number): string[] {
    return this.#keys.fieldNamesIn(run, index)
  }

  start(hasKey: boolean): void {
    this.#hasKey = hasKey
    this.updates.forget(this.#writer.rows.count)
    this.flat.reset()
  }

  undo(): void {
    this.#writer.undoRecord()
    this.start(this.#hasKey)
  }

  /** Of the flat row just read. */
  flatOp(run: RecordRun, index: number): number {
    return this.flat.marks.op(run, index)
  }

  flatMicros(): number | undefined {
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

function parseDocument(json: string): JsonText {
  const document = parseShallow(Buffer.from(json))
  if (!isJsonObject(document)) throw new BadRecord('its document is not a JSON object')
  return document
}

/** `_id` as JSON text, as Debezium would have put it in the key. */
function idOf(document: JsonText): string | null {
  for (const [name, id] of entriesOf(document)) {
    if (name !== '_id') continue
    const long = propertiesOf(id)?.get('$numberLong')
    return typeof long === 'string' ? long : toJson(id instanceof JsonText ? compactJson(id) : id)
  }
  return null
}
