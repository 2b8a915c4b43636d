import type { Tally } from './batch.js'
import type { SyncError } from './errors.js'

export type Stage = 'decode' | 'parquet' | 'upload' | 'copy' | 'merge' | 'acknowledge'

/** What a run reports as it goes. `table` is `schema.name`. */
export interface SyncEvents {
  /** A table's checkpoint was read, and this process may load it. */
  opened: [{ table: string }]
  /** Once for each load that this process committed. */
  loaded: [{ table: string; tally: Tally; loadedAtMs: number }]
  /** `onelake_sync.tables` has been brought up to date. */
  watermark: [{ table: string; completeThroughMicros: number | undefined }]
  timed: [{ table: string; stage: Stage; ms: number }]
  /** A step failed and will be tried again. */
  retrying: [{ table?: string; error: SyncError }]
  /** A step that had been failing went through. */
  recovered: [{ table?: string; error: SyncError }]
  stopped: [{ table: string; error: SyncError }]
  /** A feed's period is not whole yet, or a topic's records wait behind an open transaction. They were not loaded. */
  heldBack: [{ table: string; period?: string }]
  /** A stopped table goes on, after a reset. */
  resumed: [{ table: string }]
  /** One run of a named sync ended. With `error` it failed, its marks stayed, and it runs again on schedule. */
  synced: [{ sync: string; rows: number; ms: number; error?: SyncError }]
  /** This process joined its group, or joined it again, with or without partitions. */
  rebalanced: []
  /**
   * The range that an owned partition holds, reported regularly even while nothing is fetched. `mirrored` is the
   * group's committed offset (`start` if it has none), which stands in for a checkpoint that cannot be read.
   */
  logRange: [{ topic: string; partition: number; start: number; end: number; withheld?: number; mirrored?: number }]
}
