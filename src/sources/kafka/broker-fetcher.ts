import { setImmediate } from 'node:timers/promises'
import type { Clock } from '../../core/clock.js'
import type { Context } from '../../core/context.js'
import { isTransient } from '../../core/errors.js'
import { retry } from '../../core/retry.js'
import type { Cluster } from './cluster.js'
import { deletesSinceMs, lostDeletes, type TombstoneLives } from './compaction.js'
import { shareOut, takeTurns, type Want } from './fetch-shares.js'
import { type Chunk, ReadAhead } from './read-ahead.js'
import type { PartitionState, TopicReader } from './topic-reader.js'
import { Wakeup } from '../wakeup.js'
import { kafkaCodeOf, topicFailure } from './wire/failures.js'
import type { FetchedPartition, FetchResponse } from './wire/fetch.js'
import { FETCH_BYTES } from './wire/frame-pool.js'
import { firstBatchBytes, RecordBatches } from './wire/record-batches.js'
import { recycleFrame } from './wire/socket-thread.js'

export interface FetcherDependencies {
  cluster: Cluster
  tombstoneLives: TombstoneLives
  readers: ReadonlyMap<string, TopicReader>
  context: Context
  /** A sink has taken more. */
  onProgress(): void
  /** Leaders may have moved. */
  onStale(): void
}

/** What is known of how a response came about. */
interface Poll {
  isById: boolean
  sentAtMs: number
  /** The broker's share of a long poll. The rest of the time may be this process standing still. */
  waitedMs: number
  /** The ends that it tells of were no further than that at this moment. */
  asOfMs: number
}

const LONG_POLL_MS = 500
const SHORT_POLL_MS = 100
const REST_AFTER_ERROR_MS = 250
/** Deleting, creating and refilling a topic takes longer than this. */
const UNWATCHED_MS = 200
/** While loads get on, some table takes more of what was read ahead within this. */
const STUCK_MS = 5000
const SMALLEST_FETCH_BYTES = 2 ** 20
/** In chunks. When one of a topic's partitions runs low, the others that are short come in the same response. */
const SUPPLY = { low: 1, short: 1.5 }

/** Supplies the sinks with the partitions that one broker leads, fetching each response while the one before is decoded. */
export class BrokerFetcher {
  readonly #nodeId: number
  readonly #deps: FetcherDependencies
  readonly #clock: Clock
  readonly #fetching: Wakeup
  readonly #delivering: Wakeup
  readonly #ahead = new ReadAhead()
  #deliveredAtMs = 0

  constructor(nodeId: number, deps: FetcherDependencies) {
    this.#nodeId = nodeId
    this.#deps = deps
    this.#clock = deps.context.clock
    this.#fetching = new Wakeup(this.#clock)
    this.#delivering = new Wakeup(this.#clock)
  }

  wake(): void {
    this.#fetching.wake()
    this.#delivering.wake()
  }

