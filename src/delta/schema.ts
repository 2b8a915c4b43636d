import { SyncError } from '../core/errors.js'
import { quoteName } from '../core/sql.js'
import type { Snapshot } from './snapshot.js'

export type DeltaType =
  | string
  | { type: 'struct'; fields: DeltaField[] }
  | { type: 'array'; elementType: DeltaType }
  | { type: 'map'; keyType: DeltaType; valueType: DeltaType }

export interface DeltaField {
  name: string
  type: DeltaType
  nullable: boolean
  metadata?: Record<string, unknown>
}

/** How data files name a table's fields: as the schema does, by a physical name, or by an id. */
export type Mapping = 'none' | 'name' | 'id'

const PRIMITIVES = new Map([
  ['string', 'VARCHAR'],
  ['long', 'BIGINT'],
  ['integer', 'INTEGER'],
  ['short', 'SMALLINT'],
  ['byte', 'TINYINT'],
  ['float', 'FLOAT'],
  ['double', 'DOUBLE'],
  ['boolean', 'BOOLEAN'],
  ['binary', 'BLOB'],
  ['date', 'DATE'],
  ['timestamp', 'TIMESTAMP WITH TIME ZONE'],
  ['timestamp_ntz', 'TIMESTAMP'],
  ['void', 'INTEGER'],
])

export function tableFields({ metadata }: Snapshot): DeltaField[] {
  return (JSON.parse(metadata.schemaString) as { fields: DeltaField[] }).fields
}

export function mappingOf({ metadata, protocol }: Snapshot): Mapping {
  const { minReaderVersion, readerFeatures } = protocol
  // The setting counts only where the protocol has the feature.
  if (minReaderVersion !== 2 && !readerFeatures?.includes('columnMapping')) return 'none'
  const mode = metadata.configuration?.['delta.columnMapping.mode']?.toLowerCase() ?? 'none'
  if (mode === 'none' || mode === 'name' || mode === 'id') return mode
  throw new SyncError('UNSUPPORTED', `This release cannot read Delta's column mapping mode ${mode}.`)
}

/** The field's name in statistics and partition values, and in data files unless they are mapped by id. */
export function physicalName({ name, metadata }: DeltaField, mapping: Mapping): string {
  return mapping === 'none' ? name : ((metadata?.['delta.columnMapping.physicalName'] as string | undefined) ?? name)
}

/** The type as DuckDB spells it. */
export function duckType(type: DeltaType): string {
  if (typeof type === 'string') {
    const decimal = /^decimal\((\d+), ?(\d+)\)$/.exec(type)
    const name = decimal ? `DECIMAL(${decimal[1]},${decimal[2]})` : PRIMITIVES.get(type)
    if (name) return name
  } else if (type.type === 'array') return `${duckType(type.elementType)}[]`
  else if (type.type === 'map') return `MAP(${duckType(type.keyType)}, ${duckType(type.valueType)})`
  else if (type.type === 'struct')
    return `STRUCT(${type.fields.map((field) => `${quoteName(field.name)} ${duckType(field.type)}`).join(', ')})`
  throw new SyncError(
    'UNSUPPORTED',
    `The Delta table has a column of type ${typeof type === 'string' ? type : JSON.stringify(type)}, which this release cannot read. Copy the table without it.`,
  )
}
