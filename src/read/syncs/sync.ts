import { Cron } from 'croner'
import type { SyncSettings } from '../../config/syncs.js'
import type { Context } from '../../core/context.js'
import { asSyncError } from '../../core/errors.js'
import { nextTickMs, sleepUntil } from '../../core/schedule.js'
import { Emptied, type Output } from '../outputs/output.js'
import type { Reader } from '../reader.js'
import type { Versioned } from '../versioned.js'
import { type LeaseState, withLease } from './lease.js'

export interface SyncDependencies {
  reader: Reader
  output: Output
  lease: Versioned<LeaseState>
  /** Bounds how many syncs run at once, since each has a memory limit of its own. */
  slot<T>(work: () => Promise<T>): Promise<T>
  context: Context
}

const BUSY_POLL_MS = 1000

/** The first scheduled time after `afterMs`. An interval is aligned to the clock, as loads are. */
export function nextDueMs({ schedule, timezone = 'UTC' }: SyncSettings, afterMs: number): number | undefined {
  if (typeof schedule === 'number') return nextTickMs(schedule, afterMs)
  return schedule ? new Cron(schedule, { timezone }).nextRun(new Date(afterMs))?.getTime() : undefined
}

/** A named query with a destination. Its runs never overlap, and times that pass during one are skipped. */
export class Sync {
  readonly #name: string
  readonly #settings: SyncSettings
  readonly #deps: SyncDependencies

  constructor(name: string, settings: SyncSettings, deps: SyncDependencies) {
    this.#name = name
    this.#settings = settings
    this.#deps = deps
  }

  /** Resolves when there is no further run to make, or on a stop. */
  async run({ once }: { once: boolean }): Promise<void> {
    const { clock, signal } = this.#deps.context
    const { schedule } = this.#settings
    try {
      if (once || typeof schedule !== 'string') await this.#runNow({ isLast: once || !schedule })
      if (once) return
      for (let dueMs; (dueMs = nextDueMs(this.#settings, clock.nowMs())) !== undefined;) {
        await sleepUntil(this.#deps.context, dueMs)
        await this.#runNow({ dueMs })
      }
    } catch (error) {
      if (!signal.aborted) throw error
    }
  }

  /** A failure is reported and leaves the marks alone, so the next run makes up for it. */
  async #runNow({ dueMs, isLast = false }: { dueMs?: number; isLast?: boolean }): Promise<void> {
    const { lease, slot, context } = this.#deps
    const { clock, events, log, signal } = context
    const sync = this.#name
    let startMs = performance.now()
    const attempt = (): Promise<string> => {
      signal.throwIfAborted()
      startMs = performance.now()
      return withLease(lease, dueMs, context, async (lost) => {
        const rows = await this.#deliver(lost)
        log[rows ? 'info' : 'debug']({ sync, rows }, `Sync ${sync} delivered ${rows} rows`)
        events.emit('synced', { sync, rows, ms: performance.now() - startMs })
      })
    }
    try {
      // The run in flight elsewhere may have begun before what this one must deliver.
      for (let waits = 0; (await slot(attempt)) === 'busy' && isLast; waits++) {
        if (!waits) log.info({ sync }, `Waiting for another instance to finish sync ${sync}`)
        await clock.sleep(BUSY_POLL_MS, signal)
      }
    } catch (cause) {
      signal.throwIfAborted()
      const error = asSyncError(cause)
      if (error.code === 'PAUSED') return log.warn({ sync, code: error.code }, error.message)
      log.error({ sync, code: error.code }, `Sync ${sync} failed. ${error.message}`)
      events.emit('synced', { sync, rows: 0, ms: performance.now() - startMs, error })
      if (isLast) events.emit('stopped', { table: `sync ${sync}`, error })
    }
  }

  async #deliver(lost: AbortSignal): Promise<number> {
    const { reader, output, context } = this.#deps
    const run = new AbortController()
    const stop = (): void => run.abort(lost.reason ?? context.signal.reason)
    // AbortSignal.any would leave a trace of every run on the connector's signal.
    for (const signal of [lost, context.signal]) signal.addEventListener('abort', stop)
    const { signal } = run
    const { key, needsRemoved } = output
    const read = (fromStart: boolean | undefined): Promise<number> =>
      reader.read(this.#settings.query, { sync: this.#name, key, needsRemoved, fromStart, signal }, (result) =>
        output.deliver(result, { ...context, signal }),
      )
    try {
      return await read(await output.isEmpty?.())
    } catch (error) {
      if (error instanceof Emptied) return await read(true)
      throw error
    } finally {
      context.signal.removeEventListener('abort', stop)
    }
  }
}
