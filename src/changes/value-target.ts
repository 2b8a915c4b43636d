import { NotingField } from './columns/field.js'
import type { RowWriter } from './columns/row-writer.js'
import { Slot } from './columns/slot.js'
import { JsonScanner } from './json/json-scanner.js'
import type { KeyReader } from './key-reader.js'
import { Message, type Target } from './message.js'
import { type Shape, shapeOf } from './schemas/shape.js'
import { toJson } from './values/value.js'

const TEXT = shapeOf('string')

/** Sends the fields of records' values to their columns. */
export class ValueTarget implements Target {
  readonly message = new Message()
  /** What Debezium's flattening adds to a row. */
  readonly deletedMark = new NotingField()
  readonly opMark = new NotingField()
  /** Whether the record has a Kafka key, which then gives a MongoDB document its id. */
  hasKey = false
  readonly #writer: RowWriter
  readonly #keys: KeyReader
  readonly #id: Slot
  readonly #document: Slot

  constructor(writer: RowWriter, keys: KeyReader) {
    this.#writer = writer
    this.#keys = keys
    this.#id = this.slotFor('id', TEXT, false)
    this.#document = this.slotFor('document', TEXT, false)
  }

  slotFor(name: string, shape: Shape, isFlat: boolean): Slot {
    const writer = this.#writer
    if (isFlat && (name === '__deleted' || name === '__op')) {
      return new Slot(writer, () => ({ field: name === '__op' ? this.opMark : this.deletedMark }))
    }
    return new Slot(writer, (first) => {
      const binding = writer.bind(name, shape, first, this.#keys.isConfigured(name))
      if (binding?.buffer) this.#keys.noteShape(binding.buffer.column.name, shape)
      return binding
    })
  }

  document(json: string): void {
    this.#id.value(this.hasKey ? null : idOf(json))
    this.#document.value(json)
  }

  undo(): void {
    this.#writer.undoRecord()
    this.deletedMark.noted = this.opMark.noted = undefined
  }
}

/** `_id` as JSON text, as Debezium would have put it in the key. */
function idOf(json: string): string | null {
  const bytes = Buffer.from(json)
  const document = new JsonScanner().open(bytes, 0, bytes.length).value(0)
  const id = document instanceof Map ? document.get('_id') : undefined
  const long = id instanceof Map ? id.get('$numberLong') : undefined
  return typeof long === 'string' ? long : id === undefined ? null : toJson(id)
}
