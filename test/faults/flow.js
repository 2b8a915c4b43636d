import { setTimeout as sleep } from 'node:timers/promises'
import pLimit from 'p-limit'

/** How many turns it may be ahead of the loads, how many a load makes up for, and when it takes one more anyway. */
const LEAD = { mostTurns: 12, turnsALoad: 2, longestWaitMs: 10_000 }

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

  /** `loads` counts the loads so far. On a busy machine, a steady pace would leave a backlog that never ends. */
  start(loads) {
    this.#isFlowing = true
    this.#flow = this.#keepSending(loads)
    this.#flow.catch(() => {})
  }

  async stop() {
    this.#isFlowing = false
    await this.#flow
  }

  async #keepSending(loads) {
    let [turn, lead, seen, sentAtMs] = [0, 0, 0, 0]
    for (; this.#isFlowing; await sleep(this.#paceMs)) {
      lead = Math.max(0, lead - LEAD.turnsALoad * (loads() - seen))
      seen = loads()
      if (lead >= LEAD.mostTurns && performance.now() - sentAtMs < LEAD.longestWaitMs) continue
      lead = Math.min(lead + 1, LEAD.mostTurns)
      await this.sendSome(turn++)
      sentAtMs = performance.now()
    }
  }
}
