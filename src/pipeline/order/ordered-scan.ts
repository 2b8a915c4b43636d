import type { RecordRun } from '../../core/records.js'
import type { Bookmark, OffsetSpan } from '../../core/source.js'
import type { TimeOrder } from './time-order.js'

/** Of all the fetches that one scan of a topic holds. */
const SCAN_BYTES = 8 * 2 ** 20

/** Each run is lent until the next is asked for. */
export type ScanSpan = (span: OffsetSpan, maxBytes: number) => AsyncIterable<RecordRun>

export const startsOf = (spans: readonly OffsetSpan[]): Map<number, Bookmark> =>
  new Map(spans.map(({ partition, from }) => [partition, { next: from }]))

/** Supplies a `TimeOrder` from scans of its partitions, for readers that can wait. It holds one run of each. */
export class OrderedScan {
  readonly #order: TimeOrder
  readonly #scans: Map<number, AsyncIterator<RecordRun>>

  constructor(order: TimeOrder, spans: readonly OffsetSpan[], scan: ScanSpan) {
    const maxBytes = Math.ceil(SCAN_BYTES / spans.length)
    this.#order = order
    this.#scans = new Map(spans.map((span) => [span.partition, scan(span, maxBytes)[Symbol.asyncIterator]()]))
  }

  /** Gives each partition that has run out its next run. False once all have ended. */
  async supply(): Promise<boolean> {
    if (!this.#scans.size) return false
    for (const [partition, scan] of this.#scans) {
      const queue = this.#order.queueOf(partition)
      while (!queue.run) {
        const { done, value: run } = await scan.next()
        if (done) {
          this.#scans.delete(partition)
          queue.sawEnd(0, Infinity, 0)
          break
        }
        this.#order.add(run, 0)
      }
    }
    return true
  }

  async close(): Promise<void> {
    for (const scan of this.#scans.values()) await scan.return?.()
  }
}
