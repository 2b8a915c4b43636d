import { quoteText, type SqlSession } from '../../core/sql.js'
import type { Expression, QueryNode, TableRef } from './syntax.js'

// Syntax trees that DuckDB can run, since it prints them back inexactly. Unlike `parseQuery`'s, they leave nothing out.

/** A string, or else a number that JavaScript would round or spell otherwise. */
const STRING_OR_FRAGILE_NUMBER = /"(?:[^"\\]+|\\.)*"|(-?\d+[.eE][\d.eE+-]+|-?\d{16,})/g

export async function exactTree(session: SqlSession, sql: string): Promise<QueryNode> {
  const [found] = await session.query(`SELECT json_serialize_sql(${quoteText(sql)}) AS tree`)
  const json = found!.tree!.replace(STRING_OR_FRAGILE_NUMBER, (text, digits) =>
    digits ? `{"digits":"${text}"}` : text,
  )
  return (JSON.parse(json) as { statements: { node: QueryNode }[] }).statements[0]!.node
}

/** What stands after FROM to run the tree. */
export function relationOf(node: QueryNode): string {
  const json = JSON.stringify({ error: false, statements: [{ node }] }).replace(/\{"digits":"([^"]+)"\}/g, '$1')
  return `json_execute_serialized_sql(${quoteText(json)})`
}

export const column = (name: string): Expression =>
  ({ class: 'COLUMN_REF', type: 'COLUMN_REF', column_names: [name] }) as Expression

export const both = (a: Expression, b: Expression | undefined): Expression =>
  b ? ({ class: 'CONJUNCTION', type: 'CONJUNCTION_AND', children: [a, b] } as Expression) : a

export const equal = (left: Expression, right: Expression): Expression =>
  ({ class: 'COMPARISON', type: 'COMPARE_EQUAL', left, right }) as Expression

export const subquery = (node: QueryNode, alias?: string, names?: string[]): TableRef => ({
  type: 'SUBQUERY',
  subquery: { node },
  alias,
  column_name_alias: names,
})

/** With no `using`, a cross join, whose right side may refer to its left. */
export const joined = (type: string, left: TableRef, right: TableRef, using?: string[]): TableRef => ({
  type: 'JOIN',
  join_type: type,
  ref_type: using ? 'REGULAR' : 'CROSS',
  left,
  right,
  using_columns: using,
})

export const select = (items: Expression[], from: TableRef, where?: Expression): QueryNode => ({
  type: 'SELECT_NODE',
  cte_map: { map: [] },
  select_list: items,
  from_table: from,
  where_clause: where,
  aggregate_handling: 'STANDARD_HANDLING',
})
