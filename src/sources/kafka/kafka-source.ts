import { once as eventOnce } from 'node:events'
import { alsoStoppedBy, type Context } from '../../core/context.js'
import { asSyncError, isTransient, messageOf, SyncError } from '../../core/errors.js'
import { retry } from '../../core/retry.js'
import type { Intake, PartitionRange, Source } from '../../core/source.js'
import { BrokerFetcher } from './broker-fetcher.js'
import { Cluster, type ClusterSettings } from './cluster.js'
import { TombstoneLives } from './compaction.js'
import type { Share } from './group/assigner.js'
import { type GroupSettings, Membership } from './group/membership.js'
import { KafkaLog } from './kafka-log.js'
import { rangesOf } from './offsets.js'
import { OnceRun } from './once-run.js'
import { OpenTransactions } from './open-transactions.js'
import { missingTopic, NO_MATCH, type TopicChoice } from './topic-choice.js'
import { type TopicReaderDependencies, TopicReader } from './topic-reader.js'
import { Wakeup } from '../wakeup.js'
import { socketThread } from './wire/socket-thread.js'

export interface KafkaSourceDependencies {
  cluster: ClusterSettings
  group: GroupSettings
  choice: TopicChoice
  /** How often topics, partitions and their ranges are looked up. */
  refreshMs: number
}

const SOONEST_REFRESH_MS = 250
const TROUBLED_REFRESH_MS = 1000

export function kafkaSource(deps: KafkaSourceDependencies, context: Context): Source {
  return { run: (intake, { once }) => new Consumption(deps, context, intake, once).run() }
}

/** One run of the source: follows the topics and the group, and keeps a sink supplied for each topic that it owns. */
class Consumption {
  readonly #deps: KafkaSourceDependencies
  /** Its signal also aborts when the run ends or fails. */
  readonly #context: Context
  readonly #intake: Intake
  readonly #cluster: Cluster
  readonly #tombstoneLives: TombstoneLives
  readonly #openTransactions: OpenTransactions
  readonly #membership: Membership
  readonly #once: OnceRun | undefined
  readonly #end = new AbortController()
  readonly #readers = new Map<string, TopicReader>()
  readonly #fetchers = new Map<number, BrokerFetcher>()
  readonly #closing = new Set<Promise<void>>()
  /** Topics that were reported as stopped before they had a sink. */
  readonly #refused = new Map<string, SyncError>()
  readonly #progress: Wakeup
  readonly #staleness: Wakeup

  #hasJoined = false
  #isWakeDue = false
  #failure: { error: unknown } | undefined

