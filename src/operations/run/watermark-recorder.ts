import { EventEmitter } from 'node:events'
import { isDeepStrictEqual } from 'node:util'
import type { Services } from '../../connector/services.js'
import { type Checkpoint, positionOf } from '../../core/checkpoint.js'
import { withPatience } from '../../core/context.js'
import type { Destination } from '../../core/destination.js'
import { messageOf } from '../../core/errors.js'
import type { SyncEvents } from '../../core/events.js'
import { coalesce, type Coalescer } from '../../core/once.js'
import { retry } from '../../core/retry.js'
import type { OwnedTopic, RecordLog } from '../../core/source.js'
import type { Watermark } from '../../core/watermark.js'
import type { Pipeline } from '../../pipeline/pipeline.js'
import type { TableLoader } from '../../pipeline/table-loader.js'
import { watermarkOf } from '../shared/watermarks.js'
import { mapSideBySide } from '../shared/resources.js'

/** The loads of one tick share a write, which still comes in the minute for which the warehouse is awake. */
const GATHER_MS = { folder: 1000, fabric: 5000 }
/** A run that ends by itself writes then, or after so long. */
const ONCE_GATHER_MS = 60_000
const PATIENCE_MS = 10_000

interface Tracked {
  loader: TableLoader
  topic?: OwnedTopic
  written?: Watermark
  /** The latest reset when it was written. */
  reset?: string
}

/** Keeps `onelake_sync.tables` up to date. It writes only after a table has been opened or loaded, and no load waits for it. */
export class WatermarkRecorder {
  readonly #services: Services
  readonly #destination: Destination
  readonly #pipeline: Pipeline
  readonly #writes: Coalescer
  readonly #tables = new Map<string, Tracked>()
  readonly #ending = new AbortController()
  #log: Promise<RecordLog> | undefined

  constructor(services: Services, destination: Destination, pipeline: Pipeline, { once }: { once: boolean }) {
    const { connector, context } = services
    const gatherMs = once ? ONCE_GATHER_MS : GATHER_MS[connector.destination.path ? 'folder' : 'fabric']
    const warn = (error: unknown): void =>
      context.log.warn({}, `onelake_sync.tables stays behind until the next load: ${messageOf(error)}`)
    this.#writes = coalesce(
      () => this.#write().catch(warn),
      () => context.clock.sleep(gatherMs, this.#ending.signal).catch(() => {}),
    )
    this.#services = services
    this.#destination = destination
    this.#pipeline = pipeline
    context.events.on('opened', ({ table }) => this.#note(table)).on('loaded', ({ table }) => this.#note(table))
  }

  /** Writes what is due at once. */
  async close(): Promise<void> {
    this.#ending.abort()
    await this.#writes.settled()
    await this.#log?.then(
      (log) => log.close(),
      () => {},
    )
  }

  #note(table: string): void {
    for (const loader of this.#pipeline.loaders.filter(({ name }) => name === table)) {
      const topic = this.#pipeline.topics.get(loader.settings.input)?.topic
      this.#tables.set(table, { ...this.#tables.get(table), loader, topic })
    }
    this.#writes.request()
  }

  async #write(): Promise<void> {
    const { context } = this.#services
    const loaded = [...this.#tables.values()].flatMap((tracked) => {
      const { checkpoint } = tracked.loader.state
      return checkpoint?.loadedAtMicros && checkpoint.owner.input === tracked.loader.settings.input
        ? [{ tracked, checkpoint }]
        : []
    })
    const reached = loaded.map(({ checkpoint }) => checkpoint.ledger?.completeThroughMicros ?? 0)
    const newest = Math.min(Math.max(0, ...reached), context.clock.nowMs() * 1000)
    const watermarks = await mapSideBySide(loaded, ({ tracked, checkpoint }) =>
      this.#watermarkOf(tracked, checkpoint, newest),
    )
    const changed = watermarks.filter(
      (watermark, index) => !isDeepStrictEqual(watermark, loaded[index]!.tracked.written),
    )
    // Its own events: a watermark that cannot be written is no outage of the loads.
    const quietly = { ...withPatience(context, PATIENCE_MS), events: new EventEmitter<SyncEvents>() }
    if (changed.length) await retry(quietly, () => this.#destination.writeWatermarks(changed))
    for (const [index, { tracked, checkpoint }] of loaded.entries()) {
      const [table, written] = [tracked.loader.name, watermarks[index]!]
      Object.assign(this.#tables.get(table)!, { written, reset: checkpoint.ledger?.reset })
      context.events.emit('watermark', { table, completeThroughMicros: written.completeThroughMicros })
    }
  }

  /**
   * A table that has all of its topic is complete as far as any other table has come. That is a time in the source, so
   * when Debezium stops, every watermark stops too.
   */
  async #watermarkOf(
    { loader, topic, written, reset }: Tracked,
    checkpoint: Checkpoint,
    newest: number,
  ): Promise<Watermark> {
    const watermark = watermarkOf(loader.settings, checkpoint)
    const earlier = reset === checkpoint.ledger?.reset ? written?.completeThroughMicros : undefined
    const own = Math.max(watermark.completeThroughMicros ?? 0, earlier ?? 0)
    const isInSnapshot = checkpoint.ledger?.snapshot?.tables.length && !checkpoint.ledger.snapshot.hasEnded
    const movesOn =
      own < newest && topic && !isInSnapshot && (await this.#isAtEnd(topic, checkpoint).catch(() => false))
    return { ...watermark, completeThroughMicros: (movesOn ? newest : own) || undefined }
  }

  async #isAtEnd(topic: OwnedTopic, { positions }: Checkpoint): Promise<boolean> {
    // The source's own connections end with it, and a change log is too long to read twice.
    const log =
      this.#services.connector.source?.type === 'file' ? topic.log : await (this.#log ??= this.#services.recordLog())
    const ranges = await log.ranges(topic.name)
    return (
      ranges.length > 0 &&
      ranges.every(
        ({ partition, end, withheld }) => !withheld && Number(positionOf(positions, String(partition))?.at ?? 0) >= end,
      )
    )
  }
}
