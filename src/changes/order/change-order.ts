import type { Truncation } from '../../core/batch.js'
import type { Checkpoint } from '../../core/checkpoint.js'
import type { RecordRun } from '../../core/records.js'
import type { TableFacts } from '../../core/source.js'
import type { Mode } from '../../core/table.js'
import { RULES } from '../../modes/rules.js'
import type { RowWriter } from '../columns/row-writer.js'
import type { Message } from '../message.js'
import { SNAPSHOT, TRUNCATE } from '../ops.js'
import { CHANGE, NO_EFFECT, type ReadResult, type Taken } from '../read-result.js'
import { SOURCE } from '../source-info.js'
import type { LogEvent } from './log-event.js'
import type { OvertakingChanges } from './overtaking.js'
import { type Novelty, Repeats, type StoredRepeats } from './repeats.js'
import { ANY_ROW, type RowIdentity } from './row-identity.js'
import { SourceTables, type StoredTables } from './source-tables.js'
import { type Withdrawal, withdraws } from './withdrawals.js'

const REMEMBERED_AFTER = 100_000
const REPEATS_FORMAT = 1
/** The latest are kept. */
const MAX_WITHDRAWALS = 200

const LATE = {
  kind: 'dead-letter',
  cause: 'late',
  reason: 'it reached the topic after a later change of its row had been loaded; a replay puts it in its turn',
} as const

const doubtful = (cause: string): Taken => ({
  kind: 'dead-letter',
  cause: 'doubtful',
  reason: `${cause}; discard it if the table has this change, and replay it if not`,
})
const DOUBTFUL: Partial<Record<Novelty, Taken>> = {
  'original-gone': doubtful(
    'Debezium went back and probably sent it again, but the topic no longer holds what it sent before',
  ),
  twin: doubtful('it equals a row that came before a pause, and has no run id to say whether Debezium sent it again'),
}

/** It is replayed together with every change that Kafka stamped since. */
const lateSince = (refoldsSinceMs: number): Taken => ({ ...LATE, refoldsSinceMs })

/** Of the whole topic. Each batch stores it in the note of one of its partitions, and the highest `serial` counts. */
export interface StoredOrder {
  serial: number
  tables: StoredTables
  repeats?: StoredRepeats
  /** Of `repeats`. In any other they count as absent, since the topic can be read back in their place. */
  format?: number
  withdrawals?: Withdrawal[]
}

export function storedOrder(checkpoint: Checkpoint | undefined): StoredOrder | undefined {
  const notes = Object.values(checkpoint?.positions ?? {}).flatMap(
    ({ note }) => (note?.order as StoredOrder | undefined) ?? [],
  )
  const [latest] = notes.sort((a, b) => b.serial - a.serial)
  return latest && latest.format !== REPEATS_FORMAT ? { ...latest, repeats: undefined } : latest
}

/** What still holds where reading starts at another place. */
export const lastingOrder = (order: StoredOrder, also: (keyof StoredOrder)[]): StoredOrder => ({
  ...Object.fromEntries(also.map((part) => [part, order[part]])),
  format: order.format,
  serial: order.serial,
  tables: { ...order.tables, hasUnmarkedRows: undefined },
})

/** What a change means in the light of those before it in the topic: repeats, latecomers and the reach of truncates. */
export class ChangeOrder {
  readonly repeats: Repeats
  readonly rows: RowIdentity
  /** The source time of the last change, unless that was in the middle of a snapshot. */
  reachedMicros: number | undefined
  /** Answers `needs-later-records`, and is kept up while records come late. */
  overtaking: OvertakingChanges | undefined
  readonly #tables: SourceTables
  readonly #event: LogEvent
  readonly #isRereading: boolean
  #withdrawals: Withdrawal[] | undefined
  /** By the record in hand. */
  #withdrawal: Withdrawal | undefined
  /** Of the record in hand, while there is `overtaking`. */
  #row = ANY_ROW
  #isLogEvent = false
  #awaitsReplay = false
  #recordsSinceLate = 0
  #serial: number
  /** The latest timestamp so far. */
  #latestMs: number
  /** By partition, its own latest timestamp. */
  readonly #reachedMs: number[] = []

