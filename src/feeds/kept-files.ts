import { constants, copyFile } from 'node:fs/promises'
import { posix } from 'node:path'
import { type Lake, pathSegment } from '../core/lake.js'
import { withTemporaryFolder } from '../core/temporary-folder.js'
import { isTemporary } from './file-names.js'
import { contentHash, hashed, type HashedFile } from './manifest.js'

interface Address {
  period: string
  name: string
}

const REPLACED = '_replaced'
/** Written last, so that a copy that a crash cut short is not read. */
const WHOLE = '_whole'

/** What arrived for one table, byte for byte. Loads read these copies, which no vendor is still writing to. */
export class KeptFiles {
  readonly #lake: Lake
  readonly #input: string
  readonly #folder: string
  readonly #scratchFolder: string | undefined

  /** Working copies of the files are made in `scratchFolder`, or else in the system's temporary one. */
  constructor(lake: Lake, connector: string, input: string, scratchFolder?: string) {
    this.#scratchFolder = scratchFolder
    this.#lake = lake
    this.#input = input
    this.#folder = `Files/${pathSegment(connector)}/${pathSegment(input)}`
  }

  get location(): string {
    return this.#lake.locate(this.#folder)
  }

  async isEmpty(): Promise<boolean> {
    return (await this.#lake.list(this.#folder, { recursive: true })).every(({ isDirectory }) => isDirectory)
  }

  withScratch<T>(use: (scratchFile: () => string) => Promise<T>): Promise<T> {
    return withTemporaryFolder((_, newPath) => use(newPath), this.#scratchFolder)
  }

  /** Also the file's path in a feed's folder. */
  label({ period, name }: Address): string {
    return `${this.#input}/${period}/${name}`
  }

  /** Whether a folder is this period's own, as when a vendor delivers straight to it. */
  isAt(period: string, location: string): boolean {
    return this.#lake.locate(`${this.#folder}/${period}`) === location
  }

  /** The files of the delivery with this hash, though another, which may never load, has arrived since. */
  async names(period: string, hash: string): Promise<string[]> {
    const folder = `${REPLACED}/${hash}`
    const names = await this.#list(`${period}/${folder}`)
    if (!names.includes(WHOLE)) return this.#latest(period)
    return names.filter((name) => !isTemporary(name)).map((name) => `${folder}/${name}`)
  }

  /** Makes these the period's files. The delivery that the table has loaded, by its hash, is set aside first. */
  async replace(period: string, files: HashedFile[], loadedHash: string | undefined): Promise<void> {
    const earlier = await this.#latest(period)
    if (loadedHash && loadedHash !== contentHash(files)) await this.#setAside(period, earlier, loadedHash)
    for (const { name, local } of files) await this.#put({ period, name }, local)
    for (const name of earlier)
      if (!files.some((file) => file.name === name)) await this.#lake.remove(this.#path({ period, name }))
  }

  add(file: Address, content: Buffer): Promise<void> {
    return this.#lake.write(this.#path(file), content)
  }

  withLocalFiles<T>(files: Address[], use: (localFiles: string[]) => Promise<T>): Promise<T> {
    return this.#lake.withLocalFiles(
      files.map((file) => this.#path(file)),
      use,
    )
  }

  #setAside(period: string, names: string[], hash: string): Promise<void> {
    const aside = (name: string): Address => ({ period, name: `${REPLACED}/${hash}/${name}` })
    return this.withScratch(async (scratchFile) => {
      const files: HashedFile[] = []
      for (const name of names) {
        // Another instance may replace it between the hashing and the copy.
        const local = scratchFile()
        await this.withLocalFiles([{ period, name }], ([kept]) => copyFile(kept!, local, constants.COPYFILE_FICLONE))
        files.push(await hashed({ name, local }))
      }
      if (contentHash(files) !== hash) return
      for (const { name, local } of files) await this.#put(aside(name), local)
      await this.add(aside(WHOLE), Buffer.alloc(0))
    })
  }

  #put(file: Address, local: string): Promise<void> {
    return this.#lake.publish(this.#path(file), (copy) => copyFile(local, copy, constants.COPYFILE_FICLONE))
  }

  async #latest(period: string): Promise<string[]> {
    return (await this.#list(period)).filter((name) => !isTemporary(name))
  }

  async #list(folder: string): Promise<string[]> {
    const entries = await this.#lake.list(`${this.#folder}/${folder}`)
    return entries.filter(({ isDirectory }) => !isDirectory).map(({ path }) => posix.basename(path))
  }

  #path({ period, name }: Address): string {
    return `${this.#folder}/${period}/${name}`
  }
}
