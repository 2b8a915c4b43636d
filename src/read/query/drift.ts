import type { Expression } from './syntax.js'

/**
 * How something may differ from one run to the next, though no table changed. Each is worse than the one before.
 * `oneWay` is a value that only rises, a condition that only turns false, or rows that only become fewer.
 */
export const DRIFT = { none: 0, oneWay: 1, clock: 2, chance: 3 }

const CHANCE = /^(random|uuid(v\d)?|gen_random_uuid|txid_current|current_\w+_id)$/i
const MOMENT = /^(now|today|ago|(get_)?current_(date|(local)?timestamp)|localtimestamp|transaction_timestamp)$/i
const TIME_OF_DAY = /^((get_)?current_(local)?time|localtime)$/i
/** Functions that never fall when their one argument that is not fixed rises. */
const KEEP_ORDER = /^(\+|date_?(add|trunc)|time_bucket|epoch(_[mun]s)?|to_timestamp|timezone|floor|ceil|round)$/i
const ORDERED_TYPES = /^(DATE|TIMESTAMP.*|BIGINT|DOUBLE)$/

/** A value that depends on a drifting one in no known way. */
export const erratic = (drift: number): number => drift && Math.max(drift, DRIFT.clock)

export const worst = (drifts: number[]): number => drifts.reduce((a, b) => Math.max(a, b), DRIFT.none)

/** Of the function that an expression calls, whatever its arguments. */
export function ownDrift({ function_name: called, children, column_names: names = [] }: Expression): number {
  // A keyword such as current_date parses as a column; a column may well be called uuid or today.
  const name = called ?? (names.length === 1 && /^(current_(date|time)|localtime)/i.test(names[0]!) ? names[0]! : '')
  if (CHANCE.test(name)) return DRIFT.chance
  if (TIME_OF_DAY.test(name) || (name === 'age' && children?.length === 1)) return DRIFT.clock
  return MOMENT.test(name) ? DRIFT.oneWay : DRIFT.none
}

/** Whether the expression rises with its operands, of which those in `drifting` may rise. */
export function keepsOrder(expression: Expression, drifting: Expression[]): boolean {
  const { function_name: name = '', children = [], cast_type: type } = expression
  if (type) return ORDERED_TYPES.test(type.id)
  if (name === '-') return children.length === 2 && !drifting.includes(children[1]!)
  const factor = children.find((child) => !drifting.includes(child))
  if (name === '*' || (name.startsWith('/') && factor === children[1])) return Number(factor?.value?.value) > 0
  return KEEP_ORDER.test(name)
}
