import { createHash } from 'node:crypto'

export const SHORT_HASH_LENGTH = 8

export function shortHash(content: string | Uint8Array, length: number = SHORT_HASH_LENGTH): string {
  return createHash('sha256').update(content).digest('hex').slice(0, length)
}
