import { randomBytes } from 'node:crypto'

/** What a load staged may be swept once it is this old. A slow load stages again long before. */
export const ABANDONED_AFTER_MS = 6 * 3_600_000

/** Names a load's files and staging table. It is never reused and carries its time, so anyone may sweep old ones. */
export function newLoadId(nowMs: number): string {
  return `${new Date(nowMs).toISOString().replace(/\D/g, '').slice(0, 14)}_${randomBytes(8).toString('hex')}`
}

/** When the load whose id is part of `name` began. */
export function loadStartMs(name: string): number | undefined {
  const parts = /(\d{4})(\d\d)(\d\d)(\d\d)(\d\d)(\d\d)_[0-9a-f]{16}/.exec(name)
  return parts ? Date.parse(`${parts.slice(1, 4).join('-')}T${parts.slice(4).join(':')}Z`) : undefined
}