  /** Until the signal aborts, and `wake` is called. */
  async run(): Promise<void> {
    await Promise.all([this.#fetchLoop(), this.#deliverLoop()])
  }

  async #fetchLoop(): Promise<void> {
    const { context } = this.#deps
    while (!context.signal.aborted) await this.#fetching.poll(await retry(context, () => this.#fetch()), context.signal)
  }

  async #deliverLoop(): Promise<void> {
    while (!this.#deps.context.signal.aborted) {
      const outcome = this.#ahead.deliver()
      if (outcome !== 'idle') this.#deliveredAtMs = this.#clock.nowMs()
      if (outcome !== 'delivered') this.#fetching.wake()
      if (outcome === 'finished') this.#deps.onProgress()
      // Between runs, loads, heartbeats and the next response move on.
      await (outcome === 'idle' ? this.#delivering.wait() : setImmediate())
    }
  }

  /** Makes one request, if one is due. Returns the longest wait before the next. */
  async #fetch(): Promise<number | undefined> {
    const { cluster, onStale } = this.#deps
    if (this.#ahead.isEnough) return undefined
    const { states, isComplete } = this.#plan()
    if (!states.length) return isComplete ? undefined : REST_AFTER_ERROR_MS
    if (this.#ahead.isFull && !this.#ahead.moveOut()) {
      if (!this.#isWorthDropping(states)) return REST_AFTER_ERROR_MS
      this.#ahead.makeRoom()
    }
    const offsetOf = this.#ahead.offsets()
    const wants = states.map((state): Want => {
      const { topic, partition, leader } = state
      return { topic, partition, leader, offset: offsetOf(state), state }
    })

    const maxBytes = Math.max(SMALLEST_FETCH_BYTES, Math.floor(FETCH_BYTES / cluster.brokers.size))
    shareOut(wants, maxBytes)
    const isUrgent = wants.some(({ offset, state }) => offset < state.end || state.reader.sink.isHolding)
    // A long poll would keep a partition that was left out waiting when its sink has room again.
    const waitMs = isUrgent ? SHORT_POLL_MS : isComplete ? LONG_POLL_MS : 0
    const sentAtMs = this.#clock.nowMs()
    const response = await cluster.fetch('fetch', wants, { maxBytes, waitMs }).catch((error: unknown) => {
      for (const { state } of wants) state.watchedAtMs = -Infinity
      onStale()
      throw error
    })
    const waitedMs = Math.min(this.#clock.nowMs() - sentAtMs, waitMs)
    const hasWaitedOut = response.partitions.every(({ bytes, errorCode }) => !bytes.length && !errorCode)
    const poll = { isById: response.isById, sentAtMs, waitedMs, asOfMs: sentAtMs + (hasWaitedOut ? waitedMs : 0) }
    const hasArrived = await this.#receive(response, wants, poll)
    if (!hasArrived && !waitMs) return SHORT_POLL_MS
    this.#fetching.wake()
    return undefined
  }

  /**
   * What is dropped has to be fetched again, which only a partition with nothing in hand is worth: at once if its
   * topic's other partitions wait for it, and otherwise only if the tables that hold things up seem stuck.
   */
  #isWorthDropping(states: readonly PartitionState[]): boolean {
    const seemsStuck = Math.abs(this.#clock.nowMs() - this.#deliveredAtMs) > STUCK_MS
    const isAwaited = ({ partitions, sink }: TopicReader): boolean => partitions.some((each) => !sink.hasRoomFor(each))
    return states.some(
      (state) =>
        !this.#ahead.holds(state) && state.reader.wants(state.partition) && (seemsStuck || isAwaited(state.reader)),
    )
  }

  /** The partitions to ask for, in turn, and whether that is all that this broker leads. */
  #plan(): { states: PartitionState[]; isComplete: boolean } {
    const { cluster, readers } = this.#deps
    const offsetOf = this.#ahead.offsets()
    const [supplies, { hasSpareRoom }] = [this.#ahead.supplies(), this.#ahead]
    const supplyOf = (state: PartitionState): number => supplies.get(state) ?? 0
    const states: PartitionState[] = []
    let isComplete = true
    for (const reader of readers.values()) {
      if (reader.sink.isOver) continue
      isComplete &&= reader.states.size > 0
      const led = [...reader.states.values()].filter((state) => cluster.leaderOf(state) === this.#nodeId)
      // A sink takes its partitions side by side. Fetched one by one, each would tie up a response of its own.
      const isInStep = (state: PartitionState): boolean =>
        hasSpareRoom && reader.states.size > 1 && offsetOf(state) < Math.min(state.end, state.until)
      const isLow = led.some((state) => isInStep(state) && supplyOf(state) < SUPPLY.low) && reader.isReading()
      for (const state of led) {
        const hasRoom = reader.wants(state.partition)
        const isWanted = isInStep(state) ? isLow && supplyOf(state) < SUPPLY.short : hasRoom
        if (offsetOf(state) >= state.until) continue
        if (isWanted && reader.isCurrent(state) && state.restUntilMs <= this.#clock.nowMs()) states.push(state)
        else {
          state.watchedAtMs = -Infinity
          isComplete = false
        }
      }
    }
    return { states: states.sort((a, b) => a.turn - b.turn), isComplete }
  }

  /** Returns whether any records came. */
  async #receive({ frame, partitions }: FetchResponse, wants: readonly Want[], poll: Poll): Promise<boolean> {
    const asked = new Map(wants.map((want) => [`${want.partition} ${want.topic}`, want]))
    const answered = partitions.map((fetched) => ({
      fetched,
      want: asked.get(`${fetched.partition} ${fetched.topic}`)!,
    }))
    const taken = await Promise.all(answered.map(({ fetched, want }) => this.#take(fetched, want, poll)))
    const chunks = taken.flatMap((chunk) => (chunk ? [{ ...chunk, frame }] : []))
    this.#ahead.add(chunks)
    takeTurns(wants, chunks)
    if (chunks.length) this.#delivering.wake()
    else recycleFrame(frame)
    for (const [index, { fetched, want }] of answered.entries()) {
      const { state, offset } = want
      // Only the first partition that has records is sure of room in a response.
      const isOwed = offset < fetched.end && (want === wants[0] || !chunks.length)
      if (taken[index] || (!fetched.errorCode && offset >= fetched.end)) state.starvedSinceMs = undefined
      else if ((fetched.errorCode || isOwed) && !this.#ahead.holds(state)) state.reader.noteStarved(state)
    }
    const unserved = new Set(wants.map(({ state }) => state.reader))
    for (const { state } of chunks) unserved.delete(state.reader)
    for (const reader of unserved) reader.tellIfCaughtUp()
    return chunks.length > 0
  }

  async #take(fetched: FetchedPartition, want: Want, poll: Poll): Promise<Omit<Chunk, 'frame'> | undefined> {
    const { offset, state } = want
    const { reader, partition } = state
    const { start, end, withheld, errorCode } = fetched
    if (!reader.isCurrent(state)) return undefined
    if (errorCode) return void this.#refused(state, errorCode)
    const isWatched = poll.isById || this.#clock.nowMs() - poll.waitedMs - state.watchedAtMs < UNWATCHED_MS
    state.watchedAtMs = isWatched ? this.#clock.nowMs() : -Infinity
    const range = { partition, start: Math.max(start, state.start), end, ...(withheld > 0 && { withheld }) }
    if (end !== state.end) reader.report([range])
    Object.assign(state, { end, withheld })
    reader.tellEnd(state, poll.asOfMs)

    const batches = await RecordBatches.of(fetched, want).catch((error: unknown) => this.#unreadable(want, error))
    if (!batches) return undefined
    if (batches.next < end) state.endSeen = end
    if (batches.next === offset) {
      if (offset >= end && offset === reader.nextOf(partition)) state.deletesSinceMs = poll.sentAtMs
      return undefined
    }
    state.batchBytes = firstBatchBytes(fetched.bytes)
    if (!isWatched) {
      if (!(await reader.confirm(state, range))) return void this.#rest(state)
      state.watchedAtMs = this.#clock.nowMs()
    }
    const markedMs = deletesSinceMs(reader.bookmarkOf(partition).last)
    if (markedMs === undefined) state.deletesSinceMs ??= poll.sentAtMs
    const sinceMs = Math.max(markedMs ?? 0, state.deletesSinceMs ?? 0)
    if (batches.hasGaps && !(await this.#hasAllDeletes(want, poll.sentAtMs - sinceMs))) return undefined
    return { state, offset, end, batches, deletesSinceMs: sinceMs }
  }

  /** For records with offsets missing between them. Stops the table if those may have been tombstones. */
  async #hasAllDeletes(want: Want, ageMs: number): Promise<boolean> {
    const life = await this.#deps.tombstoneLives.of(want.topic)
    if (ageMs <= life.ms) return true
    if (want.state.reader.isCurrent(want.state)) this.#unreadable(want, lostDeletes(want, want.offset, life))
    return false
  }

  #unreadable({ offset, state }: Want, error: unknown): undefined {
    const { reader, partition } = state
    // If the sink has yet to get there, this batch is met again when it has.
    if ((reader.nextOf(partition) ?? state.start) < offset) this.#rest(state)
    else reader.stop(error)
    return undefined
  }

  #refused(state: PartitionState, errorCode: number): void {
    const failure = topicFailure(state.topic, errorCode)
    const code = kafkaCodeOf(failure)
    this.#deps.context.log.debug({ topic: state.topic, partition: state.partition }, failure.message)
    this.#deps.onStale()
    this.#rest(state)
    if (!isTransient(failure)) state.reader.stop(failure)
    // What was read ahead is delivered first: it may be all that is left of those records.
    else if (this.#ahead.holds(state)) return
    else if (code === 'OFFSET_OUT_OF_RANGE' || code === 'UNKNOWN_TOPIC_OR_PARTITION') state.reader.recheck()
  }

  #rest(state: PartitionState): void {
    state.watchedAtMs = -Infinity
    state.restUntilMs = this.#clock.nowMs() + REST_AFTER_ERROR_MS
  }
}
