import { posix } from 'node:path'
import { SyncError } from '../core/errors.js'
import { ABANDONED_AFTER_MS } from '../core/load-id.js'
import type { Action } from './actions.js'
import { binsOf } from './bins.js'
import { writeCheckpoint } from './checkpoint-writer.js'
import { CHANGE_FOLDER, OWN_FILE } from './data-file.js'
import type { DeltaWriter } from './delta-writer.js'
import { logFolder } from './log-paths.js'
import type { Snapshot } from './snapshot.js'
import { pathsOf, storedFiles } from './vacuum.js'

const PURGE_APP = 'onelake-sync/purge'

/** The version of the table's latest purge. */
export const purgeOf = ({ transactions }: Snapshot): number | undefined => transactions.get(PURGE_APP)?.version

/**
 * Leaves no trace of the rows that the table no longer has: not behind a deletion vector, nor in an old file, the
 * change data feed or the log's statistics. Earlier versions of the table cannot be read afterwards.
 */
export async function purge(writer: DeltaWriter): Promise<void> {
  const { lake, table, log, clock } = writer
  // Listed before our commit. Whichever of our writers has yet to commit one of these files then loses, and starts again.
  const stored = await storedFiles(writer)
  const before = await log.snapshot()
  if (!before) return
  writer.checkWritable(before, { removes: false })
  const version = before.version + 1
  const actions: Action[] = [{ txn: { appId: PURGE_APP, version, lastUpdated: clock.nowMs() } }]
  for (const bin of binsOf([...before.files.values()].filter(({ deletionVector }) => deletionVector)))
    actions.push(...(await writer.rewrite(before, bin, { dataChange: false })))
  if (!(await writer.commit(version, { operation: 'REORG' }, actions))) {
    await writer.abandon(actions)
    throw new SyncError('WRITE_CONFLICT', `Another writer committed to ${lake.locate(table)} first.`)
  }

  const after = (await log.snapshot())!
  await writeCheckpoint(writer, after)
  writer.forgetAllBut(after)
  const [live, removed] = [pathsOf(writer, after.files.values()), pathsOf(writer, after.tombstones.values())]
  for (const { path, modifiedMs } of stored) {
    // Another engine may still be about to commit a young file of its own.
    const mayBePending = !OWN_FILE.test(posix.basename(path)) && modifiedMs > clock.nowMs() - ABANDONED_AFTER_MS
    if (!live.has(path) && (removed.has(path) || path.includes(`/${CHANGE_FOLDER}/`) || !mayBePending))
      await lake.remove(path)
  }
  // Oldest first, so that what is left never has a gap.
  for (const path of (await lake.list(logFolder(table))).map((entry) => entry.path).sort())
    if (Number(/\/\.?(\d{20})\.[^/]+$/.exec(path)?.[1]) < after.version) await lake.remove(path)
}
