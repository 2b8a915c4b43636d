import type { FeedSourceSettings } from '../../config/feed.js'
import type { Context } from '../../core/context.js'
import { SyncError } from '../../core/errors.js'
import { connectorFolder, type Lake } from '../../core/lake.js'
import { StoredFormat } from '../../core/stored-format.js'

const SPENT = new StoredFormat<Spent>('count of requests')
/** A minute, and a margin for a request that takes longer to arrive than a later one. */
const WINDOW_MS = 61_000

interface Spent {
  /** In UTC. */
  day: string
  count: number
  recentMs: number[]
}

/** Keeps requests within the vendor's limits. The count is in the lake, so that it outlasts a run. */
export class RequestLimiter {
  readonly #limits: FeedSourceSettings['limits']
  readonly #lake: Lake
  readonly #path: string
  readonly #context: Context

  constructor(limits: FeedSourceSettings['limits'], lake: Lake, connector: string, context: Context) {
    this.#limits = limits
    this.#lake = lake
    this.#path = `${connectorFolder(connector)}/requests.json`
    this.#context = context
  }

  /** Waits until one more request may be sent, and counts it. */
  async take(): Promise<void> {
    const { perMinute, perDay } = this.#limits
    if (!perMinute && !perDay) return
    const { clock, signal } = this.#context
    const spent = (await SPENT.read(this.#lake, this.#path)) ?? { day: '', count: 0, recentMs: [] }
    const waitMs = perMinute ? (spent.recentMs.at(-perMinute) ?? -Infinity) + WINDOW_MS - clock.nowMs() : 0
    if (waitMs > 0) await clock.sleep(Math.min(waitMs, WINDOW_MS), signal)
    const nowMs = clock.nowMs()
    const day = new Date(nowMs).toISOString().slice(0, 10)
    const count = (spent.day === day ? spent.count : 0) + 1
    if (perDay && count > perDay)
      throw new SyncError(
        'FAILED',
        `Today's ${perDay} requests to the feed are used up. The next run after midnight UTC goes on from here, or raise limits.perDay.`,
      )
    const recentMs = perMinute ? [...spent.recentMs.filter((ms) => ms > nowMs - WINDOW_MS), nowMs] : []
    await SPENT.write(this.#lake, this.#path, { day, count, recentMs })
  }
}
