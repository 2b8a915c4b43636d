import { CONTROL, NO_TABLE_ROWS, type TableRows } from '../../core/batch.js'
import { OWN } from '../../core/column-names.js'
import type { Column } from '../../core/column-types.js'
import { packRun, type RecordRun } from '../../core/records.js'
import { retry } from '../../core/retry.js'
import { quoteName } from '../../core/sql.js'
import type { Mode } from '../../core/table.js'
import type { ModeRules } from '../../modes/mode.js'
import { isLiveIn, RULES } from '../../modes/rules.js'
import type { StoredLetter } from '../../pipeline/dead-letters.js'
import { editedKeys, isBeforeEdit, touchesKeys } from '../shared/edits.js'
import { isFormerRow, withFormerMark } from '../shared/former-topic.js'
import { HeldOffsets } from '../shared/held-offsets.js'
import { readBatches, type DecodeOptions, type Records, ScratchTable, type Baseline } from '../shared/refold.js'
import type { TopicTable } from '../shared/topic-table.js'
import type { OffsetSpan } from '../shared/topic-scan.js'
import { keysTouchedBy } from '../verify/touched-keys.js'
import {
  countOf,
  nameList,
  PLACE,
  query,
  type RowSet,
  sameIn,
  shapedAs,
  unionOf,
  type ScratchFolder,
} from '../shared/scratch-sql.js'

/** Why a letter that can be read now is still not applied. */
const HINDRANCES = {
  truncate: 'it is a truncate, which cannot be applied out of turn; reset the table to load it',
  unknown: 'the topic no longer holds what followed it, and its row may have been deleted since',
  collides: 'its key has a version from a replaced topic at one of the same offsets, which it could overwrite',
} as const

export type Outcome = 'replayed' | 'superseded' | { reason: string }

export interface Repair {
  outcomes: Map<StoredLetter, Outcome>
  /** Without rows if the table needs no change. */
  batch: TableRows
  /** Whether records that were loaded after the plan was made would be overwritten by it. */
  collides(since: OffsetSpan[]): Promise<boolean>
}

export interface RepairInput {
  baseline: Baseline
  /** The table at the baseline's checkpoint or later. */
  table: RowSet
  /** The columns that the letters fill. */
  filled: Column[]
  /** In order, and all readable now. */
  letters: StoredLetter[]
  /** The `placeOf` each record that the table is to go without, even if it can be read now. */
  discarded: Set<string>
  /** Those after which the topic still holds every change to their key. */
  followed: Set<StoredLetter>
  /** What the table has taken and the topic still holds. */
  loaded: OffsetSpan[]
}

/** Merges partitions by timestamp. Each one's letters keep their order. */
export function inTimeOrder(letters: StoredLetter[]): StoredLetter[] {
  const reachedMs = new Map<number, number>()
  const timed = letters.map((letter) => {
    const timeMs = Math.max(reachedMs.get(letter.partition) ?? 0, letter.timestampMs ?? 0)
    reachedMs.set(letter.partition, timeMs)
    return { letter, timeMs }
  })
  return timed.sort((a, b) => a.timeMs - b.timeMs).map(({ letter }) => letter)
}

export const runsOf = (letters: StoredLetter[]): RecordRun[] =>
  inTimeOrder(letters).map((letter) => packRun(letter.partition, letter.offset, [letter]))

/** SQL. A row's place does not tell its Kafka timestamp, so between partitions the source's time stands in. */
const isAfter = (a: string, b: string): string =>
  `CASE WHEN ${a}._partition = ${b}._partition THEN ${a}._offset > ${b}._offset ELSE ${a}._source_ts > ${b}._source_ts END`

export const placeOf = (partition: unknown, offset: unknown): string => `${partition} ${offset}`

/**
 * Mends a keyed table as if its letters had been loaded in their turn. Applying one late would overwrite what came
 * after it, and dropping it would lose a version, or a TOAST value that later changes left out. So each letter's key
 * is folded again, from the letter to the checkpoint, and only the rows that come out otherwise are written.
 */
export class Repairer {
  readonly #target: TopicTable
  readonly #folder: ScratchFolder
  readonly #input: RepairInput
  readonly #key: string[]
  readonly #mode: Mode
  readonly #rules: ModeRules
  readonly #columns: Column[]
  readonly #table: string
  readonly #held: HeldOffsets
  readonly #truncatedAtMicros: number[] = []
  readonly #outcomes = new Map<StoredLetter, Outcome>()

