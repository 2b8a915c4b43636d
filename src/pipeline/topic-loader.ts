import type { ChangeBatch } from '../core/batch.js'
import type { RecordRun } from '../core/records.js'
import { retry } from '../core/retry.js'
import { ticks } from '../core/schedule.js'
import type { Bookmark, OwnedTopic, RecordSink } from '../core/source.js'
import { acknowledge } from './acknowledge.js'
import type { Batcher } from './batcher.js'
import { FlushedBatches } from './flushed-batches.js'
import { type BatchTaker, Intake, type IntakeDependencies } from './intake.js'
import { Pace } from './pace.js'
import type { TableLoader } from './table-loader.js'

/** The context's signal also aborts when the loader closes. */
export interface TopicLoaderDependencies extends IntakeDependencies {
  beforeLoad(batch: ChangeBatch): void
  /** Memory was freed, which other topics may be waiting for. */
  onRoom(): void
  onClose(): void
}

/** One batch loads while the next fills. */
const MAX_FLUSHED = 2

type State =
  /** Goes back to the checkpoint once the flushed batches have loaded. */
  | { name: 'must-rewind' | 'rewinding'; intake?: Intake }
  /** It waits for a schema, or for a look at earlier records. */
  | { name: 'reading' | 'waiting'; intake: Intake; waited?: Promise<void> }
  /** After a reset, until the load or rewind in flight has ended. */
  | { name: 'restarting' }
  /** Only a reset lets it go on. */
  | { name: 'stopped' }
  /** For good. A topic that is not a table is ignored. */
  | { name: 'ignored' | 'closed' }

/** One topic's way to its table: decides when its batches load, and loads them in order. */
export class TopicLoader implements RecordSink, BatchTaker {
  readonly topic: OwnedTopic
  readonly loader: TableLoader
  readonly #deps: TopicLoaderDependencies
  #state: State = { name: 'must-rewind' }
  readonly #pace: Pace
  readonly #flushed = new FlushedBatches()
  #rewinds = 0
  #working: Promise<void> | undefined

  /** `previous` ends when an earlier loader of this topic has finished its load in flight. */
  constructor(
    topic: OwnedTopic,
    loader: TableLoader,
    deps: TopicLoaderDependencies,
    previous: Promise<void> | undefined,
  ) {
    this.topic = topic
    this.loader = loader
    this.#deps = deps
    this.#pace = new Pace(deps.context.clock)
    deps.budget.update(this)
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
    return this.#flushed.bytes + (this.#batcher?.bytes ?? 0)
  }

  /** When the oldest record that was read and is not yet committed was produced. */
  oldestPendingMs(partition: number): number | undefined {
    const { run, index = 0 } = this.#batcher?.order.queueOf(partition) ?? {}
    return this.#flushed.oldestMs(partition) ?? this.#batcher?.oldestMs.get(partition) ?? run?.timestampsMs[index]
  }

  /** How far a partition has been read without a change. Heartbeats and the like make no table, and so no checkpoint. */
  passedOver(partition: number): number | undefined {
    return this.loader.state.checkpoint || this.isLoading || this.bufferedBytes
      ? undefined
      : this.#batcher?.order.queueOf(partition).taken.next
  }

