import type { EnvelopeSetting } from '../../core/table.js'
import { BadRecord } from '../bad-record.js'
import { Heap } from '../columns/heap.js'
import type { Slot } from '../columns/slot.js'
import { FLAG, flagOf, flagsOfName, type Form, formOf, isWrapping, type Wrapping } from '../envelopes/forms.js'
import { CELLS } from '../format-decoder.js'
import type { Slots, Target } from '../message.js'
import { compactJson } from '../schemas/plain-value.js'
import { fieldOf, imageOf, type Shape } from '../schemas/shape.js'
import { SOURCE } from '../source-info.js'
import { ENTRY, KIND, type Tape } from '../tape/tape.js'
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
import { hasCellsAt } from './cells.js'
import { checkPropertyCount } from './properties.js'
import { PropertyIndex } from './property-index.js'
import { SourceBlock, wholeNumber } from './source-block.js'
import { JsonTemplates } from './json-templates.js'
import { unescape } from './unescape.js'

const unescaped = new Heap(1024)

/** How the top object is read. A survey writes nothing. */
type Pass = 'row' | 'envelope' | 'survey'

interface TopLevelField {
  flag: number
  slot: Slot
}

/** Reads JSON payloads of one shape, which is `any` where there is no schema. */
export class JsonLayout {
  readonly shape: Shape
  readonly templates: JsonTemplates
  readonly #scanner: JsonScanner
  readonly #top: PropertyIndex<TopLevelField>
  readonly #image: PropertyIndex<Slot>
  readonly #key: PropertyIndex<Slot>
  readonly #source = new SourceBlock()
  readonly #nameFlags: number
  /** What the last record was, and the property that it began with. */
  #lastForm: Form | undefined
  #lastOpening: TopLevelField | undefined
  #lastFlags = -1
  #lastSetting: EnvelopeSetting | undefined

