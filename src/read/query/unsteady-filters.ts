import { type Expression, expressionsIn, type QueryNode, refuse, type TableRef } from './syntax.js'

type Detector = (part: unknown) => boolean

const CHANCE = /^(random|uuid(v\d)?|gen_random_uuid)$/i
const CLOCK = /^(now|today|ago|(get_)?current_(date|(local)?time(stamp)?)|localtime(stamp)?|transaction_timestamp)$/i

function functionOf({ function_name: name, children, column_names: [keyword = '', more] = [] }: Expression): string {
  if (name === 'age' && children?.length === 1) return 'today'
  // A keyword such as current_date parses as a column; a column may well be called uuid or today.
  return name ?? (!more && /^(current_|localtime)/i.test(keyword) ? keyword : '')
}

/** Tells whether a value comes from one of the functions: directly, from a subquery, or by one of the aliases. */
function detector(functions: RegExp, aliased: Expression[]): Detector {
  const names = new Set<string | undefined>()
  const mentions: Detector = (part) =>
    expressionsIn(part).some(
      (each) =>
        functions.test(functionOf(each)) ||
        names.has(each.column_names?.at(-1)!.toLowerCase()) ||
        mentions(each.subquery?.node.select_list),
    )
  for (let known = -1; known < names.size;) {
    known = names.size
    for (const each of aliased) if (mentions(each)) names.add(each.alias!.toLowerCase())
  }
  return mentions
}

const conditionsOf = (table?: TableRef): (Expression | undefined)[] =>
  table?.type === 'JOIN' ? [table.condition, ...conditionsOf(table.left), ...conditionsOf(table.right)] : []

/** A cursor offers each row once, so a filter beside it must not change its mind about a row later. */
export class FilterCheck {
  readonly #isRandom: Detector
  readonly #readsClock: Detector

  /** `aliased` are the query's expressions that a filter may refer to by name. */
  constructor(aliased: Expression[]) {
    this.#isRandom = detector(CHANCE, aliased)
    this.#readsClock = detector(CLOCK, aliased)
  }

  /** Refuses a SELECT whose WHERE or ON is unsteady. */
  check({ where_clause: where, from_table: from }: QueryNode): void {
    for (const condition of [where, ...conditionsOf(from)]) this.#checkCondition(condition)
  }

  #checkCondition(condition: Expression | undefined): void {
    if (condition?.class === 'CONJUNCTION') return condition.children!.forEach((child) => this.#checkCondition(child))
    if (this.#isRandom(condition))
      refuse(
        'A random filter beside is_new would skip rows for good: the mark passes the rows that it drops. Remove it.',
      )
    if (this.#readsClock(condition) && !this.#onlyExpires(condition!)) {
      refuse(
        'A filter that waits for the clock would skip rows for good beside is_new: the mark passes the rows that it holds back. Remove it; is_new itself catches rows that commit late.',
      )
    }
  }

  /** `x > now() - …` only ever turns false as time passes, so a row that it drops would stay dropped. */
  #onlyExpires({ type, left, right }: Expression): boolean {
    const fixed = type.startsWith('COMPARE_GREATER') ? left : type.startsWith('COMPARE_LESS') ? right : undefined
    return fixed !== undefined && !this.#readsClock(fixed)
  }
}
