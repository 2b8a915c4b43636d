import { ChangeReader, type ReadOutcome } from '../changes/change-reader.js'
import type { SchemaSource } from '../changes/schemas/schema-source.js'
import type { ChangeBatch } from '../core/batch.js'
import { positionOf, type Span } from '../core/checkpoint.js'
import { SyncError } from '../core/errors.js'
import { markOf, type RecordRun } from '../core/records.js'
import type { Bookmark, OwnedTopic, TableFacts } from '../core/source.js'

export interface BatchLimits {
  maxBytes: number
  maxDeadLettersInARow: number
}

type TopicFacts = Pick<OwnedTopic, 'name' | 'partitions' | 'partitionCount' | 'named'>

/** Why reading a run ended. */
export type Halt = 'end' | 'cut' | 'no-room' | 'not-a-table' | Promise<void> | SyncError

/** Gathers one topic's records into batches, and keeps each partition's place. */
export class Batcher {
  readonly bookmarks = new Map<number, Bookmark>()
  /** When the first record of the open batch was produced, by partition. */
  oldestMs = new Map<number, number>()
  readonly #topic: TopicFacts
  readonly #limits: BatchLimits
  readonly #maxRecords: number
  readonly #reader: ChangeReader
  /** Where the open batch began, for each partition that has moved. */
  readonly #starts = new Map<number, number | undefined>()
  #records = 0
  #deadInARow = 0
  #isTable: boolean

  /** Starts from the writer's checkpoint. */
  constructor(topic: TopicFacts, writer: TableFacts, schemas: SchemaSource | undefined, limits: BatchLimits) {
    const { checkpoint } = writer.state
    this.#topic = topic
    this.#limits = limits
    this.#maxRecords = writer.settings.maxRecords
    this.#reader = new ChangeReader(writer, schemas, () => topic.partitionCount)
    this.#isTable = checkpoint !== undefined
    for (const partition of topic.partitions) {
      const position = positionOf(checkpoint?.positions, String(partition))
      this.bookmarks.set(partition, position ? { next: Number(position.at), last: position.last } : {})
    }
  }

  get bytes(): number {
    return this.#reader.bytes
  }

  /** Reads on from a record, and says where it halted and why. After `cut`, call `cut` and read on from there. */
  read(
    { partition, from, next, count, bytes, offsets, timestampsMs, ranges }: RecordRun,
    first: number,
    roomBytes = Infinity,
  ): { index: number; halt: Halt } {
    // V8 gives runs made by spreading many hidden classes, and each would slow every access in the decoders.
    const run = { partition, from, next, count, bytes, offsets, timestampsMs, ranges }
    let index = first
    let halt: Halt = 'end'
    const mostBytes = this.bytes + roomBytes
    this.#reader.startRun(run)
    while (index < run.count && halt === 'end' && this.bytes < mostBytes) {
      const outcome = this.#reader.read(run, index)
      if (typeof outcome !== 'string' || outcome === 'cut') halt = outcome
      else if (outcome === 'not-a-change' && !this.#isTable && !this.#topic.named) halt = 'not-a-table'
      else {
        index++
        if (this.#count(outcome)) halt = 'cut'
      }
    }
    this.#move(run, first, index)
    return { index, halt: halt === 'end' && index < run.count ? 'no-room' : halt }
  }

  /** The open batch, unless there is nothing to commit. */
  cut(): ChangeBatch | undefined {
    // Markers and heartbeats alone make no table.
    const spans = this.#isTable ? [...this.#starts].map(([partition, from]) => this.#spanOf(partition, from)) : []
    if (!spans.length) return undefined
    this.#starts.clear()
    this.oldestMs = new Map()
    this.#records = 0
    return { spans, ...this.#reader.take() }
  }

  /** Returns whether the batch is full. */
  #count(outcome: ReadOutcome): boolean {
    this.#records++
    if (outcome !== 'not-a-change') this.#isTable = true
    if (outcome === 'change') this.#deadInARow = 0
    else if (outcome === 'dead-letter' && ++this.#deadInARow >= this.#limits.maxDeadLettersInARow) throw this.#flood()
    // Dead letters in a row do not fill a batch: they may be the start of a flood, which must not be committed.
    return (this.#records >= this.#maxRecords && !this.#deadInARow) || this.#reader.bytes >= this.#limits.maxBytes
  }

  #flood(): SyncError {
    const { partition, offset, reason } = this.#reader.lastDeadLetter!
    const saw = `The last, at partition ${partition} offset ${offset}: ${reason}.`
    const remedy = 'Correct the setting and start again, or raise deadLetters.maxInARow if the records really are bad.'
    return new SyncError(
      'DEAD_LETTER_FLOOD',
      `${this.#deadInARow} records in a row of ${this.#topic.name} could not be read, which points to a wrong setting. ${saw} ${remedy}`,
    )
  }

  #move(run: RecordRun, first: number, index: number): void {
    const { partition } = run
    const bookmark = this.bookmarks.get(partition)!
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
