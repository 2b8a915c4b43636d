import { type ChangeBatch, type DeadLetter, emptyTally } from '../core/batch.js'
import { type Position, type Positions, positionOf } from '../core/checkpoint.js'
import { SyncError } from '../core/errors.js'
import { LIMITS } from '../core/limits.js'
import { copyOf, partOf, RANGE, type RecordRun } from '../core/records.js'
import type { TableFacts } from '../core/source.js'
import type { Mode } from '../core/table.js'
import { BadRecord, tooLarge } from './bad-record.js'
import { ChangeRules } from './change-rules.js'
import { READ_AGAIN, RowWriter } from './columns/row-writer.js'
import type { Rows } from './columns/rows.js'
import { Outgrown, TableLayout } from './columns/table-layout.js'
import { UnknownSchema } from './framing.js'
import type { KeyChanges } from './key-changes.js'
import type { ReadDocuments } from './mongo/document-updates.js'
import type { ChangeOrder } from './order/change-order.js'
import { EventReader } from './order/event-reader.js'
import { CHANGE, isTaken, NEEDS_NEW_BATCH, OTHER_ROUTE, type ReadResult, type Taken } from './read-result.js'
import type { SchemaSource } from './schemas/schema-source.js'
import { stagedRows } from './staging/staged-rows.js'
import { StreamNote } from './stream-notes.js'

const DEAD_LETTER_OVERHEAD_BYTES = 512

type Folded = ReturnType<typeof stagedRows>

/** A batch whose rows are still one for each change, so that they can be filtered. */
export interface DecodedBatch extends Omit<ChangeBatch, 'spans' | keyof Folded> {
  unfolded: Rows
  layout: TableLayout
  /** The columns that Kafka keys have filled. */
  keyFields: string[]
  fold(): Folded
}

/** A larger one counts twice: a load holds several copies of it, and cannot spill them. */
const HUGE_RECORD_BYTES = 4 * 2 ** 20

function sizeOf({ ranges }: RecordRun, index: number): number {
  const at = index * RANGE.size
  return (
    ranges[at + RANGE.keyEnd]! -
    ranges[at + RANGE.keyStart]! +
    ranges[at + RANGE.valueEnd]! -
    ranges[at + RANGE.valueStart]!
  )
}

/** Reads one topic's records into batches of typed columns. */
export class ChangeReader {
  /** Reads records out of turn. */
  readonly events: EventReader
  readonly #topic: string
  readonly #configuredMode: Mode | undefined
  readonly #positions: Positions
  readonly #writer: RowWriter
  readonly #rules: ChangeRules
  /** By partition. */
  readonly #notes: (StreamNote | undefined)[] = []
  #note = new StreamNote()
  #samplesTime = false
  #tally = emptyTally()
  #deadLetters: DeadLetter[] = []
  /** Of dead letters, and of huge records over again. */
  #extraBytes = 0

