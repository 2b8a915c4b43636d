import { mkdirSync, mkdtempSync, rmSync } from 'node:fs'
import { rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'

const RECURSIVELY = { recursive: true, force: true }
const existing = new Set<string>()
process.once('exit', () => existing.forEach((folder) => rmSync(folder, RECURSIVELY)))

/** A new folder that only this user can read. It goes with the process at the latest. */
export function makeTemporaryFolder(within = tmpdir()): string {
  mkdirSync(within, { recursive: true })
  const folder = mkdtempSync(join(within, 'onelake-sync-'))
  existing.add(folder)
  return folder
}

export async function removeTemporaryFolder(folder: string): Promise<void> {
  await rm(folder, RECURSIVELY)
  existing.delete(folder)
}

/** Lends such a folder, and paths in it that are not in use. */
export async function withTemporaryFolder<T>(
  use: (folder: string, newPath: () => string) => Promise<T>,
  within?: string,
): Promise<T> {
  const folder = makeTemporaryFolder(within)
  let paths = 0
  try {
    return await use(folder, () => join(folder, String(paths++)))
  } finally {
    await removeTemporaryFolder(folder)
  }
}
