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

/** Postgres's infinite dates overflow Debezium's count of days, and lose their sign. Its stream has this for `infinity`. */
const STREAMED_FUTURE = -2_147_472_692
/** Of `infinity` and `-infinity` in a snapshot, the second with and without its era. A time zone moves them by a day. */
const SNAPSHOT_DAYS = { future: [-622_191_234], past: [-625_821_272, 624_383_252] }

/** For a count of days that lies hundreds of thousands of years away. */
export function infiniteDay(days: number): Moment {
  const isNear = (others: number[]): boolean => others.some((other) => Math.abs((days | 0) - other) <= 2)
  if (days === STREAMED_FUTURE || isNear(SNAPSHOT_DAYS.future)) return infinite(false)
  return infinite(days < 0 || isNear(SNAPSHOT_DAYS.past))
}

const SECOND_NANOS = 1_000_000_000n
const TICK_NANOS = 100n
/** Where a day starts or ends, as people write dates that stand for "always" and "never". */
const DAY_EDGE = /^(0|86399(?=\d{9}$)(9*|997)0*)$/

/**
 * Debezium counts nanoseconds in 64 bits, which wrap round outside the years 1677 to 2262. SQL Server counts in ticks
 * of 100 ns, and only one instant in years 1 to 9999 wraps to a count and is a whole tick. For other sources that is
 * chance, unless the instant also lies at the edge of a day.
 */
function unwrapped(count: bigint, countsTicks: boolean): bigint {
  if (count % TICK_NANOS === 0n) return count
  for (let turns = -4n; turns <= 14n; turns++) {
    const total = count + (turns << 64n)
    const sinceFirstDay = total - BigInt(FIRST_DAY) * NANOS_IN.days
    if (sinceFirstDay < 0n || total >= BigInt(LAST_DAY + 1) * NANOS_IN.days || total % TICK_NANOS) continue
    if (countsTicks || DAY_EDGE.test(String(sinceFirstDay % NANOS_IN.days))) return total
  }
  return count
}

export function momentOfCount(count: bigint, unit: TimeUnit, countsTicks = false): Moment {
  const isEnd = count >= INFINITE_COUNT || count <= -INFINITE_COUNT
  const total = unit === 'nanos' ? unwrapped(count, countsTicks) : count * NANOS_IN[unit]
  const nanos = ((total % SECOND_NANOS) + SECOND_NANOS) % SECOND_NANOS
  const seconds = Number((total - nanos) / SECOND_NANOS)
  if (!isEnd && Math.abs(seconds) <= INFINITE_SECONDS) return { seconds, nanos: Number(nanos) }
  return unit === 'days' ? infiniteDay(Number(count)) : infinite(count < 0n)
}

/** ISO 8601 text, unless the moment lies outside what the kind can mean. */
export function formatMoment({ seconds, nanos }: Moment, kind: 'date' | 'time' | 'timestamp'): string | undefined {
  if (!Number.isFinite(seconds)) return kind === 'time' ? undefined : `${seconds < 0 ? '-' : ''}infinity`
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

/** As databases print it: with a space for the T, and no zeros at the end of its fraction. */
export const printMoment = (moment: Moment, kind: 'date' | 'time' | 'timestamp'): string | undefined =>
  formatMoment(moment, kind)
    ?.replace('T', ' ')
    .replace(/(\.\d*?)0+$/, '$1')