  constructor(deps: KafkaSourceDependencies, context: Context, intake: Intake, once: boolean) {
    this.#deps = deps
    this.#context = alsoStoppedBy(context, this.#end.signal)
    this.#intake = intake
    this.#progress = new Wakeup(context.clock)
    this.#staleness = new Wakeup(context.clock)
    this.#cluster = new Cluster(deps.cluster, this.#context)
    this.#tombstoneLives = new TombstoneLives(this.#cluster)
    this.#openTransactions = new OpenTransactions(context)
    this.#membership = new Membership(this.#cluster, deps.group, context, (share) => this.#rebalanced(share))
    if (!once) return
    this.#once = new OnceRun({
      context: this.#context,
      log: new KafkaLog(this.#cluster, deps.choice),
      membership: this.#membership,
      readers: this.#readers,
      progress: this.#progress,
      standstillMs: deps.group.sessionTimeoutMs,
      refresh: async () => {
        await this.#cluster.refresh()
        this.#staleness.wake()
      },
      takeOver: (topics) =>
        this.#own(
          new Map(topics.map((topic) => [topic, this.#cluster.partitionsOf(topic).map(({ partition }) => partition)])),
        ),
    })
  }

  async run(): Promise<void> {
    const { signal } = this.#context
    if (signal.aborted) return
    const ended = eventOnce(signal, 'abort')
    // It is ready by the time that the group has been joined.
    socketThread()
    this.#spawn(this.#watchTopics())
    if (this.#once) this.#spawn(this.#once.finish().then(() => this.#end.abort()))
    await ended
    this.#wake()
    this.#staleness.wake()
    this.#cluster.close()
    for (const reader of this.#readers.values()) this.#release(reader)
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
    const { refreshMs } = this.#deps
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
      await this.#staleness.wait(Math.min(refreshMs, trouble ? TROUBLED_REFRESH_MS : Infinity) - SOONEST_REFRESH_MS)
    }
  }

  /** Looks up the topics and their ranges. Returns the first trouble with a topic that may pass. */
  async #survey(): Promise<SyncError | undefined> {
    const [cluster, once, { choice }] = [this.#cluster, this.#once, this.#deps]
    await cluster.refresh()
    const found = [...cluster.topics.keys()].filter(choice.includes).sort()
    // Run once, a pattern means the topics that matched at the start.
    const chosen = once?.hasAllEnds ? found.filter((topic) => once.hasEnd(topic)) : found
    const counts = chosen.map((topic) => [topic, cluster.partitionsOf(topic).length] as const)
    this.#membership.subscribe(new Map(counts.filter(([, count]) => count)))
    if (!this.#hasJoined) {
      if (!found.length && !choice.required.length) this.#context.log.warn({}, NO_MATCH)
      this.#spawn(this.#membership.run())
      this.#hasJoined = true
    }
    for (const nodeId of cluster.brokers.keys()) this.#fetchFrom(nodeId)
    for (const reader of this.#readers.values()) this.#spawn(reader.followLeaders())

    for (const topic of once?.left.keys() ?? [])
      if (!cluster.topics.has(topic)) this.#refuse(topic, missingTopic(topic))
    const troubles = choice.required.filter((topic) => !cluster.topics.has(topic)).map(missingTopic)
    const asked = chosen.filter(
      (topic) => this.#readers.has(topic) || once?.hasEnd(topic) === false || !cluster.partitionsOf(topic).length,
    )
    const noting = [...(await rangesOf(cluster, asked))].map(([topic, ranges]) =>
      this.#noteRanges(topic, ranges).catch((error: unknown) => {
        if (isTransient(error)) troubles.push(error)
        else if (!this.#context.signal.aborted) this.#refuse(topic, asSyncError(error))
      }),
    )
    await Promise.all(noting)
    for (const [topic, { code }] of this.#refused) {
      if (code !== 'FORBIDDEN' || once || !cluster.partitionsOf(topic).length) continue
      this.#refused.delete(topic)
      this.#context.events.emit('resumed', { table: topic })
    }
    if (once && !troubles.length) once.hasAllEnds = true
    this.#wake()
    return troubles[0]
  }

  async #noteRanges(topic: string, ranges: PartitionRange[] | SyncError): Promise<void> {
    if (ranges instanceof SyncError) throw ranges
    for (const range of ranges) this.#openTransactions.note(topic, range)
    this.#readers.get(topic)?.report(ranges)
    await this.#once?.noteEnds(topic, ranges)
  }

  #fetchFrom(nodeId: number): void {
    if (this.#fetchers.has(nodeId)) return
    const fetcher = new BrokerFetcher(nodeId, {
      cluster: this.#cluster,
      tombstoneLives: this.#tombstoneLives,
      readers: this.#readers,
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
    for (const reader of this.#readers.values()) if (!share.has(reader.name)) this.#release(reader)
    this.#own(share)
    if (share.size) this.#showMirror(share).catch((error: unknown) => log.debug({}, messageOf(error)))
  }

  /** A topic whose partitions stay the same keeps its sink, with all that it has buffered. */
  #own(share: Share): void {
    for (const [name, partitions] of share) {
      const held = this.#readers.get(name)
      if (!partitions.length || held?.partitions.join() === partitions.join()) continue
      if (held) this.#release(held)
      const topic = { name, partitions, named: this.#deps.choice.isNamed(name) }
      try {
        this.#readers.set(name, new TopicReader(topic, this.#readerDeps(), (owned) => this.#intake.openTopic(owned)))
      } catch (error) {
        this.#refuse(name, asSyncError(error))
      }
    }
    this.#wake()
  }

  #readerDeps(): TopicReaderDependencies {
    return {
      cluster: this.#cluster,
      log: new KafkaLog(this.#cluster, this.#deps.choice),
      context: this.#context,
      endsOf: (topic, ranges) => this.#once?.noteEnds(topic, ranges),
      commit: (topic, offsets) => this.#membership.commit(topic, offsets),
      wake: () => this.#wake(),
      onStale: this.#staleness.wake,
    }
  }

  /** Gives metrics a lag even while no checkpoint can be read. */
  async #showMirror(share: Share): Promise<void> {
    for (const [topic, offsets] of await this.#membership.committed(share)) {
      const reader = this.#readers.get(topic)
      if (reader) reader.mirrored ??= offsets
    }
    this.#staleness.wake()
  }

  #release(reader: TopicReader): void {
    this.#readers.delete(reader.name)
    const closed = reader.close().finally(() => this.#closing.delete(closed))
    this.#closing.add(closed)
  }

  /** Stops one topic, and no other. */
  #refuse(topic: string, error: SyncError): void {
    this.#once?.giveUp(topic)
    const reader = this.#readers.get(topic)
    if (reader) return reader.stop(error)
    if (this.#refused.has(topic)) return
    this.#refused.set(topic, error)
    this.#context.log.error({ topic, code: error.code }, `Stopped ${topic}. ${error.message}`)
    this.#context.events.emit('stopped', { table: topic, error })
  }
}
