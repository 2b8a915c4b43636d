import type { ChangeBatch } from '../core/batch.js'
import type { TableState } from '../core/checkpoint.js'
import { columnNameFor, foldName } from '../core/column-names.js'

/** The settings of a table, or of `tableDefaults`, that name columns and do nothing if a name is misspelt. */
export interface ColumnSettings {
  columns?: Record<string, unknown>
  explode?: string[]
}

/** The columns of a batch's records, and those of its table. */
export function namesIn({ columns, sourceColumns }: ChangeBatch, state: TableState): string[] {
  return [...columns, ...(state.columns ?? [])].map(({ name }) => name).concat(sourceColumns?.seen ?? [])
}

/** Each name that is not among `present`, as it is or as a table stores it, with the setting that has it. */
export function unmatchedNames(
  { columns = {}, explode = [] }: ColumnSettings,
  present: string[],
  forbiddenInNames?: RegExp,
): string[] {
  const folded = new Set(present.map(foldName))
  return Object.entries({ columns: Object.keys(columns), explode }).flatMap(([setting, names]) =>
    names
      .filter((name) => !folded.has(foldName(name)) && !folded.has(foldName(columnNameFor(name, [], forbiddenInNames))))
      .map((name) => `${name} (under ${setting})`),
  )
}
