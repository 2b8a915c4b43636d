import { type ColumnType, isFloat, sameType } from '../core/column-types.js'
import { duckTypeName } from './types.js'

const withoutLastZeros = (text: string): string => `regexp_replace(${text}, '(\\.\\d*[1-9])0+$|\\.0+$', '\\1')`

/** The fewest digits that give the float back, with an exponent only where JavaScript would write one. */
function floatText(value: string): string {
  const text = `CAST(${value} AS VARCHAR)`
  const inFull = (scale: number): string => `CAST(CAST(${text} AS DECIMAL(38,${scale})) AS VARCHAR)`
  return withoutLastZeros(`CASE WHEN abs(${value}) >= 1e15 AND abs(${value}) < 1e21 THEN CASE WHEN contains(${text}, 'e') THEN ${inFull(0)} ELSE ${text} END
    WHEN abs(${value}) >= 1e-6 AND abs(${value}) < 1e-3 THEN ${inFull(30)} ELSE replace(${text}, 'e-0', 'e-') END`)
}

/** SQL for a column's value once the column has a wider type. As text it is spelled as `cellText` spells it. */
export function widenedValue(value: string, from: ColumnType, to: ColumnType): string {
  if (sameType(from, to)) return value
  // A direct cast would give the float's binary digits, and not those that the source sent.
  if (isFloat(from) && to.kind === 'decimal') return `TRY_CAST(CAST(${value} AS VARCHAR) AS ${duckTypeName(to)})`
  // DuckDB converts deleted rows too, and those need not fit a type that a feed takes back.
  if (to.kind !== 'text') return `TRY_CAST(${value} AS ${duckTypeName(to)})`
  if (isFloat(from)) return floatText(value)
  if (from.kind === 'binary') return `to_base64(${value})`
  const text = `CAST(CAST(${value} AS ${duckTypeName(from)}) AS VARCHAR)`
  if (from.kind !== 'decimal') return text
  // DuckDB leaves out the zero of 0.5 in a type that has no room for it.
  const number = `regexp_replace(${text}, '^(-?)\\.', '\\10.')`
  return to.spelledAs?.kind === 'bigint' ? withoutLastZeros(number) : number
}

/** SQL that is true of a float that the decimal type would not give back. */
export const isLostIn = (value: string, from: ColumnType, to: ColumnType): string =>
  `TRY_CAST(CAST(${widenedValue(value, from, to)} AS VARCHAR) AS ${duckTypeName(from)}) IS DISTINCT FROM ${value}`
