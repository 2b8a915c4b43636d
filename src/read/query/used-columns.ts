import type { References } from './references.js'
import { type Part, partsOf, type QueryNode } from './syntax.js'

/** Whether a query may need the column of this name. */
export type ColumnFilter = (name: string) => boolean

/** Passes the names that the query spells, or all if it also reaches columns in some other way. */
export function usedColumns(root: QueryNode, { tables }: References): ColumnFilter {
  const parts = partsOf(root)
  const names = new Set(
    parts
      .flatMap((part) => part.column_names ?? part.using_columns ?? part.schema ?? [])
      .map((name) => name.toLowerCase()),
  )
  const wholeRows = new Set([...tables.keys()].map(({ alias = 'ext_onelake' }) => alias.toLowerCase()))
  const needsAll = (part: Part): boolean =>
    ['STAR', 'POSITIONAL_REFERENCE', 'PIVOT'].includes(part.type!) ||
    part.ref_type === 'NATURAL' ||
    Boolean(part.column_name_alias) ||
    wholeRows.has(part.column_names?.at(-1)!.toLowerCase() ?? '')
  return parts.some(needsAll) ? () => true : (name) => names.has(name.toLowerCase())
}
