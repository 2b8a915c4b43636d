import {
  type Column,
  type ColumnType,
  type DecimalType,
  isNumber,
  sameType,
  textFrom,
} from '../../core/column-types.js'
import type { Declaration } from '../../core/table.js'
import { widenedValue } from '../../duckdb/conversion.js'
import { BinaryField, TextField, UuidField } from './byte-fields.js'
import { Field, type FieldOptions } from './field.js'
import * as sql from './fitting-sql.js'
import { BooleanField, ExactField, FloatField } from './number-fields.js'
import { TimeField } from './time-field.js'

/** How values get into one kind of column: exactly, or not at all. Decoders use a field, and feeds and syncs use SQL. */
interface Fitting {
  field(options: FieldOptions): Field
  /** SQL for a value of another type as this one, or NULL. */
  convert(conversion: sql.Conversion): string
  /** SQL for a value of this type, or NULL if it lies outside what a table stores. */
  limit?(value: string, column: Column): string
}

const integer = (bits: number): Fitting => ({
  field: (options) => ExactField.integer(options, bits),
  convert: sql.toExact,
})
const float: Fitting = { field: (options) => new FloatField(options), convert: sql.toFloat, limit: sql.finite }

/** In a column that became text, a number is spelled as those before it were: as keys, 1 and 1.00 would be two. */
function toText({ value, from, to }: sql.Conversion): string {
  const former = to.kind === 'text' && to.spelledAs
  if (!former || !isNumber(former) || !isNumber(from))
    return from.kind === 'binary' ? `to_base64(${value})` : `CAST(${value} AS VARCHAR)`
  const asFormer = widenedValue(fitted(value, from, { name: '', type: former }), former, to)
  return `coalesce(${asFormer}, ${widenedValue(value, from, textFrom({ kind: 'bigint' }))})`
}

const FITTINGS: Record<ColumnType['kind'], Fitting> = {
  boolean: { field: (options) => new BooleanField(options), convert: sql.byCast },
  smallint: integer(16),
  int: integer(32),
  bigint: integer(64),
  decimal: {
    field: (options) => ExactField.decimal(options, options.buffer.column.type as DecimalType),
    convert: sql.toExact,
  },
  real: float,
  double: float,
  date: { field: (options) => new TimeField(options, 'date'), convert: sql.toDate, limit: sql.storableDate },
  time: { field: (options) => new TimeField(options, 'time'), convert: sql.byCast },
  timestamp: {
    field: (options) => new TimeField(options, 'timestamp'),
    convert: sql.toTimestamp,
    limit: sql.storableTimestamp,
  },
  text: { field: (options) => new TextField(options), convert: toText, limit: sql.shortEnough('strlen') },
  binary: {
    field: (options) => new BinaryField(options),
    convert: sql.toBinary,
    limit: sql.shortEnough('octet_length'),
  },
  uuid: { field: (options) => new UuidField(options), convert: sql.byCast },
  other: { field: () => new Field(), convert: sql.byCast },
}

export const fieldFor = (options: FieldOptions): Field => FITTINGS[options.buffer.column.type.kind].field(options)

/** SQL for `value` as the column holds it, or NULL where it cannot hold it exactly. `declared` is the `columns` setting. */
export function fitted(value: string, from: ColumnType, column: Column, declared?: Declaration): string {
  const { convert, limit } = FITTINGS[column.type.kind]
  const converted = sameType(from, column.type) ? value : convert({ value, from, to: column.type, declared })
  return limit ? limit(converted, column) : converted
}
