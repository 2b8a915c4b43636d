import { type Expression, expressionsIn, refuse } from './syntax.js'

const CHANCE = /^(random|uuid(v\d)?|gen_random_uuid)$/i
const CLOCK = /^(now|today|ago|(get_)?current_(date|(local)?time(stamp)?)|localtime(stamp)?|transaction_timestamp)$/i

function mentions(part: unknown, names: RegExp): boolean {
  // A keyword such as current_date parses as a column; a column may well be called uuid or today.
  const nameOf = ({ function_name: name, column_names: [keyword = '', more] = [] }: Expression): string =>
    name ?? (!more && /^(current_|localtime)/i.test(keyword) ? keyword : '')
  return expressionsIn(part).some((expression) => names.test(nameOf(expression)))
}

/** `x > now() - …` only ever turns false as time passes, so a row that it drops would stay dropped. */
function onlyExpires({ type, left, right }: Expression): boolean {
  const fixed = type.startsWith('COMPARE_GREATER') ? left : type.startsWith('COMPARE_LESS') ? right : undefined
  return fixed !== undefined && !mentions(fixed, CLOCK)
}

/** A cursor offers each row once, so a filter beside it must not change its mind about a row later. */
export function checkSteady(condition: Expression | undefined): void {
  if (condition?.class === 'CONJUNCTION') return condition.children!.forEach(checkSteady)
  if (mentions(condition, CHANCE))
    refuse('A random filter beside is_new would skip rows for good: the mark passes the rows that it drops. Remove it.')
  if (mentions(condition, CLOCK) && !onlyExpires(condition!)) {
    refuse(
      'A filter that waits for the clock would skip rows for good beside is_new: the mark passes the rows that it holds back. Remove it; is_new itself catches rows that commit late.',
    )
  }
}
