import type { JsonScanner } from './json-scanner.js'

/** From here on, a call into Node is quicker than a loop. */
const LONG_BYTES = 512

/** Most are a name with its punctuation. Four words cover those, overlapping where they must, with no loop. */
const SHORT_BYTES = { least: 4, most: 16 }

/** Bytes of JSON that are expected next. */
export class BytePattern {
  readonly #bytes: Buffer
  readonly #length: number
  readonly #isShort: boolean
  readonly #secondAt: number
  readonly #thirdAt: number
  readonly #first: number
  readonly #second: number
  readonly #third: number
  readonly #last: number
  /** The double at each multiple of eight. Text never has the bits of a zero, and a NaN only fails to match. */
  readonly #blocks: number[] = []

  constructor(bytes: Buffer) {
    const { length } = bytes
    this.#bytes = Buffer.from(bytes)
    this.#length = length
    this.#isShort = length >= SHORT_BYTES.least && length <= SHORT_BYTES.most
    const wordAt = (at: number): number => (length < 4 ? 0 : bytes.readInt32LE(at))
    this.#first = wordAt(0)
    this.#second = wordAt((this.#secondAt = Math.min(4, length - 4)))
    this.#third = wordAt((this.#thirdAt = Math.min(8, length - 4)))
    this.#last = wordAt(length - 4)
    for (let at = 0; at < length && length > SHORT_BYTES.most && length < LONG_BYTES; at += 8)
      this.#blocks.push(bytes.readDoubleLE(Math.min(at, length - 8)))
  }

  /** Passes them, if they are there. */
  pass(scanner: JsonScanner): boolean {
    const { at, view } = scanner
    const end = at + this.#length
    if (end > scanner.end) return false
    const isThere = this.#isShort
      ? view.getInt32(at, true) === this.#first &&
        view.getInt32(at + this.#secondAt, true) === this.#second &&
        view.getInt32(at + this.#thirdAt, true) === this.#third &&
        view.getInt32(end - 4, true) === this.#last
      : this.#isAt(scanner)
    if (isThere) scanner.at = end
    return isThere
  }

  #isAt({ at, bytes, view }: JsonScanner): boolean {
    const length = this.#length
    const blocks = this.#blocks
    if (!blocks.length) return this.#bytes.compare(bytes, at, at + length) === 0
    const last = blocks.length - 1
    for (let index = 0; index < last; index++) if (view.getFloat64(at + index * 8, true) !== blocks[index]) return false
    return view.getFloat64(at + length - 8, true) === blocks[last]
  }
}
