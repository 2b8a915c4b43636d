import { existsSync } from 'node:fs'
import type { FeedSourceSettings } from '../../config/feed.js'
import type { TableState } from '../../core/checkpoint.js'
import type { Destination } from '../../core/destination.js'
import { retry } from '../../core/retry.js'
import type { TableWriter } from '../../core/source.js'
import type { TableSettings } from '../../core/table.js'
import { withTemporaryFolder } from '../../core/temporary-folder.js'
import { OverlayLake } from '../../lake/overlay-lake.js'
import type { Access } from '../../connector/access.js'
import { openFeedSource } from '../../connector/feeds.js'
import { checkpointAfter, type Findings, inspectTable, planLoad, type PlannedLoad } from './planned-load.js'

interface Planner extends TableWriter {
  state: TableState
  planned?: PlannedLoad
}

/** A writer that plans a load, and moves only its own copy of the checkpoint. */
function plannerFor(access: Access, destination: Destination, settings: TableSettings): Planner {
  const planner: Planner = {
    settings,
    forbiddenInNames: destination.forbiddenInNames,
    state: {},
    open: async () =>
      (planner.state = await retry(access.context, () => inspectTable(access.connector, destination, settings))),
    async load(batch) {
      if (batch.kind !== 'positions') planner.planned = await planLoad(access, destination, planner, batch)
      planner.state = { ...planner.state, checkpoint: checkpointAfter(access, planner, batch) }
      return 'applied'
    },
    stop(error) {
      throw error
    },
  }
  return planner
}

/** Runs the feed itself up to each table's first load. What it would keep in a lake goes to a temporary folder. */
export function dryRunFeed(
  access: Access,
  settings: FeedSourceSettings,
  destination: Destination,
  findings: Findings,
): Promise<void> {
  // The copies hold whatever a table leaves out, so they go where the originals may be, if that place is there.
  const restricted = settings.keepIn?.path && existsSync(settings.keepIn.path) ? settings.keepIn.path : undefined
  return withTemporaryFolder(async (_, newPath) => {
    const feed = await openFeedSource(access, settings, destination.lake, (lake) => new OverlayLake(lake, newPath()))
    for (const input of await feed.inputs()) {
      const planners: Planner[] = []
      const openTable = (table: TableSettings): Planner => {
        planners.push(plannerFor(access, destination, table))
        return planners.at(-1)!
      }
      const [outcome] = await Promise.allSettled([
        feed.loadTable({ openTable }, input, () => !planners.some(({ planned }) => planned)),
      ])
      access.context.signal.throwIfAborted()
      if (outcome.status === 'rejected') findings.wouldStop(input, outcome.reason)
      for (const planner of planners)
        if (planner.planned || outcome.status === 'fulfilled')
          findings.planned(planner.planned ?? (await planLoad(access, destination, planner, undefined)))
    }
  }, restricted)
}
