import type { Connector } from '../../config/connector.js'
import type { TableState } from '../../core/checkpoint.js'
import type { Destination } from '../../core/destination.js'
import type { TableSettings } from '../../core/table.js'
import { checkLoadable } from '../../pipeline/ownership.js'

/** Throws if a run would not load the table. Unlike opening it for a run, this writes nothing. */
export async function inspectTable(
  { name }: Connector,
  destination: Destination,
  settings: TableSettings,
): Promise<TableState> {
  const state = await destination.table(settings).inspect()
  await checkLoadable(destination, name, settings, state)
  return state
}
