import type { Column, ColumnType } from '../../core/column-types.js'
import { grown, takeArray } from './spare-memory.js'

/** What a cell holds. */
export const NULL = 0
export const FILLED = 1
/** The source left it out as unchanged. */
export const UNCHANGED = 2
/** Null, because the value did not fit. The value is in `rescued`. */
export const MISFIT = 3
/** Null, because it was unchanged and the earlier value did not fit or is unknown. `rescued` says which. */
export const KEPT_MISFIT = 4
/** A null that the record gave for a part of a key of several columns. There it is a value. */
export const NULL_KEY = 5

/** DuckDB keeps a decimal of up to this many digits in 64 bits. */
export const NARROW_PRECISION = 18
const WORD = 2 ** 32

/** In 32-bit words. Text and binary hold a start in the heap and a length. */
function widthOf(type: ColumnType): number {
  if (type.kind === 'decimal') return type.precision > NARROW_PRECISION ? 4 : 2
  return ['boolean', 'smallint', 'int', 'date'].includes(type.kind) ? 1 : 2
}

/** One column of a batch, laid out as DuckDB's vectors are. */
export class ColumnBuffer {
  readonly column: Column
  readonly width: number
  readonly usesHeap: boolean
  states: Uint8Array
  words: Int32Array
  /** The same memory as `words`. */
  doubles: Float64Array
  /** Whether it holds an integer past 2^53, which a double would round. */
  hasLargeInteger = false
  /** By row: the original value, as JSON. */
  readonly rescued = new Map<number, string>()

  /** `capacity` is even. */
  constructor(column: Column, capacity: number) {
    this.column = column
    this.width = widthOf(column.type)
    this.usesHeap = ['text', 'binary', 'uuid'].includes(column.type.kind)
    this.states = takeArray(Uint8Array, capacity).fill(NULL)
    this.words = takeArray(Int32Array, capacity * this.width)
    this.doubles = new Float64Array(this.words.buffer, this.words.byteOffset, this.words.length / 2)
  }

  grow(capacity: number): void {
    this.states = grown(this.states, capacity).fill(NULL, this.states.length)
    this.words = grown(this.words, capacity * this.width)
    this.doubles = new Float64Array(this.words.buffer, this.words.byteOffset, this.words.length / 2)
  }

  /** `value` is a safe integer that the column can hold. */
  setInteger(row: number, value: number): true {
    const { words, width } = this
    const at = row * width
    words[at] = value
    if (width > 1) words[at + 1] = Math.floor(value / WORD)
    if (width > 2) words[at + 2] = words[at + 3] = value < 0 ? -1 : 0
    this.states[row] = FILLED
    return true
  }

  setBigInteger(row: number, value: bigint): true {
    this.hasLargeInteger ||= value > 2 ** 53 || value < -(2 ** 53)
    for (let word = 0; word < this.width; word++)
      this.words[row * this.width + word] = Number(BigInt.asIntN(32, value >> BigInt(32 * word)))
    this.states[row] = FILLED
    return true
  }

  setDouble(row: number, value: number): true {
    this.doubles[row] = value
    this.states[row] = FILLED
    return true
  }

  setRange(row: number, start: number, length: number): true {
    this.words[row * 2] = start
    this.words[row * 2 + 1] = length
    this.states[row] = FILLED
    return true
  }

  /** Its words are zeros, so that keys can be hashed and compared by their words. */
  setNullKey(row: number): void {
    this.words.fill(0, row * this.width, (row + 1) * this.width)
    this.states[row] = NULL_KEY
  }

  isKeyPartAt(row: number): boolean {
    return this.states[row] === FILLED || this.states[row] === NULL_KEY
  }

  copy(from: number, to: number): void {
    this.states[to] = this.states[from]!
    this.words.copyWithin(to * this.width, from * this.width, (from + 1) * this.width)
  }

  /** Of any column but text, binary and floats. */
  bigIntegerAt(row: number): bigint {
    let value = BigInt(this.words[(row + 1) * this.width - 1]!)
    for (let word = this.width - 2; word >= 0; word--)
      value = (value << 32n) + BigInt(this.words[row * this.width + word]! >>> 0)
    return value
  }

  /** Of a 64-bit column; exact up to 2^53. */
  integerAt(row: number): number {
    return this.words[row * 2 + 1]! * WORD + (this.words[row * 2]! >>> 0)
  }
}
