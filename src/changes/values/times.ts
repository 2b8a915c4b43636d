import type { TimeUnit } from '../../core/table.js'

/** Seconds from 1970 or from midnight, and the nanoseconds after them. Infinite where the source says so. */
export interface Moment {
  seconds: number
  nanos: number
}

export const DAY_SECONDS = 86_400
/** Years 1 to 9999, which is what Fabric stores. */
export const FIRST_DAY = -719_162
export const LAST_DAY = 2_932_896

/** Debezium's stand-ins for infinity vary, but all lie at the ends of int64 or some 290,000 years away. */
const INFINITE_COUNT = 9_223_372_036_000_000_000n
export const INFINITE_YEARS = 290_000
const INFINITE_SECONDS = INFINITE_YEARS * 365.25 * DAY_SECONDS
const NANOS_IN: Record<TimeUnit, bigint> = { days: 86_400_000_000_000n, millis: 1_000_000n, micros: 1000n, nanos: 1n }

export const infinite = (isPast: boolean): Moment => ({ seconds: isPast ? -Infinity : Infinity, nanos: 0 })

export function momentOfCount(count: bigint, unit: TimeUnit): Moment {
  const total = count * NANOS_IN[unit]
  const nanos = ((total % 1_000_000_000n) + 1_000_000_000n) % 1_000_000_000n
  const seconds = Number((total - nanos) / 1_000_000_000n)
  const isInfinite = count >= INFINITE_COUNT || count <= -INFINITE_COUNT || Math.abs(seconds) > INFINITE_SECONDS
  return isInfinite ? infinite(count < 0n) : { seconds, nanos: Number(nanos) }
}

/** ISO 8601 text, unless the moment lies outside what the kind can mean. */
export function formatMoment({ seconds, nanos }: Moment, kind: 'date' | 'time' | 'timestamp'): string | undefined {
  if (!Number.isFinite(seconds)) return kind === 'timestamp' ? `${seconds < 0 ? '-' : ''}infinity` : undefined
  const [least, limit] = kind === 'time' ? [0, DAY_SECONDS] : [FIRST_DAY * DAY_SECONDS, (LAST_DAY + 1) * DAY_SECONDS]
  if (seconds < least || seconds >= limit) return undefined
  const text = new Date(seconds * 1000).toISOString()
  const fraction = nanos
    ? `.${String(nanos)
        .padStart(9, '0')
        .replace(/(000)+$/, '')}`
    : ''
  return kind === 'date' ? text.slice(0, 10) : text.slice(kind === 'time' ? 11 : 0, 19) + fraction
}
