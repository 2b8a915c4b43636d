import pLimit from 'p-limit'
import type { SchemaSource } from '../../changes/schemas/schema-source.js'
import type { Connector } from '../../config/connector.js'
import { parseTableName, tableSettings } from '../../config/table-settings.js'
import { Services } from '../../connector/services.js'
import type { DeadLetter } from '../../core/batch.js'
import { foldName } from '../../core/column-names.js'
import type { Context } from '../../core/context.js'
import type { Destination } from '../../core/destination.js'
import { SyncError } from '../../core/errors.js'
import { retry } from '../../core/retry.js'
import { topicOf } from '../../core/routes.js'
import type { RecordLog } from '../../core/source.js'
import { qualifiedName, type TableSettings } from '../../core/table.js'
import { TableLoader } from '../../pipeline/table-loader.js'
import { hasAddedColumns, labelOf } from '../../shaping/shared-table.js'

/** What commands work with. */
export interface Resources {
  services: Services
  connector: Connector
  context: Context
  destination: Destination
  schemas: SchemaSource | undefined
  /** Absent unless the source is Kafka or a change log. */
  log: RecordLog | undefined
}

/** A table that a topic fills. */
export interface TopicTable extends Resources {
  log: RecordLog
  loader: TableLoader
  topic: string
  /** Read in place of the topic's records, in the order of their offsets. */
  corrections?: DeadLetter[]
}

export function loaderFor(
  resources: Pick<Resources, 'connector' | 'context' | 'destination'>,
  settings: TableSettings,
): TableLoader {
  const { connector, context, destination } = resources
  return new TableLoader(settings, { connector: connector.name, destination, slots: pLimit(1), context })
}

export function logOf({ log }: Resources): RecordLog {
  if (log) return log
  throw new SyncError('USAGE', 'This command needs a connector with a kafka or file source.')
}

export function topicTableOf(resources: Resources, topic: string): TopicTable {
  const log = logOf(resources)
  return { ...resources, log, topic, loader: loaderFor(resources, tableSettings(resources.connector, topic)) }
}

/** A topic that the connector file names counts even if it is gone, or its table would be passed over in silence. */
async function topicsOf({ connector: { source }, context, log }: Resources): Promise<string[]> {
  const found = log ? await retry(context, () => log.topics()) : []
  const listed = (source?.type === 'kafka' && source.topics) || []
  return [...found, ...listed.filter((topic) => !found.map(topicOf).includes(topic))].toSorted()
}

/** The topics that a user means by the name of their table, or one by its own name or that of its part of a table. */
async function inputsNamed(resources: Resources, name: string): Promise<string[]> {
  const { connector } = resources
  const inputs = [...new Set([...(await topicsOf(resources)), ...Object.keys(connector.tables)])]
  const routes = inputs.filter((input) => input !== name && topicOf(input) === name)
  if (routes.length) return routes
  const named =
    inputs.find((input) => input === name) ??
    inputs.find((input) => name.includes('@') && labelOf(tableSettings(connector, input)) === name)
  if (named !== undefined) return [named]
  const table = parseTableName(name)
  const nameFor = (input: string): string => qualifiedName(tableSettings(connector, input).table)
  const fills = (input: string): boolean => foldName(nameFor(input)) === foldName(qualifiedName(table))
  const matches = inputs.filter(fills)
  if (
    matches.length === 1 ||
    (matches.length && matches.every((input) => hasAddedColumns(tableSettings(connector, input))))
  )
    return matches
  // The checkpoint also knows a topic that is gone.
  const { checkpoint } = await loaderFor(resources, { ...tableSettings(connector, table.name), table }).inspect()
  if (checkpoint && fills(checkpoint.owner.input)) return [checkpoint.owner.input]
  if (matches.length)
    throw new SyncError('USAGE', `Topics ${matches.join(' and ')} would all fill ${name}. Name the topic instead.`)
  const known = inputs.length ? ` Its tables include ${inputs.slice(0, 20).map(nameFor).join(', ')}.` : ''
  throw new SyncError('USAGE', `Connector ${connector.name} has no table ${name}.${known}`)
}

/** For a command that takes one topic. */
export async function findInput(resources: Resources, name: string): Promise<string> {
  const [input, ...others] = await inputsNamed(resources, name)
  if (others.length) throw new SyncError('USAGE', `Several topics share ${name}. Name one of them, such as ${input}.`)
  return input!
}

/** With no names, all the topics. */
export async function findInputs(resources: Resources, names: string[]): Promise<string[]> {
  if (!names.length) return topicsOf(resources)
  return [...new Set((await Promise.all(names.map((name) => inputsNamed(resources, name)))).flat())]
}
