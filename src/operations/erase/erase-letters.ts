import type { DeadLetter } from '../../core/batch.js'
import { escapeRegExp } from '../../core/name-patterns.js'
import { packRun } from '../../core/records.js'
import { quoteName } from '../../core/sql.js'
import { withSession } from '../../duckdb/engine.js'
import { withheld } from '../../pipeline/dead-letters.js'
import { placeOf } from '../dead-letters/letters.js'
import { readBatches, type Baseline } from '../shared/refold.js'
import type { TopicTable } from '../shared/topic-table.js'
import type { ErasedKey, KeyValues } from './erased-key.js'

/** By `placeOf`, whether a letter's Kafka key is the erased one. Letters whose key does not tell are left out. */
async function readKeys(
  target: TopicTable,
  baseline: Baseline,
  letters: DeadLetter[],
  key: ErasedKey,
): Promise<Map<string, boolean>> {
  const runs = letters.flatMap(({ partition, offset, key: bytes }) =>
    bytes ? packRun(partition, offset, [{ offset, key: bytes, value: null }]) : [],
  )
  const { checkpoint } = baseline
  const unerased = { ...baseline, checkpoint: { ...checkpoint, ledger: { ...checkpoint.ledger, erased: undefined } } }
  const isWhole = key.columns.map(({ name }) => `${quoteName(name)} IS NOT NULL`).join(' AND ')
  const found = new Map<string, boolean>()
  for await (const { rows, columns } of readBatches(target, unerased, { runs }, { asEvents: true })) {
    if (!rows || !key.columns.every(({ name }) => columns.some((column) => column.name === name))) continue
    const read = await withSession(async (session) =>
      session.query(
        `SELECT _partition, _offset, ${key.matches} AS matches FROM (${await rows(session)}) WHERE ${isWhole}`,
      ),
    )
    for (const { _partition, _offset, matches } of read) found.set(placeOf(_partition, _offset), matches === 'true')
  }
  return found
}

/** Bytes that are not text cannot be searched, and so may hold anything. */
function mayHold({ key, value }: DeadLetter, given: KeyValues): boolean {
  const text = `${key ?? ''} ${value ?? ''}`
  const has = (form: string): boolean =>
    new RegExp(`(?<![\\p{L}\\p{N}])${escapeRegExp(form)}(?![\\p{L}\\p{N}])`, 'iu').test(text)
  return /[\0\uFFFD]|\\u/.test(text) || given.some(([, each]) => has(each) || has(JSON.stringify(each).slice(1, -1)))
}

/**
 * What takes the place of each letter. The key's own are given up. Those that only may hold it stay listed without
 * their record, which a replay reads from the topic.
 */
export async function withoutKey(
  letters: DeadLetter[],
  { target, baseline, key, given }: { target?: TopicTable; baseline: Baseline; key: ErasedKey; given: KeyValues },
): Promise<DeadLetter[]> {
  const isOfKey = target ? await readKeys(target, baseline, letters, key) : new Map<string, boolean>()
  return letters.map((letter) => {
    const matches = isOfKey.get(placeOf(letter.partition, letter.offset))
    if (matches) return { ...withheld(letter), reason: 'its key was erased', settled: 'discarded' }
    return matches === undefined && !letter.isWithheld && mayHold(letter, given) ? withheld(letter) : letter
  })
}
