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

interface Flushed {
  batch: Promise<ChangeBatch>
  bytes: number
  oldestMs: Map<number, number>
}

/** One batch loads while the next fills. */
const MAX_FLUSHED = 2

type State =
  /** Goes back to the checkpoint once the flushed batches have loaded. */
  | { name: 'must-rewind' | 'rewinding' }
  | { name: 'reading' | 'awaiting-schema'; batcher: Batcher }
  /** After a reset, until the load or rewind in flight has ended. */
  | { name: 'restarting' }
  /** Only a reset lets it go on. */
  | { name: 'stopped' }
  /** For good. A topic that is not a table is ignored. */
  | { name: 'ignored' | 'closed' }

/** One topic's way to its table: decides when its batches load, and loads them in order. */
export class TopicLoader implements RecordSink {
  readonly topic: OwnedTopic
  readonly loader: TableLoader
  readonly #parts: TopicLoaderParts
  #state: State = { name: 'must-rewind' }
  #pace: 'behind' | 'caught-up' = 'behind'
  /** The first is the one in flight. */
  #flushed: Flushed[] = []
  #flushesSinceTick = 0
  #rewinds = 0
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

  get hasEnded(): boolean {
    return this.#is('ignored') || this.#is('closed')
  }

  get isOver(): boolean {
    return this.hasEnded || this.loader.failure !== undefined
  }

  get bufferedBytes(): number {
    return this.#flushed.reduce((sum, { bytes }) => sum + bytes, this.#batcher?.bytes ?? 0)
  }

