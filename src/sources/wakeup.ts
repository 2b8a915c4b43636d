import type { Clock } from '../core/clock.js'

/** Lets a loop sleep until something has changed. A call that comes before the sleep is not lost. */
export class Wakeup {
  readonly #clock: Clock
  #isDue = false
  #resolve: (() => void) | undefined

  constructor(clock: Clock) {
    this.#clock = clock
  }

  readonly wake = (): void => {
    this.#isDue = true
    this.#resolve?.()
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
