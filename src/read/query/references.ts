import {
  conditionsOf,
  type Cte,
  DIALECT,
  type Expression,
  isCallOf,
  nodesOf,
  type QueryNode,
  refuse,
  type TableRef,
  textLiteral,
} from './syntax.js'

/** The arguments of `ext_onelake`. */
export interface TableAddress {
  source: string
  table: string
  schema?: string
}

/** All that a query reaches for. */
export interface References {
  /** Each call of `ext_onelake`. */
  tables: Map<TableRef, TableAddress>
  /** Each call of `is_new`, with its cursor's name. */
  cursors: Map<Expression, string>
  /** What each name after FROM stands for. */
  ctes: Map<TableRef, Cte>
}

type Scope = ReadonlyMap<string, Cte>

const USAGE = "ext_onelake('source', 'table'[, 'schema'])"
const MAX_CURSOR_NAME = 128
/** They make rows of their arguments alone. */
const HARMLESS_TABLE_FUNCTIONS = ['unnest', 'range', 'generate_series', 'repeat', 'json_each', 'json_tree']
/** Functions that show or touch the engine, its settings or its files rather than rows. */
const ENGINE_FUNCTIONS =
  /^(current_(setting|query)|get(env|variable|_block_size)|json_serialize_plan|(next|curr)val|write_log|sleep_ms|format_type|(pg|duckdb)_.*)$/i

function addressOf({ schema: qualifier, children = [] }: Expression): TableAddress {
  if (qualifier) refuse(`Write ${USAGE} with nothing before it.`)
  if (children.length < 2 || children.length > 3)
    refuse(`ext_onelake takes two or three arguments, not ${children.length}: ${USAGE}.`)
  const [source, table, schema] = children.map(
    (child, index) =>
      textLiteral(child) ?? refuse(`Argument ${index + 1} of ext_onelake must be a string literal: ${USAGE}.`),
  )
  for (const name of [table, schema])
    if (name !== undefined && /^\.{0,2}$|[/\\\p{Cc}]/u.test(name))
      refuse(`${JSON.stringify(name)} cannot name a table or a schema. Give each by itself, with no slash: ${USAGE}.`)
  return { source: source!, table: table!, schema }
}

function cursorNameOf({ schema: qualifier, children = [] }: Expression): string {
  if (qualifier || children.length !== 2) refuse("is_new takes two arguments: is_new('name', alias.column).")
  if (children[1]!.class !== 'COLUMN_REF')
    refuse('The second argument of is_new must name one column, such as a.updated_at, and not an expression.')
  const name = textLiteral(children[0]!)
  if (name && name.length <= MAX_CURSOR_NAME) return name
  return refuse(`The first argument of is_new must be a string literal of 1 to ${MAX_CURSOR_NAME} characters.`)
}

function checkExpression(expression: Expression, found: References): void {
  const { class: kind, function_name: name = '' } = expression
  if (kind === 'PARAMETER') refuse('A query takes no parameters. Write the value in its place.')
  if (ENGINE_FUNCTIONS.test(name)) refuse(`${name} is not available: a query reaches only its registered sources.`)
  if (isCallOf(expression, 'ext_onelake')) refuse(`ext_onelake is a table: write FROM ${USAGE}.`)
  if (!isCallOf(expression, 'is_new')) return
  const cursor = cursorNameOf(expression)
  if ([...found.cursors.values()].includes(cursor))
    refuse(`The cursor name ${JSON.stringify(cursor)} is used twice. Names must be unique within a query.`)
  found.cursors.set(expression, cursor)
}

function checkTable(table: TableRef, scope: Scope, found: References): void {
  const only = `A query reaches only its registered sources, through ${USAGE}.`
  if (table.type === 'SHOW_REF' && !table.query) refuse(`SHOW is not available. ${only}`)
  if (table.type === 'BASE_TABLE') {
    const cte = table.schema_name ? undefined : scope.get(table.table_name?.toLowerCase() ?? '')
    found.ctes.set(table, cte ?? refuse(`There is no table ${JSON.stringify(table.table_name)}. ${only}`))
  }
  if (table.type !== 'TABLE_FUNCTION') return
  if (isCallOf(table.function, 'ext_onelake')) found.tables.set(table, addressOf(table.function!))
  else if (!HARMLESS_TABLE_FUNCTIONS.some((name) => isCallOf(table.function, name)))
    refuse(`The table function ${table.function!.function_name} is not available. ${only} ${DIALECT}`)
}

/** Visits every object of the tree, with the CTEs that it sees. */
function visit(node: unknown, outer: Scope, found: References): void {
  if (!node || typeof node !== 'object') return
  let scope = outer
  for (const { key, value } of (node as QueryNode).cte_map?.map ?? []) {
    const withIt = new Map(scope).set(key.toLowerCase(), value)
    const { type, left, right, ...rest } = value.query.node
    // A CTE sees itself only in the recursive term; elsewhere DuckDB would take the name for a file's.
    if (type === 'RECURSIVE_CTE_NODE') {
      visit({ ...rest, left }, scope, found)
      visit(right, withIt, found)
    } else visit(value, scope, found)
    scope = withIt
  }
  if ('class' in node) checkExpression(node as Expression, found)
  else checkTable(node as TableRef, scope, found)
  for (const [key, child] of Object.entries(node))
    if (key !== 'cte_map') visit(key === 'function' ? (child as Expression).children : child, scope, found)
}

/** By difference `is_new` is always true, which means something only where it lets rows through. */
function checkPlaces(root: QueryNode, { cursors }: References): void {
  const nodes = nodesOf(root)
  if (nodes.some(({ type }) => type === 'SHOW_REF')) refuse('DESCRIBE and SUMMARIZE take a query without is_new.')
  const clauses = nodes.flatMap((node) => [node.where_clause, node.condition, node.having, node.qualify])
  const conditions = new Set(clauses.flatMap((clause) => conditionsOf(clause, 'CONJUNCTION_AND', 'CONJUNCTION_OR')))
  for (const [call, name] of cursors)
    if (!conditions.has(call))
      refuse(`is_new(${JSON.stringify(name)}, …) must be a condition of a WHERE, joined by AND or OR and not negated.`)
}

/** Finds the tables and cursors of a query, and refuses it if it reaches for anything else. */
export function referencesOf(root: QueryNode): References {
  const found: References = { tables: new Map(), cursors: new Map(), ctes: new Map() }
  visit(root, new Map(), found)
  if (found.cursors.size) checkPlaces(root, found)
  return found
}
