import pLimit from 'p-limit'
import { Services } from '../../connector/services.js'
import type { Destination } from '../../core/destination.js'
import type { RecordLog } from '../../core/source.js'
import type { Resources } from './topic-table.js'

/** Lends a command the destination and, where there are topics, their log. A `destination` that is given stays open. */
export function withResources<T>(
  services: Services,
  work: (resources: Resources) => Promise<T>,
  destination?: Destination,
): Promise<T> {
  if (!destination) return services.withDestination((opened) => withResources(services, work, opened))
  const { connector, context } = services
  const lend = (log?: RecordLog): Promise<T> =>
    work({ services, connector, context, destination, log, schemas: services.schemaRegistry() })
  return connector.source && connector.source.type !== 'feed' ? services.withRecordLog(lend) : lend()
}

/** How many topics or tables a command looks at side by side. */
const AT_ONCE = 8

export const mapSideBySide = <T, R>(items: Iterable<T>, work: (item: T, index: number) => Promise<R>): Promise<R[]> =>
  pLimit(AT_ONCE).map(items, work)
