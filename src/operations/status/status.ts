import type { FeedSourceSettings } from '../../config/feed.js'
import { syncTables } from '../../config/sync-tables.js'
import { tableSettings } from '../../config/table-settings.js'
import type { Destination } from '../../core/destination.js'
import { messageOf } from '../../core/errors.js'
import { topicOf } from '../../core/routes.js'
import { retry } from '../../core/retry.js'
import type { RecordLog } from '../../core/source.js'
import { mapSideBySide, withResources } from '../shared/resources.js'
import type { Resources } from '../shared/topic-table.js'
import { type Input, type TableStatus, tableStatus } from './table-status.js'
import { TopicInput } from './topic-input.js'
import { readDeadLetters } from '../../pipeline/dead-letters.js'
import { topicChoice } from '../../sources/kafka/topic-choice.js'
import type { Services } from '../../connector/services.js'

interface ConnectorStatus {
  connector: string
  tables: TableStatus[]
  /** What could not be looked at, beyond single tables. */
  problems: string[]
}

async function topicInputs({ connector, schemas }: Resources, log: RecordLog, problems: string[]): Promise<Input[]> {
  const { source } = connector
  const choice = source?.type === 'kafka' ? topicChoice(source, Object.keys(connector.tables)) : undefined
  const required = choice?.required ?? []
  let topics: Set<string>
  try {
    const found = await log.topics()
    topics = new Set([...required.filter((topic) => !found.map(topicOf).includes(topic)), ...found])
  } catch (error) {
    // Their last loads and stops are still worth seeing.
    if (!required.length) problems.push(`The source could not be read. ${messageOf(error)}`)
    return required.map((topic) => ({
      settings: tableSettings(connector, topic),
      backlog: () => Promise.reject(error),
    }))
  }
  const inputs = await mapSideBySide([...topics], async (topic) => {
    const input = new TopicInput(tableSettings(connector, topic), connector.name, log, schemas)
    // In doubt, as when the registry is down, it is shown.
    const isTable = !choice || choice.isNamed(topic) || (await input.holdsChanges().catch(() => true))
    return isTable ? [input] : []
  })
  return inputs.flat()
}

async function feedInputs({ services, context, destination }: Resources, feed: FeedSourceSettings): Promise<Input[]> {
  const { feedTables } = await import('../shared/feed-tables.js')
  const tables = await retry(context, () => feedTables(services, feed, destination.lake))
  return tables.map(({ settings, pending }) => ({
    settings,
    backlog: async (state) => ({ periods: await pending?.(state) }),
  }))
}

async function countDeadLetters({ connector, destination: { lake } }: Resources): Promise<Map<string, number>> {
  const counts = new Map<string, number>()
  for await (const { table } of readDeadLetters(lake, connector.name)) counts.set(table, (counts.get(table) ?? 0) + 1)
  return counts
}

async function statusOf(resources: Resources): Promise<ConnectorStatus> {
  const { connector, context, destination, log } = resources
  const { name, source } = connector
  const problems: string[] = []
  const counting = retry(context, () => countDeadLetters(resources)).catch(
    (error: unknown) => void problems.push(`Dead letters could not be read. ${messageOf(error)}`),
  )
  const inputs = [
    ...(log ? await topicInputs(resources, log, problems) : []),
    ...(source?.type === 'feed' ? await feedInputs(resources, source) : []),
    ...syncTables(connector).map((settings) => ({ settings })),
  ]
  // If this fails, each table is looked at alone, which tells whose fault it is.
  const states = await destination.inspectTables(inputs.map(({ settings }) => settings)).catch(() => [])
  const tables = await mapSideBySide(inputs, (input, index) => tableStatus(resources, input, states[index]))
  const deadLetters = await counting
  if (deadLetters) for (const status of tables) status.deadLetters = deadLetters.get(status.table) ?? 0
  return { connector: name, tables: tables.sort((a, b) => a.table.localeCompare(b.table, 'en')), problems }
}

/** Looks at every table from outside, so it needs no running connector and disturbs none. */
export const connectorStatus = (services: Services, destination?: Destination): Promise<ConnectorStatus> =>
  withResources(services, statusOf, destination)
