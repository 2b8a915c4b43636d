import type { ColumnType } from './column-types.js'

/** What a source gave its earlier rows when it added a required column, and the first record that had the column. */
export interface ColumnDefault {
  text: string
  since: { partition: number; offset: number; timestampMs: number }
}

/** A delete that was read at `sinceMs`, but is not applied until its create comes, or is overdue. */
export interface HeldDelete {
  key: (string | null)[]
  partition: number
  offset: number
  atMicros: number
  sinceMs: number
}

/** Where a batch ended between the two halves of a change of key. It counts until the next `reset`. */
export interface KeyChangeNote {
  reset: string | undefined
  heldDeletes?: HeldDelete[]
  /** The latest deletes that went ahead without their creates, each as its time and a short hash of its key. */
  abandoned?: string[]
  /** Creates that came before their deletes, which therefore must not wait. */
  earlyCreates?: { count: number; atMicros: number }
}

/** Long enough for Debezium to start again after a crash between the two halves. */
export const CREATE_OVERDUE_MS = 10 * 60_000

/** Why a table has a row that its source no longer has, if it does. */
export function describeHeldDelete(
  table: string,
  ledger: (ColumnNotes & { reset?: string }) | undefined,
): string | undefined {
  const held = ledger?.keyChange?.reset === ledger?.reset ? ledger?.keyChange?.heldDeletes?.at(-1) : undefined
  if (!held) return undefined
  const until = new Date(held.sinceMs + CREATE_OVERDUE_MS).toISOString()
  const cause = `${table} still has a row whose key has changed: the delete at partition ${held.partition} offset ${held.offset} waits for its insert, which may need the row's large values.`
  return `${cause} The row goes when the insert comes, or with the first run after ${until} at the latest.`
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
