import { counted, formatCount } from './wording.js'

/** The latest full snapshot that Debezium took of a table, as its checkpoint remembers it. */
export interface SourceSnapshot {
  /** The source times of its first and last rows. */
  sinceMicros: number
  untilMicros: number
  /** By partition. */
  firstOffsets: Record<string, number>
  /** The source tables that it has read. */
  tables: string[]
  /** The table had rows before it. */
  isLater: boolean
  hasFirstRow?: boolean
  hasEnded?: boolean
  /** Why a row that it did not bring may still be in the source. */
  doubt?: keyof typeof DOUBTS
  /** How many rows it did not bring, once they have been counted. */
  rowsLeft?: number
}

const DOUBTS = {
  gap: 'part of it may have been skipped',
  'several-tables': 'the topic carries several source tables',
  'dead-letters': 'some of its records may be dead letters',
}

/** After records were skipped: whatever follows without a first row may be the rest of a snapshot. */
export const SNAPSHOT_AFTER_GAP: SourceSnapshot = {
  sinceMicros: Number.MAX_SAFE_INTEGER,
  untilMicros: 0,
  firstOffsets: {},
  tables: [],
  isLater: true,
  doubt: 'gap',
}

/** What the log, `status` and `verify` say of the rows that a snapshot did not bring. */
export function describeRowsLeft(table: string, { sinceMicros, doubt }: SourceSnapshot, rows: number): string {
  const since = new Date(Math.floor(sinceMicros / 1000)).toISOString()
  const caution = doubt ? `, but ${DOUBTS[doubt]}` : ''
  return `${table} has ${counted(rows, 'row')} that the snapshot of ${since} did not bring${caution}. If that snapshot was whole, the source no longer has them: run onelake-sync prune FILE ${table} --not-seen-since ${since}.`
}

/** What `check`, the log and `status` say of a table whose first load cannot start where its topic did. */
export const describeMissedStart = (table: string, topic: string, offsets: number): string =>
  `Retention had removed the first ${formatCount(offsets)} offsets of ${topic} before the first load of ${table}, so it lacks rows that have not changed since. Take a new snapshot, or backfill with onelake-sync import.`
