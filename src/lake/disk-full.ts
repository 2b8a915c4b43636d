import { hasSystemCode, messageOf, SyncError } from '../core/errors.js'

/** A full disk is waited out. Undefined for any other failure. */
export function diskFull(error: unknown): SyncError | undefined {
  if (!hasSystemCode(error, 'ENOSPC', 'EDQUOT')) return undefined
  return new SyncError('UNAVAILABLE', `${messageOf(error)}. Free some disk space.`, { cause: error })
}
