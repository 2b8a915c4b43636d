/** Lets a loop sleep until something has changed. A call that comes before the sleep is not lost. */
export class Wakeup {
  #isDue = false
  #resolve: (() => void) | undefined

  readonly wake = (): void => {
    this.#isDue = true
    this.#resolve?.()
  }

  async wait(longestMs?: number): Promise<void> {
    if (!this.#isDue) {
      const timer = longestMs === undefined ? undefined : setTimeout(this.wake, Math.max(longestMs, 0))
      await new Promise<void>((resolve) => (this.#resolve = resolve))
      clearTimeout(timer)
    }
    this.#isDue = false
    this.#resolve = undefined
  }
}
