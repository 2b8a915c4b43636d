// Protocol 1/2 has one place for a writer's own state that outlasts log checkpoints, compaction and clean-up by any
// engine: `txn`, which holds a number. So the checkpoint is in the `commitInfo` of the commit that moved it, and one
// `txn` has that commit's version. Another names a copy, written before the commit, for when the log has dropped it.
import { randomInt } from 'node:crypto'
import { type Checkpoint, decodeProgress, encodeProgress } from '../../core/checkpoint.js'
import { OWN } from '../../core/column-names.js'
import { SyncError } from '../../core/errors.js'
import { ABANDONED_AFTER_MS } from '../../core/load-id.js'
import { type Action, type AddFile, commitInfoOf, replacesTable } from '../../delta/actions.js'
import type { DeltaWriter } from '../../delta/delta-writer.js'
import type { Snapshot } from '../../delta/snapshot.js'
import { boundsOf } from '../../delta/statistics.js'

const COMMIT_APP = 'onelake-sync'
const COPY_APP = 'onelake-sync/copy'
const INFO_KEY = 'onelakeSync'

export interface Progress {
  checkpoint: Checkpoint
  /** The table's version when a load last changed its rows. */
  rowsVersion?: number
  /** The columns that loads have filled, by which to notice one that another engine has renamed or dropped. */
  filled?: string[]
  /** The `_loaded_at` of the last load that changed rows, unless it only deleted some. */
  writtenAtMicros?: number
}

interface Stored extends Omit<Progress, 'checkpoint'> {
  version: number
  loadedAtMicros: number
  progress: string
}

/** No engine's VACUUM enters a folder whose name starts with an underscore. */
export const OWN_FOLDER = '_onelake_sync'
export const ownFolder = ({ table }: DeltaWriter): string => `${table}/${OWN_FOLDER}`

const copyPath = (writer: DeltaWriter, id: number): string => `${ownFolder(writer)}/checkpoint-${id}.json`

/** Differs between any two commits of ours. */
export const progressId = (snapshot: Snapshot | undefined): number | undefined =>
  snapshot?.transactions.get(COPY_APP)?.version

export async function readProgress(writer: DeltaWriter, snapshot: Snapshot): Promise<Progress | undefined> {
  const [at, id] = [snapshot.transactions.get(COMMIT_APP)?.version, progressId(snapshot)]
  if (at === undefined || id === undefined) return undefined
  const info = (await writer.log.commit(at))?.find(({ commitInfo }) => commitInfo)?.commitInfo?.[INFO_KEY]
  const text = typeof info === 'string' ? info : (await writer.lake.read(copyPath(writer, id)))?.toString()
  if (!text) {
    const message = `The checkpoint of ${writer.lake.locate(writer.table)} is gone from its log, and so is its copy in _onelake_sync. Restore that folder, or drop the table to load it again.`
    throw new SyncError('FAILED', message)
  }
  const { version, loadedAtMicros, progress, ...rest } = JSON.parse(text) as Stored
  return { checkpoint: { version, loadedAtMicros, ...decodeProgress(progress) }, ...rest }
}

/** Whether these files may hold a row that a load wrote at this time or later. */
export const holdRowsSince = (snapshot: Snapshot, files: AddFile[], micros: number): boolean =>
  files.some(
    (file) =>
      boundsOf(snapshot, { name: OWN.loadedAt.name, type: 'timestamp', nullable: true }, file).greatest >= micros,
  )

/**
 * Whether another engine has restored or replaced the table since our last commit. That takes rows back, but not the
 * `txn` that holds our place. Commits up to `checked` are known to have done neither.
 */
export async function wasRewound(
  writer: DeltaWriter,
  snapshot: Snapshot,
  progress: Progress | undefined,
  checked = -1,
): Promise<boolean> {
  const at = snapshot.transactions.get(COMMIT_APP)?.version ?? Infinity
  let hasGap = false
  for (let version = Math.max(at, checked) + 1; version <= snapshot.version; version++) {
    const commit = (await writer.log.commit(version)) ?? []
    hasGap ||= !commit.length
    const { operation, operationParameters: { version: restored } = {} } = commitInfoOf(commit)
    if (replacesTable(commit) || (operation === 'RESTORE' && !(Number(restored ?? NaN) >= at))) return true
  }
  // Log clean-up may have taken such a commit. The rows of our last load are then the only witness.
  const written = progress?.writtenAtMicros
  return hasGap && written !== undefined && !holdRowsSince(snapshot, [...snapshot.files.values()], written)
}

/** Commits actions and progress together as the version after `snapshot`, or returns false. */
export async function commitProgress(
  writer: DeltaWriter,
  snapshot: Snapshot | undefined,
  { checkpoint, ...rest }: Progress,
  operation: string,
  actions: Action[],
): Promise<boolean> {
  const { version, loadedAtMicros } = checkpoint
  const text = JSON.stringify({
    version,
    loadedAtMicros,
    progress: encodeProgress(checkpoint),
    ...rest,
  } satisfies Stored)
  const [at, id, lastUpdated] = [(snapshot?.version ?? -1) + 1, randomInt(2 ** 48 - 1), writer.clock.nowMs()]
  const marks = [
    { txn: { appId: COMMIT_APP, version: at, lastUpdated } },
    { txn: { appId: COPY_APP, version: id, lastUpdated } },
  ]
  await writer.lake.write(copyPath(writer, id), Buffer.from(text))
  const isCommitted = await writer.commit(at, { operation, [INFO_KEY]: text }, [...actions, ...marks])
  const unused = isCommitted ? progressId(snapshot) : id
  // What cannot be removed now is swept later.
  if (unused !== undefined) await writer.lake.remove(copyPath(writer, unused)).catch(() => {})
  if (!isCommitted) await writer.abandon(actions).catch(() => {})
  return isCommitted
}

/** Removes the copies of commits that never happened. */
export async function sweepCopies(writer: DeltaWriter): Promise<void> {
  const entries = await writer.lake.list(ownFolder(writer))
  const id = progressId(await writer.log.snapshot())
  for (const { path, modifiedMs } of entries) {
    const isSpare =
      /\/(checkpoint-\d+\.json|[^/]*\.tmp)$/.test(path) && id !== undefined && path !== copyPath(writer, id)
    if (isSpare && modifiedMs < writer.clock.nowMs() - ABANDONED_AFTER_MS) await writer.lake.remove(path)
  }
}