  constructor(target: TopicTable, folder: ScratchFolder, input: RepairInput) {
    const { mode, key } = input.baseline.checkpoint.owner
    this.#target = target
    this.#folder = folder
    this.#input = input
    this.#key = key!
    this.#mode = mode!
    this.#rules = RULES[mode!]
    this.#columns = unionOf(input.table.columns, [...input.filled, OWN.sourceTime, OWN.loadedAt])
    this.#table = shapedAs(input.table, this.#columns)
    this.#held = new HeldOffsets(folder)
  }

  async plan(): Promise<Repair> {
    const { letters, followed, baseline } = this.#input
    const tails = await this.#tails()
    const later = await this.#laterChanges(tails)
    const changes = await this.#changesOf(letters)
    await this.#ruleOut(changes)
    await this.#ruleOutEdited(changes)
    await this.#ruleOutColliding(changes, later)

    const active = letters.filter((letter) => !this.#outcomes.has(letter))
    const [activeChanges, key] = [await this.#changesOf(active), nameList(this.#key)]
    const keys = await this.#folder.save(`SELECT DISTINCT ${key} FROM ${activeChanges} WHERE _op IS NULL`)
    const isInTail = ({ partition, offset }: StoredLetter): boolean =>
      tails.some((tail) => tail.partition === partition && offset >= tail.from)
    const stored = runsOf(active.filter((letter) => !followed.has(letter) || !isInTail(letter)))
    const rejects = this.#leavingOut([...this.#outcomes.keys()])
    const filled = new Set<string>()
    const refolded = await ScratchTable.fill(this.#target, this.#folder, async (scratch) => {
      await scratch.load(this.#seed(keys, later))
      for (const records of [{ runs: stored }, { spans: tails }]) {
        for await (const { rows, ...batch } of readBatches(this.#target, baseline, records, { rejects })) {
          for (const { name } of batch.columns) filled.add(name)
          const ofKeys: TableRows['rows'] =
            rows && (async (session) => `FROM ${this.#only(keys, `(${await rows(session)})`)}`)
          await scratch.load({ ...batch, rows: ofKeys })
        }
      }
    })
    const { batch, written } = await this.#difference(keys, refolded, filled)
    await this.#judge(active, activeChanges, later, written)
    return { outcomes: this.#outcomes, batch, collides: (since) => this.#collides(written, since) }
  }

  #leavingOut(letters: StoredLetter[]): DecodeOptions['rejects'] {
    const places = new Set([
      ...this.#input.discarded,
      ...letters.map(({ partition, offset }) => placeOf(partition, offset)),
    ])
    return (partition, offset) => places.has(placeOf(partition, offset))
  }

  #only(keys: string, rows: string): string {
    return `(SELECT r.* FROM ${rows} AS r SEMI JOIN ${keys} AS k ON ${sameIn(this.#key, 'r', 'k')})`
  }

  async #touchedBy(records: Records, options?: DecodeOptions): Promise<string> {
    const batches = readBatches(this.#target, this.#input.baseline, records, options)
    const touched = await keysTouchedBy(batches, this.#folder, this.#key)
    this.#truncatedAtMicros.push(...touched.truncations.map(({ atMicros }) => atMicros))
    return touched.relation(this.#columns)
  }

  /** Each letter's own key, with its `_op`; and without one, the keys that they write or delete in the table's mode. */
  async #changesOf(letters: StoredLetter[]): Promise<string> {
    const runs = { runs: runsOf(letters) }
    return `(FROM ${await this.#touchedBy(runs, { asEvents: true })} UNION ALL FROM ${await this.#touchedBy(runs)})`
  }

  /** All that the table took since the first letter that the topic still follows, in every partition. */
  async #tails(): Promise<OffsetSpan[]> {
    const { letters, followed, loaded } = this.#input
    const { context, log, topic } = this.#target
    const sinceMs = letters.reduce((least, { timestampMs = 0 }) => Math.min(least, timestampMs), Infinity)
    const tails: OffsetSpan[] = []
    for (const { partition, from, until } of loaded) {
      const first = letters.find((letter) => letter.partition === partition && followed.has(letter))?.offset ?? until
      const isAlone = letters.every((letter) => letter.partition === partition)
      const since = isAlone ? until : await retry(context, () => log.offsetAt(topic, partition, sinceMs))
      tails.push({ partition, from: Math.max(from, Math.min(first, since)), until })
    }
    return tails
  }

  #laterChanges(tails: OffsetSpan[]): Promise<string> {
    return this.#touchedBy(
      { spans: tails },
      {
        rejects: this.#leavingOut(this.#input.letters),
        onRecord: (partition, offset, { kind }) => kind === 'dead-letter' || this.#held.add(partition, offset),
      },
    )
  }

