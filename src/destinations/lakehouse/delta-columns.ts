import type { Column, ColumnType } from '../../core/column-types.js'
import { describeType, sameType } from '../../core/column-types.js'
import { quoteName } from '../../core/sql.js'
import { duckType, type DeltaField } from '../../delta/schema.js'
import { duckTypeName, parseDuckType } from '../../duckdb/types.js'

/** Delta has no time of day. It is kept as text, and the field says so. */
const TYPE_NOTE = 'onelake_sync.type'

const DELTA_NAMES: Partial<Record<ColumnType['kind'], string>> = {
  smallint: 'short',
  int: 'integer',
  bigint: 'long',
  real: 'float',
  text: 'string',
  time: 'string',
}
const FILLABLE = /^(boolean|short|integer|long|float|double|decimal\(.*|date|timestamp|string|binary)$/

function fieldOf({ name, type }: Column, held?: DeltaField): DeltaField {
  const { [TYPE_NOTE]: _, ...others } = held?.metadata ?? {}
  const metadata = { ...others, ...(type.kind === 'time' && { [TYPE_NOTE]: 'time' }) }
  return { name, type: DELTA_NAMES[type.kind] ?? describeType(type), nullable: true, metadata }
}

export function columnOf({ name, type, metadata }: DeltaField): Column {
  if (typeof type !== 'string' || !FILLABLE.test(type))
    return { name, type: { kind: 'other', name: typeof type === 'string' ? type : type.type } }
  return { name, type: metadata?.[TYPE_NOTE] === 'time' ? { kind: 'time' } : parseDuckType(duckType(type)) }
}

/** The fields once they take these columns, whose types are theirs or wider, and the columns whose type changed. */
export function fieldsFor(held: DeltaField[], columns: Column[]): { fields: DeltaField[]; widened: Column[] } {
  const wanted = new Map(columns.map((column) => [column.name, column]))
  const widened: Column[] = []
  const kept = held.map((field) => {
    const column = wanted.get(field.name)
    wanted.delete(field.name)
    if (!column || sameType(column.type, columnOf(field).type)) return field
    widened.push(column)
    return fieldOf(column, field)
  })
  return { fields: [...kept, ...[...wanted.values()].map((column) => fieldOf(column))], widened }
}

/** The type that a warehouse would give the field. */
export function workingType(field: DeltaField): string {
  const { type } = columnOf(field)
  return type.kind === 'other' ? duckType(field.type) : duckTypeName(type)
}

// A cast to or from TIMESTAMPTZ would consult the calendar for every value.

/** SQL that makes a value the field's. */
export function asField(value: string, field: DeltaField): string {
  const typed = `CAST(${value} AS ${workingType(field)})`
  const stored =
    field.type === 'timestamp' ? `make_timestamptz(epoch_us(${typed}))` : `CAST(${typed} AS ${duckType(field.type)})`
  return `${stored} AS ${quoteName(field.name)}`
}

/** SQL for a stored field in its working type. */
export function fromField(field: DeltaField): string {
  const name = quoteName(field.name)
  return `${field.type === 'timestamp' ? `make_timestamp(epoch_us(${name}))` : `CAST(${name} AS ${workingType(field)})`} AS ${name}`
}
