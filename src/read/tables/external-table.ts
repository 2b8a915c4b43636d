import { randomUUID } from 'node:crypto'
import { quoteName, quoteText } from '../../core/sql.js'

export interface ExternalColumn {
  name: string
  /** Stays the same when the column is renamed. */
  id: string
  /** As DuckDB spells it. */
  type: string
  /** The type that fingerprints take it for, if another. */
  fingerprintedAs?: string
  /** This release cannot read its type, so `rows` leaves it out. */
  isUnreadable?: boolean
}

export const UNREADABLE = 'which this release cannot read. Leave it out of the query, as with SELECT * EXCLUDE.'

/** Stands in for the column. DuckDB drops it unless the query needs its values. */
export const unreadable = ({ name, type }: ExternalColumn): string =>
  `error(${quoteText(`Column ${name} is of type ${type}, ${UNREADABLE}`)})::VARCHAR AS ${quoteName(name)}`

/** A Delta table's id, and one of its versions. */
export interface TableVersion {
  id: string
  number: number
}

/** Queries, like those of `rows`. The rows that came are those of `arrived`, less those of `left`. */
export interface RowChanges {
  arrived: string
  left?: string
}

export const ZONED = 'TIMESTAMP WITH TIME ZONE'

/** The rows that a cursor still has to look at. */
export interface Window {
  column: ExternalColumn
  /** The least value: microseconds since 1970 in a timestamp column, else the number itself. */
  floor: number
  withNulls: boolean
}

/** Added to a table's rows: the part that each came from. No table has a column of this name. */
export const PART_COLUMN = `_part_${randomUUID().slice(-12)}`

/** A table of an external source, at one moment. */
export interface ExternalTable {
  readonly columns: ExternalColumn[]
  /** Whether a connector loads it, so that its `_loaded_at` rises strictly in commit order. */
  isOurs(): Promise<boolean>
  /** The parts that may hold a row of the window. A part's rows never change: it is replaced by one of another name. */
  parts(window?: Window): string[]
  /** A query for the parts' rows, with `PART_COLUMN`. It may leave out rows that are not in the window. */
  rows(parts: string[], window?: Window): Promise<string>
  /** This and what follows are for a table with a log. */
  readonly version?: TableVersion
  /** Whether it is still the table that it was then, and its log tells what has happened since. */
  continuesFrom?(since: TableVersion): Promise<boolean>
  /** The rows before the window that came since, and perhaps others. `isExact`: a connector's loads bring none. */
  changesBefore?(window: Window, since: TableVersion, isExact: boolean): Promise<RowChanges | undefined>
}
