import { randomUUID } from 'node:crypto'

export interface ExternalColumn {
  name: string
  /** Stays the same when the column is renamed. */
  id: string
  /** As DuckDB spells it. */
  type: string
  /** The type that fingerprints take it for, if another. */
  printedAs?: string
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
}
