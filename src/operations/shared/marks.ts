import type { Checkpoint } from '../../core/checkpoint.js'
import { retry } from '../../core/retry.js'
import type { TableMark } from '../../core/table-marks.js'
import { qualifiedName, type TableSettings } from '../../core/table.js'
import { loaderFor, type Resources } from './topic-table.js'

export function tableMarkOf({ input, table }: TableSettings, { loadedAtMicros, ledger }: Checkpoint): TableMark {
  return { name: qualifiedName(table), input, loadedAtMicros, completeThroughMicros: ledger?.completeThroughMicros }
}

/** Brings `onelake_sync.tables` up to date after a command. With `isGone`, the input has left the table. */
export async function markTable(resources: Resources, settings: TableSettings, { isGone = false } = {}): Promise<void> {
  const { context, destination } = resources
  const { checkpoint } = await loaderFor(resources, settings).inspect()
  if (!checkpoint) return
  const mark = tableMarkOf(settings, checkpoint)
  const gone = { ...mark, loadedAtMicros: mark.loadedAtMicros + 1, isGone }
  await retry(context, () => destination.markTables([isGone ? gone : mark]))
}
