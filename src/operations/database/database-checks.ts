import { TableLayout } from '../../changes/columns/table-layout.js'
import type { DatabaseSettings } from '../../config/database.js'
import type { Services } from '../../connector/services.js'
import type { Check, Warning } from '../../core/checks.js'
import type { Destination } from '../../core/destination.js'
import { SyncError } from '../../core/errors.js'
import { counted } from '../../core/wording.js'
import { withDatabase } from '../../database/connect.js'
import {
  type DebeziumConnector,
  debeziumConnectors,
  sendsUnsignedExactly,
  settingHazards,
} from '../../database/debezium-settings.js'
import type { Hazard, SourceTable } from '../../database/source-database.js'
import { firstBatch } from '../dry-run/topics.js'
import { mapSideBySide, withResources } from '../shared/resources.js'
import { findInputs, type Resources, topicTableOf } from '../shared/topic-table.js'
import { fromDatabase, type TopicOrigin, originOf, sourceTableOf } from './origins.js'

const SAMPLE_RECORDS = 100

/** One hazard a line, after the first. */
function verdictOn(hazards: Hazard[], found: string): string | Warning {
  const lines = [
    ...new Set(
      hazards
        .toSorted((a, b) => Number(a.isWarning ?? 0) - Number(b.isWarning ?? 0))
        .map(({ cause, cure }) => `${cause} ${cure}`),
    ),
  ]
  if (hazards.some(({ isWarning }) => !isWarning)) throw new SyncError('FAILED', lines.join('\n'))
  return hazards.length ? { warning: lines.join('\n') } : found
}

/** Those of a source table's hazards that concern the table as the connector file and the records make it. */
async function hazardsFor(
  { target }: TopicOrigin,
  table: SourceTable,
  connectors: DebeziumConnector[],
): Promise<Hazard[]> {
  const { loader } = target
  const { settings } = loader
  const needsTypes = table.hazards.some(({ isUnsigned }) => isUnsigned) && !connectors.length
  const first = needsTypes ? await firstBatch(target, { ...settings, maxRecords: SAMPLE_RECORDS }) : undefined
  const layout = new TableLayout({
    settings,
    state: { columns: first?.batch?.columns ?? first?.state.columns },
    forbiddenInNames: loader.forbiddenInNames,
  })
  const isExact = (column: string): boolean =>
    connectors.length
      ? connectors.every(sendsUnsignedExactly)
      : (layout.get(layout.nameFor(column))?.type.kind ?? 'bigint') !== 'bigint'
  const key = (settings.mode !== 'append' && settings.key) || []
  return table.hazards.filter(({ column, isUnsigned, unlessKeyIn }) => {
    if (unlessKeyIn)
      return !key.every((name) =>
        unlessKeyIn.some((sent) => layout.nameFor(sent).toLowerCase() === layout.nameFor(name).toLowerCase()),
      )
    return !column || !(layout.isExcluded(column) || (isUnsigned && isExact(column)))
  })
}

/** Looks for what the events cannot show: in the database's catalog, and in Debezium's settings. */
export function databaseChecks(
  services: Services,
  destination: Destination,
  settings: DatabaseSettings,
  needs: Check[],
): Check[] {
  const { context, readSecret } = services
  let origins: TopicOrigin[] = []
  let connectors: DebeziumConnector[] = []

  async function checkCatalog(resources: Resources): Promise<string | Warning> {
    const url = await readSecret(settings.url)
    const all = await mapSideBySide(await findInputs(resources, []), (topic) =>
      originOf(topicTableOf(resources, topic)),
    )
    return withDatabase(url, context, async (database) => {
      const server = await database.server()
      const hazards = [...server.hazards]
      origins = fromDatabase(all, server, settings)
      for (const origin of origins) {
        const table = await sourceTableOf(origin, database, server, settings).catch((error: unknown) => {
          if (!(error instanceof SyncError)) throw error
          hazards.push({ cause: error.message, cure: '' })
        })
        const ofOrigin = connectors.filter(({ prefix }) => prefix === origin.prefix)
        if (table) hazards.push(...(await hazardsFor(origin, table, ofOrigin)))
      }
      if (!origins.length)
        hazards.push({
          cause: 'No topic comes from this database yet.',
          cure: 'Check again once Debezium has started.',
          isWarning: true,
        })
      const found = `nothing in the catalog of ${counted(origins.length, 'table')} would spoil their events`
      return verdictOn(hazards, `${server.product}: ${found}`)
    })
  }

  async function listConnectors(): Promise<string> {
    const { url, username, password } = settings.connect!
    connectors = await debeziumConnectors(
      { url, username, password: password && (await readSecret(password)) },
      context,
    )
    return `runs ${connectors.length} of Debezium's source connectors`
  }

  async function checkSettings(): Promise<string | Warning> {
    const prefixes = new Set([settings.topicPrefix, ...origins.map(({ prefix }) => prefix)].filter(Boolean))
    const ours = connectors.filter(({ prefix }) => !prefixes.size || prefixes.has(prefix))
    if (!ours.length) {
      const wanted = prefixes.size ? ` with topic.prefix ${[...prefixes].join(' or ')}` : ''
      throw new SyncError('FAILED', `Kafka Connect has no Debezium connector${wanted}. Check database.connect.url.`)
    }
    const placeholders = origins.map(({ target }) => target.loader.settings.placeholder)
    const hazards = ours.flatMap((each) =>
      settingHazards(each, placeholders).map((hazard) => ({ ...hazard, cause: `${each.name}: ${hazard.cause}` })),
    )
    return verdictOn(hazards, `the settings of ${ours.map(({ name }) => name).join(', ')} lose nothing`)
  }

  const catalog = { name: 'Source database', run: () => withResources(services, checkCatalog, destination), needs }
  if (!settings.connect) return [catalog]
  const connect = { name: 'Kafka Connect', run: listConnectors }
  return [connect, catalog, { name: "Debezium's settings", run: checkSettings, needs: [connect] }]
}
