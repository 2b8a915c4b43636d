import type { SchemaSource } from '../changes/schemas/schema-source.js'
import type { ChangeBatch } from '../core/batch.js'
import { positionOf } from '../core/checkpoint.js'
import type { Context } from '../core/context.js'
import { messageOf, SyncError } from '../core/errors.js'
import type { RecordRun } from '../core/records.js'
import { retry } from '../core/retry.js'
import type { Bookmark, OwnedTopic, RecordSink } from '../core/source.js'
import { timed } from '../core/timing.js'
import { Batcher } from './batcher.js'
import type { Budget } from './budget.js'
import type { TableLoader } from './table-loader.js'

export interface TopicLoaderParts {
  budget: Budget
  schemas: SchemaSource | undefined
  maxDeadLettersInARow: number
  /** Its signal also aborts when the loader closes. */
  context: Context
  beforeLoad(batch: ChangeBatch): void
  /** Memory was freed, which other topics may be waiting for. */
  onRoom(): void
  onClose(): void
}

interface Sealed {
  batch: ChangeBatch
  bytes: number
  oldestMs: Map<number, number>
}

/** One batch loads while the next fills. */
const MAX_SEALED = 2

/** One topic's way to its table: decides when its batches load, and loads them in order. */
export class TopicLoader implements RecordSink {
  readonly topic: OwnedTopic
  readonly loader: TableLoader
  /** Ends as `ignored` if the topic is not a table. */
  phase: 'open' | 'ignored' | 'closed' = 'open'
  readonly #parts: TopicLoaderParts
  /** Absent while the loader goes back to its checkpoint, and once it is over. */
  #batcher: Batcher | undefined
  /** The first is the one in flight. */
  #sealed: Sealed[] = []
  #mustRewind = true
  #isRestarting = false
  #rewinds = 0
  #hasBacklog = true
  #hasSealedSinceTick = false
  #waitsForSchema = false
  #working: Promise<void> | undefined

  /** `previous` ends when an earlier loader of this topic has finished its load in flight. */
  constructor(topic: OwnedTopic, loader: TableLoader, parts: TopicLoaderParts, previous: Promise<void> | undefined) {
    this.topic = topic
    this.loader = loader
    this.#parts = parts
    parts.budget.update(this)
    this.#work(previous)
    void this.#tick()
  }

  get isOver(): boolean {
    return this.phase !== 'open' || this.loader.failure !== undefined
  }

  get bufferedBytes(): number {
    return this.#sealed.reduce((sum, { bytes }) => sum + bytes, this.#batcher?.bytes ?? 0)
  }

