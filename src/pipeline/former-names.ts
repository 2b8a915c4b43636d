import { hasPositions, type TableState } from '../core/checkpoint.js'
import { foldName } from '../core/column-names.js'
import type { Destination } from '../core/destination.js'
import { SyncError } from '../core/errors.js'
import { onceItWorks } from '../core/once.js'
import { OWN_SCHEMA, qualifiedName, type TableName, type TableSettings } from '../core/table.js'
import { partsOf } from '../shaping/shared-table.js'

export interface StoredTable extends TableState {
  table: TableName
}

/** Only a new connector file renames a table, so one look serves all the tables that start together. */
const looks = new WeakMap<Destination, () => Promise<StoredTable[]>>()

/** For when another process may have renamed a table. */
export const forgetStoredTables = (destination: Destination): boolean => looks.delete(destination)

function storedTables(destination: Destination, settings: TableSettings): Promise<StoredTable[]> {
  async function look(): Promise<StoredTable[]> {
    const tables = await destination.loadedTables()
    const states = tables.length
      ? await destination.inspectTables(tables.map((table) => ({ ...settings, table, addColumns: {} })))
      : []
    return tables.map((table, index) => ({ table, ...states[index] }))
  }
  if (!looks.has(destination)) looks.set(destination, onceItWorks(look))
  return looks.get(destination)!()
}

/** The table that this connector has been loading from the same input, under another name. */
export async function formerTable(
  destination: Destination,
  connector: string,
  settings: TableSettings,
): Promise<StoredTable | undefined> {
  if (settings.table.schema === OWN_SCHEMA) return undefined
  const name = foldName(qualifiedName(settings.table))
  const found = (await storedTables(destination, settings)).find(({ table, checkpoint }) => {
    const isOwn = partsOf(checkpoint).some(
      ({ checkpoint: { owner } }) => owner.connector === connector && owner.input === settings.input,
    )
    return isOwn && foldName(qualifiedName(table)) !== name
  })
  // It may have been dropped since the look.
  const state = found && (await destination.table({ ...settings, table: found.table }).inspect())
  return state?.columns && state.checkpoint && { table: found!.table, ...state }
}

/** Throws where loading would start a second table, with only what the source still holds. */
export async function checkNotRenamed(
  destination: Destination,
  connector: string,
  settings: TableSettings,
  { checkpoint }: TableState,
): Promise<void> {
  if (hasPositions(checkpoint)) return
  const former = await formerTable(destination, connector, settings)
  if (!former) return
  const [was, now] = [qualifiedName(former.table), qualifiedName(settings.table)]
  throw new SyncError(
    'TABLE_RENAMED',
    `${settings.input} has been loaded into ${was}, and the connector file now names ${now}. Run onelake-sync alter FILE ${now} to rename it with its rows, or set the name back. To start afresh, drop ${was}.`,
  )
}
