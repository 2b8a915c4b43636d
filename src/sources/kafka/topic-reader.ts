import type { Context } from '../../core/context.js'
import { isTransient, SyncError } from '../../core/errors.js'
import type { Bookmark, OwnedTopic, PartitionRange, RecordSink } from '../../core/source.js'
import { verifyBookmarks } from '../positions.js'
import type { Cluster } from './cluster.js'
import type { KafkaLog } from './kafka-log.js'
import { kafkaCodeOf } from './wire/failures.js'

export interface TopicReaderParts {
  cluster: Cluster
  /** Makes one attempt at each call. */
  log: KafkaLog
  context: Context
  /** Where to stop reading each partition, if anywhere, given the topic's ranges as they are now. */
  endsOf(topic: string, ranges: readonly PartitionRange[]): readonly number[] | undefined
  commit(topic: string, offsets: ReadonlyMap<number, number>): Promise<void>
  wake(): void
}

/** What the source knows of one owned partition, since its topic's positions were last verified. */
export interface PartitionState extends PartitionRange {
  topic: string
  reader: TopicReader
  until: number
  /** What the sink must reach to have caught up. It ignores the trickle that arrives while a response is decoded. */
  endSeen: number
  /** When a fetch last showed the partition in good order; -Infinity after a pause or a failure. */
  watchedAtMs: number
  /** Since when its broker has refused it, or has had records for it and sent none. */
  starvedSinceMs?: number
  /** Not to be fetched before this. */
  restUntilMs: number
  /** Its place in the queue for room in a response. */
  turn: number
}

/** One owned topic, between its brokers and its sink. */
export class TopicReader implements OwnedTopic {
  readonly name: string
  readonly partitions: number[]
  readonly named: boolean
  readonly sink: RecordSink
  /** Made anew each time that the sink goes back to its checkpoint, which voids all that was read ahead. */
  states = new Map<number, PartitionState>()
  /** The group's committed offsets, -1 for none, once they are known. */
  mirrored: ReadonlyMap<number, number> | undefined
  readonly #parts: TopicReaderParts
  #bookmarks: ReadonlyMap<number, Bookmark> = new Map()
  #partitionCount = 0
  #isClosing = false
  /** The partition that has to be seen to deliver before the topic is read on. */
  #starved: number | undefined

  constructor(
    topic: Pick<OwnedTopic, 'name' | 'partitions' | 'named'>,
    parts: TopicReaderParts,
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
    this.mirrored &&= new Map([...this.mirrored, ...offsets])
    return this.#parts.commit(this.name, offsets)
  }

  async verify(bookmarks: ReadonlyMap<number, Bookmark>): Promise<void> {
    const { cluster, context, log, endsOf } = this.#parts
    this.states = new Map()
    if (this.#isClosing) return
    if (this.partitions.at(-1)! >= this.partitionCount) await cluster.refresh()
    const ranges = await log.ranges(this.name)
    this.report(ranges)
    await this.#verify(ranges, bookmarks, this.#starved)
    this.#starved = undefined
    const ends = endsOf(this.name, ranges)
    const watchedAtMs = context.clock.nowMs()
    this.#bookmarks = bookmarks
    for (const partition of this.partitions) {
      const range = ranges[partition] ?? { partition, start: 0, end: 0 }
      // A log that has since been cut back would never get there.
      const until = ends ? Math.min(ends[partition] ?? 0, range.end) : Infinity
      const facts = { topic: this.name, reader: this, until, endSeen: range.end, watchedAtMs }
      this.states.set(partition, { ...range, ...facts, restUntilMs: 0, turn: 0 })
    }
    // The group's offsets may lag after a crash, or lead after a reset.
    const known = [...bookmarks].flatMap(([partition, { next }]) =>
      next === undefined ? [] : [[partition, next] as const],
    )
    void this.acknowledge(new Map(known))
  }

  report(ranges: readonly PartitionRange[]): void {
    for (const range of ranges) {
      if (!this.partitions.includes(range.partition)) continue
      const committed = this.mirrored?.get(range.partition)
      const mirrored = committed === -1 ? range.start : committed
      this.#parts.context.events.emit('logRange', { topic: this.name, ...range, mirrored })
    }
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

  /** What the sink has already taken still loads. */
  stop(error: unknown): void {
    void this.sink.drain()
    this.sink.fail(error)
  }

  /** Drops what is buffered, for the next owner to read again; unless the topic is gone, and this is the last copy. */
  async close(): Promise<void> {
    this.#isClosing = true
    this.states = new Map()
    if (!this.#parts.cluster.topics.has(this.name)) await this.sink.drain()
    await this.sink.close()
  }

  /** Drops what was read ahead, and has the sink verify its checkpoint. */
  recheck(): void {
    this.states = new Map()
    this.sink.recheck()
  }

  /** Has the sink wait for the partition as for any outage: with warnings, in its state, and no longer than it may. */
  starve({ partition }: PartitionState): void {
    this.#starved = partition
    this.recheck()
  }

  /**
   * Kafka answers a fetch from a recreated topic like any other. So after a time in which that could have gone unseen,
   * new records count only if the last one that the sink took is still there.
   */
  async confirm(state: PartitionState, range: PartitionRange): Promise<boolean> {
    try {
      await this.#verify([range], new Map([[state.partition, this.#bookmarks.get(state.partition)!]]))
      return true
    } catch (error) {
      if (!isTransient(error) && this.states.get(state.partition) === state) this.recheck()
      return false
    }
  }

  async #verify(ranges: PartitionRange[], bookmarks: ReadonlyMap<number, Bookmark>, starved?: number): Promise<void> {
    const { log } = this.#parts
    try {
      const known = { ranges: async () => ranges, scan: log.scan.bind(log), isMarker: log.isMarker.bind(log) }
      await verifyBookmarks(known, this.name, bookmarks)
      for (const { partition, start, end } of ranges.filter((range) => range.partition === starved)) {
        const next = bookmarks.get(partition)?.next ?? start
        for await (const _ of log.scan(this.name, partition, next, Math.min(next + 1, end)));
      }
    } catch (error) {
      // Retention passed the last record just now. Fresh ranges will tell whether anything was lost.
      if (kafkaCodeOf(error) === 'OFFSET_OUT_OF_RANGE')
        throw new SyncError('UNAVAILABLE', `The log of ${this.name} moved while it was being checked.`)
      throw error
    }
  }

  #hasReached(goalOf: (state: PartitionState) => number): boolean {
    if (!this.states.size) return false
    return [...this.states.values()].every(
      (state) => Math.max(this.nextOf(state.partition) ?? 0, state.start) >= goalOf(state),
    )
  }
}
