import { join } from 'node:path'
import { withTemporaryFolder } from '../core/temporary-folder.js'

/** Hands out paths in a folder that lasts as long as `use`. */
export function withScratch<T>(use: (scratchFile: () => string) => Promise<T>, within?: string): Promise<T> {
  let count = 0
  return withTemporaryFolder((folder) => use(() => join(folder, String(count++))), within)
}
