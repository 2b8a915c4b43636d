import { foldName } from '../core/column-names.js'

/** The settings of a table, or of `tableDefaults`, that name columns and do nothing if a name is misspelt. */
export interface ColumnSettings {
  columns?: Record<string, unknown>
  exclude?: string[]
  explode?: string[]
}

/** Each name that is not among `present`, with the setting that has it. `stored` gives its name in a table. */
export function unmatchedNames(
  { columns = {}, exclude = [], explode = [] }: ColumnSettings,
  present: string[],
  stored = (name: string): string => name,
): string[] {
  const folded = new Set(present.map(foldName))
  return Object.entries({ columns: Object.keys(columns), exclude, explode }).flatMap(([setting, names]) =>
    names
      .filter((name) => !folded.has(foldName(name)) && !folded.has(foldName(stored(name))))
      .map((name) => `${name} (under ${setting})`),
  )
}
