import { DRIFT, erratic, keepsOrder, ownDrift, worst } from './drift.js'
import { hasDistinctOn, isLimited, type Lineage, windowsOf } from './lineage.js'
import type { References } from './references.js'
import { type Expression, expressionsIn, type QueryNode, refuse, sameName, type TableRef } from './syntax.js'

/** A column that drifts. One with no name stands for every column of its relation. */
interface Drifting {
  qualifier?: string
  name?: string
  drift: number
}

interface Relation {
  rows: number
  columns: Drifting[]
}

const worstColumn = (columns: Drifting[]): number => worst(columns.map(({ drift }) => drift))
const unnamed = (drift: number): Drifting[] => (drift ? [{ drift }] : [])
const inAnyWay = ({ rows, columns }: Relation): number => erratic(Math.max(rows, worstColumn(columns)))

/** The expressions in a part of the tree that no other there contains. */
function outermost(part: unknown): Expression[] {
  if (!part || typeof part !== 'object') return []
  return 'class' in part ? [part as Expression] : Object.values(part).flatMap(outermost)
}

function columnDrift(names: string[], scope: Drifting[]): number {
  const isSaid = (name: string | undefined): boolean => names.some((each) => sameName(each, name))
  const drifts = scope.map(({ qualifier, name, drift }) => {
    const isOwn = names.length === 1 || sameName(qualifier, names[0])
    if (isOwn && (!name || sameName(name, names.at(-1)))) return drift
    // A whole row, or a field of a struct.
    const isInside = sameName(qualifier, names.at(-1)) || sameName(name, names[0]) || (isOwn && isSaid(name))
    return isInside || (!name && names.length > 1 && !qualifier) ? erratic(drift) : DRIFT.none
  })
  return worst(drifts)
}

function mayMergeRows(node: QueryNode): boolean {
  const isGrouped = node.group_expressions || node.aggregate_handling === 'FORCE_AGGREGATES'
  const hasPlainColumn = node.select_list!.some((item) => item.column_names ?? item.class === 'STAR')
  return Boolean(isGrouped || windowsOf(node).length || !hasPlainColumn)
}

/**
 * A cursor offers each row once, so a filter beside it must not change its mind about a row later. This follows the
 * clock and chance through the whole query; where it is unsure, it takes a value to drift.
 */
export class FilterCheck {
  readonly #root: QueryNode
  readonly #references: References
  readonly #lineage: Lineage
  readonly #known = new Map<QueryNode, Relation>()

  constructor(root: QueryNode, references: References, lineage: Lineage) {
    this.#root = root
    this.#references = references
    this.#lineage = lineage
    this.#query(root, [])
  }

  /** Refuses a query that may later keep a row that it drops now. */
  check(node: QueryNode): void {
    const { rows } = this.#query(node, [])
    if (rows === DRIFT.chance)
      refuse(
        'A random filter beside is_new would skip rows for good: the mark passes the rows that it drops. Remove it.',
      )
    if (rows === DRIFT.clock) {
      refuse(
        'A filter that waits for the clock would skip rows for good beside is_new: the mark passes the rows that it holds back. Remove it; is_new itself catches rows that commit late.',
      )
    }
  }

