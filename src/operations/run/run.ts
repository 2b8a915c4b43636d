import { SyncError } from '../../core/errors.js'
import { Pipeline } from '../../pipeline/pipeline.js'
import { WatermarkRecorder } from './watermark-recorder.js'
import { startMonitoring } from './monitoring.js'
import { SettingsGuard } from './settings-guard.js'
import { watchResets } from './reset-watch.js'
import type { Services } from '../../connector/services.js'
import { openSyncs } from '../../connector/syncs.js'
import { followLoadsUp } from './follow-ups.js'

export interface RunResult {
  /** Records that changed a table. */
  applied: number
  deadLetters: number
  /** Why each stopped table stopped. */
  stopped: Map<string, SyncError>
  /** Set if a run with `once` left out a feed's unfinished periods, records behind an open transaction, or half a key change. */
  heldBack?: { table: string; period?: string }[]
}

/** Syncs until the context's signal aborts or, with `once`, until what was there at the start is loaded. */
export async function run(services: Services, options: { once: boolean }): Promise<RunResult> {
  const { connector, context } = services
  const result: RunResult = { applied: 0, deadLetters: 0, stopped: new Map() }
  context.events.on('stopped', ({ table, error }) => result.stopped.set(table, error))
  context.events.on('resumed', ({ table }) => result.stopped.delete(table))
  if (options.once) context.events.on('heldBack', (held) => (result.heldBack ??= []).push(held))
  context.events.on('loaded', ({ tally }) => {
    result.applied += tally.applied
    result.deadLetters += tally.deadLetters
  })
  const destination = await services.destination()
  const guard = new SettingsGuard(services, destination)
  const pipeline = new Pipeline(connector, destination, services.schemaRegistry(), context, guard.confirm.bind(guard))
  const stops = [() => destination.close()]
  try {
    const sources = [await services.source(destination), await openSyncs(services, destination)].filter(
      (each) => each !== undefined,
    )
    if (!sources.length)
      throw new SyncError('USAGE', 'There is nothing to run: the connector file has no source and no syncs.')
    stops.push(await startMonitoring(services, pipeline))
    const onReplayed = (): void => void (result.deadLetters = Math.max(0, result.deadLetters - 1))
    const followUp = followLoadsUp(services, destination, pipeline, { ...options, onReplayed })
    const watermarks = new WatermarkRecorder(services, destination, pipeline, options)
    stops.push(() => watermarks.close(), followUp)
    if (!options.once) stops.push(await watchResets(services, destination, pipeline))
    // Run once, syncs come second, so that they deliver what the source has just loaded.
    if (options.once) {
      for (const source of sources) await source.run(pipeline, options).then(followUp)
    } else await Promise.all(sources.map((source) => source.run(pipeline, options)))
  } finally {
    for (const stop of stops.reverse()) await stop()
  }
  return result
}
