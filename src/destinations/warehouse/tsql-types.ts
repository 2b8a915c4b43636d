import type { Column, ColumnType } from '../../core/column-types.js'
import type { TextRow } from '../../core/sql.js'

/** The greatest size that can be spelled; beyond it there is only `max`. */
const LONGEST_SIZED = 8000
const SHORT = 1000
/** Fabric stores no finer time than a microsecond. */
const DIGITS = 6

const NAMES = {
  boolean: 'bit',
  smallint: 'smallint',
  int: 'int',
  bigint: 'bigint',
  real: 'real',
  double: 'float',
  date: 'date',
  uuid: 'uniqueidentifier',
  decimal: 'decimal',
  time: 'time',
  timestamp: 'datetime2',
  text: 'varchar',
  binary: 'varbinary',
} as const

const KINDS = new Map([...Object.entries(NAMES), ['decimal', 'numeric']].map(([kind, name]) => [name, kind]))

export function tsqlType({ type, maxBytes }: Pick<Column, 'type' | 'maxBytes'>): string {
  switch (type.kind) {
    case 'other':
      return type.name
    case 'decimal':
      return `decimal(${type.precision},${type.scale})`
    case 'time':
    case 'timestamp':
      return `${NAMES[type.kind]}(${type.digits ?? DIGITS})`
    case 'text':
    case 'binary':
      return `${NAMES[type.kind]}(${maxBytes ?? 'max'})`
    default:
      return NAMES[type.kind]
  }
}

/**
 * Growing rewrites a column, so sizes are few and leave ample room. They are not all `max` because Fabric plans memory
 * by the declared size. A column that has shown no value yet could hold anything.
 */
export function capacityFor(longestBytes: number): number | undefined {
  if (longestBytes > 0 && longestBytes * 4 <= SHORT) return SHORT
  return longestBytes * 2 <= LONGEST_SIZED ? LONGEST_SIZED : undefined
}

export const CATALOG_FIELDS =
  'COLUMN_NAME, DATA_TYPE, CHARACTER_MAXIMUM_LENGTH, NUMERIC_PRECISION, NUMERIC_SCALE, DATETIME_PRECISION'

/** From `CATALOG_FIELDS` of INFORMATION_SCHEMA.COLUMNS. `char` counts as `other`: its padding would change values and keys. */
export function parseColumn(row: TextRow): Column {
  const [name, typeName, bytes] = [row.COLUMN_NAME!, row.DATA_TYPE!, Number(row.CHARACTER_MAXIMUM_LENGTH)]
  const kind = KINDS.get(typeName)
  switch (kind) {
    case undefined:
      return { name, type: { kind: 'other', name: bytes > 0 ? `${typeName}(${bytes})` : typeName } }
    case 'decimal':
      return { name, type: { kind, precision: Number(row.NUMERIC_PRECISION), scale: Number(row.NUMERIC_SCALE) } }
    case 'time':
    case 'timestamp': {
      const digits = Number(row.DATETIME_PRECISION)
      return { name, type: { kind, ...(digits < DIGITS && { digits }) } }
    }
    default:
      return { name, type: { kind } as ColumnType, ...(bytes > 0 && { maxBytes: bytes }) }
  }
}
