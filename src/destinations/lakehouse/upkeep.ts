import type { Batch } from '../../core/batch.js'
import { ABANDONED_AFTER_MS } from '../../core/load-id.js'
import { hintedCheckpoint } from '../../delta/checkpoint-reader.js'
import { writeCheckpoint } from '../../delta/checkpoint-writer.js'
import { compact, type Pace } from '../../delta/compaction.js'
import type { DeltaWriter } from '../../delta/delta-writer.js'
import { cleanLog, vacuum } from '../../delta/vacuum.js'
import { sweepCopies } from './progress.js'

/** Checkpoints come less often as they grow, which they do with every file that was removed or given a new vector. */
const COMMITS_BETWEEN = { least: 10, most: 100 }
/** Up to here, a load costs about the same however few its changes are. */
const TRICKLE_CHANGES = 1000

export function paceOf(batch: Batch): Pace {
  if (batch.kind === 'amendment') return 'steady'
  if (batch.tally.applied <= TRICKLE_CHANGES) return 'trickle'
  return batch.kind === 'changes' && batch.isFull ? 'backlog' : 'steady'
}

/** Keeps a table quick to open. Every step is safe beside other writers, and at any point of a crash. */
export class Upkeep {
  readonly #writer: DeltaWriter
  #cleanedAtMs = -Infinity
  #hadBacklog = false

  constructor(writer: DeltaWriter) {
    this.#writer = writer
  }

  async afterLoad(pace: Pace): Promise<void> {
    const writer = this.#writer
    const loaded = await writer.log.snapshot()
    if (!loaded) return
    writer.forgetAllBut(loaded)
    // First, so that a file that cannot be merged does not also let the log grow.
    const checkpointed = (await hintedCheckpoint(writer.lake, writer.table).catch(() => undefined))?.version ?? 0
    const interval = Math.min(COMMITS_BETWEEN.least + loaded.tombstones.size / 1000, COMMITS_BETWEEN.most)
    const isDue = Math.abs(loaded.version - checkpointed) >= Math.floor(interval)
    if (isDue) await writeCheckpoint(writer, loaded)
    // The load that ends a backlog is part of it.
    await compact(writer, loaded, this.#hadBacklog ? 'backlog' : pace)
    this.#hadBacklog = pace === 'backlog'
    if (!isDue || writer.clock.nowMs() - this.#cleanedAtMs < ABANDONED_AFTER_MS) return
    this.#cleanedAtMs = writer.clock.nowMs()
    await vacuum(writer)
    await cleanLog(writer, loaded)
    await sweepCopies(writer)
  }
}
