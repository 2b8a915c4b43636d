import { CLOSE_OBJECT, type JsonScanner } from './json-scanner.js'
import { Spelling } from './spelling.js'

/** More names than this are data rather than columns, and are not remembered. */
const MAX_REMEMBERED = 4096

export interface Member<T> {
  name: string
  use: T
  /** The member that followed it last time, and the bytes that led to that one's value. */
  next: Member<T> | undefined
  leadToNext: Spelling | undefined
}

const memberOf = <T>(name: string, use: T): Member<T> => ({ name, use, next: undefined, leadToNext: undefined })

/** Finds an object's members by name. Records repeat their order, so the expected name is compared as bytes first. */
export class Members<T> {
  /** Stands for the object's opening. */
  readonly #start = memberOf('', undefined as T)
  readonly #useOf: (name: string) => T
  readonly #known = new Map<string, Member<T>>()
  readonly #leads = new Map<string, Spelling>()

  constructor(useOf: (name: string) => T) {
    this.#useOf = useOf
  }

  /** At an object: moves to its first value, or past it if it is empty. */
  first(scanner: JsonScanner): Member<T> | undefined {
    return this.after(scanner, this.#start)
  }

  /** After a value: moves to the next, or past the object's end. */
  after(scanner: JsonScanner, previous: Member<T>): Member<T> | undefined {
    return previous.leadToNext !== undefined && previous.leadToNext.pass(scanner)
      ? previous.next
      : this.#lookUp(scanner, previous)
  }

  #lookUp(scanner: JsonScanner, previous: Member<T>): Member<T> | undefined {
    const { at } = scanner
    if (!(previous === this.#start ? scanner.enter(CLOSE_OBJECT) : scanner.more(CLOSE_OBJECT))) return undefined
    return this.#learn(scanner, previous, at)
  }

  #learn(scanner: JsonScanner, previous: Member<T>, leadStart: number): Member<T> {
    const name = scanner.name()
    const member = this.#known.get(name) ?? memberOf(name, this.#useOf(name))
    const lead = scanner.bytes.toString('latin1', leadStart, scanner.at)
    if (!this.#leads.has(lead)) {
      if (this.#leads.size >= MAX_REMEMBERED) return member
      this.#leads.set(lead, new Spelling(scanner.bytes.subarray(leadStart, scanner.at)))
      this.#known.set(name, member)
    }
    previous.leadToNext = this.#leads.get(lead)
    return (previous.next = member)
  }
}
