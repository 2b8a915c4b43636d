import { mkdirSync, mkdtempSync, rmSync } from 'node:fs'
import { lstat, readdir, rm, utimes } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { ABANDONED_AFTER_MS } from './load-id.js'

const PREFIX = 'onelake-sync-tmp-'
const SWEEP_EVERY_MS = 60_000
const RECURSIVELY = { recursive: true, force: true }
const existing = new Set<string>()
process.once('exit', () => existing.forEach((folder) => rmSync(folder, RECURSIVELY)))

const swept = new Set<string>()

/**
 * A killed process leaves its folders, which may hold values that are not hashed yet. Containers that share a volume
 * cannot see each other's processes, so each keeps its own folders' times current, and removes those that nobody does.
 */
async function sweep(within: string): Promise<void> {
  const nowMs = Date.now()
  const names = await readdir(within).catch(() => [])
  const folders = names.filter((name) => name.startsWith(PREFIX)).map((name) => join(within, name))
  await Promise.allSettled(
    folders.map(async (folder) => {
      if (existing.has(folder)) await utimes(folder, nowMs / 1000, nowMs / 1000)
      else if ((await lstat(folder)).mtimeMs < nowMs - ABANDONED_AFTER_MS) await rm(folder, RECURSIVELY)
    }),
  )
}

/** A new folder that only this user can read. It goes with the process at the latest. */
export function makeTemporaryFolder(within = tmpdir()): string {
  mkdirSync(within, { recursive: true })
  const folder = mkdtempSync(join(within, PREFIX))
  existing.add(folder)
  if (!swept.has(within)) {
    swept.add(within)
    void sweep(within)
    setInterval(() => void sweep(within), SWEEP_EVERY_MS).unref()
  }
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
