import type { Services } from '../../connector/services.js'
import { asSyncError } from '../../core/errors.js'
import type { Destination } from '../../core/destination.js'
import type { Pipeline } from '../../pipeline/pipeline.js'
import type { TableLoader } from '../../pipeline/table-loader.js'
import { awaitsSettling, settleSnapshot } from '../prune/after-snapshot.js'
import { withResources } from '../shared/resources.js'
import { topicTableOf } from '../shared/topic-table.js'

/**
 * Settles each later snapshot once it has been loaded, as a command would beside the connector. The checkpoint says
 * whether that is done, so it survives a crash. Returns a function that waits for what is under way.
 */
export function watchSnapshots(
  services: Services,
  destination: Destination,
  pipeline: Pipeline,
  { once }: { once: boolean },
): () => Promise<void> {
  const { context } = services
  const waiting = new Set<TableLoader>()
  let working = Promise.resolve()

  async function settle(loader: TableLoader): Promise<void> {
    if (!waiting.delete(loader) || context.signal.aborted) return
    const { input } = loader.settings
    await withResources(services, (resources) => settleSnapshot(topicTableOf(resources, input)), destination)
  }

  function start(loader: TableLoader): void {
    working = working
      .then(() => settle(loader))
      .catch((error: unknown) => {
        if (context.signal.aborted) return
        const { message, code } = asSyncError(error)
        const table = loader.name
        context.log.error(
          { table, code },
          `The rows of ${table} that its new snapshot did not bring are still there. ${message}`,
        )
        // Otherwise it is tried again after the next load.
        if (once) context.events.emit('stopped', { table, error: asSyncError(error) })
      })
  }

  function look({ table }: { table: string }): void {
    for (const { loader } of pipeline.topics.values()) {
      if (loader.name !== table || waiting.has(loader) || !awaitsSettling(loader.state.checkpoint, loader.settings))
        continue
      waiting.add(loader)
      if (!once) start(loader)
    }
  }

  context.events.on('opened', look).on('loaded', look)
  return async () => {
    if (once) waiting.forEach(start)
    await working
  }
}
