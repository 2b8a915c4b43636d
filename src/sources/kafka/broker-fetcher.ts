import { setImmediate } from 'node:timers/promises'
import type { Clock } from '../../core/clock.js'
import type { Context } from '../../core/context.js'
import { isTransient } from '../../core/errors.js'
import { retry } from '../../core/retry.js'
import type { Cluster } from './cluster.js'
import type { PartitionState, TopicReader } from './topic-reader.js'
import { Wakeup } from './wakeup.js'
import { kafkaCodeOf, topicFailure } from './wire/failures.js'
import { type FetchedPartition, fetchFrom, type FetchResponse } from './wire/fetch.js'
import { FETCH_BYTES } from './wire/frame-pool.js'
import { RecordBatches } from './wire/record-batches.js'
import type { RunReader } from './wire/run-reader.js'
import { recycleFrame } from './wire/socket-thread.js'

export interface FetcherParts {
  cluster: Cluster
  runReader: RunReader
  readers: ReadonlyMap<string, TopicReader>
  context: Context
  /** A sink has taken more. */
  onProgress(): void
  /** Leaders may have moved. */
  onStale(): void
}

/** One partition's part of a response, until its sink has taken it. */
interface Chunk {
  state: PartitionState
  /** Where it was fetched from. */
  offset: number
  /** The log's end at the time. */
  end: number
  batches: RecordBatches
  frame: Buffer
}

interface Want {
  topic: string
  partition: number
  offset: number
  state: PartitionState
}

const LONG_POLL_MS = 500
const SHORT_POLL_MS = 100
const REST_AFTER_ERROR_MS = 250
/** Deleting, creating and refilling a topic takes longer than this. */
const UNWATCHED_MS = 200
/** A leader moves in less. */
const STARVED_MS = 3000
const SMALLEST_FETCH_BYTES = 2 ** 20
/** One being decoded, one arriving, and one that waits for a sink with no room. */
const MAX_FRAMES = 3

/** Supplies the sinks with the partitions that one broker leads, fetching each response while the one before is decoded. */
export class BrokerFetcher {
  readonly #nodeId: number
  readonly #parts: FetcherParts
  readonly #clock: Clock
  readonly #fetching: Wakeup
  readonly #delivering: Wakeup
  /** In the order of their arrival. */
  #chunks: Chunk[] = []
  #turns = 0

  constructor(nodeId: number, parts: FetcherParts) {
    this.#nodeId = nodeId
    this.#parts = parts
    this.#clock = parts.context.clock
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
    const { context } = this.#parts
    while (!context.signal.aborted) await this.#fetching.wait(await retry(context, () => this.#fetch()))
  }

