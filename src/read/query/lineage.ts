import type { References } from './references.js'
import { type Expression, expressionsIn, type QueryNode, sameName, type TableRef } from './syntax.js'

/** The column of an `ext_onelake` call that a name in the query stands for. */
export interface Origin {
  table: TableRef
  column: string
  /** The SELECTs that it comes up through, if the call is not in the FROM at hand. */
  through: QueryNode[]
  /** Whether leaving rows out of the table does no more than leave their rows out of the result. */
  isFilterable: boolean
}

interface Output {
  qualifier?: string
  name: string | undefined
  origin?: Origin
}

/** Which sides of a join give their rows to the result one by one, whatever else is on that side. */
export function independentSides({ join_type: type, ref_type: kind }: TableRef): { left: boolean; right: boolean } {
  if (kind === 'POSITIONAL') return { left: false, right: false }
  return {
    left: ['INNER', 'LEFT', 'SEMI', 'ANTI'].includes(type!),
    right: ['INNER', 'RIGHT'].includes(type!) && kind !== 'ASOF',
  }
}

export const isLimited = ({ modifiers = [] }: QueryNode): boolean =>
  modifiers.some(({ type }) => type.startsWith('LIMIT'))

export const hasDistinctOn = ({ modifiers = [] }: QueryNode): boolean =>
  modifiers.some((modifier) => modifier.distinct_on_targets)

export const windowsOf = ({ select_list, qualify }: QueryNode): Expression[] =>
  expressionsIn([select_list, qualify]).filter((expression) => expression.class === 'WINDOW')

function mixesRows(node: QueryNode): boolean {
  const isGrouped = node.group_expressions || node.aggregate_handling === 'FORCE_AGGREGATES'
  return Boolean(isGrouped || isLimited(node) || hasDistinctOn(node) || windowsOf(node).length)
}

const changed = (outputs: Output[], change: (origin: Origin) => Partial<Origin>): Output[] =>
  outputs.map(({ origin, ...output }) => ({ ...output, origin: origin && { ...origin, ...change(origin) } }))

function matches(outputs: Output[], { class: kind, column_names: names = [] }: Expression): Output[] {
  if (kind !== 'COLUMN_REF' || names.length > 2) return []
  return outputs.filter(
    ({ qualifier, name }) => sameName(name, names.at(-1)) && (names.length === 1 || sameName(qualifier, names[0])),
  )
}

/** Follows column names back to tables, through joins, subqueries and CTEs. What it is unsure of has no origin. */
export class Lineage {
  readonly #references: References
  readonly #columnsOf: (table: TableRef) => string[]
  readonly #known = new Map<QueryNode, Output[]>()

  constructor(references: References, columnsOf: (table: TableRef) => string[]) {
    this.#references = references
    this.#columnsOf = columnsOf
  }

  /** Undefined unless `expression` names exactly one column in `from`. */
  originOf(expression: Expression, from: TableRef): Origin | undefined {
    const [found, another] = matches(this.#ofTable(from), expression)
    return another ? undefined : found?.origin
  }

  hasColumn(from: TableRef, column: string): boolean {
    return this.#ofTable(from).some(({ name }) => sameName(name, column))
  }

  #ofTable(table: TableRef): Output[] {
    if (table.type === 'JOIN') {
      const sides = independentSides(table)
      const side = (name: 'left' | 'right'): Output[] =>
        changed(this.#ofTable(table[name]!), ({ isFilterable }) => ({ isFilterable: isFilterable && sides[name] }))
      return ['SEMI', 'ANTI'].includes(table.join_type!) ? side('left') : [...side('left'), ...side('right')]
    }
    const qualifier = table.alias ?? table.table_name
    if (this.#references.tables.has(table)) {
      return this.#columnsOf(table).map((column, index) => ({
        qualifier,
        name: table.column_name_alias?.[index] ?? column,
        origin: { table, column, through: [], isFilterable: true },
      }))
    }
    const cte = this.#references.ctes.get(table)
    const node = cte?.query.node ?? table.subquery?.node
    // Names given by position cannot be followed, since columns of unknown origin are not counted here.
    if (!node || table.column_name_alias || cte?.aliases) return []
    const isShared = [...this.#references.ctes.values()].filter((each) => each === cte).length > 1
    return changed(this.#ofQuery(node), ({ isFilterable, through }) => ({
      through: [...through, node],
      isFilterable: isFilterable && !isShared && !mixesRows(node),
    })).map((output) => ({ ...output, qualifier }))
  }

  #ofQuery(node: QueryNode): Output[] {
    if (node.type !== 'SELECT_NODE') return []
    if (!this.#known.has(node)) {
      const inputs = this.#ofTable(node.from_table!)
      const outputs = node.select_list!.flatMap((item) => this.#ofItem(item, inputs))
      // Of two columns with one name, the first keeps it.
      const isFirst = (output: Output): boolean => outputs.find(({ name }) => sameName(name, output.name)) === output
      this.#known.set(node, outputs.filter(isFirst))
    }
    return this.#known.get(node)!
  }

  #ofItem(item: Expression, inputs: Output[]): Output[] {
    if (item.class !== 'STAR') {
      const [found, another] = matches(inputs, item)
      return [{ name: item.alias ?? item.column_names?.at(-1), origin: another ? undefined : found?.origin }]
    }
    const { relation_name: relation, exclude_list: excluded = [], replace_list: replaced = [] } = item
    const isObscure = item.columns || item.rename_list || item.qualified_exclude_list
    return inputs
      .filter(({ qualifier }) => !relation || sameName(qualifier, relation))
      .filter(({ name }) => !excluded.some((each) => sameName(each, name)))
      .map(({ name, origin }) => ({
        name,
        origin: isObscure || replaced.some(({ key }) => sameName(key, name)) ? undefined : origin,
      }))
  }
}
