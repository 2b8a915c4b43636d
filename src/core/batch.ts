import type { Ledger, Owner, Span, TableState } from './checkpoint.js'
import { CONTROL_PREFIX } from './column-names.js'
import type { ColumnNotes } from './column-notes.js'
import type { Column } from './column-types.js'
import type { Scope, SourceColumns } from './shaping.js'
import type { SourceSnapshot } from './source-snapshot.js'
import type { SqlSession } from './sql.js'
import type { Mode } from './table.js'

/** Staged beside a batch's own columns, to steer the merge. */
export const CONTROL = {
  /** Keyed modes: the row only deletes its key. */
  removed: { name: `${CONTROL_PREFIX}removed`, type: { kind: 'boolean' } },
  /** `history`: equal for all rows of one key. With `skipped`, the row's number. */
  keyId: { name: `${CONTROL_PREFIX}key_id`, type: { kind: 'int' } },
  /** `history`: the key's first row in the batch, which closes the table's current version at its `_valid_from`. */
  first: { name: `${CONTROL_PREFIX}first`, type: { kind: 'boolean' } },
  /**
   * With `kept` columns: a character for each, in order. `1` means that the source left the value out as unchanged
   * and only the table can know it.
   */
  kept: { name: `${CONTROL_PREFIX}kept`, type: { kind: 'text' } },
} as const satisfies Record<string, Column>

/** Staged for each of a batch's `formerKey`: that part of the key under which the table has the row's kept values. */
export const formerKeyColumn = ({ type }: Column, part: number): Column => ({
  name: `${CONTROL_PREFIX}former_${part}`,
  type,
})

/** A value, as text, for the rows of a table that are null in a column. */
export interface Fill {
  name: string
  text: string
}

/** A record that could not be loaded, kept byte for byte. */
export interface DeadLetter {
  topic: string
  partition: number
  /** In a feed, the line. */
  offset: number
  /** In a feed, the file. */
  file?: string
  timestampMs?: number
  reason: string
  key: Buffer | null
  value: Buffer | null
  /** In Kafka's encoding. */
  headers?: Buffer
  /** Its table leaves out or hashes something, so the record itself is not kept. */
  isWithheld?: true
  /** Only its turn had passed, so the connector replays it unasked. */
  isLate?: true
  /** Its replay is of every key that has changed since this Kafka time. */
  refoldsSinceMs?: number
  /** Its key and value are a user's, and stand for those that the topic has. */
  isCorrected?: true
  /** Set once a replay has dealt with it, or a user has given it up. */
  settled?: 'replayed' | 'superseded' | 'discarded'
}

/** What a replay or a discard decided about a dead letter. With a `reason` it stays listed. */
export type Verdict = { of: string } & ({ reason: string } | { settled: 'replayed' | 'superseded' | 'discarded' })

/** What a batch holds, for logs and metrics. Each record counts as one of applied, skipped or a dead letter. */
export interface Tally {
  applied: number
  /** Not changes: heartbeats, Debezium's repeats, and tombstones that repeat a delete. */
  skipped: number
  deadLetters: number
  bytes: number
  /** Values moved to `_rescued`, by column. */
  rescued: Map<string, number>
  /** When the earliest sampled change happened in the source. */
  oldestChangeMs?: number
}

export function emptyTally(): Tally {
  return { applied: 0, skipped: 0, deadLetters: 0, bytes: 0, rescued: new Map() }
}

/** The record that emptied the source table. */
export interface Truncation {
  partition: number
  offset: number
  atMicros: number
  /** Where source tables share a topic: the value that marks this one's rows. */
  only?: { column: Column; value: string | null }
  /** Later changes have overtaken it. The rows that these partitions wrote from these offsets on stay. */
  overtakenFrom?: { partition: number; offset: number }[]
}

