import type { Column, ColumnType } from '../../core/column-types.js'
import { LIMITS } from '../../core/limits.js'
import type { Declaration, TimeUnit } from '../../core/table.js'
import { duckTypeName } from '../../duckdb/types.js'

export interface Conversion {
  value: string
  from: ColumnType
  to: ColumnType
  /** The `columns` setting. */
  declared: Declaration | undefined
}

const [FIRST_DAY, LAST_DAY] = ["DATE '0001-01-01'", "DATE '9999-12-31'"]
const FIRST_INSTANT = "TIMESTAMP '0001-01-01'"
const LAST_INSTANT = "TIMESTAMP '9999-12-31 23:59:59.999999'"
const MICROS_OF: Record<TimeUnit, string> = { days: '* 86400000000', millis: '* 1000', micros: '', nanos: '// 1000' }

const when = (test: string, value: string): string => `CASE WHEN ${test} THEN ${value} END`
const spelled = ({ value, from }: Conversion): string =>
  `CAST(${from.kind === 'boolean' ? `CAST(${value} AS INTEGER)` : value} AS VARCHAR)`

export const byCast = (conversion: Conversion): string =>
  `TRY_CAST(${spelled(conversion)} AS ${duckTypeName(conversion.to)})`

export const toBinary = (conversion: Conversion): string => `TRY(from_base64(${spelled(conversion)}))`

/** DuckDB's casts round, so the digits are looked at first. */
export function toExact(conversion: Conversion): string {
  const [text, cast] = [spelled(conversion), byCast(conversion)]
  const scale = conversion.to.kind === 'decimal' ? conversion.to.scale : 0
  const isPlain = `regexp_full_match(${text}, '[+-]?\\d+(\\.\\d{0,${scale}}0*)?')`
  const hasExponent = `regexp_full_match(${text}, '[+-]?\\d+(\\.\\d+)?[eE][+-]?\\d+')`
  return when(`${isPlain} OR (${hasExponent} AND ${cast}::VARCHAR::DOUBLE = TRY_CAST(${text} AS DOUBLE))`, cast)
}

/** A float that was asked for takes the nearest value. Any other takes only what it can give back. */
export function toFloat(conversion: Conversion): string {
  const { from, declared } = conversion
  const cast = byCast(conversion)
  const mayRound = declared || from.kind === 'real' || from.kind === 'double'
  return mayRound ? cast : when(keepsDigits(spelled(conversion), cast), cast)
}

/** Whether a float spells the same significant digits as the text that it was read from. */
export function keepsDigits(text: string, float: string): string {
  const digits = (number: string): string => `trim(regexp_replace(${number}, '[eE].*|\\D', '', 'g'), '0')`
  return `${digits(text)} = ${digits(`${float}::VARCHAR`)}`
}

export function toTimestamp({ value, from, declared }: Conversion, unit = declared?.unit): string {
  if (from.kind === 'date' || from.kind === 'timestamp') return `TRY_CAST(${value} AS TIMESTAMP)`
  const text = `CAST(${value} AS VARCHAR)`
  const counted = unit ? `TRY(make_timestamp(${text}::BIGINT ${MICROS_OF[unit]}))` : 'NULL'
  // Only the cast to TIMESTAMPTZ heeds an offset, and only the other one is quick.
  const written = `CASE WHEN regexp_matches(${text}, ':.*[+-]') THEN make_timestamp(epoch_us(TRY_CAST(${text} AS TIMESTAMPTZ)))
    ELSE TRY_CAST(${text} AS TIMESTAMP) END`
  return `CASE WHEN regexp_full_match(${text}, '-?\\d+') THEN ${counted}
    WHEN regexp_matches(${text}, '^\\d{4}-|^-?infinity$') THEN ${written} END`
}

export function toDate(conversion: Conversion): string {
  const instant = toTimestamp(conversion, 'days')
  return when(`isinf(${instant}) OR epoch_us(${instant}) % 86400000000 = 0`, `CAST(${instant} AS DATE)`)
}

export const finite = (value: string): string => when(`isfinite(${value})`, value)

export const storableDate = (value: string): string =>
  when(
    `isinf(${value}) OR ${value} BETWEEN ${FIRST_DAY} AND ${LAST_DAY}`,
    `least(greatest(${value}, ${FIRST_DAY}), ${LAST_DAY})`,
  )

export function storableTimestamp(value: string, { type }: Column): string {
  const step = 10 ** (6 - ('digits' in type ? type.digits! : 6))
  const fits = `${value} BETWEEN ${FIRST_INSTANT} AND ${LAST_INSTANT} AND epoch_us(${value}) % ${step} = 0`
  return `CASE WHEN ${fits} THEN ${value} WHEN ${value} = 'infinity' THEN ${LAST_INSTANT} WHEN ${value} = '-infinity' THEN ${FIRST_INSTANT} END`
}

export const shortEnough =
  (lengthFunction: string) =>
  (value: string, { maxBytes }: Column): string =>
    when(`${lengthFunction}(${value}) <= ${maxBytes ?? LIMITS.valueBytes}`, value)
