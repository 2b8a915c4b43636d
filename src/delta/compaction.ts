import type { AddFile } from './actions.js'
import type { DeltaWriter } from './delta-writer.js'
import { tableFields } from './schema.js'
import { fileKey, type Snapshot } from './snapshot.js'

const SMALL_BYTES = 64 * 2 ** 20
const BIN_BYTES = 256 * 2 ** 20
const BIN_FILES = 200
/** Only files of like size are merged, so that a row is rewritten a few times in all, and not by every merge. */
const TIER_RATIO = 8
const FIRST_TIER_BYTES = SMALL_BYTES / TIER_RATIO ** 3
const FILES_TO_MERGE = 16
const COMMIT_ATTEMPTS = 5

/** Groups of files that each make one file of a good size, oldest first. */
export function binsOf(files: Iterable<AddFile>): AddFile[][] {
  const bins: AddFile[][] = []
  let bytes = Infinity
  for (const file of [...files].sort((a, b) => a.modificationTime - b.modificationTime)) {
    if ((bytes += file.size) <= BIN_BYTES && bins.at(-1)!.length < BIN_FILES) bins.at(-1)!.push(file)
    else {
      bins.push([file])
      bytes = file.size
    }
  }
  return bins
}

function filesToMerge({ files }: Snapshot): AddFile[] | undefined {
  for (let least = 0, limit = FIRST_TIER_BYTES; limit <= SMALL_BYTES; least = limit, limit *= TIER_RATIO) {
    const tier = [...files.values()].filter(({ size }) => size >= least && size < limit)
    if (tier.length >= FILES_TO_MERGE) return binsOf(tier)[0]
  }
  return undefined
}

/** Merges one group of small files if there are enough, and changes no row. */
export async function compact(writer: DeltaWriter, snapshot: Snapshot): Promise<void> {
  const files = filesToMerge(snapshot)
  if (!files) return
  const merged = await writer.withRows(snapshot, files, (rows) => writer.write(tableFields(snapshot), rows, false))
  const actions = [...writer.removals(files, false), ...merged]
  for (let attempt = 0; attempt < COMMIT_ATTEMPTS; attempt++) {
    // Appends meanwhile do no harm. A change to these files or to the columns does.
    const latest = await writer.log.snapshot()
    if (
      latest?.metadata.schemaString !== snapshot.metadata.schemaString ||
      !files.every((file) => latest.files.has(fileKey(file)))
    )
      break
    writer.checkWritable(latest, { removes: false })
    if (await writer.commit(latest.version + 1, { operation: 'OPTIMIZE' }, actions)) return
  }
  await writer.abandon(merged)
}