  wanted(): ReadonlyMap<number, Bookmark> | undefined {
    this.readOn()
    if (this.#state.name !== 'reading') return undefined
    if (this.hasRoom) return this.#state.intake.receiver.bookmarks
    this.#pace.fellBehind()
    if (!this.isLoading && !this.#deps.budget.isQueueing) this.flush()
    return undefined
  }

  get isHolding(): boolean {
    return this.#batcher?.order.isHolding ?? false
  }

  hasRoomFor(partition: number): boolean {
    return this.#intake?.receiver.hasRoomFor(partition) ?? false
  }

  sawEnd(partition: number, end: number, asOfMs: number): void {
    this.#intake?.receiver.sawEnd(partition, end, asOfMs)
    this.readOn()
  }

  accept(run: RecordRun): boolean {
    return this.#state.name === 'reading' && this.#state.intake.accept(run)
  }

  caughtUp(): void {
    if (!this.#is('reading')) return
    this.#pace.caughtUp()
    this.flushIfCaughtUp()
  }

  recheck(): void {
    // A rewind in flight may already have verified what is now in doubt.
    if (!this.#batcher && !this.#is('rewinding')) return
    this.flush()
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
    if (this.loader.failure) this.#deps.context.events.emit('resumed', { table: this.loader.name })
    this.loader.failure = undefined
    this.#enter({ name: 'must-rewind' })
    this.#work()
  }

  /** Batches that were already flushed hold nothing of the cause, and still load. */
  fail(error: unknown): void {
    if (!this.hasEnded && !this.#deps.context.signal.aborted) this.loader.stop(error)
    this.#enter({ name: 'stopped' })
  }

  async drain(): Promise<boolean> {
    const rewinds = this.#rewinds
    do {
      this.readOn({ inSlices: false })
      if (this.#state.name === 'waiting') await this.#state.waited
      else this.flush()
      while (this.#working) await this.#working
    } while (this.#rewinds === rewinds && this.#batcher?.order.hasNext())
    this.flush()
    while (this.#working) await this.#working
    return this.isOver || this.#rewinds === rewinds
  }

  async close(): Promise<void> {
    this.#flushed.keep(1)
    this.#enter({ name: 'closed' })
    this.#deps.onClose()
    await this.#working
    this.#deps.budget.leave(this)
  }

  get hasRoom(): boolean {
    return this.#flushed.count < MAX_FLUSHED && this.#deps.budget.roomFor(this) > 0
  }

  get isLoading(): boolean {
    return this.#flushed.count > 0
  }

  readOn({ inSlices = true } = {}): void {
    if (this.#state.name === 'reading') this.#state.intake.readOn(inSlices)
  }

  flush({ isFull = false } = {}): void {
    if (!this.#batcher || !this.#flushed.add(this.#batcher, this.loader.readDocuments, isFull)) return
    this.#pace.flushed()
    this.#work()
  }

  flushIfCaughtUp(): void {
    if (this.#batcher && this.#pace.endsBacklog(this.#batcher.order)) this.flush()
  }

  ignore(): void {
    const { name } = this.topic
    this.#deps.context.log.info({ topic: name }, `Leaving ${name} alone: it holds no table's changes.`)
    this.#enter({ name: 'ignored' })
  }

  waitFor(answer: Promise<void>): void {
    const state = this.#state
    if (state.name !== 'reading') return
    const isWaiting = (): boolean => this.#intake === state.intake
    const waited = answer.then(
      () => void (isWaiting() && this.#enter(state)),
      (error: unknown) => void (isWaiting() && this.fail(error)),
    )
    this.#state = { ...state, name: 'waiting', waited }
  }

  get #intake(): Intake | undefined {
    return 'intake' in this.#state ? this.#state.intake : undefined
  }

  /** While records are being read. */
  get #batcher(): Batcher | undefined {
    return this.#is('rewinding') ? undefined : this.#intake?.batcher
  }

  #is(name: State['name']): boolean {
    return this.#state.name === name
  }

  /** A state without the intake drops the open batch. */
  #enter(state: State): void {
    if (!this.hasEnded || state.name === 'closed') this.#state = state
    this.#freed()
  }

  #freed(): void {
    this.#deps.budget.update(this)
    this.#deps.onRoom()
    this.topic.wake()
  }

  async #tick(): Promise<void> {
    for await (const _ of ticks(this.#deps.context, this.loader.settings.everyMs)) {
      if (this.hasEnded) return
      this.#pace.tick(this.isLoading, () => this.flush())
    }
  }

  #work(after?: Promise<void>): void {
    this.#working ??= Promise.resolve(after)
      .then(() => this.#loadInOrder())
      .catch((error: unknown) => {
        this.#flushed.keep(0)
        this.#working = undefined
        this.fail(error)
      })
  }

  async #loadInOrder(): Promise<void> {
    for (;;) {
      const next = this.#flushed.first()
      if (next) await this.#load(await next)
      else if (this.#is('must-rewind')) await this.#rewind()
      else break
      this.#freed()
    }
    this.#working = undefined
  }

  async #load(batch: ChangeBatch): Promise<void> {
    const { beforeLoad, context } = this.#deps
    beforeLoad(batch)
    if ((await this.loader.load(batch)) === 'fenced') {
      context.log.info(
        { table: this.loader.name },
        `The checkpoint of ${this.loader.name} has moved. Reading on from there.`,
      )
      this.#flushed.keep(0)
      if (this.#batcher) this.#enter({ name: 'must-rewind' })
      return
    }
    this.#flushed.shift()
    batch.release?.()
    this.#freed()
    await acknowledge(
      context,
      this.topic,
      this.loader,
      batch.spans.map(({ stream }) => Number(stream)),
    )
  }

  async #rewind(): Promise<void> {
    const { context } = this.#deps
    this.#state = { name: 'rewinding' }
    this.#rewinds++
    await this.loader.open()
    const intake = new Intake(this, this.#deps)
    if (this.#is('rewinding')) this.#state = { name: 'rewinding', intake }
    // A position that a reset has replaced may never become readable.
    const verify = async (): Promise<void> => {
      if (!this.#is('rewinding')) return
      await this.topic.verify(intake.receiver.bookmarks)
      await intake.batcher.noteLogStarts()
    }
    await retry(context, verify, this.loader.name)
    if (!this.#is('rewinding')) return
    // A crash may have come between the last commit and its acknowledgement.
    await acknowledge(context, this.topic, this.loader, this.topic.partitions)
    this.#pace.fellBehind()
    if (this.#is('rewinding')) this.#enter({ name: 'reading', intake })
  }
}
