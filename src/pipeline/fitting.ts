import { type Column, type ColumnType, sameType } from '../core/column-types.js'
import { LIMITS } from '../core/limits.js'
import type { Declaration, TimeUnit } from '../core/table.js'
import { duckTypeName } from '../duckdb/types.js'

const WHOLE = ['smallint', 'int', 'bigint']
const FLOATS = ['real', 'double']
const FIRST_INSTANT = "TIMESTAMP '0001-01-01'"
const LAST_INSTANT = "TIMESTAMP '9999-12-31 23:59:59.999999'"
const MICROS_OF: Record<TimeUnit, string> = { days: '* 86400000000', millis: '* 1000', micros: '', nanos: '// 1000' }

const when = (test: string, value: string): string => `CASE WHEN ${test} THEN ${value} END`

/** DuckDB's casts round, so the digits are looked at first. */
function exactNumber(text: string, type: ColumnType): string {
  const scale = type.kind === 'decimal' ? type.scale : 0
  const cast = `TRY_CAST(${text} AS ${duckTypeName(type)})`
  const isPlain = `regexp_full_match(${text}, '[+-]?\\d+(\\.\\d{0,${scale}}0*)?')`
  const hasExponent = `regexp_full_match(${text}, '[+-]?\\d+(\\.\\d+)?[eE][+-]?\\d+')`
  return when(`${isPlain} OR (${hasExponent} AND ${cast}::VARCHAR::DOUBLE = TRY_CAST(${text} AS DOUBLE))`, cast)
}

function instantOf(value: string, from: ColumnType, unit: TimeUnit | undefined): string {
  if (from.kind === 'date' || from.kind === 'timestamp') return `TRY_CAST(${value} AS TIMESTAMP)`
  const text = `CAST(${value} AS VARCHAR)`
  const counted = unit ? `TRY(make_timestamp(${text}::BIGINT ${MICROS_OF[unit]}))` : 'NULL'
  // Only the cast to TIMESTAMPTZ heeds an offset, and only the other one is quick.
  const written = `CASE WHEN regexp_matches(${text}, ':.*[+-]') THEN make_timestamp(epoch_us(TRY_CAST(${text} AS TIMESTAMPTZ)))
    ELSE TRY_CAST(${text} AS TIMESTAMP) END`
  return `CASE WHEN regexp_full_match(${text}, '-?\\d+') THEN ${counted}
    WHEN regexp_matches(${text}, '^\\d{4}-') THEN ${written} END`
}

function converted(value: string, from: ColumnType, to: ColumnType, declared: Declaration | undefined): string {
  if (sameType(from, to)) return value
  if (to.kind === 'text') return from.kind === 'binary' ? `to_base64(${value})` : `CAST(${value} AS VARCHAR)`
  const text = `CAST(${from.kind === 'boolean' ? `CAST(${value} AS INTEGER)` : value} AS VARCHAR)`
  if (to.kind === 'decimal' || WHOLE.includes(to.kind)) return exactNumber(text, to)
  if (to.kind === 'binary') return `TRY(from_base64(${text}))`
  if (to.kind === 'timestamp') return instantOf(value, from, declared?.unit)
  if (to.kind === 'date') {
    const instant = instantOf(value, from, 'days')
    return when(`epoch_us(${instant}) % 86400000000 = 0`, `CAST(${instant} AS DATE)`)
  }
  const cast = `TRY_CAST(${text} AS ${duckTypeName(to)})`
  // A float that was asked for takes the nearest value. Any other takes only what it can give back.
  if (!FLOATS.includes(to.kind) || declared || FLOATS.includes(from.kind)) return cast
  return when(keepsDigits(text, cast), cast)
}

/** Whether a float spells the same significant digits as the text that it was read from. */
export function keepsDigits(text: string, float: string): string {
  const digits = (number: string): string => `trim(regexp_replace(${number}, '[eE].*|\\D', '', 'g'), '0')`
  return `${digits(text)} = ${digits(`${float}::VARCHAR`)}`
}

/** SQL for `value` as the column holds it, or NULL where it cannot hold it exactly. `declared` is the `columns` setting. */
export function fitted(value: string, from: ColumnType, { type, maxBytes }: Column, declared?: Declaration): string {
  const held = converted(value, from, type, declared)
  const most = maxBytes ?? LIMITS.valueBytes
  switch (type.kind) {
    case 'real':
    case 'double':
      return when(`isfinite(${held})`, held)
    case 'date':
      return when(`${held} BETWEEN DATE '0001-01-01' AND DATE '9999-12-31'`, held)
    case 'timestamp': {
      const step = 10 ** (6 - (type.digits ?? 6))
      const fits = `${held} BETWEEN ${FIRST_INSTANT} AND ${LAST_INSTANT} AND epoch_us(${held}) % ${step} = 0`
      return `CASE WHEN ${fits} THEN ${held} WHEN ${held} = 'infinity' THEN ${LAST_INSTANT} WHEN ${held} = '-infinity' THEN ${FIRST_INSTANT} END`
    }
    case 'text':
      return when(`strlen(${held}) <= ${most}`, held)
    case 'binary':
      return when(`octet_length(${held}) <= ${most}`, held)
    default:
      return held
  }
}
