import { BadRecord, checkDepth } from '../bad-record.js'
import { JsonText, Numeral, textOf, type Value } from '../values/value.js'
import { codeUnitAt, ESCAPED } from './unescape.js'

export const QUOTE = 0x22
const COMMA = 0x2c
const COLON = 0x3a
export const OPEN_OBJECT = 0x7b
export const CLOSE_OBJECT = 0x7d
export const OPEN_ARRAY = 0x5b
export const NULL_START = 0x6e
export const TRUE_START = 0x74
export const FALSE_START = 0x66
export const CLOSE_ARRAY = 0x5d
const BACKSLASH = 0x5c
const MINUS = 0x2d
const ZERO = 0x30
const END = -1

const WORDS = { null: 0x6c6c756e, true: 0x65757274, alse: 0x65736c61 }

/** Reads JSON from bytes, checking all that it passes, and never past the end of a record. */
export class JsonScanner {
  bytes: Buffer = Buffer.alloc(0)
  view: DataView = new DataView(this.bytes.buffer, 0, 0)
  at = 0
  end = 0
  /** Set by `peek` when it passes white space. */
  sawSpace = false
  /** Of the last string. */
  hasEscapes = false
  /** Of the last number, which is `unscaled` × 10^-`scale`. */
  unscaled = 0
  scale = 0
  #start = 0

