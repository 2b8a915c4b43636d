import { isUtf8 } from 'node:buffer'
import type { Slot } from '../columns/slot.js'
import { FLAG, flagOf } from '../envelopes/forms.js'
import type { Shape } from '../schemas/shape.js'
import { isOfOrigin, maySteady, sourceFieldOf, type SourceInfo } from '../source-info.js'
import type { Tape } from '../tape/tape.js'
import { ABSENT, type RowPlace, Template, type TemplatePlan } from '../tape/template.js'
import { type JsonPattern, PatternBuilder } from './json-pattern.js'
import { CLOSE_OBJECT, type JsonScanner, NULL_START, OPEN_OBJECT, QUOTE } from './json-scanner.js'

/** An insert, an update and a delete, before and after a change of columns, with some to spare. */
const MAX_TEMPLATES = 8
/** Learning costs as much as reading many records, so a topic whose records fit no template is seldom tried. */
const DEBT = { ofMiss: 256, most: 32 * 256 }
const MAX_STEADY = { names: 256, bytes: 128 }
const PARTS = FLAG.before | FLAG.after | FLAG.source

/** What the full reader lends. */
export interface FullReader {
  shape: Shape
  scanner: JsonScanner
  slotFor(name: string, isFlat: boolean): Slot
  readValue: TemplatePlan['readValue']
}

interface Property {
  name: string
  start: number
  end: number
  first: number
}

/** Learns what a topic's JSON records look like, and puts those that look the same on tapes. */
export class JsonTemplates {
  readonly #reader: FullReader
  /** Latest first. */
  readonly #known: { pattern: JsonPattern; template: Template }[] = []
  /** For each field of `source`, the one value that it has had so far; or null. */
  readonly #steadyValues = new Map<string, string | null>()
  #debt = 0

  constructor(reader: FullReader) {
    this.#reader = reader
  }

  /** Passes the object at the scanner, if a template fits it. */
  scan(tape: Tape): Template | undefined {
    if (this.#debt > 0 && --this.#debt > DEBT.most) return undefined
    const { scanner } = this.#reader
    const { at } = scanner
    for (let index = 0; index < this.#known.length; index++) {
      const { pattern, template } = this.#known[index]!
      if (pattern.scan(scanner, tape)) return template
      scanner.at = at
    }
    return undefined
  }

  /** From the object at `start`, which the full reader has just read as this form. It leaves the scanner anywhere. */
  learn(start: number, form: 'envelope' | 'row', source: SourceInfo): void {
    if (this.#debt > DEBT.most) return
    this.#debt += DEBT.ofMiss
    const { scanner, shape, readValue, slotFor } = this.#reader
    const properties = this.#propertiesAt(start)
    const end = scanner.at
    const flags = properties.map(({ name }) => flagOf(name))
    const telling = flags.filter((flag) => flag & (PARTS | FLAG.op | FLAG.time))
    // In a row, the values under such names decide whether it is one.
    if (form === 'row' ? flags.some((flag) => flag & PARTS) : new Set(telling).size < telling.length) return

    const pattern = new PatternBuilder(scanner.bytes, start)
    const addRow = (object: { start: number; end: number }, isFlat: boolean): RowPlace => {
      const columns = this.#propertiesAt(object.start)
      const names = columns.map(({ name }) => name)
      return {
        value: pattern.addRow(object, columns, !isFlat),
        slots: () => Array.from(names, (name) => slotFor(name, isFlat)),
      }
    }
    const plan: TemplatePlan = {
      form,
      shape,
      before: undefined,
      after: form === 'row' ? addRow({ start, end }, true) : undefined,
      op: ABSENT,
      time: ABSENT,
      source: [],
      steady: undefined,
      readValue,
    }
    for (const [index, property] of form === 'row' ? [] : properties.entries()) {
      const flag = flags[index]!
      if (flag === FLAG.op) plan.op = pattern.addValue(property)
      else if (flag === FLAG.time) plan.time = pattern.addValue(property)
      else if (!(flag & PARTS)) pattern.addValue(property)
      else if (property.first === NULL_START) continue
      else if (property.first !== OPEN_OBJECT) return
      else if (flag === FLAG.source) Object.assign(plan, this.#addSource(pattern, property, source))
      else plan[flag === FLAG.before ? 'before' : 'after'] = addRow(property, false)
    }
    const built = pattern.build(end)
    if (!built) return
    this.#known.unshift({ pattern: built, template: new Template(plan) })
    this.#known.splice(MAX_TEMPLATES)
  }

  /** Most of a `source` is the same in every record, and is matched with the names around it. */
  #addSource(
    pattern: PatternBuilder,
    { start }: Property,
    source: SourceInfo,
  ): Pick<TemplatePlan, 'source' | 'steady'> {
    const properties = this.#propertiesAt(start).map((property) => ({
      ...property,
      field: sourceFieldOf(property.name),
      isSteady: this.#isSteady(property),
    }))
    const hasSteadyOrigin = properties.every(({ field, isSteady }) => isSteady || !isOfOrigin(field))
    const [varying, steady]: [TemplatePlan['source'], number[]] = [[], []]
    for (const property of properties) {
      const { field } = property
      if (!property.isSteady || !maySteady(field) || (isOfOrigin(field) && !hasSteadyOrigin)) {
        const value = pattern.addValue(property)
        if (field !== undefined) varying.push([value, field])
      } else if (field !== undefined) steady.push(field)
    }
    return { source: varying, steady: source.steadyPart(steady, hasSteadyOrigin) }
  }

  #isSteady({ name, start, end, first }: Property): boolean {
    const values = this.#steadyValues
    if (!values.has(name) && values.size >= MAX_STEADY.names) return false
    const isShortText = (first === QUOTE || first === NULL_START) && end - start <= MAX_STEADY.bytes
    const bytes = this.#reader.scanner.bytes.subarray(start, end)
    const text = isShortText && isUtf8(bytes) ? bytes.toString() : null
    values.set(name, !values.has(name) || values.get(name) === text ? text : null)
    return values.get(name) !== null
  }

  #propertiesAt(objectStart: number): Property[] {
    const { scanner } = this.#reader
    const properties: Property[] = []
    scanner.at = objectStart
    for (let more = scanner.enter(CLOSE_OBJECT); more; more = scanner.more(CLOSE_OBJECT)) {
      const name = scanner.name()
      const first = scanner.peek()
      const start = scanner.at
      scanner.skip(1)
      properties.push({ name, start, end: scanner.at, first })
    }
    return properties
  }
}
