import type { Context } from '../../core/context.js'
import { SyncError } from '../../core/errors.js'
import type { RecordRun } from '../../core/records.js'
import { retry } from '../../core/retry.js'
import type { PartitionRange, RecordLog } from '../../core/source.js'
import { type Cluster } from './cluster.js'
import type { TopicChoice } from './topic-choice.js'
import { kafkaCodeOf, topicFailure } from './wire/failures.js'
import { fetchFrom, type Place } from './wire/fetch.js'
import { FETCH_BYTES } from './wire/frame-pool.js'
import { RecordBatches } from './wire/record-batches.js'
import { RunReader } from './wire/run-reader.js'
import { recycleFrame } from './wire/socket-thread.js'

/** Runs a step that talks to Kafka, as often as its caller sees fit. */
type Persist = <T>(step: () => Promise<T>) => Promise<T>

const SCAN_WAIT_MS = 100

function orThrow<T>(outcome: T | SyncError): T {
  if (outcome instanceof SyncError) throw outcome
  return outcome
}

/** A connector's topics, read without joining its group. */
export class KafkaLog implements RecordLog {
  readonly #cluster: Cluster
  readonly #choice: TopicChoice
  readonly #persist: Persist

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
    this.#persist = context ? (step) => retry(context, () => attempt(step)) : attempt
  }

  async topics(): Promise<string[]> {
    await this.#persist(() => this.#cluster.refresh())
    return [...this.#cluster.topics.keys()].filter(this.#choice.includes).sort()
  }

  ranges(topic: string): Promise<PartitionRange[]> {
    return this.#persist(async () => orThrow((await this.#cluster.ranges([topic])).get(topic)!))
  }

  async offsetAt(topic: string, partition: number, timeMs: number): Promise<number> {
    // The end comes first: a record that arrives between the two requests must not be passed over.
    const { end } = (await this.ranges(topic))[partition]!
    const offsets = await this.#persist(async () =>
      orThrow((await this.#cluster.offsetsAt([topic], Math.max(timeMs, 0))).get(topic)!),
    )
    return offsets[partition]! < 0 ? end : offsets[partition]!
  }

  async *scan(topic: string, partition: number, from: number, until: number): AsyncGenerator<RecordRun> {
    const reader = new RunReader()
    for (let position = from; position < until;) {
      // Many callers want only the first record. However low the limit, a broker sends one whole batch.
      const maxBytes = position === from ? 1 : FETCH_BYTES
      const batches = await this.#persist(() => this.#fetch({ topic, partition }, position, maxBytes))
      if (!batches) return
      try {
        while (position < Math.min(batches.next, until)) {
          const run = reader.read(batches, position, until)
          position = run.next
          yield run
        }
      } finally {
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

  async close(): Promise<void> {
    this.#cluster.close()
  }

  /** Undefined at the end of the log. */
  async #fetch(place: Place, offset: number, maxBytes: number): Promise<RecordBatches | undefined> {
    const link = this.#cluster.leaderLink(place, 'scan')
    const where = `offset ${offset} of partition ${place.partition} of ${place.topic}`
    const { partitions } = await fetchFrom(link, [{ ...place, offset }], { maxBytes, waitMs: SCAN_WAIT_MS })
    const [fetched] = partitions
    if (fetched?.errorCode) {
      const failure = topicFailure(place.topic, fetched.errorCode)
      if (kafkaCodeOf(failure) !== 'OFFSET_OUT_OF_RANGE') throw failure
      const message = `Kafka no longer holds ${where}: the log moved while it was being read. Try again.`
      throw new SyncError('POSITION_OUT_OF_RANGE', message, { cause: failure.cause })
    }
    const batches = fetched && (await RecordBatches.of(fetched, offset))
    if (batches && batches.next > offset) return batches
    if (fetched && offset >= fetched.end) return undefined
    const causes = "It may be throttling this client, or its disk may be damaged there: see the broker's log."
    throw new SyncError('UNAVAILABLE', `Kafka sent nothing for ${where}. ${causes}`)
  }
}
