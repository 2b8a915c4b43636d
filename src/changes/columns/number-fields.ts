import type { DecimalType } from '../../core/column-types.js'
import { decodeBase64 } from '../values/base64.js'
import { decimalOfBytes, parseDecimal, POWERS_OF_TEN, rescale, survivesAsDouble } from '../values/decimals.js'
import type { ColumnBuffer } from './column-buffer.js'
import { Field, type FieldOptions } from './field.js'

const scratch = Buffer.alloc(256)
/** An integer of up to this many bytes is exact in a double. */
const SAFE_BYTES = 6

class NumberField extends Field {
  protected readonly buffer: ColumnBuffer
  protected readonly isDeclared: boolean

  constructor({ buffer, declared }: FieldOptions) {
    super()
    this.buffer = buffer
    this.isDeclared = declared !== undefined
  }

  override text(row: number, bytes: Buffer, start: number, end: number): boolean {
    if (!this.isDeclared) return false
    const taken = this.#shortDecimal(row, bytes, start, end)
    if (taken !== undefined) return taken
    const text = bytes.toString('latin1', start, end)
    return parseDecimal(text) !== undefined && this.numeral(row, text)
  }

  /** MySQL's BOOLEAN is a number in snapshots, and a boolean afterwards. */
  override boolean(row: number, value: boolean): boolean {
    return this.scaled(row, Number(value), 0)
  }

  /** Undefined unless the text is a plain decimal of a few digits, as most are. */
  #shortDecimal(row: number, bytes: Buffer, start: number, end: number): boolean | undefined {
    const first = start < end && bytes[start] === 0x2d ? start + 1 : start
    if (end - first > 15 || end === first) return undefined
    let unscaled = 0
    let point = -1
    for (let at = first; at < end; at++) {
      const digit = bytes[at]! - 0x30
      if (digit >= 0 && digit <= 9) unscaled = unscaled * 10 + digit
      else if (digit === -2 && point < 0 && at > first) point = at
      else return undefined
    }
    return this.scaled(row, first > start ? -unscaled : unscaled, point < 0 ? 0 : end - point - 1)
  }
}

/** Integers and decimals: a whole number of units of 10^-scale, within bounds. */
export class ExactField extends NumberField {
  readonly #scale: number
  readonly #least: bigint
  readonly #most: bigint
  readonly #bytesScale: number | undefined

  static integer(options: FieldOptions, bits: number): ExactField {
    return new ExactField(options, 0, -(2n ** BigInt(bits - 1)), 2n ** BigInt(bits - 1) - 1n)
  }

  static decimal(options: FieldOptions, { precision, scale }: DecimalType): ExactField {
    return new ExactField(options, scale, 1n - 10n ** BigInt(precision), 10n ** BigInt(precision) - 1n)
  }

  constructor(options: FieldOptions, scale: number, least: bigint, most: bigint) {
    super(options)
    this.#scale = scale
    this.#least = least
    this.#most = most
    this.plainNumbers = {
      scale,
      factor: 1,
      least: Math.max(Number(least), Number.MIN_SAFE_INTEGER),
      most: Math.min(Number(most), Number.MAX_SAFE_INTEGER),
    }
    this.#bytesScale = options.declared?.bytesScale
  }

  override scaled(row: number, unscaled: number, scale: number): boolean {
    const value = scale === this.#scale ? unscaled : unscaled * (POWERS_OF_TEN[this.#scale - scale] ?? NaN)
    const { least, most } = this.plainNumbers!
    if (value >= least && value <= most) return this.buffer.setInteger(row, value)
    return this.#set(row, rescale({ unscaled: BigInt(unscaled), scale }, this.#scale))
  }

  override numeral(row: number, text: string): boolean {
    const decimal = parseDecimal(text)
    return this.#set(row, decimal && rescale(decimal, this.#scale))
  }

  override text(row: number, bytes: Buffer, start: number, end: number): boolean {
    if (this.#bytesScale === undefined) return super.text(row, bytes, start, end)
    return end - start <= scratch.length && this.binary(row, scratch, 0, decodeBase64(bytes, start, end, scratch, 0))
  }

  override binary(row: number, bytes: Buffer, start: number, end: number): boolean {
    const scale = this.#bytesScale
    if (scale === undefined || end <= start) return false
    if (end - start > SAFE_BYTES || scale < 0 || scale >= POWERS_OF_TEN.length) {
      return this.numeral(row, decimalOfBytes(bytes.subarray(start, end), scale) ?? '')
    }
    let unscaled = (bytes[start]! << 24) >> 24
    for (let at = start + 1; at < end; at++) unscaled = unscaled * 256 + bytes[at]!
    return this.scaled(row, unscaled, scale)
  }

  #set(row: number, value: bigint | undefined): boolean {
    return value !== undefined && value >= this.#least && value <= this.#most && this.buffer.setBigInteger(row, value)
  }
}

export class BooleanField extends ExactField {
  constructor(options: FieldOptions) {
    super(options, 0, 0n, 1n)
  }

  override boolean(row: number, value: boolean): boolean {
    return this.buffer.setInteger(row, value ? 1 : 0)
  }

  override text(row: number, bytes: Buffer, start: number, end: number): boolean {
    const word = this.isDeclared && end - start <= 5 ? bytes.toString('latin1', start, end).toLowerCase() : ''
    return word === 'true' || word === 'false' ? this.boolean(row, word === 'true') : super.text(row, bytes, start, end)
  }
}

/** Holds finite values only, as Fabric does. */
export class FloatField extends NumberField {
  /** The source or the user declared a float, so rounding to the nearest one loses nothing. */
  readonly #rounds: boolean
  readonly #isSingle: boolean
  readonly #isKey: boolean

  constructor(options: FieldOptions) {
    super(options)
    const declared = options.declared?.type.kind
    this.#rounds = declared === 'real' || declared === 'double'
    this.#isKey = options.isKey
    this.#isSingle = declared === 'real' || options.buffer.column.type.kind === 'real'
  }

  override scaled(row: number, unscaled: number, scale: number): boolean {
    // Both are exact, so their quotient is the nearest double; and any 15 digits survive in one.
    if (this.#rounds || scale === 0 || Math.abs(unscaled) < 1e15)
      return this.float(row, unscaled / POWERS_OF_TEN[scale]!)
    return super.scaled(row, unscaled, scale)
  }

  override numeral(row: number, text: string): boolean {
    return (this.#rounds || survivesAsDouble(text)) && this.float(row, Number(text))
  }

  override float(row: number, value: number): boolean {
    const held = this.#isSingle ? Math.fround(value) : value
    if (held !== value && !this.#rounds && Number(held.toPrecision(7)) !== value) return false
    // To SQL, 0 and -0 are one key.
    return Number.isFinite(held) && this.buffer.setDouble(row, this.#isKey ? held + 0 : held)
  }
}