  /** When the oldest record that was read and is not yet committed was produced. */
  oldestPendingMs(partition: number): number | undefined {
    return [...this.#sealed, this.#batcher].find((each) => each?.oldestMs.has(partition))?.oldestMs.get(partition)
  }

  wanted(): ReadonlyMap<number, Bookmark> | undefined {
    if (!this.#batcher || this.#waitsForSchema) return undefined
    if (this.#sealed.length < MAX_SEALED && this.#parts.budget.roomFor(this) > 0) return this.#batcher.bookmarks
    this.#hasBacklog = true
    if (!this.#sealed.length) this.#flush()
    return undefined
  }

  accept(run: RecordRun): boolean {
    const batcher = this.#batcher
    const bookmark = batcher?.bookmarks.get(run.partition)
    if (!batcher || !bookmark || bookmark.next !== run.from || this.#waitsForSchema) return false
    const { budget, context } = this.#parts
    const startMs = performance.now()
    try {
      return this.#read(batcher, run)
    } catch (error) {
      this.fail(error)
      return false
    } finally {
      budget.update(this)
      context.events.emit('timed', { table: this.loader.name, stage: 'decode', ms: performance.now() - startMs })
    }
  }

  caughtUp(): void {
    if (!this.#batcher || this.#waitsForSchema || !this.#hasBacklog) return
    this.#hasBacklog = false
    this.#flush()
  }

  recheck(): void {
    if (!this.#batcher) return
    this.#flush()
    this.#batcher = undefined
    this.#mustRewind = true
    this.#work()
  }

  /** After a reset: drops what is buffered and reads on from the checkpoint, even if the table had stopped. */
  async restart(): Promise<void> {
    // A rewind in flight may have read the checkpoint before the reset, and may yet fail on it.
    do {
      this.#isRestarting = true
      this.#dropOpenBatch()
      await this.#working
    } while (this.#working)
    this.#isRestarting = false
    if (this.phase !== 'open') return
    if (this.loader.failure) this.#parts.context.events.emit('resumed', { table: this.loader.name })
    this.loader.failure = undefined
    this.#batcher = undefined
    this.#mustRewind = true
    this.#work()
    this.topic.wake()
  }

  /** Batches that were already cut hold nothing of the cause, and still load. */
  fail(error: unknown): void {
    if (this.phase === 'open' && !this.#parts.context.signal.aborted) this.loader.stop(error)
    this.#dropOpenBatch()
  }

  async drain(): Promise<boolean> {
    const rewinds = this.#rewinds
    this.#flush()
    while (this.#working) await this.#working
    return this.isOver || this.#rewinds === rewinds
  }

  async close(): Promise<void> {
    this.phase = 'closed'
    this.#sealed.splice(1)
    this.#dropOpenBatch()
    this.#parts.onClose()
    await this.#working
    this.#parts.budget.leave(this)
  }

  #read(batcher: Batcher, run: RecordRun): boolean {
    for (let first = 0; ;) {
      const { index, halt } = batcher.read(run, first, this.#parts.budget.roomFor(this))
      if (halt === 'end') return true
      // Whatever is not taken is offered again.
      if (halt === 'no-room') return false
      if (halt === 'not-a-table') this.#ignore()
      else if (halt instanceof Promise) this.#awaitSchema(halt)
      else this.#flush({ isFull: halt === 'cut' })
      // What came before the record that stops the table still loads.
      if (halt instanceof SyncError) throw halt
      if (halt !== 'cut') return false
      first = index
    }
  }

  #ignore(): void {
    this.#parts.context.log.info(
      { topic: this.topic.name },
      `Leaving ${this.topic.name} alone: it holds no table's changes.`,
    )
    this.phase = 'ignored'
    this.#dropOpenBatch()
  }

  #awaitSchema(fetched: Promise<unknown>): void {
    this.#waitsForSchema = true
    void fetched
      .catch((error: unknown) => this.fail(error))
      .finally(() => {
        this.#waitsForSchema = false
        this.topic.wake()
      })
  }

  #dropOpenBatch(): void {
    this.#batcher = undefined
    this.#freed()
  }

  #freed(): void {
    this.#parts.budget.update(this)
    this.#parts.onRoom()
    this.topic.wake()
  }

  #flush({ isFull = false } = {}): void {
    if (!this.#batcher) return
    const { bytes, oldestMs } = this.#batcher
    const batch = this.#batcher.cut()
    if (!batch) return
    this.#sealed.push({ batch: { ...batch, isFull }, bytes, oldestMs })
    this.#hasSealedSinceTick = true
    this.#work()
  }

  /** Ticks fall on multiples of the interval, so that all tables and instances wake the warehouse together. */
  async #tick(): Promise<void> {
    const { clock, signal } = this.#parts.context
    const { everyMs } = this.loader.settings
    for (let dueMs = 0; this.phase === 'open';) {
      dueMs = Math.max(dueMs + everyMs, (Math.floor(clock.nowMs() / everyMs) + 1) * everyMs)
      try {
        await clock.sleep(Math.min(dueMs - clock.nowMs(), 2 * everyMs), signal)
      } catch {
        return
      }
      // Behind a load in flight the batch goes on filling, and loads as soon as the loader has caught up again.
      if (this.#sealed.length) this.#hasBacklog = true
      // A backlog that is filling batches needs no tick.
      else if (!(this.#hasBacklog && this.#hasSealedSinceTick)) this.#flush()
      this.#hasSealedSinceTick = false
    }
  }

  #work(after?: Promise<void>): void {
    this.#working ??= Promise.resolve(after)
      .then(() => this.#loadInOrder())
      .catch((error: unknown) => {
        this.#sealed = []
        this.#working = undefined
        this.fail(error)
      })
  }

  async #loadInOrder(): Promise<void> {
    for (;;) {
      const [next] = this.#sealed
      if (next) await this.#load(next.batch)
      else if (this.#mustRewind && !this.isOver) await this.#rewind()
      else break
      this.#freed()
    }
    this.#working = undefined
  }

  async #load(batch: ChangeBatch): Promise<void> {
    const { beforeLoad, context } = this.#parts
    beforeLoad(batch)
    if ((await this.loader.load(batch)) === 'fenced') {
      context.log.info(
        { table: this.loader.name },
        `The checkpoint of ${this.loader.name} has moved. Reading on from there.`,
      )
      this.#sealed = []
      this.#batcher = undefined
      this.#mustRewind = true
      return
    }
    this.#sealed.shift()
    batch.release?.()
    this.#freed()
    await this.#acknowledge(batch.spans.map(({ stream }) => Number(stream)))
  }

  /** Kafka is told last, and only for lag tools: the checkpoint alone says where to read on. */
  async #acknowledge(partitions: number[]): Promise<void> {
    const { context } = this.#parts
    const offsets = new Map<number, number>()
    for (const partition of partitions) {
      const position = positionOf(this.loader.state.checkpoint?.positions, String(partition))
      if (position) offsets.set(partition, Number(position.at))
    }
    if (!offsets.size) return
    try {
      await timed(context, this.loader.settings.table, 'acknowledge', () => this.topic.acknowledge(offsets))
    } catch (error) {
      context.log.warn(
        { topic: this.topic.name },
        `The group's offsets were not updated, which only lag tools notice: ${messageOf(error)}`,
      )
    }
  }

  async #rewind(): Promise<void> {
    const { budget, context, maxDeadLettersInARow, schemas } = this.#parts
    this.#mustRewind = false
    this.#rewinds++
    await this.loader.open()
    const batcher = new Batcher(this.topic, this.loader, schemas, { maxBytes: budget.batchBytes, maxDeadLettersInARow })
    // A position that a reset has replaced may never become readable.
    await retry(context, async () => this.#isRestarting || this.topic.verify(batcher.bookmarks), this.loader.name)
    if (this.#isRestarting) return
    // A crash may have come between the last commit and its acknowledgement.
    await this.#acknowledge(this.topic.partitions)
    this.#hasBacklog = true
    if (!this.isOver) this.#batcher = batcher
  }
}
