import { ABANDONED_AFTER_MS } from '../core/load-id.js'
import { latestCheckpoint } from './checkpoint-reader.js'
import type { DeltaWriter } from './delta-writer.js'
import { lakePath, logFolder } from './log-paths.js'
import { fileRetentionMs, logRetentionMs } from './retention.js'
import type { Snapshot } from './snapshot.js'

/** Deletes data files that no version within the table's retention has, and what writers that died left behind. */
export async function vacuum({ lake, table, log, clock }: DeltaWriter): Promise<void> {
  // Listed first, so that the log knows of every listed file that is committed.
  const entries = await lake.list(table)
  const snapshot = await log.snapshot()
  if (!snapshot) return
  const expiredMs = clock.nowMs() - Math.max(fileRetentionMs(snapshot), ABANDONED_AFTER_MS)
  const removed = [...snapshot.tombstones.values()].filter(({ deletionTimestamp = 0 }) => deletionTimestamp > expiredMs)
  const needed = new Set([...snapshot.files.values(), ...removed].map(({ path }) => lakePath(lake, table, path)))
  for (const { path, isDirectory, modifiedMs } of entries)
    if (!isDirectory && /\.(parquet|tmp)$/.test(path) && modifiedMs < expiredMs && !needed.has(path))
      await lake.remove(path)
}

/** Deletes the log before its latest checkpoint that is past the table's retention. */
export async function cleanLog({ lake, table, clock }: DeltaWriter, snapshot: Snapshot): Promise<void> {
  const expiredMs = clock.nowMs() - Math.max(logRetentionMs(snapshot), ABANDONED_AFTER_MS)
  const expired = (await lake.list(logFolder(table))).filter(
    ({ isDirectory, modifiedMs }) => !isDirectory && modifiedMs < expiredMs,
  )
  const first = latestCheckpoint(expired.filter(({ bytes }) => bytes > 0).map(({ path }) => path))?.version ?? 0
  // Oldest first, so that what is left never has a gap.
  for (const path of expired.map((entry) => entry.path).sort())
    if (path.endsWith('.tmp') || Number(/\/(\d{20})\.[^/]+$/.exec(path)?.[1]) < first) await lake.remove(path)
}
