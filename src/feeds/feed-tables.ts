import type { Connector } from '../config/connector.js'
import type { FeedTableOptions } from '../config/feed.js'
import { ownOptions, parseTableName, tableSettings } from '../config/table-settings.js'
import { SyncError } from '../core/errors.js'
import { qualifiedName, type TableSettings } from '../core/table.js'
import { relationMode } from '../pipeline/relation-batch.js'

/** What the connector file says about one of a feed's tables. */
export interface FeedTable {
  settings: TableSettings
  options: FeedTableOptions
  children: { column: string; settings: TableSettings }[]
}

const optionsOf = (connector: Connector, input: string): FeedTableOptions => ({
  ...connector.tableDefaults,
  ...ownOptions(connector, input),
})

/** The key under `tables` by which a child table can be given a name, or a type for `entry_value`. */
const childInput = (input: string, column: string): string => `${input}/${column}`

function childOf(connector: Connector, parent: TableSettings, column: string): FeedTable['children'][number] {
  if (!parent.key)
    throw new SyncError(
      'USAGE',
      `Table ${parent.input} has explode, so it needs a key by which its child rows point to it.`,
    )
  const input = childInput(parent.input, column)
  const own = ownOptions(connector, input)
  const table = parseTableName(own.name ?? `${qualifiedName(parent.table)}_${column.replace(/[^\p{L}\p{N}]+/gu, '_')}`)
  const columns = new Map(Object.entries(own.columns ?? {}))
  return { column, settings: { ...parent, input, table, columns, exclude: [], adopt: own.adopt ?? false } }
}

export function feedTable(connector: Connector, input: string): FeedTable {
  const given = tableSettings(connector, input)
  const settings = { ...given, mode: relationMode(given) }
  const options = optionsOf(connector, input)
  return { settings, options, children: (options.explode ?? []).map((column) => childOf(connector, settings, column)) }
}

/** The tables that the connector file names, less the child tables. */
export function listedInputs(connector: Connector): string[] {
  const inputs = Object.keys(connector.tables)
  const children = inputs.flatMap(
    (input) => optionsOf(connector, input).explode?.map((column) => childInput(input, column)) ?? [],
  )
  return inputs.filter((input) => !children.includes(input))
}
