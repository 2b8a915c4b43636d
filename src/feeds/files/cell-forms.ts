// A table's rows resemble each other. A header, a row of totals or a note shows itself by a cell that does not.

import { isPlaceholder } from './feed-file.js'

const TRAITS = [/\d/, /\p{Lu}/u, /\p{Ll}/u, /_/, / \S+ \S|:/]

/** A number, a date or a time. */
export const isFigure = (cell: string): boolean =>
  /\d/.test(cell) && !/\p{L}/u.test(cell.replace(/(?<=\d)([TZe]| ?[AP]M)/g, ''))

/** The same for `Anna` and `Bob Li`, for `A-1` and `B22`, and for all figures. */
const formOf = (cell: string): string => (isFigure(cell) ? 'figure' : TRAITS.map((trait) => trait.test(cell)).join())

export const isUnlike = (cell: string, values: string[]): boolean => !values.map(formOf).includes(formOf(cell))

export const filled = (cells: string[]): string[] => cells.filter((cell) => !isPlaceholder(cell))

export const valuesIn = (rows: { cells: string[] }[], column: number): string[] =>
  filled(rows.map(({ cells }) => cells[column] ?? ''))
