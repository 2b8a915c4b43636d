import type { Slot } from '../columns/slot.js'
import { FLAG, flagOf } from '../envelopes/forms.js'
import type { Shape } from '../schemas/shape.js'
import { sourceFieldOf } from '../source-info.js'
import { ENTRY, KIND, type Tape } from '../tape/tape.js'
import { ABSENT, type RowPlace, Template, type TemplatePlan } from '../tape/template.js'
import { viewOf } from '../words.js'
import type { AvroReader } from './avro-reader.js'

/** What the scan does for each value of the tape. An image's step also says how many values it has. */
const STEP = { kind: 0, nullByte: 1, values: 2, size: 3 } as const
/** In place of the byte that stands for a union's null, which is 0 or 2. */
const REQUIRED = -1
/** A step that is no value: the end of an image. */
const IMAGE_END = -1

const KINDS: Partial<Record<Shape['kind'], number>> = {
  int16: KIND.scaled,
  int32: KIND.scaled,
  int64: KIND.scaled,
  string: KIND.text,
  bytes: KIND.binary,
  double: KIND.float,
  boolean: KIND.boolean,
}

/** A field that is one type, or that and null. */
function optionalOf(declared: Shape): { shape: Shape; nullByte: number } {
  const nullAt = declared.children.findIndex(({ kind }) => kind === 'null')
  const isOptional = declared.kind === 'union' && declared.children.length === 2 && nullAt >= 0
  return isOptional
    ? { shape: declared.children[1 - nullAt]!, nullByte: 2 * nullAt }
    : { shape: declared, nullByte: REQUIRED }
}

/** The low seven bits of each of a word's bytes, side by side. */
function septets(word: number): number {
  const pairs = (word & 0x007f007f) | ((word & 0x7f007f00) >> 1)
  return (pairs & 0x3fff) | ((pairs >> 2) & 0xfffc000)
}

/** Of a word in which a varint ends: `stops` has the top bit of each byte that could end it. */
const bytesUpTo = (stops: number): number => (39 - Math.clz32(stops & -stops)) >> 3
const bitsUpTo = (stops: number): number => stops ^ (stops - 1)

/** Puts the records of one schema on tapes. */
export class AvroScanner {
  readonly #reader: AvroReader
  readonly #template: Template
  readonly #steps: Int32Array
  /** As declared, for each value of the tape. */
  readonly #shapes: Shape[] = []
  readonly #source: number = ABSENT

  /** Undefined for an envelope of an unusual make, such as MongoDB's. */
  static of(
    struct: Shape,
    form: 'envelope' | 'row',
    reader: AvroReader,
    slotsOf: (struct: Shape) => Slot[],
  ): AvroScanner | undefined {
    const isKind = (field: Shape, ...kinds: Shape['kind'][]): boolean => kinds.includes(optionalOf(field).shape.kind)
    const isUsual = (field: Shape, index: number): boolean => {
      const flag = flagOf(struct.names[index]!)
      if (flag === FLAG.source)
        return isKind(field, 'struct') && optionalOf(field).shape.children.every((child) => !isKind(child, 'union'))
      if (flag === FLAG.before || flag === FLAG.after) return isKind(field, 'struct')
      return flag === FLAG.op ? isKind(field, 'string') : flag !== FLAG.time || isKind(field, 'int64')
    }
    return form === 'row' || struct.children.every(isUsual) ? new AvroScanner(struct, form, reader, slotsOf) : undefined
  }

