import { BadFile, type TextPart } from '../files/text-part.js'
import { type Convention, PLAIN_NUMBER } from './forms.js'
import type { ColumnProfile, Fit } from './profile.js'

/** By column: how its numbers or dates were written when they last left no doubt. */
export type Conventions = Map<string, Convention>

/** The forms that fit most cells, one for each convention. A column with no type yet needs all its values to fit. */
export function bestFits({ filled, placeholders, fits }: ColumnProfile, isTyped: boolean): Fit[] {
  const most = isTyped ? Math.max(...fits.map(({ count }) => count)) : filled - placeholders
  const [first, ...rest] = fits.filter(({ count }) => count > 0 && count === most)
  if (!first) return []
  const { family, convention } = first.form
  const rival = rest.find(({ form }) => form.family === family && form.convention && form.convention !== convention)
  return rival && convention && (first.isTelling || rival.isTelling) ? [first, rival] : [first]
}

/** The convention that a column proves, if it proves one. */
export const provenBy = ([fit, rival]: Fit[]): Convention | undefined =>
  fit?.isTelling && !rival ? fit.form.convention : undefined

/** Chooses between readings that fit equally well, on evidence alone. `neighbours` are what the file's other columns prove. */
export function choose(
  fits: Fit[],
  name: string,
  part: TextPart,
  known: Conventions,
  neighbours: Convention[],
): Fit | undefined {
  if (fits.length < 2) return fits[0]
  const under = (convention: Convention | undefined): Fit | undefined =>
    fits.find(({ form }) => form.convention === convention)
  const marks = new Set(neighbours.filter((convention) => convention === '.' || convention === ','))
  const chosen =
    (marks.size === 1 ? under([...marks][0]) : undefined) ??
    under(known.get(name)) ??
    fits.find(({ form }) => form === PLAIN_NUMBER && !part.suggestsComma)
  if (chosen) return chosen
  const doubt =
    fits[0]!.form.family === 'number'
      ? `the numbers in column ${name} are ambiguous: the mark before their last three digits may be a decimal or a thousands separator. Set the table's decimalSeparator to "." or ","`
      : `the dates in column ${name} are ambiguous: either the day or the month may come first. Set the table's dateOrder to dmy or mdy`
  throw new BadFile(part.file.label, `${doubt}, or set the column to text under columns.`)
}
