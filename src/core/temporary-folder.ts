import { mkdir, mkdtemp, rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'

/** Lends a folder that only this user can read. */
export async function withTemporaryFolder<T>(use: (folder: string) => Promise<T>, within = tmpdir()): Promise<T> {
  await mkdir(within, { recursive: true })
  const folder = await mkdtemp(join(within, 'onelake-sync-'))
  try {
    return await use(folder)
  } finally {
    await rm(folder, { recursive: true, force: true })
  }
}
