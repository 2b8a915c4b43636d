import { UnknownSchema } from '../../changes/framing.js'
import type { EventReader } from '../../changes/order/event-reader.js'
import { comparePositions } from '../../changes/order/log-position.js'
import type { RecordRun } from '../../core/records.js'
import type { Bookmark } from '../../core/source.js'
import { PartitionQueue } from './partition-queue.js'

/** A producer's records reach different brokers at slightly different times. */
const SETTLING_MS = 100

/**
 * Merges a topic's partitions into the order in which its changes happened: by offset within a partition, by Kafka's
 * timestamp between them, and by the source's log position where those are equal. So any number of records from its
 * start is a cut in time. Only the partitions' next records are compared, so timestamps that fall stall nothing.
 */
export class TimeOrder {
  readonly queues: PartitionQueue[] = []
  readonly #byPartition = new Map<number, PartitionQueue>()
  readonly #events: EventReader
  /** The queue last chosen, whose records go on being next while they are earlier than `#othersMs`. */
  #current: PartitionQueue | undefined
  #currentRun: RecordRun | undefined
  #othersMs = -Infinity

  /** Records of other partitions than these wait for none. */
  constructor(starts: ReadonlyMap<number, Bookmark>, events: EventReader) {
    this.#events = events
    for (const [partition, start] of [...starts].sort(([a], [b]) => a - b)) this.#addQueue(partition, start)
  }

  /** Whether every partition has been taken up to its end as last seen. */
  get isAtEnd(): boolean {
    return this.queues.every((queue) => !queue.run && queue.emptyAsOfMs > -Infinity)
  }

  /** Whether records wait for nothing but another look at partitions that were at their ends. */
  get isHolding(): boolean {
    const empty = this.queues.filter(({ run }) => !run)
    return empty.length < this.queues.length && empty.some(({ emptyAsOfMs }) => Number.isFinite(emptyAsOfMs))
  }

  /** How many runs wait. */
  get runs(): number {
    return this.queues.reduce((sum, { runs }) => sum + runs, 0)
  }

  /** Where each partition is to be read on. */
  bookmarks(): Map<number, Bookmark> {
    return new Map(this.queues.map(({ partition, received }) => [partition, received]))
  }

  holdsAnyKnownBy(timeMs: number): boolean {
    return this.queues.some(({ run, knownAtMs }) => run && knownAtMs <= timeMs)
  }

  /** Whether `next` has a record to give, or needs a schema to tell which. */
  hasNext(): boolean {
    try {
      return this.next() !== undefined
    } catch (error) {
      if (error instanceof UnknownSchema) return true
      throw error
    }
  }

  queueOf(partition: number): PartitionQueue {
    if (!this.#byPartition.has(partition)) this.#addQueue(partition, {}).sawEnd(0, Infinity, 0)
    return this.#byPartition.get(partition)!
  }

  add(run: RecordRun, nowMs: number): void {
    this.queueOf(run.partition).add(run, nowMs)
    this.#current = undefined
  }

  /** The queue whose record is next, unless a partition with none may yet bring an earlier one. Throws `UnknownSchema`. */
  next(): PartitionQueue | undefined {
    const current = this.#current
    if (current && current.run === this.#currentRun && current.timeMs < this.#othersMs) return current
    this.#current = undefined
    const { queues } = this
    let first: PartitionQueue | undefined
    let firstMs = Infinity
    let secondMs = Infinity
    let emptyAsOfMs = Infinity
    for (let at = 0; at < queues.length; at++) {
      const queue = queues[at]!
      const { timeMs } = queue
      if (timeMs < firstMs) {
        secondMs = firstMs
        first = queue
        firstMs = timeMs
      } else if (timeMs === Infinity) emptyAsOfMs = Math.min(emptyAsOfMs, queue.emptyAsOfMs)
      else {
        if (timeMs < secondMs) secondMs = timeMs
        if (timeMs === firstMs && this.#precedes(queue, first!)) first = queue
      }
    }
    if (first === undefined || first.knownAtMs + SETTLING_MS > emptyAsOfMs) return undefined
    if (firstMs === secondMs) return first
    this.#othersMs = secondMs
    this.#currentRun = first.run
    return (this.#current = first)
  }

  #precedes(a: PartitionQueue, b: PartitionQueue): boolean {
    if (this.#events.isFlat) return false
    if (a.turn < 0) a.turn = this.#events.readRank(a.run!, a.index, a.position)
    if (b.turn < 0) b.turn = this.#events.readRank(b.run!, b.index, b.position)
    return (comparePositions(a.position, b.position) || a.turn - b.turn) < 0
  }

  #addQueue(partition: number, start: Bookmark): PartitionQueue {
    const queue = new PartitionQueue(partition, start)
    this.queues.push(queue)
    this.#byPartition.set(partition, queue)
    return queue
  }
}
