import { exactNumber } from '../schemas/refinements.js'
import { ANY, present, type Shape } from '../schemas/shape.js'
import { isEncoded, type Reading, readingOf } from '../schemas/type-table.js'
import { Placeholder } from '../values/placeholder.js'
import type { Value } from '../values/value.js'
import type { ColumnBuffer } from './column-buffer.js'
import { DiscardingField, type Field } from './field.js'
import { fieldFor } from './fitting.js'
import { inferType } from './inference.js'
import { Rows } from './rows.js'
import type { Outgrown, TableLayout } from './table-layout.js'

/** Where a slot's values go in the open batch. */
export interface Binding {
  field: Field
  /** Absent for a field that is no column. */
  buffer?: ColumnBuffer
  shape?: Shape
  reading?: Reading
}

export const DISCARDED: Binding = { field: new DiscardingField() }

/** A `columns` decimal of over 38 digits is stored as text, but must still take numbers only. */
function numbersOnly(pinned: Reading | undefined): Reading | undefined {
  const isWide = pinned?.type.kind === 'text' && pinned.type.numeric && pinned.bytesScale === undefined
  return isWide ? { ...pinned, refine: exactNumber } : pinned
}

/** Binds slots to the open batch's columns, and undoes what a bad record wrote. */
export class RowWriter {
  rows = new Rows()
  readonly layout: TableLayout
  readonly placeholder: Placeholder
  /** The slots that write to the open batch. */
  readonly bound = new Set<{ unbind(): void }>()
  /** Rises whenever slots are unbound. */
  generation = 0
  rescuedInRecord = 0
  #rowsBefore = 0
  #heapBefore = 0
  #columnsBefore = 0

  constructor(layout: TableLayout, placeholder: Buffer) {
    this.layout = layout
    this.placeholder = new Placeholder(placeholder)
    // Changing `rows` now keeps V8 from treating it as a constant, and recompiling the decoders after the first batch.
    this.take()
  }

  /** Finds or adds the column for a source column. Undefined if it has no type yet and `first` is null. */
  bind(sourceName: string, optional: Shape, first: Value, isKey: boolean): Binding | undefined {
    const { layout, rows } = this
    if (layout.isExcluded(sourceName)) return DISCARDED
    const shape = present(optional)
    const [own, pinned] = [readingOf(shape), layout.pinned(sourceName)]
    const column = layout.columnFor(sourceName, (pinned ?? own)?.type, first === null ? undefined : inferType(first))
    if (!column) return undefined
    // The setting decides the column's type, but a schema knows best how its values are encoded.
    const followsSchema = own && (isEncoded(own) || shape.children.length > 0)
    const reading = followsSchema
      ? own
      : (numbersOnly(pinned) ?? own ?? (layout.mayWiden ? undefined : { type: column.type }))
    const buffer = rows.bufferFor(column)
    const declared = reading && pinned?.type.kind === 'double' ? { ...reading, type: pinned.type } : reading
    return {
      field: fieldFor({ buffer, heap: rows.heap, declared, isKey }),
      buffer,
      shape: followsSchema ? shape : ANY,
      reading,
    }
  }

  startRecord(): void {
    this.#rowsBefore = this.rows.count
    this.#heapBefore = this.rows.heap.length
    this.#columnsBefore = this.layout.size
    this.rescuedInRecord = 0
  }

  undoRecord(): void {
    this.rows.rewind(this.#rowsBefore, this.#heapBefore)
    this.#drop(this.layout.shrink(this.#columnsBefore))
  }

  /** Only while the batch is empty. */
  widen(outgrown: Outgrown): void {
    this.layout.widen(outgrown)
    this.#drop([outgrown.column.name])
  }

  take(): Rows {
    const { rows } = this
    for (const { column, hasLargeInteger } of rows.buffers.values()) {
      if (hasLargeInteger && column.type.kind === 'bigint' && this.layout.fitsDouble(column.name))
        this.layout.largeIntegers!.push(column.name)
    }
    this.rows = new Rows(rows)
    this.unbindAll()
    return rows
  }

  unbindAll(): void {
    for (const slot of this.bound) slot.unbind()
    this.bound.clear()
    this.generation++
  }

  #drop(names: string[]): void {
    for (const name of names) this.rows.buffers.delete(name)
    if (names.length) this.unbindAll()
  }
}
