import type { RecordLog } from '../../core/source.js'
import type { Resources } from './topic-table.js'
import type { Services } from '../../connector/services.js'

/** Lends the destination and, where there are topics, their log to a command. */
export function withResources<T>(services: Services, work: (resources: Resources) => Promise<T>): Promise<T> {
  const { connector, context } = services
  const lend = (log?: RecordLog): Promise<T> =>
    services.withDestination((destination) =>
      work({ connector, context, destination, log, schemas: services.schemaRegistry() }),
    )
  return connector.source && connector.source.type !== 'feed' ? services.withRecordLog(lend) : lend()
}
