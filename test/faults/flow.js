import { setTimeout as sleep } from 'node:timers/promises'
import pLimit from 'p-limit'

/** Calls `sendSome(turn)`, which a subclass has, again and again between `start` and `stop`. */
export class Flow {
  /** The test's producer is not idempotent, so it must not be sending while the broker goes. */
  whilePaused = pLimit(1)
  #paceMs
  #isFlowing = false
  #flow

  constructor(paceMs) {
    this.#paceMs = paceMs
  }

  start() {
    this.#isFlowing = true
    this.#flow = this.#keepSending()
    this.#flow.catch(() => {})
  }

  async stop() {
    this.#isFlowing = false
    await this.#flow
  }

  async #keepSending() {
    for (let turn = 0; this.#isFlowing; turn++) {
      await this.sendSome(turn)
      await sleep(this.#paceMs)
    }
  }
}
