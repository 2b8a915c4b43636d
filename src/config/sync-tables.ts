import type { TableSettings } from '../core/table.js'
import type { Connector } from './connector.js'
import { tableSettings } from './table-settings.js'

/** The settings of the table that a sync fills, if it fills one. `tableDefaults` are for the source's tables. */
export function syncTable(connector: Connector, sync: string): TableSettings | undefined {
  const { destination } = connector.syncs[sync]!
  if (destination.type !== 'table') return undefined
  const { type: _, name = sync, ...options } = destination
  // No topic or feed table has a colon in its name.
  const input = `sync:${sync}`
  const tables = { [input]: { ...options, name, mode: 'upsert' as const } }
  return tableSettings({ ...connector, tableDefaults: {}, tablePatterns: {}, tables }, input)
}

export function syncTables(connector: Connector): TableSettings[] {
  return Object.keys(connector.syncs).flatMap((sync) => syncTable(connector, sync) ?? [])
}
