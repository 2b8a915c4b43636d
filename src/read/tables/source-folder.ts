import { realpath } from 'node:fs/promises'
import { join, sep } from 'node:path'
import { SyncError } from '../../core/errors.js'
import type { LakeEntry } from '../../core/lake.js'
import { FolderLake } from '../../lake/folder-lake.js'

/** A lakehouse in a folder that others write. A link that they put there cannot lead a query out of it. */
export class SourceFolder extends FolderLake {
  override async list(folder: string, options?: { recursive?: boolean }): Promise<LakeEntry[]> {
    await this.#confine([folder])
    return super.list(folder, options)
  }

  override async read(path: string): Promise<Buffer | undefined> {
    await this.#confine([path])
    return super.read(path)
  }

  override async withLocalFiles<T>(paths: string[], use: (localFiles: string[]) => Promise<T>): Promise<T> {
    return use(await this.#confine(paths))
  }

  /** Where the paths lead. */
  async #confine(paths: string[]): Promise<string[]> {
    const root = join(await realpath(this.locate('')), sep)
    // What is missing is reported by whoever reads it.
    const targets = await Promise.all(paths.map((path) => realpath(this.locate(path)).catch(() => join(root, path))))
    const outside = paths.find((_, index) => !targets[index]!.startsWith(root))
    if (outside === undefined) return targets
    const remedy = 'Copy the table there, or register the folder that holds it under externalSources.'
    throw new SyncError('FORBIDDEN', `A link leads ${this.locate(outside)} out of its source. ${remedy}`)
  }
}
