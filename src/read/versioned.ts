import { randomUUID } from 'node:crypto'
import { posix } from 'node:path'
import type { Context } from '../core/context.js'
import { SyncError } from '../core/errors.js'
import { shortHash } from '../core/hash.js'
import { type Lake, pathSegment } from '../core/lake.js'
import { retry } from '../core/retry.js'
import { StoredFormat } from '../core/stored-format.js'

export interface Entry<T> {
  /** 0 before the first. */
  version: number
  value?: T
}

const DIGITS = 12

/** A folder's name for a user's name. The hash keeps apart names that are long, or differ only in case. */
export const nameSegment = (name: string): string => `${pathSegment(name).slice(0, 48)}-${shortHash(name, 16)}`

/** A value in the lake that changes only by conditional write: each version is a file that just one writer can create. */
export class Versioned<T> {
  readonly #lake: Lake
  readonly #folder: string
  readonly #context: Context
  readonly #format: StoredFormat<object>
  readonly #upgrade: ((value: unknown) => T) | undefined

  /** `upgrade` reads a value of any earlier format. */
  constructor(
    lake: Lake,
    folder: string,
    context: Context,
    format = new StoredFormat('lease'),
    upgrade?: (value: unknown) => T,
  ) {
    this.#format = format
    this.#upgrade = upgrade
    this.#lake = lake
    this.#folder = folder
    this.#context = context
  }

  /** Starts the path of a file that belongs to a version. */
  prefix(version: number): string {
    return `${this.#folder}/${String(version).padStart(DIGITS, '0')}`
  }

  latest(): Promise<Entry<T>> {
    return retry(this.#context, async () => {
      const version = await this.#latestVersion()
      if (!version) return { version }
      const path = `${this.prefix(version)}.json`
      const content = await this.#lake.read(path)
      if (!content) throw new SyncError('WRITE_CONFLICT', `Another run replaced ${this.#lake.locate(path)}.`)
      return { version, value: this.#decode(content, path) }
    })
  }

  /** Stores the version after `version`, or returns false if someone else has. */
  async append(version: number, value: T): Promise<boolean> {
    const path = `${this.prefix(version + 1)}.json`
    const content = Buffer.from(this.#format.stringify({ writer: randomUUID(), value }))
    // The next version's name is free again once it has been pruned.
    if ((await retry(this.#context, () => this.#latestVersion())) !== version) return false
    const isCreated = await retry(this.#context, async () => {
      // An attempt that seemed to fail may have gone through.
      return (await this.#lake.create(path, content)) || Boolean((await this.#lake.read(path))?.equals(content))
    })
    // That may also have happened during the write, however long it took. Pruning spares the last two.
    return isCreated && (await retry(this.#context, () => this.#latestVersion())) <= version + 2
  }

  /** Removes what belongs to versions up to `version`, but for the last two entries and the files in `kept`. */
  async prune(version: number, kept: string[] = []): Promise<void> {
    const spared = new Set([...kept, ...[version, version - 1].map((each) => `${this.prefix(each)}.json`)])
    try {
      for (const { path } of await this.#lake.list(this.#folder))
        if (!spared.has(path) && Number.parseInt(posix.basename(path)) <= version) await this.#lake.remove(path)
    } catch (error) {
      this.#context.log.debug({ err: error }, 'Old versions stay until the next run')
    }
  }

  async #latestVersion(): Promise<number> {
    const entries = await this.#lake.list(this.#folder)
    return entries.reduce((latest, { path }) => Math.max(latest, Number(/\/(\d+)\.json$/.exec(path)?.[1] ?? 0)), 0)
  }

  #decode(content: Buffer, path: string): T {
    let stored: { format: number; value: T }
    try {
      stored = JSON.parse(content.toString()) as typeof stored
    } catch (cause) {
      const message = `${this.#lake.locate(path)} is damaged. Remove its folder to start again from the beginning.`
      throw new SyncError('FAILED', message, { cause })
    }
    if (this.#upgrade && stored.format < this.#format.number) return this.#upgrade(stored.value)
    this.#format.check(stored.format)
    return stored.value
  }
}
