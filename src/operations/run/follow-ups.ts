import type { Services } from '../../connector/services.js'
import { describeHeldDelete } from '../../core/column-notes.js'
import type { Destination } from '../../core/destination.js'
import { asSyncError } from '../../core/errors.js'
import type { Pipeline } from '../../pipeline/pipeline.js'
import type { TableLoader } from '../../pipeline/table-loader.js'
import { replayTable } from '../dead-letters/replay.js'
import { awaitsSettling, settleSnapshot } from '../prune/after-snapshot.js'
import { withResources } from '../shared/resources.js'
import { type TopicTable, topicTableOf } from '../shared/topic-table.js'

/** Work that a load leaves, which is done as a command would do it beside the connector. */
interface FollowUp {
  /** The checkpoint says so, so that it survives a crash. */
  isDue(loader: TableLoader): boolean
  work(target: TopicTable, loader: TableLoader): Promise<void>
  /** What is wrong with the table while the work fails. */
  lack(table: string): string
}

const SNAPSHOTS: FollowUp = {
  isDue: ({ state, settings }) => awaitsSettling(state.checkpoint, settings),
  work: (target) => settleSnapshot(target),
  lack: (table) => `The rows of ${table} that its new snapshot did not bring are still there.`,
}

function lateChanges(onReplayed: () => void): FollowUp {
  const tried = new WeakMap<TableLoader, number>()
  const countOf = ({ state }: TableLoader): number => state.checkpoint?.ledger?.lateLetters ?? 0
  return {
    isDue: (loader) => countOf(loader) !== (tried.get(loader) ?? 0),
    async work(target, loader) {
      const [table, lateLetters] = [loader.name, countOf(loader)]
      let replayed = 0
      // A load that changes one of their keys spoils a replay's plan, and with a busy key every load would.
      await loader.holdingLoads(async () => {
        for await (const { outcome } of replayTable(target, { dryRun: false, onlyLate: true })) {
          if (outcome === 'kept') continue
          replayed++
          onReplayed()
        }
      })
      tried.set(loader, lateLetters)
      if (replayed)
        target.context.log.info({ table, replayed }, `Put ${replayed} late changes of ${table} in their turn.`)
    },
    lack: (table) => `Changes of ${table} that came late are still among its dead letters.`,
  }
}

/** Only for a run that is about to end. One that goes on gets the create, or finds it overdue. */
const HELD_DELETES: FollowUp = {
  isDue: ({ name, state }) => describeHeldDelete(name, state.checkpoint?.ledger) !== undefined,
  async work({ context }, { name: table, state }) {
    const warning = describeHeldDelete(table, state.checkpoint?.ledger)
    if (!warning) return
    context.log.warn({ table }, warning)
    context.events.emit('heldBack', { table })
  },
  lack: (table) => `${table} still has a row whose key has changed.`,
}

/** Follows each load up or, with `once`, all at the end. Returns a function that waits for what is under way. */
export function followLoadsUp(
  services: Services,
  destination: Destination,
  pipeline: Pipeline,
  { once, onReplayed }: { once: boolean; onReplayed(): void },
): () => Promise<void> {
  const { context } = services
  const followUps = [lateChanges(onReplayed), SNAPSHOTS, ...(once ? [HELD_DELETES] : [])]
  const waiting = new Map(followUps.map((followUp) => [followUp, new Set<TableLoader>()]))
  let working = Promise.resolve()

  async function work(followUp: FollowUp, loader: TableLoader): Promise<void> {
    if (!waiting.get(followUp)!.delete(loader) || context.signal.aborted) return
    const { input } = loader.settings
    await withResources(services, (resources) => followUp.work(topicTableOf(resources, input), loader), destination)
  }

  function start(followUp: FollowUp, loader: TableLoader): void {
    working = working
      .then(() => work(followUp, loader))
      .catch((cause: unknown) => {
        if (context.signal.aborted) return
        const [error, table] = [asSyncError(cause), loader.name]
        context.log.error({ table, code: error.code }, `${followUp.lack(table)} ${error.message}`)
        // Otherwise it is tried again after the next load.
        if (once) context.events.emit('stopped', { table, error })
      })
  }

  function look({ table }: { table: string }): void {
    for (const { loader } of pipeline.topics.values()) {
      if (loader.name !== table) continue
      for (const [followUp, loaders] of waiting) {
        if (loaders.has(loader) || !followUp.isDue(loader)) continue
        loaders.add(loader)
        if (!once) start(followUp, loader)
      }
    }
  }

  context.events.on('opened', look).on('loaded', look)
  return async () => {
    if (once) for (const [followUp, loaders] of waiting) for (const loader of loaders) start(followUp, loader)
    await working
  }
}
