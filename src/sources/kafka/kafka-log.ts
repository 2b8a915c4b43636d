import type { RecordIdentity } from '../../core/checkpoint.js'
import { alsoStoppedBy, type Context } from '../../core/context.js'
import { SyncError } from '../../core/errors.js'
import type { RecordRun } from '../../core/records.js'
import { retry } from '../../core/retry.js'
import type { Bookmark, PartitionRange, RecordLog, Withheld } from '../../core/source.js'
import type { Continuity } from '../positions.js'
import type { Cluster } from './cluster.js'
import { deletesSinceMs, TombstoneLives } from './compaction.js'
import { offsetsAt, rangesOf } from './offsets.js'
import type { TopicChoice } from './topic-choice.js'
import { endOfEpoch } from './wire/epoch-end.js'
import { kafkaCodeOf, topicFailure } from './wire/failures.js'
import {
  type FetchedPartition,
  type FetchPosition,
  type TopicPartition,
  READ_COMMITTED,
  READ_UNCOMMITTED,
} from './wire/fetch.js'
import { FETCH_BYTES } from './wire/frame-pool.js'
import { describeWithheldBatches, RecordBatches } from './wire/record-batches.js'
import { RunReader } from './wire/run-reader.js'
import { recycleFrame } from './wire/socket-thread.js'

/** Runs a step that talks to Kafka, as often as its caller sees fit. */
type Persist = <T>(step: () => Promise<T>) => Promise<T>

const SCAN_WAIT_MS = 100
/** How much of what lies behind an open transaction is looked at. */
const WITHHELD_BYTES = 2 ** 20

function orThrow<T>(outcome: T | SyncError): T {
  if (outcome instanceof SyncError) throw outcome
  return outcome
}

/** A connector's topics, read without joining its group. */
export class KafkaLog implements RecordLog {
  readonly beginsAtZero = true
  readonly #cluster: Cluster
  readonly #choice: TopicChoice
  readonly #persist: Persist
  readonly #closing = new AbortController()

