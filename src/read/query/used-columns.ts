import type { References } from './references.js'
import { type SyntaxNode, nodesOf, type QueryNode } from './syntax.js'

/** Whether a query may need the column of this name. */
export type ColumnFilter = (name: string) => boolean

/** Passes the names that the query spells, or all if it also reaches columns in some other way. */
export function usedColumns(root: QueryNode, { tables }: References): ColumnFilter {
  const nodes = nodesOf(root)
  const names = new Set(
    nodes
      .flatMap((node) => node.column_names ?? node.using_columns ?? node.schema ?? [])
      .map((name) => name.toLowerCase()),
  )
  const wholeRows = new Set([...tables.keys()].map(({ alias = 'ext_onelake' }) => alias.toLowerCase()))
  const needsAll = (node: SyntaxNode): boolean =>
    ['STAR', 'POSITIONAL_REFERENCE', 'PIVOT'].includes(node.type!) ||
    node.ref_type === 'NATURAL' ||
    Boolean(node.column_name_alias) ||
    wholeRows.has(node.column_names?.at(-1)!.toLowerCase() ?? '')
  return nodes.some(needsAll) ? () => true : (name) => names.has(name.toLowerCase())
}
