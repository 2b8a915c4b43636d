import type { Context } from './context.js'
import { diskFull, isTransient, SyncError } from './errors.js'

function ceilingMs({ code }: SyncError, failures: number): number {
  // Rivals for one table take turns quickly; an outage is left in peace.
  const [firstMs, longestMs] = code === 'WRITE_CONFLICT' ? [25, 2000] : [250, 30_000]
  return Math.min(longestMs, firstMs * 2 ** failures)
}

/** The one place that decides what is tried again, and when. Jitter keeps instances from colliding in step. */
export async function retry<T>(context: Context, step: () => Promise<T>, table?: string): Promise<T> {
  const { clock, events, log, patienceMs, signal } = context
  let outage: { error: SyncError; sinceMs: number } | undefined
  for (let failures = 0; ; failures++) {
    try {
      const result = await step()
      if (outage) events.emit('recovered', { table, error: outage.error })
      return result
    } catch (cause) {
      const error = diskFull(cause) ?? cause
      if (!isTransient(error)) throw error
      signal.throwIfAborted()
      outage = { error, sinceMs: outage?.sinceMs ?? clock.nowMs() }
      if (clock.nowMs() - outage.sinceMs >= patienceMs) {
        const message = `${error.message} Gave up after ${Math.round(patienceMs / 1000)} s.`
        throw new SyncError('FAILED', message, { cause: error })
      }
      const waitMs = Math.round(error.retryAfterMs ?? (ceilingMs(error, failures) * (1 + Math.random())) / 2)
      log[error.code === 'WRITE_CONFLICT' ? 'debug' : 'warn'](
        { table, code: error.code, retryInMs: waitMs },
        error.message,
      )
      events.emit('retrying', { table, error })
      await clock.sleep(waitMs, signal)
    }
  }
}
