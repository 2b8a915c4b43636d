import { LIMITS } from '../../core/limits.js'
import type { EnvelopeSetting } from '../../core/table.js'
import { BadRecord } from '../bad-record.js'
import type { Slot } from '../columns/slot.js'
import { FLAG, flagOf, type Form, formsOf, hasCells, isWrapping, type Wrapping } from '../envelopes/forms.js'
import { JsonWriter } from '../json/json-writer.js'
import { CELLS, type FormatDecoder } from '../format-decoder.js'
import type { Slots, Target } from '../message.js'
import { type Shape, shapeOf } from '../schemas/shape.js'
import { sourceFieldOf, type SourceInfo } from '../source-info.js'
import type { Tape } from '../tape/tape.js'
import type { Template } from '../tape/template.js'
import { textOf, type Value } from '../values/value.js'
import { AvroReader } from './avro-reader.js'
import { AvroScanner } from './avro-scanner.js'

/** What is known of a schema's record or, if the schema is a union, of one of its branches. */
interface TopLevel {
  shape: Shape
  forms: Record<EnvelopeSetting, Form>
  /** For each field. */
  flags: number[]
  hasCells: boolean
  /** Its name, if there are several records to tell it from. */
  branch: string | undefined
}

/** The column that says which of a union's records a row was. */
const BRANCH_COLUMN = '_type'
const wholeJson = new JsonWriter(LIMITS.recordBytes)

function topLevelsOf(schema: Shape): TopLevel[] {
  const shapes = schema.kind === 'union' ? schema.children : [schema]
  const isChoice = shapes.filter(({ kind }) => kind === 'struct').length > 1
  return shapes.map((shape, index) => ({
    shape,
    forms: formsOf(shape),
    flags: shape.names.map(flagOf),
    hasCells: hasCells(shape),
    branch: isChoice ? schema.names[index] : undefined,
  }))
}

/** Reads records of one Avro schema. */
export class AvroDecoder implements FormatDecoder {
  readonly isStruct: boolean
  readonly #schema: Shape
  readonly #slots: Slots
  readonly #topLevels: TopLevel[]
  #top: TopLevel
  #branchSlot: Slot | undefined
  readonly #slotsByStruct = new Map<Shape, Slot[]>()
  #lastStruct: Shape | undefined
  #lastSlots: Slot[] = []
  readonly #reader = new AvroReader()
  #before: Shape | undefined
  /** Null if its records cannot be scanned. */
  #scanner: AvroScanner | null | undefined

  constructor(schema: Shape, slots: Slots) {
    this.isStruct = schema.kind === 'struct'
    this.#schema = schema
    this.#slots = slots
    this.#topLevels = topLevelsOf(schema)
    this.#top = this.#topLevels[0]!
  }

  get shape(): Shape {
    return this.#top.shape
  }

  scan(bytes: Buffer, start: number, end: number, tape: Tape, envelope: EnvelopeSetting): Template | undefined {
    if (this.#scanner === undefined) {
      const form = this.isStruct && this.#top.forms[envelope]
      const slotsOf = (struct: Shape): Slot[] => this.#slotsOf(struct, form === 'row')
      this.#scanner =
        ((form === 'envelope' || form === 'row') && AvroScanner.of(this.#schema, form, this.#reader, slotsOf)) || null
    }
    return this.#scanner?.scan(bytes, start, end, tape)
  }

  readValue(
    bytes: Buffer,
    start: number,
    end: number,
    target: Target,
    envelope: EnvelopeSetting,
  ): Wrapping | undefined {
    const { shape, forms, branch } = this.#open(bytes, start, end)
    const form = shape.kind === 'null' ? 'null' : forms[envelope]
    if (form !== 'null' && isWrapping(form)) return form
    target.message.reset(form)
    if (form === 'envelope') this.#envelope(shape, target)
    else if (form !== 'row') this.#reader.skip(shape, 0)
    else {
      if (branch) (this.#branchSlot ??= this.#slots.slotFor(BRANCH_COLUMN, shapeOf('string'), false)).value(branch)
      this.#row(shape, true)
    }
    this.#reader.finish()
    return undefined
  }

  readBefore(target: Target, hasEnough?: () => boolean): void {
    this.#reader.at = target.message.beforeStart
    this.#image(this.#before!, target, hasEnough)
  }

  readKey(bytes: Buffer, start: number, end: number, envelope: EnvelopeSetting): number {
    const top = this.#open(bytes, start, end)
    if (top.shape.kind !== 'struct') return -1
    if (top.hasCells && envelope !== 'none') return CELLS
    this.#row(top.shape, false)
    this.#reader.finish()
    return top.shape.children.length
  }

  parse(bytes: Buffer, start: number, end: number): Value {
    const value = this.#reader.value(this.#open(bytes, start, end).shape, wholeJson)
    this.#reader.finish()
    return value
  }

  #open(bytes: Buffer, start: number, end: number): TopLevel {
    const shape = this.#reader.open(bytes, start, end).branch(this.#schema)
    if (shape !== this.#top.shape) this.#top = this.#topLevels.find((each) => each.shape === shape)!
    return this.#top
  }

  #envelope({ children }: Shape, target: Target): void {
    const reader = this.#reader
    const { message } = target
    for (let index = 0; index < children.length; index++) {
      const shape = reader.branch(children[index]!)
      if (shape.kind === 'null') continue
      const flag = this.#top.flags[index]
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

  #source({ names, children }: Shape, source: SourceInfo): void {
    const reader = this.#reader
    source.begin(reader.bytes)
    for (let index = 0; index < children.length; index++) {
      const [shape, field] = [reader.branch(children[index]!), sourceFieldOf(names[index]!)]
      if (field !== undefined && shape.kind === 'string') source.setText(field, reader.sized(), reader.at)
      else if (field !== undefined && (shape.kind === 'int32' || shape.kind === 'int64'))
        source.setNumber(field, reader.long())
      else reader.skip(shape, 2)
    }
  }

  #image(shape: Shape, target: Target, hasEnough?: () => boolean): void {
    const reader = this.#reader
    if (shape.kind === 'struct') this.#row(shape, false, hasEnough)
    else if (shape.kind === 'string') target.document(textOf(reader.bytes, reader.sized(), reader.at))
    else throw new BadRecord('its before or after is not a row')
  }

  #row(struct: Shape, isFlat: boolean, hasEnough?: () => boolean): void {
    const { children } = struct
    const slots = struct === this.#lastStruct ? this.#lastSlots : this.#slotsOf(struct, isFlat)
    for (let index = 0; index < slots.length && !hasEnough?.(); index++)
      this.#reader.into(slots[index]!, children[index]!)
  }

  #slotsOf(struct: Shape, isFlat: boolean): Slot[] {
    let slots = this.#slotsByStruct.get(struct)
    if (!slots) {
      this.#slots.noteFields?.(struct)
      slots = Array.from(struct.children, (shape, index) => this.#slots.slotFor(struct.names[index]!, shape, isFlat))
      this.#slotsByStruct.set(struct, slots)
    }
    this.#lastStruct = struct
    return (this.#lastSlots = slots)
  }
}
