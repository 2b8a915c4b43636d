import type { Connector } from '../../config/connector.js'
import type { Destination, TableState } from '../../core/destination.js'
import type { TableSettings } from '../../core/table.js'
import { checkOwnership } from '../../pipeline/fence.js'
import { checkShaping } from '../../shaping/applied-shaping.js'
import { checkNotRenamed } from '../../pipeline/former-names.js'

/** Throws if a run would not load the table. Unlike opening it for a run, this writes nothing. */
export async function inspectTable(
  { name }: Connector,
  destination: Destination,
  settings: TableSettings,
): Promise<TableState> {
  const state = await destination.table(settings).inspect()
  checkOwnership(state, settings, name)
  await checkNotRenamed(destination, name, settings, state)
  await checkShaping(state, settings)
  return state
}
