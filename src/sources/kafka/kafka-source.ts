import { once as eventOnce } from 'node:events'
import type { Context } from '../../core/context.js'
import { asSyncError, isTransient, SyncError } from '../../core/errors.js'
import { retry } from '../../core/retry.js'
import type { Intake, Source } from '../../core/source.js'
import { BrokerFetcher } from './broker-fetcher.js'
import { Cluster, type ClusterSettings } from './cluster.js'
import { FinishLine } from './finish-line.js'
import type { Share } from './group/assigner.js'
import { type GroupSettings, Membership } from './group/membership.js'
import { KafkaLog } from './kafka-log.js'
import type { TopicChoice } from './topic-choice.js'
import { type FeedParts, TopicFeed } from './topic-feed.js'
import { Wakeup } from './wakeup.js'
import { missingTopic } from './wire/failures.js'
import { RunReader } from './wire/run-reader.js'

export interface KafkaSourceParts {
  cluster: ClusterSettings
  group: GroupSettings
  choice: TopicChoice
  /** How often topics, partitions and their ranges are looked up. */
  refreshMs: number
}

const SOONEST_REFRESH_MS = 250
const OTHERS_POLL_MS = 100

export function kafkaSource(parts: KafkaSourceParts, context: Context): Source {
  return { run: (intake, { once }) => new Consumption(parts, context, intake, once).run() }
}

/** One run of the source: follows the topics and the group, and keeps a sink fed for each topic that it owns. */
class Consumption {
  readonly #parts: KafkaSourceParts
  /** Its signal also aborts when the run ends or fails. */
  readonly #context: Context
  readonly #intake: Intake
  readonly #cluster: Cluster
  readonly #membership: Membership
  readonly #finishLine: FinishLine | undefined
  readonly #end = new AbortController()
  readonly #feeds = new Map<string, TopicFeed>()
  readonly #fetchers = new Map<number, BrokerFetcher>()
  readonly #reader = new RunReader()
  readonly #closing = new Set<Promise<void>>()
  /** Topics that were reported as stopped before they had a sink. */
  readonly #refused = new Set<string>()
  readonly #progress = new Wakeup()
  readonly #staleness = new Wakeup()
  #hasSeenAll = false
  #hasJoined = false
  #isWakeDue = false
  #failure: { error: unknown } | undefined

  constructor(parts: KafkaSourceParts, context: Context, intake: Intake, once: boolean) {
    this.#parts = parts
    this.#context = { ...context, signal: AbortSignal.any([context.signal, this.#end.signal]) }
    this.#intake = intake
    this.#cluster = new Cluster(parts.cluster)
    this.#finishLine = once ? new FinishLine() : undefined
    this.#membership = new Membership(this.#cluster, parts.group, context, (share) => this.#rebalanced(share))
  }