  #query(node: QueryNode, outer: Drifting[]): Relation {
    if (!this.#known.has(node)) {
      // A recursive CTE meets itself.
      this.#known.set(node, { rows: DRIFT.none, columns: [] })
      this.#known.set(node, node.type === 'SELECT_NODE' ? this.#select(node, outer) : this.#combined(node, outer))
    }
    return this.#known.get(node)!
  }

  #combined(node: QueryNode, outer: Drifting[]): Relation {
    const [left, right] = [this.#query(node.left!, outer), this.#query(node.right!, outer)]
    const columns = unnamed(worstColumn([...left.columns, ...right.columns]))
    const isUnion = node.setop_type?.startsWith('UNION') && !isLimited(node)
    const keepsLeft = node.setop_type === 'EXCEPT' && !isLimited(node) && !left.columns.length
    const rows = isUnion ? [left.rows, right.rows] : [keepsLeft ? left.rows : inAnyWay(left), inAnyWay(right)]
    return { rows: worst(rows), columns }
  }

  #select(node: QueryNode, outer: Drifting[]): Relation {
    const from = this.#table(node.from_table!, outer)
    const scope = [...outer, ...from.columns]
    const columns: Drifting[] = []
    for (const item of node.select_list!) {
      if (item.class === 'STAR') {
        const isRenamed = item.columns || item.rename_list || item.replace_list
        columns.push(...(isRenamed ? unnamed(this.#value(item, scope)) : from.columns))
        continue
      }
      const output = { name: item.alias ?? item.column_names?.at(-1), drift: this.#value(item, scope) }
      if (output.drift) columns.push(output)
      // In a filter, a table's column goes before an alias of the same name.
      if (output.drift && item.alias && !this.#lineage.hasColumn(node.from_table!, item.alias)) scope.push(output)
    }
    const before = Math.max(from.rows, this.#condition(node.where_clause, scope))
    if (before && mayMergeRows(node)) columns.push(...this.#computed(node, erratic(before)))
    const later = [node.having, node.qualify].map((condition) =>
      condition ? Math.max(erratic(before), this.#condition(condition, [...scope, ...columns])) : DRIFT.none,
    )
    // A cursor's own rows meet a LIMIT only in a preview.
    const picksRows = (isLimited(node) && node !== this.#root) || hasDistinctOn(node)
    const picks = picksRows ? [before, ...outermost(node.modifiers).map((each) => this.#value(each, scope))] : []
    return { rows: worst([before, ...later, erratic(worst(picks))]), columns }
  }

  #computed({ select_list: items }: QueryNode, drift: number): Drifting[] {
    const computed = items!.filter((item) => expressionsIn(item).some(({ function_name: name }) => name))
    return computed.map(({ alias }) => ({ name: alias, drift }))
  }

  #table(table: TableRef, outer: Drifting[]): Relation {
    if (table.type === 'JOIN') return this.#join(table, outer)
    const cte = this.#references.ctes.get(table)
    const node = cte?.query.node ?? table.subquery?.node
    const { rows, columns } = node ? this.#query(node, outer) : this.#otherTable(table, outer)
    const named = (table.column_name_alias ?? cte?.aliases) ? unnamed(worstColumn(columns)) : columns
    return { rows, columns: named.map((column) => ({ ...column, qualifier: table.alias ?? table.table_name })) }
  }

  /** VALUES, unnest or PIVOT. */
  #otherTable({ source, ...table }: TableRef, outer: Drifting[]): Relation {
    const drift = worst(outermost(table).map((each) => this.#value(each, outer)))
    if (table.type === 'EXPRESSION_LIST') return { rows: DRIFT.none, columns: unnamed(drift) }
    const any = Math.max(erratic(drift), source ? inAnyWay(this.#table(source, outer)) : DRIFT.none)
    return { rows: any, columns: unnamed(any) }
  }

  #join(join: TableRef, outer: Drifting[]): Relation {
    const left = this.#table(join.left!, outer)
    const right = this.#table(join.right!, [...outer, ...left.columns])
    const columns = [...left.columns, ...right.columns]
    const shared = join.ref_type === 'NATURAL' ? columns.map(({ drift }) => drift) : []
    for (const name of join.using_columns ?? []) shared.push(columnDrift([name], columns))
    const on = Math.max(erratic(worst(shared)), this.#condition(join.condition, [...outer, ...columns]))
    const any = worst([left.rows, right.rows, on])
    if (['INNER', 'SEMI'].includes(join.join_type!) && join.ref_type !== 'POSITIONAL') return { rows: any, columns }
    if (join.join_type !== 'LEFT') return { rows: erratic(any), columns }
    // The left rows all stay, but which of them have a partner may change.
    const qualifier = join.right!.alias ?? join.right!.table_name
    const optional = unnamed(erratic(Math.max(right.rows, on))).map((column) => ({ ...column, qualifier }))
    return { rows: left.rows, columns: [...columns, ...optional] }
  }

  #condition(condition: Expression | undefined, scope: Drifting[]): number {
    if (!condition || this.#references.cursors.has(condition)) return DRIFT.none
    const { type, children, left, right, child, subquery, subquery_type: test } = condition
    if (condition.class === 'CONJUNCTION') return worst(children!.map((each) => this.#condition(each, scope)))
    const value = (expression: Expression | undefined): number => (expression ? this.#value(expression, scope) : 0)
    // `x > now() - …` only ever turns false as time passes, so a row that it drops would stay dropped.
    if (type.startsWith('COMPARE_GREATER')) return Math.max(erratic(value(left)), value(right))
    if (type.startsWith('COMPARE_LESS')) return Math.max(value(left), erratic(value(right)))
    if (test !== 'EXISTS' && test !== 'ANY') return erratic(value(condition))
    const { rows, columns } = this.#query(subquery!.node, scope)
    return Math.max(rows, child ? erratic(Math.max(value(child), worstColumn(columns))) : DRIFT.none)
  }

  #value(expression: Expression, scope: Drifting[]): number {
    const { subquery, ...rest } = expression
    const operands = Object.values(rest).flatMap(outermost)
    const drifts = operands.map((operand) => this.#value(operand, scope))
    const drifting = operands.filter((_, index) => drifts[index])
    const found = [ownDrift(expression), keepsOrder(expression, drifting) ? worst(drifts) : erratic(worst(drifts))]
    if (expression.column_names) found.push(columnDrift(expression.column_names, scope))
    if (['STAR', 'POSITIONAL_REFERENCE'].includes(expression.class)) found.push(erratic(worstColumn(scope)))
    if (subquery) {
      const { rows, columns } = this.#query(subquery.node, scope)
      found.push(
        erratic(rows),
        expression.subquery_type === 'SCALAR' ? worstColumn(columns) : erratic(worstColumn(columns)),
      )
    }
    return worst(found)
  }
}