  async #deliverLoop(): Promise<void> {
    while (!this.#parts.context.signal.aborted) {
      const chunk = this.#chunks.find(({ state }) => !this.#isCurrent(state) || state.reader.isWanted())
      if (!chunk) await this.#delivering.wait()
      else {
        this.#deliver(chunk)
        // Lets loads, heartbeats and the next response move on.
        await setImmediate()
      }
    }
  }

  #isCurrent(state: PartitionState): boolean {
    const { reader, partition } = state
    return reader.states.get(partition) === state && !reader.sink.isOver
  }

  /** Hands over one run. */
  #deliver(chunk: Chunk): void {
    const { state, batches, offset } = chunk
    const { reader, partition, until } = state
    const isWithin = (next: number | undefined): boolean =>
      next === undefined ? offset <= state.start : offset <= next && next < Math.min(batches.next, until)
    const from = reader.nextOf(partition)
    if (this.#isCurrent(state) && isWithin(from)) {
      try {
        reader.sink.accept({ ...this.#parts.runReader.read(batches, from ?? offset, until), from })
      } catch (error) {
        reader.stop(error)
      }
      if (isWithin(reader.nextOf(partition))) return
      state.endSeen = chunk.end
      reader.tellIfCaughtUp()
    }
    this.#drop((each) => each === chunk)
    this.#fetching.wake()
    this.#parts.onProgress()
  }

  #drop(isDone: (chunk: Chunk) => boolean): void {
    const frames = this.#frames(this.#chunks)
    this.#chunks = this.#chunks.filter((chunk) => !isDone(chunk))
    for (const { frame } of this.#chunks) frames.delete(frame)
    for (const frame of frames) recycleFrame(frame)
  }

  #frames(chunks: readonly Chunk[]): Set<Buffer> {
    return new Set(chunks.map(({ frame }) => frame))
  }

  /** Makes one request, if one is due. Returns the longest wait before the next. */
  async #fetch(): Promise<number | undefined> {
    const { cluster, onStale } = this.#parts
    if (this.#frames(this.#chunks.filter(({ state }) => state.reader.isWanted())).size > 1) return undefined
    const { wants, isComplete } = this.#plan()
    if (!wants.length) return isComplete ? undefined : REST_AFTER_ERROR_MS
    if (this.#frames(this.#chunks).size >= MAX_FRAMES) this.#drop(({ state }) => !state.reader.isWanted())

    const maxBytes = Math.max(SMALLEST_FETCH_BYTES, Math.floor(FETCH_BYTES / cluster.brokers.size))
    const isBehind = wants.some(({ offset, state }) => offset < state.end)
    // A long poll would keep a partition that was left out waiting when its sink has room again.
    const waitMs = isBehind ? SHORT_POLL_MS : isComplete ? LONG_POLL_MS : 0
    const link = cluster.link(cluster.brokers.get(this.#nodeId)!, 'fetch')
    const sentAtMs = this.#clock.nowMs()
    const response = await fetchFrom(link, wants, { maxBytes, waitMs }).catch((error: unknown) => {
      for (const { state } of wants) state.watchedAtMs = -Infinity
      onStale()
      throw error
    })
    // The broker's share of a long poll is watched; the rest may be this process standing still.
    const hasArrived = await this.#receive(response, wants, Math.min(this.#clock.nowMs(), sentAtMs + waitMs) - sentAtMs)
    if (!hasArrived && !waitMs) return SHORT_POLL_MS
    this.#fetching.wake()
    return undefined
  }

  /** What to ask for, guessing that the sinks will take all that has been fetched so far. */
  #plan(): { wants: Want[]; isComplete: boolean } {
    const { cluster, readers } = this.#parts
    const ahead = new Map<PartitionState, number>()
    const offsetOf = (state: PartitionState): number =>
      ahead.get(state) ?? state.reader.nextOf(state.partition) ?? state.start
    for (const { state, offset, batches } of this.#chunks)
      if (offset <= offsetOf(state)) ahead.set(state, Math.max(batches.next, offsetOf(state)))
    const wants: Want[] = []
    let isComplete = true
    for (const reader of readers.values()) {
      if (reader.sink.isOver) continue
      const isWanted = reader.isWanted()
      isComplete &&= isWanted
      for (const state of reader.states.values()) {
        if (cluster.leaderOf(state) !== this.#nodeId) continue
        const offset = offsetOf(state)
        if (offset >= state.until) continue
        if (isWanted && state.restUntilMs <= this.#clock.nowMs())
          wants.push({ topic: state.topic, partition: state.partition, offset, state })
        else {
          state.watchedAtMs = -Infinity
          isComplete = false
        }
      }
    }
    return { wants: wants.sort((a, b) => a.state.turn - b.state.turn), isComplete }
  }

  /** Returns whether any records came. */
  async #receive({ frame, partitions }: FetchResponse, wants: readonly Want[], polledMs: number): Promise<boolean> {
    const asked = new Map(wants.map((want) => [`${want.partition} ${want.topic}`, want]))
    const answered = partitions.map((fetched) => ({
      fetched,
      want: asked.get(`${fetched.partition} ${fetched.topic}`)!,
    }))
    const taken = await Promise.all(answered.map(({ fetched, want }) => this.#take(fetched, want, polledMs)))
    const chunks = taken.flatMap((chunk) => (chunk ? [{ ...chunk, frame }] : []))
    this.#chunks.push(...chunks)
    this.#takeTurns(wants, chunks)
    if (chunks.length) this.#delivering.wake()
    else recycleFrame(frame)
    for (const [index, { fetched, want }] of answered.entries()) {
      // Only the first partition that has records is sure of room in a response.
      const isOwed = want.offset < fetched.end && (want === wants[0] || !chunks.length)
      if (taken[index] || (!fetched.errorCode && want.offset >= fetched.end)) want.state.starvedSinceMs = undefined
      else if (fetched.errorCode || isOwed) this.#starved(want.state)
    }
    const unserved = new Set(wants.map(({ state }) => state.reader))
    for (const { state } of chunks) unserved.delete(state.reader)
    for (const reader of unserved) reader.tellIfCaughtUp()
    return chunks.length > 0
  }

  /** A partition with a backlog goes to the back of the queue once served, so quiet ones never wait behind it. */
  #takeTurns(wants: readonly Want[], served: readonly Chunk[]): void {
    const backlogged = served.filter(({ batches, end }) => batches.next < end)
    for (const { state } of backlogged) state.turn = ++this.#turns
    if (backlogged.length) return
    // Only the first partition of a response may exceed its limit, so one with a huge batch must get to be first.
    const states = new Set(served.map(({ state }) => state))
    for (const { state, offset } of wants) if (offset < state.end && !states.has(state)) state.turn = -++this.#turns
  }

  async #take(fetched: FetchedPartition, want: Want, polledMs: number): Promise<Omit<Chunk, 'frame'> | undefined> {
    const { offset, state } = want
    const { reader } = state
    const { start, end, errorCode } = fetched
    if (!this.#isCurrent(state)) return undefined
    if (errorCode) return void this.#refused(state, errorCode)
    const isWatched = this.#clock.nowMs() - polledMs - state.watchedAtMs < UNWATCHED_MS
    state.watchedAtMs = isWatched ? this.#clock.nowMs() : -Infinity
    const range = { partition: state.partition, start: Math.max(start, state.start), end }
    if (end !== state.end) reader.report([range])
    state.end = end

    const batches = await RecordBatches.of(fetched, offset).catch((error: unknown) => this.#unreadable(want, error))
    if (!batches) return undefined
    if (batches.next < end) state.endSeen = end
    if (batches.next === offset) return undefined
    if (!isWatched) {
      if (!(await reader.confirm(state, range))) return void this.#rest(state)
      state.watchedAtMs = this.#clock.nowMs()
    }
    return { state, offset, end, batches }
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
    this.#parts.context.log.debug({ topic: state.topic, partition: state.partition }, failure.message)
    this.#parts.onStale()
    this.#rest(state)
    if (!isTransient(failure)) state.reader.stop(failure)
    // What was read ahead is delivered first: it may be all that is left of those records.
    else if (this.#chunks.some((chunk) => chunk.state === state)) return
    else if (code === 'OFFSET_OUT_OF_RANGE' || code === 'UNKNOWN_TOPIC_OR_PARTITION') state.reader.recheck()
  }

  #starved(state: PartitionState): void {
    state.starvedSinceMs ??= this.#clock.nowMs()
    if (this.#clock.nowMs() - state.starvedSinceMs < STARVED_MS || !this.#isCurrent(state)) return
    if (!this.#chunks.some((chunk) => chunk.state === state)) state.reader.starve(state)
  }

  #rest(state: PartitionState): void {
    state.watchedAtMs = -Infinity
    state.restUntilMs = this.#clock.nowMs() + REST_AFTER_ERROR_MS
  }
}
