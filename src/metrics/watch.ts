import type { Connector } from '../config/connector.js'
import type { Context } from '../core/context.js'
import type { ErrorCode } from '../core/errors.js'
import { bookmarkOf } from '../core/source.js'
import type { TopicLoader } from '../pipeline/topic-loader.js'
import type { Pipeline } from '../pipeline/pipeline.js'
import type { TableLoader } from '../pipeline/table-loader.js'
import { LogGrowth } from './lag.js'

/** A step that is abandoned never reports a recovery. Retries come every 30 s at most, so silence means it is over. */
const OUTAGE_LAPSES_MS = 120_000

export interface PartitionLag {
  partition: number
  records: number
  ageMs: number
}

export interface TableView {
  loader: TableLoader
  state: 'starting' | 'running' | 'retrying' | 'paused' | 'stopped'
  reason?: ErrorCode
  bufferedBytes: number
  /** The owned partitions whose lag is known. */
  lags: PartitionLag[]
  /** When the least recent of their ends was reported. */
  reportedMs?: number
  completeThroughMicros?: number
}

/** What this process knows of its tables, from events and from memory alone: looking costs no request. */
export class Watch {
  readonly #connector: Connector
  readonly #pipeline: Pipeline
  readonly #context: Context
  readonly #startedMs: number
  /** By partition and topic. */
  readonly #logs = new Map<string, LogGrowth>()
  /** By table. */
  readonly #failing = new Map<string, ErrorCode>()
  readonly #refused = new Map<string, ErrorCode>()
  readonly #watermarks = new Map<string, number | undefined>()
  #outage: { code: ErrorCode; atMs: number } | undefined
  #hasJoined: boolean

  constructor(connector: Connector, pipeline: Pipeline, context: Context) {
    this.#connector = connector
    this.#pipeline = pipeline
    this.#context = context
    this.#hasJoined = connector.source?.type !== 'kafka'
    const { clock, events } = context
    this.#startedMs = clock.nowMs()
    events.on('watermark', ({ table, completeThroughMicros }) => this.#watermarks.set(table, completeThroughMicros))
    events.on('rebalanced', () => (this.#hasJoined = true))
    events.on('logRange', (range) => {
      const id = `${range.partition} ${range.topic}`
      if (this.#logs.has(id)) this.#logs.get(id)!.report(range, clock.nowMs())
      else this.#logs.set(id, new LogGrowth(range, clock.nowMs()))
    })
    events.on('retrying', ({ table, error: { code } }) => {
      if (table) this.#failing.set(table, code)
      else this.#outage = { code, atMs: clock.nowMs() }
    })
    events.on('stopped', ({ table, error }) => {
      if (!this.tables().some(({ loader }) => loader.name === table)) this.#refused.set(table, error.code)
    })
    events.on('resumed', ({ table }) => this.#refused.delete(table))
    const recover = ({ table }: { table?: string }): void => {
      if (table) this.#failing.delete(table)
      else this.#outage = undefined
    }
    events.on('recovered', recover).on('opened', recover).on('resumed', recover).on('loaded', recover)
  }

  /** Why a step that belongs to no one table keeps failing. */
  get outage(): ErrorCode | undefined {
    const outage = this.#outage
    return outage && this.#context.clock.nowMs() - outage.atMs < OUTAGE_LAPSES_MS ? outage.code : undefined
  }

  /** Inputs that stopped before they had a table, such as a topic that is missing or may not be read. */
  get refused(): ReadonlyMap<string, ErrorCode> {
    const { topics, writers } = this.#pipeline
    for (const input of [...topics.keys(), ...writers.keys()]) this.#refused.delete(input)
    return this.#refused
  }

  /** The tables that this process owns now. */
  tables(): TableView[] {
    const { topics, writers } = this.#pipeline
    const viewOfTopic = (topicLoader: TopicLoader): TableView => ({
      ...this.#viewOf(topicLoader.loader),
      bufferedBytes: topicLoader.bufferedBytes,
      completeThroughMicros: this.#watermarks.get(topicLoader.loader.name),
      lags: topicLoader.topic.partitions.flatMap((partition) => this.#lagOf(topicLoader, partition) ?? []),
      reportedMs: topicLoader.topic.partitions.reduce(
        (least, partition) => Math.min(least, this.#logOf(topicLoader, partition)?.reportedMs ?? this.#startedMs),
        this.#context.clock.nowMs(),
      ),
    })
    return [
      ...[...topics.values()].filter(({ hasEnded }) => !hasEnded).map(viewOfTopic),
      ...[...writers.values()].map((loader) => this.#viewOf(loader)),
    ]
  }

  /** What keeps this process from loading; nothing if it is ready. One stopped table among others does not. */
  obstacles(): string[] {
    if (this.#context.signal.aborted) return ['stopping']
    const tables = this.tables()
    const areAllStopped = tables.every(({ state }) => state === 'stopped')
    const held = tables.filter(({ state, reason }) =>
      state === 'stopped' ? areAllStopped : state !== 'running' && state !== 'paused' && reason !== 'WRITE_CONFLICT',
    )
    return [
      ...(this.#hasJoined ? [] : ['joining the consumer group']),
      ...(this.outage ? [`retrying ${this.outage}`] : []),
      ...held.map(({ loader, state, reason = '' }) => `${loader.name} ${state} ${reason}`.trim()),
    ]
  }

  #viewOf(loader: TableLoader): TableView {
    if (loader.failure?.code === 'PAUSED') return { loader, state: 'paused', bufferedBytes: 0, lags: [] }
    const reason = loader.failure?.code ?? this.#failing.get(loader.name)
    const state = loader.failure ? 'stopped' : reason ? 'retrying' : loader.hasState ? 'running' : 'starting'
    return { loader, state, reason, bufferedBytes: 0, lags: [] }
  }

  #logOf({ topic }: TopicLoader, partition: number): LogGrowth | undefined {
    return this.#logs.get(`${partition} ${topic.name}`)
  }

  #lagOf(topicLoader: TopicLoader, partition: number): PartitionLag | undefined {
    const { loader, topic } = topicLoader
    const log = this.#logOf(topicLoader, partition)
    if (!log) return undefined
    const { start, end, mirrored } = log.range
    const next = loader.hasState
      ? (bookmarkOf(loader.state, this.#connector.name, topic.name, partition).next ??
        topicLoader.passedOver(partition) ??
        start)
      : mirrored
    if (next === undefined) return undefined
    const nowMs = this.#context.clock.nowMs()
    // A record may have no time, or one from a clock that runs ahead.
    const producedMs = topicLoader.oldestPendingMs(partition) ?? 0
    const sinceMs = Math.min(producedMs > 0 ? producedMs : nowMs, log.firstSeenMs(next) ?? nowMs)
    const records = Math.max(0, end - next)
    return { partition, records, ageMs: records ? nowMs - sinceMs : 0 }
  }
}
