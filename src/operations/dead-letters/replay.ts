import { NO_TABLE_ROWS, type TableRows, type Verdict } from '../../core/batch.js'
import type { Checkpoint, Owner } from '../../core/checkpoint.js'
import { OWN } from '../../core/column-names.js'
import type { Column } from '../../core/column-types.js'
import { SyncError } from '../../core/errors.js'
import { copyOf, partOf } from '../../core/records.js'
import { retry } from '../../core/retry.js'
import type { PartitionRange } from '../../core/source.js'
import { identityOf, readDeadLetters, type StoredLetter } from '../../pipeline/dead-letters.js'
import { ownerAfter } from '../../pipeline/fence.js'
import { withCorrections } from '../shared/corrections.js'
import { commitEdit } from '../shared/edits.js'
import { isFormerLetter } from '../shared/former-topic.js'
import { readBatches, ScratchTable, type Baseline } from '../shared/refold.js'
import { type Outcome, inTimeOrder, placeOf, type Repair, Repairer, runsOf } from './repair.js'
import type { Resources, TopicTable } from '../shared/topic-table.js'
import { copyTable } from '../shared/table-rows.js'
import { loadedSpans, type OffsetSpan, rangesOfLoadedTopic, scan } from '../shared/topic-scan.js'
import { query, type RowSet, unionOf, ScratchFolder } from '../shared/scratch-sql.js'

/** How much of a table's dead letters one commit deals with. */
const ROUND = { letters: 20_000, bytes: 64 * 2 ** 20 }
const MAX_PLANS = 20
const WITHHELD =
  'the topic no longer holds it, and no copy is kept of a record that has protected values or is over the size limit'
const OTHER_ROUTE = "it has a route now; reset that route's table to load it, and then discard it here"
const FORMER_TOPIC = 'it came from a topic that has since been replaced, so nothing says what followed it'

export interface Replayed extends Pick<StoredLetter, 'topic' | 'partition' | 'offset'> {
  outcome: 'replayed' | 'superseded' | 'kept'
  /** Why it was kept. */
  reason?: string
}

interface Round {
  letters: StoredLetter[]
  /** The `placeOf` each letter of the table that was given up. */
  discarded: Set<string>
}

async function nextRound({ loader }: TopicTable, checkpoint: Checkpoint, done: Set<string>): Promise<Round> {
  const { letters, discarded }: Round = { letters: [], discarded: new Set() }
  let bytes = 0
  for await (const letter of loader.journal().letters(checkpoint.ledger?.letters)) {
    if (letter.settled === 'discarded' && !isFormerLetter(checkpoint, letter))
      discarded.add(placeOf(letter.partition, letter.offset))
    if (letter.settled || done.has(identityOf(letter)) || letters.length >= ROUND.letters || bytes >= ROUND.bytes)
      continue
    letters.push(letter)
    bytes += (letter.key?.length ?? 0) + (letter.value?.length ?? 0)
  }
  return { letters: letters.sort((a, b) => a.partition - b.partition || a.offset - b.offset), discarded }
}

