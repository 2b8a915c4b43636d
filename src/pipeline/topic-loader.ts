import type { SchemaSource } from '../changes/schemas/schema-source.js'
import type { ChangeBatch } from '../core/batch.js'
import type { Context } from '../core/context.js'
import { SyncError } from '../core/errors.js'
import type { RecordRun } from '../core/records.js'
import { retry } from '../core/retry.js'
import { ticks } from '../core/schedule.js'
import type { Bookmark, OwnedTopic, RecordSink } from '../core/source.js'
import { acknowledge } from './acknowledge.js'
import { Batcher, type StopReason } from './batcher.js'
import type { Budget } from './budget.js'
import { FlushedBatches } from './flushed-batches.js'
import { Receiver } from './order/receiver.js'
import { Pace } from './pace.js'
import type { TableLoader } from './table-loader.js'

export interface TopicLoaderDependencies {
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

/** One batch loads while the next fills. */
const MAX_FLUSHED = 2
/** Each step of a load waits for the decoder to let go, so beside a load it reads this much at a time. */
const SLICE_BYTES = 2 ** 17

type State =
  /** Goes back to the checkpoint once the flushed batches have loaded. */
  | { name: 'must-rewind' | 'rewinding'; receiver?: Receiver }
  /** It waits for a schema, or for a look at earlier records. */
  | { name: 'reading' | 'waiting'; batcher: Batcher; receiver: Receiver; waited?: Promise<void> }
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
  readonly #deps: TopicLoaderDependencies
  #state: State = { name: 'must-rewind' }
  readonly #pace = new Pace()
  readonly #flushed = new FlushedBatches()
  #rewinds = 0
  /** Until the event loop has had a turn. */
  #isYielding = false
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
    return this.loader.state.checkpoint || this.#flushed.count || this.bufferedBytes
      ? undefined
      : this.#batcher?.order.queueOf(partition).taken.next
  }

  wanted(): ReadonlyMap<number, Bookmark> | undefined {
    this.#readOn()
    if (this.#state.name !== 'reading') return undefined
    if (this.#hasRoom) return this.#state.receiver.bookmarks
    this.#pace.fellBehind()
    if (!this.#flushed.count && !this.#deps.budget.isQueueing) this.#flush()
    return undefined
  }

  get isHolding(): boolean {
    return this.#batcher?.order.isHolding ?? false
  }

  hasRoomFor(partition: number): boolean {
    return this.#receiver?.hasRoomFor(partition) ?? false
  }

  sawEnd(partition: number, end: number, asOfMs: number): void {
    this.#receiver?.sawEnd(partition, end, asOfMs)
    this.#readOn()
  }

  accept(run: RecordRun): boolean {
    const state = this.#state
    if (state.name !== 'reading') return false
    // A lone partition's records are only lent, and cannot wait here.
    const inSlices = state.batcher.order.queues.length > 1 || run.isResumable === true
    return state.receiver.receive(run, () => this.#read(state.batcher, inSlices))
  }

  caughtUp(): void {
    if (!this.#is('reading')) return
    this.#pace.caughtUp()
    this.#flushIfCaughtUp()
  }

  recheck(): void {
    // A rewind in flight may already have verified what is now in doubt.
    if (!this.#batcher && !this.#is('rewinding')) return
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
      this.#readOn({ inSlices: false })
      if (this.#state.name === 'waiting') await this.#state.waited
      else this.#flush()
      while (this.#working) await this.#working
    } while (this.#rewinds === rewinds && this.#batcher?.order.hasNext())
    this.#flush()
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

  get #receiver(): Receiver | undefined {
    return 'receiver' in this.#state ? this.#state.receiver : undefined
  }

  get #hasRoom(): boolean {
    return this.#flushed.count < MAX_FLUSHED && this.#deps.budget.roomFor(this) > 0
  }

  /** Takes the records that were waiting for room, for a schema or for their turn. */
  #readOn({ inSlices = true } = {}): void {
    const state = this.#state
    if (state.name === 'reading' && this.#hasRoom && state.batcher.order.hasNext()) this.#read(state.batcher, inSlices)
  }

  #read(batcher: Batcher, inSlices: boolean): void {
    if (inSlices && this.#isYielding) return
    const { budget, context } = this.#deps
    const [startMs, { runs }] = [performance.now(), batcher.order]
    const isSliced = (): boolean => inSlices && (this.#flushed.count > 0 || budget.isLoading)
    const read = (): StopReason => batcher.read(Math.min(budget.roomFor(this), isSliced() ? SLICE_BYTES : Infinity))
    try {
      let stop: StopReason
      while ((stop = read()).kind === 'needs-new-batch') this.#flush({ isFull: true })
      if (stop.kind === 'no-room' && isSliced()) this.#yield()
      this.#actOn(stop, batcher)
    } catch (error) {
      this.fail(error)
    }
    budget.update(this)
    if (batcher.order.queues.length > 1 && batcher.order.runs < runs) this.topic.wake()
    context.events.emit('timed', { table: this.loader.name, stage: 'decode', ms: performance.now() - startMs })
  }

  #yield(): void {
    this.#isYielding = true
    setImmediate(() => {
      this.#isYielding = false
      this.#readOn()
    })
  }

  #actOn(stop: StopReason, batcher: Batcher): void {
    const { context, schemas } = this.#deps
    switch (stop.kind) {
      case 'needs-schema':
        return this.#waitFor(schemas!.fetch(stop.id))
      case 'needs-earlier-records':
      case 'needs-later-records':
        return this.#waitFor(retry(context, () => batcher.lookBack(stop), this.loader.name))
      case 'not-a-table':
        return this.#ignore()
      case 'stops-table':
        // What came before the record still loads.
        this.#flush()
        return this.fail(new SyncError(stop.code, stop.message))
      default:
        return this.#flushIfCaughtUp()
    }
  }

  #flushIfCaughtUp(): void {
    if (this.#batcher && this.#pace.endsBacklog(this.#batcher.order)) this.#flush()
  }

  #ignore(): void {
    const { name } = this.topic
    this.#deps.context.log.info({ topic: name }, `Leaving ${name} alone: it holds no table's changes.`)
    this.#enter({ name: 'ignored' })
  }

  #waitFor(answer: Promise<void>): void {
    const state = this.#state
    if (state.name !== 'reading') return
    const isWaiting = (): boolean => this.#batcher === state.batcher
    const waited = answer.then(
      () => void (isWaiting() && this.#enter(state)),
      (error: unknown) => void (isWaiting() && this.fail(error)),
    )
    this.#state = { ...state, name: 'waiting', waited }
  }

  #freed(): void {
    this.#deps.budget.update(this)
    this.#deps.onRoom()
    this.topic.wake()
  }

  #flush({ isFull = false } = {}): void {
    if (!this.#batcher || !this.#flushed.add(this.#batcher, this.loader.readDocuments, isFull)) return
    this.#pace.flushed()
    this.#work()
  }

  async #tick(): Promise<void> {
    for await (const _ of ticks(this.#deps.context, this.loader.settings.everyMs)) {
      if (this.hasEnded) return
      this.#pace.tick(this.#flushed.count > 0, () => this.#flush())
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
    const { budget, context, maxDeadLettersInARow, schemas } = this.#deps
    this.#state = { name: 'rewinding' }
    this.#rewinds++
    await this.loader.open()
    const batcher = new Batcher(this.topic, this.loader, schemas, {
      maxBytes: budget.batchBytes,
      maxDeadLettersInARow,
      clock: context.clock,
    })
    const receiver = new Receiver(batcher.order, budget.waitingBytes(this.topic.partitions.length))
    if (this.#is('rewinding')) this.#state = { name: 'rewinding', receiver }
    // A position that a reset has replaced may never become readable.
    const verify = async (): Promise<void> => {
      if (!this.#is('rewinding')) return
      await this.topic.verify(receiver.bookmarks)
      await batcher.noteLogStarts()
    }
    await retry(context, verify, this.loader.name)
    if (!this.#is('rewinding')) return
    // A crash may have come between the last commit and its acknowledgement.
    await acknowledge(context, this.topic, this.loader, this.topic.partitions)
    this.#pace.fellBehind()
    if (this.#is('rewinding')) this.#enter({ name: 'reading', batcher, receiver })
  }
}