  /** Settles the letters that must not be applied. Where the topic cannot say what followed one, only its row can. */
  async #ruleOut(changes: string): Promise<void> {
    const { letters, followed, loaded, baseline } = this.#input
    const offset = `CASE WHEN NOT ${isFormerRow(baseline.checkpoint, 't')} THEN _offset END`
    const rows = `(SELECT * REPLACE (${offset} AS _offset), ${isLiveIn(this.#mode)} AS _sync_live FROM ${this.#table} AS t)`
    const logStart = `CASE p._partition WHEN -1 THEN 0 ${loaded.map(({ partition, from }) => `WHEN ${partition} THEN ${from}`).join(' ')} END`
    const found = await query(`SELECT l._partition AS partition, l._offset AS "offset", any_value(l._op) AS op,
        bool_or(p._offset IS NOT NULL AND (${isAfter('p', 'l')} OR (p._partition, p._offset) = (l._partition, l._offset))) AS newer,
        bool_or(p._offset IS NOT NULL AND p._partition <> l._partition AND p._offset < ${logStart} AND ${isAfter('p', 'l')}) AS moved,
        bool_or(p._sync_live) AS live
      FROM ${changes} AS l LEFT JOIN ${rows} AS p ON ${sameIn(this.#key, 'l', 'p')} GROUP BY ALL`)
    const byPlace = new Map(found.map((row) => [placeOf(row.partition, row.offset), row]))
    for (const letter of letters) {
      const { op, newer, moved, live } = byPlace.get(placeOf(letter.partition, letter.offset)) ?? {}
      if (op === 't') this.#outcomes.set(letter, { reason: HINDRANCES.truncate })
      // Its key went on in a partition that no longer holds that change.
      else if (moved === 'true') this.#outcomes.set(letter, 'superseded')
      else if (followed.has(letter)) continue
      else if (newer === 'true' || (op === 'd' && live !== 'true')) this.#outcomes.set(letter, 'superseded')
      else if (live !== 'true') this.#outcomes.set(letter, { reason: HINDRANCES.unknown })
    }
  }

  /** The rows of these keys, with whatever is about to be folded again undone as far as its result depends on that. */
  #seed(keys: string, later: string): TableRows {
    const { checkpoint } = this.#input.baseline
    const isAppliedAgain = `(t._sync_read AND NOT ${isFormerRow(checkpoint, 't')})`
    const rows = `${this.#held.marked(this.#only(keys, this.#table))} AS t`
    const hasLaterChange = (test: (time: string) => string): string =>
      [
        `EXISTS (FROM ${later} AS l WHERE ${sameIn(this.#key, 't', 'l')} AND ${test('l._valid_from')})`,
        ...this.#truncatedAtMicros.map((micros) => test(`make_timestamp(${micros}::BIGINT)`)),
      ].join(' OR ')
    const sql = this.#rules.undo?.({ rows, key: this.#key, isAppliedAgain, hasLaterChange })
    const columns = this.#columns.filter(({ name }) => name !== OWN.loadedAt.name)
    return { ...NO_TABLE_ROWS, columns, rows: async () => sql ?? `SELECT t.* FROM ${rows}` }
  }

  /** An upsert of the rows that changed, each version being a row of its own. */
  async #difference(
    keys: string,
    refolded: RowSet,
    filled: Set<string>,
  ): Promise<{ batch: TableRows; written: string }> {
    // An adopted table's other columns are its user's to fill.
    const isOurs = (name: string): boolean =>
      !this.#target.loader.settings.adopt || filled.has(name) || this.#key.includes(name)
    const columns = unionOf(this.#columns, refolded.columns).filter(
      ({ name }) => name !== OWN.loadedAt.name && isOurs(name),
    )
    const [before, after] = [this.#only(keys, shapedAs(this.#input.table, columns)), shapedAs(refolded, columns)]
    const removed = quoteName(CONTROL.removed.name)
    const deletions = `UNION ALL SELECT b.*, TRUE FROM ${before} AS b ANTI JOIN ${after} AS a ON ${sameIn(this.#key, 'a', 'b')}`
    const written = await this.#folder.save(
      `SELECT *, FALSE AS ${removed} FROM (FROM ${after} EXCEPT FROM ${before}) ${this.#rules.removesRows ? deletions : ''}`,
    )
    if (!(await countOf(written))) return { batch: NO_TABLE_ROWS, written }
    const key = this.#rules.keepsVersions ? [...this.#key, ...PLACE] : this.#key
    const rows = async (): Promise<string> => `FROM ${written}`
    return { batch: { mode: 'upsert', key, columns, rows }, written }
  }

  async #judge(active: StoredLetter[], changes: string, later: string, written: string): Promise<void> {
    const isOvertaken = `EXISTS (FROM (FROM ${later} UNION ALL FROM ${changes}) AS n
      WHERE ${sameIn(this.#key, 'n', 'l')} AND ${isAfter('n', 'l')})`
    const found = await query(`SELECT DISTINCT _partition AS partition, _offset AS "offset"
      FROM ${this.#only(written, changes)} AS l ${this.#rules.keepsVersions ? '' : `WHERE NOT ${isOvertaken}`}`)
    const replayed = new Set(found.map((row) => placeOf(row.partition, row.offset)))
    for (const letter of active)
      this.#outcomes.set(letter, replayed.has(placeOf(letter.partition, letter.offset)) ? 'replayed' : 'superseded')
  }

  #collides(written: string, since: OffsetSpan[]): Promise<boolean> {
    // Later changes leave closed versions alone.
    const keys =
      this.#input.baseline.checkpoint.owner.mode === 'history' ? `(FROM ${written} WHERE _valid_to IS NULL)` : written
    return touchesKeys(this.#target, this.#input.baseline, this.#folder, { keys, columns: this.#columns }, since)
  }

  /** Versions are written by their key and place, which one from a replaced topic can have too. */
  async #ruleOutColliding(changes: string, later: string): Promise<void> {
    const { letters, baseline } = this.#input
    if (!this.#rules.keepsVersions || baseline.checkpoint.ledger?.formerTopicUntilMicros === undefined) return
    const names = nameList([...this.#key, ...PLACE])
    const places = `SELECT ${names}, _sync_former FROM ${withFormerMark(baseline.checkpoint, this.#table)}
      UNION ALL SELECT ${names}, FALSE FROM (FROM ${changes} UNION ALL FROM ${later})`
    const shared = `(SELECT ${names} FROM (${places}) GROUP BY ALL HAVING bool_or(_sync_former) AND NOT bool_and(_sync_former))`
    const found = await query(`SELECT _partition, _offset FROM ${this.#only(shared, changes)}`)
    const colliding = new Set(found.map((row) => placeOf(row._partition, row._offset)))
    for (const letter of letters)
      if (colliding.has(placeOf(letter.partition, letter.offset)))
        this.#outcomes.set(letter, { reason: HINDRANCES.collides })
  }

  /** A letter from before a command decided its key must not undo that. */
  async #ruleOutEdited(changes: string): Promise<void> {
    const { letters, baseline } = this.#input
    const key = this.#key.map((name) => this.#columns.find((column) => column.name === name)!)
    const edited = await editedKeys(this.#target, baseline.checkpoint, this.#folder, { rows: changes, key })
    if (!edited) return
    const found = await query(`SELECT l._partition AS partition, l._offset AS "offset"
      FROM ${changes} AS l JOIN ${edited} AS x ON ${sameIn(this.#key, 'l', 'x')}
      WHERE ${isBeforeEdit(baseline.checkpoint, 'x._sync_edit', 'l')} AND epoch_us(l._source_ts) < x._sync_as_of`)
    const older = new Set(found.map((row) => placeOf(row.partition, row.offset)))
    for (const letter of letters)
      if (older.has(placeOf(letter.partition, letter.offset))) this.#outcomes.set(letter, 'superseded')
  }
}
