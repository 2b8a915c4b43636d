import type { SchemaSource } from '../../changes/schemas/schema-source.js'
import { offsetsOf, type TableState } from '../../core/checkpoint.js'
import type { RecordRun } from '../../core/records.js'
import { bookmarkOf, type PartitionRange, type RecordLog } from '../../core/source.js'
import type { TableSettings } from '../../core/table.js'
import { Batcher } from '../../pipeline/batcher.js'
import { describeWithheld } from '../../sources/kafka/open-transactions.js'
import { verifyBookmarks } from '../../sources/positions.js'
import type { Backlog, Input, PartitionStatus } from './table-status.js'

/** A topic as the input of a table, seen from outside the consumer group. */
export class TopicInput implements Input {
  readonly settings: TableSettings
  readonly #connector: string
  readonly #log: RecordLog
  readonly #schemas: SchemaSource | undefined

  constructor(settings: TableSettings, connector: string, log: RecordLog, schemas: SchemaSource | undefined) {
    this.#schemas = schemas
    this.settings = settings
    this.#connector = connector
    this.#log = log
  }

  async backlog(state: TableState): Promise<Backlog> {
    const topic = this.settings.input
    const ranges = await this.#ranges()
    // In doubt, as when the registry is down, its records count.
    if (!state.checkpoint && !(await this.holdsChanges().catch(() => true)))
      return { records: 0, note: `${topic} holds no table's changes, so nothing is loaded from it.` }
    const partitions = ranges.map(({ partition, start, end, withheld = 0 }): PartitionStatus => {
      const { next } = bookmarkOf(state, this.#connector, topic, partition)
      return { partition, checkpoint: next ?? null, end, lagRecords: Math.max(0, end + withheld - (next ?? start)) }
    })
    const held = ranges.find(({ withheld }) => withheld)
    const records = partitions.reduce((sum, { lagRecords }) => sum + lagRecords, 0)
    return { records, partitions, ...(held && { note: describeWithheld(topic, held) }) }
  }

  async oldestMs(state: TableState): Promise<number | undefined> {
    let oldestMs: number | undefined
    for (const range of await this.#ranges()) {
      const { partition, start, end, withheld } = range
      const { next } = bookmarkOf(state, this.#connector, this.settings.input, partition)
      const producedMs =
        (await this.#withFirstRun(
          { partition, start: Math.max(start, next ?? 0), end },
          ({ timestampsMs }) => timestampsMs[0],
        )) ??
        (withheld && (await this.#log.withheld?.(this.settings.input, range))?.sinceMs)
      if (producedMs && producedMs > 0) oldestMs = Math.min(oldestMs ?? Infinity, producedMs)
    }
    return oldestMs
  }

  async verify(state: TableState): Promise<void> {
    const topic = this.settings.input
    const partitions = [...offsetsOf(state.checkpoint).keys()]
    const bookmarks = new Map(partitions.map((each) => [each, bookmarkOf(state, this.#connector, topic, each)]))
    await verifyBookmarks(this.#log, topic, bookmarks)
  }

  /** A pattern also catches heartbeats and schema history, which a run leaves alone by their first record. */
  async holdsChanges(): Promise<boolean> {
    const ranges = await this.#ranges()
    const table = { settings: this.settings, state: {} }
    const topic = { name: this.settings.input, partitions: [], named: false, log: this.#log }
    // A record that would stop the table is the table's too.
    const isChange = (run: RecordRun): Promise<boolean> =>
      new Batcher(topic, table, this.#schemas, { maxBytes: 1, maxDeadLettersInARow: Infinity })
        .readRun(run)
        .next()
        .then(
          ({ value }) => value !== false,
          () => true,
        )
    // A listed topic is read on past such records, so its latest ones are looked at too.
    const samples = ranges.flatMap((range) => [range, { ...range, start: Math.max(range.start, range.end - 1) }])
    let isEmpty = true
    for (const sample of samples) {
      const found = await this.#withFirstRun(sample, isChange)
      if (found) return true
      isEmpty &&= found === undefined
    }
    return isEmpty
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
