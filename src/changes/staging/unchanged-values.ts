import { UNAVAILABLE_JSON } from '../../core/rescued.js'
import { NONE } from '../../modes/mode.js'
import { type ColumnBuffer, KEPT_MISFIT, MISFIT, UNCHANGED } from '../columns/column-buffer.js'
import type { Rows } from '../columns/rows.js'
import { DELETE } from '../ops.js'

/**
 * Fills each cell that the source left out as unchanged from the key's row before. A cell stays UNCHANGED only if the
 * table may know it. Without `previous`, rows have no earlier ones.
 */
export function keepUnchanged(
  { count, ops }: Rows,
  buffer: ColumnBuffer,
  previous: Int32Array | undefined,
  tableMayKnow: boolean,
): void {
  const { states, rescued } = buffer
  for (let row = states.indexOf(UNCHANGED); row >= 0 && row < count; row = states.indexOf(UNCHANGED, row + 1)) {
    const earlier = previous?.[row] ?? NONE
    if (earlier === NONE && tableMayKnow) continue
    const isLost = earlier === NONE || ops[earlier] === DELETE
    if (isLost || states[earlier]! >= MISFIT) {
      states[row] = KEPT_MISFIT
      rescued.set(row, isLost ? UNAVAILABLE_JSON : rescued.get(earlier)!)
    } else buffer.copy(earlier, row)
  }
}
