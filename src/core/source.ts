import type { InputBatch } from './batch.js'
import { positionOf, type RecordIdentity, type TableState } from './checkpoint.js'
import type { RecordRun } from './records.js'
import type { TableSettings } from './table.js'

/** Where to read a partition from. With no `next`, from the start of its log. */
export interface Bookmark {
  next?: number
  last?: RecordIdentity
}

/** A topic that this process owns, as its source offers it. Its changes have one order, so it is never split. */
export interface OwnedTopic {
  name: string
  partitions: number[]
  /** False if only a pattern caught it, so that it may turn out not to be a table. */
  named: boolean
  /** This run ends before an open transaction, which may hold more changes of the last one's time. */
  readonly isCutShort?: boolean
  /** For reading records again. Each call makes one attempt. */
  readonly log: Pick<RecordLog, 'ranges' | 'offsetAt' | 'scan'>
  /** Throws `POSITION_OUT_OF_RANGE` or `TOPIC_RECREATED` if reading on from here would skip or repeat records. */
  verify(bookmarks: ReadonlyMap<number, Bookmark>): Promise<void>
  /** Mirrors committed positions (partition to next offset) for lag tools. A failure is only logged. */
  acknowledge(offsets: ReadonlyMap<number, number>): Promise<void>
  /** Called when the sink's `wanted` or `isOver` may have changed. */
  wake(): void
}

/**
 * Takes one topic's records. The sink alone knows the positions: its source asks before each fetch, and a run that
 * does not start where the sink stands is ignored. So a source needs no seek or pause, and may read ahead on a guess.
 */
export interface RecordSink {
  /** Where each partition stands, or undefined while the sink has no room, is not ready or is over. */
  wanted(): ReadonlyMap<number, Bookmark> | undefined
  /** A partition with room must be fetched whatever waits for the others, whose records may need to be compared with its own. */
  hasRoomFor(partition: number): boolean
  /** Where a partition's committed records ended, at `asOfMs` (of the clock's `steadyMs`) or later; Infinity if for good. */
  sawEnd(partition: number, end: number, asOfMs: number): void
  /** Records wait for a partition to be seen at its end again. */
  readonly isHolding: boolean
  /** Takes as much as there is room for. Returns false unless it took the whole run. */
  accept(run: RecordRun): boolean
  /** Every partition has been read to its end. */
  caughtUp(): void
  /** The source doubts a position. What is buffered loads, then the checkpoint is read and verified again. */
  recheck(): void
  /** Stops the table. */
  fail(error: unknown): void
  /**
   * Loads what is buffered. False means that the sink went back to its checkpoint meanwhile, and reading must go on.
   */
  drain(): Promise<boolean>
  /** Stopped, closed or not a table: it wants nothing more, unless a reset lets a stopped table resume. */
  readonly isOver: boolean
  /** Drops what is buffered, and resolves when the load in flight has ended. */
  close(): Promise<void>
}

/** `fenced`: the batch does not continue from the checkpoint, or its types are out of date. Plan again from `state`. */
export type LoadOutcome = 'applied' | 'fenced'

/** The commit protocol for one table, for sources that make their own batches. */
export interface TableWriter {
  readonly settings: TableSettings
  readonly forbiddenInNames?: RegExp
  /** Reads the checkpoint and columns. Throws if the table may not be loaded. */
  open(): Promise<TableState>
  /** As of the last `open` or `load`. */
  readonly state: TableState
  load(batch: InputBatch): Promise<LoadOutcome>
  /** Reports the table as stopped, which fails the run when it ends. */
  stop(error: unknown): void
}

/** What planning a batch needs to know of its table. */
export interface TableFacts extends Pick<TableWriter, 'settings' | 'state' | 'forbiddenInNames'> {
  /** The records have been loaded before, and are read only to check or mend the table. */
  isRereading?: true
}

/** The pipeline, as a source sees it. */
export interface Intake {
  openTopic(topic: OwnedTopic): RecordSink
  openTable(settings: TableSettings): TableWriter
}

export interface Source {
  /**
   * Supplies the intake until the context's signal aborts or, with `once`, until what was there at the start is loaded.
   * Closes its sinks before it returns.
   */
  run(intake: Intake, options: { once: boolean }): Promise<void>
}

export interface PartitionRange {
  partition: number
  start: number
  /** The end of what is committed: an open transaction lies beyond it. */
  end: number
  /** How many offsets lie beyond `end`, if any. Nothing of them can be read until that transaction ends. */
  withheld?: number
}

/** What lies behind an open transaction. */
export interface Withheld {
  /** When the earliest of it was produced. */
  sinceMs?: number
  /** Whether it may hold more than records of open transactions. */
  hidesCommitted: boolean
}

/** Offsets `from` up to but not including `until`. */
export interface OffsetSpan {
  partition: number
  from: number
  until: number
}

/** Reads a source's records without joining its group, for commands that run beside a connector. */
export interface RecordLog {
  /** Whether each partition began at offset 0, so that a later start means that records were deleted. */
  readonly beginsAtZero?: boolean
  /** The connector's topics that exist. */
  topics(): Promise<string[]>
  /** Takes in what has been added since it was opened, where that does not show by itself. */
  refresh?(): Promise<unknown>
  ranges(topic: string): Promise<PartitionRange[]>
  /** The first offset at or after the time, or the partition's end. */
  offsetAt(topic: string, partition: number, timeMs: number): Promise<number>
  /** The records at offsets `from` up to but not including `until`. Each run is lent until the next is asked for. */
  scan(topic: string, partition: number, from: number, until: number, maxBytes?: number): AsyncIterable<RecordRun>
  withheld?(topic: string, range: PartitionRange): Promise<Withheld>
  /** Whether compaction has removed unread records that may be older than the topic's tombstones live. */
  mayHaveLostDeletes?(topic: string, range: PartitionRange, bookmark: Bookmark): Promise<boolean>
  close(): Promise<void>
}

/** Where a partition stands. The checkpoint of another owner says nothing about this topic. */
export function bookmarkOf({ checkpoint }: TableState, connector: string, topic: string, partition: number): Bookmark {
  const isOurs = checkpoint?.owner.connector === connector && checkpoint.owner.input === topic
  const position = isOurs ? positionOf(checkpoint.positions, String(partition)) : undefined
  return position ? { next: Number(position.at), last: position.last } : {}
}
