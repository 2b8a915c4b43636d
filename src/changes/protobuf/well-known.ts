import { decimalOfBytes, formatDecimal } from '../values/decimals.js'
import { DAY_SECONDS, formatMoment } from '../values/times.js'
import { numberText, Numeral } from '../values/value.js'
import type { MessageType } from './message-type.js'
import type { MessageView } from './message-view.js'
import { mismatch, numberOf } from './wire-cursor.js'

const NANOS_PER_SECOND = 1e9
/** Up to here, a count of microseconds is exact in a double. */
const SAFE_SECONDS = 9e9

const twoDigits = (part: number): string => String(part).padStart(2, '0')

/** Microseconds if they say it all, and otherwise ISO 8601 text. Parts that make no time give text that is rescued. */
function moment(seconds: number, nanos: number, kind: 'time' | 'timestamp'): number | string {
  const isValid = nanos >= 0 && nanos < NANOS_PER_SECOND
  if (isValid && nanos % 1000 === 0 && Math.abs(seconds) < SAFE_SECONDS) return seconds * 1e6 + nanos / 1000
  return (isValid && formatMoment({ seconds, nanos }, kind)) || `${seconds} s ${nanos} ns`
}

/** Days since 1970. A date may leave out its year or day, and is then text that is rescued. */
function date(year: number, month: number, day: number): number | string {
  const found = new Date(new Date(0).setUTCFullYear(year, month - 1, day))
  const isWhole = year > 0 && found.getUTCMonth() === month - 1 && found.getUTCDate() === day
  return isWhole
    ? found.getTime() / 1000 / DAY_SECONDS
    : `${String(year).padStart(4, '0')}-${twoDigits(month)}-${twoDigits(day)}`
}

function duration(seconds: number | Numeral, nanos: number): string {
  const total = BigInt(numberText(seconds)!) * BigInt(NANOS_PER_SECOND) + BigInt(nanos)
  return `PT${formatDecimal(total, 9).replace(/\.?0+$/, '')}S`
}

/** The one value of a message that stands for a time, a duration or a decimal. */
export function wellKnownValue(view: MessageView, { wellKnown, byNumber }: MessageType): number | Numeral | string {
  const part = (number: number): number => (byNumber[number] ? view.low(byNumber[number]) : 0)
  const [low, high] = [part(1), byNumber[1] ? view.high(byNumber[1]) : 0]
  switch (wellKnown) {
    case 'timestamp': {
      const seconds = numberOf('int64', low, high)
      return moment(seconds instanceof Numeral ? Number(seconds.text) : seconds, part(2), 'timestamp')
    }
    case 'duration':
      return duration(numberOf('int64', low, high), part(2))
    case 'date':
      return date(low, part(2), part(3))
    case 'time':
      return moment(low * 3600 + part(2) * 60 + part(3), part(4), 'time')
    default: {
      const unscaled = high > low ? view.bytes.subarray(low, high) : Buffer.of(0)
      const text = decimalOfBytes(unscaled, part(3))
      if (text === undefined) throw mismatch('a decimal has too many digits')
      return new Numeral(text)
    }
  }
}
