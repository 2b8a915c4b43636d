import { SyncError } from './errors.js'

export function checkFormat(what: string, found: number, known: number): void {
  if (found === known) return
  throw new SyncError(
    'UNSUPPORTED',
    `A stored ${what} has format ${found}; this release reads ${known}. Upgrade onelake-sync.`,
  )
}

/** A stored JSON object, if it has the `known` format. */
export function parseStored<T>(what: string, json: Buffer | string, known: number): T & { format: number } {
  const stored = JSON.parse(json.toString()) as T & { format: number }
  checkFormat(what, stored.format, known)
  return stored
}
