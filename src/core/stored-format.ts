import { SyncError } from './errors.js'

export function checkFormat(what: string, found: number, known: number): void {
  if (found === known) return
  throw new SyncError(
    'UNSUPPORTED',
    `A stored ${what} has format ${found}; this release reads ${known}. Upgrade onelake-sync.`,
  )
}
