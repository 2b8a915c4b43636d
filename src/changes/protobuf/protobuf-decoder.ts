import { LIMITS } from '../../core/limits.js'
import type { EnvelopeSetting } from '../../core/table.js'
import { BadRecord } from '../bad-record.js'
import type { Slot } from '../columns/slot.js'
import { type Form, formsOf, hasCells, isWrapping, type Wrapping } from '../envelopes/forms.js'
import { JsonWriter } from '../json/json-writer.js'
import { CELLS, type FormatDecoder } from '../format-decoder.js'
import type { Slots, Target } from '../message.js'
import type { Shape } from '../schemas/shape.js'
import { SOURCE, type SourceField, sourceFieldOf, type SourceInfo } from '../source-info.js'
import type { Value } from '../values/value.js'
import type { MessageType, ProtobufField } from './message-type.js'
import { MessageView } from './message-view.js'
import { jsonOf, scalarOf, singleValueOf, writeCell } from './protobuf-values.js'

const wholeJson = new JsonWriter(LIMITS.recordBytes)

/** Reads records of one Protobuf message. */
export class ProtobufDecoder implements FormatDecoder {
  readonly shape: Shape
  readonly isStruct: boolean
  readonly #type: MessageType
  readonly #slots: Slots
  readonly #forms: Record<EnvelopeSetting, Form>
  readonly #hasCells: boolean
  readonly #view = new MessageView()
  readonly #slotsByType = new Map<MessageType, Slot[]>()
  readonly #before: ProtobufField | undefined
  readonly #after: ProtobufField | undefined
  readonly #op: ProtobufField | undefined
  readonly #source: ProtobufField | undefined
  readonly #sentMs: ProtobufField | undefined
  readonly #sourceFields: [ProtobufField, SourceField][]

  constructor(type: MessageType, slots: Slots) {
    this.isStruct = !type.wellKnown
    this.#type = type
    this.#slots = slots
    this.shape = type.shape
    this.#forms = formsOf(type.shape)
    this.#hasCells = hasCells(type.shape)
    const field = (name: string): ProtobufField | undefined => type.fields.find((each) => each.name === name)
    this.#before = field('before')
    this.#after = field('after')
    this.#op = field('op')
    this.#source = field('source')
    this.#sentMs = field('ts_ms')
    this.#sourceFields = (this.#source?.message?.fields ?? []).flatMap((each) => {
      const known = sourceFieldOf(each.name)
      return known === undefined ? [] : [[each, known] as [ProtobufField, SourceField]]
    })
  }

  readValue(
    bytes: Buffer,
    start: number,
    end: number,
    target: Target,
    envelope: EnvelopeSetting,
  ): Wrapping | undefined {
    const form = this.#forms[envelope]
    if (isWrapping(form)) return form
    const view = this.#view.openRecord(this.#type, bytes, start, end)
    target.message.reset(form)
    if (form === 'envelope') this.#envelope(view, target)
    else if (form === 'row') this.#row(view, this.#type, true)
    return undefined
  }

  readBefore(target: Target, hasEnough?: () => boolean): void {
    this.#image(this.#before!, target, hasEnough)
  }

  readKey(bytes: Buffer, start: number, end: number, envelope: EnvelopeSetting): number {
    if (!this.isStruct) return -1
    if (this.#hasCells && envelope !== 'none') return CELLS
    this.#row(this.#view.openRecord(this.#type, bytes, start, end), this.#type, false)
    return this.#type.fields.length
  }

  parse(bytes: Buffer, start: number, end: number): Value {
    const view = this.#view.openRecord(this.#type, bytes, start, end)
    return singleValueOf(view, this.#type) ?? jsonOf(view, this.#type, wholeJson)
  }

  #envelope(view: MessageView, target: Target): void {
    const { message } = target
    const op = this.#op
    if (op?.type === 'string') message.op = view.high(op) - view.low(op) === 1 ? view.bytes[view.low(op)]! : 0
    else if (op) {
      const letter = scalarOf(view, op)
      message.op = typeof letter === 'string' && letter.length === 1 ? letter.charCodeAt(0) : 0
    }
    message.hasBefore = this.#before !== undefined && view.has(this.#before)
    message.hasAfter = this.#after !== undefined && view.has(this.#after)
    if (message.hasBefore)
      [message.beforeStart, message.beforeEnd] = [view.low(this.#before!), view.high(this.#before!)]
    if (message.hasAfter) [message.afterStart, message.afterEnd] = [view.low(this.#after!), view.high(this.#after!)]
    if (message.hasAfter && !message.skipsRows) this.#image(this.#after!, target)
    const sentMs = this.#sentMs && view.has(this.#sentMs) ? scalarOf(view, this.#sentMs) : undefined
    if (typeof sentMs === 'number') message.sentMs = sentMs
    if (this.#sourceFields.length) this.#readSource(view.child(this.#source!), message.source)
  }

  #readSource(view: MessageView, source: SourceInfo): void {
    source.begin(view.bytes)
    for (const [field, known] of this.#sourceFields) {
      // A field that is left out may have been null or 0. Only MySQL's `row` is never null, and often 0.
      if (!view.has(field) && known !== SOURCE.row) continue
      const value = field.type === 'string' ? undefined : scalarOf(view, field)
      if (typeof value === 'number') source.setNumber(known, value)
      else if (field.type === 'string') source.setText(known, view.low(field), view.high(field))
      else if (typeof value === 'string' && field.message?.wellKnown === 'wrapper') {
        // A text in a wrapper message.
        const wrapper = view.child(field)
        const text = field.message.fields[0]!
        if (wrapper.bytes === view.bytes) source.setText(known, wrapper.low(text), wrapper.high(text))
      }
    }
  }

  #image(field: ProtobufField, target: Target, hasEnough?: () => boolean): void {
    if (field.shape.kind === 'struct') return this.#row(this.#view.child(field), field.message!, false, hasEnough)
    const document = scalarOf(this.#view, field)
    if (typeof document !== 'string') throw new BadRecord('its before or after is not a row')
    target.document(document)
  }

  #row(view: MessageView, type: MessageType, isFlat: boolean, hasEnough?: () => boolean): void {
    const { fields } = type
    let slots = this.#slotsByType.get(type)
    if (!slots)
      this.#slotsByType.set(type, (slots = fields.map(({ name, shape }) => this.#slots.slotFor(name, shape, isFlat))))
    for (let index = 0; index < slots.length && !hasEnough?.(); index++) writeCell(slots[index]!, view, fields[index]!)
  }
}
