import { LIMITS } from '../../core/limits.js'
import { BadRecord } from '../bad-record.js'
import { JsonText, textOf, toJson, type Value } from '../values/value.js'

const QUOTE = 0x22
const BACKSLASH = 0x5c
const COMMA = 0x2c
const FIRST_CAPACITY = 4096

/** Writes compact JSON as a value is decoded, so that memory follows the text's size and not the number of its items. */
export class JsonWriter {
  readonly #maxBytes: number
  #bytes = Buffer.allocUnsafe(FIRST_CAPACITY)
  #length = 0
  #needsComma = false

  constructor(maxBytes: number = LIMITS.valueBytes) {
    this.#maxBytes = maxBytes
  }

  /** Starts again, over the last text's memory. */
  reset(): this {
    this.#length = 0
    this.#needsComma = false
    return this
  }

  /** Valid until the next `reset`. */
  text(): JsonText {
    return new JsonText(this.#bytes.subarray(0, this.#length))
  }

  open(bracket: '{' | '['): void {
    this.#startItem(1)
    this.#bytes[this.#length++] = bracket.charCodeAt(0)
    this.#needsComma = false
  }

  close(bracket: '}' | ']'): void {
    this.checkRoom(1)
    this.#bytes[this.#length++] = bracket.charCodeAt(0)
    this.#needsComma = true
  }

  /** A property's name. Its value comes next. */
  name(name: string): void {
    this.#write(`${JSON.stringify(name)}:`)
    this.#needsComma = false
  }

  value(value: Value): void {
    if (value instanceof JsonText) return this.copy(value.bytes, 0, value.bytes.length)
    if (typeof value === 'string' || Buffer.isBuffer(value)) this.checkRoom(value.length)
    this.#write(toJson(value))
  }

  /** A string, from its UTF-8. */
  string(bytes: Buffer, start: number, end: number): void {
    this.checkRoom(end - start + 3)
    for (let at = start; at < end; at++) {
      const byte = bytes[at]!
      if (byte < 0x20 || byte === QUOTE || byte === BACKSLASH) return this.value(textOf(bytes, start, end))
    }
    this.#startItem(end - start + 2)
    this.#bytes[this.#length++] = QUOTE
    this.#append(bytes, start, end)
    this.#bytes[this.#length++] = QUOTE
  }

  /** A value that is JSON already. */
  copy(bytes: Buffer, start: number, end: number): void {
    this.#startItem(end - start)
    this.#append(bytes, start, end)
  }

  /** Refuses the record unless so many more bytes fit. */
  checkRoom(count: number): void {
    const needed = this.#length + count
    if (needed > this.#maxBytes)
      throw new BadRecord(`it holds a value that is longer than ${this.#maxBytes} bytes as JSON`)
    if (needed <= this.#bytes.length) return
    const larger = Buffer.allocUnsafe(Math.min(needed * 2, this.#maxBytes))
    this.#bytes.copy(larger, 0, 0, this.#length)
    this.#bytes = larger
  }

  #write(json: string): void {
    this.#startItem(Buffer.byteLength(json))
    this.#length += this.#bytes.write(json, this.#length)
  }

  #append(source: Buffer, start: number, end: number): void {
    // For a few bytes a loop is quicker than a call into Node.
    if (end - start > 32) this.#length += source.copy(this.#bytes, this.#length, start, end)
    else for (let at = start; at < end; at++) this.#bytes[this.#length++] = source[at]!
  }

  #startItem(size: number): void {
    this.checkRoom(size + Number(this.#needsComma))
    if (this.#needsComma) this.#bytes[this.#length++] = COMMA
    this.#needsComma = true
  }
}
