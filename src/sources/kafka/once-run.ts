import type { Context } from '../../core/context.js'
import { getOrAdd } from '../../core/once.js'
import { retry } from '../../core/retry.js'
import type { PartitionRange } from '../../core/source.js'
import type { Share } from './group/assigner.js'
import type { Membership } from './group/membership.js'
import type { KafkaLog } from './kafka-log.js'
import { type OnceEnds, onceEnds } from './once-ends.js'
import type { TopicReader } from './topic-reader.js'
import type { Wakeup } from '../wakeup.js'

export interface OnceDependencies {
  context: Context
  /** Makes one attempt at each call. */
  log: KafkaLog
  membership: Membership
  readers: ReadonlyMap<string, TopicReader>
  progress: Wakeup
  /** How long other members may show no progress before their partitions are read here too. */
  standstillMs: number
  /** Looks up who leads now. */
  refresh(): Promise<void>
  takeOver(topics: string[]): void
}

const POLL_MS = 100

/** Decides when `--once` is over: when each partition is loaded up to its end at the start, by whichever member. */
export class OnceRun {
  /** Whether the end of every topic is known. */
  hasAllEnds = false
  readonly #deps: OnceDependencies
  readonly #ends = new Map<string, readonly number[]>()
  readonly #finding = new Map<string, Promise<OnceEnds>>()
  readonly #left = new Map<string, Set<number>>()
  #others = { offsets: '', sinceMs: 0 }

  constructor(deps: OnceDependencies) {
    this.#deps = deps
  }

  /** The partitions that are not yet known to be loaded. */
  get left(): Share {
    return new Map([...this.#left].filter(([, each]) => each.size).map(([topic, each]) => [topic, [...each]]))
  }

  hasEnd(topic: string): boolean {
    return this.#ends.has(topic)
  }

  /** Returns the ends that the first call for this topic found, unless that one failed. */
  noteEnds(topic: string, ranges: readonly PartitionRange[]): Promise<OnceEnds> {
    return getOrAdd(this.#finding, topic, () => this.#findEnds(topic, ranges))
  }

  giveUp(topic: string): void {
    if (!this.hasEnd(topic)) this.#ends.set(topic, [])
    this.#left.delete(topic)
  }

  async finish(): Promise<void> {
    const { context, progress } = this.#deps
    for (; !context.signal.aborted; await progress.poll(POLL_MS, context.signal)) {
      if (!(await this.#hasLoadedOwn())) continue
      if (this.left.size) await this.#watchOthers()
      if (!this.left.size) return
    }
  }

  async #findEnds(topic: string, ranges: readonly PartitionRange[]): Promise<OnceEnds> {
    const { context, log } = this.#deps
    const ends = await onceEnds(log, topic, ranges, context).catch((error: unknown) => {
      this.#finding.delete(topic)
      throw error
    })
    if (this.hasEnd(topic)) return ends
    this.#ends.set(topic, ends.offsets)
    const unread = ranges.filter(({ partition, start }) => start < ends.offsets[partition]!)
    this.#left.set(topic, new Set(unread.map(({ partition }) => partition)))
    return ends
  }

  async #hasLoadedOwn(): Promise<boolean> {
    const { context, readers, refresh, membership } = this.#deps
    const owned = [...readers.values()]
    if (!owned.every(({ isRead }) => isRead)) return false
    const drained = await Promise.all(owned.map(({ sink }) => sink.drain()))
    if (owned.some(({ name }) => this.#left.get(name)?.size)) await retry(context, refresh)
    // Meanwhile a leader may have changed, a sink may have gone back to its checkpoint, or the group may have rebalanced.
    const loaded = new Set(
      owned.filter((reader, index) => drained[index] && reader.isRead && readers.get(reader.name) === reader),
    )
    for (const { name, partitions, sink } of loaded) {
      if (sink.isOver) this.giveUp(name)
      else for (const partition of partitions) this.#left.get(name)?.delete(partition)
    }
    return this.hasAllEnds && membership.isSettled && [...readers.values()].every((reader) => loaded.has(reader))
  }

  /**
   * The group's offsets only say when to look: they may be another destination's. A table is taken over to read its
   * checkpoint, and to load what a member that has stopped it, or loads it seldom, has left. The fence makes that safe.
   */
  async #watchOthers(): Promise<void> {
    const { context, membership, standstillMs, takeOver } = this.#deps
    const committed = await retry(context, () => membership.committed(this.left))
    const offsets = [...committed.values()].map((each) => [...each]).join()
    const nowMs = context.clock.nowMs()
    if (offsets !== this.#others.offsets) this.#others = { offsets, sinceMs: nowMs }
    const seemsLoaded = (topic: string): boolean =>
      [...(committed.get(topic) ?? [])].every(([partition, offset]) => offset >= this.#ends.get(topic)![partition]!)
    const isStandstill = nowMs - this.#others.sinceMs > standstillMs
    const topics = [...this.left.keys()].filter((topic) => isStandstill || seemsLoaded(topic))
    if (topics.length && !context.signal.aborted) takeOver(topics)
  }
}
