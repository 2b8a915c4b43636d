import type { Context } from '../../core/context.js'
import { SyncError } from '../../core/errors.js'
import { fetchFrom, type FetchLimits, type FetchPosition, type FetchResponse } from './wire/fetch.js'
import { FETCH_BYTES } from './wire/frame-pool.js'
import type { Link } from './wire/link.js'
import { firstBatchBytes } from './wire/record-batches.js'

/** Brokers measure a client's rate over so many seconds, by default. */
const WINDOW_SECONDS = 11
/** Until enough has arrived to show the quota, each drop divides the limit by this. */
const SHRINKING = 8
/** A limit cuts a batch short, and the wasted part counts too. With fewer batches than this, they come one by one. */
const FEWEST_BATCHES = 16
const LIFTED_AFTER_MS = 60_000
const STUCK_AFTER_MS = 60_000

/**
 * Keeps the fetches from one broker within its quota. A broker drops a whole response that would go over it, so one
 * that is always too large never arrives. After a drop, each fetch asks for about a second's worth.
 */
export class Quota {
  readonly #context: Context
  /** Bytes received, by the second. */
  readonly #received = new Map<number, number>()
  #limitBytes = Infinity
  #batchBytes = 0
  #throttleMs = 0
  #droppedAtMs = 0
  /** Since when every response has been dropped. */
  #stuckSinceMs: number | undefined

  constructor(context: Context) {
    this.#context = context
  }

  async fetch(link: Link, wants: readonly FetchPosition[], limits: FetchLimits): Promise<FetchResponse> {
    const { clock } = this.#context
    if (clock.nowMs() - this.#droppedAtMs > LIFTED_AFTER_MS + this.#throttleMs) this.#limitBytes = Infinity
    // However low the limit, a broker sends one whole batch.
    const allowed = this.#batchBytes * FEWEST_BATCHES > this.#limitBytes ? 1 : this.#limitBytes
    const maxBytes = Math.min(limits.maxBytes, allowed)
    const response = await fetchFrom(link, wants, { ...limits, maxBytes }, this.#throttleMs)
    this.#throttleMs = response.clientSideThrottleTime
    const second = Math.floor(clock.nowMs() / 1000)
    for (const each of this.#received.keys()) if (Math.abs(second - each) > WINDOW_SECONDS) this.#received.delete(each)
    if (this.#throttleMs && !response.partitions.length) this.#dropped(link)
    else {
      this.#stuckSinceMs = undefined
      this.#received.set(second, (this.#received.get(second) ?? 0) + response.frame.length)
      const served = response.partitions.find(({ bytes }) => bytes.length)
      if (served) this.#batchBytes = firstBatchBytes(served.bytes)
    }
    return response
  }

  #dropped({ name }: Link): void {
    const { clock, log } = this.#context
    if (this.#limitBytes === Infinity)
      log.warn({}, `Kafka at ${name} holds this client to a quota, so reading is slowed to match it.`)
    const receivedBytes = [...this.#received.values()].reduce((sum, bytes) => sum + bytes, 0)
    const shrunk = Math.min(this.#limitBytes, FETCH_BYTES) / SHRINKING
    this.#limitBytes = Math.ceil(Math.max(receivedBytes / WINDOW_SECONDS, shrunk))
    this.#droppedAtMs = clock.nowMs()
    this.#stuckSinceMs ??= this.#droppedAtMs
    if (this.#droppedAtMs - this.#stuckSinceMs < STUCK_AFTER_MS) return
    const remedy =
      "Raise consumer_byte_rate for this identity: ten seconds of it must hold the producers' largest batch."
    throw new SyncError('UNAVAILABLE', `The quota of Kafka at ${name} has let nothing through for a minute. ${remedy}`)
  }
}
