import type { Batch, TableRows } from './batch.js'
import type { Checkpoint, TableHome, TableState } from './checkpoint.js'
import type { Check } from './checks.js'
import type { Column } from './column-types.js'
import type { Lake } from './lake.js'
import type { Watermark } from './watermark.js'
import type { TableName, TableSettings } from './table.js'

export type ApplyOutcome =
  | 'committed'
  /** The checkpoint is no longer the one that was read; nothing was applied. */
  | 'outrun'
  /** The table or its checkpoint was created or altered to suit the batch, which is still to be applied. */
  | 'prepared'

/** A batch that has been carried as far as it can go without touching the table. */
export interface StagedBatch {
  /**
   * Applies the rows and stores `next`, together, only if the checkpoint is still `state`'s. After any result but
   * `committed`, errors included, the caller reads the state again and repeats the fence before another attempt.
   */
  apply(state: TableState, next: Checkpoint): Promise<ApplyOutcome>
  /** Drops what staging left. Never throws: the sweep takes what remains. */
  discard(committed: boolean): Promise<void>
}

/** Gives the rows that are to take the place of these, or nothing to leave them. */
export type RowsEdit = (rows: TableRows) => Promise<TableRows | undefined>

/** The rows whose columns of text or whole numbers have these values, or one of those listed. */
export type TextFilter = Record<string, string | string[]>

export interface TableStore {
  /** The columns are at least as new as the checkpoint. Changes nothing. */
  inspect(): Promise<TableState>
  /** Each call has a new `loadId`, which names whatever it creates. */
  stage(batch: Batch, loadId: string): Promise<StagedBatch>
  /** The statements by which a load would apply the batch, where it takes SQL. Changes nothing. */
  explain(batch: Batch, state: TableState, next: Checkpoint): Promise<string[]>
  /** Writes these columns of every row to a local Parquet file, in this order, exactly and from one snapshot. */
  exportRows(columns: Column[], localFile: string, only?: TextFilter): Promise<void>
  /** What `check` should say about how readers will see the table, and the `next` batch once it is loaded. */
  warnings?(next?: Batch): Promise<string[]>
  /** Upkeep that is best done right after a commit. Never throws: it is left for the next. */
  afterCommit(): Promise<void>
  /**
   * Where deleted rows stay in files that we keep: removes every trace of them, and with it the table's earlier versions.
   * Safe beside running loads. After a transient failure it is called again.
   */
  purge?(): Promise<void>
  /** Runs what the user wants after loads, such as a notebook, unless that is done. It waits and retries by itself. */
  followUp?(): Promise<void>
}

/** Methods make one attempt, and throw a transient `SyncError` where another may succeed. */
export interface Destination {
  /** Where staged files, dead letters and cursors are kept. */
  readonly lake: Lake
  /** Matches (globally) what its column names cannot hold, beyond the common rule. */
  readonly forbiddenInNames?: RegExp
  table(settings: TableSettings): TableStore
  /** What `inspect` gives for each, in as few requests as it can. */
  inspectTables(tables: TableSettings[]): Promise<TableState[]>
  /** The tables that exist and have a checkpoint, of any connector. */
  loadedTables(): Promise<TableName[]>
  /** Brings `onelake_sync.tables` up to date. A watermark may come twice, late and from any number of instances. */
  writeWatermarks(watermarks: Watermark[]): Promise<void>
  /** Drops a table with its checkpoint. */
  dropTable(table: TableName): Promise<void>
  /** For a table that nobody is loading. */
  dropColumns(table: TableName, names: string[]): Promise<void>
  /** Writes anew those of a table's archived and staged files that `edit` changes. */
  editKeptFiles?(home: TableHome, edit: RowsEdit): Promise<void>
  /** What `check` tries before it trusts loads to this destination. `trial` has the settings for a trial table. */
  checks(trial: TableSettings): Check[]
  /** Proves that its tables can be read, with no right to write, and says what it found. */
  checkReading(): Promise<string>
  close(): Promise<void>
}