/** Typed rows, and how they meet those of their table. */
export interface TableRows {
  /** Undefined while no record has settled it. */
  mode: Mode | undefined
  /** Column names; empty in `append`. */
  key: string[]
  /** The table's columns that the rows fill, ours included, but for `_loaded_at`. */
  columns: Column[]
  /**
   * Returns a DuckDB query for the rows: `columns` and then `controlColumns`, by name. `upsert` and `soft-delete` have
   * one row for each key, unless the table is a feed's child table. It may be called again, on another session.
   * Absent when there are no rows.
   */
  rows?: (session: SqlSession) => Promise<string>
  /** Columns that some row takes from the table; see `CONTROL.kept`. */
  kept?: string[]
  /**
   * In `append`: the rows to leave out after all, by their `CONTROL.keyId`. It may grow between attempts, so that they
   * need not be staged again.
   */
  skipped?: ReadonlySet<number>
  /** With `kept`, if some row's key has changed: the key's columns. See `formerKeyColumn`. */
  formerKey?: string[]
  /** About how large a row is, where that is known. */
  rowBytes?: number
  /** Of a shaped table, where the rows show more of the source than its key. */
  sourceColumns?: SourceColumns
  /** In a shared table, the only rows that the batch may truncate or replace. */
  scope?: Scope
}

export const NO_TABLE_ROWS: TableRows = { mode: undefined, key: [], columns: [] }

/** The input that a batch has consumed. */
export interface Consumed {
  spans: Span[]
  deadLetters: DeadLetter[]
  tally: Tally
}

/** Changes in the order of their source: a topic's records, an API's pages or a sync's result. */
export interface ChangeBatch extends Consumed, TableRows {
  kind: 'changes'
  /** Applied before the rows. */
  truncation?: Truncation
  /** Its columns' types replace the table's, though they are narrower: every value in the table is known to have them. */
  narrows?: boolean
  /** Where Debezium's latest snapshot stands, if these records are of it. */
  snapshot?: SourceSnapshot
  /** Of a topic's first batch: see `Ledger.missedOffsets`. */
  missedOffsets?: number
  /** From topics: see `Ledger.completeThroughMicros`. */
  completeThroughMicros?: number
  /** Applied after the rows. */
  fills?: Fill[]
  /** What its reader needs the checkpoint to remember. */
  columnNotes?: ColumnNotes
  /** It was cut for being full, so the next will soon follow. */
  isFull?: boolean
  /** From topics: the bigint columns that have held a number past 2^53, and so cannot become doubles. */
  largeIntegers?: string[]
  /** Lets the rows' memory be used again, once the load is over. */
  release?: () => void
}

/** A feed's delivery, which takes the place of what came before it. */
export interface PeriodBatch extends Consumed, TableRows {
  kind: 'period'
  /** The `_period` whose rows go first. Undefined stands for every period. */
  period: string | undefined
  /**
   * In `upsert`, for a period that is loaded out of turn. The table's rows of these periods stay, and the batch's rows
   * of other periods than `period` only fill keys that the table lacks.
   */
  newerPeriods?: string[]
}

/** Input that was read and changes no row. */
export interface PositionBatch extends Consumed {
  kind: 'positions'
}

/** What a commit changes in the checkpoint. */
export interface Revision {
  owner?: Owner
  spans?: readonly Span[]
  ledger?: Ledger
}

/**
 * An operator's commit, such as a reset or a replay. It does not continue the input, and so brings a fence of its own.
 * Its mode and key say how its own rows are written, not what the table is.
 */
export interface Amendment extends TableRows {
  kind: 'amendment'
  /** Every row goes first, and the dead letters with them. */
  emptiesTable?: boolean
  /** The journal goes on as it is, even if the table is emptied or new. */
  keepsDeadLetters?: boolean
  deadLetters?: DeadLetter[]
  verdicts?: Verdict[]
  /** Asked before every attempt, with the checkpoint that it will compare. Undefined gives the amendment up. */
  revise(state: TableState, id: string, atMicros: number): Promise<Revision | undefined>
}

/** A batch that carries on from the checkpoint's positions. */
export type InputBatch = ChangeBatch | PeriodBatch | PositionBatch

/** What one commit applies to one table, all or nothing. */
export type Batch = InputBatch | Amendment

export const rowsOf = (batch: Batch): TableRows => (batch.kind === 'positions' ? NO_TABLE_ROWS : batch)

/** The table's rows that go before the batch's own come. */
export function replacedBy(batch: Batch): 'all' | { period: string } | undefined {
  if (batch.kind === 'period') return batch.period === undefined ? 'all' : { period: batch.period }
  return batch.kind === 'amendment' && batch.emptiesTable ? 'all' : undefined
}
