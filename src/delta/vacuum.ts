import type { LakeEntry } from '../core/lake.js'
import { ABANDONED_AFTER_MS } from '../core/load-id.js'
import type { AddFile, RemoveFile } from './actions.js'
import { latestCheckpoint } from './checkpoint-reader.js'
import { CHANGE_FOLDER } from './data-file.js'
import type { DeltaWriter } from './delta-writer.js'
import { logFolder } from './log-paths.js'
import { protectedBefore } from './protocol.js'
import { fileRetentionMs, logRetentionMs } from './retention.js'
import type { Snapshot } from './snapshot.js'

/** The table's data files, deletion vectors and change data, committed or not. */
export async function storedFiles({ lake, table }: DeltaWriter): Promise<LakeEntry[]> {
  const entries = await lake.list(table)
  const changes = `${table}/${CHANGE_FOLDER}`
  if (entries.some(({ path }) => path === changes)) entries.push(...(await lake.list(changes)))
  return entries.filter(
    ({ path, isDirectory }) => !isDirectory && /(\.parquet|\.tmp|\/deletion_vector_[^/]+\.bin)$/.test(path),
  )
}

/** Where these files and their deletion vectors are. */
export function pathsOf(writer: DeltaWriter, files: Iterable<AddFile | RemoveFile>): Set<string | undefined> {
  const paths = [...files].map((file) => [
    writer.pathOf(file),
    file.deletionVector && writer.vectors.pathOf(file.deletionVector),
  ])
  return new Set(paths.flat())
}

/** Deletes files that no version within the table's retention has, and what writers that died left behind. */
export async function vacuum(writer: DeltaWriter): Promise<void> {
  const { lake, log, clock } = writer
  // Listed first, so that the log knows of every listed file that is committed.
  const entries = await storedFiles(writer)
  const snapshot = await log.snapshot()
  if (!snapshot) return
  const expiredMs = clock.nowMs() - Math.max(fileRetentionMs(snapshot), ABANDONED_AFTER_MS)
  const removed = [...snapshot.tombstones.values()].filter(({ deletionTimestamp = 0 }) => deletionTimestamp > expiredMs)
  const needed = pathsOf(writer, [...snapshot.files.values(), ...removed])
  for (const { path, modifiedMs } of entries) if (modifiedMs < expiredMs && !needed.has(path)) await lake.remove(path)
}

/** Deletes the log before its latest checkpoint that is past the table's retention. */
export async function cleanLog({ lake, table, clock }: DeltaWriter, snapshot: Snapshot): Promise<void> {
  const expiredMs = clock.nowMs() - Math.max(logRetentionMs(snapshot), ABANDONED_AFTER_MS)
  const expired = (await lake.list(logFolder(table))).filter(
    ({ isDirectory, modifiedMs }) => !isDirectory && modifiedMs < expiredMs,
  )
  const latest = latestCheckpoint(expired.filter(({ bytes }) => bytes > 0).map(({ path }) => path))?.version ?? 0
  const first = latest < protectedBefore(snapshot) ? 0 : latest
  // Oldest first, so that what is left never has a gap.
  for (const path of expired.map((entry) => entry.path).sort())
    if (path.endsWith('.tmp') || Number(/\/(\d{20})\.[^/]+$/.exec(path)?.[1]) < first) await lake.remove(path)
}
