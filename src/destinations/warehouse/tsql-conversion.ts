import { canBecome, type Column, type ColumnType, isFloat, MAX_PRECISION } from '../../core/column-types.js'
import { tsqlType } from './tsql-types.js'

/** Room for any number, date or time. */
const SHORT_TEXT = 'varchar(64)'
/** A double has 17 digits, and the smallest that is written without an exponent has five zeros before them. */
const FLOAT_SCALES = 23

/** For text that has a point. */
const withoutLastZeros = (text: string): string => `RTRIM(RTRIM(${text}, '0'), '.')`

/** T-SQL gives a float six digits or seventeen. The shortest decimal that gives it back has those that the source sent. */
function shortestDecimal(value: string, from: ColumnType, scales: number, as: string): string {
  const branches = Array.from({ length: scales }, (_, scale) => {
    const decimal = `TRY_CAST(${value} AS decimal(${MAX_PRECISION},${scale}))`
    return `WHEN CAST(${decimal} AS ${tsqlType({ type: from })}) = ${value} THEN TRY_CAST(${decimal} AS ${as})`
  })
  return `CASE ${branches.join('\n  ')} END`
}

/** As `cellText` spells it, but for the exponent of a very large or small float. */
function textOf(value: string, from: ColumnType, spelledAs: ColumnType | undefined): string {
  if (isFloat(from))
    return `COALESCE(${shortestDecimal(value, from, FLOAT_SCALES, SHORT_TEXT)}, CONVERT(${SHORT_TEXT}, ${value}, 3))`
  const text = `CAST(${value} AS ${SHORT_TEXT})`
  switch (from.kind) {
    case 'boolean':
      return `CASE WHEN ${value} = 1 THEN 'true' WHEN ${value} = 0 THEN 'false' END`
    case 'binary':
      return `BASE64_ENCODE(${value})`
    case 'time':
    case 'timestamp':
      return withoutLastZeros(text)
    default:
      return from.kind === 'decimal' && from.scale && spelledAs?.kind === 'bigint' ? withoutLastZeros(text) : text
  }
}

/** A column's value once the column has a wider type. */
export function widenedValue(value: string, from: ColumnType, to: Pick<Column, 'type' | 'maxBytes'>): string {
  const { type } = to
  if (isFloat(from) && type.kind === 'decimal') return shortestDecimal(value, from, type.scale + 1, tsqlType(to))
  const isSpelled = type.kind === 'text' && from.kind !== 'text'
  return `CAST(${isSpelled ? textOf(value, from, type.spelledAs) : value} AS ${tsqlType(to)})`
}

/** Whether Fabric's ALTER COLUMN is documented to make this change, which the caller knows to lose nothing. */
export function isMetadataOnly({ type: from }: Column, { type: to, maxBytes }: Column): boolean {
  if (!canBecome(from, to, false)) return false
  if (to.kind === 'text' || to.kind === 'binary') return from.kind === to.kind && maxBytes !== undefined
  if (from.kind === 'smallint' || from.kind === 'int')
    return to.kind === 'decimal' ? to.precision - to.scale >= 10 : to.kind !== 'real'
  return (from.kind === 'real' && to.kind === 'double') || (from.kind === 'decimal' && to.kind === 'decimal')
}
