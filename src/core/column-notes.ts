import type { ColumnType } from './column-types.js'

/** What a source gave its earlier rows when it added a required column, and the first record that had the column. */
export interface ColumnDefault {
  text: string
  since: { partition: number; offset: number; timestampMs: number }
}

/** Where a batch ended between the two halves of a change of key. It counts until the next `reset`. */
export interface KeyChangeNote {
  reset: string | undefined
  /** Read, but not applied until its create comes. */
  heldDelete?: { key: (string | null)[]; partition: number; offset: number; atMicros: number }
  /** Creates that came before their deletes, which therefore must not wait. */
  earlyCreates?: { count: number; atMicros: number }
}

/** The part of a checkpoint's ledger that the table's columns and keys need. */
export interface ColumnNotes {
  /** For each column that became text, the type whose spelling its values have. */
  spelledAs?: Record<string, ColumnType>
  /** The columns of the latest schema that a record had, and those of the table that it no longer has. */
  sourceSchema?: { current: string[]; dropped: string[] }
  defaults?: Record<string, ColumnDefault>
  /** The rows that an adopted table came with have been marked as live. */
  marksAdoptedRows?: true
  keyChange?: KeyChangeNote
}
