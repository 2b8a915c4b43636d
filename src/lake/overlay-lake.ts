import type { Lake, LakeEntry } from '../core/lake.js'
import { FolderLake } from './folder-lake.js'

/** A lake that is only read. What is written to it goes to a local folder, and is seen by this object alone. */
export class OverlayLake implements Lake {
  readonly #base: Lake
  readonly #overlay: Lake
  readonly #written = new Set<string>()
  readonly #removed = new Set<string>()

  constructor(base: Lake, folder: string) {
    this.#base = base
    this.#overlay = new FolderLake(folder)
  }

  locate(path: string): string {
    return this.#base.locate(path)
  }

  async list(folder: string, options?: { recursive?: boolean }): Promise<LakeEntry[]> {
    const entries = [
      ...(await this.#base.list(folder, options)).filter(({ path }) => this.#shows(path)),
      ...(await this.#overlay.list(folder, options)),
    ]
    return [...new Map(entries.map((entry) => [entry.path, entry])).values()].sort((a, b) => (a.path < b.path ? -1 : 1))
  }

  read(path: string): Promise<Buffer | undefined> {
    return (this.#shows(path) ? this.#base : this.#overlay).read(path)
  }

  write(path: string, content: Buffer): Promise<void> {
    this.#written.add(path)
    return this.#overlay.write(path, content)
  }

  async create(path: string, content: Buffer): Promise<boolean> {
    if (await this.read(path)) return false
    this.#written.add(path)
    return this.#overlay.create(path, content)
  }

  publish<T>(path: string, fill: (localFile: string) => Promise<T>): Promise<T> {
    this.#written.add(path)
    return this.#overlay.publish(path, fill, { disposable: true })
  }

  withLocalFiles<T>(paths: string[], use: (localFiles: string[]) => Promise<T>): Promise<T> {
    const shown = paths.filter((path) => this.#shows(path))
    return this.#base.withLocalFiles(shown, (locals) => {
      const lent = new Map(shown.map((path, index) => [path, locals[index]!]))
      return use(paths.map((path) => lent.get(path) ?? this.#overlay.locate(path)))
    })
  }

  remove(path: string): Promise<void> {
    this.#removed.add(path)
    return this.#overlay.remove(path)
  }

  /** Whether the base's file still counts. */
  #shows(path: string): boolean {
    return !this.#written.has(path) && ![...this.#removed].some((removed) => `${path}/`.startsWith(`${removed}/`))
  }
}
