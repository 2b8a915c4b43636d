import type { Declaration } from '../../core/table.js'
import { formatDecimal } from '../values/decimals.js'
import { JsonText, Numeral, type Value } from '../values/value.js'
import type { ColumnBuffer } from './column-buffer.js'
import type { Heap } from './heap.js'

export interface FieldOptions {
  buffer: ColumnBuffer
  heap: Heap
  /** From a schema or the `columns` setting. Without it, text such as "12" is never read as a number. */
  declared: Declaration | undefined
  /** A key is never rounded, since that could merge two rows. */
  isKey: boolean
}

export const LONE_SURROGATE = /\p{Cs}/u

/** The bytes of anything but a number or boolean. */
export function bytesFor(value: Value): Buffer | undefined {
  if (Buffer.isBuffer(value)) return value
  if (typeof value === 'string') return Buffer.from(value)
  return value instanceof JsonText ? value.bytes : undefined
}

/** Numbers of this scale are stored times the factor, if they then lie between the bounds. */
export interface PlainNumbers {
  scale: number
  factor: number
  least: number
  most: number
}

/** Writes values into one type of column. Each method returns whether the column holds the value, exactly. */
export class Field {
  /** What a slot may store without asking, which is nearly all that it gets: these numbers, and text up to this long. */
  plainNumbers: PlainNumbers | undefined = undefined
  plainTextBytes = -1

  /** Any value but null. */
  put(row: number, value: Value, bytes = bytesFor(value)): boolean {
    if (value instanceof Numeral) return this.numeral(row, value.text)
    if (typeof value === 'number')
      return Number.isSafeInteger(value) ? this.scaled(row, value, 0) : this.float(row, value)
    if (typeof value === 'boolean') return this.boolean(row, value)
    if (typeof value === 'string') return !LONE_SURROGATE.test(value) && this.text(row, bytes!, 0, bytes!.length)
    return Buffer.isBuffer(value)
      ? this.binary(row, value, 0, value.length)
      : this.nested(row, bytes!, 0, bytes!.length)
  }

  /** `unscaled` is a safe integer, and `scale` from 0 to 22. */
  scaled(row: number, unscaled: number, scale: number): boolean {
    return this.numeral(row, formatDecimal(unscaled, scale))
  }

  /** Any other number, as written. */
  numeral(_row: number, _text: string): boolean {
    return false
  }

  float(row: number, value: number): boolean {
    return Number.isFinite(value) && this.numeral(row, String(value))
  }

  boolean(_row: number, _value: boolean): boolean {
    return false
  }

  text(_row: number, _bytes: Buffer, _start: number, _end: number): boolean {
    return false
  }

  binary(_row: number, _bytes: Buffer, _start: number, _end: number): boolean {
    return false
  }

  /** An object or array, as JSON text. */
  nested(_row: number, _bytes: Buffer, _start: number, _end: number): boolean {
    return false
  }
}

/** Takes everything and keeps nothing. */
export class DiscardingField extends Field {
  override scaled = (): boolean => true
  override numeral = (): boolean => true
  override float = (): boolean => true
  override boolean = (): boolean => true
  override text = (): boolean => true
  override binary = (): boolean => true
  override nested = (): boolean => true
}

/** Keeps the last text or boolean, for fields that describe a change and are no part of the row. */
export class NotingField extends Field {
  noted: string | undefined

  override boolean(_row: number, value: boolean): boolean {
    this.noted = String(value)
    return true
  }

  override text(_row: number, bytes: Buffer, start: number, end: number): boolean {
    this.noted = bytes.toString('latin1', start, end)
    return true
  }
}
