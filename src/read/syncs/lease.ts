import type { Context } from '../../core/context.js'
import { SyncError } from '../../core/errors.js'
import type { Versioned } from '../versioned.js'

export interface LeaseState {
  /** Held until then, unless renewed. */
  untilMs: number
  /** The latest scheduled time that a run was finished for. */
  doneMs: number
}

const TERM_MS = 30_000
const RENEW_EVERY_MS = 10_000

/**
 * Runs `work` unless another instance is running the sync (`busy`) or has run it for `dueMs` (`done`). The marks are
 * safe without this, but the destination is not: of two runs, the one with the older rows could deliver last.
 * `work`'s signal aborts if the lease is lost.
 */
export async function withLease(
  lease: Versioned<LeaseState>,
  dueMs: number | undefined,
  { clock }: Context,
  work: (lost: AbortSignal) => Promise<void>,
): Promise<'ran' | 'busy' | 'done'> {
  const latest = await lease.latest()
  let { version } = latest
  let { untilMs, doneMs } = latest.value ?? { untilMs: 0, doneMs: 0 }
  if (dueMs !== undefined && doneMs === dueMs) return 'done'
  async function holdFor(termMs: number): Promise<boolean> {
    untilMs = termMs && clock.nowMs() + termMs
    const isHeld = await lease.append(version, { untilMs, doneMs })
    if (isHeld) version++
    return isHeld
  }
  // Others count the term from before the write, which may have waited out an outage.
  const leftMs = (): number => untilMs - clock.nowMs()
  if (leftMs() > 0 || !(await holdFor(TERM_MS)) || leftMs() <= 0) return 'busy'

  const lost = new AbortController()
  const lose = (): void =>
    lost.abort(new SyncError('FAILED', 'This run could not renew its lease, and gave way to other instances.'))
  // Real timers, since the term bounds what other machines see, however this one's work goes.
  let expiry = setTimeout(lose, leftMs())
  async function renew(): Promise<void> {
    if (!(await holdFor(TERM_MS))) return lose()
    clearTimeout(expiry)
    expiry = setTimeout(lose, leftMs())
  }
  let renewal = Promise.resolve()
  const renewing = setInterval(() => {
    renewal = renewal.then(renew).catch(lose)
  }, RENEW_EVERY_MS)
  try {
    await work(lost.signal)
    doneMs = dueMs ?? doneMs
    return 'ran'
  } finally {
    clearInterval(renewing)
    await renewal
    clearTimeout(expiry)
    // If this fails, the lease runs out by itself.
    await holdFor(0).catch(() => {})
    await lease.prune(version)
  }
}
