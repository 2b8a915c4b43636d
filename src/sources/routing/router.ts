import { UnknownSchema } from '../../changes/framing.js'
import type { SchemaSource } from '../../changes/schemas/schema-source.js'
import { alsoStoppedBy, type Context } from '../../core/context.js'
import { SyncError } from '../../core/errors.js'
import type { SyncEvents } from '../../core/events.js'
import { LIMITS } from '../../core/limits.js'
import type { RecordRun } from '../../core/records.js'
import { retry } from '../../core/retry.js'
import { routeInput, UNROUTED } from '../../core/routes.js'
import type { Bookmark, Intake, OwnedTopic, RecordSink } from '../../core/source.js'
import type { TableSettings } from '../../core/table.js'
import { Receiver } from '../../pipeline/order/receiver.js'
import { TimeOrder } from '../../pipeline/order/time-order.js'
import { Wakeup } from '../wakeup.js'
import { Cut, readersFor } from './cut.js'
import type { RouteList } from './route-list.js'
import { Route } from './route.js'

/** For the records that wait for their turn between partitions. */
const WAITING_BYTES = 8 * 2 ** 20

export interface RouterDependencies {
  settings: TableSettings
  list: RouteList
  intake: Intake
  schemas: SchemaSource | undefined
  context: Context
}

/** One pass over the topic, from where the route that is furthest behind stood. */
interface Pass {
  order: TimeOrder
  receiver: Receiver
  /** Where the cuts so far have ended. */
  positions: ReadonlyMap<number, number | undefined>
  /** What must be done before more is read: a cut to hand out, and a schema to fetch. */
  cut?: Cut
  needs?: UnknownSchema
  isVerified?: boolean
}

/** Reads a topic once for all its routes. Each has a table and a checkpoint of its own, and so is loaded exactly once. */
export class Router implements RecordSink {
  readonly #topic: OwnedTopic
  readonly #deps: RouterDependencies
  readonly #readers: ReturnType<typeof readersFor>
  readonly #routes = new Map<string, Route>()
  readonly #changed: Wakeup
  readonly #closing = new AbortController()
  readonly #working: Promise<void>
  #pass: Pass | undefined
  #isStopped = false
  #caughtUpAtMs: number | undefined
  #mirrored = ''

