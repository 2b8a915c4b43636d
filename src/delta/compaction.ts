import type { AddFile } from './actions.js'
import { binsOf } from './bins.js'
import { rowGroupsOf } from './data-file.js'
import type { DeltaWriter } from './delta-writer.js'
import { purgeOf } from './purge.js'
import { fileKey, type Snapshot } from './snapshot.js'
import { storedRows } from './statistics.js'

/** How fast rows are coming. The slower they come, the less it costs to keep the table tidy. */
export type Pace = 'trickle' | 'steady' | 'backlog'

const SMALL_BYTES = 64 * 2 ** 20
/** Only files of like size are merged, so that a row is rewritten a few times in all, and not by every merge. */
const TIER_RATIO = 8
const FIRST_TIER_BYTES = SMALL_BYTES / TIER_RATIO ** 3
const FILES_IN_TIER = 16
/**
 * Each file slows a read as much as ten thousand rows do, and has its vector written anew by most loads. So under a
 * trickle a small table that reaches this many merges its smallest, and each next one that is not far larger than those.
 */
const FEW_FILES = { most: 7, tableBytesForEach: 2 * 2 ** 20, merged: 4, ratio: 2 }
/**
 * A file is rewritten once this share of it is deleted. Under a backlog more will soon be, so it waits longer. A
 * trickle writes the file's vector anew at each load, which soon costs more than writing the file.
 */
const DELETED_SHARE: Record<Pace, number> = { trickle: 0.03, steady: 0.3, backlog: 0.7 }
const LEAST_DELETED_ROWS = 1000
/** Half of what Direct Lake takes on small capacities. */
const MOST_ROW_GROUPS = 500
const COMMIT_ATTEMPTS = 5

const bytesOf = (files: AddFile[]): number => files.reduce((sum, { size }) => sum + size, 0)

function fullTier(files: AddFile[]): AddFile[] {
  for (let least = 0, limit = FIRST_TIER_BYTES; limit <= SMALL_BYTES; least = limit, limit *= TIER_RATIO) {
    const tier = files.filter(({ size }) => size >= least && size < limit)
    if (tier.length >= FILES_IN_TIER) return tier
  }
  return []
}

function thinnedFiles(files: AddFile[], pace: Pace): AddFile[] {
  return files.filter((file) => {
    const deleted = file.deletionVector?.cardinality ?? 0
    const share = DELETED_SHARE[pace === 'trickle' && file.size >= SMALL_BYTES ? 'steady' : pace]
    return deleted >= LEAST_DELETED_ROWS && deleted >= share * (storedRows(file) ?? Infinity)
  })
}

function smallestFiles(files: AddFile[]): AddFile[] {
  const small = files.filter(({ size }) => size < SMALL_BYTES).sort((a, b) => a.size - b.size)
  // A file that must be rewritten takes the smaller ones along, which cost little more.
  const thinned = small.indexOf(thinnedFiles(small, 'trickle').at(-1)!) + 1
  const isCrowded = small.length >= Math.max(FEW_FILES.most, bytesOf(files) / FEW_FILES.tableBytesForEach)
  const merged = small.splice(0, Math.max(thinned, isCrowded ? FEW_FILES.merged : 0))
  while (small.length && small[0]!.size <= FEW_FILES.ratio * bytesOf(merged)) merged.push(small.shift()!)
  return merged
}

/** Large loads leave files that need no merging, in the small row groups that loads write. */
function finelyGroupedFiles(files: AddFile[]): AddFile[] {
  const groups = files.map(rowGroupsOf)
  if (groups.reduce((sum, { count }) => sum + count, 0) <= MOST_ROW_GROUPS) return []
  return files.filter((_, index) => !groups[index]!.areLarge && groups[index]!.count > 2)
}

/** Rewrites one group of files that are small or thinned by deletes, if there is one, and changes no row. */
export async function compact(writer: DeltaWriter, snapshot: Snapshot, pace: Pace = 'steady'): Promise<void> {
  const all = [...snapshot.files.values()]
  const groups = [
    fullTier(all),
    pace === 'trickle' ? smallestFiles(all) : [],
    thinnedFiles(all, pace),
    finelyGroupedFiles(all),
  ]
  const [files] = binsOf(groups.find(({ length }) => length) ?? [])
  if (!files) return
  writer.checkWritable(snapshot, { removes: false })
  const actions = await writer.rewrite(snapshot, files, { dataChange: false })
  for (let attempt = 0; attempt < COMMIT_ATTEMPTS; attempt++) {
    // Appends meanwhile do no harm. A change to these files or to the columns does, and a purge takes the new file.
    const latest = await writer.log.snapshot()
    if (
      latest?.metadata.schemaString !== snapshot.metadata.schemaString ||
      purgeOf(latest) !== purgeOf(snapshot) ||
      !files.every((file) => latest.files.has(fileKey(file)))
    )
      break
    writer.checkWritable(latest, { removes: false })
    if (await writer.commit(latest.version + 1, { operation: 'OPTIMIZE' }, actions)) return
  }
  await writer.abandon(actions)
}
