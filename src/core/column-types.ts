export type DecimalType = { kind: 'decimal'; precision: number; scale: number }

export type ColumnType =
  | { kind: 'boolean' | 'smallint' | 'int' | 'bigint' | 'real' | 'double' | 'date' | 'binary' }
  | DecimalType
  /** `digits` (of a second) is under 6 only in a table that a user made. */
  | { kind: 'time' | 'timestamp'; digits?: number }
  /** `numeric` marks numbers too wide for a decimal, which a number column may therefore widen to. */
  | { kind: 'text'; numeric?: true }
  /** Found only in tables that users made. */
  | { kind: 'uuid' }
  | { kind: 'other'; name: string }

export interface Column {
  name: string
  type: ColumnType
  /** Of text or binary in a table: how much it holds. Absent where there is no limit but `LIMITS.valueBytes`. */
  maxBytes?: number
}

export const MAX_PRECISION = 38
export const NUMERIC_TEXT: ColumnType = { kind: 'text', numeric: true }
/** Holds every bigint and ordinary fractions, which a double would not. */
const WHOLE_OR_FRACTION: DecimalType = { kind: 'decimal', precision: MAX_PRECISION, scale: 18 }
const WHOLE_DIGITS: Partial<Record<ColumnType['kind'], number>> = { smallint: 5, int: 10, bigint: 19 }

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

const isFloat = ({ kind }: ColumnType): boolean => kind === 'real' || kind === 'double'

function widenNumber(current: ColumnType, incoming: ColumnType): ColumnType | undefined {
  const [held, wanted] = [asDecimal(current), asDecimal(incoming)]
  const [heldDigits, wantedDigits] = [WHOLE_DIGITS[current.kind], WHOLE_DIGITS[incoming.kind]]
  if (heldDigits && wantedDigits) return heldDigits >= wantedDigits ? current : incoming
  if (held && wanted) return spanning(held, wanted)
  if (isFloat(current)) return isFloat(incoming) || wantedDigits ? { kind: 'double' } : undefined
  if (!held) return undefined
  if (incoming.kind === 'text') return incoming.numeric && incoming
  if (!isFloat(incoming)) return undefined
  const wider: ColumnType =
    heldDigits && current.kind !== 'bigint' ? { kind: 'double' } : spanning(held, WHOLE_OR_FRACTION)
  return wider.kind === 'text' ? undefined : wider
}

/**
 * The type that keeps all that a column holds and also takes `incoming`, if there is one. `fitsDouble` says that a
 * bigint column is known to hold nothing past 2^53.
 */
export function widen(current: ColumnType, incoming: ColumnType, fitsDouble = false): ColumnType | undefined {
  if (sameType(current, incoming)) return current
  if (fitsDouble && current.kind === 'bigint' && isFloat(incoming)) return { kind: 'double' }
  switch (`${current.kind}<${incoming.kind}`) {
    case 'text<decimal':
    case 'uuid<text':
    case 'timestamp<date':
    // MySQL's BOOLEAN is a small integer in snapshots and a boolean afterwards.
    case 'smallint<boolean':
    case 'int<boolean':
    case 'bigint<boolean':
      return current
    case 'boolean<smallint':
    case 'boolean<int':
    case 'boolean<bigint':
    case 'date<timestamp':
      return incoming
    default:
      return widenNumber(current, incoming)
  }
}
