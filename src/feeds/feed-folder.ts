import { posix } from 'node:path'
import type { FeedTableOptions } from '../config/feed.js'
import type { Context } from '../core/context.js'
import type { Lake, LakeEntry } from '../core/lake.js'
import { retry } from '../core/retry.js'
import { formatOf, isDataFile, isTemporary, passedOver } from './file-names.js'
import { UnfinishedFile } from './files/feed-file.js'
import type { KeptFiles } from './kept-files.js'
import { type Listing, listingsOf, nameOf } from './listings.js'
import { checkManifest, dataFiles, hashed, type HashedFile } from './manifest.js'
import { type Delivery, deliveryOf, type AvailablePeriod } from './periods.js'

/** How often one run waits for a period to settle, before it leaves it for the next. */
const MAX_WAITS = 5
/** A flat folder is not listed again for each period that had been at rest this long, which would be quadratic. */
const AT_REST_MS = 30_000

/** One of a feed's tables, as the folder needs to know it. */
interface FolderTable {
  input: string
  options: FeedTableOptions
  kept?: KeptFiles
}

/** A feed that is delivered to a folder for each table. */
export class FeedFolder {
  readonly #lake: Lake
  readonly #root: string
  readonly #settleMs: number
  readonly #context: Context

  constructor(lake: Lake, root: string, settleMs: number, context: Context) {
    this.#lake = lake
    this.#root = root
    this.#settleMs = settleMs
    this.#context = context
  }

  get location(): string {
    return this.#lake.locate(this.#root)
  }

  locate(input: string): string {
    return this.#lake.locate(posix.join(this.#root, input))
  }

  async inputs(): Promise<string[]> {
    const entries = await this.#list(this.#root)
    return entries.filter((entry) => entry.isDirectory && !isTemporary(nameOf(entry))).map(nameOf)
  }

  /** The data files that are in no table's folder. */
  async looseFiles(defaults: FeedTableOptions): Promise<string[]> {
    const isPassedOver = passedOver(defaults)
    const names = (await this.#list(this.#root)).filter(({ isDirectory }) => !isDirectory).map(nameOf)
    return names.filter((name) => isDataFile(name) && !isPassedOver(name))
  }

  async listings(table: FolderTable): Promise<Listing[]> {
    return this.#listingsOf(table, await this.#list(posix.join(this.#root, table.input), true))
  }

  async offers(table: Required<FolderTable>): Promise<AvailablePeriod[]> {
    const listedMs = this.#context.clock.nowMs()
    return (await this.listings(table)).map((listing) => ({
      ...listing,
      keep: (loaded) => this.#keep(table, listing, listedMs, loaded?.hash),
    }))
  }

  #listingsOf({ input, options, kept }: FolderTable, entries: LakeEntry[]): Listing[] {
    const isKept = (period: string, folder: string): boolean => kept?.isAt(period, this.#lake.locate(folder)) ?? false
    return listingsOf({ input, options, folder: posix.join(this.#root, input), isKept }, entries)
  }

  async #keep(
    table: Required<FolderTable>,
    first: Listing,
    listedMs: number,
    loadedHash: string | undefined,
  ): Promise<Delivery | undefined> {
    const { clock, signal } = this.#context
    const { period, files, problem } = first
    if (problem) throw problem
    const copy = (listing: Listing): Promise<Delivery | undefined> =>
      retry(this.#context, () => this.#copy(table, listing, loadedHash))
    const folders = [...new Set(files.map(({ path }) => posix.dirname(path)))]
    const isFlat = folders.includes(posix.join(this.#root, table.input))
    if (isFlat && listedMs - first.modifiedMs > Math.max(AT_REST_MS, this.#settleMs)) return copy(first)
    const relist = async (): Promise<Listing | undefined> => {
      const entries = (await Promise.all(folders.map((folder) => this.#list(folder)))).flat()
      return this.#listingsOf(table, entries).find((each) => each.period === period)
    }
    let listing: Listing | undefined = first
    for (let waits = 0; listing; waits++) {
      if (waits === MAX_WAITS) throw new UnfinishedFile(`${table.input}/${period}`, 'its files keep changing.')
      const { stamp, modifiedMs }: Listing = listing
      // Files that were written a moment ago are waited for and not skipped, so that one run loads them.
      const waitMs = Math.min(this.#settleMs, modifiedMs + this.#settleMs - clock.nowMs())
      if (waitMs > 0) await clock.sleep(waitMs, signal)
      if ((listing = await relist())?.stamp !== stamp) continue
      const [copied] = await Promise.allSettled([copy(listing!)])
      // Whatever came of reading files that changed meanwhile says nothing.
      if ((listing = await relist())?.stamp !== stamp) continue
      if (copied.status === 'rejected') throw copied.reason
      return copied.value
    }
    return undefined
  }

  async #copy(
    { input, kept }: Required<FolderTable>,
    { period, files, stamp, problem }: Listing,
    loadedHash: string | undefined,
  ): Promise<Delivery | undefined> {
    if (problem) throw problem
    const label = `${input}/${period}`
    return this.#lake.withLocalFiles(
      files.map(({ path }) => path),
      async (locals) => {
        const found: HashedFile[] = []
        for (const [index, file] of files.entries())
          found.push(await hashed({ name: nameOf(file), local: locals[index]! }))
        if (found.some(({ bytes }, index) => bytes !== files[index]!.bytes))
          throw new UnfinishedFile(label, 'its files keep changing.')
        const listsNothing = await checkManifest(found, label, false)
        const data = dataFiles(found)
        // Files that were cleared away take no rows with them.
        if (!data.length && !listsNothing) return undefined
        // An upload starts as an empty file. JSON Lines is written so when it has no rows, and so are Spark's parts.
        const empty = data.filter(({ name, bytes }) => !bytes && formatOf(name) !== 'jsonl')
        const isVouchedFor = found.length > data.length || empty.every(({ name }) => name.startsWith('part-'))
        if (empty.length && (empty.length === data.length || !isVouchedFor))
          throw new UnfinishedFile(label, `${empty[0]!.name} is empty.`)
        if (!files.every(({ path }) => kept.isAt(period, this.#lake.locate(posix.dirname(path)))))
          await kept.replace(period, found, loadedHash)
        return deliveryOf(found, stamp)
      },
    )
  }

  #list(folder: string, recursive = false): Promise<LakeEntry[]> {
    return retry(this.#context, () => this.#lake.list(folder, { recursive }))
  }
}
