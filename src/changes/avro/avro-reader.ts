import { BadRecord, checkDepth } from '../bad-record.js'
import type { Slot } from '../columns/slot.js'
import { JsonWriter } from '../json/json-writer.js'
import type { Shape } from '../schemas/shape.js'
import { Numeral, textOf, type Value } from '../values/value.js'
import { viewOf } from '../words.js'
import { ByteCursor } from './byte-cursor.js'

const mismatch = (what: string): BadRecord => new BadRecord(`its Avro data does not match its schema: ${what}`)
/** Items such as nulls take no bytes, so a few bytes could ask for billions of them. */
const SPARE_ITEMS = 10_000

const nestedJson = new JsonWriter()

const isNested = ({ kind }: Shape): boolean => kind === 'struct' || kind === 'array' || kind === 'map'
/** Whether it is more than an optional value, so that a value has to say which branch it is. */
const isChoice = ({ kind, children }: Shape): boolean =>
  kind === 'union' &&
  children.length > 1 &&
  (children.length > 2 || (children[0]!.kind !== 'null' && children[1]!.kind !== 'null'))

/** Reads Avro values by their shape: into a slot, as a `Value`, or past them. */
export class AvroReader extends ByteCursor {
  #itemsLeft = 0

  override open(bytes: Buffer, start: number, end: number): this {
    this.#itemsLeft = end - start + SPARE_ITEMS
    return super.open(bytes, start, end)
  }

  finish(): void {
    if (this.at !== this.end) throw mismatch('bytes are left over')
  }

  /** The branch that is there, if the shape is a union. */
  branch(shape: Shape): Shape {
    if (shape.kind !== 'union') return shape
    const branch = shape.children[this.small()]
    if (!branch || branch.kind === 'union') throw mismatch('a union has no such branch')
    return branch
  }

  into(slot: Slot, declared: Shape): void {
    const shape = this.branch(declared)
    const { kind } = shape
    if (kind === 'null') return slot.null()
    if (shape !== declared && isChoice(declared)) return this.#nested(slot, declared, shape)
    if (slot.takesWholeValues && !isNested(shape)) return slot.value(this.#scalar(shape))
    switch (kind) {
      case 'string':
        return slot.text(this.bytes, this.sized(), this.at)
      case 'int32':
      case 'int16':
      case 'int64': {
        const start = this.at
        const value = this.long()
        return Number.isNaN(value) ? slot.value(new Numeral(String(this.bigLong(start)))) : slot.scaled(value, 0)
      }
      case 'bytes':
        return slot.binary(this.bytes, this.sized(), this.at)
      case 'double':
        return slot.float(viewOf(this.bytes).getFloat64(this.take(8), true))
      case 'boolean':
        return slot.boolean(this.#boolean())
      default:
        return isNested(shape) ? this.#nested(slot, shape, shape) : slot.value(this.#scalar(shape))
    }
  }

  /** The value of a shape that is no union. If it is nested, it is written to `out`. */
  value(shape: Shape, out: JsonWriter = nestedJson): Value {
    if (!isNested(shape)) return this.#scalar(shape)
    this.#write(out.reset(), shape, shape, 0)
    return out.text()
  }

  #nested(slot: Slot, declared: Shape, shape: Shape): void {
    if (!slot.keepsNested()) return this.skip(shape, 0)
    this.#write(nestedJson.reset(), declared, shape, 0)
    slot.value(nestedJson.text())
  }

  /** `shape` is the branch of `declared` that is there. Of several, it is named as in Avro's own JSON. */
  #write(out: JsonWriter, declared: Shape, shape: Shape, depth: number): void {
    checkDepth(depth)
    const { kind, names, children } = shape
    const inner = (child: Shape): void => this.#write(out, child, this.branch(child), depth + 1)
    if (kind !== 'null' && isChoice(declared)) {
      out.open('{')
      out.name(declared.names[declared.children.indexOf(shape)]!)
      inner(shape)
      return out.close('}')
    }
    if (kind === 'string') return out.string(this.bytes, this.sized(), this.at)
    if (!isNested(shape)) return out.value(this.#scalar(shape))
    out.open(kind === 'array' ? '[' : '{')
    if (kind === 'struct') {
      for (const [index, field] of children.entries()) {
        out.name(names[index]!)
        inner(field)
      }
    } else {
      this.#eachItem(() => {
        if (kind === 'map') out.name(textOf(this.bytes, this.sized(), this.at))
        inner(children[0]!)
      })
    }
    out.close(kind === 'array' ? ']' : '}')
  }

  #scalar(shape: Shape): Value {
    const { bytes } = this
    switch (shape.kind) {
      case 'string':
        return textOf(bytes, this.sized(), this.at)
      case 'int32':
      case 'int16':
      case 'int64': {
        const start = this.at
        const value = this.long()
        return Number.isNaN(value) ? new Numeral(String(this.bigLong(start))) : value
      }
      case 'bytes':
        return bytes.subarray(this.sized(), this.at)
      case 'fixed':
        return bytes.subarray(this.take(shape.size), this.at)
      case 'double':
        return bytes.readDoubleLE(this.take(8))
      case 'float':
        return bytes.readFloatLE(this.take(4))
      case 'boolean':
        return this.#boolean()
      case 'enum':
        return shape.names[this.long()] ?? this.#noSymbol()
      default:
        return null
    }
  }

  skip(declared: Shape, depth: number): void {
    const shape = this.branch(declared)
    const { kind } = shape
    if (kind === 'string' || kind === 'bytes') this.sized()
    else if (kind === 'int64' || kind === 'int32') this.long()
    else if (kind === 'struct') {
      checkDepth(depth)
      this.#spend(1)
      for (const field of shape.children) this.skip(field, depth + 1)
    } else if (kind === 'array' || kind === 'map') {
      checkDepth(depth)
      this.#eachItem(() => {
        if (kind === 'map') this.sized()
        this.skip(shape.children[0]!, depth + 1)
      })
    } else if (kind !== 'null') this.#scalar(shape)
  }

  #boolean(): boolean {
    const byte = this.bytes[this.take(1)]!
    if (byte > 1) throw mismatch('a boolean is neither 0 nor 1')
    return byte === 1
  }

  #noSymbol(): never {
    throw mismatch('an enum has no such symbol')
  }

  #spend(items: number): void {
    if (!((this.#itemsLeft -= items) >= 0)) throw mismatch('it lists more items than it has bytes')
  }

  #eachItem(read: () => void): void {
    for (let count = this.long(); count !== 0; count = this.long()) {
      // A negative count is followed by the block's size.
      if (count < 0) this.long()
      this.#spend(Math.abs(count))
      for (let left = Math.abs(count); left > 0; left--) read()
    }
  }
}
