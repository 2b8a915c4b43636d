import { randomUUID } from 'node:crypto'
import { link, mkdir, open, readdir, readFile, rename, rm, stat, writeFile } from 'node:fs/promises'
import { dirname, join } from 'node:path'
import { diskFull, hasSystemCode, messageOf, SyncError } from '../core/errors.js'
import type { Lake, LakeEntry } from '../core/lake.js'

function explain(error: unknown): unknown {
  if (hasSystemCode(error, 'EACCES', 'EPERM', 'EROFS', 'ENOTDIR')) {
    return new SyncError('FORBIDDEN', `${messageOf(error)}. Set path to a folder that this user may write.`, {
      cause: error,
    })
  }
  return diskFull(error) ?? error
}

async function unlessMissing<T>(attempt: Promise<T>): Promise<T | undefined> {
  try {
    return await attempt
  } catch (error) {
    if (hasSystemCode(error, 'ENOENT')) return undefined
    throw explain(error)
  }
}

async function flush(path: string, flags: 'r' | 'r+'): Promise<void> {
  const handle = await open(path, flags)
  await handle.sync().finally(() => handle.close())
}

/** A lakehouse's layout in a local folder. */
export class FolderLake implements Lake {
  readonly #root: string

  constructor(root: string) {
    this.#root = root
  }

  locate(path: string): string {
    return join(this.#root, path)
  }

  async list(folder: string, { recursive = false } = {}): Promise<LakeEntry[]> {
    const names = (await unlessMissing(readdir(this.locate(folder)))) ?? []
    const entries = await Promise.all(
      names.sort().map(async (name): Promise<LakeEntry[]> => {
        const path = folder ? `${folder}/${name}` : name
        const facts = await unlessMissing(stat(this.locate(path)))
        if (!facts) return []
        const entry = { path, isDirectory: facts.isDirectory(), bytes: facts.size, modifiedMs: facts.mtimeMs }
        return recursive && entry.isDirectory ? [entry, ...(await this.list(path, { recursive }))] : [entry]
      }),
    )
    return entries.flat()
  }

  read(path: string): Promise<Buffer | undefined> {
    return unlessMissing(readFile(this.locate(path)))
  }

  write(path: string, content: Buffer): Promise<void> {
    return this.publish(path, (file) => writeFile(file, content))
  }

  async create(path: string, content: Buffer): Promise<boolean> {
    try {
      // Unlike a rename, a link refuses a name that is taken.
      await this.#place(path, (file) => writeFile(file, content), link, true)
      return true
    } catch (error) {
      if (hasSystemCode(error, 'EEXIST')) return false
      throw error
    }
  }

  publish<T>(path: string, fill: (localFile: string) => Promise<T>, { disposable = false } = {}): Promise<T> {
    return this.#place(path, fill, rename, !disposable)
  }

  withLocalFiles<T>(paths: string[], use: (localFiles: string[]) => Promise<T>): Promise<T> {
    return use(paths.map((path) => this.locate(path)))
  }

  async remove(path: string): Promise<void> {
    await unlessMissing(rm(this.locate(path), { recursive: true, force: true }))
  }

  async #place<T>(path: string, fill: (file: string) => Promise<T>, move: typeof rename, durable: boolean): Promise<T> {
    const target = this.locate(path)
    const draft = join(dirname(target), `_${randomUUID()}.tmp`)
    try {
      await mkdir(dirname(target), { recursive: true })
      const result = await fill(draft)
      if (durable) await flush(draft, 'r+')
      await move(draft, target)
      // Windows cannot open a folder, and makes a rename durable by itself.
      if (durable && process.platform !== 'win32') await flush(dirname(target), 'r')
      return result
    } catch (error) {
      throw explain(error)
    } finally {
      await rm(draft, { force: true }).catch(() => {})
    }
  }
}