  constructor(shape: Shape, scanner: JsonScanner, slots: Slots) {
    this.shape = shape
    this.#nameFlags = flagsOfName(shape)
    this.#scanner = scanner
    const image = imageOf(shape)
    this.#top = new PropertyIndex((name) => ({
      flag: flagOf(name),
      slot: slots.slotFor(name, fieldOf(shape, name), true),
    }))
    this.#image = new PropertyIndex((name) => slots.slotFor(name, fieldOf(image, name), false))
    this.#key = new PropertyIndex((name) => slots.slotFor(name, fieldOf(shape, name), false))
    this.templates = new JsonTemplates({
      shape,
      scanner,
      slotFor: (name, isFlat) => (isFlat ? this.#top.handlerOf(name).slot : this.#image.handlerOf(name)),
      readValue: (slot, bytes, tape, value) => this.#cellOnTape(slot, bytes, tape, value),
    })
  }

  readValue(target: Target, setting: EnvelopeSetting, mayLearn: boolean): Wrapping | undefined {
    const scanner = this.#scanner
    const first = scanner.peek()
    if (first !== OPEN_OBJECT) {
      scanner.skip(0)
      if (first === QUOTE) return 'text'
      if (first !== NULL_START) throw new BadRecord('its JSON value is not an object')
      target.message.reset('null')
      return undefined
    }
    // Only all of an object's names tell its form. One that begins like the last is read like it, and checked after.
    const start = scanner.at
    const opening = this.#top.first(scanner)?.handler
    const last = this.#lastForm
    const guess = opening === this.#lastOpening && (last === 'row' || last === 'envelope') ? last : 'survey'
    const form = this.#formOf(this.#readProperties(target, start, guess), setting)
    this.#lastOpening = opening
    if (form !== guess) {
      if (guess !== 'survey') target.undo()
      if (isWrapping(form)) return form
      if (form !== 'not-a-change') this.#readProperties(target, start, form)
    }
    target.message.kind = form
    if (mayLearn && form !== 'not-a-change') this.#learn(start, form, target, setting)
    return undefined
  }

  readBefore(target: Target, hasEnough?: () => boolean): void {
    this.#scanner.at = target.message.beforeStart
    this.#readImage(target, hasEnough)
  }

  /** Returns how many fields it has, -1 if it is not an object, or `CELLS`. */
  readKey(setting: EnvelopeSetting): number {
    const scanner = this.#scanner
    const isObject = scanner.peek() === OPEN_OBJECT
    if (isObject && (setting === 'none' || !hasCellsAt(scanner, this.#key))) return this.#row(this.#key)
    scanner.skip(0)
    return isObject ? CELLS : -1
  }

  #learn(start: number, form: 'envelope' | 'row', { message }: Target, setting: EnvelopeSetting): void {
    // A template does not look at what `source` says, which an envelope with added fields needs to be known as one.
    if (formOf((this.#lastFlags & ~FLAG.fromDebezium) | this.#nameFlags, setting) !== form) return
    const { at } = this.#scanner
    this.templates.learn(start, form, message.source)
    this.#scanner.at = at
  }

  #formOf(flags: number, setting: EnvelopeSetting): Form {
    if (flags !== this.#lastFlags || setting !== this.#lastSetting) this.#lastForm = formOf(flags, setting)
    this.#lastFlags = flags
    this.#lastSetting = setting
    return this.#lastForm!
  }

  /** Reads the top object, and returns its flags. */
  #readProperties(target: Target, start: number, pass: Pass): number {
    const scanner = this.#scanner
    const top = this.#top
    const { source } = target.message
    target.message.reset('row')
    scanner.at = start
    let flags = this.#nameFlags
    for (let property = top.first(scanner), count = 1; property; property = top.after(scanner, property)) {
      checkPropertyCount(count++)
      const { flag, slot } = property.handler
      const first = scanner.peek()
      flags |= flag
      if (flag & (FLAG.before | FLAG.after | FLAG.source) && first !== NULL_START) flags |= this.#factsAt(flag, first)
      if (flag === FLAG.source && first === OPEN_OBJECT) {
        const { at } = scanner
        this.#source.read(scanner, source)
        if (pass !== 'row') continue
        scanner.at = at
      }
      if (pass === 'row') this.#cell(slot, first)
      else if (first === NULL_START) scanner.word(first)
      else if (pass === 'survey' || flags & FLAG.cells) scanner.skip(1)
      else this.#envelopeProperty(target, flag, first)
    }
    const isPlaced = source.hasText(SOURCE.connector) || source.hasText(SOURCE.db) || source.hasText(SOURCE.table)
    if (isPlaced && source.hasNumber(SOURCE.ts_ms)) flags |= FLAG.fromDebezium
    // A row's own column called source says nothing of when or where it changed.
    if (pass === 'row' && flags & FLAG.sourceObject) source.reset()
    return flags
  }

  /** At the value of `before`, `after` or `source`. */
  #factsAt(flag: number, first: number): number {
    if (flag === FLAG.source) return first === OPEN_OBJECT ? FLAG.sourceObject : FLAG.misfit
    if (first === OPEN_OBJECT) return hasCellsAt(this.#scanner, this.#image) ? FLAG.cells : 0
    return this.#isAtImage(first) ? 0 : FLAG.misfit
  }

  /** MongoDB's images are JSON in a string. */
  #isAtImage(first: number): boolean {
    return first === OPEN_OBJECT || (first === QUOTE && this.#scanner.bytes[this.#scanner.at + 1] === OPEN_OBJECT)
  }

  #envelopeProperty(target: Target, flag: number, first: number): void {
    const scanner = this.#scanner
    const { message } = target
    const isImage = this.#isAtImage(first)
    if (flag === FLAG.after && isImage) {
      if (message.hasAfter) throw new BadRecord('it has two members called after')
      message.hasAfter = true
      message.afterStart = scanner.at
      if (message.skipsRows) scanner.skip(1)
      else this.#readImage(target)
      message.afterEnd = scanner.at
    } else if (flag === FLAG.time) message.sentMs = wholeNumber(scanner, first)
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

  #readImage(target: Target, hasEnough?: () => boolean): void {
    if (this.#scanner.peek() === QUOTE) target.document(this.#scanner.string())
    else this.#row(this.#image, hasEnough)
  }

  #row(properties: PropertyIndex<Slot>, hasEnough?: () => boolean): number {
    const scanner = this.#scanner
    let count = 0
    for (let property = properties.first(scanner); property; property = properties.after(scanner, property), count++) {
      checkPropertyCount(count)
      this.#cell(property.handler, scanner.peek())
      if (hasEnough?.()) break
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

  #cellOnTape(slot: Slot, bytes: Buffer, { entries }: Tape, value: number): void {
    const entry = value * ENTRY.size
    const scanner = this.#scanner.open(bytes, entries[entry + ENTRY.start]!, bytes.length)
    if (entries[entry] !== KIND.escaped || slot.takesWholeValues) return this.#cell(slot, scanner.peek())
    scanner.at = entries[entry + ENTRY.contentEnd]! + 1
    scanner.hasEscapes = true
    this.#escaped(slot, entries[entry + ENTRY.contentStart]!)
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
