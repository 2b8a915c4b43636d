import { ChangeReader } from '../changes/change-reader.js'
import { UnknownSchema } from '../changes/framing.js'
import type { ReadDocuments } from '../changes/mongo/document-updates.js'
import {
  isTaken,
  NEEDS_NEW_BATCH,
  type NeedsEarlierRecords,
  type NeedsLaterRecords,
  type NotTaken,
  type Taken,
} from '../changes/read-result.js'
import type { SchemaSource } from '../changes/schemas/schema-source.js'
import type { ChangeBatch } from '../core/batch.js'
import { hasPositions, positionOf, type Span } from '../core/checkpoint.js'
import type { Clock } from '../core/clock.js'
import { SyncError } from '../core/errors.js'
import { releaseRecordMemory } from '../core/record-memory.js'
import type { RecordRun } from '../core/records.js'
import type { Bookmark, OffsetSpan, OwnedTopic, TableFacts } from '../core/source.js'
import type { TableSettings } from '../core/table.js'
import { shapeChanges } from '../shaping/shape-changes.js'
import { LookBack } from './order/look-back.js'
import { OrderedScan, type ScanSpan } from './order/ordered-scan.js'
import { TimeOrder } from './order/time-order.js'

export interface BatchOptions {
  maxBytes: number
  maxDeadLettersInARow: number
  /** Without it, a delete that waits for its create is never overdue. */
  clock?: Pick<Clock, 'nowMs'>
  /** True of records that are to count as dead letters, even if they can be read. */
  rejects?(partition: number, offset: number): boolean
  /** For MongoDB's updates that say only what changed. Without it, earlier documents count as unavailable. */
  readDocuments?: ReadDocuments
  onRecord?(partition: number, offset: number, result: Taken): void
}

type TopicFacts = Pick<OwnedTopic, 'name' | 'partitions' | 'named' | 'log' | 'isCutShort'>

export type StopReason = NotTaken | { kind: 'needs-records' | 'no-room' | 'not-a-table' }

/** The one loop over records. It takes a topic's records in the order of time, and gathers them into batches. */
export class Batcher {
  /** Records are added here. */
  readonly order: TimeOrder
  /** When the first record of the open batch was produced, by partition. */
  oldestMs = new Map<number, number>()
  readonly #topic: TopicFacts
  readonly #options: BatchOptions
  readonly #settings: TableSettings
  readonly #reader: ChangeReader
  readonly #schemas: SchemaSource | undefined
  /** Where the open batch began. */
  readonly #starts = new Map<number, Bookmark>()
  /** See `Ledger.starts`. */
  readonly #firstOffsets: Record<string, number>
  readonly #followsFormerTopic: boolean
  /** Where the logs start, for partitions that have no position. */
  #logStarts = new Map<number, number>()
  #records = 0
  #deadInARow = 0
  #isTable: boolean
  #isFirstLoad: boolean

