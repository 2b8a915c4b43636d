import type { RecordRun } from '../core/records.js'
import { type Field, NotingField } from './columns/field.js'
import { headerOf, headerText } from './headers.js'
import { CREATE, DELETE } from './ops.js'

const OP_HEADER = Buffer.from('__op')

/** What Debezium's flattening adds to a row to say which change it is. */
export class FlatMarks {
  readonly #deleted = new NotingField()
  readonly #op = new NotingField()

  fieldFor(name: string): Field | undefined {
    return name === '__op' ? this.#op : name === '__deleted' ? this.#deleted : undefined
  }

  reset(): void {
    this.#deleted.noted = this.#op.noted = undefined
  }

  /** Of the flat row just read. */
  op(run: RecordRun, index: number): number {
    return this.statedOp(run, index) ?? CREATE
  }

  statedOp(run: RecordRun, index: number): number | undefined {
    if (this.#deleted.noted?.toLowerCase() === 'true') return DELETE
    const header = this.#op.noted === undefined ? headerOf(run, index, OP_HEADER) : undefined
    const op = header ? headerText(header) : this.#op.noted
    return op === undefined ? undefined : op.length === 1 ? op.charCodeAt(0) : 0
  }
}
