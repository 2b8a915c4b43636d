import type { Clock } from '../../core/clock.js'
import type { RecordRun } from '../../core/records.js'
import type { Bookmark } from '../../core/source.js'
import { RUNS_A_PARTITION, RunStore } from './run-store.js'
import type { TimeOrder } from './time-order.js'

/** Supplies a `TimeOrder` from a source that only lends its runs. */
export class Receiver {
  /** Where the source is to read on. */
  readonly bookmarks: Map<number, Bookmark>
  readonly #order: TimeOrder
  readonly #clock: Clock
  /** The records of a lone partition never wait, and so are not copied. */
  readonly #store: RunStore | undefined

  constructor(order: TimeOrder, waitingBytes: number, clock: Clock) {
    this.#clock = clock
    this.#order = order
    this.bookmarks = order.bookmarks()
    this.#store = order.queues.length > 1 ? new RunStore([...this.bookmarks.keys()], waitingBytes) : undefined
  }

  hasRoomFor(partition: number): boolean {
    return this.#order.queueOf(partition).runs < RUNS_A_PARTITION
  }

  sawEnd(partition: number, end: number, asOfMs: number): void {
    if (this.bookmarks.has(partition)) this.#order.queueOf(partition).sawEnd(end, asOfMs, this.#clock.steadyMs())
  }

  /** Adds what fits of a run, and calls `read`. Returns whether all of it was received. */
  receive(run: RecordRun, read: () => void): boolean {
    const { partition } = run
    const bookmark = this.bookmarks.get(partition)
    if (!bookmark || bookmark.next !== run.from || !this.hasRoomFor(partition)) return false
    const queue = this.#order.queueOf(partition)
    this.#order.add(this.#store?.copy(run) ?? run, this.#clock.steadyMs())
    read()
    if (!this.#store) queue.clear()
    this.bookmarks.set(partition, queue.received)
    return queue.received.next === run.next
  }
}
