import { POWERS_OF_TEN } from './decimals.js'
import { DAY_SECONDS, infinite, INFINITE_YEARS, infiniteDay, type Moment } from './times.js'

const [SPACE, PLUS, COMMA, MINUS, POINT, ZERO, COLON] = [0x20, 0x2b, 0x2c, 0x2d, 0x2e, 0x30, 0x3a]
const [T, U, C, Z] = [0x74, 0x75, 0x63, 0x7a]
const LOWER_CASE = 0x20
const END = -1
/** From 1 March of year 0 to 1970. */
const EPOCH_DAY = 719_468

/** Counting from March puts the leap day last. Month 13 is the next January. */
function firstDayOf(year: number, month: number): number {
  const [years, months] = month > 2 ? [year, month - 3] : [year - 1, month + 9]
  const leapDays = Math.floor(years / 4) - Math.floor(years / 100) + Math.floor(years / 400)
  return years * 365 + leapDays + Math.floor((153 * months + 2) / 5) - EPOCH_DAY
}

/**
 * Parses ISO 8601 straight from bytes: a string, a pattern and a `Date` for each value cost more than the rest of a row.
 * A part that is not there, or out of range, is NaN, and so is every sum with it.
 */
class IsoReader {
  #bytes: Buffer = Buffer.alloc(0)
  #at = 0
  #end = 0
  #nanos = 0

  /** A date or timestamp. With a zone it becomes UTC, and without one it is left as it is. */
  timestamp(bytes: Buffer, start: number, end: number): Moment | undefined {
    this.#open(bytes, start, end)
    const sign = this.#sign()
    const year = sign ? sign * this.#digits(4, 9) : this.#digits(4, 4)
    const month = this.#pass(MINUS) ? this.#pair(12) || NaN : NaN
    const day = firstDayOf(year, month) - 1 + (this.#pass(MINUS) ? this.#pair(31) || NaN : NaN)
    const hasTime = this.#passLetter(T) || (this.#isDigit(this.#at + 1) && this.#pass(SPACE))
    const moment = this.#finish(day * DAY_SECONDS + (hasTime ? this.#clock() : 0))
    if (moment && Math.abs(year) > INFINITE_YEARS) return infiniteDay(day)
    if (moment) return day < firstDayOf(year, month + 1) ? moment : undefined
    return /^[+-]?infinity$/i.test(bytes.toString('latin1', start, end)) ? infinite(sign < 0) : undefined
  }

  time(bytes: Buffer, start: number, end: number): Moment | undefined {
    this.#open(bytes, start, end)
    // A zone can move it to the day before or after.
    const moment = this.#finish(DAY_SECONDS + this.#clock())
    return moment && { seconds: moment.seconds % DAY_SECONDS, nanos: moment.nanos }
  }

  #open(bytes: Buffer, start: number, end: number): void {
    this.#bytes = bytes
    this.#at = start
    this.#end = end
    this.#nanos = 0
  }

  #finish(localSeconds: number): Moment | undefined {
    const seconds = localSeconds - this.#zone()
    return this.#at === this.#end && !Number.isNaN(seconds + this.#nanos) ? { seconds, nanos: this.#nanos } : undefined
  }

  #clock(): number {
    const minutes = this.#pair(23) * 60 + (this.#pass(COLON) ? this.#pair(59) : NaN)
    if (!this.#pass(COLON)) return minutes * 60
    const seconds = minutes * 60 + this.#pair(59)
    if (this.#pass(POINT) || this.#pass(COMMA)) {
      const start = this.#at
      this.#nanos = this.#digits(1, 9) * POWERS_OF_TEN[9 - (this.#at - start)]!
    }
    return seconds
  }

  /** Seconds ahead of UTC. */
  #zone(): number {
    if (this.#at === this.#end || this.#passLetter(Z)) return 0
    this.#pass(SPACE)
    const sign = this.#sign()
    if (!sign) return this.#passLetter(U) && this.#passLetter(T) && this.#passLetter(C) ? 0 : NaN
    const minutes = this.#pair(23) * 60 + (this.#pass(COLON) || this.#isDigit(this.#at) ? this.#pair(59) : 0)
    return sign * (minutes * 60 + (this.#pass(COLON) ? this.#pair(59) : 0))
  }

  #sign(): number {
    return this.#pass(PLUS) ? 1 : this.#pass(MINUS) ? -1 : 0
  }

  #pair(most: number): number {
    const value = this.#digits(2, 2)
    return value <= most ? value : NaN
  }

  #digits(fewest: number, most: number): number {
    const start = this.#at
    let value = 0
    while (this.#at < start + most && this.#isDigit(this.#at)) value = value * 10 + this.#bytes[this.#at++]! - ZERO
    return this.#at - start >= fewest ? value : NaN
  }

  #isDigit(at: number): boolean {
    return (this.#byteAt(at) - ZERO) >>> 0 <= 9
  }

  #pass(byte: number): boolean {
    return this.#byteAt(this.#at) === byte && ++this.#at > 0
  }

  #passLetter(letter: number): boolean {
    return this.#pass(letter) || this.#pass(letter - LOWER_CASE)
  }

  #byteAt(at: number): number {
    return at < this.#end ? this.#bytes[at]! : END
  }
}

export const ISO = new IsoReader()