  /** With a context it waits out outages; without, each call makes one attempt. */
  constructor(cluster: Cluster, choice: TopicChoice, context?: Context) {
    this.#cluster = cluster
    this.#choice = choice
    let isStale = context !== undefined
    const attempt: Persist = async (step) => {
      try {
        if (isStale) await cluster.refresh()
        isStale = false
        return await step()
      } catch (error) {
        isStale = true
        throw error
      }
    }
    // Closing fails the requests in flight, which is no outage.
    const open = context && alsoStoppedBy(context, this.#closing.signal)
    this.#persist = open ? (step) => retry(open, () => attempt(step)) : attempt
  }

  async topics(): Promise<string[]> {
    await this.#persist(() => this.#cluster.refresh())
    return [...this.#cluster.topics.keys()].filter(this.#choice.includes).sort()
  }

  ranges(topic: string): Promise<PartitionRange[]> {
    return this.#persist(async () => orThrow((await rangesOf(this.#cluster, [topic])).get(topic)!))
  }

  async offsetAt(topic: string, partition: number, timeMs: number): Promise<number> {
    return (await this.offsetsAt(topic, timeMs))[partition]!
  }

  /** `offsetAt` for each partition. */
  async offsetsAt(topic: string, timeMs: number): Promise<number[]> {
    // The ends come first: a record that arrives between the two requests must not be passed over.
    const ranges = await this.ranges(topic)
    const offsets = await this.#persist(async () =>
      orThrow((await offsetsAt(this.#cluster, [topic], Math.max(timeMs, 0))).get(topic)!),
    )
    return ranges.map(({ partition, end }) => (offsets[partition]! < 0 ? end : offsets[partition]!))
  }

  async *scan(
    topic: string,
    partition: number,
    from: number,
    until: number,
    mostBytes = FETCH_BYTES,
  ): AsyncGenerator<RecordRun> {
    const reader = new RunReader()
    for (let position = from; position < until;) {
      // Many callers want only the first record. However low the limit, a broker sends one whole batch.
      const maxBytes = position === from ? 1 : mostBytes
      const batches = await this.#persist(() => this.#fetch({ topic, partition }, position, maxBytes))
      if (!batches) return
      try {
        while (position < Math.min(batches.next, until)) {
          const run = reader.read(batches, position, until)
          position = run.next
          yield run
        }
      } finally {
        batches.close()
        // The garbage collector does not count shared memory, so frames that were left to it would pile up.
        recycleFrame(batches.bytes)
      }
    }
  }

  /** Whether the offset is taken by a transaction's marker, or by a record that was aborted. */
  async isMarker(topic: string, partition: number, offset: number): Promise<boolean> {
    const batches = await this.#persist(() => this.#fetch({ topic, partition }, offset, 1))
    if (batches) recycleFrame(batches.bytes)
    return batches?.startsHidden ?? false
  }

  /** What topic ids and leader epochs say of the log up to `next`, where the broker offers them. */
  async continuityOf(topic: string, range: PartitionRange, next: number, last: RecordIdentity): Promise<Continuity> {
    const place = { topic, partition: range.partition }
    const { topicId } = this.#cluster.leadershipOf(place) ?? {}
    if (topicId && last.topicId && topicId !== last.topicId) return { kind: 'recreated' }
    if (last.epoch === undefined || next < range.start) return { kind: 'unknown' }
    const isSameTopic = topicId !== undefined && topicId === last.topicId
    const end = await this.#persist(() => this.#endOfEpoch(place, last.epoch!, isSameTopic))
    if (!end) return { kind: 'unknown' }
    if (end.offset <= last.offset) return { kind: 'truncated', offset: end.offset }
    // Between the last record and `next` there were only markers and aborted records.
    for await (const { count } of this.scan(topic, range.partition, end.offset, Math.min(next, range.end)))
      if (count) return { kind: 'truncated', offset: end.offset }
    return { kind: isSameTopic && end.epoch === last.epoch ? 'intact' : 'unknown' }
  }

  async mayHaveLostDeletes(topic: string, { partition, end }: PartitionRange, bookmark: Bookmark): Promise<boolean> {
    const sinceMs = deletesSinceMs(bookmark.last)
    if (sinceMs === undefined) return false
    const life = await this.#persist(() => new TombstoneLives(this.#cluster).of(topic))
    if (this.#cluster.context.clock.nowMs() - sinceMs <= life.ms) return false
    for (let position = bookmark.next!; position < end;) {
      const batches = await this.#persist(() => this.#fetch({ topic, partition }, position, FETCH_BYTES))
      if (!batches) break
      recycleFrame(batches.bytes)
      if (batches.hasGaps) return true
      position = batches.next
    }
    return false
  }

  async withheld(topic: string, { partition, end, withheld = 0 }: PartitionRange): Promise<Withheld> {
    const place = { topic, partition }
    const { fetched } = await this.#persist(() => this.#request(place, end, WITHHELD_BYTES, READ_UNCOMMITTED))
    if (!fetched) return { hidesCommitted: true }
    const found = describeWithheldBatches(fetched.bytes, end + withheld)
    recycleFrame(fetched.bytes)
    return found
  }

  async close(): Promise<void> {
    this.#closing.abort()
    this.#cluster.close()
  }

  async #endOfEpoch(place: TopicPartition, epoch: number, isSameTopic: boolean): ReturnType<typeof endOfEpoch> {
    const currentEpoch = this.#cluster.leadershipOf(place)?.epoch ?? -1
    if (currentEpoch === epoch) return { epoch, offset: Infinity }
    if (currentEpoch > epoch)
      return endOfEpoch(this.#cluster.leaderLink(place, 'control'), place, { epoch, currentEpoch })
    if (!isSameTopic || currentEpoch < 0) return undefined
    const cause = `Kafka names a leader for partition ${place.partition} of ${place.topic} that has since been replaced.`
    throw new SyncError('UNAVAILABLE', `${cause} Check that the brokers can reach their controllers.`)
  }

  /** Asks again for as long as a quota drops the response. */
  async #request(
    place: TopicPartition,
    offset: number,
    maxBytes: number,
    isolation: number,
  ): Promise<{ asked: FetchPosition; fetched: FetchedPartition | undefined }> {
    for (;;) {
      this.#cluster.context.signal.throwIfAborted()
      const asked = { ...place, offset, leader: this.#cluster.leadershipOf(place)! }
      const response = await this.#cluster.fetch('scan', [asked], { maxBytes, waitMs: SCAN_WAIT_MS, isolation })
      const [fetched] = response.partitions
      if (fetched || !response.clientSideThrottleTime) return { asked, fetched }
    }
  }

  /** Undefined at the end of the log. */
  async #fetch(place: TopicPartition, offset: number, maxBytes: number): Promise<RecordBatches | undefined> {
    const where = `offset ${offset} of partition ${place.partition} of ${place.topic}`
    const { asked, fetched } = await this.#request(place, offset, maxBytes, READ_COMMITTED)
    if (fetched?.errorCode) {
      const failure = topicFailure(place.topic, fetched.errorCode)
      if (kafkaCodeOf(failure) !== 'OFFSET_OUT_OF_RANGE') throw failure
      const message = `Kafka no longer holds ${where}: the log moved while it was being read. Try again.`
      throw new SyncError('POSITION_OUT_OF_RANGE', message, { cause: failure.cause })
    }
    const batches = fetched && (await RecordBatches.of(fetched, asked))
    if (batches && batches.next > offset) return batches
    if (fetched && offset >= fetched.end) return undefined
    const cause = "Its disk may be damaged there: see the broker's log."
    throw new SyncError('UNAVAILABLE', `Kafka sent nothing for ${where}. ${cause}`)
  }
}
