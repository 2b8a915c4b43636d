import {
  canBecome,
  type ColumnType,
  decimalType,
  isNumber,
  MAX_PRECISION,
  sameType,
  textFrom,
  WHOLE_OR_FRACTION,
} from '../../core/column-types.js'
import { type Decimal, parseDecimal, rescale, survivesAsDouble } from '../values/decimals.js'
import { numberText, type Value } from '../values/value.js'

const wholeDigits = ({ unscaled, scale }: Decimal): number =>
  String(unscaled < 0n ? -unscaled : unscaled).length - scale

function typeOfNumber(text: string, decimal: Decimal): ColumnType {
  if (/^-?\d+$/.test(text)) {
    if (decimal.unscaled === BigInt.asIntN(64, decimal.unscaled)) return { kind: 'bigint' }
    return decimalType(Math.max(MAX_PRECISION, wholeDigits(decimal)), 0)
  }
  if (survivesAsDouble(text)) return { kind: 'double' }
  // Too many digits for a double. Later values may have more on either side of the point, so each gets half.
  const scale = Math.max(decimal.scale, Math.min(18, MAX_PRECISION - wholeDigits(decimal)), 0)
  return decimalType(Math.max(MAX_PRECISION, scale, wholeDigits(decimal) + scale), scale)
}

/** The type of a column that has no declared one, from its first value. Text is never taken for anything else. */
export function inferType(value: Value): ColumnType {
  if (typeof value === 'boolean') return { kind: 'boolean' }
  const text = numberText(value)
  const decimal = text === undefined ? undefined : parseDecimal(text)
  return decimal ? typeOfNumber(text!, decimal) : { kind: Buffer.isBuffer(value) ? 'binary' : 'text' }
}

/** The narrowest type that keeps all that a number column holds, and a number that it cannot. */
export function widenFor(current: ColumnType, value: Value, fitsDouble: boolean): ColumnType | undefined {
  const text = numberText(value)
  const decimal = text === undefined ? undefined : parseDecimal(text)
  // A number past even a double's range is as stray as text.
  if (!decimal || !Number.isFinite(Number(text)) || !isNumber(current) || current.kind === 'boolean') return undefined
  const holds = (type: ColumnType): boolean => {
    // Whole numbers written out in full are ids or counts, which a double would begin to round.
    if (type.kind === 'double') return !/^-?\d+$/.test(text!) && survivesAsDouble(text!)
    const unscaled = rescale(decimal, type.kind === 'decimal' ? type.scale : 0)
    if (unscaled === undefined) return false
    return type.kind === 'decimal'
      ? wholeDigits({ unscaled, scale: 0 }) <= type.precision
      : unscaled === BigInt.asIntN(64, unscaled)
  }
  const scales = [WHOLE_OR_FRACTION.scale, decimal.scale, current.kind === 'decimal' ? current.scale : 0]
  const candidates: ColumnType[] = [
    { kind: 'bigint' },
    { kind: 'double' },
    ...scales.filter((scale) => scale >= 0 && scale <= MAX_PRECISION).map((scale) => decimalType(MAX_PRECISION, scale)),
  ]
  const wider = candidates.find(
    (type) => !sameType(type, current) && canBecome(current, type, fitsDouble) && holds(type),
  )
  // A decimal's scale was only room for later values, so its zeros are not kept.
  return wider ?? textFrom(current.kind === 'decimal' ? { kind: 'bigint' } : current)
}
