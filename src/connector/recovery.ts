import { resetFeedTable, type ResetRequest, type ResetResult, resetTopicTable } from '../recovery/reset.js'
import { SyncError } from '../core/errors.js'
import { findInput, type Site } from '../recovery/subject.js'
import type { Services } from './services.js'

/** Lends the destination and the source's log to `reset`, `verify` or `dead-letters replay`. */
export async function withSite<T>(services: Services, work: (site: Site) => Promise<T>): Promise<T> {
  const { connector, context } = services
  const { source } = connector
  if (!source)
    throw new SyncError('USAGE', 'This command needs a connector with a source. For syncs, see cursors reset.')
  const log = source.type === 'feed' ? undefined : await services.recordLog()
  try {
    const destination = await services.destination()
    const site = { connector, context, destination, log, schemas: services.schemaRegistry() }
    return await work(site).finally(() => destination.close())
  } finally {
    await log?.close()
  }
}

export function reset(services: Services, table: string, request: ResetRequest): Promise<ResetResult> {
  return withSite(services, async (site) => {
    const input = await findInput(site, table)
    const { source } = site.connector
    if (source?.type !== 'feed') return resetTopicTable(site, input, request)
    return resetFeedTable(site, input, request, async () => [])
  })
}
