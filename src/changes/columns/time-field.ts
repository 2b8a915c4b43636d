import type { TimeUnit } from '../../core/table.js'
import { parseDecimal, rescale } from '../values/decimals.js'
import { ISO } from '../values/iso-times.js'
import { DAY_SECONDS, FIRST_DAY, LAST_DAY, type Moment, momentOfCount } from '../values/times.js'
import type { ColumnBuffer } from './column-buffer.js'
import { Field, type FieldOptions } from './field.js'

const FIRST_SECOND = FIRST_DAY * DAY_SECONDS
const LAST_SECOND = (LAST_DAY + 1) * DAY_SECONDS - 1
const MICROS_IN: Partial<Record<TimeUnit, number>> = { millis: 1000, micros: 1 }
/** No date or time is written longer. */
const LONGEST_TEXT = 64

/** Dates as days, and times and timestamps as microseconds. */
export class TimeField extends Field {
  readonly #buffer: ColumnBuffer
  readonly #kind: 'date' | 'time' | 'timestamp'
  readonly #unit: TimeUnit | undefined
  /** The finest step that the column holds. */
  readonly #stepNanos: number
  readonly #isKey: boolean
  readonly #countsTicks: boolean

  constructor({ buffer, declared, isKey }: FieldOptions, kind: 'date' | 'time' | 'timestamp') {
    super()
    const { digits = 6 } = buffer.column.type as { digits?: number }
    const unit = declared?.unit ?? (kind === 'date' ? 'days' : undefined)
    this.#buffer = buffer
    this.#kind = kind
    this.#unit = unit
    this.#stepNanos = 10 ** (9 - digits)
    this.#isKey = isKey
    this.#countsTicks = declared?.countsTicks ?? false
    const factor = kind === 'date' ? unit === 'days' && 1 : digits === 6 && unit && MICROS_IN[unit]
    const ranges = {
      date: [FIRST_DAY, LAST_DAY],
      time: [0, DAY_SECONDS * 1e6 - 1],
      timestamp: [Number.MIN_SAFE_INTEGER, Number.MAX_SAFE_INTEGER],
    } as const
    const [least, most] = ranges[kind]
    if (factor) this.plainNumbers = { scale: 0, factor, least, most }
  }

  override numeral(row: number, text: string): boolean {
    const decimal = text.length <= LONGEST_TEXT ? parseDecimal(text) : undefined
    const count = decimal && Math.abs(decimal.scale) <= LONGEST_TEXT ? rescale(decimal, 0) : undefined
    return (
      count !== undefined &&
      this.#unit !== undefined &&
      this.#set(row, momentOfCount(count, this.#unit, this.#countsTicks))
    )
  }

  override text(row: number, bytes: Buffer, start: number, end: number): boolean {
    if (end - start > LONGEST_TEXT) return false
    const moment = this.#kind === 'time' ? ISO.time(bytes, start, end) : ISO.timestamp(bytes, start, end)
    return moment !== undefined && this.#set(row, moment)
  }

  #set(row: number, { seconds, nanos }: Moment): boolean {
    const kind = this.#kind
    if (kind !== 'time' && !Number.isFinite(seconds)) {
      if (kind === 'date') return this.#buffer.setInteger(row, seconds < 0 ? FIRST_DAY : LAST_DAY)
      return this.#set(
        row,
        seconds < 0 ? { seconds: FIRST_SECOND, nanos: 0 } : { seconds: LAST_SECOND, nanos: 1e9 - this.#stepNanos },
      )
    }
    if (!(kind === 'time' ? seconds >= 0 && seconds < DAY_SECONDS : seconds >= FIRST_SECOND && seconds <= LAST_SECOND))
      return false
    if (kind === 'date')
      return seconds % DAY_SECONDS === 0 && !nanos && this.#buffer.setInteger(row, seconds / DAY_SECONDS)
    const micros = Math.floor(nanos / 1000)
    if ((this.#isKey ? nanos : micros * 1000) % this.#stepNanos) return false
    const total = seconds * 1e6 + micros
    if (Math.abs(seconds) < 9e9) return this.#buffer.setInteger(row, total)
    return this.#buffer.setBigInteger(row, BigInt(seconds) * 1_000_000n + BigInt(micros))
  }
}