  open(bytes: Buffer, start: number, end: number): this {
    if (bytes !== this.bytes) this.view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length)
    this.bytes = bytes
    this.at = this.#start = start
    this.end = end
    return this
  }

  fail(expected: string): never {
    const place = this.at < this.end ? `at byte ${this.at - this.#start}` : 'where it ends'
    throw new BadRecord(`it is not valid JSON: expected ${expected} ${place}`)
  }

  /** Moves to the next byte that is not white space, and returns it. */
  peek(): number {
    const byte = this.at < this.end ? this.bytes[this.at]! : END
    return byte > 0x20 ? byte : this.#pastSpace()
  }

  expect(byte: number): void {
    if (this.peek() !== byte) this.fail(String.fromCharCode(byte))
    this.at++
  }

  finish(): void {
    if (this.peek() !== END) this.fail('nothing more')
  }

  /** At an object or array: enters it, and returns false if it is empty and so has been passed. */
  enter(close: number): boolean {
    this.at++
    if (this.peek() !== close) return true
    this.at++
    return false
  }

  /** After a property or item: returns whether another follows. */
  more(close: number): boolean {
    const byte = this.peek()
    if (byte !== COMMA && byte !== close) this.fail(`a comma or ${String.fromCharCode(close)}`)
    this.at++
    return byte === COMMA
  }

  /** At a quote: passes the string, and returns where its content starts. That ends at `at - 1`. */
  skipString(): number {
    const { bytes, view, end } = this
    const start = this.at + 1
    let at = start
    this.hasEscapes = false
    for (;;) {
      // Four bytes at a time: a bit is set for each quote, backslash or control character, and the lowest is exact.
      for (; at + 4 <= end; at += 4) {
        const word = view.getInt32(at, true)
        const found = (((word ^ 0x02020202) - 0x21212121) | ((word ^ 0x5c5c5c5c) - 0x01010101)) & ~word & 0x80808080
        if (found !== 0) {
          at += (31 - Math.clz32(found & -found)) >> 3
          break
        }
      }
      const byte = at < end ? bytes[at]! : END
      if (byte === QUOTE) {
        this.at = at + 1
        return start
      }
      at = byte >= 0x20 && byte !== BACKSLASH ? at + 1 : this.#pastEscape(at)
    }
  }

  string(): string {
    if (this.peek() !== QUOTE) this.fail('a string')
    return this.stringFrom(this.skipString())
  }

  /** The string just passed. */
  stringFrom(start: number): string {
    return this.hasEscapes
      ? (JSON.parse(textOf(this.bytes, start - 1, this.at)) as string)
      : textOf(this.bytes, start, this.at - 1)
  }

  /** At a number: passes it, and returns whether `unscaled` and `scale` hold it exactly as written. */
  number(): boolean {
    const { bytes, view, end } = this
    const first = this.at < end && bytes[this.at] === MINUS ? this.at + 1 : this.at
    let at = first
    let point = -1
    let unscaled = 0
    // Four digits at a time, while there are four.
    for (; at + 4 <= end; at += 4) {
      const digits = view.getInt32(at, true) ^ 0x30303030
      if (((digits + 0x06060606) | digits) & 0xf0f0f0f0) break
      const pairs = (Math.imul(digits, 10) + (digits >> 8)) & 0x00ff00ff
      unscaled = unscaled * 10_000 + ((pairs & 0xff) * 100 + (pairs >> 16))
    }
    for (; at < end; at++) {
      const digit = bytes[at]! - ZERO
      if (digit >= 0 && digit <= 9) unscaled = unscaled * 10 + digit
      else if (digit === -2 && point < 0) point = at
      else break
    }
    const wholeDigits = (point < 0 ? at : point) - first
    if (wholeDigits === 0 || point === at - 1 || (wholeDigits > 1 && bytes[first] === ZERO)) this.fail('a value')
    const isNegative = first > this.at
    this.at = at
    if (at < end && (bytes[at]! | 0x20) === 0x65) return this.#exponent()
    this.unscaled = isNegative ? -unscaled : unscaled
    this.scale = point < 0 ? 0 : at - point - 1
    return unscaled <= Number.MAX_SAFE_INTEGER && this.scale <= 22 && !(isNegative && unscaled === 0)
  }

  /** The number just passed. */
  numeralFrom(start: number): Numeral {
    return new Numeral(this.bytes.toString('latin1', start, this.at))
  }

  /** At the first letter of `null`, `true` or `false`: passes the word. */
  word(first: number): void {
    const at = first === FALSE_START ? this.at + 1 : this.at
    const expected = first === NULL_START ? WORDS.null : first === TRUE_START ? WORDS.true : WORDS.alse
    if (at + 4 > this.end || this.view.getInt32(at, true) !== expected) this.fail('a value')
    this.at = at + 4
  }

  skip(depth: number): void {
    const first = this.peek()
    if (first === QUOTE) this.skipString()
    else if (first === NULL_START || first === TRUE_START || first === FALSE_START) this.word(first)
    else if (first === OPEN_OBJECT || first === OPEN_ARRAY) this.#skipNested(first === OPEN_OBJECT, depth + 1)
    else this.number()
  }

  /** A value, with an object or array left as its text. */
  shallowValue(depth: number): Value {
    const first = this.peek()
    if (first !== OPEN_OBJECT && first !== OPEN_ARRAY) return this.value(depth)
    const start = this.at
    this.skip(depth)
    return new JsonText(this.bytes.subarray(start, this.at))
  }

  value(depth: number): Value {
    const first = this.peek()
    const start = this.at
    if (first === QUOTE) return this.string()
    if (first === OPEN_ARRAY) {
      checkDepth(depth + 1)
      const items: Value[] = []
      for (let more = this.enter(CLOSE_ARRAY); more; more = this.more(CLOSE_ARRAY)) items.push(this.value(depth + 1))
      return items
    }
    if (first === OPEN_OBJECT) {
      checkDepth(depth + 1)
      const properties = new Map<string, Value>()
      for (let more = this.enter(CLOSE_OBJECT); more; more = this.more(CLOSE_OBJECT))
        properties.set(this.name(), this.value(depth + 1))
      return properties
    }
    this.skip(depth)
    if (first === NULL_START) return null
    return first === TRUE_START || first === FALSE_START ? first === TRUE_START : this.numeralFrom(start)
  }

  /** A property's name and its colon. */
  name(): string {
    const name = this.string()
    this.expect(COLON)
    return name
  }

  #skipNested(isObject: boolean, depth: number): void {
    checkDepth(depth)
    const close = isObject ? CLOSE_OBJECT : CLOSE_ARRAY
    for (let more = this.enter(close); more; more = this.more(close)) {
      if (isObject) {
        if (this.peek() !== QUOTE) this.fail('a string')
        this.skipString()
        this.expect(COLON)
      }
      this.skip(depth)
    }
  }

  #pastSpace(): number {
    for (; this.at < this.end; this.at++) {
      const byte = this.bytes[this.at]!
      if (byte !== 0x20 && byte !== 0x0a && byte !== 0x0d && byte !== 0x09) return byte
      this.sawSpace = true
    }
    return END
  }

  #pastEscape(at: number): number {
    const { bytes, end } = this
    this.at = at
    if (at + 1 >= end || bytes[at] !== BACKSLASH) this.fail('a closing quote')
    this.hasEscapes = true
    if (ESCAPED[bytes[at + 1]!]) return at + 2
    if (at + 6 > end || bytes[at + 1] !== 0x75 || codeUnitAt(bytes, at + 2) < 0) this.fail('a known escape')
    return at + 6
  }

  #exponent(): false {
    const { bytes, end } = this
    const sign = ++this.at < end ? bytes[this.at] : END
    const start = sign === MINUS || sign === 0x2b ? ++this.at : this.at
    while (this.at < end && bytes[this.at]! >= ZERO && bytes[this.at]! <= ZERO + 9) this.at++
    if (this.at === start) this.fail('an exponent')
    return false
  }
}
