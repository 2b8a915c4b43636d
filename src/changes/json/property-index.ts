import { CLOSE_OBJECT, type JsonScanner } from './json-scanner.js'
import { BytePattern } from './byte-pattern.js'

/** More names than this are data rather than columns, and are not remembered. */
const MAX_REMEMBERED = 4096
const MAX_PREFIX_BYTES = 1024

export interface Property<T> {
  name: string
  handler: T
  /** The property that followed it last time, and the bytes that led to that one's value. */
  next: Property<T> | undefined
  prefixOfNext: BytePattern | undefined
}

const propertyOf = <T>(name: string, handler: T): Property<T> => ({
  name,
  handler,
  next: undefined,
  prefixOfNext: undefined,
})

/** Finds an object's properties by name. Records repeat their order, so the expected name is compared as bytes first. */
export class PropertyIndex<T> {
  /** Stands for the object's opening. */
  readonly #start = propertyOf('', undefined as T)
  readonly #handlerOf: (name: string) => T
  readonly #known = new Map<string, Property<T>>()
  readonly #prefixes = new Map<string, BytePattern>()

  constructor(handlerOf: (name: string) => T) {
    this.#handlerOf = handlerOf
  }

  handlerOf(name: string): T {
    return this.#known.has(name) ? this.#known.get(name)!.handler : this.#handlerOf(name)
  }

  /** At an object: moves to its first value, or past it if it is empty. */
  first(scanner: JsonScanner): Property<T> | undefined {
    return this.after(scanner, this.#start)
  }

  /** After a value: moves to the next, or past the object's end. */
  after(scanner: JsonScanner, previous: Property<T>): Property<T> | undefined {
    return previous.prefixOfNext !== undefined && previous.prefixOfNext.pass(scanner)
      ? previous.next
      : this.#lookUp(scanner, previous)
  }

  #lookUp(scanner: JsonScanner, previous: Property<T>): Property<T> | undefined {
    const { at } = scanner
    if (!(previous === this.#start ? scanner.enter(CLOSE_OBJECT) : scanner.more(CLOSE_OBJECT))) return undefined
    return this.#learn(scanner, previous, at)
  }

  #learn(scanner: JsonScanner, previous: Property<T>, prefixStart: number): Property<T> {
    const name = scanner.name()
    const property = this.#known.get(name) ?? propertyOf(name, this.#handlerOf(name))
    if (scanner.at - prefixStart > MAX_PREFIX_BYTES) return property
    const prefix = scanner.bytes.toString('latin1', prefixStart, scanner.at)
    if (!this.#prefixes.has(prefix)) {
      if (this.#prefixes.size >= MAX_REMEMBERED) return property
      this.#prefixes.set(prefix, new BytePattern(scanner.bytes.subarray(prefixStart, scanner.at)))
      this.#known.set(name, property)
    }
    previous.prefixOfNext = this.#prefixes.get(prefix)
    return (previous.next = property)
  }
}