  constructor(topic: OwnedTopic, deps: RouterDependencies) {
    const { context, schemas, settings } = deps
    this.#topic = topic
    this.#deps = { ...deps, context: alsoStoppedBy(context, this.#closing.signal) }
    this.#readers = readersFor(settings, schemas)
    this.#changed = new Wakeup(context.clock)
    context.events.on('logRange', this.#passRangeOn)
    this.#working = this.#work()
  }

  get isOver(): boolean {
    return this.#isStopped || this.#closing.signal.aborted
  }

  get isHolding(): boolean {
    return this.#pass?.order.isHolding ?? false
  }

  wanted(): ReadonlyMap<number, Bookmark> | undefined {
    this.#cutIfIdle()
    return this.#isIdle ? this.#pass!.receiver.bookmarks : undefined
  }

  hasRoomFor(partition: number): boolean {
    return this.#pass?.receiver.hasRoomFor(partition) ?? false
  }

  sawEnd(partition: number, end: number, asOfMs: number): void {
    this.#pass?.receiver.sawEnd(partition, end, asOfMs)
    this.#cutIfIdle()
  }

  accept(run: RecordRun): boolean {
    return this.#isIdle && this.#pass!.receiver.receive(run, () => this.#cutIfIdle())
  }

  caughtUp(): void {
    this.#caughtUpAtMs ??= this.#deps.context.clock.steadyMs()
    this.#changed.wake()
  }

  recheck(): void {
    this.#endPass()
    for (const { sink } of this.#routes.values()) sink.recheck()
  }

  fail(error: unknown): void {
    if (this.#deps.context.signal.aborted) return
    // A stop is reported by a table.
    if (!this.#live.length) this.#open(UNROUTED, false)
    for (const { sink } of this.#live) {
      void sink.drain()
      sink.fail(error)
    }
    this.#isStopped = true
    this.#endPass()
  }

  async drain(): Promise<boolean> {
    const pass = this.#pass
    for (this.#cutIfIdle(); pass && this.#pass === pass && !this.#isIdle; this.#cutIfIdle())
      await this.#deps.context.clock.sleep(5)
    const drained = await Promise.all([...this.#routes.values()].map(({ sink }) => sink.drain()))
    return (
      this.isOver || (pass !== undefined && this.#pass === pass && drained.every(Boolean) && !this.#isAnyBehind(pass))
    )
  }

  async close(): Promise<void> {
    this.#closing.abort()
    this.#endPass()
    this.#deps.context.events.off('logRange', this.#passRangeOn)
    await Promise.all([this.#working, ...[...this.#routes.values()].map(({ sink }) => sink.close())])
  }

  get #isIdle(): boolean {
    const pass = this.#pass
    return Boolean(pass?.isVerified && !pass.cut && !pass.needs)
  }

  get #live(): Route[] {
    return [...this.#routes.values()].filter(({ sink }) => !sink.isOver)
  }

  readonly #passRangeOn = (range: SyncEvents['logRange'][0]): void => {
    if (range.topic !== this.#topic.name) return
    for (const route of this.#routes.keys())
      this.#deps.context.events.emit('logRange', { ...range, topic: routeInput(range.topic, route) })
  }

  #endPass(): void {
    this.#pass = undefined
    this.#changed.wake()
    this.#topic.wake()
  }

  #cutIfIdle(): void {
    if (!this.#isIdle) return
    const pass = this.#pass!
    const cut = new Cut(pass.positions)
    try {
      cut.take(pass.order, this.#readers.routes)
    } catch (error) {
      if (!(error instanceof UnknownSchema)) return this.fail(error)
      pass.needs = error
    }
    if (!cut.isEmpty) Object.assign(pass, { cut, positions: cut.to })
    if (!this.#isIdle) this.#changed.wake()
  }

  async #work(): Promise<void> {
    const { signal } = this.#deps.context
    signal.addEventListener('abort', () => this.#endPass())
    while (!signal.aborted) {
      // Only the reset of a table lets a stopped topic go on.
      if (this.#isStopped && !this.#live.length) await this.#changed.wait()
      else await this.#readOn().catch((error: unknown) => this.fail(error))
    }
  }

  /** Returns when reading must start again from the tables' checkpoints. */
  async #readOn(): Promise<void> {
    const { context, schemas } = this.#deps
    this.#isStopped = false
    const pass = await this.#startPass()
    while (this.#pass === pass) {
      const { cut, needs } = pass
      if (cut) await this.#handOut(pass, cut)
      else if (needs) await schemas!.fetch(needs.id)
      else if (this.#isAnyBehind(pass)) this.#endPass()
      else {
        this.#tellIfCaughtUp(pass)
        await this.#changed.wait()
        continue
      }
      context.signal.throwIfAborted()
      pass[cut ? 'cut' : 'needs'] = undefined
      this.#cutIfIdle()
      this.#topic.wake()
    }
  }

  async #startPass(): Promise<Pass> {
    const { context, list } = this.#deps
    let starts: ReadonlyMap<number, Bookmark>[] = []
    // The list is read after the checkpoints: whoever moved those on had listed every route up to there.
    for (let known = -1; known !== this.#routes.size;) {
      known = this.#routes.size
      starts = await this.#bookmarksOfRoutes()
      for (const route of await retry(context, () => list.routes())) this.#open(route, false)
    }
    if (this.#routes.size && !starts.length) this.#isStopped = true
    const earliest = (partition: number): Bookmark =>
      starts.map((each) => each.get(partition) ?? {}).sort((a, b) => (a.next ?? -1) - (b.next ?? -1))[0] ?? {}
    const order = new TimeOrder(
      new Map(this.#topic.partitions.map((each) => [each, earliest(each)])),
      this.#readers.events,
    )
    const receiver = new Receiver(order, WAITING_BYTES, this.#deps.context.clock)
    const pass: Pass = {
      order,
      receiver,
      positions: new Map([...receiver.bookmarks].map(([each, { next }]) => [each, next])),
    }
    this.#pass = this.#isStopped ? undefined : pass
    await retry(context, async () => this.#pass !== pass || this.#topic.verify(receiver.bookmarks))
    pass.isVerified = true
    this.#topic.wake()
    return pass
  }

  async #bookmarksOfRoutes(): Promise<ReadonlyMap<number, Bookmark>[]> {
    for (; ; await this.#changed.wait()) {
      this.#deps.context.signal.throwIfAborted()
      const wanted = this.#live.map(({ sink }) => sink.wanted())
      if (wanted.every((each) => each !== undefined)) return wanted.map((each) => new Map(each))
    }
  }

  async #handOut(pass: Pass, cut: Cut): Promise<void> {
    const { context, list } = this.#deps
    const unknown = [...cut.routes].filter((route) => !this.#routes.has(route))
    if (this.#routes.size + unknown.length > LIMITS.routes) throw this.#tooManyRoutes()
    for (const route of unknown) {
      const isNew = await retry(context, () => list.add(route))
      if (this.#pass !== pass) return
      this.#open(route, isNew)
    }
    for (let waiting = this.#live; waiting.length && this.#pass === pass;) {
      const outcomes = waiting.map((route) => route.offer(cut))
      waiting = waiting.filter((_, index) => outcomes[index] === 'waiting')
      if (outcomes.includes('behind')) this.#endPass()
      else if (waiting.length) await this.#changed.wait()
    }
    for (const route of this.#routes.values()) route.isNew = false
  }

  #isAnyBehind({ positions }: Pass): boolean {
    const here = new Cut(positions)
    return this.#live.some(({ sink }) => {
      const bookmarks = sink.wanted()
      return bookmarks && here.startsAfter(bookmarks)
    })
  }

  #tellIfCaughtUp({ order, positions }: Pass): void {
    for (const route of this.#live) route.endAt(positions)
    if (this.#caughtUpAtMs === undefined || order.holdsAnyKnownBy(this.#caughtUpAtMs)) return
    this.#caughtUpAtMs = undefined
    for (const { sink } of this.#live) sink.caughtUp()
  }

  #open(name: string, isNew: boolean): void {
    if (this.#routes.has(name) || this.#closing.signal.aborted) return
    const wake = (): void => {
      this.#changed.wake()
      this.#topic.wake()
    }
    const hooks = {
      wake,
      onAcknowledged: () => this.#mirror(),
      isAtEnd: () => this.#isIdle && this.#pass!.order.isAtEnd,
    }
    this.#routes.set(name, new Route(name, isNew, this.#topic, this.#deps.intake, hooks))
  }

  /** The group's offsets follow the route that is furthest behind. */
  async #mirror(): Promise<void> {
    const routes = [...this.#routes.values()]
    const least = this.#topic.partitions
      .map(
        (partition) =>
          [partition, Math.min(...routes.map(({ acknowledged }) => acknowledged.get(partition) ?? -1))] as const,
      )
      .filter(([, offset]) => offset >= 0)
    if (!least.length || this.#mirrored === String(least)) return
    this.#mirrored = String(least)
    await this.#topic.acknowledge(new Map(least))
  }

  #tooManyRoutes(): SyncError {
    const { input, routeBy } = this.#deps.settings
    const cause = `${input} has more than ${LIMITS.routes} values of ${routeBy}, and each would be a table.`
    return new SyncError('USAGE', `${cause} Route it by something with fewer values, or load it into one table.`)
  }
}
