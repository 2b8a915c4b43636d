import { type Column, isNumber, sameType, textFrom, type ColumnType } from '../../core/column-types.js'
import { holdsEncodedValues, plainValue } from '../schemas/plain-value.js'
import { exactNumber } from '../schemas/refinements.js'
import { ANY, type Shape } from '../schemas/shape.js'
import { type Encoding, encodingOf, isEncoded } from '../schemas/type-table.js'
import type { Value } from '../values/value.js'
import { respellerFor, spellerFor } from './cell-text.js'
import type { ColumnBuffer } from './column-buffer.js'
import { DiscardingField, type Field } from './field.js'
import { fieldFor } from './fitting.js'
import { widenFor } from './inference.js'
import type { Rows } from './rows.js'
import type { TableLayout } from './table-layout.js'

/** Where a slot's values go in the open batch. */
export interface Binding {
  field: Field
  /** Absent for a field that is no column. */
  column?: ColumnBinding
  /** The column is one of several in the key, where a null is a value. */
  takesNull?: boolean
  /** Another source column fills the same cell, whose value a null must not replace. */
  isJoined?: boolean
  /** A field that is no column, and still wants nested values. */
  keepsNested?: boolean
}

export const DISCARDED: Binding = { field: new DiscardingField() }

/** A `columns` decimal of over 38 digits is stored as text, but must still take numbers only. */
function numbersOnly(pinned: Encoding | undefined): Encoding | undefined {
  const isWide = pinned?.type.kind === 'text' && pinned.type.numeric && pinned.bytesScale === undefined
  return isWide ? { ...pinned, refine: exactNumber } : pinned
}

export interface SourceColumn {
  name: string
  shape: Shape
  isKey: boolean
}

/** How one source column's values get into one column of the open batch. */
export class ColumnBinding {
  readonly field: Field
  readonly buffer: ColumnBuffer
  readonly source: SourceColumn
  /** Whether values must be decoded whole and pass through `plain`, since the field cannot take them as they come. */
  readonly needsPlainForm: boolean
  readonly #layout: TableLayout
  readonly #shape: Shape
  readonly #encoding: Encoding | undefined
  readonly #respell: ((value: Value) => Value) | undefined

  constructor(source: SourceColumn, column: Column, layout: TableLayout, rows: Rows) {
    const { shape, isKey } = source
    const { type } = column
    const [own, pinned] = [encodingOf(shape), layout.pinned(source.name)].map((each) => layout.withTicks(each))
    // The setting decides the column's type, but a schema knows best how its values are encoded.
    const followsSchema = own && (isEncoded(own) || shape.children.length > 0)
    const encoding = followsSchema ? own : (numbersOnly(pinned) ?? own ?? (layout.mayWiden ? undefined : { type }))
    const declared = encoding && pinned?.type.kind === 'double' ? { ...encoding, type: pinned.type } : encoding
    this.source = source
    this.buffer = rows.bufferFor(column)
    this.field = fieldFor({ buffer: this.buffer, heap: rows.heap, declared, isKey })
    this.#layout = layout
    this.#shape = followsSchema ? shape : ANY
    this.#encoding = encoding
    const sourceType = (own ?? (pinned?.type.kind === 'text' ? undefined : pinned))?.type
    this.#respell = type.kind === 'text' && type.spelledAs ? respellerFor(type.spelledAs, sourceType, isKey) : undefined
    this.needsPlainForm = this.#respell !== undefined || this.#isEncodedFor(type)
  }

  /** The value as the field takes it. Undefined if it is not what its type says. */
  plain(value: Value): Value | undefined {
    const plain = plainValue(value, this.#shape, this.#encoding)
    return plain !== undefined && this.#respell ? this.#respell(plain) : plain
  }

  /** What the column would hold of a value, as text. Undefined if it does not fit. */
  textOf(value: Value): string | undefined {
    const plain = this.plain(value)
    return plain === undefined ? undefined : spellerFor(this.buffer.column.type, this.#encoding?.type)(plain)
  }

  /** A value that did not fit, as `_rescued` shows it: a decimal's bytes as their number, and all else as it came. */
  legible(value: Value): Value {
    return (this.#encoding?.bytesScale !== undefined && plainValue(value, this.#shape, this.#encoding)) || value
  }

  /** The type that the column must take for a value that did not fit. Undefined if the value is to be rescued. */
  typeFor(value: Value): ColumnType | undefined {
    const [layout, { name, type }, declared] = [this.#layout, this.buffer.column, this.#encoding?.type]
    const plain = plainValue(value, this.#shape, this.#encoding)
    if (!layout.mayWiden || plain === undefined) return undefined
    // Such a key differs from another below a microsecond.
    if (this.source.isKey && (type.kind === 'time' || type.kind === 'timestamp'))
      return spellerFor(type, declared)(plain) === undefined ? undefined : textFrom(type)
    if (layout.pinned(this.source.name) || (declared && (!isNumber(declared) || sameType(declared, type))))
      return undefined
    return widenFor(type, plain, layout.fitsDouble(name))
  }

  #isEncodedFor({ kind }: ColumnType): boolean {
    const encoding = this.#encoding
    if (!encoding) return false
    if (encoding.bytesScale !== undefined) return kind !== 'decimal'
    // A number column takes a time's count as it is.
    if (encoding.unit) return kind !== encoding.type.kind && ['text', 'date', 'time', 'timestamp'].includes(kind)
    return encoding.refine !== undefined || holdsEncodedValues(this.#shape)
  }
}
