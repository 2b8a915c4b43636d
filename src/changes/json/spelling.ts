import type { JsonScanner } from './json-scanner.js'

/** Bytes that are expected next, compared four at a time. */
export class Spelling {
  readonly #bytes: Buffer
  readonly #words: Int32Array
  readonly #length: number

  constructor(bytes: Buffer) {
    this.#bytes = Buffer.from(bytes)
    this.#length = bytes.length
    // The last word overlaps the one before where it must.
    const wordAt = (_: unknown, word: number): number => bytes.readInt32LE(Math.min(word * 4, bytes.length - 4))
    this.#words = Int32Array.from({ length: bytes.length < 4 ? 0 : Math.ceil(bytes.length / 4) }, wordAt)
  }

  /** Passes them, if they are there. */
  pass(scanner: JsonScanner): boolean {
    const { at, view } = scanner
    const words = this.#words
    const end = at + this.#length
    const last = words.length - 1
    if (end > scanner.end) return false
    if (last < 0) {
      for (let index = at; index < end; index++) if (view.getUint8(index) !== this.#bytes[index - at]) return false
    } else {
      if (view.getInt32(end - 4, true) !== words[last]) return false
      for (let word = 0; word < last; word++) if (view.getInt32(at + word * 4, true) !== words[word]) return false
    }
    scanner.at = end
    return true
  }
}
