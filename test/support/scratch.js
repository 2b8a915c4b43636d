import { mkdtempSync, realpathSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import './fresh-build.js'

const folders = []
process.on('exit', () => folders.forEach((folder) => rmSync(folder, { recursive: true, force: true })))

/** A new empty folder, removed when the process ends. */
export function scratch() {
  folders.push(realpathSync(mkdtempSync(join(tmpdir(), 'onelake-sync-test-'))))
  return folders.at(-1)
}
