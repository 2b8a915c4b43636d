import { NO_TABLE_ROWS, type Verdict } from '../../core/batch.js'
import type { Checkpoint, Owner } from '../../core/checkpoint.js'
import { OWN } from '../../core/column-names.js'
import type { Column } from '../../core/column-types.js'
import { SyncError } from '../../core/errors.js'
import { retry } from '../../core/retry.js'
import { letterIdOf, readDeadLetters, type StoredLetter } from '../../pipeline/dead-letters.js'
import { ownerAfter } from '../../pipeline/fence.js'
import { withCorrections } from '../shared/corrections.js'
import { commitEdit } from '../shared/edits.js'
import { isFormerLetter } from '../shared/former-topic.js'
import { readBatches, type Baseline } from '../shared/refold.js'
import type { Resources, TopicTable } from '../shared/topic-table.js'
import { loadedSpans, rangesOfLoadedTopic } from '../shared/topic-scan.js'
import { ScratchFolder, unionOf } from '../shared/scratch-sql.js'
import { planAppends } from './appends.js'
import { mergedByTime, type Outcome, placeOf, refoldsOthers, type Repair, runsOf } from './letters.js'
import { lookUp } from './look-up.js'
import { planRepair } from './repair.js'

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

async function nextRound(
  { loader }: TopicTable,
  checkpoint: Checkpoint,
  isWanted: (letter: StoredLetter) => boolean,
): Promise<Round> {
  const { letters, discarded }: Round = { letters: [], discarded: new Set() }
  let bytes = 0
  for await (const letter of loader.journal().letters(checkpoint.ledger?.letters)) {
    if (letter.settled === 'discarded' && !isFormerLetter(checkpoint, letter))
      discarded.add(placeOf(letter.partition, letter.offset))
    if (letter.settled || !isWanted(letter) || letters.length >= ROUND.letters || bytes >= ROUND.bytes) continue
    letters.push(letter)
    bytes += (letter.key?.length ?? 0) + (letter.value?.length ?? 0)
  }
  return { letters: letters.sort((a, b) => a.partition - b.partition || a.offset - b.offset), discarded }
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
  const inOrder = mergedByTime(letters)
  const batches = readBatches(
    target,
    baseline,
    { runs: runsOf(inOrder) },
    {
      onRecord(_partition, _offset, result) {
        const letter = inOrder[index++]!
        if (result.kind === 'other-route') outcomes.set(letter, { reason: OTHER_ROUTE })
        else if (result.kind === 'dead-letter') outcomes.set(letter, { reason: result.reason })
        else if (result.kind !== 'change' && !refoldsOthers(letter)) outcomes.set(letter, 'superseded')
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
  const columns = unionOf(found.columns?.filter(({ type }) => type.kind !== 'other') ?? [], [
    ...filled,
    OWN.sourceTime,
    OWN.loadedAt,
  ])
  const repair = owner.key?.length
    ? await planRepair({ target, folder, baseline, columns, letters, discarded, followed, loaded })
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
    const of = letterIdOf(letter)
    if (typeof outcome === 'string') return [{ of, settled: outcome }]
    return outcome.reason === letter.reason ? [] : [{ of, ...outcome }]
  })
  return !verdicts.length || commitEdit(target, baseline, folder, { rows: batch, verdicts, collides, owner })
}

/** Tries one table's dead letters again, and yields what became of each. */
export async function* replayTable(
  target: TopicTable,
  { dryRun, onlyLate }: { dryRun: boolean; onlyLate?: boolean },
): AsyncGenerator<Replayed> {
  const { context, loader } = target
  const done = new Set<string>()
  const isWanted = (letter: StoredLetter): boolean => (letter.isLate || !onlyLate) && !done.has(letterIdOf(letter))
  for (let plans = 0; plans < MAX_PLANS; plans++) {
    const { checkpoint, columns } = await loader.inspectOwn()
    const round = checkpoint && (await retry(context, () => nextRound(target, checkpoint, isWanted)))
    if (!checkpoint || !round?.letters.length) return
    const outcomes = await ScratchFolder.use(async (folder) => {
      const repair = await plan(await withCorrections(target, checkpoint), folder, { checkpoint, columns }, round)
      return (dryRun || (await commit(target, { checkpoint, columns }, folder, repair))) && repair.outcomes
    })
    if (!outcomes) continue
    plans = 0
    for (const letter of round.letters) {
      const [{ topic, partition, offset }, outcome] = [letter, outcomes.get(letter)!]
      done.add(letterIdOf(letter))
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
