import { quoteText, type SqlSession } from '../../core/sql.js'
import { hasDistinctOn, independentSides, isLimited, type Lineage, windowsOf } from './lineage.js'
import type { References } from './references.js'
import { type Expression, expressionsIn, type QueryNode, refuse, type TableRef } from './syntax.js'
import { FilterCheck } from './unsteady-filters.js'

export interface CursorCall {
  name: string
  call: Expression
  table: TableRef
  column: string
  /** True: the table gives only its new rows. False: it gives all, and the call tests each, as under an OR. */
  narrowsTable: boolean
}

export interface Allowances {
  /** Nothing advances, so a final LIMIT loses nothing. */
  limit: boolean
  /** The result overwrites nothing, so it may sum up the new rows. */
  summary: boolean
}

/** How a relation depends on a cursor: it holds only the new rows, or all rows of the keys that new rows have. */
type Flow = 'rows' | 'keys' | undefined

const AGGREGATE_MACROS = /^(geomean|geometric_mean|wavg|weighted_avg|json_group_\w+)$/i
const BY_KEY = 'To work on all rows of each changed key, write WHERE key IN (SELECT key FROM … WHERE is_new(…)).'

function refuseSkipping(what: string, remedy: string): never {
  return refuse(`${what} with is_new would skip rows for good: the mark passes rows that it drops. ${remedy}`)
}

/** Of parts that must all hold for a row, at most one may depend on a cursor. */
function single(flows: Flow[]): Flow {
  const [flow, another] = flows.filter(Boolean)
  if (!another) return flow
  return refuse(
    'Two is_new that must both hold would skip rows for good: a row where only one side changed. Join them with OR, in one WHERE.',
  )
}

const either = (flows: Flow[]): Flow => (flows.includes('rows') ? 'rows' : flows.find(Boolean))

/** Follows each cursor's rows up to the result, and refuses whatever on the way would lose some of them. */
class Tracer {
  readonly calls = new Map<Expression, CursorCall>()
  /** Functions that are applied to new rows alone, and so must not be aggregates. */
  readonly functions = new Set<string>()
  /** What stands after each FROM on the way. */
  readonly tables = new Set<TableRef>()
  readonly #root: QueryNode
  readonly #references: References
  readonly #lineage: Lineage
  readonly #allowed: Allowances
  readonly #filters: FilterCheck
  readonly #flows = new Map<QueryNode, Flow>()

  constructor(root: QueryNode, references: References, lineage: Lineage, allowed: Allowances) {
    this.#root = root
    this.#references = references
    this.#lineage = lineage
    this.#allowed = allowed
    this.#filters = new FilterCheck(root, references, lineage)
  }

