import { randomUUID } from 'node:crypto'
import { linkSync, mkdtempSync, rmSync, statSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import pLimit from 'p-limit'
import type { Lake } from '../core/lake.js'
import { quoteText } from '../core/sql.js'
import { withTemporaryFolder } from '../core/temporary-folder.js'
import { withSession } from '../duckdb/engine.js'
import { parquetFile } from '../duckdb/parquet.js'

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
    paths: string[],
    { columns, keyColumns }: { columns?: string[]; keyColumns: string[] },
    use: (localFiles: string[]) => Promise<T>,
  ): Promise<T> {
    if (!this.#limitBytes) return this.#lake.withLocalFiles(paths, use)
    return withTemporaryFolder(async (folder) => {
      // Links of its own, so that nothing is dropped from under the borrower.
      const lent = new Map<string, string>()
      for (const path of paths) {
        const entry = this.#entries.get(path)
        if (!entry || (entry.isCut && !columns?.every((name) => entry.keyColumns.includes(name)))) continue
        try {
          lent.set(path, linkIn(folder, entry.localFile))
        } catch {
          // Systems clear out their temporary folders.
          this.#drop(path)
        }
      }
      const missing = paths.filter((path) => !lent.has(path))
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
  async keep(path: string, localFile: string, keyColumns: string[]): Promise<void> {
    const known = this.#entries.get(path)
    if (!this.#limitBytes || !keyColumns.length || keyColumns.every((name) => known?.keyColumns.includes(name))) return
    try {
      this.#put(path, { localFile: linkIn(this.#ownFolder(), localFile), keyColumns, isCut: false })
      await this.#oneAtATime(() => this.#trim())
    } catch {
      this.close()
    }
  }

  /** Drops the files of a table's folder, but for `paths`. */
  keepOnly(table: string, paths: Set<string>): void {
    for (const path of this.#entries.keys()) if (path.startsWith(`${table}/`) && !paths.has(path)) this.#drop(path)
  }

  readonly close = (): void => {
    process.off('exit', this.close)
    if (this.#folder) rmSync(this.#folder, { recursive: true, force: true })
    this.#folder = undefined
    this.#entries.clear()
  }

  #ownFolder(): string {
    if (!this.#folder) process.once('exit', this.close)
    return (this.#folder ??= mkdtempSync(join(tmpdir(), 'onelake-sync-')))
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
    const localFile = join(this.#ownFolder(), `${randomUUID()}.parquet`)
    const names = entry.keyColumns.map((name) => `lower(${quoteText(name)})`).join(', ')
    const rows = `SELECT COLUMNS(lambda name: lower(name) IN (${names})) FROM ${parquetFile(entry.localFile)}`
    await withSession((session) => session.run(`COPY (${rows}) TO ${quoteText(localFile)} (FORMAT parquet)`))
    this.#put(path, { ...entry, localFile, isCut: true })
  }
}

function linkIn(folder: string, file: string): string {
  const link = join(folder, `${randomUUID()}.parquet`)
  linkSync(file, link)
  return link
}
