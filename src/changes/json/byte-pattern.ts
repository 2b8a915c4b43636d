import type { JsonScanner } from './json-scanner.js'

/** From here on, a call into Node is quicker than a loop. */
const LONG_BYTES = 512

/**
 * Bytes of JSON that are expected next. They are compared eight at a time as doubles, which is exact for text: it never
 * has the bits of a zero, and a NaN only fails to match.
 */
export class BytePattern {
  readonly #bytes: Buffer
  readonly #length: number
  /** Most are a name with its punctuation: a head and a tail, which need no loop. */
  readonly #isPair: boolean
  readonly #head: number
  readonly #tail: number
  /** The double at each multiple of eight. */
  readonly #blocks: number[] = []

  constructor(bytes: Buffer) {
    const { length } = bytes
    this.#bytes = Buffer.from(bytes)
    this.#length = length
    for (let at = 0; at + 8 <= length && length < LONG_BYTES; at += 8) this.#blocks.push(bytes.readDoubleLE(at))
    this.#isPair = length >= 8 && length <= 16
    this.#head = this.#blocks[0] ?? NaN
    this.#tail = length >= 8 ? bytes.readDoubleLE(length - 8) : NaN
  }

  /** Passes them, if they are there. */
  pass(scanner: JsonScanner): boolean {
    const { at, view } = scanner
    const end = at + this.#length
    if (end > scanner.end) return false
    const isThere = this.#isPair
      ? view.getFloat64(at, true) === this.#head && view.getFloat64(end - 8, true) === this.#tail
      : this.#isAt(scanner)
    if (isThere) scanner.at = end
    return isThere
  }

  #isAt({ at, bytes, view }: JsonScanner): boolean {
    const length = this.#length
    if (length >= LONG_BYTES) return this.#bytes.compare(bytes, at, at + length) === 0
    if (length < 8) {
      for (let index = 0; index < length; index++) if (bytes[at + index] !== this.#bytes[index]) return false
      return true
    }
    const blocks = this.#blocks
    for (let index = 0; index < blocks.length; index++)
      if (view.getFloat64(at + index * 8, true) !== blocks[index]) return false
    return view.getFloat64(at + length - 8, true) === this.#tail
  }
}
