import type { SchemaSource } from '../changes/schemas/schema-source.js'
import type { Context } from '../core/context.js'
import { SyncError } from '../core/errors.js'
import type { RecordRun } from '../core/records.js'
import { retry } from '../core/retry.js'
import type { OwnedTopic } from '../core/source.js'
import { Batcher, type StopReason } from './batcher.js'
import type { Budget, Holder } from './budget.js'
import { Receiver } from './order/receiver.js'
import type { TableLoader } from './table-loader.js'

/** Each step of a load waits for the decoder to let go, so beside a load it reads this much at a time. */
const SLICE_BYTES = 2 ** 17

export interface IntakeDependencies {
  budget: Budget
  schemas: SchemaSource | undefined
  maxDeadLettersInARow: number
  context: Context
}

/** Whoever loads an intake's batches. */
export interface BatchTaker extends Holder {
  readonly topic: OwnedTopic
  readonly loader: TableLoader
  /** Whether the open batch may grow. */
  readonly hasRoom: boolean
  readonly isLoading: boolean
  flush(options?: { isFull: boolean }): void
  flushIfCaughtUp(): void
  /** Takes the records that were waiting for room, for a schema or for their turn. */
  readOn(): void
  /** No more is read until there is an answer. */
  waitFor(answer: Promise<void>): void
  ignore(): void
  fail(error: unknown): void
}

/** Reads a topic's records into batches, from one checkpoint on, as far as there is room. */
export class Intake {
  readonly batcher: Batcher
  readonly receiver: Receiver
  readonly #taker: BatchTaker
  readonly #deps: IntakeDependencies
  /** Until the event loop has had a turn. */
  #isYielding = false

  constructor(taker: BatchTaker, deps: IntakeDependencies) {
    const [{ topic, loader }, { budget, context, maxDeadLettersInARow, schemas }] = [taker, deps]
    const { clock } = context
    this.#taker = taker
    this.#deps = deps
    this.batcher = new Batcher(topic, loader, schemas, { maxBytes: budget.batchBytes, maxDeadLettersInARow, clock })
    this.receiver = new Receiver(this.batcher.order, budget.waitingBytes(topic.partitions.length), clock)
  }

  /** Returns whether all of the run was taken. */
  accept(run: RecordRun): boolean {
    // A lone partition's records are only lent, and cannot wait here.
    const inSlices = this.batcher.order.queues.length > 1 || run.isResumable === true
    return this.receiver.receive(run, () => this.#read(inSlices))
  }

  readOn(inSlices: boolean): void {
    if (this.#taker.hasRoom && this.batcher.order.hasNext()) this.#read(inSlices)
  }

  #read(inSlices: boolean): void {
    if (inSlices && this.#isYielding) return
    const [{ batcher }, taker, { budget, context }] = [this, this.#taker, this.#deps]
    const [startMs, { runs }] = [context.clock.steadyMs(), batcher.order]
    const isSliced = (): boolean => inSlices && (taker.isLoading || budget.isLoading)
    const read = (): StopReason => batcher.read(Math.min(budget.roomFor(taker), isSliced() ? SLICE_BYTES : Infinity))
    try {
      let stop: StopReason
      while ((stop = read()).kind === 'needs-new-batch') taker.flush({ isFull: true })
      if (stop.kind === 'no-room' && isSliced()) this.#yield()
      this.#actOn(stop)
    } catch (error) {
      taker.fail(error)
    }
    budget.update(taker)
    if (batcher.order.queues.length > 1 && batcher.order.runs < runs) taker.topic.wake()
    context.events.emit('timed', { table: taker.loader.name, stage: 'decode', ms: context.clock.steadyMs() - startMs })
  }

  #yield(): void {
    this.#isYielding = true
    setImmediate(() => {
      this.#isYielding = false
      this.#taker.readOn()
    })
  }

  #actOn(stop: StopReason): void {
    const [taker, { context, schemas }] = [this.#taker, this.#deps]
    switch (stop.kind) {
      case 'needs-schema':
        return taker.waitFor(schemas!.fetch(stop.id))
      case 'needs-earlier-records':
      case 'needs-later-records':
        return taker.waitFor(retry(context, () => this.batcher.lookBack(stop), taker.loader.name))
      case 'not-a-table':
        return taker.ignore()
      case 'stops-table':
        // What came before the record still loads.
        taker.flush()
        return taker.fail(new SyncError(stop.code, stop.message))
      default:
        return taker.flushIfCaughtUp()
    }
  }
}
