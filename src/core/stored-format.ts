import { SyncError } from './errors.js'
import type { Lake } from './lake.js'

/** A kind of JSON object that we store. Each is written with its format's number, and one with another is refused. */
export class StoredFormat<T extends object> {
  readonly number: number
  readonly #what: string

  /** `what` names it in errors. */
  constructor(what: string, number = 1) {
    this.#what = what
    this.number = number
  }

  check(found: unknown): void {
    if (found === this.number) return
    const cause = `A stored ${this.#what} has format ${found}; this release reads ${this.number}.`
    throw new SyncError('UNSUPPORTED', `${cause} Upgrade onelake-sync.`)
  }

  stringify(value: T): string {
    return JSON.stringify({ format: this.number, ...value })
  }

  parse(json: Buffer | string): T {
    const stored = JSON.parse(json.toString()) as T & { format: number }
    this.check(stored.format)
    return stored
  }

  /** Undefined if there is no such file. */
  async read(lake: Lake, path: string): Promise<T | undefined> {
    const content = await lake.read(path)
    return content && this.parse(content)
  }

  write(lake: Lake, path: string, value: T): Promise<void> {
    return lake.write(path, Buffer.from(this.stringify(value)))
  }
}
