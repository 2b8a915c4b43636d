import { foldName } from '../../core/column-names.js'
import { type Column, sameType } from '../../core/column-types.js'
import { BadRecord } from '../bad-record.js'
import { present, type Shape } from '../schemas/shape.js'
import { encodingOf } from '../schemas/type-table.js'
import { SOURCE, type SourceInfo } from '../source-info.js'
import { Placeholder } from '../values/placeholder.js'
import type { Value } from '../values/value.js'
import { type Binding, ColumnBinding, DISCARDED } from './binding.js'
import { type ColumnBuffer, UNCHANGED } from './column-buffer.js'
import { inferType } from './inference.js'
import { JoinedField } from './joined-field.js'
import { ProtectedValues } from './protected-values.js'
import { Rows } from './rows.js'
import { Outgrown, type TableLayout } from './table-layout.js'

/** Thrown when a record shows that its slots were bound on a wrong assumption. */
export const READ_AGAIN = Symbol('read again')

/** Binds slots to the open batch's columns, and undoes what a bad record wrote. */
export class RowWriter {
  rows = new Rows()
  readonly layout: TableLayout
  readonly placeholder: Placeholder
  readonly protectedValues = new ProtectedValues()
  /** The slots that write to the open batch. */
  readonly bound = new Set<{ unbind(): void }>()
  /** Rises whenever slots are unbound. */
  generation = 0
  rescuedInRecord = 0
  /** Whether the record has left out some value as unchanged. */
  hasUnchanged = false
  #key: string[] = []
  #record = 0
  firstRowOfRecord = 0
  #heapBefore = 0
  #columnsBefore = 0
  /** For each column: the source name that is bound to it, and in which record that was done. */
  readonly #boundNames = {
    key: new Map<string, { name: string; record: number }>(),
    value: new Map<string, { name: string; record: number }>(),
  }
  /** The bound columns that `where` may read. */
  #filtered: ColumnBuffer[] = []
  /** The columns to which `rename` or `naming` leads several source names. */
  readonly #joined = new Set<string>()
  #isInValue = false
  #postponed: Outgrown | undefined

  constructor(layout: TableLayout, placeholder: Buffer) {
    this.layout = layout
    this.placeholder = new Placeholder(placeholder)
    // Changing `rows` now keeps V8 from treating it as a constant, and recompiling the decoders after the first batch.
    this.take()
  }

  setKey(columns: string[]): void {
    this.#key = columns
    this.unbindAll()
  }

  /** Finds, adds or widens the column for a source column. Undefined if that must wait for a value that is not null. */
  bind(name: string, optional: Shape, first: Value, part: 'key' | 'value'): Binding | undefined {
    const { layout } = this
    if (layout.isExcluded(name)) return this.protectedValues.bindExcluded(name)
    const shape = present(optional)
    const isConfigured = layout.configuredKey.some((each) => foldName(each) === foldName(name))
    const isKey = isConfigured || this.#key.includes(layout.nameFor(name))
    const takesNull = isKey && Math.max(this.#key.length, layout.configuredKey.length) > 1
    const declared = (layout.pinned(name) ?? encodingOf(shape))?.type
    // A key cannot wait for its column. Text holds whatever comes later.
    const mayWait = first === null && !(takesNull && (isConfigured || part === 'key'))
    const column = layout.columnFor(name, declared ?? (mayWait ? undefined : inferType(first)))
    if (!column) return undefined
    this.#claim(column.name, name, part)
    const type = layout.typeAfter(name, declared)
    if (!sameType(type, column.type)) {
      if (mayWait) return undefined
      this.outgrow(name, { name: column.name, type })
      return DISCARDED
    }
    const binding = new ColumnBinding({ name, shape, isKey }, column, layout, this.rows)
    if (layout.rules.ruleFor([name]).action !== 'kept') this.protectedValues.add(name, binding.buffer)
    if (layout.rules.isFilteredOn(name)) this.#filtered.push(binding.buffer)
    if (part === 'key' || !this.#joined.has(column.name)) return { field: binding.field, column: binding, takesNull }
    const field = new JoinedField(binding.field, binding.buffer, this.rows.heap, () => layout.sourcesOf(column.name))
    return { field, column: binding, isJoined: true }
  }

  /** Whether a record that was read with no slot bound has added a column, and lacks one that the table had. */
  get bringsOtherColumns(): boolean {
    return (
      this.layout.size > this.#columnsBefore &&
      new Set([...this.#boundNames.value.keys(), ...this.#key]).size < this.layout.size
    )
  }

  /** Throws if `where` cannot be asked about the row being written. */
  checkFilterable(): void {
    for (const { states, column } of this.#filtered) {
      if (states[this.rows.count] === UNCHANGED)
        throw new BadRecord(
          `where reads ${column.name}, which it leaves out as unchanged; set REPLICA IDENTITY FULL on the source table`,
        )
    }
  }

  /** Throws, unless the source name is in another case than the column's: the record may yet show that they are two. */
  outgrow(sourceName: string, column: Column): void {
    if (!this.#isInValue || this.layout.isOwnName(sourceName)) throw new Outgrown(column)
    this.#postponed ??= new Outgrown(column)
  }

  startRecord(): void {
    this.#record++
    this.firstRowOfRecord = this.rows.count
    this.#heapBefore = this.rows.heap.length
    this.#columnsBefore = this.layout.size
    this.rescuedInRecord = 0
    this.hasUnchanged = false
    this.#isInValue = true
  }

  /** Call once the record's value has been decoded. */
  endValue(source: SourceInfo): void {
    const { layout } = this
    this.#isInValue = false
    if (layout.hasNanos && !layout.countsTicks && source.text(SOURCE.connector) === 'sqlserver') {
      layout.countsTicks = true
      throw READ_AGAIN
    }
    if (this.#postponed) throw this.#postponed
  }

  undoRecord(): void {
    this.rows.rewind(this.firstRowOfRecord, this.#heapBefore)
    this.#drop(this.layout.shrink(this.#columnsBefore))
    if (this.#postponed) this.unbindAll()
    this.#postponed = undefined
  }

  /** Only while the batch is empty. */
  widen({ column }: Outgrown): void {
    this.layout.widen(column)
    this.#drop([column.name])
  }

  take(): Rows {
    const { rows } = this
    for (const { column, hasLargeInteger } of rows.buffers.values()) {
      if (hasLargeInteger && column.type.kind === 'bigint' && this.layout.fitsDouble(column.name))
        this.layout.largeIntegers!.push(column.name)
    }
    this.rows = new Rows(rows)
    this.protectedValues.clear()
    this.unbindAll()
    return rows
  }

  unbindAll(): void {
    for (const slot of this.bound) slot.unbind()
    this.bound.clear()
    this.#boundNames.key.clear()
    this.#boundNames.value.clear()
    this.#filtered = []
    this.generation++
  }

  /**
   * Names that differ only in case share a column, unless one record has both. So a second name has the record read
   * again with no slot bound: if both then bind, it has both.
   */
  #claim(column: string, name: string, part: 'key' | 'value'): void {
    const other = this.#boundNames[part].get(column)
    if (other && other.name !== name && !this.#joined.has(column)) {
      const { rules } = this.layout
      if ([other.name, name].some((each) => rules.targetOf(each) !== each)) this.#joined.add(column)
      else if (other.record === this.#record) this.layout.separate([other.name, name])
      throw READ_AGAIN
    }
    this.#boundNames[part].set(column, { name, record: this.#record })
  }

  #drop(names: string[]): void {
    for (const name of names) this.rows.buffers.delete(name)
    if (names.length) this.unbindAll()
  }
}
