import type { Tally } from './batch.js'
import type { SyncError } from './errors.js'

export type Stage = 'decode' | 'parquet' | 'upload' | 'copy' | 'merge' | 'acknowledge'

/** What a run reports as it goes. `table` is `schema.name`. */
export interface SyncEvents {
  /** Once for each load that this process committed. */
  loaded: [{ table: string; tally: Tally; loadedAtMs: number }]
  timed: [{ table: string; stage: Stage; ms: number }]
  /** A step failed and will be tried again. */
  retrying: [{ table?: string; error: SyncError }]
  /** A step that had been failing went through. */
  recovered: [{ table?: string; error: SyncError }]
  stopped: [{ table: string; error: SyncError }]
  rebalanced: []
  /** The range that an owned partition holds, reported regularly even while nothing is fetched. */
  logRange: [{ topic: string; partition: number; start: number; end: number }]
}
