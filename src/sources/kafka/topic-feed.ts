import type { Context } from '../../core/context.js'
import { isTransient, SyncError } from '../../core/errors.js'
import type { Bookmark, OwnedTopic, PartitionRange, RecordSink } from '../../core/source.js'
import { verifyBookmarks } from '../positions.js'
import type { Cluster } from './cluster.js'
import type { KafkaLog } from './kafka-log.js'
import { kafkaCodeOf } from './wire/failures.js'

export interface FeedParts {
  cluster: Cluster
  /** Makes one attempt at each call. */
  log: KafkaLog
  context: Context
  /** Where to stop reading a partition, given the topic's ranges as they are now. */
  untilOf(topic: string, ranges: readonly PartitionRange[]): (partition: number) => number
  commit(topic: string, offsets: ReadonlyMap<number, number>): Promise<void>
  wake(): void
}

/** What the source knows of one owned partition, since its topic's positions were last verified. */
export interface PartitionFeed extends PartitionRange {
  topic: string
  feed: TopicFeed
  until: number
  /** The end of the log, as told by the last response that the sink has taken all of. */
  endSeen: number
  /** When a fetch last showed the partition in good order; -Infinity after a pause or a failure. */
  watchedAtMs: number
  /** Not to be fetched before this. */
  restUntilMs: number
  /** Its place in the queue for room in a response. */
  turn: number
}

/** One owned topic, between its brokers and its sink. */
export class TopicFeed implements OwnedTopic {
  readonly name: string
  readonly partitions: number[]
  readonly named: boolean
  readonly sink: RecordSink
  /** Made anew each time that the sink goes back to its checkpoint, which voids all that was read ahead. */
  states = new Map<number, PartitionFeed>()
  readonly #parts: FeedParts
  #bookmarks: ReadonlyMap<number, Bookmark> = new Map()
  #partitionCount = 0

  constructor(
    topic: Pick<OwnedTopic, 'name' | 'partitions' | 'named'>,
    parts: FeedParts,
    openSink: (topic: OwnedTopic) => RecordSink,
  ) {
    this.name = topic.name
    this.partitions = topic.partitions
    this.named = topic.named
    this.#parts = parts
    this.sink = openSink(this)
  }

  get partitionCount(): number {
    return (this.#partitionCount = this.#parts.cluster.partitionsOf(this.name).length || this.#partitionCount)
  }

  /** Whether the sink has taken all that it is to get. */
  get isRead(): boolean {
    return this.sink.isOver || this.#hasReached(({ until }) => until)
  }

  wake(): void {
    this.#parts.wake()
  }

  acknowledge(offsets: ReadonlyMap<number, number>): Promise<void> {
    return this.#parts.commit(this.name, offsets)
  }

  async verify(bookmarks: ReadonlyMap<number, Bookmark>): Promise<void> {
    const { cluster, log, untilOf } = this.#parts
    this.states = new Map()
    if (this.partitions.at(-1)! >= this.partitionCount) await cluster.refresh()
    const ranges = await log.ranges(this.name)
    this.report(ranges)
    await this.#verify(ranges, bookmarks)
    const until = untilOf(this.name, ranges)
    const watchedAtMs = performance.now()
    this.#bookmarks = bookmarks
    for (const partition of this.partitions) {
      const range = ranges[partition] ?? { partition, start: 0, end: 0 }
      const facts = { topic: this.name, feed: this, until: until(partition), endSeen: range.end, watchedAtMs }
      this.states.set(partition, { ...range, ...facts, restUntilMs: 0, turn: 0 })
    }
    // The group's offsets may lag after a crash, or lead after a reset.
    const known = [...bookmarks].flatMap(([partition, { next }]) =>
      next === undefined ? [] : [[partition, next] as const],
    )
    void this.acknowledge(new Map(known))
  }

  report(ranges: readonly PartitionRange[]): void {
    for (const { partition, start, end } of ranges)
      if (this.partitions.includes(partition))
        this.#parts.context.events.emit('logRange', { topic: this.name, partition, start, end })
  }

  /** Where the sink stands, or last stood. Undefined is the start of the log. */
  nextOf(partition: number): number | undefined {
    return this.#bookmarks.get(partition)?.next
  }

  /** Whether the sink would take a run now. */
  isWanted(): boolean {
    const bookmarks = this.sink.wanted()
    if (bookmarks) this.#bookmarks = bookmarks
    return bookmarks !== undefined
  }

  tellIfCaughtUp(): void {
    if (this.#hasReached(({ endSeen, until }) => Math.min(endSeen, until))) this.sink.caughtUp()
  }

  /** Drops what was read ahead, and has the sink verify its checkpoint. */
  recheck(): void {
    this.states = new Map()
    this.sink.recheck()
  }

  /**
   * Kafka answers a fetch from a recreated topic like any other. So after a time in which that could have gone unseen,
   * new records count only if the last one that the sink took is still there.
   */
  async confirm(state: PartitionFeed): Promise<boolean> {
    try {
      await this.#verify([state], new Map([[state.partition, this.#bookmarks.get(state.partition)!]]))
      return true
    } catch (error) {
      if (!isTransient(error) && this.states.get(state.partition) === state) this.recheck()
      return false
    }
  }

  async #verify(ranges: PartitionRange[], bookmarks: ReadonlyMap<number, Bookmark>): Promise<void> {
    const { log } = this.#parts
    try {
      await verifyBookmarks({ ranges: async () => ranges, scan: (...span) => log.scan(...span) }, this.name, bookmarks)
    } catch (error) {
      // Retention passed the last record just now. Fresh ranges will tell whether anything was lost.
      if (kafkaCodeOf(error) === 'OFFSET_OUT_OF_RANGE')
        throw new SyncError('UNAVAILABLE', `The log of ${this.name} moved while it was being checked.`)
      throw error
    }
  }

  #hasReached(goalOf: (state: PartitionFeed) => number): boolean {
    if (!this.states.size) return false
    return [...this.states.values()].every(
      (state) => Math.max(this.nextOf(state.partition) ?? 0, state.start) >= goalOf(state),
    )
  }
}
