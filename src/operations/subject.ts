import pLimit from 'p-limit'
import type { SchemaSource } from '../changes/schemas/schema-source.js'
import type { Connector } from '../config/connector.js'
import { parseTableName, tableSettings } from '../config/table-settings.js'
import { foldName } from '../core/column-names.js'
import type { Context } from '../core/context.js'
import type { Destination } from '../core/destination.js'
import { SyncError } from '../core/errors.js'
import { retry } from '../core/retry.js'
import type { RecordLog } from '../core/source.js'
import { qualifiedName, type TableSettings } from '../core/table.js'
import { TableLoader } from '../pipeline/table-loader.js'

/** What the recovery commands work with. */
export interface Site {
  connector: Connector
  context: Context
  destination: Destination
  schemas: SchemaSource | undefined
  /** Absent unless the source is Kafka or a change log. */
  log: RecordLog | undefined
}

/** A table that a topic fills. */
export interface Subject extends Site {
  log: RecordLog
  loader: TableLoader
  topic: string
}

export function loaderFor(
  site: Pick<Site, 'connector' | 'context' | 'destination'>,
  settings: TableSettings,
): TableLoader {
  const { connector, context, destination } = site
  return new TableLoader(settings, { connector: connector.name, destination, slots: pLimit(1), context })
}

export function subjectOf(site: Site, topic: string): Subject {
  if (!site.log) throw new SyncError('USAGE', 'This command needs a connector with a kafka or file source.')
  return { ...site, log: site.log, topic, loader: loaderFor(site, tableSettings(site.connector, topic)) }
}

/** A topic that the connector file names counts even if it is gone, or its table would be passed over in silence. */
async function topicsOf({ connector: { source }, context, log }: Site): Promise<string[]> {
  const found = log ? await retry(context, () => log.topics()) : []
  return [...new Set([...found, ...((source?.type === 'kafka' && source.topics) || [])])].toSorted()
}

/** The topic that a user means by the name of its table, or by its own. */
export async function findInput(site: Site, name: string): Promise<string> {
  const { connector } = site
  const inputs = [...new Set([...(await topicsOf(site)), ...Object.keys(connector.tables)])]
  if (inputs.includes(name)) return name
  const table = parseTableName(name)
  const nameFor = (input: string): string => qualifiedName(tableSettings(connector, input).table)
  const fills = (input: string): boolean => foldName(nameFor(input)) === foldName(qualifiedName(table))
  const matches = inputs.filter(fills)
  if (matches.length === 1) return matches[0]!
  // The checkpoint also knows a topic that is gone.
  const { checkpoint } = await loaderFor(site, { ...tableSettings(connector, table.name), table }).inspect()
  if (checkpoint && fills(checkpoint.owner.input)) return checkpoint.owner.input
  if (matches.length)
    throw new SyncError('USAGE', `Topics ${matches.join(' and ')} would all fill ${name}. Name the topic instead.`)
  const known = inputs.length ? ` Its tables include ${inputs.slice(0, 20).map(nameFor).join(', ')}.` : ''
  throw new SyncError('USAGE', `Connector ${connector.name} has no table ${name}.${known}`)
}

/** With no names, all the topics. */
export async function findInputs(site: Site, names: string[]): Promise<string[]> {
  if (!names.length) return topicsOf(site)
  return [...new Set(await Promise.all(names.map((name) => findInput(site, name))))]
}
