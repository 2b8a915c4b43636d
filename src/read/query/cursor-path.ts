import { quoteText, type SqlSession } from '../../core/sql.js'
import type { References } from './references.js'
import {
  conditionsOf,
  type Expression,
  type SyntaxNode,
  nodesOf,
  type QueryNode,
  sameName,
  type TableRef,
} from './syntax.js'

/** How a query with `is_new` finds what to deliver. */
export type Path =
  | { by: 'cursor'; table: TableRef; column: string; sumsUp: boolean; isLimited: boolean }
  /** `reason` follows "because the query". */
  | { by: 'difference'; reason: string }

export interface Allowances {
  /** Nothing advances, so a final LIMIT loses nothing. */
  limit: boolean
  /** The result overwrites nothing, so it may sum up the new rows. */
  summary: boolean
}

/** A column that a SELECT sees. One with no name stands for any number whose names are not known. */
interface Visible {
  qualifier?: string
  name?: string
  /** Its value depends on one row of the driving table and on nothing else: no other table, no clock, no chance. */
  isOwn: boolean
  /** The column of the driving table that it is. */
  origin?: string
}

// DuckDB's catalog does not say what its macros and keywords do.
const AGGREGATE_MACROS = /^(geomean|geometric_mean|wavg|weighted_avg|json_group_\w+)$/i
const UNSTEADY_NAMES = /^(ago|age|current_(date|(local)?time(stamp)?)|localtime(stamp)?|pg_\w+)$/i
const UNNESTING = /^(unnest|unlist|generate_subscripts|regexp_split_to_table)$/i

/** Clauses by which a result row may depend on more than one row of a table. */
const MIXING: [string, (node: SyntaxNode) => unknown][] = [
  ['a subquery in an expression', (node) => node.class === 'SUBQUERY'],
  ['a window function', (node) => node.class === 'WINDOW'],
  ['DISTINCT', ({ type }) => type === 'DISTINCT_MODIFIER'],
  ['HAVING', ({ having }) => having],
  ['a sample', ({ sample }) => sample],
  ['PIVOT or UNPIVOT', ({ type }) => type === 'PIVOT'],
  ['UNION, EXCEPT or INTERSECT', ({ type }) => type === 'SET_OPERATION_NODE' || type === 'RECURSIVE_CTE_NODE'],
]

class NotByCursor extends Error {}

function needsDifference(reason: string): never {
  throw new NotByCursor(reason)
}

function candidates([first, second]: string[], scope: Visible[]): Visible[] {
  const table = second === undefined ? [] : scope.filter(({ qualifier }) => sameName(qualifier, first))
  if (table.length) return table.filter(({ name }) => name === undefined || sameName(name, second))
  return scope.filter(({ name }) => sameName(name, first))
}

function originOf({ column_names: names = [] }: Expression, scope: Visible[]): string | undefined {
  const [found, another] = names.length ? candidates(names, scope).filter(({ name }) => name) : []
  return !another && sameName(found?.name, names.at(-1)) ? found?.origin : undefined
}

/** A subquery's columns as its FROM shows them. Of two with one name the first keeps it, so names end at an unknown one. */
function named(columns: Visible[], qualifier: string | undefined, aliases: string[] = []): Visible[] {
  const unknown = columns.findIndex(({ name }) => name === undefined)
  return columns.map((column, index) =>
    unknown < 0 || index < unknown
      ? { ...column, qualifier, name: aliases[index] ?? column.name }
      : { qualifier, isOwn: column.isOwn },
  )
}

/** Follows the first table of each FROM down to the driving table, and proves that no row depends on another. */
class Proof {
  table: TableRef | undefined
  column: string | undefined
  readonly #references: References
  readonly #unsteady: Set<string>
  readonly #columnsOf: (table: TableRef) => Promise<string[]>

  constructor(references: References, unsteady: Set<string>, columnsOf: (table: TableRef) => Promise<string[]>) {
    this.#references = references
    this.#unsteady = unsteady
    this.#columnsOf = columnsOf
  }

