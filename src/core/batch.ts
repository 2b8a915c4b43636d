import type { Span } from './checkpoint.js'
import { CONTROL_PREFIX } from './column-names.js'
import type { Column } from './column-types.js'
import type { SqlSession } from './sql.js'
import type { Mode } from './table.js'

/** Staged beside a batch's own columns, to steer the merge. */
export const CONTROL = {
  /** Keyed modes: the row only deletes its key. */
  removed: { name: `${CONTROL_PREFIX}removed`, type: { kind: 'boolean' } },
  /** `history`: equal for all rows of one key. */
  keyId: { name: `${CONTROL_PREFIX}key_id`, type: { kind: 'int' } },
  /** `history`: the key's first row in the batch, which closes the table's current version at its `_valid_from`. */
  first: { name: `${CONTROL_PREFIX}first`, type: { kind: 'boolean' } },
  /**
   * With `kept` columns: a character for each, in order. `1` means that the source left the value out as unchanged
   * and only the table can know it.
   */
  kept: { name: `${CONTROL_PREFIX}kept`, type: { kind: 'text' } },
} as const satisfies Record<string, Column>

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
}

/** What a batch holds, for logs and metrics. Each record counts as one of applied, skipped or a dead letter. */
export interface Tally {
  applied: number
  /** Not changes: heartbeats, and tombstones that repeat a delete. */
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
}

/** What one load applies to one table, all or nothing. */
export interface Batch {
  spans: Span[]
  /** Absent while no record has settled it. */
  mode?: Mode
  /** Column names; empty in `append`. */
  key: string[]
  /** The table's columns that the rows fill, ours included, but for `_loaded_at`. */
  columns: Column[]
  /**
   * Returns a DuckDB query for the rows: `columns` and then `controlColumns`, by name. `upsert` and `soft-delete` have
   * one row for each key, unless the table is a feed's child table. It may be called again, on another session. Absent when there are no rows.
   */
  rows?: (session: SqlSession) => Promise<string>
  /** About how large a row is, where that is known. */
  rowBytes?: number
  /** It was cut for being full, so the next will soon follow. */
  isFull?: boolean
  /** From sources that track them: the bigint columns that have held a number past 2^53, and so cannot become doubles. */
  largeIntegers?: string[]
  /** From topics: the names under `exclude` that records have had so far. */
  leftOut?: string[]
  /** Lets the rows' memory be used again, once the load is over. */
  release?: () => void
  /** Columns that some row takes from the table; see `CONTROL.kept`. */
  kept?: string[]
  /** Rows that go before the batch's own come: all of them, as in a reset, or those of one `_period`. */
  replaces?: 'all' | { period: string }
  /**
   * In `upsert`, for a period that is loaded out of turn. The table's rows of `newer` periods stay, and the batch's rows
   * of other periods than `period` only fill keys that the table lacks.
   */
  precedence?: { period: string; newer: string[] }
  /** Applied before the rows. */
  truncation?: Truncation
  deadLetters: DeadLetter[]
  tally: Tally
}

export function controlColumns({ mode, kept }: Pick<Batch, 'mode' | 'kept'>): Column[] {
  if (!mode || mode === 'append') return []
  return [
    CONTROL.removed,
    ...(mode === 'history' ? [CONTROL.keyId, CONTROL.first] : []),
    ...(kept?.length ? [CONTROL.kept] : []),
  ]
}