  query(node: QueryNode): Flow {
    if (this.#flows.has(node)) return this.#flows.get(node)
    const flow = node.type === 'SELECT_NODE' ? this.#select(node) : this.#setOperation(node)
    if (flow && isLimited(node) && !(node === this.#root && this.#allowed.limit))
      refuseSkipping('LIMIT or OFFSET', 'Remove it, or look at a few rows with --preview.')
    if (flow && !node.setop_type?.startsWith('UNION')) this.#filters.check(node)
    this.#flows.set(node, flow)
    return flow
  }

  #setOperation({ type, setop_type: operation, left, right }: QueryNode): Flow {
    if (type !== 'SET_OPERATION_NODE') return undefined
    const flows = [this.query(left!), this.query(right!)]
    if (operation === 'EXCEPT' && flows[1]) refuseSkipping('EXCEPT', 'Use is_new on its left side only.')
    return operation!.startsWith('UNION') ? either(flows) : single(flows)
  }

  #select(node: QueryNode): Flow {
    const from = node.from_table!
    const flow = single([this.#table(from), this.#condition(node.where_clause, from, true)])
    if (!flow) return undefined
    const windows = windowsOf(node)
    if (flow === 'keys') {
      if (windows.some(({ partitions }) => !partitions)) refuseSkipping('A window with no PARTITION BY', 'Add the key.')
      return flow
    }
    if (node.qualify) refuseSkipping('QUALIFY', BY_KEY)
    if (node.having) refuseSkipping('HAVING', BY_KEY)
    if (hasDistinctOn(node)) refuseSkipping('DISTINCT ON', BY_KEY)
    if (windows.length) refuse(`A window function with is_new would see only the rows of one run. ${BY_KEY}`)
    if (node !== this.#root || !this.#allowed.summary) {
      for (const { function_name: name, is_operator: isOperator } of expressionsIn(node.select_list))
        if (name && !isOperator) this.functions.add(name.toLowerCase())
    }
    return flow
  }

  #table(table: TableRef): Flow {
    this.tables.add(table)
    const node = this.#references.ctes.get(table)?.query.node ?? table.subquery?.node
    if (node) return this.query(node)
    if (table.type !== 'JOIN') return undefined
    const [left, right] = [this.#table(table.left!), this.#table(table.right!)]
    const sides = independentSides(table)
    const isSemi = table.join_type === 'SEMI'
    if ((left && !sides.left) || (right && !sides.right && !isSemi)) {
      refuse(
        'is_new on the optional side of a join would make its older rows look missing. Join the whole table, and put is_new in the WHERE after the join.',
      )
    }
    const on = sides.left && sides.right ? this.#condition(table.condition, table, true) : undefined
    return single([left, right && isSemi ? 'keys' : right, on])
  }

  /** `isRequired`: no row passes unless this part of the condition holds. */
  #condition(condition: Expression | undefined, from: TableRef, isRequired: boolean): Flow {
    if (!condition) return undefined
    const { type, children = [], subquery, subquery_type: test, comparison_type: comparison } = condition
    if (type === 'CONJUNCTION_AND') return single(children.map((child) => this.#condition(child, from, isRequired)))
    if (type === 'CONJUNCTION_OR') return either(children.map((child) => this.#condition(child, from, false)))
    if (test === 'EXISTS' || (test === 'ANY' && comparison === 'COMPARE_EQUAL'))
      return this.query(subquery!.node) && 'keys'
    const name = this.#references.cursors.get(condition)
    if (name === undefined) return undefined
    this.calls.set(condition, this.#resolve(name, condition, from, isRequired))
    return 'rows'
  }

  #resolve(name: string, call: Expression, from: TableRef, isRequired: boolean): CursorCall {
    const origin = this.#lineage.originOf(call.children![1]!, from)
    if (!origin) {
      refuse(
        `The second argument of is_new(${quoteText(name)}, …) must name one column of an ext_onelake table in the same FROM, such as a.updated_at: not a table's alias, and not an expression.`,
      )
    }
    const { table, column, through, isFilterable } = origin
    const narrowsTable = isRequired && isFilterable
    if (!narrowsTable && through.length)
      refuse(
        `is_new(${quoteText(name)}, …) cannot see single rows of its table from here. Move it to the SELECT that has the ext_onelake.`,
      )
    if (!narrowsTable && from.type === 'JOIN' && !table.alias)
      refuse(`Give the table of is_new(${quoteText(name)}, …) an alias.`)
    return { name, call, table, column, narrowsTable }
  }
}

async function findAggregate(session: SqlSession, names: string[]): Promise<string | undefined> {
  if (!names.length) return undefined
  const [found] = await session.query(`SELECT function_name FROM duckdb_functions()
    WHERE function_type = 'aggregate' AND function_name IN (${names.map(quoteText).join(', ')})`)
  return found?.function_name ?? names.find((name) => AGGREGATE_MACROS.test(name))
}

/** Ties each `is_new` to its table, or refuses a query whose runs together would not deliver every row. */
export async function cursorCalls(
  session: SqlSession,
  root: QueryNode,
  references: References,
  lineage: Lineage,
  allowed: Allowances,
): Promise<CursorCall[]> {
  if (!references.cursors.size) return []
  if (references.isSampled) refuseSkipping('A sample', 'Remove it.')
  const tracer = new Tracer(root, references, lineage, allowed)
  tracer.query(root)
  for (const [call, name] of references.cursors) {
    if (tracer.calls.has(call)) continue
    refuse(
      `is_new(${quoteText(name)}, …) would skip rows for good where it stands. It must be a condition of a WHERE, joined by AND or OR and not negated, whose rows reach the result.`,
    )
  }
  for (const [table, { query }] of references.ctes) {
    if (tracer.tables.has(table) || !tracer.query(query.node)) continue
    refuse(
      `${table.table_name} holds only the rows of one run, so a subquery on it would pass a part off as the whole. ${BY_KEY}`,
    )
  }
  const aggregate = await findAggregate(session, [...tracer.functions])
  if (aggregate) {
    refuse(
      `The aggregate ${aggregate.replace('_star', '')} with is_new would see only the rows of one run, and pass a part off as the whole. ${BY_KEY}`,
    )
  }
  return [...tracer.calls.values()]
}