  async run(): Promise<void> {
    const { signal } = this.#context
    if (signal.aborted) return
    const ended = eventOnce(signal, 'abort')
    this.#spawn(this.#watchTopics())
    if (this.#finishLine) this.#spawn(this.#reach(this.#finishLine).then(() => this.#end.abort()))
    await ended
    this.#wake()
    this.#staleness.wake()
    this.#cluster.close()
    for (const feed of this.#feeds.values()) this.#release(feed)
    await Promise.all(this.#closing)
    await this.#membership.leave()
    if (this.#failure) throw this.#failure.error
  }

  /** A task that fails ends the run. */
  #spawn(task: Promise<void>): void {
    task.catch((error: unknown) => {
      if (!this.#context.signal.aborted) this.#failure = { error }
      this.#end.abort()
    })
  }

  /** Each freed batch wakes every topic, so the calls of one turn are taken as one. */
  #wake(): void {
    if (this.#isWakeDue) return
    this.#isWakeDue = true
    queueMicrotask(() => {
      this.#isWakeDue = false
      for (const fetcher of this.#fetchers.values()) fetcher.wake()
      this.#progress.wake()
    })
  }

  async #watchTopics(): Promise<void> {
    const { clock, signal } = this.#context
    const { refreshMs } = this.#parts
    // A topic that is missing or has no leader must not slow the watch on the others, so it is retried apart.
    let trouble: SyncError | undefined
    let isWaiting = false
    const outlast = async (): Promise<void> => {
      isWaiting = true
      await retry(this.#context, () => (trouble ? Promise.reject(trouble) : Promise.resolve()))
      isWaiting = false
    }
    while (!signal.aborted) {
      trouble = await retry(this.#context, () => this.#survey())
      if (trouble && !isWaiting) this.#spawn(outlast())
      await clock.sleep(Math.min(refreshMs, SOONEST_REFRESH_MS), signal)
      await this.#staleness.wait(Math.min(refreshMs, trouble ? 1000 : Infinity) - SOONEST_REFRESH_MS)
    }
  }

  /** Looks up the topics and their ranges. Returns the first trouble with a topic that may pass. */
  async #survey(): Promise<SyncError | undefined> {
    const [cluster, finishLine, { choice }] = [this.#cluster, this.#finishLine, this.#parts]
    await cluster.refresh()
    const found = [...cluster.topics.keys()].filter(choice.includes).sort()
    // Run once, a pattern means the topics that matched at the start.
    const chosen = finishLine && this.#hasSeenAll ? found.filter((topic) => finishLine.has(topic)) : found
    const counts = chosen.map((topic) => [topic, cluster.partitionsOf(topic).length] as const)
    this.#membership.subscribe(new Map(counts.filter(([, count]) => count)))
    if (!this.#hasJoined) {
      if (!found.length && !choice.required.length)
        this.#context.log.warn({}, 'No topic matches source.topicPattern, which must match a whole name.')
      this.#spawn(this.#membership.run())
      this.#hasJoined = true
    }
    for (const nodeId of cluster.brokers.keys()) this.#fetchFrom(nodeId)

    const troubles = choice.required.filter((topic) => !cluster.topics.has(topic)).map(missingTopic)
    const asked = chosen.filter(
      (topic) => this.#feeds.has(topic) || finishLine?.has(topic) === false || !cluster.partitionsOf(topic).length,
    )
    for (const [topic, ranges] of await cluster.ranges(asked)) {
      if (!(ranges instanceof SyncError)) {
        finishLine?.draw(topic, ranges)
        this.#feeds.get(topic)?.report(ranges)
      } else if (isTransient(ranges)) troubles.push(ranges)
      else this.#refuse(topic, ranges)
    }
    this.#hasSeenAll ||= !troubles.length
    this.#wake()
    return troubles[0]
  }

  #fetchFrom(nodeId: number): void {
    if (this.#fetchers.has(nodeId)) return
    const fetcher = new BrokerFetcher(nodeId, {
      cluster: this.#cluster,
      reader: this.#reader,
      feeds: this.#feeds,
      context: this.#context,
      onProgress: this.#progress.wake,
      onStale: this.#staleness.wake,
    })
    this.#fetchers.set(nodeId, fetcher)
    this.#spawn(fetcher.run())
  }

  #rebalanced(share: Share): void {
    const { events, log, signal } = this.#context
    if (signal.aborted) return
    log.info({ topics: Object.fromEntries(share) }, `This instance reads ${share.size} of the topics`)
    events.emit('rebalanced')
    for (const feed of this.#feeds.values()) if (!share.has(feed.name)) this.#release(feed)
    this.#own(share)
  }

  /** A topic whose partitions stay the same keeps its sink, with all that it has buffered. */
  #own(share: Share): void {
    for (const [name, partitions] of share) {
      const held = this.#feeds.get(name)
      if (held?.partitions.join() === partitions.join()) continue
      if (held) this.#release(held)
      const topic = { name, partitions, named: this.#parts.choice.isNamed(name) }
      try {
        this.#feeds.set(name, new TopicFeed(topic, this.#feedParts(), (owned) => this.#intake.openTopic(owned)))
      } catch (error) {
        this.#refuse(name, asSyncError(error))
      }
    }
    this.#wake()
  }

  #feedParts(): FeedParts {
    const [cluster, finishLine] = [this.#cluster, this.#finishLine]
    return {
      cluster,
      log: new KafkaLog(cluster, this.#parts.choice),
      context: this.#context,
      untilOf: (topic, ranges) => {
        finishLine?.draw(topic, ranges)
        // A log that has since been cut back would never get there.
        return (partition) =>
          finishLine ? Math.min(finishLine.endOf(topic, partition), ranges[partition]?.end ?? 0) : Infinity
      },
      commit: (topic, offsets) => this.#membership.commit(topic, offsets),
      wake: () => this.#wake(),
    }
  }

  #release({ name, sink }: TopicFeed): void {
    this.#feeds.delete(name)
    const closed = sink.close().finally(() => this.#closing.delete(closed))
    this.#closing.add(closed)
  }

  /** Stops one topic, and no other. */
  #refuse(topic: string, error: SyncError): void {
    this.#finishLine?.draw(topic, [])
    this.#finishLine?.cross(topic)
    const feed = this.#feeds.get(topic)
    if (feed) return feed.sink.fail(error)
    if (this.#refused.has(topic)) return
    this.#refused.add(topic)
    this.#context.log.error({ topic, code: error.code }, `Stopped ${topic}. ${error.message}`)
    this.#context.events.emit('stopped', { table: topic, error })
  }

  /** Loads this member's share, then waits for the other members' shares, and takes over those that stand still. */
  async #reach(finishLine: FinishLine): Promise<void> {
    const { signal } = this.#context
    let others = { state: '', sinceMs: 0 }
    for (let pollMs: number | undefined; !signal.aborted; await this.#progress.wait(pollMs)) {
      pollMs = OTHERS_POLL_MS
      const feeds = [...this.#feeds.values()]
      if (!feeds.every((feed) => feed.isRead)) continue
      const drained = await Promise.all(feeds.map(({ sink }) => sink.drain()))
      feeds.forEach((feed, index) => {
        if (drained[index] && feed.isRead && this.#feeds.get(feed.name) === feed)
          finishLine.cross(feed.name, feed.sink.isOver ? undefined : feed.partitions)
      })
      if (!this.#hasSeenAll || !drained.every(Boolean) || feeds.some((feed) => !feed.isRead)) continue
      for (const topic of finishLine.left.keys())
        if (!this.#cluster.topics.has(topic)) this.#refuse(topic, missingTopic(topic))
      if (!finishLine.left.size) return
      if (!this.#membership.isSettled || [...this.#feeds.values()].some((feed) => !feeds.includes(feed))) continue

      const committed = await retry(this.#context, () => this.#membership.committed(finishLine.left))
      finishLine.crossCommitted(committed)
      if (!finishLine.left.size) return
      const state = [...committed.values()].map((offsets) => [...offsets]).join()
      if (state !== others.state) others = { state, sinceMs: performance.now() }
      else if (performance.now() - others.sinceMs > this.#parts.group.sessionTimeoutMs) this.#own(finishLine.left)
    }
  }
}
