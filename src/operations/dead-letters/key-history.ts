// Folds a few keys again, from their letters to the checkpoint.
import { type ChangeBatch, NO_TABLE_ROWS } from '../../core/batch.js'
import { OWN } from '../../core/column-names.js'
import type { OffsetSpan } from '../../core/source.js'
import { nameList, timestampLiteral } from '../../core/sql.js'
import { RULES } from '../../modes/rules.js'
import type { StoredLetter } from '../../pipeline/dead-letters.js'
import { isFormerRow } from '../shared/former-topic.js'
import { HeldOffsets } from '../shared/held-offsets.js'
import { readBatches, ScratchTable } from '../shared/refold.js'
import { countOf, type RowSet, sameIn } from '../shared/scratch-sql.js'
import { type Changes, changesIn, keyOf, leavingOut, type RepairInput, withKeyIn } from './letter-keys.js'
import { runsOf } from './letters.js'

/** What is to be applied again to some keys. */
export interface KeyHistory {
  /** With the rows of those keys alone. */
  batches: ChangeBatch[]
  /** The names of the columns that the records fill. */
  filled: Set<string>
  /** The records among them that the table has taken. */
  held: HeldOffsets
  /** The keys and places of the batches' rows. */
  changes: Changes
}

/** Reads the tails once, with the `active` letters in their turn, and keeps what concerns the keys in a relation. */
export async function readKeyHistory(
  input: RepairInput,
  { keys, active, tails }: { keys: string; active: StoredLetter[]; tails: OffsetSpan[] },
): Promise<KeyHistory> {
  const { target, baseline, folder, letters, followed } = input
  const isInTail = ({ partition, offset }: StoredLetter): boolean =>
    tails.some((tail) => tail.partition === partition && offset >= tail.from)
  const stored = runsOf(active.filter((letter) => !followed.has(letter) || !isInTail(letter)))
  const applied = new Set(active)
  const ruledOut = letters.filter((letter) => !applied.has(letter))
  const [rejects, wasLeftOut] = [leavingOut(input, ruledOut), leavingOut(input, letters)]
  const [batches, filled, held] = [[] as ChangeBatch[], new Set<string>(), new HeldOffsets(folder)]
  for (const records of [{ runs: stored }, { spans: tails }]) {
    const read = readBatches(target, baseline, records, {
      rejects,
      onRecord: (partition, offset, { kind }) =>
        kind === 'dead-letter' || wasLeftOut(partition, offset) || held.add(partition, offset),
    })
    for await (const { rows, ...batch } of read) {
      for (const { name } of batch.columns) filled.add(name)
      const saved =
        rows && (await folder.save(async (session) => `FROM ${withKeyIn(input, keys, `(${await rows(session)})`)}`))
      if (batch.truncation || batch.fills?.length || (saved && (await countOf(saved))))
        batches.push({ ...batch, rows: saved ? async () => `FROM ${saved}` : undefined })
    }
  }
  return { batches, filled, held, changes: await changesIn(input, batches) }
}

export interface Seed {
  /** The table's rows of the keys. */
  table: string
  /** Some of the changes that the table took in the tails, and then all of them, which costs another read. */
  someLoaded: Changes
  asLoaded(): Promise<Changes>
}

/** Whether a version from before the tails is newer than a change in them. Times then cannot tell what ended it. */
export async function runsBackwards(
  input: RepairInput,
  { held, changes }: KeyHistory,
  table: string,
): Promise<boolean> {
  const isNewer = [
    `EXISTS (FROM ${changes.relation} AS l WHERE ${sameIn(keyOf(input), 't', 'l')} AND t._valid_from > l._valid_from)`,
    ...changes.truncations.map(({ atMicros }) => `t._valid_from > ${timestampLiteral(atMicros)}`),
  ]
  return (await countOf(`${held.marked(table)} AS t WHERE NOT t._sync_read AND (${isNewer.join(' OR ')})`)) > 0
}

/** SQL that is true if the time passes the test at which the key of `t` first changed, or lost its row to a truncate. */
function hasFirstChange(key: string[], { relation, truncations }: Changes, test: (time: string) => string): string {
  const isOwn = sameIn(key, 't', 'l')
  const firsts = `(FROM ${relation} QUALIFY row_number() OVER (PARTITION BY ${nameList(key)} ORDER BY _sync_batch, _sync_row) = 1)`
  const ofAllRows = truncations.findIndex(({ only }) => !only)
  const truncates = truncations
    .slice(0, ofAllRows + 1 || undefined)
    .map(
      ({ atMicros, batch }) =>
        `(${test(timestampLiteral(atMicros))} AND NOT EXISTS (FROM ${relation} AS l WHERE ${isOwn} AND l._sync_batch < ${batch}))`,
    )
  return [`EXISTS (FROM ${firsts} AS l WHERE ${isOwn} AND ${test('l._valid_from')})`, ...truncates].join(' OR ')
}

/** The table's rows, with whatever is about to be folded again undone as far as its result depends on that. */
async function undone(input: RepairInput, { held }: KeyHistory, seed: Seed): Promise<string> {
  const [{ checkpoint }, key] = [input.baseline, keyOf(input)]
  const { undo } = RULES[checkpoint.owner.mode!]
  const rows = `${held.marked(seed.table)} AS t`
  if (!undo) return `SELECT t.* FROM ${rows}`
  const isAppliedAgain = `(t._sync_read AND NOT ${isFormerRow(checkpoint, 't')})`
  const given = (...changes: Changes[]): string => {
    const hasLaterChange = (test: (time: string) => string): string =>
      changes.map((each) => hasFirstChange(key, each, test)).join(' OR ')
    return undo({ rows, key, isAppliedAgain, hasLaterChange })
  }
  const [least, most] = [given(seed.someLoaded), undo({ rows, key, isAppliedAgain, hasLaterChange: () => 'TRUE' })]
  return (await countOf(`((${most}) EXCEPT (${least}))`)) ? given(seed.someLoaded, await seed.asLoaded()) : least
}

/** The keys' rows as they would be had the letters been loaded in their turn. */
export async function refold(input: RepairInput, history: KeyHistory, seed: Seed): Promise<RowSet> {
  const columns = input.columns.filter(({ name }) => name !== OWN.loadedAt.name)
  const rows = await undone(input, history, seed)
  return ScratchTable.fill(input.target, input.folder, async (scratch) => {
    await scratch.load({ ...NO_TABLE_ROWS, columns, rows: async () => rows })
    for (const batch of history.batches) await scratch.load(batch)
  })
}
