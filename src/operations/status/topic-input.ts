import type { SchemaSource } from '../../changes/schemas/schema-source.js'
import type { TableState } from '../../core/destination.js'
import type { RecordRun } from '../../core/records.js'
import type { PartitionRange, RecordLog } from '../../core/source.js'
import type { TableSettings } from '../../core/table.js'
import { Batcher } from '../../pipeline/batcher.js'
import { verifyBookmarks } from '../../sources/positions.js'
import { bookmarkOf } from '../../metrics/lag.js'
import type { Backlog, Input, PartitionStatus } from './table-status.js'

/** A topic as the input of a table, seen from outside the consumer group. */
export class TopicInput implements Input {
  readonly settings: TableSettings
  readonly #connector: string
  readonly #log: RecordLog

  constructor(settings: TableSettings, connector: string, log: RecordLog) {
    this.settings = settings
    this.#connector = connector
    this.#log = log
  }

  async backlog(state: TableState): Promise<Backlog> {
    const partitions = (await this.#ranges()).map(({ partition, start, end }): PartitionStatus => {
      const { next } = bookmarkOf(state, this.#connector, this.settings.input, partition)
      return { partition, checkpoint: next ?? null, end, lagRecords: Math.max(0, end - (next ?? start)) }
    })
    return { records: partitions.reduce((sum, { lagRecords }) => sum + lagRecords, 0), partitions }
  }

  async oldestMs(state: TableState): Promise<number | undefined> {
    let oldestMs: number | undefined
    for (const { partition, start, end } of await this.#ranges()) {
      const { next } = bookmarkOf(state, this.#connector, this.settings.input, partition)
      const producedMs = await this.#withFirstRun(
        { partition, start: Math.max(start, next ?? 0), end },
        ({ timestampsMs }) => timestampsMs[0],
      )
      if (producedMs && producedMs > 0) oldestMs = Math.min(oldestMs ?? Infinity, producedMs)
    }
    return oldestMs
  }

  async verify(state: TableState): Promise<void> {
    const topic = this.settings.input
    const partitions = Object.keys(state.checkpoint?.positions ?? {}).map(Number)
    const bookmarks = new Map(partitions.map((each) => [each, bookmarkOf(state, this.#connector, topic, each)]))
    await verifyBookmarks(this.#log, topic, bookmarks)
  }

  /** A pattern also catches heartbeats and schema history, which a run leaves alone by their first record. */
  async holdsChanges(schemas: SchemaSource | undefined): Promise<boolean> {
    const ranges = await this.#ranges()
    const range = ranges.find(({ start, end }) => end > start)
    const table = { settings: this.settings, state: {}, forbiddenInNames: undefined }
    const topic = { name: this.settings.input, partitions: [], named: false, log: this.#log }
    const batcher = new Batcher(topic, table, schemas, { maxBytes: 1, maxDeadLettersInARow: Infinity })
    // A record that would stop the table is the table's too.
    const isChange = (run: RecordRun): Promise<boolean> =>
      batcher
        .readRun(run)
        .next()
        .then(
          ({ value }) => value !== false,
          () => true,
        )
    return (range && (await this.#withFirstRun(range, isChange))) ?? true
  }

  #ranges(): Promise<PartitionRange[]> {
    return this.#log.ranges(this.settings.input)
  }

  async #withFirstRun<T>(
    { partition, start, end }: PartitionRange,
    use: (run: RecordRun) => T | Promise<T>,
  ): Promise<T | undefined> {
    if (start >= end) return undefined
    for await (const run of this.#log.scan(this.settings.input, partition, start, end))
      if (run.count) return await use(run)
    return undefined
  }
}
