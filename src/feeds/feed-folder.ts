import { posix } from 'node:path'
import type { Context } from '../core/context.js'
import { shortHash } from '../core/hash.js'
import type { Lake, LakeEntry } from '../core/lake.js'
import { retry } from '../core/retry.js'
import { isDataFile, isManifest, isTemporary } from './file-names.js'
import { UnfinishedFile } from './files/text-part.js'
import type { KeptFiles } from './kept-files.js'
import { checkManifest, dataFiles, hashed, type HashedFile } from './manifest.js'
import { type Delivery, deliveryOf, type Offer } from './periods.js'

/** One period's folder as it was listed. */
interface Listing {
  period: string
  folder: string
  files: LakeEntry[]
  stamp: string
  modifiedMs: number
}

/** How often one run waits for a period to settle, before it leaves it for the next. */
const MAX_WAITS = 5

const nameOf = ({ path }: LakeEntry): string => posix.basename(path)

function listingOf(folder: string, entries: LakeEntry[]): Listing {
  const files = entries.filter((entry) => !entry.isDirectory && !isTemporary(nameOf(entry)))
  const facts = files.map((file) => JSON.stringify([nameOf(file), file.bytes, file.modifiedMs])).sort()
  const modifiedMs = files.reduce((latest, file) => Math.max(latest, file.modifiedMs), 0)
  return { period: posix.basename(folder), folder, files, stamp: shortHash(facts.join(), 16), modifiedMs }
}

/** A feed that is delivered to `<table>/<period>/` folders. */
export class FeedFolder {
  readonly #lake: Lake
  readonly #root: string
  readonly #settleMs: number
  readonly #context: Context
  readonly #reported = new Set<string>()

  constructor(lake: Lake, root: string, settleMs: number, context: Context) {
    this.#lake = lake
    this.#root = root
    this.#settleMs = settleMs
    this.#context = context
  }

  get location(): string {
    return this.#lake.locate(this.#root)
  }

  async inputs(): Promise<string[]> {
    const entries = (await this.#list(this.#root)).filter((entry) => !isTemporary(nameOf(entry)))
    for (const entry of entries) if (!entry.isDirectory && isDataFile(nameOf(entry))) this.#passOver(entry)
    return entries.filter(({ isDirectory }) => isDirectory).map(nameOf)
  }

  /** The periods that have a data file or a manifest. */
  async listings(input: string): Promise<Listing[]> {
    const table = posix.join(this.#root, input)
    const byFolder = new Map<string, LakeEntry[]>()
    for (const entry of await this.#list(table, true)) {
      const steps = entry.path.slice(table.length + 1).split('/')
      if (entry.isDirectory || steps.some(isTemporary)) continue
      if (!isManifest(nameOf(entry)) && (steps.length !== 2 || !isDataFile(nameOf(entry)))) this.#passOver(entry)
      const folder = `${table}/${steps[0]}`
      if (steps.length === 2) (byFolder.get(folder) ?? byFolder.set(folder, []).get(folder)!).push(entry)
    }
    const isOfUse = (entry: LakeEntry): boolean => isDataFile(nameOf(entry)) || isManifest(nameOf(entry))
    return [...byFolder].filter(([, files]) => files.some(isOfUse)).map(([folder, files]) => listingOf(folder, files))
  }

  async offers(input: string, kept: KeptFiles): Promise<Offer[]> {
    return (await this.listings(input)).map((listing) => ({
      ...listing,
      keep: (loaded) => this.#keep(listing, input, kept, loaded?.hash),
    }))
  }

  async #keep(first: Listing, input: string, kept: KeptFiles, loadedHash?: string): Promise<Delivery | undefined> {
    const { clock, signal } = this.#context
    const label = `${input}/${first.period}`
    const relist = async (): Promise<Listing> => listingOf(first.folder, await this.#list(first.folder))
    for (let listing = first, waits = 0; waits < MAX_WAITS; waits++) {
      const { stamp, modifiedMs } = listing
      // Files that were written a moment ago are waited for and not skipped, so that one run loads them.
      const waitMs = Math.min(this.#settleMs, modifiedMs + this.#settleMs - clock.nowMs())
      if (waitMs > 0) await clock.sleep(waitMs, signal)
      if ((listing = await relist()).stamp !== stamp) continue
      const [copied] = await Promise.allSettled([
        retry(this.#context, () => this.#copy(listing, label, kept, loadedHash)),
      ])
      // Whatever came of reading files that changed meanwhile says nothing.
      if ((listing = await relist()).stamp !== stamp) continue
      if (copied.status === 'rejected') throw copied.reason
      return copied.value
    }
    throw new UnfinishedFile(label, 'its files keep changing.')
  }

  #copy(
    { period, folder, files, stamp }: Listing,
    label: string,
    kept: KeptFiles,
    loadedHash?: string,
  ): Promise<Delivery | undefined> {
    return this.#lake.withLocalFiles(
      files.map(({ path }) => path),
      async (locals) => {
        const found: HashedFile[] = []
        for (const [index, file] of files.entries())
          found.push(await hashed({ name: nameOf(file), local: locals[index]! }))
        const listsNothing = await checkManifest(found, label, false)
        const data = dataFiles(found)
        // Files that were cleared away take no rows with them.
        if (!data.length && !listsNothing) return undefined
        // An upload starts as an empty file. Only JSON Lines is written so when it has no rows.
        if (data.length && data.every(({ name, bytes }) => !bytes && !/\.(jsonl|ndjson)$/i.test(name)))
          throw new UnfinishedFile(label, `${data[0]!.name} is empty.`)
        if (!kept.isAt(period, this.#lake.locate(folder))) await kept.replace(period, found, loadedHash)
        return deliveryOf(found, stamp)
      },
    )
  }

  #list(folder: string, recursive = false): Promise<LakeEntry[]> {
    return retry(this.#context, () => this.#lake.list(folder, { recursive }))
  }

  #passOver({ path }: LakeEntry): void {
    if (this.#reported.has(path)) return
    this.#reported.add(path)
    this.#context.log.warn(
      {},
      `Not loading ${this.#lake.locate(path)}: a feed's files are <table>/<period>/*.csv, *.jsonl and *.json.`,
    )
  }
}
