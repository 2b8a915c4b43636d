import type { Connector } from '../config/connector.js'
import type { FeedTableOptions } from '../config/feed.js'
import { ownOptions, parseTableName, tableSettings } from '../config/table-settings.js'
import { ColumnRules } from '../core/column-rules.js'
import { SyncError } from '../core/errors.js'
import { protectsValues } from '../core/shaping.js'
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
  if (new ColumnRules(parent).ruleFor([column]).action !== 'kept')
    throw new SyncError(
      'USAGE',
      `Table ${parent.input} leaves out or hashes ${column}, so explode cannot copy its values to another table. Name only the fields to protect, such as ${column}.email.`,
    )
  const input = childInput(parent.input, column)
  const own = ownOptions({ ...connector, tablePatterns: {} }, input)
  if (own.include ?? own.exclude ?? own.hash ?? own.where)
    throw new SyncError(
      'USAGE',
      `Table ${input} has its parent's values, so put include, exclude, hash and where under ${parent.input}. A path such as ${column}.email reaches into the entries.`,
    )
  // Its rows come from the parent's once those are shaped.
  const unshaped = { include: undefined, exclude: [], hash: [], where: undefined, sharedNames: [] }
  const rename = { ...parent.rename, ...own.rename }
  const table = parseTableName(own.name ?? `${qualifiedName(parent.table)}_${column.replace(/[^\p{L}\p{N}]+/gu, '_')}`)
  const columns = new Map(Object.entries(own.columns ?? {}))
  return { column, settings: { ...parent, input, table, columns, ...unshaped, rename, adopt: own.adopt ?? false } }
}

export function feedTable(connector: Connector, input: string): FeedTable {
  const given = tableSettings(connector, input)
  const settings = { ...given, mode: relationMode(given) }
  const options = optionsOf(connector, input)
  return { settings, options, children: (options.explode ?? []).map((column) => childOf(connector, settings, column)) }
}

/** What arrives is kept as it came, so a table that protects values must say where. */
export function checkKeepIn({ source }: Connector, settings: TableSettings): void {
  if (!protectsValues(settings) || (source?.type === 'feed' && source.keepIn)) return
  throw new SyncError(
    'USAGE',
    `Table ${settings.input} leaves out or hashes values, but a feed keeps its files as they came, by default beside the tables. Set the source's keepIn to a place that only those who may see the originals can read.`,
  )
}

/** The tables that the connector file names, less the child tables. */
export function listedInputs(connector: Connector): string[] {
  const inputs = Object.keys(connector.tables)
  const children = inputs.flatMap(
    (input) => optionsOf(connector, input).explode?.map((column) => childInput(input, column)) ?? [],
  )
  return inputs.filter((input) => !children.includes(input))
}
