import type { Checkpoint } from '../../core/checkpoint.js'
import { retry } from '../../core/retry.js'
import type { Watermark } from '../../core/watermark.js'
import { qualifiedName, type TableSettings } from '../../core/table.js'
import { loaderFor, type Resources } from './topic-table.js'

export function watermarkOf({ input, table }: TableSettings, { loadedAtMicros, ledger }: Checkpoint): Watermark {
  return { name: qualifiedName(table), input, loadedAtMicros, completeThroughMicros: ledger?.completeThroughMicros }
}

/** Brings `onelake_sync.tables` up to date after a command. With `isGone`, the input has left the table. */
export async function updateWatermark(
  resources: Resources,
  settings: TableSettings,
  { isGone = false } = {},
): Promise<void> {
  const { context, destination } = resources
  const { checkpoint } = await loaderFor(resources, settings).inspect()
  if (!checkpoint) return
  const watermark = watermarkOf(settings, checkpoint)
  const gone = { ...watermark, loadedAtMicros: watermark.loadedAtMicros + 1, isGone }
  await retry(context, () => destination.writeWatermarks([isGone ? gone : watermark]))
}
