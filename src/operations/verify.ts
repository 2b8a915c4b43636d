import { isDeepStrictEqual } from 'node:util'
import { SyncError } from '../core/errors.js'
import { retry } from '../core/retry.js'
import type { Mode } from '../core/table.js'
import { checkOwnership } from '../pipeline/fence.js'
import { compare, type Comparison } from './comparison.js'
import { isFormerLetter } from './former-topic.js'
import { HeldOffsets } from './held-offsets.js'
import { readBatches, type Snapshot } from './refold.js'
import { Spool } from './spool.js'
import type { Subject } from './subject.js'
import { copyTable } from './table-rows.js'
import { loadedStretches, rangesOf, scan, type Stretch, stretchesBetween, whyReplaced } from './topic-reading.js'
import { keysTouchedBy, type TouchedKeys } from './touched-keys.js'
import { type RowSet, Workbench } from './workbench.js'

/** Only a reset, a replay, a truncate or a change of columns in mid-copy calls for another. */
const MAX_COPIES = 5

interface Coverage {
  /** Whether the fold had every record that the table was made from. */
  isWhole: boolean
  records: number
  /** Offsets before the stretches: deleted by retention, or left out by a reset. */
  offsetsBefore: number
  /** Offsets inside them with no record: compaction, transaction markers and aborted records. */
  offsetsEmpty: number
  /** Offsets after the checkpoint, which the table has yet to take. */
  offsetsAfter: number
  /** Offsets after the checkpoint that retention has deleted, so that the table has stopped. */
  offsetsLost: number
  deadLetters: number
  /** Loaded once, but unreadable with today's settings or registry. */
  unreadable: number
  stretches: Stretch[]
}

export interface Verification extends Comparison {
  mode: Mode | undefined
  coverage: Coverage
}

interface Copy extends Snapshot {
  rows: RowSet
  changing: TouchedKeys
}

/** The table cannot be read at a chosen checkpoint, so this also finds which keys were loaded while it was read. */
async function copyAtCheckpoint(subject: Subject, bench: Workbench): Promise<Copy | undefined> {
  const { loader } = subject
  for (let copies = 0; copies < MAX_COPIES; copies++) {
    const { checkpoint, columns } = await loader.inspect()
    if (!checkpoint) return undefined
    const rows = await copyTable(subject, loader.settings.table, columns, bench)
    const { checkpoint: later, columns: laterColumns } = await loader.inspect()
    if (!later || later.ledger?.amendment !== checkpoint.ledger?.amendment) continue
    if (!isDeepStrictEqual([columns, checkpoint.owner], [laterColumns, later.owner])) continue
    const { key = [] } = checkpoint.owner
    const since = key.length ? stretchesBetween(checkpoint, later, await rangesOf(subject)) : []
    const batches = readBatches(subject, { checkpoint, columns }, scan(subject, since))
    const changing = await keysTouchedBy(batches, bench, key)
    if (!changing.truncations.length) return { checkpoint, columns, rows, changing }
  }
  throw new SyncError('FAILED', `${loader.name} was reset or altered each time that it was read. Try again later.`)
}

/** The offsets, by partition, of the records that the table went without. */
async function leftOut({ loader }: Subject, { checkpoint }: Snapshot): Promise<Set<number>[]> {
  const { ledger, owner } = checkpoint
  const offsets: Set<number>[] = []
  for await (const letter of loader.journal(owner.connector).letters(ledger?.letters)) {
    const { partition, offset, settled } = letter
    const isInTable = settled === 'replayed' || (settled === 'superseded' && owner.mode !== 'append')
    if (!isInTable && !isFormerLetter(checkpoint, letter)) (offsets[partition] ??= new Set()).add(offset)
  }
  return offsets
}

/** Compares the table with the fold of the topic from `starts` on. Undefined if the table has no checkpoint. */
export function compareWithTopic(
  subject: Subject,
  starts = new Map<number, number>(),
): Promise<Verification | undefined> {
  return Workbench.use(async (bench) => {
    const copy = await copyAtCheckpoint(subject, bench)
    if (!copy) return undefined
    const { checkpoint, changing, rows: actual } = copy
    const { settings } = subject.loader
    const letters = await retry(subject.context, () => leftOut(subject, copy))
    const ranges = await rangesOf(subject)
    const replaced = await whyReplaced(subject, checkpoint, ranges)
    if (replaced) throw replaced
    const stretches = loadedStretches(checkpoint, ranges).map(({ partition, from, until }) => ({
      partition,
      from: Math.min(until, Math.max(from, starts.get(partition) ?? 0)),
      until,
    }))

    const held = new HeldOffsets(bench)
    const skips = (partition: number, offset: number): boolean => letters[partition]?.has(offset) ?? false
    let [deadLetters, unreadable] = [0, 0]
    const batches = readBatches(subject, copy, scan(subject, stretches), {
      skips,
      onRecord(partition, offset, outcome) {
        if (outcome !== 'dead-letter') held.add(partition, offset)
        else if (skips(partition, offset)) deadLetters++
        else unreadable++
      },
    })
    const spool = await Spool.of(batches, bench, checkpoint.owner.key ?? [])

    const records = held.count + deadLetters + unreadable
    const offsetsBefore = stretches.reduce((sum, { from }) => sum + from, 0)
    const offsetsEmpty = stretches.reduce((sum, { from, until }) => sum + until - from, 0) - records
    let [offsetsAfter, offsetsLost] = [0, 0]
    for (const { partition, start, end } of ranges) {
      const next = Number(checkpoint.positions[partition]?.at ?? start)
      offsetsAfter += Math.max(0, end - Math.max(next, start))
      offsetsLost += Math.max(0, start - next)
    }
    const hasOtherRows = settings.adopt || checkpoint.ledger?.formerTopicUntilMicros !== undefined
    const isWhole = !hasOtherRows && offsetsBefore + offsetsEmpty + unreadable === 0
    return {
      mode: checkpoint.owner.mode,
      ...(await compare(subject, bench, { settings, checkpoint, actual, spool, held, isWhole, changing })),
      coverage: {
        isWhole,
        records,
        offsetsBefore,
        offsetsEmpty,
        offsetsAfter,
        offsetsLost,
        deadLetters,
        unreadable,
        stretches,
      },
    }
  })
}

/** Changes nothing. Undefined if nothing has been loaded from the topic. */
export async function verifyTable(subject: Subject): Promise<Verification | undefined> {
  const { connector, loader } = subject
  checkOwnership(await loader.inspect(), loader.settings, connector.name)
  return compareWithTopic(subject)
}
