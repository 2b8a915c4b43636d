import type { Context } from '../../core/context.js'
import { isTransient, SyncError } from '../../core/errors.js'
import type { Bookmark, OwnedTopic, PartitionRange, RecordSink } from '../../core/source.js'
import { owedBookmark, rangeOf, verifyBookmark } from '../positions.js'
import type { Cluster } from './cluster.js'
import type { KafkaLog } from './kafka-log.js'
import type { OnceEnds } from './once-ends.js'
import { kafkaCodeOf } from './wire/failures.js'
import type { Leadership } from './wire/metadata.js'

export interface TopicReaderDependencies {
  cluster: Cluster
  /** Makes one attempt at each call. */
  log: KafkaLog
  context: Context
  /** Where to stop reading each partition, if anywhere, given the topic's ranges as they are now. */
  endsOf(topic: string, ranges: readonly PartitionRange[]): Promise<OnceEnds> | undefined
  commit(topic: string, offsets: ReadonlyMap<number, number>): Promise<void>
  wake(): void
  /** Leaders may have moved. */
  onStale(): void
}

/** What the source knows of one owned partition, since its position was last verified. */
export interface PartitionState extends PartitionRange {
  topic: string
  reader: TopicReader
  /** Under which the position was verified. Nothing is read under another, or handed over once there is another. */
  leader: Leadership
  until: number
  /** What the sink must reach to have caught up. It ignores the trickle that arrives while a response is decoded. */
  endSeen: number
  /** When a fetch last showed the partition in good order; -Infinity after a pause or a failure. */
  watchedAtMs: number
  /** When reading began, if it began here, or when the sink was last seen to have all that there was. */
  deletesSinceMs?: number | undefined
  /** Since when its broker has refused it, or has had records for it and sent none. */
  starvedSinceMs?: number | undefined
  /** Not to be fetched before this. */
  restUntilMs: number
  /** Its place in the queue for room in a response. */
  turn: number
  /** What it has been sent since it last went to the back of that queue. */
  bytesInTurn: number
  /** Of the batch that it last began a response with. */
  batchBytes?: number
}

const NO_LEADER: Leadership = { nodeId: -1, epoch: -1, topicId: undefined }
/** A leader moves in less. */
const STARVED_MS = 3000

/** One owned topic, between its brokers and its sink. */
export class TopicReader implements OwnedTopic {
  readonly name: string
  readonly partitions: number[]
  readonly named: boolean
  readonly log: KafkaLog
  readonly sink: RecordSink
  /** Each is made anew when its position is verified, which voids all that was read ahead. */
  states = new Map<number, PartitionState>()
  /** The group's committed offsets, -1 for none, once they are known. */
  mirrored: ReadonlyMap<number, number> | undefined
  isCutShort = false
  readonly #deps: TopicReaderDependencies
  #bookmarks: ReadonlyMap<number, Bookmark> = new Map()
  #isClosing = false
  #following: Promise<void> | undefined
  /** The partition that has to be seen to deliver before the topic is read on. */
  #starved: number | undefined

  constructor(
    topic: Pick<OwnedTopic, 'name' | 'partitions' | 'named'>,
    deps: TopicReaderDependencies,
    openSink: (topic: OwnedTopic) => RecordSink,
  ) {
    this.name = topic.name
    this.partitions = topic.partitions
    this.named = topic.named
    this.log = deps.log
    this.#deps = deps
    this.sink = openSink(this)
  }

  /** Whether the sink has taken all that it is to get. */
  get isRead(): boolean {
    return this.sink.isOver || this.#hasReached(({ until }) => until)
  }

  wake(): void {
    this.#deps.wake()
  }

  acknowledge(offsets: ReadonlyMap<number, number>): Promise<void> {
    this.mirrored &&= new Map([...this.mirrored, ...offsets])
    return this.#deps.commit(this.name, offsets)
  }

