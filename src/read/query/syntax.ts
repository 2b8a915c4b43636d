import { SyncError } from '../../core/errors.js'
import { quoteText, type SqlSession } from '../../core/sql.js'
import { objectsIn } from '../../duckdb/syntax-tree.js'

// The parts of DuckDB's syntax tree that we look at. It leaves out whatever is null or empty.

export interface Expression {
  class: string
  type: string
  alias?: string
  /** In bytes. */
  query_location: number
  function_name?: string
  schema?: string
  is_operator?: boolean
  children?: Expression[]
  column_names?: string[]
  value?: { type: { id: string }; is_null: boolean; value?: unknown }
  // Of a star.
  relation_name?: string
  columns?: boolean
  exclude_list?: string[]
  qualified_exclude_list?: unknown[]
  replace_list?: unknown[]
  rename_list?: unknown[]
}

export interface TableRef {
  type: string
  alias?: string
  column_name_alias?: string[]
  function?: Expression
  table_name?: string
  schema_name?: string
  subquery?: { node: QueryNode }
  query?: QueryNode
  left?: TableRef
  right?: TableRef
  join_type?: string
  ref_type?: string
  condition?: Expression
  using_columns?: string[]
}

export interface Cte {
  aliases?: string[]
  query: { node: QueryNode }
}

export interface QueryNode {
  type: string
  modifiers?: unknown[]
  cte_map?: { map?: { key: string; value: Cte }[] }
  select_list?: Expression[]
  from_table?: TableRef
  where_clause?: Expression
  group_expressions?: Expression[]
  aggregate_handling?: string
  having?: Expression
  qualify?: Expression
  sample?: unknown
  left?: QueryNode
  right?: QueryNode
}

/** Any object of the tree. */
export type SyntaxNode = Partial<Expression & Omit<TableRef & QueryNode, 'left' | 'right'>>

export interface ParsedQuery {
  /** What the tree's locations refer to. */
  sql: string
  root: QueryNode
}

const MAX_QUERY_BYTES = 2 ** 20
/** DuckDB turns these into plain spaces before it parses, which shifts the locations that it reports. */
const WIDE_SPACES = /[\u00a0\u2000-\u200f\u202f\u205f\u2060\u3000\ufeff]/g

export const DIALECT =
  "The dialect is DuckDB's, not Spark's: quote names with \" and text with ', and write unnest for explode."

export function refuse(reason: string): never {
  throw new SyncError('USAGE', reason)
}

export const sameName = (a: string | undefined, b: string | undefined): boolean => a?.toLowerCase() === b?.toLowerCase()

export const isCallOf = (expression: Expression | undefined, name: string): boolean =>
  expression?.class === 'FUNCTION' && sameName(expression.function_name, name)

export function textLiteral({ class: kind, alias, value }: Expression): string | undefined {
  if (kind !== 'CONSTANT' || alias || value!.type.id !== 'VARCHAR' || value!.is_null) return undefined
  return (value!.value as string | undefined) ?? ''
}

export const nodesOf = objectsIn<SyntaxNode>

/** The conditions that a clause joins by these conjunctions. */
export function conditionsOf(clause: Expression | undefined, ...conjunctions: string[]): Expression[] {
  if (!clause || !conjunctions.includes(clause.type)) return clause ? [clause] : []
  return clause.children!.flatMap((child) => conditionsOf(child, ...conjunctions))
}

async function serialize(session: SqlSession, sql: string): Promise<string> {
  const call = `json_serialize_sql(${quoteText(sql)}, skip_null := true, skip_empty := true)`
  return (await session.query(`SELECT ${call} AS tree`))[0]!.tree!
}

/** Replaces the wide spaces that DuckDB would: those whose replacement leaves the tree as it is. */
async function withPlainSpaces(
  session: SqlSession,
  sql: string,
  tree: string,
  from = 0,
  to = sql.length,
): Promise<string> {
  const tried = sql.slice(0, from) + sql.slice(from, to).replace(WIDE_SPACES, ' ') + sql.slice(to)
  if (tried === sql || (await serialize(session, tried)) === tree) return tried
  if (to - from === 1) return sql
  const middle = (from + to) >> 1
  return withPlainSpaces(session, await withPlainSpaces(session, sql, tree, from, middle), tree, middle, to)
}

/** Parses one query with DuckDB's own parser, and refuses anything else. */
export async function parseQuery(session: SqlSession, sql: string): Promise<ParsedQuery> {
  if (Buffer.byteLength(sql) > MAX_QUERY_BYTES) refuse('The query is longer than 1 MiB.')
  if (sql.includes('\0')) refuse('The query holds a NUL character. Remove it, or write chr(0).')
  const tree = await serialize(session, sql)
  const parsed = JSON.parse(tree) as { error_type?: string; error_message?: string; statements?: { node: QueryNode }[] }
  if (parsed.error_type === 'not implemented')
    refuse('Only a query (SELECT) can run: sources are read-only. A PIVOT counts as one only with an IN list.')
  if (parsed.error_type) refuse(`The query is not valid SQL: ${parsed.error_message}. ${DIALECT}`)
  const { statements = [] } = parsed
  if (statements.length !== 1) refuse(`Expected one query, but found ${statements.length} statements.`)
  return { sql: await withPlainSpaces(session, sql, tree), root: statements[0]!.node }
}

/** Puts text in front of function calls. The rest stays as typed, since DuckDB prints a tree back inexactly. */
export function withPrefixes({ sql }: ParsedQuery, prefixes: ReadonlyMap<Expression, string>): string {
  const bytes = Buffer.from(sql)
  const pieces: string[] = []
  let done = 0
  for (const [call, prefix] of [...prefixes].sort(([a], [b]) => a.query_location - b.query_location)) {
    const { function_name: name, query_location: at } = call
    const written = bytes.toString('utf8', at, at + name!.length + 1).replace(/^"/, '')
    if (!sameName(written.slice(0, name!.length), name)) refuse(`Write ${name}(…) as a plain function call.`)
    pieces.push(bytes.toString('utf8', done, at), ' ', prefix)
    done = at
  }
  return pieces.join('') + bytes.toString('utf8', done)
}

const GATHERS_ROWS =
  /"(modifiers|group_expressions)":\[\{|"WINDOW"|"FORCE_AGGREGATES"|"RECURSIVE_CTE_NODE"|"setop_all":false/

/** Whether a query only reads, filters and joins. A wrong answer costs time, and never a row. */
export const onlyScans = ({ root }: ParsedQuery): boolean => !GATHERS_ROWS.test(JSON.stringify(root))
