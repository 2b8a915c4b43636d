import { SyncError } from '../../core/errors.js'
import type { SqlSession } from '../../core/sql.js'
import { PART_COLUMN } from '../tables/external-table.js'
import { both, column, equal, exactTree, joined, relationOf, select, subquery } from './exact-tree.js'
import { type Expression, expressionsIn, isCallOf, type QueryNode, refuse, sameName, type TableRef } from './syntax.js'

/** SQL about the rows of a cursor that may wait for a partner. */
export interface Candidates {
  /** A row's fingerprint, and whether it is one of them. */
  print: string
  condition: string
  /** A table of their fingerprints. */
  offered: string
}

/** The `ext_onelake` call that a cursor follows, in the query as it runs. */
interface Followed extends Candidates {
  /** The schema of its macro. */
  schema: string
  /** Its own, or one to give it. */
  alias: string
  /** Whether the query reads no other table. */
  isOnlyTable: boolean
}

/** The tree does not say what a name refers to, so these are tried in turn until DuckDB accepts one. */
interface Guess {
  /** A WHERE uses an alias of its SELECT. */
  usesAliases: boolean
  /** The subquery of an IN uses the row around it. */
  isCorrelated: boolean
}

const GUESSES = [false, true].flatMap((isCorrelated) =>
  [false, true].map((usesAliases) => ({ usesAliases, isCorrelated })),
)
const PRINT = `${PART_COLUMN}_arrived`

/** A relation that holds the followed rows, now with `PRINT`; or one that is built on their keys; or neither. */
type Traced<T> = T | 'keys' | undefined
type Scope = ReadonlyMap<string, Traced<{ name: string }>>

function refuseLateJoin(): never {
  return refuse(
    'A join after is_new has chosen the keys would skip rows for good: those whose partner commits later. Join in the same SELECT as the IN or EXISTS, or use a LEFT JOIN.',
  )
}

const subqueriesOf = ({ where_clause: where, from_table: from }: QueryNode): Expression[] =>
  expressionsIn([where, from]).filter((expression) => expression.subquery)

const unnests = (item: Expression): boolean =>
  expressionsIn(item).some((each) => isCallOf(each, 'unnest') || isCallOf(each, 'unlist'))

/** The values on the left of an IN. */
const keysOf = ({ child }: Expression): Expression[] =>
  isCallOf(child, 'row') ? child!.children! : child ? [child] : []

/** Whether it reads `k IN (SELECT k FROM a table)`. Within one table, each new row is then its own partner. */
function matchesItself(test: Expression, from: TableRef): boolean {
  const { select_list: items = [], from_table: inner } = test.subquery!.node
  const isPlain = (table: TableRef | undefined): boolean => Boolean(table?.function && !table.column_name_alias?.length)
  const keys = keysOf(test).map(({ column_names: names }) => names?.at(-1))
  const isSame = (key: string | undefined, index: number): boolean =>
    Boolean(key) && sameName(key, items[index]?.column_names?.at(-1))
  return isPlain(from) && isPlain(inner) && keys.length > 0 && keys.every(isSame)
}

/** Copies the path from the followed table to the result, carrying each row's fingerprint along it. */
class Carrier {
  /** Queries whose `PRINT` columns together tell which rows arrive. */
  probes: QueryNode[] = []
  /** Whether a row's arrival may depend on another row. */
  needsPartner = false
  /** Whether the rows have taken on values from other rows, which a later filter may test. */
  #isJoined = false
  readonly #root: QueryNode
  readonly #followed: Followed
  readonly #parsed: Expression[]
  readonly #guess: Guess

  /** `parsed` are the trees of the fingerprint, the condition, a star and a null. */
  constructor(root: QueryNode, followed: Followed, parsed: Expression[], guess: Guess) {
    this.#root = root
    this.#followed = followed
    this.#parsed = parsed
    this.#guess = guess
    const traced = this.#query(root, new Map())
    if (typeof traced === 'object') this.probes.push(traced)
  }

