// Settles the letters that can be read now, and still must not be applied to their keyed table.
import { columnsNamed } from '../../core/column-types.js'
import { nameList } from '../../core/sql.js'
import { query } from '../../duckdb/memory.js'
import { isLiveIn, RULES } from '../../modes/rules.js'
import type { StoredLetter } from '../../pipeline/dead-letters.js'
import { editedKeys, isBeforeEdit } from '../shared/edits.js'
import { isFormerRow, withFormerMark } from '../shared/former-topic.js'
import { offsetOfPartition, PLACE, sameIn } from '../shared/scratch-sql.js'
import { type Changes, keyOf, type RepairInput, withKeyIn } from './letter-keys.js'
import { isAfter, lettersIn, type Outcome, placeOf, refoldsOthers } from './letters.js'

const HINDRANCES = {
  truncate: 'it is a truncate, which cannot be applied out of turn; reset the table to load it',
  unknown: 'the topic no longer holds what followed it, and its row may have been deleted since',
  collides: 'its key has a version from a replaced topic at one of the same offsets, which it could overwrite',
} as const

interface Evidence {
  /** The letters' `changesOf`. */
  changes: string
  /** The table's rows of those keys. */
  table: string
  /** See `changesAsLoaded`. */
  asLoaded(): Promise<Changes>
}

/** Where the topic cannot say what followed a letter, only its row can. */
async function byTheirRows(input: RepairInput, { changes, table }: Evidence): Promise<Map<StoredLetter, Outcome>> {
  const { letters, followed, loaded, baseline } = input
  const offset = `CASE WHEN NOT ${isFormerRow(baseline.checkpoint, 't')} THEN _offset END`
  const rows = `(SELECT * REPLACE (${offset} AS _offset), ${isLiveIn(baseline.checkpoint.owner.mode!)} AS _sync_live FROM ${table} AS t)`
  const logStart = offsetOfPartition(
    'p',
    loaded.map(({ partition, from }) => [partition, from]),
  )
  const found = await query(`SELECT l._partition AS partition, l._offset AS "offset", any_value(l._op) AS op,
      bool_or(p._offset IS NOT NULL AND (${isAfter('p', 'l')} OR (p._partition, p._offset) = (l._partition, l._offset))) AS newer,
      bool_or(p._offset IS NOT NULL AND p._partition <> l._partition AND p._offset < ${logStart} AND ${isAfter('p', 'l')}) AS moved,
      bool_or(p._sync_live) AS live
    FROM ${changes} AS l LEFT JOIN ${rows} AS p ON ${sameIn(keyOf(input), 'l', 'p')} GROUP BY ALL`)
  const byPlace = new Map(found.map((row) => [placeOf(row.partition, row.offset), row]))
  const outcomes = new Map<StoredLetter, Outcome>()
  for (const letter of letters) {
    const { op, newer, moved, live } = byPlace.get(placeOf(letter.partition, letter.offset)) ?? {}
    if (refoldsOthers(letter) && followed.has(letter)) continue
    if (op === 't') outcomes.set(letter, { reason: HINDRANCES.truncate })
    // Its key went on in a partition that no longer holds that change.
    else if (moved === 'true') outcomes.set(letter, 'superseded')
    else if (followed.has(letter)) continue
    else if (newer === 'true' || (op === 'd' && live !== 'true')) outcomes.set(letter, 'superseded')
    else if (live !== 'true') outcomes.set(letter, { reason: HINDRANCES.unknown })
  }
  return outcomes
}

/** A letter from before a command decided its key must not undo that. */
async function beforeEdits(input: RepairInput, { changes }: Evidence): Promise<StoredLetter[]> {
  const { target, folder, baseline, columns, letters } = input
  const key = columnsNamed(columns, keyOf(input))
  const edited = await editedKeys(target, baseline.checkpoint, folder, { rows: changes, key })
  if (!edited) return []
  const older = `(SELECT l.* FROM ${changes} AS l JOIN ${edited} AS x ON ${sameIn(keyOf(input), 'l', 'x')}
    WHERE ${isBeforeEdit(baseline.checkpoint, 'l')} AND epoch_us(l._source_ts) < x._sync_as_of)`
  return lettersIn(older, letters)
}

/** Versions are written by their key and place, which one from a replaced topic can have too. */
async function colliding(input: RepairInput, { changes, table, asLoaded }: Evidence): Promise<StoredLetter[]> {
  const { checkpoint } = input.baseline
  if (!RULES[checkpoint.owner.mode!].keepsVersions || checkpoint.ledger?.formerTopicUntilMicros === undefined) return []
  const names = nameList([...keyOf(input), ...PLACE])
  const places = `SELECT ${names}, _sync_former FROM ${withFormerMark(checkpoint, table)}
    UNION ALL SELECT ${names}, FALSE FROM (FROM ${changes} UNION ALL FROM ${(await asLoaded()).relation})`
  const shared = `(SELECT ${names} FROM (${places}) GROUP BY ALL HAVING bool_or(_sync_former) AND NOT bool_and(_sync_former))`
  return lettersIn(withKeyIn(input, shared, changes), input.letters)
}

export async function ruleOut(input: RepairInput, evidence: Evidence): Promise<Map<StoredLetter, Outcome>> {
  const outcomes = await byTheirRows(input, evidence)
  for (const letter of await beforeEdits(input, evidence)) outcomes.set(letter, 'superseded')
  for (const letter of await colliding(input, evidence)) outcomes.set(letter, { reason: HINDRANCES.collides })
  return outcomes
}