  private constructor(struct: Shape, form: 'envelope' | 'row', reader: AvroReader, slotsOf: (struct: Shape) => Slot[]) {
    const steps: number[] = []
    const add = (declared: Shape, isImage = false): number => {
      const { shape, nullByte } = optionalOf(declared)
      const kind = isImage ? KIND.image : (KINDS[shape.kind] ?? KIND.other)
      steps.push(kind, nullByte, isImage ? shape.children.length : 0)
      return this.#shapes.push(declared) - 1
    }
    const addRow = (declared: Shape): RowPlace => {
      const { shape } = optionalOf(declared)
      const value = add(declared, true)
      for (const field of shape.children) add(field)
      steps.push(IMAGE_END, REQUIRED, shape.children.length)
      return { value, slots: () => slotsOf(shape) }
    }
    const plan: TemplatePlan = {
      form,
      shape: struct,
      before: undefined,
      after: form === 'row' ? addRow(struct) : undefined,
      op: ABSENT,
      time: ABSENT,
      source: [],
      steady: undefined,
      readValue: (slot, bytes, { entries }, value) =>
        reader
          .open(bytes, entries[value * ENTRY.size + ENTRY.start]!, entries[value * ENTRY.size + ENTRY.contentEnd]!)
          .into(slot, this.#shapes[value]!),
    }
    for (const [index, field] of form === 'row' ? [] : struct.children.entries()) {
      const flag = flagOf(struct.names[index]!)
      if (flag === FLAG.before) plan.before = addRow(field)
      else if (flag === FLAG.after) plan.after = addRow(field)
      else if (flag === FLAG.op) plan.op = add(field)
      else if (flag === FLAG.time) plan.time = add(field)
      else if (flag !== FLAG.source) add(field)
      else {
        this.#source = addRow(field).value
        for (const [at, name] of optionalOf(field).shape.names.entries()) {
          const known = sourceFieldOf(name)
          if (known !== undefined) plan.source.push([this.#source + 1 + at, known])
        }
      }
    }
    this.#reader = reader
    this.#template = new Template(plan)
    this.#steps = Int32Array.from(steps)
  }

  /** Undefined if the record is damaged, or its `source` is null. It may also throw `BadRecord`. */
  scan(bytes: Buffer, start: number, end: number, tape: Tape): Template | undefined {
    tape.reserve(this.#shapes.length)
    const { entries, numbers } = tape
    const steps = this.#steps
    const view = viewOf(bytes)
    const reader = this.#reader.open(bytes, start, end)
    const lastWords = bytes.length - 8
    let at = start
    for (let step = 0, value = 0; step < steps.length; step += STEP.size) {
      let kind = steps[step]!
      if (kind === IMAGE_END) {
        entries[(value - steps[step + STEP.values]! - 1) * ENTRY.size + ENTRY.contentEnd] = at
        continue
      }
      const entry = value * ENTRY.size
      const nullByte = steps[step + STEP.nullByte]!
      entries[entry + ENTRY.start] = at
      if (nullByte !== REQUIRED) {
        const byte = at < end ? bytes[at++]! : 1
        if (byte === nullByte) {
          if (kind === KIND.image) {
            value += steps[step + STEP.values]!
            step += (steps[step + STEP.values]! + 1) * STEP.size
          }
          entries[entry] = KIND.null
          value++
          continue
        }
        if (byte !== 2 - nullByte) return undefined
      }

      if (kind === KIND.scaled) {
        const first = at <= lastWords ? view.getInt32(at, true) : -1
        const second = at <= lastWords ? view.getInt32(at + 4, true) : -1
        const firstStops = ~first & 0x80808080
        const secondStops = ~second & 0x80808080
        if (firstStops !== 0) {
          const zigzag = septets(first & bitsUpTo(firstStops))
          numbers[value] = (zigzag >> 1) ^ -(zigzag & 1)
          at += bytesUpTo(firstStops)
        } else {
          const half = septets(second & bitsUpTo(secondStops)) * 2 ** 27 + (septets(first) >> 1)
          if (secondStops !== 0 && half < Number.MAX_SAFE_INTEGER) {
            numbers[value] = first & 1 ? -half - 1 : half
            at += 4 + bytesUpTo(secondStops)
          } else {
            reader.at = at
            if (Number.isNaN((numbers[value] = reader.long()))) kind = KIND.other
            at = reader.at
          }
        }
        entries[entry + ENTRY.scale] = 0
      } else if (kind === KIND.text || kind === KIND.binary) {
        reader.at = at
        entries[entry + ENTRY.contentStart] = reader.sized()
        at = reader.at
      } else if (kind === KIND.image) entries[entry + ENTRY.contentStart] = at
      else if (kind === KIND.boolean) {
        if (at >= end || (numbers[value] = bytes[at++]!) > 1) return undefined
      } else if (kind === KIND.float) {
        if ((at += 8) > end) return undefined
        numbers[value] = view.getFloat64(at - 8, true)
      } else {
        reader.at = entries[entry + ENTRY.start]!
        reader.skip(this.#shapes[value]!, 2)
        at = reader.at
      }
      entries[entry] = kind
      entries[entry + ENTRY.contentEnd] = at
      value++
    }
    const lacksSource = this.#source !== ABSENT && entries[this.#source * ENTRY.size] === KIND.null
    return at === end && !lacksSource ? this.#template : undefined
  }
}
