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
const INFINITE_YEARS = 290_000
const INFINITE_SECONDS = INFINITE_YEARS * 365.25 * DAY_SECONDS
const NANOS_IN: Record<TimeUnit, bigint> = { days: 86_400_000_000_000n, millis: 1_000_000n, micros: 1000n, nanos: 1n }

const DATE = String.raw`(\d{4}|[+-]\d{4,9})-(\d\d)-(\d\d)`
const TIME = String.raw`(\d\d):(\d\d)(?::(\d\d)(?:[.,](\d{1,9}))?)?`
const ZONE = String.raw`(?:Z| ?UTC| ?([+-])(\d\d)(?::?(\d\d))?(?::(\d\d))?)?`
const ISO_TIMESTAMP = new RegExp(`^${DATE}(?:[T ]${TIME})?${ZONE}$`, 'i')
const ISO_TIME = new RegExp(`^${TIME}${ZONE}$`, 'i')

const infinite = (isPast: boolean): Moment => ({ seconds: isPast ? -Infinity : Infinity, nanos: 0 })

export function momentOfCount(count: bigint, unit: TimeUnit): Moment {
  const total = count * NANOS_IN[unit]
  const nanos = ((total % 1_000_000_000n) + 1_000_000_000n) % 1_000_000_000n
  const seconds = Number((total - nanos) / 1_000_000_000n)
  const isInfinite = count >= INFINITE_COUNT || count <= -INFINITE_COUNT || Math.abs(seconds) > INFINITE_SECONDS
  return isInfinite ? infinite(count < 0n) : { seconds, nanos: Number(nanos) }
}

/** From the groups of TIME and then ZONE, which start at `at`. */
function clockOf(parts: RegExpExecArray, at: number, daySeconds: number): Moment | undefined {
  const part = (index: number): number => Number(parts[at + index] ?? 0)
  if (part(0) > 23 || part(1) > 59 || part(2) > 59 || part(5) > 23 || part(6) > 59) return undefined
  const zone = (parts[at + 4] === '-' ? -1 : 1) * (part(5) * 3600 + part(6) * 60 + part(7))
  const nanos = Number(parts[at + 3]?.padEnd(9, '0') ?? 0)
  return { seconds: daySeconds + part(0) * 3600 + part(1) * 60 + part(2) - zone, nanos }
}

/** Reads an ISO 8601 date or timestamp. With a zone it becomes UTC, and without one it is left as it is. */
export function parseTimestamp(text: string): Moment | undefined {
  const parts = ISO_TIMESTAMP.exec(text)
  if (!parts) return /^[+-]?infinity$/i.test(text) ? infinite(text[0] === '-') : undefined
  const [year, month, day] = [Number(parts[1]), Number(parts[2]), Number(parts[3])]
  if (Math.abs(year) > INFINITE_YEARS) return infinite(year < 0)
  const date = new Date(0)
  const dayMs = date.setUTCFullYear(year, month - 1, day)
  return date.getUTCMonth() === month - 1 ? clockOf(parts, 4, dayMs / 1000) : undefined
}

export function parseTime(text: string): Moment | undefined {
  const parts = ISO_TIME.exec(text)
  // A zone can move it to the day before or after.
  const moment = parts && clockOf(parts, 1, DAY_SECONDS)
  return moment ? { seconds: moment.seconds % DAY_SECONDS, nanos: moment.nanos } : undefined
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