  #query(node: QueryNode, outer: Scope): Traced<QueryNode> {
    const earlier = this.probes.splice(0)
    const scope = new Map(outer)
    const map = node.cte_map!.map!.flatMap((entry) => {
      const traced = this.#query(entry.value.query.node, scope)
      const name = `${entry.key}${PRINT}`
      scope.set(entry.key.toLowerCase(), typeof traced === 'object' ? { name } : traced)
      return typeof traced === 'object'
        ? [entry, { key: name, value: { ...entry.value, query: { node: traced } } }]
        : entry
    })
    const traced = node.type === 'SELECT_NODE' ? this.#select(node, scope) : this.#setOperation(node, scope)
    const inScope = (inner: QueryNode): QueryNode => ({
      ...select([this.#parsed[2]!], subquery(inner)),
      cte_map: { map },
    })
    this.probes = [...earlier, ...this.probes.map(inScope)]
    return typeof traced === 'object' ? inScope(traced) : traced
  }

  #setOperation(node: QueryNode, scope: Scope): Traced<QueryNode> {
    if (node.type !== 'SET_OPERATION_NODE') return undefined
    const [left, right] = [this.#query(node.left!, scope), this.#query(node.right!, scope)]
    if (node.setop_type === 'INTERSECT' && (left ?? right))
      refuse('INTERSECT with is_new would skip rows for good: those whose match commits later. Write it as a join.')
    if (node.setop_type === 'EXCEPT') return left
    if (typeof left !== 'object' && typeof right !== 'object') return left ?? right
    const side = (traced: Traced<QueryNode>, written: QueryNode): QueryNode =>
      typeof traced === 'object' ? traced : select(this.#parsed.slice(2), subquery(written))
    return {
      ...node,
      cte_map: { map: [] },
      modifiers: [],
      left: side(left, node.left!),
      right: side(right, node.right!),
    }
  }

  #select(node: QueryNode, scope: Scope): Traced<QueryNode> {
    const from = this.#table(node.from_table!, scope)
    if (!from) return subqueriesOf(node).filter((test) => this.#keyTest(node, test, scope)).length ? 'keys' : undefined
    const hasSubquery = subqueriesOf(node).length > 0
    if (from === 'keys') return hasSubquery ? this.#afterKeys() : from
    this.#isJoined ||= expressionsIn(node.select_list).some((item) => item.subquery)
    const isFiltered = Boolean(node.where_clause) && !isCallOf(node.where_clause, 'is_new')
    // A partner's list may be missing or empty, which drops the row as a filter would.
    const unnested = this.#isJoined ? node.select_list!.filter(unnests) : []
    this.needsPartner ||= hasSubquery || (this.#isJoined && isFiltered) || unnested.length > 0
    const [print, condition] = this.#parsed
    const rows = { ...node, from_table: from.table }
    if (from.isOrigin) rows.where_clause = both(condition!, node.where_clause)
    const carried = from.isOrigin ? print! : column(PRINT)
    // Only the outermost SELECT may aggregate.
    if (node === this.#root) return this.#rowsOf(rows, [...unnested, carried])
    const seesPrint = ({ class: kind, relation_name: relation, expr }: Expression): boolean =>
      kind === 'STAR' && !expr && !from.isOrigin && (!relation || sameName(relation, from.alias))
    const items = node.select_list!.map((item) =>
      seesPrint(item) ? { ...item, exclude_list: [...item.exclude_list!, PRINT] } : item,
    )
    return select([...items, carried], rows.from_table, rows.where_clause)
  }

  #table(table: TableRef, scope: Scope): Traced<{ table: TableRef; alias?: string; isOrigin?: boolean }> {
    if (table.type === 'JOIN') return this.#join(table, scope)
    if (table.function?.schema === this.#followed.schema)
      return { table: { ...table, alias: this.#followed.alias }, isOrigin: true }
    const alias = table.alias || table.table_name
    const traced = table.subquery
      ? this.#query(table.subquery.node, scope)
      : scope.get(table.table_name?.toLowerCase() ?? '')
    if (typeof traced !== 'object') return traced
    const change = 'name' in traced ? { table_name: traced.name } : { subquery: { node: traced } }
    return { table: { ...table, ...change, alias }, alias }
  }

  #join(join: TableRef, scope: Scope): Traced<{ table: TableRef }> {
    const left = this.#table(join.left!, scope)
    const traced = left ?? this.#table(join.right!, scope)
    if (!traced) return undefined
    const side = left ? 'left' : 'right'
    const other = left ? join.right! : join.left!
    const keepsRows = ['FULL', 'ANTI', side.toUpperCase()].includes(join.join_type!)
    const isUnnest = isCallOf(other.function, 'unnest')
    if (traced === 'keys') return keepsRows || isUnnest ? traced : this.#afterKeys()
    // A list needs no partner, unless it came from one.
    this.needsPartner ||= !keepsRows && (!isUnnest || this.#isJoined)
    this.#isJoined = true
    const table = { ...join, [side]: traced.table }
    if (left || join.join_type !== 'SEMI') return { ...traced, table }
    const [print, condition] = traced.isOrigin ? this.#parsed : [column(PRINT)]
    this.probes.push(select([print!], { ...table, join_type: 'INNER' }, condition))
    return 'keys'
  }

  /** If the IN or EXISTS looks at the followed rows, a row arrives when the SELECT has a row for its key. */
  #keyTest(node: QueryNode, test: Expression, scope: Scope): boolean {
    const traced = this.#query(test.subquery!.node, scope)
    if (typeof traced !== 'object') return Boolean(traced && this.#afterKeys())
    this.needsPartner ||= !this.#followed.isOnlyTable || !matchesItself(test, node.from_table!)
    const values = keysOf(test)
    const names = values.map((_, index) => `${PRINT}_${index}`)
    const offered = subquery(traced, PRINT, names)
    if (values.length && !this.#guess.isCorrelated) {
      const keys = values.map((value, index) => ({ ...value, alias: names[index] }))
      const join = joined('SEMI', offered, subquery(this.#rowsOf(node, keys)), names)
      this.probes.push(select([column(PRINT)], join))
    } else {
      const join = joined('INNER', node.from_table!, subquery(select([...names, PRINT].map(column), offered)))
      // The IN alone would also pass a row that only shares its correlation with one that matches.
      const where = values.reduce(
        (rest, value, index) => both(equal(value, column(names[index]!)), rest),
        node.where_clause,
      )
      this.probes.push(this.#rowsOf({ ...node, from_table: join, where_clause: where }, [column(PRINT)]))
    }
    return true
  }

  #afterKeys(): 'keys' {
    return this.#followed.isOnlyTable ? 'keys' : refuseLateJoin()
  }

  /** The items, for each row that passes the SELECT's FROM and WHERE. */
  #rowsOf({ select_list: own, from_table: from, where_clause: where }: QueryNode, items: Expression[]): QueryNode {
    const isUsed = ({ alias }: Expression): boolean =>
      expressionsIn(where).some(({ column_names: names }) => sameName(names?.[0], alias))
    return select([...(this.#guess.usesAliases ? own!.filter(isUsed) : []), ...items], from!, where)
  }
}

/**
 * A query for the fingerprints of the offered rows that do not reach the result of `sql`, as `print`. Undefined if
 * that never depends on a partner.
 */
export async function droppedRows(session: SqlSession, sql: string, followed: Followed): Promise<string | undefined> {
  const root = await exactTree(session, sql)
  const items = `SELECT ${followed.print} AS ${PRINT}, ${followed.condition}, *, NULL AS ${PRINT}`
  const parsed = (await exactTree(session, items)).select_list!
  const offered = await exactTree(session, `SELECT ${PRINT} AS print FROM ${followed.offered} AS offered(${PRINT})`)
  for (const guess of GUESSES) {
    const { probes, needsPartner } = new Carrier(root, followed, parsed, guess)
    if (!needsPartner) return undefined
    const from = probes.reduce(
      (left, probe) => joined('ANTI', left, subquery(select([column(PRINT)], subquery(probe))), [PRINT]),
      offered.from_table!,
    )
    // What a tree gives is held in memory, so it should be the few rows that are dropped, not the many that arrive.
    const query = `FROM ${relationOf({ ...offered, from_table: from })}`
    try {
      await session.run(`DESCRIBE ${query}`)
      return query
    } catch (error) {
      if (!(error instanceof SyncError && error.code === 'USAGE')) throw error
    }
  }
  // A mistake in the query itself is the likelier cause.
  await session.run(`DESCRIBE FROM ${relationOf(root)}`)
  return refuse(
    'is_new cannot tell which rows of this query still lack a partner, and would skip them for good. Put it in the WHERE of the SELECT that has the join.',
  )
}
