import type { Binding } from './binding.js'
import { cellText } from './cell-text.js'
import { type ColumnBuffer, FILLED } from './column-buffer.js'
import { Field } from './field.js'
import type { Rows } from './rows.js'

/** A shorter text could equal a key by chance. */
const LEAST_TELLING_LENGTH = 6

/** Keeps nothing of an excluded column but where its last value lay. */
class ExcludedField extends Field {
  #bytes: Buffer | undefined
  #start = 0
  #end = 0
  #number: number | string | undefined

  override scaled = (_row: number, unscaled: number): boolean => ((this.#number = unscaled), true)
  override numeral = (_row: number, text: string): boolean => ((this.#number = text), true)
  override float = (): boolean => true
  override boolean = (): boolean => true
  override binary = (): boolean => true
  override nested = (): boolean => true

  override text(_row: number, bytes: Buffer, start: number, end: number): boolean {
    this.#bytes = bytes
    this.#start = start
    this.#end = end
    return true
  }

  had(text: string): boolean {
    const isAsLong = this.#end - this.#start === Buffer.byteLength(text)
    return String(this.#number) === text || (isAsLong && this.#bytes?.toString('utf8', this.#start, this.#end) === text)
  }
}

/** The excluded and hashed values of the record in hand. Producers often use one of them as the plain Kafka key. */
export class ProtectedValues {
  readonly #excluded = new Map<string, ExcludedField>()
  readonly #buffers = new Map<string, ColumnBuffer>()

  bindExcluded(name: string): Binding {
    const field = this.#excluded.get(name) ?? new ExcludedField()
    this.#excluded.set(name, field)
    return { field }
  }

  /** For a column that is hashed, or read only for `where`. */
  add(name: string, buffer: ColumnBuffer): void {
    this.#buffers.set(name, buffer)
  }

  clear(): void {
    this.#excluded.clear()
    this.#buffers.clear()
  }

  /** The protected column that has this value. */
  columnWith(text: string, { count: row, heap }: Rows): string | undefined {
    if (text.length < LEAST_TELLING_LENGTH) return undefined
    for (const [name, field] of this.#excluded) if (field.had(text)) return name
    for (const [name, buffer] of this.#buffers)
      if (buffer.states[row] === FILLED && cellText(buffer, row, heap.bytes) === text) return name
    return undefined
  }
}
