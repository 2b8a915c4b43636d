import type { Column } from '../../core/column-types.js'
import { retry } from '../../core/retry.js'
import type { OffsetSpan } from '../../core/source.js'
import type { StoredLetter } from '../../pipeline/dead-letters.js'
import { type Baseline, type DecodeOptions, readBatches, type Records } from '../shared/refold.js'
import { sameIn, type ScratchFolder } from '../shared/scratch-sql.js'
import type { TopicTable } from '../shared/topic-table.js'
import { keysTouchedBy, type TouchedKeys } from '../verify/touched-keys.js'
import { placeOf, refoldsOthers, runsOf } from './letters.js'

export interface RepairInput {
  target: TopicTable
  folder: ScratchFolder
  baseline: Baseline
  /** The table's, and those that the letters fill. */
  columns: Column[]
  /** In order, and all readable now. */
  letters: StoredLetter[]
  /** The `placeOf` each record that the table is to go without, even if it can be read now. */
  discarded: Set<string>
  /** Those after which the topic still holds every change to their key. */
  followed: Set<StoredLetter>
  /** What the table has taken and the topic still holds. */
  loaded: OffsetSpan[]
}

export const keyOf = ({ baseline }: RepairInput): string[] => baseline.checkpoint.owner.key!

/** Those of `rows` whose key is in the relation `keys`. */
export const withKeyIn = (input: RepairInput, keys: string, rows: string): string =>
  `(SELECT r.* FROM ${rows} AS r SEMI JOIN ${keys} AS k ON ${sameIn(keyOf(input), 'r', 'k')})`

/** True of these letters' records, and of those that were given up. */
export function leavingOut({ discarded }: RepairInput, letters: StoredLetter[]): NonNullable<DecodeOptions['rejects']> {
  const places = new Set([...discarded, ...letters.map(({ partition, offset }) => placeOf(partition, offset))])
  const offsets = new Set([...places].map((place) => Number(place.split(' ')[1])))
  // It is asked of every record, and making a place's text costs more than the look-up.
  return (partition, offset) => offsets.has(offset) && places.has(placeOf(partition, offset))
}

async function touchedBy(input: RepairInput, records: Records, options?: DecodeOptions): Promise<Changes> {
  const batches = readBatches(input.target, input.baseline, records, options)
  return changesIn(input, batches)
}

export async function changesIn(input: RepairInput, batches: Parameters<typeof keysTouchedBy>[0]): Promise<Changes> {
  const { relation, truncations } = await keysTouchedBy(batches, input.folder, keyOf(input))
  return { relation: relation(input.columns), truncations }
}

/** Each letter's own key, with its `_op`; and without one, the keys that they write or delete in the table's mode. */
export async function changesOf(input: RepairInput, letters: StoredLetter[]): Promise<string> {
  const runs = { runs: runsOf(letters) }
  const [events, changes] = [await touchedBy(input, runs, { asEvents: true }), await touchedBy(input, runs)]
  return `(FROM ${events.relation} UNION ALL FROM ${changes.relation})`
}

/** All that the table took since the first letter that the topic still follows, in every partition, and `earlierMs` more. */
export async function tailsOf(
  { target, letters, followed, loaded }: RepairInput,
  earlierMs: number,
): Promise<OffsetSpan[]> {
  const { context, log, topic } = target
  const sinceMs = letters.reduce(
    (least, each) => Math.min(least, each.refoldsSinceMs ?? each.timestampMs ?? 0),
    Infinity,
  )
  const tails: OffsetSpan[] = []
  for (const { partition, from, until } of loaded) {
    const first = letters.find((letter) => letter.partition === partition && followed.has(letter))?.offset ?? until
    const isAlone = !earlierMs && letters.every((letter) => letter.partition === partition && !refoldsOthers(letter))
    const since = isAlone
      ? until
      : await retry(context, () => log.offsetAt(topic, partition, Math.max(0, sinceMs - earlierMs)))
    tails.push({ partition, from: Math.max(from, Math.min(first, since)), until })
  }
  return tails
}

/** Some keys' changes, and the truncates among them. */
export interface Changes {
  relation: string
  truncations: TouchedKeys['truncations']
}

/** The keys that the tails changed when the table took them, without the letters. It reads the tails whole. */
export const changesAsLoaded = (input: RepairInput, tails: OffsetSpan[]): Promise<Changes> =>
  touchedBy(input, { spans: tails }, { rejects: leavingOut(input, input.letters), withWithdrawn: true })
