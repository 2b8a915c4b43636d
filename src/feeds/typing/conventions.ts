import { BadFile, type FileScan } from '../files/feed-file.js'
import type { Convention } from './value-patterns.js'
import type { ColumnProfile, PatternMatch } from './profile.js'

/** By column: how its numbers or dates were written when they last left no doubt. */
export type Conventions = Map<string, Convention>

/** What a file's other columns prove, and which of that they had not proved before. */
export interface Neighbours {
  proven: Convention[]
  changed: Convention[]
}

/**
 * The forms that fit most cells, one for each convention. A column with no type yet needs all its values to fit.
 * `(415)` is an amount only among others, or in a column that `isAmounts`.
 */
export function bestFits(
  { filled, placeholders, fits }: ColumnProfile,
  isTyped: boolean,
  isAmounts: boolean,
): PatternMatch[] {
  const usable = fits.filter(({ form, showsConvention }) => !form.isLedger || showsConvention || isAmounts)
  const most = isTyped ? Math.max(...usable.map(({ count }) => count)) : filled - placeholders
  const [first, ...rest] = usable.filter(({ count }) => count > 0 && count === most)
  if (!first) return []
  const { family, convention } = first.form
  const rival = rest.find(({ form }) => form.family === family && form.convention && form.convention !== convention)
  return rival && convention && (first.showsConvention || rival.showsConvention) ? [first, rival] : [first]
}

/** The convention that a column proves, if it proves one. */
export const provenBy = ([fit, rival]: PatternMatch[]): Convention | undefined =>
  fit?.showsConvention && !rival ? fit.form.convention : undefined

/** The decimal separator that nothing in the file speaks against, if there is one. */
function decimalSeparator(
  { delimiter = ',' }: FileScan,
  isPlain: boolean,
  earlier: Convention | undefined,
  { proven, changed }: Neighbours,
): Convention | undefined {
  if (earlier === ',') return delimiter === ',' || changed.includes('.') ? undefined : ','
  if (earlier === '.') return changed.includes(',') ? undefined : '.'
  if (delimiter === ';' || proven.includes(',')) return undefined
  return proven.includes('.') || (isPlain && delimiter === ',') ? '.' : undefined
}

/** Chooses between readings that fit equally well, or throws. `earlier` is what the column itself has proved. */
export function choose(
  fits: PatternMatch[],
  name: string,
  scan: FileScan,
  earlier: Convention | undefined,
  neighbours: Neighbours,
): PatternMatch | undefined {
  if (fits.length < 2) return fits[0]
  const { family, isPlain = false } = fits[0]!.form
  const dateOrder = neighbours.changed.includes(earlier === 'dmy' ? 'mdy' : 'dmy') ? undefined : earlier
  const convention = family === 'number' ? decimalSeparator(scan, isPlain, earlier, neighbours) : dateOrder
  const chosen = fits.find(({ form }) => form.convention === convention)
  if (chosen) return chosen
  const doubt =
    family === 'number'
      ? `the numbers in column ${name} are ambiguous: the mark before their last three digits may be a decimal or a thousands separator. Set the table's decimalSeparator to "." or ","`
      : `the dates in column ${name} are ambiguous: either the day or the month may come first. Set the table's dateOrder to dmy or mdy`
  throw new BadFile(scan.file.label, `${doubt}, or set the column to text under columns.`)
}