  /** When the oldest record that was read and is not yet committed was produced. */
  oldestPendingMs(partition: number): number | undefined {
    return [...this.#flushed, this.#batcher].find((each) => each?.oldestMs.has(partition))?.oldestMs.get(partition)
  }

  wanted(): ReadonlyMap<number, Bookmark> | undefined {
    if (this.#state.name !== 'reading') return undefined
    if (this.#flushed.length < MAX_FLUSHED && this.#parts.budget.roomFor(this) > 0) return this.#state.batcher.bookmarks
    this.#pace = 'behind'
    if (!this.#flushed.length) this.#flush()
    return undefined
  }

  readonly isHolding = false

  hasRoomFor(): boolean {
    return true
  }

  sawEnd(): void {}

  accept(run: RecordRun): boolean {
    const batcher = this.#batcher
    const bookmark = batcher?.bookmarks.get(run.partition)
    if (!batcher || !bookmark || bookmark.next !== run.from || !this.#is('reading')) return false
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
    if (!this.#is('reading') || this.#pace === 'caught-up') return
    this.#pace = 'caught-up'
    this.#flush()
  }

  recheck(): void {
    if (!this.#batcher) return
    this.#flush()
    this.#enter({ name: 'must-rewind' })
    this.#work()
  }

  /** After a reset: drops what is buffered and reads on from the checkpoint, even if the table had stopped. */
  async restart(): Promise<void> {
    // A rewind in flight may have read the checkpoint before the reset, and may yet fail on it.
    do {
      this.#enter({ name: 'restarting' })
      await this.#working
    } while (this.#working)
    if (this.hasEnded) return
    if (this.loader.failure) this.#parts.context.events.emit('resumed', { table: this.loader.name })
    this.loader.failure = undefined
    this.#enter({ name: 'must-rewind' })
    this.#work()
  }

  /** Batches that were already flushed hold nothing of the cause, and still load. */
  fail(error: unknown): void {
    if (!this.hasEnded && !this.#parts.context.signal.aborted) this.loader.stop(error)
    this.#enter({ name: 'stopped' })
  }

  async drain(): Promise<boolean> {
    const rewinds = this.#rewinds
    this.#flush()
    while (this.#working) await this.#working
    return this.isOver || this.#rewinds === rewinds
  }

  async close(): Promise<void> {
    this.#flushed.splice(1)
    this.#enter({ name: 'closed' })
    this.#parts.onClose()
    await this.#working
    this.#parts.budget.leave(this)
  }

  get #batcher(): Batcher | undefined {
    return 'batcher' in this.#state ? this.#state.batcher : undefined
  }

  #is(name: State['name']): boolean {
    return this.#state.name === name
  }

  /** A state without the batcher drops the open batch. */
  #enter(state: State): void {
    if (!this.hasEnded || state.name === 'closed') this.#state = state
    this.#freed()
  }

  #read(batcher: Batcher, run: RecordRun): boolean {
    for (let first = 0; ;) {
      const { index, stop } = batcher.read(run, first, this.#parts.budget.roomFor(this))
      first = index
      switch (stop.kind) {
        case 'end-of-run':
          return true
        case 'needs-new-batch':
          this.#flush({ isFull: true })
          continue
        case 'needs-schema':
          this.#awaitSchema(batcher, this.#parts.schemas!.fetch(stop.id))
          break
        case 'not-a-table':
          this.#ignore()
          break
        case 'stops-table':
          // What came before the record still loads.
          this.#flush()
          this.fail(new SyncError(stop.code, stop.message))
      }
      // Whatever is not taken is offered again.
      return false
    }
  }

  #ignore(): void {
    const { name } = this.topic
    this.#parts.context.log.info({ topic: name }, `Leaving ${name} alone: it holds no table's changes.`)
    this.#enter({ name: 'ignored' })
  }

  #awaitSchema(batcher: Batcher, fetched: Promise<void>): void {
    this.#state = { name: 'awaiting-schema', batcher }
    fetched.then(
      () => this.#batcher === batcher && this.#enter({ name: 'reading', batcher }),
      (error: unknown) => this.fail(error),
    )
  }

  #freed(): void {
    this.#parts.budget.update(this)
    this.#parts.onRoom()
    this.topic.wake()
  }

  #flush({ isFull = false } = {}): void {
    if (!this.#batcher) return
    const { bytes, oldestMs } = this.#batcher
    const batch = this.#batcher.flush()
    if (!batch) return
    const shaped = batch.then((each) => ({ ...each, isFull }))
    // A failure counts when the batch's turn comes.
    shaped.catch(() => {})
    this.#flushed.push({ batch: shaped, bytes, oldestMs })
    this.#flushesSinceTick++
    this.#work()
  }

  /** Ticks fall on multiples of the interval, so that all tables and instances wake the warehouse together. */
  async #tick(): Promise<void> {
    const { clock, signal } = this.#parts.context
    const { everyMs } = this.loader.settings
    for (let dueMs = 0; !this.hasEnded;) {
      dueMs = Math.max(dueMs + everyMs, (Math.floor(clock.nowMs() / everyMs) + 1) * everyMs)
      try {
        await clock.sleep(Math.min(dueMs - clock.nowMs(), 2 * everyMs), signal)
      } catch {
        return
      }
      // Behind a load in flight the batch goes on filling, and loads as soon as the loader has caught up again.
      if (this.#flushed.length) this.#pace = 'behind'
      // A backlog that is filling batches needs no tick.
      else if (this.#pace === 'caught-up' || !this.#flushesSinceTick) this.#flush()
      this.#flushesSinceTick = 0
    }
  }

  #work(after?: Promise<void>): void {
    this.#working ??= Promise.resolve(after)
      .then(() => this.#loadInOrder())
      .catch((error: unknown) => {
        this.#flushed = []
        this.#working = undefined
        this.fail(error)
      })
  }

  async #loadInOrder(): Promise<void> {
    for (;;) {
      const [next] = this.#flushed
      if (next) await this.#load(await next.batch)
      else if (this.#is('must-rewind')) await this.#rewind()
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
      this.#flushed = []
      if (this.#batcher) this.#enter({ name: 'must-rewind' })
      return
    }
    this.#flushed.shift()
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
    this.#state = { name: 'rewinding' }
    this.#rewinds++
    await this.loader.open()
    const batcher = new Batcher(this.topic, this.loader, schemas, { maxBytes: budget.batchBytes, maxDeadLettersInARow })
    // A position that a reset has replaced may never become readable.
    await retry(context, async () => !this.#is('rewinding') || this.topic.verify(batcher.bookmarks), this.loader.name)
    if (!this.#is('rewinding')) return
    // A crash may have come between the last commit and its acknowledgement.
    await this.#acknowledge(this.topic.partitions)
    this.#pace = 'behind'
    if (this.#is('rewinding')) this.#enter({ name: 'reading', batcher })
  }
}
