import { LIMITS } from '../../core/limits.js'
import { BadRecord } from '../bad-record.js'
import { variableScaleDecimal } from '../schemas/refinements.js'
import { formatDecimal } from '../values/decimals.js'
import { JsonText, Numeral, textOf, toJson, type Value } from '../values/value.js'
import type { Binding } from './binding.js'
import { type ColumnBuffer, MISFIT, NULL, UNCHANGED } from './column-buffer.js'
import { bytesFor, Field, LONE_SURROGATE } from './field.js'
import type { Rows } from './rows.js'
import type { RowWriter } from './row-writer.js'

/** Returns undefined if the column's type must wait for a value. */
export type Bind = (first: Value) => Binding | undefined

const UNBOUND = new Field()
const EMPTY_OBJECT = new JsonText(Buffer.from('{}'))

/**
 * A decoder's handle on one source column. It writes each value into the current row: straight through the column's
 * field if it fits, and otherwise through `value`, which adds or widens the column or moves the value to `_rescued`.
 */
export class Slot {
  /** While true, decoders call `value` alone. */
  takesWholeValues = true
  readonly #writer: RowWriter
  readonly #bind: Bind
  #binding: Binding | undefined
  #field = UNBOUND
  /** Copied from the binding, so that a plain value is stored in a few steps. */
  #buffer: ColumnBuffer | undefined = undefined
  #rows: Rows
  #takesPlainNull = false
  #plainScale = -1
  #factor = NaN
  #least = NaN
  #most = NaN
  #plainTextBytes = -1
  /** The writer's generation in which a null last found no column, so that later nulls need not look again. */
  #noColumnIn = -1

  constructor(writer: RowWriter, bind: Bind) {
    this.#writer = writer
    this.#bind = bind
    this.#rows = writer.rows
  }

  /** The next value binds it again. */
  unbind(): void {
    this.#binding = undefined
    this.#field = UNBOUND
    this.takesWholeValues = true
    this.#buffer = undefined
    this.#takesPlainNull = false
    this.#plainScale = this.#plainTextBytes = -1
  }

