import { type ChangeBatch, type DeadLetter, emptyTally } from '../core/batch.js'
import { type Position, type Positions, positionOf } from '../core/checkpoint.js'
import { SyncError } from '../core/errors.js'
import { LIMITS } from '../core/limits.js'
import { copyOf, RANGE, type RecordRun } from '../core/records.js'
import type { TableFacts } from '../core/source.js'
import type { Mode } from '../core/table.js'
import { BadRecord } from './bad-record.js'
import { ChangeRules, type Effect } from './change-rules.js'
import { RowWriter } from './columns/row-writer.js'
import { Outgrown, TableLayout } from './columns/table-layout.js'
import { AwaitedSchema } from './framing.js'
import { READ_AGAIN } from './key-reader.js'
import type { SchemaSource } from './schemas/schema-source.js'
import { stagedRows } from './staging/staged-rows.js'
import { StreamNote } from './stream-notes.js'

/** The record was taken, unless this is `cut`, a promise to wait for, or an error that stops the table. */
export type ReadOutcome = Effect | 'dead-letter' | Promise<void> | SyncError

const DEAD_LETTER_OVERHEAD_BYTES = 512

/** Reads one topic's records into batches of typed columns. */
export class ChangeReader {
  readonly #topic: string
  readonly #configuredMode: Mode | undefined
  readonly #positions: Positions
  readonly #writer: RowWriter
  readonly #rules: ChangeRules
  readonly #notes = new Map<number, StreamNote>()
  #note = new StreamNote()
  #samplesTime = false
  #tally = emptyTally()
  #deadLetters: DeadLetter[] = []
  #deadBytes = 0

  /** Reads on from the table's state. */
  constructor(table: TableFacts, schemas: SchemaSource | undefined, partitionCount: () => number) {
    const { settings, state } = table
    this.#topic = settings.input
    this.#configuredMode = settings.mode
    this.#positions = state.checkpoint?.positions ?? {}
    this.#writer = new RowWriter(
      new TableLayout(settings, state.columns ?? [], table.forbiddenInNames),
      settings.placeholder,
    )
    this.#writer.layout.largeIntegers = [...(state.checkpoint?.ledger?.largeIntegers ?? [])]
    this.#rules = new ChangeRules(this.#writer, table, schemas, partitionCount)
  }

  /** What the open batch takes up. */
  get bytes(): number {
    return this.#writer.rows.bytes + this.#deadBytes
  }

  get lastDeadLetter(): DeadLetter | undefined {
    return this.#deadLetters.at(-1)
  }

  startRun({ partition }: RecordRun): void {
    this.#note = this.#noteFor(partition)
    this.#samplesTime = true
  }

  read(run: RecordRun, index: number): ReadOutcome {
    const { ranges } = run
    const at = index * RANGE.size
    const size =
      ranges[at + RANGE.keyEnd]! -
      ranges[at + RANGE.keyStart]! +
      ranges[at + RANGE.valueEnd]! -
      ranges[at + RANGE.valueStart]!
    const tally = this.#tally
    let effect: Effect
    this.#rules.start()
    try {
      if (size > LIMITS.recordBytes) throw new BadRecord(`it is larger than ${LIMITS.recordBytes / 2 ** 20} MiB`)
      effect = this.#rules.apply(run, index, this.#note, this.#samplesTime)
    } catch (interruption) {
      return this.#recover(interruption, run, index, size)
    }
    if (effect === 'cut') return effect
    tally.bytes += size
    if (effect === 'change') tally.applied++
    else tally.skipped++
    if (effect === 'change' && this.#samplesTime) {
      if (this.#rules.timeMicros > 0)
        tally.oldestChangeMs = Math.min(tally.oldestChangeMs ?? Infinity, this.#rules.timeMicros / 1000)
      this.#samplesTime = false
    }
    return effect
  }

  noteOf(partition: number): Position['note'] {
    const { columns = [], valueShapes } = this.#rules.keys
    return this.#noteFor(partition).stored([...valueShapes].filter(([name]) => columns.includes(name)))
  }

  /** Ends the open batch. */
  take(): Omit<ChangeBatch, 'spans'> {
    const rules = this.#rules
    const { truncation } = rules
    const mode = rules.mode ?? (truncation && (this.#configuredMode ?? 'upsert'))
    const key = rules.keys.columns ?? []
    const [deadLetters, tally] = [this.#deadLetters, this.#tally]
    const staged = stagedRows(
      this.#writer.take(),
      { mode, key, afterTruncation: truncation !== undefined },
      tally.rescued,
    )
    rules.truncation = undefined
    this.#tally = emptyTally()
    this.#deadLetters = []
    this.#deadBytes = 0
    const { layout } = this.#writer
    const [largeIntegers, leftOut] = [[...layout.largeIntegers!], [...layout.leftOut]]
    return { kind: 'changes', mode, key, truncation, largeIntegers, leftOut, deadLetters, tally, ...staged }
  }

  #recover(interruption: unknown, run: RecordRun, index: number, size: number): ReadOutcome {
    this.#rules.undo()
    if (interruption instanceof AwaitedSchema) return interruption.fetched
    if (interruption instanceof SyncError) return interruption
    if (interruption === READ_AGAIN) {
      this.#writer.unbindAll()
      return this.read(run, index)
    }
    if (interruption instanceof Outgrown) {
      const { name, type } = interruption.column
      // As text, 1 and 1.00 would be two keys.
      if (type.kind === 'text' && this.#rules.keys.columns?.includes(name)) {
        const remedy = 'Set a decimal type for it under columns.'
        return new SyncError(
          'TYPE_CONFLICT',
          `Key column ${name} of ${this.#topic} would need more than 38 digits. ${remedy}`,
        )
      }
      if (this.#writer.rows.count) return 'cut'
      this.#writer.widen(interruption)
      return this.read(run, index)
    }
    if (!(interruption instanceof BadRecord)) throw interruption
    const headers = copyOf(run, index, 'headersStart')
    this.#deadLetters.push({
      topic: this.#topic,
      partition: run.partition,
      offset: run.offsets[index]!,
      timestampMs: run.timestampsMs[index]!,
      reason: interruption.reason,
      key: copyOf(run, index, 'keyStart'),
      value: copyOf(run, index, 'valueStart'),
      ...(headers && headers.length > 1 && { headers }),
    })
    this.#note.passed(undefined)
    this.#deadBytes += size + DEAD_LETTER_OVERHEAD_BYTES
    this.#tally.deadLetters++
    this.#tally.bytes += size
    return 'dead-letter'
  }

  #noteFor(partition: number): StreamNote {
    if (!this.#notes.has(partition))
      this.#notes.set(partition, new StreamNote(positionOf(this.#positions, String(partition))?.note))
    return this.#notes.get(partition)!
  }
}
