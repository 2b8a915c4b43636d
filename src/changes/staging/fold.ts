import { CONTROL } from '../../core/batch.js'
import { OWN } from '../../core/column-names.js'
import type { Column } from '../../core/column-types.js'
import type { Mode } from '../../core/table.js'
import type { ColumnBuffer } from '../columns/column-buffer.js'
import type { Rows } from '../columns/rows.js'
import { DELETE } from '../ops.js'
import { type KeyChains, NONE } from './key-groups.js'

/** Adds one of our columns to the rows, empty. */
type AddColumn = (column: Column) => ColumnBuffer

/** Fills in a mode's own columns, and says which rows are staged. */
type Fold = (rows: Rows, chains: KeyChains, add: AddColumn, stage: (row: number) => void) => void

const lastOfEachKey: Fold = ({ count, ops }, { next }, add, stage) => {
  const removed = add(CONTROL.removed)
  for (let row = 0; row < count; row++) {
    if (next[row] !== NONE) continue
    removed.setInteger(row, ops[row] === DELETE ? 1 : 0)
    stage(row)
  }
}

/** A deleted row keeps its last values, and takes the place in the log of the first delete after them. */
const lastValuesOfEachKey: Fold = ({ count, ops, offsets, partitions }, { previous, next }, add, stage) => {
  const [removed, deleted] = [add(CONTROL.removed), add(OWN.deleted)]
  for (let last = 0; last < count; last++) {
    if (next[last] !== NONE) continue
    let [row, place] = [last, last]
    while (ops[row] === DELETE && previous[row] !== NONE) [row, place] = [previous[row]!, row]
    if (ops[row] === DELETE) place = row
    offsets[row] = offsets[place]!
    partitions[row] = partitions[place]!
    removed.setInteger(row, ops[row] === DELETE ? 1 : 0)
    deleted.setInteger(row, ops[last] === DELETE ? 1 : 0)
    stage(row)
  }
}

/** Each write is a version that the key's next change ends. A delete counts only where there is a version to end. */
const everyVersion: Fold = ({ count, ops, timesMicros }, { previous }, add, stage) => {
  const [removed, keyId, first] = [add(CONTROL.removed), add(CONTROL.keyId), add(CONTROL.first)]
  const [validFrom, validTo] = [add(OWN.validFrom), add(OWN.validTo)]
  /** The time that the key has reached. Whether its first row ends a version in the table, only the merge knows. */
  const reached = new Float64Array(count)
  for (let row = 0; row < count; row++) {
    const earlier = previous[row]!
    const isDelete = ops[row] === DELETE
    const endsVersion = earlier !== NONE && ops[earlier] !== DELETE
    const floor = earlier === NONE ? -Infinity : reached[earlier]!
    const time = Math.max(timesMicros[row]!, floor)
    reached[row] = isDelete && !endsVersion ? floor : time
    keyId.setInteger(row, earlier === NONE ? row : keyId.words[earlier]!)
    if (endsVersion) validTo.setInteger(earlier, time)
    if (isDelete && earlier !== NONE) continue
    validFrom.setInteger(row, time)
    removed.setInteger(row, isDelete ? 1 : 0)
    first.setInteger(row, earlier === NONE ? 1 : 0)
    stage(row)
  }
}

export const KEYED_FOLDS: Record<Exclude<Mode, 'append'>, Fold> = {
  upsert: lastOfEachKey,
  'soft-delete': lastValuesOfEachKey,
  history: everyVersion,
}
