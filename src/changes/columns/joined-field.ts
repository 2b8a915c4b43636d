import { BadRecord } from '../bad-record.js'
import { type ColumnBuffer, FILLED } from './column-buffer.js'
import { Field } from './field.js'
import type { Heap } from './heap.js'

/** Fills a column to which `rename` or `naming` leads several names. In one record they must not disagree. */
export class JoinedField extends Field {
  readonly #field: Field
  readonly #buffer: ColumnBuffer
  readonly #heap: Heap
  readonly #sourceNames: () => string[]

  constructor(field: Field, buffer: ColumnBuffer, heap: Heap, sourceNames: () => string[]) {
    super()
    this.#field = field
    this.#buffer = buffer
    this.#heap = heap
    this.#sourceNames = sourceNames
  }

  override scaled: Field['scaled'] = (...value) => this.#agreeing(value[0], () => this.#field.scaled(...value))
  override numeral: Field['numeral'] = (...value) => this.#agreeing(value[0], () => this.#field.numeral(...value))
  override float: Field['float'] = (...value) => this.#agreeing(value[0], () => this.#field.float(...value))
  override boolean: Field['boolean'] = (...value) => this.#agreeing(value[0], () => this.#field.boolean(...value))
  override text: Field['text'] = (...value) => this.#agreeing(value[0], () => this.#field.text(...value))
  override binary: Field['binary'] = (...value) => this.#agreeing(value[0], () => this.#field.binary(...value))
  override nested: Field['nested'] = (...value) => this.#agreeing(value[0], () => this.#field.nested(...value))

  #agreeing(row: number, write: () => boolean): boolean {
    const earlier = this.#buffer.states[row] === FILLED ? this.#cell(row) : undefined
    if (!write()) return false
    if (earlier === undefined || earlier === this.#cell(row)) return true
    throw new BadRecord(disagreement(this.#sourceNames(), this.#buffer.column.name))
  }

  #cell(row: number): string {
    const { words, width, usesHeap } = this.#buffer
    const cell = words.subarray(row * width, (row + 1) * width)
    return usesHeap ? this.#heap.bytes.toString('latin1', cell[0], cell[0]! + cell[1]!) : cell.join()
  }
}

export const disagreement = (sourceNames: string[], column: string): string =>
  `its ${sourceNames.join(' and ')} differ, and both lead to column ${column}; give one another name under rename, or exclude it`
