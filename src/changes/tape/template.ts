import type { Slot } from '../columns/slot.js'
import type { Message } from '../message.js'
import type { Shape } from '../schemas/shape.js'
import type { SourceField, SteadySource } from '../source-info.js'
import { ENTRY, KIND, type Tape } from './tape.js'

export const ABSENT = -1

/** A row's place on a tape: an entry for the whole, and then one for each slot. */
export interface RowPlace {
  value: number
  slots(): Slot[]
}

export interface TemplatePlan {
  form: 'envelope' | 'row'
  shape: Shape
  before: RowPlace | undefined
  /** Or the whole record, if that is a row. */
  after: RowPlace | undefined
  /** The numbers of their values on the tape, or `ABSENT`. */
  op: number
  time: number
  source: [value: number, field: SourceField][]
  steady: SteadySource | undefined
  /** The format's own reader, for a value that is not plain. */
  readValue(slot: Slot, bytes: Buffer, tape: Tape, value: number): void
}

/**
 * What the values on a tape mean. A topic's records nearly all look alike, so each format finds their values in one
 * tight loop, and leaves any other record to its full reader. Both must give the same result.
 */
export class Template {
  readonly #plan: TemplatePlan
  readonly #before: number
  readonly #after: number
  readonly #source: Int32Array
  #afterSlots: Slot[] | undefined
  #beforeSlots: Slot[] | undefined

  constructor(plan: TemplatePlan) {
    this.#plan = plan
    this.#before = plan.before?.value ?? ABSENT
    this.#after = plan.after?.value ?? ABSENT
    this.#source = Int32Array.from(plan.source.flat())
  }

  /** Fills the message, and writes no row. */
  describe(bytes: Buffer, { entries, numbers }: Tape, message: Message): void {
    const { form, shape, op, time, steady } = this.#plan
    message.reset(form)
    if (message.bytes !== bytes) message.bytes = bytes
    if (message.shape !== shape) message.shape = shape
    if (form === 'row') return
    const before = this.#before * ENTRY.size
    if (before >= 0 && entries[before] === KIND.image) {
      message.hasBefore = true
      message.beforeStart = entries[before + ENTRY.contentStart]!
      message.beforeEnd = entries[before + ENTRY.contentEnd]!
    }
    const after = this.#after * ENTRY.size
    if (after >= 0 && entries[after] === KIND.image) {
      message.hasAfter = true
      message.afterStart = entries[after + ENTRY.contentStart]!
      message.afterEnd = entries[after + ENTRY.contentEnd]!
    }
    if (op >= 0 && entries[op * ENTRY.size] === KIND.text) {
      const start = entries[op * ENTRY.size + ENTRY.contentStart]!
      if (entries[op * ENTRY.size + ENTRY.contentEnd] === start + 1) message.op = bytes[start]!
    }
    if (time >= 0 && isCount(entries, numbers, time)) message.sentMs = numbers[time]!

    const { source } = message
    const fields = this.#source
    source.begin(bytes, steady)
    for (let at = 0; at < fields.length; at += 2) {
      const value = fields[at]!
      const field = fields[at + 1] as SourceField
      const entry = value * ENTRY.size
      const kind = entries[entry]
      if (kind === KIND.text || kind === KIND.escaped)
        source.setText(
          field,
          entries[entry + ENTRY.contentStart]!,
          entries[entry + ENTRY.contentEnd]!,
          kind === KIND.escaped,
        )
      else if (isCount(entries, numbers, value)) source.setNumber(field, numbers[value]!)
    }
  }

  /** Writes the row, or the envelope's `after` if it has one. */
  writeRow(bytes: Buffer, tape: Tape): void {
    if (this.#after >= 0 && tape.entries[this.#after * ENTRY.size] === KIND.image)
      this.#write(bytes, tape, this.#after + 1, (this.#afterSlots ??= this.#plan.after!.slots()), undefined)
  }

  writeBefore(bytes: Buffer, tape: Tape, hasEnough: (() => boolean) | undefined): void {
    this.#write(bytes, tape, this.#before + 1, (this.#beforeSlots ??= this.#plan.before!.slots()), hasEnough)
  }

  #write(bytes: Buffer, tape: Tape, first: number, slots: Slot[], hasEnough: (() => boolean) | undefined): void {
    const { entries, numbers } = tape
    for (let index = 0; index < slots.length; index++) {
      const slot = slots[index]!
      const value = first + index
      const entry = value * ENTRY.size
      const kind = entries[entry]
      if (kind === KIND.null) slot.null()
      else if (slot.takesWholeValues) this.#plan.readValue(slot, bytes, tape, value)
      else if (kind === KIND.scaled) slot.scaled(numbers[value]!, entries[entry + ENTRY.scale]!)
      else if (kind === KIND.text)
        slot.text(bytes, entries[entry + ENTRY.contentStart]!, entries[entry + ENTRY.contentEnd]!)
      else if (kind === KIND.boolean) slot.boolean(numbers[value] === 1)
      else if (kind === KIND.float) slot.float(numbers[value]!)
      else if (kind === KIND.binary)
        slot.binary(bytes, entries[entry + ENTRY.contentStart]!, entries[entry + ENTRY.contentEnd]!)
      else this.#plan.readValue(slot, bytes, tape, value)
      if (hasEnough !== undefined && hasEnough()) return
    }
  }
}

/** Whether a value is a whole number that is not negative. */
const isCount = (entries: Int32Array, numbers: Float64Array, value: number): boolean =>
  entries[value * ENTRY.size] === KIND.scaled && entries[value * ENTRY.size + ENTRY.scale] === 0 && numbers[value]! >= 0
