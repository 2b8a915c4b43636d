import { posix } from 'node:path'
import type { FeedTableOptions } from '../config/feed.js'
import { shortHash } from '../core/hash.js'
import type { LakeEntry } from '../core/lake.js'
import { getOrAdd } from '../core/once.js'
import { isDataFile, isManifest, passedOver } from './file-names.js'
import { BadFile } from './files/feed-file.js'
import { unknownFile } from './files/unpack.js'
import { periodInName, periodOfFolders } from './period-names.js'

/** One period's files as they were listed. */
export interface Listing {
  period: string
  files: LakeEntry[]
  stamp: string
  modifiedMs: number
  /** Set if it has a file that cannot be loaded, without which the rest would be only a part. */
  problem?: BadFile
}

interface TableFolder {
  input: string
  folder: string
  options: FeedTableOptions
  /** Whether a folder is where this period's copies are kept, as when a vendor delivers to the same place. */
  isKept(period: string, folder: string): boolean
}

/** Stored stamps from before other formats were read did not cover those, so their periods must look changed. */
const FIRST_FORMATS = /\.(csv|tsv|jsonl|ndjson|json)$/i

export const nameOf = ({ path }: LakeEntry): string => posix.basename(path)

function periodOf({ input, options }: TableFolder, path: string): { period: string; problem?: BadFile } {
  const folders = path.split('/').slice(0, -1)
  const period = folders.length ? periodOfFolders(folders) : periodInName(path, options)
  const label = `${input}/${path}`
  const isReadable = isDataFile(path) || isManifest(path)
  if (period !== undefined) return { period, ...(!isReadable && { problem: unknownFile(label) }) }
  const doubt = folders.length
    ? "it is in a folder within a period's. Move it up"
    : "its name has no date, and it is in no period's folder. Set the table's periodPattern"
  return {
    period: folders[0] ?? path,
    problem: isReadable ? new BadFile(label, `${doubt}, or list it under the table's ignore.`) : unknownFile(label),
  }
}

/** Sorts the entries below a table's folder into periods. Every file is in one, or is known to hold no rows. */
export function listingsOf(table: TableFolder, entries: LakeEntry[]): Listing[] {
  const isPassedOver = passedOver(table.options)
  const periods = new Map<string, { files: Map<string, LakeEntry>; problem?: BadFile }>()
  for (const entry of entries) {
    const [path, name] = [entry.path.slice(table.folder.length + 1), nameOf(entry)]
    if (entry.isDirectory || isPassedOver(path) || (isManifest(path) && path === name)) continue
    const { period, problem } = periodOf(table, path)
    const found = getOrAdd(periods, period, () => ({ files: new Map() }))
    const isCopy = (file: LakeEntry): boolean => table.isKept(period, posix.dirname(file.path))
    const namesake = found.files.get(name)
    found.problem ??= problem
    if (!namesake || isCopy(namesake)) found.files.set(name, entry)
    else if (!isCopy(entry))
      found.problem ??= new BadFile(`${table.input}/${path}`, `period ${period} has another ${name}. Remove one.`)
  }
  return [...periods].map(([period, { files: byName, problem }]) => {
    const files = [...byName.values()]
    const facts = files.map(
      (file) =>
        JSON.stringify([nameOf(file), file.bytes, file.modifiedMs]) + (FIRST_FORMATS.test(file.path) ? '' : '+'),
    )
    const modifiedMs = files.reduce((latest, file) => Math.max(latest, file.modifiedMs), 0)
    return { period, files, stamp: shortHash(facts.sort().join(), 16), modifiedMs, problem }
  })
}
