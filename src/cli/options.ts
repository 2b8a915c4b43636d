import { z } from 'zod'
import { SyncError } from '../core/errors.js'

/** A time without a zone would mean another instant on each machine. */
const TIME = z.union([z.iso.datetime({ offset: true }), z.iso.date()])

/** In milliseconds. `others` names what else the option takes. */
export function parseTime(option: string, text: string, others = ''): number {
  if (TIME.safeParse(text).success) return Date.parse(text)
  throw new SyncError(
    'USAGE',
    `${option}: expected ${others}a date (UTC), or a time with its zone, such as 2026-03-01T08:00:00Z.`,
  )
}

/** Commander's parser for an option that takes a partition or an offset. */
export const placeNumber =
  (option: string) =>
  (text: string): number => {
    if (/^\d{1,15}$/.test(text)) return Number(text)
    throw new SyncError('USAGE', `--${option}: expected a whole number, as dead-letters list shows it.`)
  }