  /** `event` reads each record that has just been decoded. */
  constructor(
    { settings, state: { checkpoint }, isRereading }: TableFacts,
    writer: RowWriter,
    event: LogEvent,
    rows: RowIdentity,
  ) {
    const positions = Object.entries(checkpoint?.positions ?? {})
    const stored = storedOrder(checkpoint)
    const followsRecords = positions.some(
      ([stream, { at }]) => Number(at) > (checkpoint!.ledger?.starts?.[stream] ?? 0),
    )
    this.rows = rows
    this.#event = event
    this.#isRereading = isRereading ?? false
    this.#serial = stored?.serial ?? 0
    this.#withdrawals = checkpoint?.owner.mode === 'history' ? stored?.withdrawals : undefined
    this.repeats = new Repeats(stored?.repeats, followsRecords)
    this.#tables = new SourceTables(
      settings,
      writer,
      stored?.tables ?? (followsRecords ? { hasUnmarkedRows: true } : {}),
    )
    for (const [stream, { last }] of positions) if (last) this.#reachedMs[Number(stream)] = last.timestampMs
    this.#latestMs = Math.max(0, ...Object.values(this.#reachedMs))
  }

  get latestTimestampMs(): number {
    return this.#latestMs
  }

  /** Throws if a keyed table must not take an event of this source table. */
  checkTable({ source, hasAfter }: Message, key: readonly string[]): void {
    this.#tables.check(source, key, hasAfter)
  }

  /** Whether a key says which source table its row is of. */
  namesTable(key: readonly string[]): boolean {
    return this.#tables.isNamedIn(key)
  }

  /** Undefined if the record is to be applied. */
  judge(message: Message, run: RecordRun, index: number, mode: Mode | undefined): ReadResult | undefined {
    if (this.overtaking) this.#row = this.rows.ofRecordInHand(run, index)
    const isLogEvent = (this.#isLogEvent = this.#event.read(run, index))
    this.#awaitsReplay = false
    if (
      this.#withdrawals &&
      this.#isRereading &&
      this.isWithdrawn(message, isLogEvent ? this.#event : undefined, run, index)
    ) {
      this.#isLogEvent = false
      return NO_EFFECT
    }
    const novelty = isLogEvent ? this.repeats.judge(this.#event) : 'new'
    if (typeof novelty !== 'string') return novelty
    const late =
      mode !== 'append' && this.#isLate(run, index) && !this.#isRereading && this.#judgeLate(message, run, index)
    this.#awaitsReplay = late === LATE && novelty !== 'repeat'
    if (late) return (late === LATE && this.#afterCrash(mode)) || late
    if (novelty === 'repeat') return NO_EFFECT
    const isTombstone = !isLogEvent && message.kind === 'null'
    // Other modes end the same whether or not a repeat is applied.
    if ((novelty === 'new' && !isTombstone) || !mode || !RULES[mode].keepsVersions) return undefined
    if (isTombstone) return this.repeats.isRepeatedTombstone(run, index) ? NO_EFFECT : undefined
    if (this.#isRereading) return undefined
    return novelty === 'again' ? this.#afterCrash(mode) : DOUBTFUL[novelty]
  }

  /** Whether a record counts as never sent. `event` if it has a position. */
  isWithdrawn({ kind }: Message, event: LogEvent | undefined, run: RecordRun, index: number): boolean {
    return Boolean((event || kind === 'null') && this.#withdrawals?.some((by) => withdraws(by, event, run, index)))
  }

  /** After `judge`, for a record that has been taken. `key` is empty in `append`, and undefined if nothing was applied. */
  passed(
    message: Message,
    run: RecordRun,
    index: number,
    key: readonly string[] | undefined,
    timeMicros: number,
  ): void {
    const { source, op, kind } = message
    const timestampMs = run.timestampsMs[index]!
    if (this.#isLogEvent) this.repeats.advance(this.#event, Boolean(key?.length) || this.#awaitsReplay)
    else if (kind === 'null' && key) this.repeats.noteTombstone(run, index, key.length > 0)
    if (this.#withdrawal) this.#withdraw(this.#withdrawal)
    if (this.overtaking) this.#keepOvertaking(message, run, index)
    if (!key) return
    if (key.length) this.#tables.mark(source, key)
    if (op !== SNAPSHOT || source.text(SOURCE.snapshot)?.startsWith('last')) this.reachedMicros = timeMicros
    if (timestampMs <= this.#reachedMs[run.partition]!) return
    this.#reachedMs[run.partition] = timestampMs
    if (timestampMs > this.#latestMs) this.#latestMs = timestampMs
  }

  /** `wayOut` ends the message of a stop. */
  truncationBy(
    { source }: Message,
    run: RecordRun,
    index: number,
    key: readonly string[],
    atMicros: number,
    wayOut: () => string,
  ): Truncation {
    const { partition } = run
    const only = this.#tables.rowsOf(source, key, wayOut)
    const firsts = [...(this.overtaking?.afterTruncate ?? [])].filter(([other]) => other !== partition)
    const overtakenFrom = firsts.map(([other, offset]) => ({ partition: other, offset }))
    const place = { partition, offset: run.offsets[index]!, atMicros }
    return { ...place, ...(only && { only }), ...(overtakenFrom.length && { overtakenFrom }) }
  }

  /** What becomes of a truncate's record once it has been applied. The changes that overtook it may need a replay. */
  resultOf({ overtakenFrom }: Truncation, timestampMs: number, mode: Mode | undefined): Taken {
    if (!overtakenFrom) return CHANGE
    this.#awaitsReplay = true
    return this.#afterCrash(mode) ?? (mode === 'history' ? lateSince(timestampMs) : CHANGE)
  }

  stored(): StoredOrder {
    const tables = { ...this.#tables.stored }
    return {
      format: REPEATS_FORMAT,
      serial: ++this.#serial,
      tables,
      repeats: this.repeats.stored(),
      withdrawals: this.#withdrawals,
    }
  }

  /** Has a replay sort out what a crash put out of turn. In `history` a repeat would add a version beside its original. */
  #afterCrash(mode: Mode | undefined): Taken | undefined {
    const taken = this.#isLogEvent ? this.repeats.takenOutOfTurn(this.#event) : undefined
    if (!taken) return undefined
    if (mode === 'history') this.#withdrawal = taken
    this.#awaitsReplay = true
    return lateSince(taken.sinceMs)
  }

  #withdraw(withdrawal: Withdrawal): void {
    this.#withdrawals = [...(this.#withdrawals ?? []), withdrawal].slice(-MAX_WITHDRAWALS)
    this.#withdrawal = undefined
    this.repeats.lookAgain(withdrawal)
  }

  /** Whether a record reached its partition only after later ones had been taken from others. */
  #isLate({ partition, timestampsMs }: RecordRun, index: number): boolean {
    const timestampMs = timestampsMs[index]!
    if (timestampMs > this.#latestMs) return false
    if (timestampMs < this.#latestMs) return timestampMs >= (this.#reachedMs[partition] ?? 0)
    // Within a millisecond, positions decide.
    if (!this.#isLogEvent || !this.repeats.isOvertaken(this.#event)) return false
    return this.#reachedMs.some((reachedMs, other) => other !== partition && reachedMs === timestampMs)
  }

  /** Undefined if the record can be applied as it comes. */
  #judgeLate({ op }: Message, run: RecordRun, index: number): ReadResult | undefined {
    const [{ overtaking }, sinceMs] = [this, run.timestampsMs[index]!]
    this.#recordsSinceLate = 0
    if (op === TRUNCATE) {
      const position = this.#isLogEvent ? [...this.#event.position] : [Infinity]
      return overtaking?.afterTruncate ? undefined : { kind: 'needs-later-records', sinceMs, position }
    }
    if (!overtaking || overtaking.sinceMs > sinceMs) return { kind: 'needs-later-records', sinceMs }
    return overtaking.overtake(this.#row, run, index) ? LATE : undefined
  }

  #keepOvertaking(message: Message, run: RecordRun, index: number): void {
    const overtaking = this.overtaking!
    overtaking.afterTruncate = undefined
    if (++this.#recordsSinceLate > REMEMBERED_AFTER) this.overtaking = undefined
    else if (run.timestampsMs[index]! < this.#latestMs || !overtaking.isFull)
      overtaking.add(message, this.#row, run, index)
    else this.overtaking = undefined
  }
}