  async verify(bookmarks: ReadonlyMap<number, Bookmark>): Promise<void> {
    const { cluster } = this.#deps
    this.states = new Map()
    if (this.#isClosing) return
    if (this.partitions.at(-1)! >= cluster.partitionsOf(this.name).length) await cluster.refresh()
    const owed = new Map(this.partitions.map((partition) => [partition, owedBookmark(this.log, bookmarks, partition)]))
    // No table is stopped on the word of a broker that may have been replaced since the last look.
    const states = await this.#verified(this.partitions, owed).catch(async (error: unknown) => {
      if (isTransient(error)) throw error
      await cluster.refresh()
      return this.#verified(this.partitions, owed)
    })
    this.#starved = undefined
    this.#bookmarks = bookmarks
    for (const state of states) this.#adopt(state)
    if (states.some((state) => this.#hasNewLeader(state))) this.#deps.onStale()
    // The group's offsets may lag after a crash, or lead after a reset.
    const known = [...bookmarks].flatMap(([partition, { next }]) =>
      next === undefined ? [] : [[partition, next] as const],
    )
    void this.acknowledge(new Map(known))
  }

  /** Whether what was fetched for this state may still be handed over. That of a deleted topic may: it is all there is. */
  isCurrent(state: PartitionState): boolean {
    return this.states.get(state.partition) === state && !this.sink.isOver && !this.#hasNewLeader(state)
  }

  /** Verifies where the sink stands in each partition that has a new leader. A clean election costs no load. */
  followLeaders(): Promise<void> {
    return (this.#following ??= this.#follow().finally(() => (this.#following = undefined)))
  }

  report(ranges: readonly PartitionRange[]): void {
    for (const range of ranges) {
      if (!this.partitions.includes(range.partition)) continue
      const committed = this.mirrored?.get(range.partition)
      const mirrored = committed === -1 ? range.start : committed
      this.#deps.context.events.emit('logRange', { topic: this.name, ...range, mirrored })
    }
  }

  /** Tells the sink where a partition ended, at a moment not before `asOfMs`. */
  tellEnd(state: PartitionState, asOfMs: number): void {
    const { partition, start, until, withheld } = state
    // Records behind an open transaction may be older than those that the other partitions have ready.
    if (withheld && until === Infinity) return
    const end = until < Infinity ? until : state.end
    const { clock } = this.#deps.context
    const ageMs = Math.abs(clock.nowMs() - asOfMs)
    const isEmpty = this.nextOf(partition) === undefined && start >= end
    this.sink.sawEnd(partition, isEmpty ? 0 : end, until < Infinity ? Infinity : clock.steadyMs() - ageMs)
  }

  bookmarkOf(partition: number): Bookmark {
    return this.#bookmarks.get(partition) ?? {}
  }

  /** Where the sink stands, or last stood. Undefined is the start of the log. */
  nextOf(partition: number): number | undefined {
    return this.#bookmarks.get(partition)?.next
  }

  /** Whether the sink takes records now, though maybe not of every partition. */
  isReading(): boolean {
    const bookmarks = this.sink.wanted()
    if (bookmarks) this.#bookmarks = bookmarks
    return bookmarks !== undefined
  }

  /** Whether the sink would take a run of this partition now. */
  wants(partition: number): boolean {
    return this.isReading() && this.sink.hasRoomFor(partition)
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
    if (!this.#deps.cluster.topics.has(this.name)) await this.sink.drain()
    await this.sink.close()
  }

  /** Drops what was read ahead, and has the sink verify its checkpoint. */
  recheck(): void {
    this.states = new Map()
    this.sink.recheck()
  }

  /** If this lasts, the sink waits for the partition as for any outage: with warnings, in its state, and not for ever. */
  noteStarved(state: PartitionState): void {
    const nowMs = this.#deps.context.clock.nowMs()
    state.starvedSinceMs ??= nowMs
    if (nowMs - state.starvedSinceMs < STARVED_MS || this.states.get(state.partition) !== state) return
    this.#starved = state.partition
    this.recheck()
  }

  /**
   * Asked by name, Kafka answers a fetch from a recreated topic like any other. So after a time in which that could
   * have gone unseen, new records count only if the last one that the sink took is still there.
   */
  async confirm(state: PartitionState, range: PartitionRange): Promise<boolean> {
    try {
      await this.#deps.cluster.refresh()
      await this.#check(range, this.bookmarkOf(state.partition))
      return true
    } catch (error) {
      if (!isTransient(error) && this.states.get(state.partition) === state) this.recheck()
      return false
    }
  }

  #hasNewLeader(state: PartitionState): boolean {
    const { nodeId, epoch, topicId } = this.#deps.cluster.leadershipOf(state) ?? state.leader
    return nodeId !== state.leader.nodeId || epoch !== state.leader.epoch || topicId !== state.leader.topicId
  }

  async #follow(): Promise<void> {
    const { cluster } = this.#deps
    const outdated = [...this.states.values()].filter((state) => this.#hasNewLeader(state))
    // A partition with no leader is an outage, which is reported as such.
    if (!outdated.length || this.sink.isOver || outdated.some((state) => cluster.leaderOf(state) === undefined)) return
    const isHeld = (state: PartitionState): boolean => this.states.get(state.partition) === state
    try {
      const partitions = outdated.map(({ partition }) => partition)
      for (const [index, state] of (await this.#verified(partitions, this.#bookmarks)).entries()) {
        const former = outdated[index]!
        if (isHeld(former)) this.#adopt({ ...state, deletesSinceMs: former.deletesSinceMs })
      }
      this.wake()
    } catch (error) {
      this.#deps.onStale()
      if (isTransient(error)) this.noteStarved(outdated[0]!)
      else if (outdated.some(isHeld)) this.recheck()
    }
  }

  #adopt(state: PartitionState): void {
    this.states.set(state.partition, state)
    this.tellEnd(state, state.watchedAtMs)
  }

  async #verified(partitions: number[], bookmarks: ReadonlyMap<number, Bookmark>): Promise<PartitionState[]> {
    const { cluster, context, endsOf } = this.#deps
    const topic = this.name
    // Taken first: an election during the check then calls for another.
    const leaders = partitions.map((partition) => cluster.leadershipOf({ topic, partition }) ?? NO_LEADER)
    const watchedAtMs = context.clock.nowMs()
    let ranges = await this.log.ranges(topic)
    this.report(ranges)
    const ends = await endsOf(topic, ranges)
    this.isCutShort = ends?.heldBy !== undefined
    // A transaction may have been waited for.
    if (ranges.some(({ partition, end }) => end < (ends?.offsets[partition] ?? 0)))
      ranges = await this.log.ranges(topic)
    for (const partition of partitions) await this.#check(rangeOf(ranges, partition), bookmarks.get(partition) ?? {})
    return partitions.map((partition, index) => {
      const range = rangeOf(ranges, partition)
      // A log that has since been cut back would never get there.
      const until = ends ? Math.min(ends.offsets[partition] ?? 0, range.end) : Infinity
      const facts = { topic, reader: this, leader: leaders[index]!, until, endSeen: range.end, watchedAtMs }
      return { ...range, ...facts, restUntilMs: 0, turn: 0, bytesInTurn: 0 }
    })
  }

  async #check(range: PartitionRange, bookmark: Bookmark): Promise<void> {
    const { partition, start, end } = range
    try {
      await verifyBookmark(this.log, this.name, range, bookmark)
      const { next = start } = bookmark
      if (partition === this.#starved)
        for await (const _ of this.log.scan(this.name, partition, next, Math.min(next + 1, end)));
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
      (state) =>
        !this.#hasNewLeader(state) && Math.max(this.nextOf(state.partition) ?? 0, state.start) >= goalOf(state),
    )
  }
}