  null(): void {
    if (this.#takesPlainNull) this.#buffer!.states[this.#rows.count] = NULL
    else this.#fitNull()
  }

  #fitNull(): void {
    const buffer = (this.#binding ?? this.#bindFor(null))?.column?.buffer
    if (this.#binding?.takesNull) buffer!.setNullKey(this.#writer.rows.count)
    else if (buffer && !this.#binding!.isJoined) buffer.states[this.#writer.rows.count] = NULL
  }

  /** The source left the value out because it did not change. */
  unchanged(): void {
    const buffer = (this.#binding ?? this.#bindFor(null))?.column?.buffer
    if (buffer) buffer.states[this.#writer.rows.count] = UNCHANGED
    this.#writer.hasUnchanged = true
  }

  scaled(unscaled: number, scale: number): void {
    const value = unscaled * this.#factor
    if (scale === this.#plainScale && value >= this.#least && value <= this.#most)
      this.#buffer!.setInteger(this.#rows.count, value)
    else this.#fitScaled(unscaled, scale)
  }

  #fitScaled(unscaled: number, scale: number): void {
    if (!this.#field.scaled(this.#writer.rows.count, unscaled, scale))
      this.value(new Numeral(formatDecimal(unscaled, scale)))
  }

  float(value: number): void {
    if (!this.#field.float(this.#writer.rows.count, value)) this.value(value)
  }

  boolean(value: boolean): void {
    if (!this.#field.boolean(this.#writer.rows.count, value)) this.value(value)
  }

  text(bytes: Buffer, start: number, end: number): void {
    const rows = this.#rows
    if (end - start <= this.#plainTextBytes)
      this.#buffer!.setRange(rows.count, rows.heap.add(bytes, start, end, true), end - start)
    else this.#fitText(bytes, start, end)
  }

  #fitText(bytes: Buffer, start: number, end: number): void {
    if (this.#isPlaceholder(bytes, start, end) || this.#field.text(this.#writer.rows.count, bytes, start, end)) return
    this.value(textOf(bytes, start, end))
  }

  binary(bytes: Buffer, start: number, end: number): void {
    if (this.#isPlaceholder(bytes, start, end) || this.#field.binary(this.#writer.rows.count, bytes, start, end)) return
    this.value(bytes.subarray(start, end))
  }

  /** Whether an object or array is worth turning into JSON, which for an excluded column it is not. */
  keepsNested(): boolean {
    const binding = this.#binding ?? this.#bindFor(EMPTY_OBJECT)
    return binding?.keepsNested ?? binding?.column !== undefined
  }

  /** A `JsonText` must be compact. */
  value(original: Value): void {
    if (original === null) return this.null()
    const { field, column } = this.#binding ?? this.#bindFor(original)!
    const row = this.#writer.rows.count
    const bytes = bytesFor(original)
    if (bytes && this.#isPlaceholder(bytes, 0, bytes.length)) return
    // Base64 is a third longer than what it holds. Anything longer still is refused before it is copied.
    if (column && bytes && bytes.length > LIMITS.valueBytes * 1.34) throw tooLong(column.buffer)
    const value = column?.needsPlainForm ? column.plain(original) : original
    if ((value !== undefined && field.put(row, value, value === original ? bytes : undefined)) || !column) return

    const { name, type } = column.buffer.column
    // Without a schema, a decimal of variable scale shows only by its two members.
    const decimal = type.kind === 'decimal' && variableScaleDecimal(original)
    if (decimal && field.put(row, decimal)) return
    const wider = column.typeFor(original)
    if (wider) this.#writer.outgrow(column.source.name, { name, type: wider })
    else this.#rescue(column.buffer, decimal || column.legible(original))
  }

  #rescue(buffer: ColumnBuffer, value: Value): void {
    const { rows } = this.#writer
    // Some JSON readers refuse a lone surrogate even when it is escaped, so the escape itself is kept as text.
    const json =
      typeof value === 'string' && LONE_SURROGATE.test(value) ? toJson(toJson(value).slice(1, -1)) : toJson(value)
    const bytes = Buffer.byteLength(json) + LIMITS.nameLength
    if ((this.#writer.rescuedInRecord += bytes) > LIMITS.valueBytes) throw tooLong(buffer)
    buffer.states[rows.count] = MISFIT
    buffer.rescued.set(rows.count, json)
    rows.rescuedBytes += bytes
  }

  #isPlaceholder(bytes: Buffer, start: number, end: number): boolean {
    if (!this.#writer.placeholder.matches(bytes, start, end)) return false
    const buffer = this.#binding?.column?.buffer
    if (buffer) buffer.states[this.#writer.rows.count] = UNCHANGED
    this.#writer.hasUnchanged = true
    return true
  }

  #bindFor(first: Value): Binding | undefined {
    const writer = this.#writer
    if (first === null && this.#noColumnIn === writer.generation) return undefined
    const binding = this.#bind(first)
    if (!binding) {
      this.#noColumnIn = writer.generation
      return undefined
    }
    this.#binding = binding
    this.#field = binding.field
    this.takesWholeValues = binding.column?.needsPlainForm ?? false
    const { plainNumbers, plainTextBytes } = binding.field
    this.#rows = writer.rows
    this.#buffer = binding.column?.buffer
    this.#takesPlainNull = this.#buffer !== undefined && !binding.takesNull && !binding.isJoined
    this.#plainTextBytes = Math.min(plainTextBytes, writer.placeholder.leastBytes - 1)
    if (plainNumbers)
      ({ scale: this.#plainScale, factor: this.#factor, least: this.#least, most: this.#most } = plainNumbers)
    writer.bound.add(this)
    return binding
  }
}

const tooLong = ({ column }: ColumnBuffer): BadRecord =>
  new BadRecord(`its value for ${column.name} is longer than the ${LIMITS.valueBytes} bytes that a column holds`)