/** What the topic says of each letter. Where it still has the record, that replaces the stored copy. */
async function lookUp(
  target: TopicTable,
  letters: StoredLetter[],
  loaded: OffsetSpan[],
  ranges: PartitionRange[],
): Promise<{ followed: Set<StoredLetter>; beforeTombstone: Set<StoredLetter> }> {
  const byPlace = new Map(letters.map((letter) => [placeOf(letter.partition, letter.offset), letter]))
  const [followed, beforeTombstone] = [new Set<StoredLetter>(), new Set<StoredLetter>()]
  for (const { partition, from } of loaded) {
    // Nothing is lost after a letter that only other letters part from the log's start.
    for (let offset = from - 1, letter; (letter = byPlace.get(placeOf(partition, offset))); offset--)
      followed.add(letter)
    const offsets = letters.flatMap((each) =>
      each.partition === partition && each.offset >= from - 1 ? each.offset : [],
    )
    const end = ranges.find((range) => range.partition === partition)?.end
    if (!offsets.length || end === undefined) continue
    const span = { partition, from: Math.max(from, offsets[0]!), until: Math.min(end, offsets.at(-1)! + 2) }
    for await (const run of scan(target, [span])) {
      for (let index = 0; index < run.count; index++) {
        const offset = run.offsets[index]!
        const [letter, previous] = [
          byPlace.get(placeOf(partition, offset)),
          byPlace.get(placeOf(partition, offset - 1)),
        ]
        if (!letter && !previous) continue
        const [key, value] = [partOf(run, index, 'keyStart'), partOf(run, index, 'valueStart')]
        if (!value && key && previous?.key?.equals(key) && !letter) beforeTombstone.add(previous)
        // Compaction removes a key's earlier records first, so what followed a record that is still there is too.
        if (letter)
          followed.add(
            Object.assign(letter, {
              key: key && Buffer.from(key),
              value: value && Buffer.from(value),
              headers: copyOf(run, index, 'headersStart') ?? undefined,
              isWithheld: undefined,
            }),
          )
      }
    }
  }
  return { followed, beforeTombstone }
}

/** Reads letters with today's settings, and settles those that are still bad or are no change at all. */
async function reread(
  target: TopicTable,
  baseline: Baseline,
  letters: StoredLetter[],
  outcomes: Map<StoredLetter, Outcome>,
): Promise<{ owner: Owner; filled: Column[] }> {
  const { connector, topic } = target
  let [{ owner }, filled, index] = [baseline.checkpoint, [] as Column[], 0]
  const inOrder = inTimeOrder(letters)
  const batches = readBatches(
    target,
    baseline,
    { runs: runsOf(inOrder) },
    {
      onRecord(_partition, _offset, result) {
        const letter = inOrder[index++]!
        if (result.kind === 'other-route') outcomes.set(letter, { reason: OTHER_ROUTE })
        else if (result.kind !== 'change')
          outcomes.set(letter, result.kind === 'dead-letter' ? { reason: result.reason } : 'superseded')
      },
    },
  )
  for await (const batch of batches) {
    if (!batch.rows) continue
    owner = ownerAfter(baseline, batch, connector.name, topic)
    filled = unionOf(filled, batch.columns)
  }
  return { owner, filled }
}

/** A delete whose tombstone was loaded is in the table already. */
async function planAppends(
  target: TopicTable,
  folder: ScratchFolder,
  baseline: Baseline,
  letters: StoredLetter[],
  beforeTombstone: Set<StoredLetter>,
): Promise<Repair> {
  const rowsOf = (some: StoredLetter[]): Promise<RowSet> =>
    ScratchTable.fill(target, folder, async (table) => {
      for await (const batch of readBatches(target, baseline, { runs: runsOf(some) })) await table.load(batch)
    })
  const doubted = await rowsOf(letters.filter((letter) => beforeTombstone.has(letter)))
  const deletes = doubted.columns.length
    ? await query(`SELECT _partition, _offset FROM ${doubted.relation} WHERE _op = 'd'`)
    : []
  const repeated = new Set(deletes.map((row) => placeOf(row._partition, row._offset)))
  const isNew = ({ partition, offset }: StoredLetter): boolean => !repeated.has(placeOf(partition, offset))
  const { relation, columns } = await rowsOf(letters.filter(isNew))
  const batch: TableRows = {
    ...NO_TABLE_ROWS,
    mode: 'append',
    columns: columns.filter(({ name }) => name !== OWN.loadedAt.name),
  }
  return {
    outcomes: new Map(letters.map((letter) => [letter, isNew(letter) ? 'replayed' : 'superseded'])),
    batch: columns.length ? { ...batch, rows: async () => `FROM ${relation}` } : NO_TABLE_ROWS,
    collides: async () => false,
  }
}

