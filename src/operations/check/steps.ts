import { existsSync } from 'node:fs'
import type { DestinationSettings } from '../../config/destinations.js'
import { tableSettings } from '../../config/table-settings.js'
import type { Check, Warning } from '../../core/checks.js'
import type { Destination } from '../../core/destination.js'
import { SyncError } from '../../core/errors.js'
import { connectorFolder } from '../../core/lake.js'
import { newLoadId } from '../../core/load-id.js'
import { SCOPES } from '../../fabric/identity.js'
import { feedTable, listedInputs } from '../../feeds/feed-tables.js'
import type { Services } from '../../connector/services.js'
import { databaseChecks } from '../database/database-checks.js'
import { inspectTable } from '../dry-run/planned-load.js'
import { withResources } from '../shared/resources.js'
import { checkLake } from './lake-check.js'
import { checkRecords } from './records-check.js'
import { describeRhythm } from './rhythm.js'

/** Each needs those before it. */
function inTurn(checks: Check[]): Check[] {
  const steps: Check[] = []
  for (const check of checks) steps.push({ ...check, needs: [...steps] })
  return steps
}

async function sourceChecks(services: Services): Promise<Check[]> {
  const { source } = services.connector
  if (source?.type === 'kafka') return (await import('./kafka-checks.js')).kafkaChecks(services, source)
  if (source?.type === 'feed') return (await import('./feed-checks.js')).feedChecks(services, source)
  const run = async (): Promise<string> => {
    const topics = await (await services.recordLog()).topics()
    return topics.length ? `holds ${topics.join(', ')}` : 'is empty'
  }
  return source ? [{ name: 'Change log', run }] : []
}

function tenantChecks(services: Services, settings: DestinationSettings): Check[] {
  async function signIn(): Promise<string> {
    const fabric = await services.fabric()
    for (const scope of [SCOPES.api, SCOPES.oneLake, SCOPES.sql]) await fabric.token(scope)
    return `got tokens as the ${services.connector.identity.type} identity`
  }
  async function callApi(): Promise<string> {
    await (await services.fabric()).get('workspaces')
    return 'the tenant admits this identity'
  }
  async function findItems(): Promise<string> {
    const { workspace, lakehouse } = settings
    const { warehouse, lakehouseWorkspace = workspace } = settings.type === 'warehouse' ? settings : {}
    const fabric = await services.fabric()
    if (warehouse) await fabric.describeItem(workspace!, 'Warehouse', warehouse)
    await fabric.describeItem(lakehouseWorkspace!, 'Lakehouse', lakehouse!)
    return `found ${[warehouse, lakehouse].filter(Boolean).join(' and ')}`
  }
  return [
    { name: 'Sign-in', run: signIn },
    { name: 'Fabric API', run: callApi },
    { name: 'Workspace', run: findItems },
  ]
}

/** Of the tables that the connector file names. */
async function checkTables(
  { connector }: Services,
  destination: Destination,
  topics: string[],
): Promise<string | Warning> {
  const tables =
    connector.source?.type === 'feed'
      ? listedInputs(connector)
          .map((input) => feedTable(connector, input))
          .flatMap((table) => [table, ...table.children].map(({ settings }) => settings))
      : topics.map((topic) => tableSettings(connector, topic))
  for (const settings of tables) await inspectTable(connector, destination, settings)
  // A topic's come with the check of its next records.
  const stores = connector.source?.type === 'feed' ? tables.map((settings) => destination.table(settings)) : []
  const warnings = (await Promise.all(stores.map(async (store) => (await store.warnings?.()) ?? []))).flat()
  if (warnings.length) return { warning: warnings.join(' ') }
  return 'each is new, or is loaded by this connector'
}

function destinationChecks(services: Services, destination: Destination): Check[] {
  const { connector, context } = services
  const { source, destination: settings } = connector
  const folder = `${connectorFolder(connector.name)}/check_${newLoadId(context.clock.nowMs())}`
  const topics = (source?.type === 'kafka' && source.topics) || Object.keys(connector.tables)
  return [
    ...(settings.path ? [] : tenantChecks(services, settings)),
    { name: settings.path ? 'Folder' : 'OneLake', run: () => checkLake(destination.lake, folder) },
    ...destination.checks(tableSettings(connector, 'check')),
    ...(source && topics.length ? [{ name: 'Tables', run: () => checkTables(services, destination, topics) }] : []),
  ]
}

/** Only reads, since the identity may have no right to more. */
async function checkExternalSource(services: Services, settings: DestinationSettings): Promise<string> {
  if (settings.path) {
    if (existsSync(settings.path)) return 'found its folder'
    throw new SyncError('FAILED', `There is no folder ${settings.path}. Check its path.`)
  }
  return services.withDestination((source) => source.checkReading(), settings)
}

/** All that `check` tries, in order. */
export async function gatherChecks(services: Services, destination: Destination): Promise<Check[]> {
  const { connector } = services
  const externals = Object.entries(connector.externalSources).map(([name, settings]) => ({
    name: `External source ${name}`,
    run: () => checkExternalSource(services, settings),
  }))
  const source = await sourceChecks(services)
  const ends = [...source, ...inTurn(destinationChecks(services, destination))]
  if (!connector.source || connector.source.type === 'feed') return [...ends, ...externals]
  return [
    ...ends,
    { name: 'Next records', run: () => withResources(services, checkRecords, destination), needs: ends },
    ...(connector.database ? databaseChecks(services, destination, connector.database, source) : []),
    ...externals,
    { name: 'Loads per day', run: async () => describeRhythm(connector) },
  ]
}
