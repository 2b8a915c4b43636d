import type { Clock } from '../core/clock.js'

/** Lets a loop sleep until something has changed. A call that comes before the sleep is not lost. */
export class Wakeup {
  readonly #clock: Clock
  #isDue = false
  #pollDueMs = Infinity
  #resolve: (() => void) | undefined

  constructor(clock: Clock) {
    this.#clock = clock
  }

  readonly wake = (): void => {
    this.#isDue = true
    this.#resolve?.()
  }

  /** As `wait`, for a loop that is woken too often for a timer each time. It may end sooner. */
  poll(longestMs: number | undefined, signal: AbortSignal): Promise<void> {
    const dueMs = this.#clock.nowMs() + (longestMs ?? Infinity)
    if (dueMs < this.#pollDueMs) {
      this.#pollDueMs = dueMs
      const ring = (): void => {
        this.#pollDueMs = Infinity
        this.wake()
      }
      this.#clock.sleep(longestMs!, signal).then(ring, () => {})
    }
    return this.wait()
  }

  async wait(longestMs?: number): Promise<void> {
    if (!this.#isDue) {
      // A signal is costly, and most waits have no limit.
      const woken = longestMs === undefined ? undefined : new AbortController()
      if (woken) this.#clock.sleep(Math.max(longestMs!, 0), woken.signal).then(this.wake, () => {})
      await new Promise<void>((resolve) => (this.#resolve = resolve))
      // With no reason, each would cost a stack trace.
      woken?.abort('woken')
    }
    this.#isDue = false
    this.#resolve = undefined
  }
}
