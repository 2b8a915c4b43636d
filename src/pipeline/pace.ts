import type { Clock } from '../core/clock.js'
import type { TimeOrder } from './order/time-order.js'

/** Whether a topic has a backlog, and so whether a batch that is not full is due to load. */
export class Pace {
  /** `catching-up` while records from `#caughtUpAtMs` and before still wait for their turn. */
  #state: 'behind' | 'catching-up' | 'caught-up' = 'behind'
  #caughtUpAtMs = 0
  #hasFlushedSinceTick = false
  readonly #clock: Clock

  constructor(clock: Clock) {
    this.#clock = clock
  }

  fellBehind(): void {
    this.#state = 'behind'
  }

  /** Its source has handed over all that it has. */
  caughtUp(): void {
    if (this.#state !== 'behind') return
    this.#state = 'catching-up'
    this.#caughtUpAtMs = this.#clock.steadyMs()
  }

  flushed(): void {
    this.#hasFlushedSinceTick = true
  }

  /** True once for each backlog, when its last record has been taken. */
  endsBacklog(order: TimeOrder): boolean {
    if (this.#state !== 'catching-up' || order.holdsAnyKnownBy(this.#caughtUpAtMs)) return false
    this.#state = 'caught-up'
    return true
  }

  tick(isLoading: boolean, flush: () => void): void {
    // Behind a load in flight the batch goes on filling, and loads as soon as the loader has caught up again.
    if (isLoading) this.fellBehind()
    // A backlog that is filling batches needs no tick.
    else if (this.#state !== 'behind' || !this.#hasFlushedSinceTick) flush()
    this.#hasFlushedSinceTick = false
  }
}