  async select({ from_table: from, select_list: items, where_clause: where }: QueryNode): Promise<Visible[]> {
    const scope = await this.#from(from!)
    const outputs: Visible[] = []
    for (const item of items!) {
      const isOwn = this.#isOwn(item, scope, outputs)
      if (!isOwn && nodesOf(item).some(({ function_name: name = '' }) => UNNESTING.test(name)))
        needsDifference("unnests a list that is not the row's own")
      outputs.push(...this.#outputs(item, scope, isOwn))
    }
    for (const condition of conditionsOf(where, 'CONJUNCTION_AND')) {
      if (this.#references.cursors.has(condition)) this.column = originOf(condition.children![1]!, scope)
      else if (!this.#isOwn(condition, scope, outputs))
        needsDifference('has a filter that depends on another table, the clock or chance')
    }
    return outputs
  }

  #outputs(item: Expression, scope: Visible[], isOwn: boolean): Visible[] {
    if (item.class !== 'STAR')
      return [{ name: item.alias ?? item.column_names?.at(-1), isOwn, origin: originOf(item, scope) }]
    const { relation_name: relation, exclude_list: excluded = [] } = item
    const chosen = scope.filter(({ qualifier }) => !relation || sameName(qualifier, relation))
    if (!chosen.length || item.columns || item.rename_list || item.replace_list || item.qualified_exclude_list)
      return [{ isOwn }]
    return chosen.filter(({ name }) => !excluded.some((each) => sameName(each, name)))
  }

  /** A name that is not found in `scope` may be anything there, or one of the SELECT's own `aliases`. */
  #isOwn(expression: unknown, scope: Visible[], aliases: Visible[] = []): boolean {
    return nodesOf(expression).every(({ class: kind, function_name: called, column_names: names, schema = 'main' }) => {
      const found = names ? candidates(names, scope) : []
      if (found.length) return found.every(({ isOwn }) => isOwn)
      const name = called ?? names?.[0] ?? ''
      if (this.#unsteady.has(name.toLowerCase()) || UNSTEADY_NAMES.test(name)) return false
      // In `note.upper()` the column is the function's schema.
      const readsRow = names || kind === 'STAR' || kind === 'POSITIONAL_REFERENCE' || schema !== 'main'
      return !readsRow || [...scope, ...aliases].every(({ isOwn }) => isOwn)
    })
  }

  async #from(table: TableRef): Promise<Visible[]> {
    if (table.type === 'JOIN') return this.#join(await this.#from(table.left!), table)
    const { tables, ctes } = this.#references
    const qualifier = table.alias ?? table.table_name
    if (tables.has(table)) {
      this.table = table
      const columns = (await this.#columnsOf(table)).map((name) => ({ name, origin: name, isOwn: true }))
      return named(columns, qualifier, table.column_name_alias)
    }
    const cte = ctes.get(table)
    if ([...ctes.values()].filter((each) => each === cte).length > 1) needsDifference(`uses ${table.table_name} twice`)
    const node = (cte?.query ?? table.subquery)?.node ?? needsDifference('does not start its FROM with a table')
    return named(named(await this.select(node), qualifier, cte?.aliases), qualifier, table.column_name_alias)
  }

  #join(left: Visible[], join: TableRef): Visible[] {
    if (join.join_type === 'LEFT') {
      const qualifiers = nodesOf(join.right).map(({ alias, table_name: name }) => alias ?? name)
      return [...left, ...[...new Set(qualifiers)].map((qualifier) => ({ qualifier, isOwn: false }))]
    }
    const isInner = join.join_type === 'INNER' && ['CROSS', 'REGULAR'].includes(join.ref_type!) && !join.using_columns
    const scope = isInner ? this.#unnested(left, join.right!) : undefined
    return scope && this.#isOwn(join.condition, scope)
      ? scope
      : needsDifference('has a join that is no LEFT JOIN lookup')
  }

  /** Rows that a function makes of the row's own values. In `a, b JOIN c`, the right of the comma is a join. */
  #unnested(scope: Visible[], table: TableRef): Visible[] | undefined {
    if (table.type === 'JOIN') {
      const left = this.#unnested(scope, table.left!)
      return left && this.#join(left, table)
    }
    if (!table.function || this.#references.tables.has(table) || !this.#isOwn(table.function, scope)) return undefined
    const names = [...(table.column_name_alias ?? []), undefined]
    return [...scope, ...names.map((name) => ({ qualifier: table.alias, name, isOwn: true }))]
  }
}

/** Of the functions that the query calls, the aggregates and those that may give another value in another run. */
async function lookUp(
  session: SqlSession,
  nodes: SyntaxNode[],
): Promise<Record<'aggregates' | 'unsteady', Set<string>>> {
  const names = nodes
    .flatMap(({ function_name: name, is_operator: isOperator }) => (name && !isOperator ? name.toLowerCase() : []))
    .filter((name) => name !== 'is_new' && name !== 'ext_onelake')
  const found = !names.length
    ? []
    : await session.query(`SELECT function_name AS name, function_type AS type FROM duckdb_functions()
      WHERE (type = 'aggregate' OR stability <> 'CONSISTENT') AND name IN (${names.map(quoteText).join(', ')})`)
  const ofType = (wanted: string): string[] => found.filter(({ type }) => type === wanted).map(({ name }) => name!)
  return {
    aggregates: new Set([...ofType('aggregate'), ...names.filter((name) => AGGREGATE_MACROS.test(name))]),
    unsteady: new Set(ofType('scalar')),
  }
}

/** Only what is proved right goes by cursor. Any query is right by difference, which is slower. */
export async function choosePath(
  session: SqlSession,
  root: QueryNode,
  references: References,
  allowed: Allowances,
  columnsOf: (table: TableRef) => Promise<string[]>,
): Promise<Path> {
  try {
    if (references.cursors.size > 1) needsDifference('has more than one is_new')
    const nodes = nodesOf(root)
    for (const [clause, isIt] of MIXING) if (nodes.some(isIt)) needsDifference(`has ${clause}`)
    const last = new Set(nodesOf([root.select_list, root.modifiers]))
    const limits = nodes.filter(({ type }) => type === 'LIMIT_MODIFIER' || type === 'LIMIT_PERCENT_MODIFIER')
    if (limits.some((limit) => !(allowed.limit && last.has(limit)))) needsDifference('has LIMIT or OFFSET')

    const { aggregates, unsteady } = await lookUp(session, nodes)
    const calls = nodes.filter(({ function_name: name = '' }) => aggregates.has(name.toLowerCase()))
    const groups = nodes.filter((node) => node.group_expressions || node.aggregate_handling === 'FORCE_AGGREGATES')
    const sumsUp = allowed.summary && calls.some((call) => last.has(call))
    if ([...calls, ...groups].some((node) => !(sumsUp && (node === root || last.has(node)))))
      needsDifference('groups or aggregates rows')

    const proof = new Proof(references, unsteady, columnsOf)
    await proof.select(root)
    const column = proof.column ?? needsDifference('does not have is_new as an AND condition on its first table')
    return { by: 'cursor', table: proof.table!, column, sumsUp, isLimited: limits.length > 0 }
  } catch (error) {
    if (error instanceof NotByCursor) return { by: 'difference', reason: error.message }
    throw error
  }
}
