import { syncTables } from '../config/sync-tables.js'
import { tableSettings } from '../config/table-settings.js'
import { foldName } from '../core/column-names.js'
import { SyncError } from '../core/errors.js'
import { qualifiedName } from '../core/table.js'
import { type Discarded, discardLetters, type DiscardRequest } from '../operations/discard.js'
import {
  type BatchTable,
  resetBatchTables,
  type ResetRequest,
  type ResetResult,
  resetTopicTable,
} from '../operations/reset.js'
import { findInput, loaderFor, type Site } from '../operations/subject.js'
import type { Services } from './services.js'

/** Lends the destination and the source's log to a recovery command. */
export async function withSite<T>(services: Services, work: (site: Site) => Promise<T>): Promise<T> {
  const { connector, context } = services
  const { source } = connector
  const log = source && source.type !== 'feed' ? await services.recordLog() : undefined
  try {
    const destination = await services.destination()
    const site = { connector, context, destination, log, schemas: services.schemaRegistry() }
    return await work(site).finally(() => destination.close())
  } finally {
    await log?.close()
  }
}

async function batchTables(services: Services, { connector, destination }: Site): Promise<BatchTable[]> {
  const { source } = connector
  const fed =
    source?.type === 'feed' ? await (await import('./feeds.js')).feedTables(services, source, destination.lake) : []
  return [...fed, ...syncTables(connector).map((settings) => ({ settings }))]
}

const nameOf = ({ settings }: BatchTable): string => qualifiedName(settings.table)

/** A feed's child tables, whose inputs are `<table>/<column>`, are filled together with their parent. */
const familyOf = ({ settings }: BatchTable): string => settings.input.split('/')[0]!

/** Undefined if the name can only be that of a topic's table. */
function findBatchTable({ connector, log }: Site, tables: BatchTable[], name: string): BatchTable | undefined {
  const named =
    tables.find(({ settings }) => settings.input === name) ??
    tables.find((table) => [name, `dbo.${name}`].map(foldName).includes(foldName(nameOf(table))))
  if (named || log) return named
  const known = tables.slice(0, 20).map(nameOf).join(', ') || 'none'
  throw new SyncError('USAGE', `Connector ${connector.name} has no table ${name}. Its tables include ${known}.`)
}

export function reset(services: Services, name: string, request: ResetRequest): Promise<ResetResult[]> {
  return withSite(services, async (site) => {
    const tables = await batchTables(services, site)
    const named = findBatchTable(site, tables, name)
    if (!named) return [await resetTopicTable(site, await findInput(site, name), request)]
    const family = tables.filter((table) => familyOf(table) === familyOf(named))
    return resetBatchTables(site, family, request)
  })
}

export function discard(
  services: Services,
  name: string,
  request: DiscardRequest,
): Promise<{ table: string; letters: Discarded[] }> {
  return withSite(services, async (site) => {
    const named = findBatchTable(site, await batchTables(services, site), name)
    const loader = loaderFor(site, named?.settings ?? tableSettings(site.connector, await findInput(site, name)))
    return { table: loader.name, letters: await discardLetters(site, loader, request) }
  })
}
