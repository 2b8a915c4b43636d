import type { Context } from './context.js'

/** A timer cannot wait for weeks, and meanwhile the machine may sleep or its clock be set. */
const LONGEST_SLEEP_MS = 60_000

/** The first multiple of an interval after a time, so that all who share the interval act together. */
export const nextTickMs = (everyMs: number, afterMs: number): number => (Math.floor(afterMs / everyMs) + 1) * everyMs

/** Rejects when the context's signal aborts. */
export async function sleepUntil({ clock, signal }: Context, dueMs: number): Promise<void> {
  while (clock.nowMs() < dueMs) await clock.sleep(Math.min(dueMs - clock.nowMs(), LONGEST_SLEEP_MS), signal)
}

/** Yields at each multiple of the interval, so that all tables and instances wake the warehouse together, until the stop. */
export async function* ticks({ clock, signal }: Context, everyMs: number): AsyncGenerator<void> {
  for (let dueMs = 0; ;) {
    dueMs = Math.max(dueMs + everyMs, nextTickMs(everyMs, clock.nowMs()))
    try {
      await clock.sleep(Math.min(dueMs - clock.nowMs(), 2 * everyMs), signal)
    } catch {
      return
    }
    yield
  }
}
