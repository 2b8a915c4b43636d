import { BadRecord } from '../bad-record.js'
import { Heap } from '../columns/heap.js'
import type { Slot } from '../columns/slot.js'
import { kindOfFields, FLAG, flagOf, type Slots, type Target } from '../message.js'
import { isOp } from '../ops.js'
import { compactJson } from '../schemas/plain-value.js'
import { fieldOf, type Shape } from '../schemas/shape.js'
import { JsonText } from '../values/value.js'
import {
  FALSE_START,
  type JsonScanner,
  NULL_START,
  OPEN_ARRAY,
  OPEN_OBJECT,
  QUOTE,
  TRUE_START,
} from './json-scanner.js'
import { type Property, PropertyIndex } from './property-index.js'
import { SourceBlock, wholeNumber } from './source-block.js'
import { unescape } from './unescape.js'

const unescaped = new Heap(1024)

interface TopLevelField {
  flag: number
  slot: Slot
}

/** Reads JSON payloads of one shape, which is `any` where there is no schema. */
export class JsonLayout {
  readonly #scanner: JsonScanner
  readonly #top: PropertyIndex<TopLevelField>
  readonly #image: PropertyIndex<Slot>
  readonly #key: PropertyIndex<Slot>
  readonly #source = new SourceBlock()

  constructor(shape: Shape, scanner: JsonScanner, slots: Slots) {
    this.#scanner = scanner
    const image = shape.names.includes('after') ? fieldOf(shape, 'after') : fieldOf(shape, 'before')
    this.#top = new PropertyIndex((name) => ({
      flag: flagOf(name),
      slot: slots.slotFor(name, fieldOf(shape, name), true),
    }))
    this.#image = new PropertyIndex((name) => slots.slotFor(name, fieldOf(image, name), false))
    this.#key = new PropertyIndex((name) => slots.slotFor(name, fieldOf(shape, name), false))
  }

  readValue(target: Target): void {
    const scanner = this.#scanner
    const { message } = target
    const first = scanner.peek()
    if (first !== OPEN_OBJECT) {
      scanner.skip(0)
      if (first !== NULL_START) throw new BadRecord('its JSON value is not an object')
      return message.reset('null')
    }
    // Only all of an object's names tell its kind, but the first nearly always does, which saves a second pass.
    const start = scanner.at
    const opening = this.#top.first(scanner)
    const isFlat = (opening?.handler.flag ?? 0) >= FLAG.ddl
    const kind = kindOfFields(this.#readProperties(target, opening, isFlat))
    if (kind !== (isFlat ? 'row' : 'envelope')) {
      target.undo()
      if (kind !== 'not-a-change') {
        scanner.at = start
        this.#readProperties(target, this.#top.first(scanner), !isFlat)
      }
    }
    message.kind = kind
  }

  readBefore(target: Target): void {
    this.#scanner.at = target.message.beforeStart
    this.#readImage(target)
  }

  /** Returns how many fields it has, or -1 if it is not an object. */
  readKey(): number {
    if (this.#scanner.peek() === OPEN_OBJECT) return this.#row(this.#key)
    this.#scanner.skip(0)
    return -1
  }

  /** From its first value on, reads the top object as a flat row or as an envelope, and returns its properties' flags. */
  #readProperties(target: Target, opening: Property<TopLevelField> | undefined, isFlat: boolean): number {
    const scanner = this.#scanner
    const top = this.#top
    target.message.reset('row')
    let flags = 0
    /** Those of the properties that hold what an envelope's would. */
    let fitting = 0
    for (let property = opening; property; property = top.after(scanner, property)) {
      const { flag, slot } = property.handler
      const first = scanner.peek()
      flags |= flag
      if (flag === FLAG.op ? first === QUOTE && this.#isAtOp() : first === OPEN_OBJECT) fitting |= flag
      if (isFlat) this.#cell(slot, first)
      else if (first === NULL_START) scanner.word(first)
      else this.#envelopeProperty(target, flag, first)
    }
    const isChange = fitting & FLAG.op && fitting & (FLAG.before | FLAG.after)
    return flags | (fitting & FLAG.source ? FLAG.sourceObject : 0) | (isChange ? FLAG.change : 0)
  }

  #isAtOp(): boolean {
    const { bytes, at, end } = this.#scanner
    return at + 2 < end && bytes[at + 2] === QUOTE && isOp(bytes[at + 1]!)
  }

  #envelopeProperty(target: Target, flag: number, first: number): void {
    const scanner = this.#scanner
    const { message } = target
    const isImage = first === OPEN_OBJECT || (first === QUOTE && scanner.bytes[scanner.at + 1] === OPEN_OBJECT)
    if (flag === FLAG.after && isImage) {
      if (message.hasAfter) throw new BadRecord('it has two members called after')
      message.hasAfter = true
      message.afterStart = scanner.at
      if (message.skipsRows) scanner.skip(1)
      else this.#readImage(target)
      message.afterEnd = scanner.at
    } else if (flag === FLAG.source && first === OPEN_OBJECT) this.#source.read(scanner, message.source)
    else if (flag === FLAG.time) message.sentMs = wholeNumber(scanner, first)
    else if (flag === FLAG.op && first === QUOTE) {
      const start = scanner.skipString()
      message.op = scanner.at - start === 2 ? scanner.bytes[start]! : 0
    } else if (flag === FLAG.before && isImage) {
      message.hasBefore = true
      message.beforeStart = scanner.at
      scanner.skip(1)
      message.beforeEnd = scanner.at
    } else scanner.skip(1)
  }

  #readImage(target: Target): void {
    if (this.#scanner.peek() === QUOTE) target.document(this.#scanner.string())
    else this.#row(this.#image)
  }

  #row(properties: PropertyIndex<Slot>): number {
    const scanner = this.#scanner
    let count = 0
    for (let property = properties.first(scanner); property; property = properties.after(scanner, property), count++) {
      this.#cell(property.handler, scanner.peek())
    }
    return count
  }

  #cell(slot: Slot, first: number): void {
    const scanner = this.#scanner
    const start = scanner.at
    if (first === NULL_START) {
      scanner.word(first)
      slot.null()
    } else if (first === OPEN_OBJECT || first === OPEN_ARRAY) this.#nested(slot)
    else if (slot.takesWholeValues) slot.value(scanner.value(1))
    else if (first === QUOTE) {
      scanner.skipString()
      if (scanner.hasEscapes) this.#escaped(slot, start + 1)
      else slot.text(scanner.bytes, start + 1, scanner.at - 1)
    } else if (first === TRUE_START || first === FALSE_START) {
      scanner.word(first)
      slot.boolean(first === TRUE_START)
    } else if (scanner.number()) slot.scaled(scanner.unscaled, scanner.scale)
    else slot.value(scanner.numeralFrom(start))
  }

  #escaped(slot: Slot, start: number): void {
    const scanner = this.#scanner
    unescaped.reserve(scanner.at - start)
    const end = unescape(scanner, start, scanner.at - 1, unescaped, 0)
    if (end < 0) slot.value(scanner.stringFrom(start))
    else slot.text(unescaped.bytes, 0, end)
  }

  #nested(slot: Slot): void {
    const scanner = this.#scanner
    const start = scanner.at
    scanner.sawSpace = false
    scanner.skip(1)
    if (!slot.keepsNested()) return
    const json = new JsonText(scanner.bytes.subarray(start, scanner.at))
    slot.value(scanner.sawSpace ? compactJson(json) : json)
  }
}
