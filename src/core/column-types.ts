export type DecimalType = { kind: 'decimal'; precision: number; scale: number }

export type ColumnType =
  | { kind: 'boolean' | 'smallint' | 'int' | 'bigint' | 'real' | 'double' | 'date' | 'binary' }
  | DecimalType
  /** `digits` (of a second) is under 6 only in a table that a user made. */
  | { kind: 'time' | 'timestamp'; digits?: number }
  /**
   * `numeric` marks numbers too wide for a decimal. A column that became text has `spelledAs`: its earlier values are
   * written as that type writes them, and a value that comes again must be too.
   */
  | { kind: 'text'; numeric?: true; spelledAs?: ColumnType }
  /** Found only in tables that users made. */
  | { kind: 'uuid' }
  | { kind: 'other'; name: string }

export interface Column {
  name: string
  type: ColumnType
  /** Of text or binary in a table: how much it holds. Absent where there is no limit but `LIMITS.valueBytes`. */
  maxBytes?: number
}

export const namesOf = (columns: readonly Column[]): string[] => columns.map(({ name }) => name)

/** In the order of `names`. One that no column has is passed over. */
export const columnsNamed = (columns: readonly Column[], names: readonly string[]): Column[] =>
  names.flatMap((name) => columns.find((column) => column.name === name) ?? [])

export const MAX_PRECISION = 38
export const TEXT: ColumnType = { kind: 'text' }
export const NUMERIC_TEXT: ColumnType = { kind: 'text', numeric: true }
/** Holds every bigint and ordinary fractions, which a double would not. */
export const WHOLE_OR_FRACTION: DecimalType = { kind: 'decimal', precision: MAX_PRECISION, scale: 18 }
/** A double gives back any decimal of this many digits. */
const DOUBLE_DIGITS = 15
// MySQL's BOOLEAN is a small integer in snapshots and a boolean afterwards.
const WHOLE_DIGITS: Partial<Record<ColumnType['kind'], number>> = { boolean: 1, smallint: 5, int: 10, bigint: 19 }

export function decimalType(precision: number, scale: number): ColumnType {
  return precision > MAX_PRECISION ? NUMERIC_TEXT : { kind: 'decimal', precision, scale }
}

export function describeType(type: ColumnType): string {
  if (type.kind === 'decimal') return `decimal(${type.precision},${type.scale})`
  return type.kind === 'other' ? type.name : type.kind
}

export function sameType(a: ColumnType, b: ColumnType): boolean {
  return describeType(a) === describeType(b)
}

function asDecimal(type: ColumnType): DecimalType | undefined {
  if (type.kind === 'decimal') return type
  const precision = WHOLE_DIGITS[type.kind]
  return precision ? { kind: 'decimal', precision, scale: 0 } : undefined
}

function spanning(a: DecimalType, b: DecimalType): ColumnType {
  const scale = Math.max(a.scale, b.scale)
  return decimalType(Math.max(a.precision - a.scale, b.precision - b.scale) + scale, scale)
}

export const isFloat = ({ kind }: ColumnType): boolean => kind === 'real' || kind === 'double'

export const isNumber = (type: ColumnType): boolean => isFloat(type) || asDecimal(type) !== undefined

export const textFrom = (spelledAs: ColumnType): ColumnType => ({ kind: 'text', spelledAs })

/** Between floats and long exact numbers it is the type that most values fit. One that does not widens it again. */
function widenNumber(current: ColumnType, incoming: ColumnType, fitsDouble: boolean): ColumnType {
  const [held, wanted] = [asDecimal(current), asDecimal(incoming)]
  const [heldDigits, wantedDigits] = [WHOLE_DIGITS[current.kind], WHOLE_DIGITS[incoming.kind]]
  if (heldDigits && wantedDigits) return heldDigits >= wantedDigits ? current : incoming
  if (held && wanted) return spanning(held, wanted)
  if (held && held.precision > DOUBLE_DIGITS && !(fitsDouble && heldDigits)) return spanning(held, WHOLE_OR_FRACTION)
  const fitsReal = ({ kind }: ColumnType): boolean => ['boolean', 'smallint', 'real'].includes(kind)
  return { kind: fitsReal(current) && fitsReal(incoming) ? 'real' : 'double' }
}

/**
 * The narrowest type that keeps all that a column holds and also takes `incoming`, which is text in the end.
 * `fitsDouble` says that a bigint column is known to hold nothing past 2^53.
 */
export function widen(current: ColumnType, incoming: ColumnType, fitsDouble = false): ColumnType {
  const pair = `${current.kind}<${incoming.kind}`
  if (sameType(current, incoming) || current.kind === 'text' || pair === 'uuid<text' || pair === 'timestamp<date')
    return current
  if (pair === 'date<timestamp') return incoming
  const wider = isNumber(current) && isNumber(incoming) && widenNumber(current, incoming, fitsDouble)
  return wider && wider.kind !== 'text' ? wider : textFrom(current)
}

/** Only a float column's rows can tell whether a decimal holds them. If it does not, the column becomes text. */
export const dependsOnRows = (from: ColumnType, to: ColumnType): boolean =>
  isFloat(from) && sameType(to, WHOLE_OR_FRACTION)

export const canBecome = (from: ColumnType, to: ColumnType, fitsDouble: boolean): boolean =>
  dependsOnRows(from, to) || sameType(widen(from, to, fitsDouble), to)
