import { UnknownSchema } from '../../changes/framing.js'
import type { EventReader } from '../../changes/order/event-reader.js'
import { comparePositions, type LogPosition, newPosition } from '../../changes/order/log-position.js'
import type { RecordRun } from '../../core/records.js'
import type { Bookmark } from '../../core/source.js'
import { PartitionQueue } from './partition-queue.js'

/** A producer's records reach different brokers at slightly different times. */
const SETTLING_MS = 100

/** What settles a tie for a queue's next record, once it has been read. */
interface Rank {
  run: RecordRun | undefined
  index: number
  position: LogPosition
  /** Among equal positions. */
  turn: number
}

/**
 * Merges a topic's partitions into the order in which its changes happened: by offset within a partition, by Kafka's
 * timestamp between them, and by the source's log position where those are equal. So any number of records from its
 * start is a cut in time. Only the partitions' next records are compared, so timestamps that fall stall nothing.
 */
export class TimeOrder {
  readonly queues: PartitionQueue[] = []
  readonly #byPartition = new Map<number, PartitionQueue>()
  readonly #ranks: Rank[] = []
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
    if (current && current.run === this.#currentRun && current.run!.timestampsMs[current.index]! < this.#othersMs)
      return current
    this.#current = undefined
    const { queues } = this
    let first = -1
    let firstMs = Infinity
    let secondMs = Infinity
    let emptyAsOfMs = Infinity
    for (let at = 0; at < queues.length; at++) {
      const queue = queues[at]!
      if (!queue.run) {
        emptyAsOfMs = Math.min(emptyAsOfMs, queue.emptyAsOfMs)
        continue
      }
      const timeMs = queue.run.timestampsMs[queue.index]!
      secondMs = Math.min(secondMs, Math.max(timeMs, firstMs))
      if (timeMs < firstMs || (timeMs === firstMs && this.#precedes(at, first))) {
        first = at
        firstMs = timeMs
      }
    }
    if (first < 0 || queues[first]!.knownAtMs + SETTLING_MS > emptyAsOfMs) return undefined
    this.#othersMs = secondMs
    this.#currentRun = queues[first]!.run
    return (this.#current = queues[first])
  }

  #precedes(a: number, b: number): boolean {
    if (this.#events.isFlat) return false
    const [left, right] = [this.#rankOf(a), this.#rankOf(b)]
    return (comparePositions(left.position, right.position) || left.turn - right.turn) < 0
  }

  #rankOf(at: number): Rank {
    const { run, index } = this.queues[at]!
    const rank = this.#ranks[at]!
    if (rank.run === run && rank.index === index) return rank
    rank.turn = this.#events.readRank(run!, index, rank.position)
    rank.run = run
    rank.index = index
    return rank
  }

  #addQueue(partition: number, start: Bookmark): PartitionQueue {
    const queue = new PartitionQueue(partition, start)
    this.queues.push(queue)
    this.#byPartition.set(partition, queue)
    this.#ranks.push({ run: undefined, index: 0, position: newPosition(), turn: 0 })
    return queue
  }
}
