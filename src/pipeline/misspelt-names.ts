import { type ColumnSettings, namesIn, unmatchedNames } from '../config/column-settings.js'
import type { ChangeBatch } from '../core/batch.js'
import type { Context } from '../core/context.js'
import type { TableLoader } from './table-loader.js'

/**
 * Looks once, in the first batch that has rows, for the columns that a table's own settings name. A default may well
 * name a column that only other tables have.
 */
export function spellingCheck(
  loader: TableLoader,
  own: ColumnSettings,
  { log }: Context,
): (batch: ChangeBatch) => void {
  let isDone = false
  return (batch) => {
    if (isDone || !batch.tally.applied) return
    isDone = true
    const { name: table, state, forbiddenInNames } = loader
    const names = unmatchedNames(own, namesIn(batch, state), forbiddenInNames)
    if (names.length)
      log.warn({ table }, `The first records for ${table} have no ${names.join(' or ')}; check the spelling.`)
  }
}
