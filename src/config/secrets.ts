import { readFile } from 'node:fs/promises'
import { messageOf, SyncError } from '../core/errors.js'
import { guardSecret } from '../core/redaction.js'
import type { Secret, SecretReader } from './values.js'

/** Reads each time it is asked, so that a secret can be rotated under a running connector. */
export function secretReader(readFromVault: (url: string) => Promise<string>): SecretReader {
  async function read(secret: Secret): Promise<string> {
    if (typeof secret === 'string') return secret
    if ('keyVault' in secret) return readFromVault(secret.keyVault)
    if ('file' in secret) {
      const text = await readFile(secret.file, 'utf8').catch((error: unknown) => {
        throw new SyncError('USAGE', `Cannot read a secret: ${messageOf(error)}.`, { cause: error })
      })
      return text.replace(/^\ufeff|[\r\n]+$/g, '')
    }
    const value = process.env[secret.env]
    if (!value)
      throw new SyncError('USAGE', `The environment variable ${secret.env}, which should hold a secret, is not set.`)
    return value
  }
  return async (secret) => guardSecret(await read(secret))
}
