import type { ColumnType } from '../core/column-types.js'

const NAMES = {
  boolean: 'BOOLEAN',
  smallint: 'SMALLINT',
  int: 'INTEGER',
  bigint: 'BIGINT',
  real: 'FLOAT',
  double: 'DOUBLE',
  date: 'DATE',
  time: 'TIME',
  timestamp: 'TIMESTAMP',
  text: 'VARCHAR',
  binary: 'BLOB',
  uuid: 'UUID',
} as const

const TYPES = new Map<string, ColumnType>([
  ...Object.entries(NAMES).map(([kind, name]) => [name, { kind } as ColumnType] as const),
  ['TIMESTAMP WITH TIME ZONE', { kind: 'timestamp' }],
  ['TIMESTAMP_MS', { kind: 'timestamp', digits: 3 }],
  ['TIMESTAMP_S', { kind: 'timestamp', digits: 0 }],
])

export function duckTypeName(type: ColumnType): string {
  if (type.kind === 'decimal') return `DECIMAL(${type.precision},${type.scale})`
  return type.kind === 'other' ? type.name : NAMES[type.kind]
}

export function parseDuckType(name: string): ColumnType {
  const decimal = /^DECIMAL\((\d+),(\d+)\)$/.exec(name)
  if (decimal) return { kind: 'decimal', precision: Number(decimal[1]), scale: Number(decimal[2]) }
  return TYPES.get(name) ?? { kind: 'other', name }
}
