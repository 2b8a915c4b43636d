import type { JsonScanner } from './json-scanner.js'

/** Stands for any digit. JSON holds no such byte. */
export const ANY_DIGIT = 0
const ZERO = 0x30
/** From here on, a call into Node is quicker than a loop. */
const LONG_BYTES = 512

/**
 * Bytes of JSON that are expected next. They are compared eight at a time as doubles, which is exact for text: it never
 * has the bits of a zero, and a NaN only fails to match.
 */
export class BytePattern {
  readonly #length: number
  /** Most are a name with its punctuation: a head and a tail, which need no loop. */
  readonly #isPair: boolean
  readonly #head: number
  readonly #tail: number
  readonly #long: Buffer | undefined
  /** Pairs of an offset and the double that is there. */
  readonly #blocks: number[] = []
  /** For what is too short or has digits in it: an offset, a word, and two masks. */
  readonly #words: number[] = []

  constructor(bytes: Buffer) {
    const { length } = bytes
    this.#length = length
    if (length >= LONG_BYTES && !bytes.includes(ANY_DIGIT)) this.#long = Buffer.from(bytes)
    for (let done = 0; done < length && !this.#long;) {
      // The last block overlaps the one before where it must.
      const at = Math.min(done, length - 8)
      if (at >= 0 && !bytes.subarray(at, at + 8).includes(ANY_DIGIT)) {
        this.#blocks.push(at, bytes.readDoubleLE(at))
        done += 8
      } else {
        this.#addWord(bytes, Math.min(done, length - 4))
        done += 4
      }
    }
    this.#isPair = length >= 8 && length <= 16 && !this.#words.length
    this.#head = this.#blocks[1] ?? NaN
    this.#tail = this.#blocks.at(-1) ?? NaN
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
    if (this.#long !== undefined) return this.#long.compare(bytes, at, at + this.#length) === 0
    const blocks = this.#blocks
    for (let index = 0; index < blocks.length; index += 2)
      if (view.getFloat64(at + (blocks[index]! | 0), true) !== blocks[index + 1]) return false
    const words = this.#words
    for (let index = 0; index < words.length; index += 4) {
      const difference = view.getInt32(at + words[index]!, true) ^ words[index + 1]!
      if ((difference | (difference + words[index + 2]!)) & words[index + 3]!) return false
    }
    return true
  }

  /** A byte is a digit if neither its difference from `0`, nor that plus 6, reaches 16. */
  #addWord(bytes: Buffer, at: number): void {
    let [expected, addend, mask] = [0, 0, 0]
    // A pattern that is shorter than a word takes in what comes before it, and ignores that.
    for (let index = Math.max(0, -at); index < 4; index++) {
      const byte = bytes[at + index]!
      expected |= (byte === ANY_DIGIT ? ZERO : byte) << (8 * index)
      addend |= (byte === ANY_DIGIT ? 6 : 0) << (8 * index)
      mask |= (byte === ANY_DIGIT ? 0xf0 : 0xff) << (8 * index)
    }
    this.#words.push(at, expected, addend, mask)
  }
}
