import { BadRecord } from '../bad-record.js'
import type { Slot } from '../columns/slot.js'
import { type Decoder, kindOfStruct, type MessageKind, FLAG, flagOf, type Slots, type Target } from '../message.js'
import { present, type Shape } from '../schemas/shape.js'
import { type SourceField, sourceFieldOf, type SourceInfo } from '../source-info.js'
import { textOf, type Value } from '../values/value.js'
import { AvroReader } from './avro-reader.js'

/** Reads records of one Avro schema. */
export class AvroDecoder implements Decoder {
  readonly isStruct: boolean
  readonly #schema: Shape
  readonly #slots: Slots
  readonly #kind: MessageKind
  /** For each field of the top record. */
  readonly #flags: number[]
  readonly #slotsByStruct = new Map<Shape, Slot[]>()
  readonly #reader = new AvroReader()
  #before: Shape | undefined
  #sourceShape: Shape | undefined
  #sourceFields: (SourceField | undefined)[] = []

  constructor(schema: Shape, slots: Slots) {
    this.isStruct = schema.kind === 'struct'
    this.#schema = schema
    this.#slots = slots
    this.#kind = kindOfStruct(present(schema))
    this.#flags = present(schema).names.map(flagOf)
  }

  readValue(bytes: Buffer, start: number, end: number, target: Target): void {
    const reader = this.#reader.open(bytes, start, end)
    const shape = reader.branch(this.#schema)
    target.message.reset(shape.kind === 'null' ? 'null' : this.#kind)
    if (shape.kind !== 'struct' && shape.kind !== 'null') throw new BadRecord('its Avro value is not a record')
    if (shape.kind === 'null' || this.#kind === 'not-a-change') reader.skip(shape, 0)
    else if (this.#kind === 'envelope') this.#envelope(shape, target)
    else this.#row(shape, true)
    reader.finish()
  }

  readBefore(target: Target): void {
    this.#reader.at = target.message.beforeStart
    this.#image(this.#before!, target)
  }

  readKey(bytes: Buffer, start: number, end: number): number {
    const reader = this.#reader.open(bytes, start, end)
    const shape = reader.branch(this.#schema)
    if (shape.kind !== 'struct') return -1
    this.#row(shape, false)
    reader.finish()
    return shape.children.length
  }

  parse(bytes: Buffer, start: number, end: number): Value {
    const value = this.#reader.value(this.#reader.open(bytes, start, end).branch(this.#schema))
    this.#reader.finish()
    return value
  }

  #envelope({ children }: Shape, target: Target): void {
    const reader = this.#reader
    const { message } = target
    for (let index = 0; index < children.length; index++) {
      const shape = reader.branch(children[index]!)
      if (shape.kind === 'null') continue
      const flag = this.#flags[index]
      if (flag === FLAG.after) {
        message.hasAfter = true
        message.afterStart = reader.at
        if (message.skipsRows) reader.skip(shape, 1)
        else this.#image(shape, target)
        message.afterEnd = reader.at
      } else if (flag === FLAG.before) {
        this.#before = shape
        message.hasBefore = true
        message.beforeStart = reader.at
        reader.skip(shape, 1)
        message.beforeEnd = reader.at
      } else if (flag === FLAG.op) message.op = this.#op(shape)
      else if (flag === FLAG.source && shape.kind === 'struct') this.#source(shape, message.source)
      else if (flag === FLAG.time && shape.kind === 'int64') message.sentMs = reader.long()
      else reader.skip(shape, 1)
    }
  }

  #op(shape: Shape): number {
    const reader = this.#reader
    if (shape.kind === 'string') {
      const start = reader.sized()
      return reader.at - start === 1 ? reader.bytes[start]! : 0
    }
    const op = reader.value(shape)
    return typeof op === 'string' && op.length === 1 ? op.charCodeAt(0) : 0
  }

  #source(struct: Shape, source: SourceInfo): void {
    if (struct !== this.#sourceShape)
      [this.#sourceShape, this.#sourceFields] = [struct, struct.names.map(sourceFieldOf)]
    const reader = this.#reader
    const fields = this.#sourceFields
    for (let index = 0; index < fields.length; index++) {
      const shape = reader.branch(struct.children[index]!)
      const field = fields[index]
      if (field === undefined) reader.skip(shape, 2)
      else if (shape.kind === 'string') source.setText(field, reader.bytes, reader.sized(), reader.at)
      else if (shape.kind === 'int64' || shape.kind === 'int32') source.setNumber(field, reader.long())
      else reader.skip(shape, 2)
    }
  }

  #image(shape: Shape, target: Target): void {
    const reader = this.#reader
    if (shape.kind === 'struct') this.#row(shape, false)
    else if (shape.kind === 'string') target.document(textOf(reader.bytes, reader.sized(), reader.at))
    else throw new BadRecord('its before or after is not a row')
  }

  #row(struct: Shape, isFlat: boolean): void {
    const { children, names } = struct
    let slots = this.#slotsByStruct.get(struct)
    if (!slots)
      this.#slotsByStruct.set(
        struct,
        (slots = children.map((shape, index) => this.#slots.slotFor(names[index]!, shape, isFlat))),
      )
    for (let index = 0; index < slots.length; index++) this.#reader.into(slots[index]!, children[index]!)
  }
}
