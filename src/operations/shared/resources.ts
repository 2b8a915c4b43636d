import type { Resources } from './topic-table.js'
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