async function plan(
  target: TopicTable,
  folder: ScratchFolder,
  found: Baseline,
  { letters: round, discarded }: Round,
): Promise<Repair & { owner: Owner }> {
  const ranges = await rangesOfLoadedTopic(target, found.checkpoint)
  const loaded = loadedSpans(found.checkpoint, ranges)
  const isFormer = (letter: StoredLetter): boolean => isFormerLetter(found.checkpoint, letter)
  const current = round.filter((letter) => !isFormer(letter))
  const { followed, beforeTombstone } = await lookUp(target, current, loaded, ranges)

  const outcomes = new Map<StoredLetter, Outcome>()
  for (const letter of round) if (letter.isWithheld) outcomes.set(letter, { reason: WITHHELD })
  const { owner, filled } = await reread(
    target,
    found,
    round.filter((letter) => !outcomes.has(letter)),
    outcomes,
  )
  const baseline = { ...found, checkpoint: { ...found.checkpoint, owner } }
  if (owner.mode !== 'append')
    for (const letter of round.filter(isFormer)) outcomes.set(letter, { reason: FORMER_TOPIC })
  const letters = round.filter((letter) => !outcomes.has(letter))
  if (!letters.length) return { owner, outcomes, batch: NO_TABLE_ROWS, collides: async () => false }
  const copy = (): Promise<RowSet> => copyTable(target, target.loader.settings, found.columns, folder)
  const repair = owner.key?.length
    ? await new Repairer(target, folder, {
        baseline,
        table: await copy(),
        filled,
        letters,
        discarded,
        followed,
        loaded,
      }).plan()
    : await planAppends(target, folder, baseline, letters, beforeTombstone)
  return { ...repair, owner, outcomes: new Map([...outcomes, ...repair.outcomes]) }
}

/** Rows and verdicts are one commit, so a crash leaves a letter either listed and unapplied, or neither. */
async function commit(
  target: TopicTable,
  baseline: Baseline,
  folder: ScratchFolder,
  repair: Repair & { owner: Owner },
): Promise<boolean> {
  const { batch, outcomes, collides, owner } = repair
  const verdicts = [...outcomes].flatMap(([letter, outcome]): Verdict[] => {
    const of = identityOf(letter)
    if (typeof outcome === 'string') return [{ of, settled: outcome }]
    return outcome.reason === letter.reason ? [] : [{ of, ...outcome }]
  })
  return !verdicts.length || commitEdit(target, baseline, folder, { rows: batch, verdicts, collides, owner })
}

/** Tries one table's dead letters again, and yields what became of each. */
export async function* replayTable(target: TopicTable, { dryRun }: { dryRun: boolean }): AsyncGenerator<Replayed> {
  const { context, loader } = target
  const done = new Set<string>()
  for (let plans = 0; plans < MAX_PLANS; plans++) {
    const { checkpoint, columns } = await loader.inspectOwn()
    const round = checkpoint && (await retry(context, () => nextRound(target, checkpoint, done)))
    if (!checkpoint || !round?.letters.length) return
    const outcomes = await ScratchFolder.use(async (folder) => {
      const repair = await plan(await withCorrections(target, checkpoint), folder, { checkpoint, columns }, round)
      return (dryRun || (await commit(target, { checkpoint, columns }, folder, repair))) && repair.outcomes
    })
    if (!outcomes) continue
    plans = 0
    for (const letter of round.letters) {
      const [{ topic, partition, offset }, outcome] = [letter, outcomes.get(letter)!]
      done.add(identityOf(letter))
      yield {
        topic,
        partition,
        offset,
        ...(typeof outcome === 'string' ? { outcome } : { outcome: 'kept', ...outcome }),
      }
    }
  }
  const remedy = 'Try again when it is quieter, or with the connector stopped.'
  throw new SyncError('FAILED', `The rows of ${loader.name} that its dead letters concern kept changing. ${remedy}`)
}

export function topicsWithLetters({ connector, context, destination }: Resources): Promise<string[]> {
  return retry(context, async () => {
    const topics = new Set<string>()
    for await (const { topic } of readDeadLetters(destination.lake, connector.name)) topics.add(topic)
    return [...topics]
  })
}
