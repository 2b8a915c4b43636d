// What the steps of a replay share.
import type { TableRows } from '../../core/batch.js'
import { packRun, type RecordRun } from '../../core/records.js'
import type { OffsetSpan } from '../../core/source.js'
import { query } from '../../duckdb/memory.js'
import type { StoredLetter } from '../../pipeline/dead-letters.js'

export type Outcome = 'replayed' | 'superseded' | { reason: string }

export interface Repair {
  outcomes: Map<StoredLetter, Outcome>
  /** Without rows if the table needs no change. */
  batch: TableRows
  /** Whether records that were loaded after the plan was made would be overwritten by it. */
  collides(since: OffsetSpan[]): Promise<boolean>
}

/** Where a record is in its topic, as a key for a map. */
export const placeOf = (partition: unknown, offset: unknown): string => `${partition} ${offset}`

export const refoldsOthers = ({ refoldsSinceMs }: StoredLetter): boolean => refoldsSinceMs !== undefined

/** Those of the letters whose `_partition` and `_offset` are in a relation. */
export async function lettersIn(rows: string, letters: StoredLetter[]): Promise<StoredLetter[]> {
  const found = await query(`SELECT DISTINCT _partition, _offset FROM ${rows}`)
  const places = new Set(found.map((row) => placeOf(row._partition, row._offset)))
  return letters.filter(({ partition, offset }) => places.has(placeOf(partition, offset)))
}

/** SQL. A row's place does not tell its Kafka timestamp, so between partitions the source's time stands in. */
export const isAfter = (a: string, b: string): string =>
  `CASE WHEN ${a}._partition = ${b}._partition THEN ${a}._offset > ${b}._offset ELSE ${a}._source_ts > ${b}._source_ts END`

/** Merges partitions by timestamp. Each one's letters keep their order. */
export function mergedByTime(letters: StoredLetter[]): StoredLetter[] {
  const reachedMs = new Map<number, number>()
  const timed = letters.map((letter) => {
    const timeMs = Math.max(reachedMs.get(letter.partition) ?? 0, letter.timestampMs ?? 0)
    reachedMs.set(letter.partition, timeMs)
    return { letter, timeMs }
  })
  return timed.sort((a, b) => a.timeMs - b.timeMs).map(({ letter }) => letter)
}

export const runsOf = (letters: StoredLetter[]): RecordRun[] =>
  mergedByTime(letters).map((letter) => packRun(letter.partition, letter.offset, [letter]))
