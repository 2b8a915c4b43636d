import { ChangeReader } from '../changes/change-reader.js'
import { isTaken, NEEDS_NEW_BATCH, type NotTaken, type Taken } from '../changes/read-result.js'
import type { SchemaSource } from '../changes/schemas/schema-source.js'
import type { ChangeBatch } from '../core/batch.js'
import { positionOf, type Span } from '../core/checkpoint.js'
import { SyncError } from '../core/errors.js'
import { markOf, type RecordRun } from '../core/records.js'
import type { Bookmark, OwnedTopic, TableFacts } from '../core/source.js'
import type { TableSettings } from '../core/table.js'
import { shapeChanges } from '../shaping/shape-changes.js'

export interface BatchOptions {
  maxBytes: number
  maxDeadLettersInARow: number
  /** True of records that are to count as dead letters, even if they can be read. */
  rejects?(partition: number, offset: number): boolean
  onRecord?(partition: number, offset: number, result: Taken): void
}

type TopicFacts = Pick<OwnedTopic, 'name' | 'partitions' | 'partitionCount' | 'named'>

export type StopReason = NotTaken | { kind: 'end-of-run' | 'no-room' | 'not-a-table' }

/** The one loop over records. It gathers one topic's records into batches, and keeps each partition's place. */
export class Batcher {
  readonly bookmarks = new Map<number, Bookmark>()
  /** When the first record of the open batch was produced, by partition. */
  oldestMs = new Map<number, number>()
  readonly #topic: TopicFacts
  readonly #options: BatchOptions
  readonly #settings: TableSettings
  readonly #reader: ChangeReader
  readonly #schemas: SchemaSource | undefined
  /** Where the open batch began, for each partition that has moved. */
  readonly #starts = new Map<number, number | undefined>()
  #records = 0
  #deadInARow = 0
  #isTable: boolean

  /** Starts from the writer's checkpoint. */
  constructor(topic: TopicFacts, writer: TableFacts, schemas: SchemaSource | undefined, options: BatchOptions) {
    const { checkpoint } = writer.state
    this.#topic = topic
    this.#options = options
    this.#settings = writer.settings
    this.#reader = new ChangeReader(writer, schemas, () => topic.partitionCount)
    this.#schemas = schemas
    this.#isTable = checkpoint !== undefined
    for (const partition of topic.partitions) {
      const position = positionOf(checkpoint?.positions, String(partition))
      this.bookmarks.set(partition, position ? { next: Number(position.at), last: position.last } : {})
    }
  }

  get bytes(): number {
    return this.#reader.bytes
  }

  /** Reads on from a record, and says at which one it stopped and why. */
  read(
    { partition, from, next, count, bytes, offsets, timestampsMs, ranges, origin }: RecordRun,
    first: number,
    roomBytes = Infinity,
  ): { index: number; stop: StopReason } {
    // V8 gives runs made by spreading many hidden classes, and each would slow every access in the decoders.
    const run = { partition, from, next, count, bytes, offsets, timestampsMs, ranges, origin }
    const { rejects, onRecord } = this.#options
    const mostBytes = this.bytes + roomBytes
    let index = first
    let stop: StopReason | undefined
    this.#reader.startRun(run)
    while (!stop && index < count && this.bytes < mostBytes) {
      const offset = offsets[index]!
      const result = rejects?.(partition, offset)
        ? this.#reader.reject(run, index, 'it was left out')
        : this.#reader.read(run, index)
      if (!isTaken(result)) stop = result
      else if (result.kind === 'not-a-change' && !this.#isTable && !this.#topic.named) stop = { kind: 'not-a-table' }
      else {
        index++
        onRecord?.(partition, offset, result)
        if (this.#count(result, partition, offset)) stop = NEEDS_NEW_BATCH
      }
    }
    this.#move(run, first, index)
    return { index, stop: stop ?? { kind: index < count ? 'no-room' : 'end-of-run' } }
  }

  /** For commands, which can wait: reads a whole run and yields the batches that fill. False if it is no table's. */
  async *readAll(run: RecordRun): AsyncGenerator<ChangeBatch, boolean> {
    for (let first = 0; ;) {
      const { index, stop } = this.read(run, first)
      first = index
      if (stop.kind === 'stops-table') throw new SyncError(stop.code, stop.message)
      if (stop.kind === 'needs-schema') await this.#schemas!.fetch(stop.id)
      else if (stop.kind === 'needs-new-batch') yield this.flush()!
      else return stop.kind === 'end-of-run'
    }
  }

  /** The open batch, unless there is nothing to commit. It ends at once, and is then shaped. */
  flush(): Promise<ChangeBatch> | undefined {
    // Markers and heartbeats alone make no table.
    const spans = this.#isTable ? [...this.#starts].map(([partition, from]) => this.#spanOf(partition, from)) : []
    if (!spans.length) return undefined
    this.#starts.clear()
    this.oldestMs = new Map()
    this.#records = 0
    return shapeChanges(this.#reader.take(), this.#settings).then((batch) => ({ ...batch, spans }))
  }

  /** Returns whether the batch is full. */
  #count(result: Taken, partition: number, offset: number): boolean {
    this.#records++
    if (result.kind !== 'not-a-change') this.#isTable = true
    if (result.kind === 'change') this.#deadInARow = 0
    else if (result.kind === 'dead-letter' && ++this.#deadInARow >= this.#options.maxDeadLettersInARow)
      throw this.#flood(`partition ${partition} offset ${offset}: ${result.reason}`)
    // Dead letters in a row do not fill a batch: they may be the start of a flood, which must not be committed.
    return (
      (this.#records >= this.#settings.maxRecords && !this.#deadInARow) || this.#reader.bytes >= this.#options.maxBytes
    )
  }

  #flood(last: string): SyncError {
    const remedy = 'Correct the setting and start again, or raise deadLetters.maxInARow if the records really are bad.'
    return new SyncError(
      'DEAD_LETTER_FLOOD',
      `${this.#deadInARow} records in a row of ${this.#topic.name} could not be read, which points to a wrong setting. The last, at ${last}. ${remedy}`,
    )
  }

  #move(run: RecordRun, first: number, index: number): void {
    const { partition } = run
    const bookmark = this.bookmarks.get(partition) ?? {}
    const isWhole = index === run.count
    if (index === first && (!isWhole || run.next === bookmark.next)) return
    if (!this.#starts.has(partition)) this.#starts.set(partition, bookmark.next)
    if (index > first && !this.oldestMs.has(partition)) this.oldestMs.set(partition, run.timestampsMs[first]!)
    const last = index > first ? markOf(run, index - 1) : bookmark.last
    this.bookmarks.set(partition, { next: isWhole ? run.next : run.offsets[index - 1]! + 1, last })
  }

  #spanOf(partition: number, from: number | undefined): Span {
    const { next, last } = this.bookmarks.get(partition)!
    return {
      stream: String(partition),
      from: from?.toString(),
      to: { at: String(next), last, note: this.#reader.noteOf(partition) },
    }
  }
}
