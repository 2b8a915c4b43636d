import type { ColumnType } from './column-types.js'
import type { Shaping } from './shaping.js'

export const MODES = ['upsert', 'soft-delete', 'history', 'append'] as const
export type Mode = (typeof MODES)[number]

export interface TableName {
  schema: string
  name: string
}

export const DEFAULT_SCHEMA = 'dbo'
/** Holds the checkpoints and staging tables. */
export const OWN_SCHEMA = 'onelake_sync'

export const qualifiedName = ({ schema, name }: TableName): string => `${schema}.${name}`

export type TimeUnit = 'days' | 'millis' | 'micros' | 'nanos'

/** A column's type, and how to read the values that arrive for it. */
export interface Declaration {
  type: ColumnType
  /** What a number counts, in a date, time or timestamp. */
  unit?: TimeUnit
  /** Its nanoseconds are SQL Server's, and so come in steps of 100. */
  countsTicks?: true
  /** Set where a decimal arrives as the bytes of its unscaled value. */
  bytesScale?: number
}

export const ENVELOPE_SETTINGS = ['auto', 'debezium', 'none'] as const
export type EnvelopeSetting = (typeof ENVELOPE_SETTINGS)[number]

/** What the connector file says about one table, defaults applied. */
export interface TableSettings extends Shaping {
  /** The topic, feed table or sync that fills it. */
  input: string
  table: TableName
  key?: string[]
  mode?: Mode
  /** What tells the routes of its topic apart, or `none` if all its records are declared to be one table's. */
  routeBy?: string
  /** The one that this table takes. */
  route?: string
  columns: ReadonlyMap<string, Declaration>
  /** The user made the table: load into it, and leave its types alone. */
  adopt: boolean
  /** What becomes of the rows that a later full snapshot did not bring. */
  onSnapshot: 'keep' | 'replace'
  envelope: EnvelopeSetting
  /** What the source sends for a value that did not change. */
  placeholder: Buffer
  everyMs: number
  maxRecords: number
}
