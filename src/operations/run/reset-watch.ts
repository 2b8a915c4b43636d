import type { Destination } from '../../core/destination.js'
import { messageOf } from '../../core/errors.js'
import { ticks } from '../../core/schedule.js'
import { forgetStoredTables } from '../../pipeline/former-names.js'
import type { Pipeline } from '../../pipeline/pipeline.js'
import { listResetNotices, readResetNotice } from '../shared/reset-notices.js'
import type { Services } from '../../connector/services.js'

const POLL_MS = { folder: 500, oneLake: 10_000 }

/** Restarts a table when a command announces a change to it. It asks the lake, since any SQL would keep the warehouse awake. */
export async function watchResets(
  { connector, context }: Services,
  destination: Destination,
  pipeline: Pipeline,
): Promise<() => Promise<void>> {
  const { lake } = destination
  const stop = new AbortController()
  const pollMs = POLL_MS[connector.destination.path ? 'folder' : 'oneLake']
  const known = new Set<string>()

  function restart(input: string): void {
    const [topicLoader, writer] = [pipeline.topics.get(input), pipeline.writers.get(input)]
    const table = (topicLoader?.loader ?? writer)?.name
    if (!table) return
    context.log.info({ table }, `${table} was changed by a command. Reading its checkpoint again.`)
    // One table's outage must not hold up the notices of the others.
    void topicLoader?.restart()
    void writer?.restart().catch((error: unknown) => context.signal.aborted || writer.stop(error))
  }

  async function look(): Promise<void> {
    for (const path of await listResetNotices(lake, connector.name)) {
      if (known.has(path)) continue
      const input = await readResetNotice(lake, path)
      known.add(path)
      forgetStoredTables(destination)
      if (input !== undefined) restart(input)
    }
  }

  const tryLooking = (): Promise<void> =>
    look().catch((error: unknown) => context.log.debug({}, `Could not look for resets: ${messageOf(error)}`))

  async function watch(): Promise<void> {
    for await (const _ of ticks({ ...context, signal: stop.signal }, pollMs)) await tryLooking()
  }

  // No table is open yet, so earlier resets are only noted.
  await tryLooking()
  void watch()
  return async () => stop.abort()
}
