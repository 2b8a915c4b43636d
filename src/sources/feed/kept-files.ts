import { constants, copyFile } from 'node:fs/promises'
import { posix } from 'node:path'
import { type Lake, pathSegment } from '../../core/lake.js'

export interface NamedFile {
  name: string
  local: string
}

interface Address {
  period: string
  name: string
}

/** What arrived for one table, byte for byte. Loads read these copies, which no vendor is still writing to. */
export class KeptFiles {
  readonly #lake: Lake
  readonly #input: string
  readonly #folder: string

  constructor(lake: Lake, connector: string, input: string) {
    this.#lake = lake
    this.#input = input
    this.#folder = `Files/${pathSegment(connector)}/${pathSegment(input)}`
  }

  /** Also the file's path in a feed's folder. */
  label({ period, name }: Address): string {
    return `${this.#input}/${period}/${name}`
  }

  /** Whether a folder is this period's own, as when a vendor delivers straight to it. */
  isAt(period: string, location: string): boolean {
    return this.#lake.locate(`${this.#folder}/${period}`) === location
  }

  async names(period: string): Promise<string[]> {
    const entries = await this.#lake.list(`${this.#folder}/${period}`)
    return entries
      .filter(({ isDirectory }) => !isDirectory)
      .map(({ path }) => posix.basename(path))
      .filter((name) => !isTemporary(name))
  }

  /** Makes these the period's only files. */
  async replace(period: string, files: NamedFile[]): Promise<void> {
    for (const { name, local } of files)
      await this.#lake.publish(this.#path({ period, name }), (copy) =>
        copyFile(local, copy, constants.COPYFILE_FICLONE),
      )
    for (const name of await this.names(period))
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

  #path({ period, name }: Address): string {
    return `${this.#folder}/${period}/${name}`
  }
}

/** The names that programs give to what they have not finished writing, and to their own affairs. */
export const isTemporary = (name: string): boolean =>
  /^[._]|^~\$|\.(tmp|temp|part|partial|filepart|crdownload|inprogress)(\.\w+)?$/i.test(name)
