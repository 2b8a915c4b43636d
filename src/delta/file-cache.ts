import { randomUUID } from 'node:crypto'
import { linkSync, rmSync, statSync } from 'node:fs'
import { join } from 'node:path'
import pLimit from 'p-limit'
import type { Lake } from '../core/lake.js'
import { makeTemporaryFolder, removeTemporaryFolder, withTemporaryFolder } from '../core/temporary-folder.js'
import { copyColumns, withLocalSource } from './column-chunks.js'
import { type ReadRange, readFooter } from './parquet-footer.js'

/** A smaller file takes no longer to download whole than in several ranges. */
const LEAST_BYTES_TO_CUT = 2 ** 20
const CONCURRENT_DOWNLOADS = 8

interface RemoteFile {
  path: string
  bytes: number
}

interface Entry {
  localFile: string
  bytes: number
  /** The columns by which loads find the file's rows. */
  keyColumns: string[]
  /** It has those columns alone. */
  isCut: boolean
}

/**
 * Local copies of a remote lake's data files, which never change. Past its limit it cuts files down to their key
 * columns, with every row in its place, and only then drops them. The largest go first: loads pass over the same files
 * again and again, so dropping the least recently used would drop each just before it is needed.
 */
export class FileCache {
  readonly #lake: Lake
  readonly #limitBytes: number
  readonly #entries = new Map<string, Entry>()
  readonly #oneAtATime = pLimit(1)
  #folder: string | undefined

  constructor(lake: Lake, limitBytes: number) {
    this.#lake = lake
    this.#limitBytes = limitBytes
  }

  /** Lends files that have at least `columns`, or all theirs. Downloads are kept if there are `keyColumns`. */
  async withFiles<T>(
    files: RemoteFile[],
    { columns, keyColumns }: { columns?: string[]; keyColumns: string[] },
    use: (localFiles: string[]) => Promise<T>,
  ): Promise<T> {
    const paths = files.map(({ path }) => path)
    if (!this.#lake.readRange) return this.#lake.withLocalFiles(paths, use)
    return withTemporaryFolder(async (folder) => {
      const lent = new Map(paths.map((path) => [path, this.#lend(path, columns, folder)]))
      if (areAmong(columns, keyColumns)) {
        const large = files.filter(({ path, bytes }) => !lent.get(path) && bytes >= LEAST_BYTES_TO_CUT)
        const download = async (file: RemoteFile): Promise<unknown> =>
          lent.set(file.path, await this.#downloadKeys(file, keyColumns, folder))
        const limit = pLimit(CONCURRENT_DOWNLOADS)
        // All end before the folder goes.
        for (const result of await Promise.allSettled(large.map((file) => limit(download, file))))
          if (result.status === 'rejected') throw result.reason
      }
      const missing = paths.filter((path) => !lent.get(path))
      return this.#lake.withLocalFiles(missing, async (downloads) => {
        for (const [index, path] of missing.entries()) {
          lent.set(path, downloads[index]!)
          await this.keep(path, downloads[index]!, keyColumns)
        }
        return use(paths.map((path) => lent.get(path)!))
      })
    })
  }

  /** Keeps a file that is on local disk anyway, if there are `keyColumns`. A failure only costs a later download. */
  async keep(path: string, localFile: string, keyColumns: string[], isCut = false): Promise<void> {
    if (!this.#lake.readRange || !keyColumns.length) return
    try {
      this.#put(path, { localFile: linkIn(this.#ownFolder(), localFile), keyColumns, isCut })
      await this.#oneAtATime(() => this.#trim())
    } catch {
      await this.close()
    }
  }

  /** Drops the files of a table's folder, but for `paths`. */
  keepOnly(table: string, paths: Set<string>): void {
    for (const path of this.#entries.keys()) if (path.startsWith(`${table}/`) && !paths.has(path)) this.#drop(path)
  }

  async close(): Promise<void> {
    const folder = this.#folder
    this.#folder = undefined
    this.#entries.clear()
    if (folder) await removeTemporaryFolder(folder)
  }

  /** A link of the borrower's own, so that nothing is dropped from under it. */
  #lend(path: string, columns: string[] | undefined, folder: string): string | undefined {
    const entry = this.#entries.get(path)
    if (!entry || (entry.isCut && !areAmong(columns, entry.keyColumns))) return undefined
    try {
      return linkIn(folder, entry.localFile)
    } catch {
      // Systems clear out their temporary folders.
      this.#drop(path)
      return undefined
    }
  }

  async #downloadKeys({ path, bytes }: RemoteFile, keyColumns: string[], folder: string): Promise<string> {
    const read: ReadRange = (start, length) => this.#lake.readRange!(path, start, length)
    const localFile = newFileIn(folder)
    await copyColumns({ read, footer: await readFooter(read, bytes) }, keyColumns, localFile)
    await this.keep(path, localFile, keyColumns, true)
    return localFile
  }

  #ownFolder(): string {
    return (this.#folder ??= makeTemporaryFolder())
  }

  #put(path: string, entry: Omit<Entry, 'bytes'>): void {
    this.#drop(path)
    this.#entries.set(path, { ...entry, bytes: statSync(entry.localFile).size })
  }

  #drop(path: string): void {
    const entry = this.#entries.get(path)
    if (entry) rmSync(entry.localFile, { force: true })
    this.#entries.delete(path)
  }

  async #trim(): Promise<void> {
    while ([...this.#entries.values()].reduce((sum, { bytes }) => sum + bytes, 0) > this.#limitBytes) {
      const [path, entry] = [...this.#entries].sort(([, a], [, b]) => +a.isCut - +b.isCut || b.bytes - a.bytes)[0]!
      if (entry.isCut) this.#drop(path)
      else await this.#cut(path, entry)
    }
  }

  async #cut(path: string, entry: Entry): Promise<void> {
    const localFile = newFileIn(this.#ownFolder())
    await withLocalSource(entry.localFile, (source) => copyColumns(source, entry.keyColumns, localFile))
    this.#put(path, { ...entry, localFile, isCut: true })
  }
}

const newFileIn = (folder: string): string => join(folder, `${randomUUID()}.parquet`)

const areAmong = (columns: string[] | undefined, others: string[]): boolean =>
  columns !== undefined && columns.every((name) => others.includes(name))

function linkIn(folder: string, file: string): string {
  const link = newFileIn(folder)
  linkSync(file, link)
  return link
}