  /** Starts from the writer's checkpoint. */
  constructor(topic: TopicFacts, writer: TableFacts, schemas: SchemaSource | undefined, options: BatchOptions) {
    const { checkpoint } = writer.state
    this.#topic = topic
    this.#options = options
    this.#settings = writer.settings
    this.#reader = new ChangeReader(writer, schemas)
    this.#schemas = schemas
    this.#isTable = checkpoint !== undefined
    this.#isFirstLoad = !hasPositions(checkpoint)
    this.#firstOffsets = checkpoint?.ledger?.starts ?? {}
    this.#followsFormerTopic = checkpoint?.ledger?.formerTopicUntilMicros !== undefined
    for (const partition of topic.partitions) {
      const position = positionOf(checkpoint?.positions, String(partition))
      this.#starts.set(partition, position ? { next: Number(position.at), last: position.last } : {})
    }
    this.order = new TimeOrder(this.#starts, this.#reader.events)
  }

  get bytes(): number {
    return this.#reader.bytes
  }

  /** A partition with no position counts as read from offset 0, so the first commit gives one to each that starts later. */
  async noteLogStarts(): Promise<void> {
    if ([...this.#starts.values()].every(({ next }) => next !== undefined)) return
    const ranges = await this.#topic.log.ranges(this.#topic.name)
    const unplaced = ranges.filter(
      ({ partition, start }) => start > 0 && this.#starts.get(partition)?.next === undefined,
    )
    this.#logStarts = new Map(unplaced.map(({ partition, start }) => [partition, start]))
  }

  /** Takes records until it cannot, and says why. */
  read(roomBytes = Infinity): StopReason {
    try {
      return this.#read(this.bytes + roomBytes)
    } catch (error) {
      if (error instanceof UnknownSchema) return { kind: 'needs-schema', id: error.id }
      throw error
    }
  }

  /** Reads again what the table has taken, as far as the next record needs. */
  async lookBack(need: NeedsEarlierRecords | NeedsLaterRecords): Promise<void> {
    const { log, name } = this.#topic
    const queues = new Map(this.order.queues.map((queue) => [queue.partition, queue]))
    const taken = (await log.ranges(name)).map(({ partition, start }) => {
      const { run, index = 0, taken: place } = queues.get(partition) ?? {}
      const first = this.#firstOffsets[partition] ?? 0
      const [from, end] = [Math.max(start, first), run?.offsets[index] ?? place?.next ?? 0]
      const followsLost = this.#followsFormerTopic || (start > first && place?.last !== undefined)
      return { partition, from, until: Math.max(from, end), followsLost, lastMs: place?.last?.timestampMs }
    })
    const { order } = this.#reader
    const lookBack = new LookBack(this.#reader, this.#schemas, this.#scan)
    if (need.kind === 'needs-earlier-records')
      return order.repeats.recall(need.log, await lookBack.seenSince(need, taken))
    for (const span of taken) span.from = Math.max(span.from, await log.offsetAt(name, span.partition, need.sinceMs))
    order.overtaking = await lookBack.overtaking(need, taken)
  }

  /** For commands, which can wait: reads spans of the topic and yields the batches that fill. False if it is no table. */
  async *readSpans(spans: readonly OffsetSpan[], scanSpan = this.#scan): AsyncGenerator<ChangeBatch, boolean> {
    const scan = new OrderedScan(this.order, spans, scanSpan)
    try {
      while (await scan.supply()) if (!(yield* this.#readAdded())) return false
      return true
    } finally {
      await scan.close()
    }
  }

  /** As `readSpans`, for a run that waits for no other. */
  readRun(run: RecordRun): AsyncGenerator<ChangeBatch, boolean> {
    this.order.add(run, 0)
    return this.#readAdded()
  }

  /** The open batch, unless there is nothing to commit. It ends at once, and is then shaped. */
  flush(readDocuments = this.#options.readDocuments): Promise<ChangeBatch> | undefined {
    const isAtEnd = this.order.isAtEnd && !this.#topic.isCutShort
    this.#reader.keyChanges.noteTime(this.#options.clock?.nowMs() ?? 0, isAtEnd)
    // Markers and heartbeats alone make no table.
    const spans = this.#isTable ? this.#endSpans() : []
    if (!spans.length) return undefined
    this.oldestMs = new Map()
    this.#records = 0
    const { reachedMicros = 0 } = this.#reader.order
    const { completeDocuments, ...decoded } = this.#reader.take()
    // While records or a delete wait, more changes of their time may be among them.
    const heldMicros = (decoded.columnNotes?.keyChange?.heldDeletes ?? []).map(({ atMicros }) => atMicros - 1)
    const complete = reachedMicros > 0 && {
      completeThroughMicros: Math.min(reachedMicros - (isAtEnd ? 0 : 1), ...heldMicros),
    }
    const missedOffsets = this.#isFirstLoad ? [...this.#logStarts.values()].reduce((sum, start) => sum + start, 0) : 0
    this.#isFirstLoad = false
    const shape = (): ReturnType<typeof shapeChanges> => shapeChanges(decoded, this.#settings)
    const shaped = completeDocuments ? completeDocuments(readDocuments ?? (async () => new Map())).then(shape) : shape()
    return shaped.then((batch) => ({ ...batch, ...complete, missedOffsets, spans }))
  }

  readonly #scan: ScanSpan = ({ partition, from, until }, maxBytes) =>
    this.#topic.log.scan(this.#topic.name, partition, from, until, maxBytes)

  #read(mostBytes: number): StopReason {
    const { order } = this
    const reader = this.#reader
    const { rejects, onRecord } = this.#options
    let lastRun: RecordRun | undefined
    for (let queue; (queue = order.next());) {
      if (reader.bytes >= mostBytes) return { kind: 'no-room' }
      const { partition, index } = queue
      const run = queue.run!
      const offset = run.offsets[index]!
      if (run !== lastRun) {
        reader.startRun((lastRun = run))
        if (!this.oldestMs.has(partition)) this.oldestMs.set(partition, run.timestampsMs[index]!)
      }
      const result = rejects?.(partition, offset)
        ? reader.reject(run, index, 'it was left out')
        : reader.read(run, index)
      if (!isTaken(result)) return result
      if (result.kind === 'not-a-change' && !this.#isTable && !this.#topic.named) return { kind: 'not-a-table' }
      queue.shift()
      if (queue.run !== run) releaseRecordMemory(run.bytes)
      onRecord?.(partition, offset, result)
      if (this.#count(result, partition, offset)) return NEEDS_NEW_BATCH
    }
    return { kind: 'needs-records' }
  }

  async *#readAdded(): AsyncGenerator<ChangeBatch, boolean> {
    for (;;) {
      const stop = this.read()
      if (stop.kind === 'stops-table') throw new SyncError(stop.code, stop.message)
      if (stop.kind === 'needs-schema') await this.#schemas!.fetch(stop.id)
      else if (stop.kind === 'needs-earlier-records' || stop.kind === 'needs-later-records') await this.lookBack(stop)
      else if (stop.kind === 'needs-new-batch') yield this.flush()!
      else return stop.kind === 'needs-records'
    }
  }

  /** Returns whether the batch is full. */
  #count(result: Taken, partition: number, offset: number): boolean {
    this.#records++
    if (result.kind !== 'not-a-change') this.#isTable = true
    if (result.kind === 'change') this.#deadInARow = 0
    else if (result.kind === 'dead-letter' && !result.cause && ++this.#deadInARow >= this.#options.maxDeadLettersInARow)
      throw this.#flood(`partition ${partition} offset ${offset}: ${result.reason}`)
    // Dead letters in a row do not fill a batch: they may be the start of a flood, which must not be committed.
    return (
      (this.#records >= this.#settings.maxRecords && !this.#deadInARow) || this.#reader.bytes >= this.#options.maxBytes
    )
  }

  #flood(last: string): SyncError {
    const remedy = 'Correct the setting and start again, or raise deadLetters.maxInARow if the records really are bad.'
    return new SyncError(
      'DEAD_LETTER_FLOOD',
      `${this.#deadInARow} records in a row of ${this.#topic.name} could not be read, which points to a wrong setting. The last, at ${last}. ${remedy}`,
    )
  }

  /** How each partition has moved since the open batch began. The next batch begins there. */
  #endSpans(): Span[] {
    const spans: Span[] = []
    const places = this.order.queues.map(({ partition, taken }) => ({
      partition,
      taken,
      from: this.#starts.get(partition)?.next,
    }))
    const { isOverdue } = this.#reader.keyChanges
    if (!isOverdue && places.every(({ taken, from }) => taken.next === undefined || taken.next === from)) return spans
    for (const { partition, taken, from } of places) {
      const next = taken.next ?? this.#logStarts.get(partition)
      if (next === from && !(isOverdue && next !== undefined)) continue
      this.#starts.set(partition, { next })
      const note = { ...this.#reader.noteOf(partition), ...(!spans.length && { order: this.#reader.order.stored() }) }
      spans.push({
        stream: String(partition),
        from: from?.toString(),
        to: { at: String(next), last: taken.last, note },
      })
    }
    return spans
  }
}
