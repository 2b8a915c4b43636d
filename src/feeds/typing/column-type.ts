import {
  type ColumnType,
  decimalType,
  MAX_PRECISION,
  sameType,
  TEXT,
  WHOLE_OR_FRACTION,
  widen,
} from '../../core/column-types.js'
import type { TypeFamily } from './value-patterns.js'
import type { PatternMatch } from './profile.js'

/** The most digits that a decimal has in eight bytes, in which it is read and summed much faster. */
const SHORT_PRECISION = 18

export function familyOf({ kind }: ColumnType): TypeFamily | undefined {
  if (kind === 'boolean') return 'boolean'
  if (kind === 'date' || kind === 'timestamp') return 'datetime'
  return ['smallint', 'int', 'bigint', 'decimal', 'real', 'double'].includes(kind) ? 'number' : undefined
}

/** The narrowest type that holds all that the fits read, of the same sort as `like` where there is a choice. */
function narrowest(fits: PatternMatch[], like: ColumnType): ColumnType {
  const { family } = fits[0]!.form
  if (family === 'boolean') return { kind: 'boolean' }
  if (family === 'datetime') return { kind: fits.some(({ hasTime }) => hasTime) ? 'timestamp' : 'date' }
  if (fits.some(({ form }) => form.hasExponents)) return { kind: 'double' }
  const whole = Math.max(...fits.map((fit) => fit.whole))
  const scale = Math.max(...fits.map((fit) => fit.scale))
  if (scale || like.kind === 'decimal' || fits.some(({ overflows }) => overflows))
    return decimalType(whole + scale, scale)
  return { kind: whole < 5 ? 'smallint' : whole < 10 ? 'int' : 'bigint' }
}

/** For a new column, with room to grow. A scan with no fit has cells that only text keeps. */
export function newType(fits: (PatternMatch | undefined)[]): ColumnType {
  if (!fits.every((fit) => fit !== undefined) || new Set(fits.map(({ form }) => form.family)).size !== 1) return TEXT
  const type = narrowest(fits, TEXT)
  if (type.kind === 'smallint' || type.kind === 'int') return { kind: 'bigint' }
  if (type.kind !== 'decimal') return type.kind === 'text' ? TEXT : type
  return decimalType(type.precision > SHORT_PRECISION ? MAX_PRECISION : SHORT_PRECISION, type.scale)
}

/**
 * A column widens for the values of its own family, so that no digit is lost, and any other is rescued. But whole
 * numbers that `007` joins were identifiers all along, and become text.
 */
export function grownType(held: ColumnType, fits: PatternMatch[], hasCodes: boolean): ColumnType {
  const isWhole =
    (held.kind === 'bigint' || (held.kind === 'decimal' && !held.scale)) && !fits.some(({ scale }) => scale)
  const isIdentifier = isWhole && (hasCodes || fits.some(({ whole }) => whole > MAX_PRECISION))
  // A child table's key follows its parent's to text.
  if (held.kind === 'text' || isIdentifier) return TEXT
  if (!fits.length) return held
  const wanted = narrowest(fits, held)
  const wider = widen(
    held.kind === 'double' && fits.some(({ isTooFine }) => isTooFine) ? WHOLE_OR_FRACTION : held,
    wanted,
  )
  return wider.kind === 'text' ? TEXT : wider
}

/** Whether a plain cast of what the fit reads loses nothing. */
export function holds(type: ColumnType, fit: PatternMatch): boolean {
  if ((fit.overflows && fit.form.family === 'datetime') || 'digits' in type) return false
  if (type.kind === 'double') return fit.form.hasExponents || fit.whole + fit.scale <= 15
  const wider = widen(type, narrowest([fit], type))
  return sameType(wider, type)
}
