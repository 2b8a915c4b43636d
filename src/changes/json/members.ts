import type { JsonScanner } from './json-scanner.js'

/** More names than this are data rather than columns, and are not remembered. */
const MAX_REMEMBERED = 4096

export interface Member<T> {
  name: string
  /** `"name":` as 32-bit words, the last overlapping the one before where it must. */
  words: Int32Array
  length: number
  /** The member that followed it last time. */
  next: Member<T> | undefined
  use: T
}

function memberOf<T>(name: string, use: T): Member<T> {
  const spelling = Buffer.from(`${JSON.stringify(name)}:`)
  const { length } = spelling
  const words = Int32Array.from({ length: length < 4 ? 0 : Math.ceil(length / 4) }, (_, word) =>
    spelling.readInt32LE(Math.min(word * 4, length - 4)),
  )
  return { name, words, length, next: undefined, use }
}

/** Finds an object's members by name. Records repeat their order, so the expected name is compared as bytes first. */
export class Members<T> {
  /** Stands before the first member. */
  readonly start: Member<T>
  readonly #useOf: (name: string) => T
  readonly #known = new Map<string, Member<T>>()

  constructor(useOf: (name: string) => T) {
    this.start = memberOf('', undefined as T)
    this.#useOf = useOf
  }

  /** Passes a name and its colon. */
  next(scanner: JsonScanner, previous: Member<T>): Member<T> {
    const expected = previous.next
    if (expected === undefined) return this.#lookUp(scanner, previous)
    const { words, length } = expected
    const { at, view } = scanner
    const last = words.length - 1
    if (last < 0 || at + length > scanner.end || view.getInt32(at + length - 4, true) !== words[last])
      return this.#lookUp(scanner, previous)
    for (let word = 0; word < last; word++)
      if (view.getInt32(at + word * 4, true) !== words[word]) return this.#lookUp(scanner, previous)
    scanner.at = at + length
    return expected
  }

  #lookUp(scanner: JsonScanner, previous: Member<T>): Member<T> {
    const { at } = scanner
    scanner.peek()
    if (scanner.at > at && previous.next) return this.next(scanner, previous)
    const name = scanner.name()
    let member = this.#known.get(name)
    if (member) return (previous.next = member)
    member = memberOf(name, this.#useOf(name))
    if (this.#known.size < MAX_REMEMBERED) this.#known.set(name, (previous.next = member))
    return member
  }
}