  /** Reads on from the table's state. */
  constructor(table: TableFacts, schemas: SchemaSource | undefined) {
    const { settings, state } = table
    this.#topic = settings.input
    this.#configuredMode = settings.mode
    this.#positions = state.checkpoint?.positions ?? {}
    this.#writer = new RowWriter(new TableLayout(table), settings.placeholder)
    this.#writer.layout.largeIntegers = [...(state.checkpoint?.ledger?.largeIntegers ?? [])]
    this.#rules = new ChangeRules(this.#writer, table, schemas)
    this.events = new EventReader(settings, this.#writer, schemas, this.#rules.framing)
  }

  /** What the open batch takes up. */
  get bytes(): number {
    return this.#writer.rows.bytes + this.#extraBytes + this.#rules.documentUpdates.bytes
  }

  get order(): ChangeOrder {
    return this.#rules.order
  }

  get keyChanges(): KeyChanges {
    return this.#rules.keyChanges
  }

  startRun({ partition }: RecordRun): void {
    this.#note = this.#noteFor(partition)
    this.#samplesTime = true
  }

  read(run: RecordRun, index: number): ReadResult {
    if (this.#rules.defaults.endsBatch) return NEEDS_NEW_BATCH
    const size = sizeOf(run, index)
    const tally = this.#tally
    let result: ReadResult
    this.#rules.start()
    try {
      if (size > LIMITS.recordBytes) throw tooLarge()
      result = this.#rules.apply(run, index, this.#note)
    } catch (interruption) {
      return this.#recover(interruption, run, index)
    }
    if (!isTaken(result) || result === OTHER_ROUTE) return result
    if (result !== CHANGE && result.kind === 'dead-letter') return this.#keep(run, index, result)
    tally.bytes += size
    if (size > HUGE_RECORD_BYTES) this.#extraBytes += size
    if (result === CHANGE) tally.applied++
    else tally.skipped++
    if (result === CHANGE && this.#samplesTime) {
      if (this.#rules.timeMicros > 0)
        tally.oldestChangeMs = Math.min(tally.oldestChangeMs ?? Infinity, this.#rules.timeMicros / 1000)
      this.#samplesTime = false
    }
    return result
  }

  /** Takes a record as a dead letter, without reading it. */
  reject(run: RecordRun, index: number, reason: string): Taken {
    this.#note.passed(undefined)
    return this.#keep(run, index, { kind: 'dead-letter', reason })
  }

  #keep(run: RecordRun, index: number, result: Taken & { kind: 'dead-letter' }): Taken {
    const size = sizeOf(run, index)
    // No replay could load it, and a copy would take several times its size in memory.
    const keptBytes = size + (partOf(run, index, 'headersStart')?.length ?? 0)
    const isKept = keptBytes <= LIMITS.recordBytes
    const headers = isKept && copyOf(run, index, 'headersStart')
    this.#deadLetters.push({
      topic: this.#topic,
      partition: run.partition,
      offset: run.offsets[index]!,
      timestampMs: run.timestampsMs[index]!,
      reason: result.reason,
      ...(result.cause === 'late' && { isLate: true, refoldsSinceMs: result.refoldsSinceMs }),
      ...(isKept
        ? { key: copyOf(run, index, 'keyStart'), value: copyOf(run, index, 'valueStart') }
        : { key: null, value: null, isWithheld: true }),
      ...(headers && headers.length > 1 && { headers }),
    })
    this.#extraBytes += keptBytes + DEAD_LETTER_OVERHEAD_BYTES
    this.#tally.deadLetters++
    this.#tally.bytes += size
    return result
  }

  noteOf(partition: number): Position['note'] {
    const { columns = [], valueShapes } = this.#rules.keys
    const note = this.#noteFor(partition).stored([...valueShapes].filter(([name]) => columns.includes(name)))
    const aliases = this.#writer.layout.aliases.stored
    const documentUpdates = this.#rules.documentUpdates.columns
    return aliases || documentUpdates ? { ...note, ...aliases, ...(documentUpdates && { documentUpdates }) } : note
  }

  /** Ends the open batch. If it has MongoDB's updates, `completeDocuments` must apply them before anything else. */
  take(): DecodedBatch & { completeDocuments?: (read: ReadDocuments) => Promise<void> } {
    const rules = this.#rules
    const { truncation } = rules
    const mode = rules.mode ?? (truncation && (this.#configuredMode ?? 'upsert'))
    const key = rules.keys.columns ?? []
    const [deadLetters, tally] = [this.#deadLetters, this.#tally]
    const keyChange = rules.keyChanges.endBatch(truncation !== undefined || deadLetters.length > 0)
    const { fills, ledger } = rules.defaults.endBatch(mode)
    const unfolded = this.#writer.take()
    const fold = (): Folded =>
      stagedRows(
        unfolded,
        { mode, key, afterTruncation: truncation !== undefined && !truncation.only && !truncation.overtakenFrom },
        tally.rescued,
      )
    rules.truncation = undefined
    this.#tally = emptyTally()
    this.#deadLetters = []
    this.#extraBytes = 0
    const { layout } = this.#writer
    const [largeIntegers, keyFields] = [[...layout.largeIntegers!], [...rules.keys.fields]]
    return {
      kind: 'changes',
      snapshot: rules.snapshots.take(),
      mode,
      key,
      truncation,
      fills,
      columnNotes: { ...ledger, ...keyChange },
      largeIntegers,
      deadLetters,
      tally,
      unfolded,
      layout,
      keyFields,
      completeDocuments: rules.documentUpdates.take(unfolded, mode),
      fold,
    }
  }

  /** Decoders throw to get out of a record at once. Here alone is that turned into a result. */
  #recover(interruption: unknown, run: RecordRun, index: number): ReadResult {
    this.#rules.undo()
    if (interruption instanceof BadRecord) return this.reject(run, index, interruption.reason)
    if (interruption instanceof UnknownSchema) return { kind: 'needs-schema', id: interruption.id }
    if (interruption instanceof SyncError)
      return { kind: 'stops-table', code: interruption.code, message: interruption.message }
    if (interruption === READ_AGAIN) this.#writer.unbindAll()
    else if (interruption instanceof Outgrown) {
      if (this.#writer.rows.count) return NEEDS_NEW_BATCH
      this.#writer.widen(interruption)
    } else throw interruption
    return this.read(run, index)
  }

  #noteFor(partition: number): StreamNote {
    return (this.#notes[partition] ??= new StreamNote(positionOf(this.#positions, String(partition))?.note))
  }
}
