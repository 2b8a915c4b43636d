import { syncTables } from '../../config/sync-tables.js'
import { tableSettings } from '../../config/table-settings.js'
import { foldName } from '../../core/column-names.js'
import { SyncError } from '../../core/errors.js'
import { qualifiedName } from '../../core/table.js'
import { type Discarded, discardLetters, type DiscardRequest } from '../dead-letters/discard.js'
import {
  type BatchTable,
  resetBatchTables,
  type ResetRequest,
  type ResetResult,
  resetTopicTable,
} from '../reset/reset.js'
import { findInput, loaderFor, type Resources } from './topic-table.js'
import type { Services } from '../../connector/services.js'

/** Lends the destination and the source's log to a recovery command. */
export async function withResources<T>(services: Services, work: (resources: Resources) => Promise<T>): Promise<T> {
  const { connector, context } = services
  const { source } = connector
  const log = source && source.type !== 'feed' ? await services.recordLog() : undefined
  try {
    const destination = await services.destination()
    const resources = { connector, context, destination, log, schemas: services.schemaRegistry() }
    return await work(resources).finally(() => destination.close())
  } finally {
    await log?.close()
  }
}

async function batchTables(services: Services, { connector, destination }: Resources): Promise<BatchTable[]> {
  const { source } = connector
  const fed =
    source?.type === 'feed'
      ? await (await import('../../connector/feeds.js')).feedTables(services, source, destination.lake)
      : []
  return [...fed, ...syncTables(connector).map((settings) => ({ settings }))]
}

const nameOf = ({ settings }: BatchTable): string => qualifiedName(settings.table)

/** A feed's child tables, whose inputs are `<table>/<column>`, are filled together with their parent. */
const familyOf = ({ settings }: BatchTable): string => settings.input.split('/')[0]!

/** Undefined if the name can only be that of a topic's table. */
function findBatchTable({ connector, log }: Resources, tables: BatchTable[], name: string): BatchTable | undefined {
  const named =
    tables.find(({ settings }) => settings.input === name) ??
    tables.find((table) => [name, `dbo.${name}`].map(foldName).includes(foldName(nameOf(table))))
  if (named || log) return named
  const known = tables.slice(0, 20).map(nameOf).join(', ') || 'none'
  throw new SyncError('USAGE', `Connector ${connector.name} has no table ${name}. Its tables include ${known}.`)
}

export function reset(services: Services, name: string, request: ResetRequest): Promise<ResetResult[]> {
  return withResources(services, async (resources) => {
    const tables = await batchTables(services, resources)
    const named = findBatchTable(resources, tables, name)
    if (!named) return [await resetTopicTable(resources, await findInput(resources, name), request)]
    const family = tables.filter((table) => familyOf(table) === familyOf(named))
    return resetBatchTables(resources, family, request)
  })
}

export function discard(
  services: Services,
  name: string,
  request: DiscardRequest,
): Promise<{ table: string; letters: Discarded[] }> {
  return withResources(services, async (resources) => {
    const named = findBatchTable(resources, await batchTables(services, resources), name)
    const loader = loaderFor(
      resources,
      named?.settings ?? tableSettings(resources.connector, await findInput(resources, name)),
    )
    return { table: loader.name, letters: await discardLetters(resources, loader, request) }
  })
}
