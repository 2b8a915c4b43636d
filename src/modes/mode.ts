import type { Truncation } from '../core/batch.js'
import type { Column } from '../core/column-types.js'
import type { MergeSql, RowRules } from './merge-sql.js'

/** Stands for a row where there is none. */
export const NONE = -1

/** The rows that are passed on to the merge, by their numbers. */
export class StagedOrder {
  readonly #rows: Int32Array
  #count = 0

  constructor(mostRows: number) {
    this.#rows = new Int32Array(mostRows)
  }

  get rows(): Int32Array {
    return this.#rows.subarray(0, this.#count)
  }

  push(row: number): void {
    this.#rows[this.#count++] = row
  }
}

/** A batch's changes in the order that they happened, one to a row. */
interface KeyedChanges {
  count: number
  /** 1 for each row that is a delete. */
  deletes: Uint8Array
  /** Each row's neighbours among the rows of its key, or NONE. */
  previous: Int32Array
  next: Int32Array
  partitions: Int32Array
  offsets: Float64Array
  timesMicros: Float64Array
  /** Adds one of our columns to the rows, empty. */
  add(column: Column): { setInteger(row: number, value: number): unknown }
  staged: StagedOrder
}

/** What a replay knows of a table's row `t`, in DuckDB's SQL. */
interface Replayed {
  /** The table's rows of the keys that are replayed, with the alias `t`. */
  rows: string
  key: string[]
  /** True if the change that wrote `t` is about to be applied again. */
  isAppliedAgain: string
  /** True if the first of the changes to the key of `t` that are about to be applied again has a time that passes the test. */
  hasLaterChange(test: (time: string) => string): string
}

/** All that one mode does with changes. */
export interface ModeRules extends RowRules {
  /** The columns that it adds to a table. */
  columns: Column[]
  /** Whether a key has a row for each of its changes. */
  keepsVersions: boolean
  /** Whether a deleted key's rows leave the table. */
  removesRows: boolean
  /** Reduces each key's changes in a batch to the rows that the merge needs. A mode without a key has none. */
  fold?(changes: KeyedChanges): void
  /** The statements that apply the staged rows. */
  merge(sql: MergeSql): string[]
  truncate(sql: MergeSql, truncation: Truncation): string[]
  /** A query for the rows as they were before the changes that a replay applies again. Absent where nothing need be undone. */
  undo?(replayed: Replayed): string
}
