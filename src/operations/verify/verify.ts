import { isDeepStrictEqual } from 'node:util'
import { SyncError } from '../../core/errors.js'
import { retry } from '../../core/retry.js'
import { describeRowsLeft } from '../../core/source-snapshot.js'
import type { OffsetSpan } from '../../core/source.js'
import type { Mode } from '../../core/table.js'
import { unreadFrom } from '../../sources/positions.js'
import { unseenRows } from '../prune/unseen-rows.js'
import { withCorrections } from '../shared/corrections.js'
import { compare } from './comparison.js'
import { hasOtherRows, isFormerLetter } from '../shared/former-topic.js'
import { HeldOffsets } from '../shared/held-offsets.js'
import { readBatches, type Baseline } from '../shared/refold.js'
import { type Comparison, DIFFERENCES } from './findings.js'
import { Spool } from './spool.js'
import type { TopicTable } from '../shared/topic-table.js'
import { copyTable } from '../shared/table-rows.js'
import { loadedSpans, rangesOf, rangesOfLoadedTopic, spansBetween } from '../shared/topic-scan.js'
import { keysTouchedBy, type TouchedKeys } from './touched-keys.js'
import { countOf, type RowSet, ScratchFolder } from '../shared/scratch-sql.js'

/** Only a reset, a replay, a truncate or a change of columns in mid-copy calls for another. */
const MAX_COPIES = 5

interface Coverage {
  /** Whether the fold had every record that the table was made from. */
  isWhole: boolean
  records: number
  /** Offsets before the spans: deleted by retention, or left out by a reset. */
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
  spans: OffsetSpan[]
}

export interface Verification extends Comparison {
  mode: Mode | undefined
  coverage: Coverage
  /** Rows that the latest full snapshot did not bring, and so may be gone from the source. */
  leftBySnapshot?: { rows: number; message: string }
}

interface Copy extends Baseline {
  rows: RowSet
  changing: TouchedKeys
}

/** The table cannot be read at a chosen checkpoint, so this also finds which keys were loaded while it was read. */
async function copyAtCheckpoint(target: TopicTable, folder: ScratchFolder): Promise<Copy | undefined> {
  const { loader } = target
  for (let copies = 0; copies < MAX_COPIES; copies++) {
    const { checkpoint, columns } = await loader.inspect()
    if (!checkpoint) return undefined
    const rows = await copyTable(target, loader.settings, columns, folder)
    const { checkpoint: later, columns: laterColumns } = await loader.inspect()
    if (!later || later.ledger?.amendment !== checkpoint.ledger?.amendment) continue
    if (!isDeepStrictEqual([columns, checkpoint.owner], [laterColumns, later.owner])) continue
    const { key = [] } = checkpoint.owner
    const since = key.length ? spansBetween(checkpoint, later, await rangesOf(target)) : []
    const batches = readBatches(target, { checkpoint, columns }, { spans: since })
    const changing = await keysTouchedBy(batches, folder, key)
    if (!changing.truncations.length) return { checkpoint, columns, rows, changing }
  }
  throw new SyncError('FAILED', `${loader.name} was reset or altered each time that it was read. Try again later.`)
}

/** The offsets, by partition, of the records that the table went without. */
async function leftOut({ loader }: TopicTable, { checkpoint }: Baseline): Promise<Set<number>[]> {
  const offsets: Set<number>[] = []
  for await (const letter of loader.deadLetters(checkpoint)) {
    const { partition, offset, settled } = letter
    const isInTable = settled === 'replayed' || (settled === 'superseded' && checkpoint.owner.mode !== 'append')
    if (!isInTable && !isFormerLetter(checkpoint, letter)) (offsets[partition] ??= new Set()).add(offset)
  }
  return offsets
}

async function leftBySnapshot({ loader }: TopicTable, copy: Copy): Promise<Verification['leftBySnapshot']> {
  const { ledger, owner } = copy.checkpoint
  const snapshot = ledger?.snapshot
  if (!snapshot?.hasEnded || !snapshot.isLater || !owner.key?.length) return undefined
  const rows = await countOf(unseenRows(copy.rows, copy, snapshot))
  return rows ? { rows, message: describeRowsLeft(loader.name, snapshot, rows) } : undefined
}

/** Compares the table with the fold of the topic from `starts` on. Undefined if the table has no checkpoint. */
export function compareWithTopic(
  target: TopicTable,
  starts = new Map<number, number>(),
): Promise<Verification | undefined> {
  return ScratchFolder.use(async (folder) => {
    const copy = await copyAtCheckpoint(target, folder)
    if (!copy) return undefined
    const { checkpoint, changing, rows: actual } = copy
    const { settings } = target.loader
    const letters = await retry(target.context, () => leftOut(target, copy))
    const ranges = await rangesOfLoadedTopic(target, checkpoint)
    const spans = loadedSpans(checkpoint, ranges).map(({ partition, from, until }) => ({
      partition,
      from: Math.min(until, Math.max(from, starts.get(partition) ?? 0)),
      until,
    }))

    const held = new HeldOffsets(folder)
    const rejects = (partition: number, offset: number): boolean => letters[partition]?.has(offset) ?? false
    let [deadLetters, unreadable] = [0, 0]
    const batches = readBatches(
      await withCorrections(target, checkpoint),
      copy,
      { spans },
      {
        rejects,
        onRecord(partition, offset, { kind }) {
          if (kind !== 'dead-letter') held.add(partition, offset)
          else if (rejects(partition, offset)) deadLetters++
          else unreadable++
        },
      },
    )
    const spool = await Spool.of(batches, folder, checkpoint.owner.key ?? [])

    const records = held.count + deadLetters + unreadable
    const offsetsBefore = spans.reduce((sum, { from }) => sum + from, 0)
    const offsetsEmpty = spans.reduce((sum, { from, until }) => sum + until - from, 0) - records
    let [offsetsAfter, offsetsLost] = [0, 0]
    for (const { partition, start, end } of ranges) {
      const next = Number(checkpoint.positions[partition]?.at ?? unreadFrom(target.log, checkpoint.positions) ?? start)
      offsetsAfter += Math.max(0, end - Math.max(next, start))
      offsetsLost += Math.max(0, start - next)
    }
    const isWhole = !hasOtherRows(settings, checkpoint) && offsetsBefore + offsetsEmpty + unreadable === 0
    return {
      mode: checkpoint.owner.mode,
      leftBySnapshot: await leftBySnapshot(target, copy),
      ...(await compare(target, folder, { settings, checkpoint, actual, spool, held, isWhole, changing })),
      coverage: {
        isWhole,
        records,
        offsetsBefore,
        offsetsEmpty,
        offsetsAfter,
        offsetsLost,
        deadLetters,
        unreadable,
        spans,
      },
    }
  })
}

/** Changes nothing. Undefined if nothing has been loaded from the topic. */
export async function verifyTable(target: TopicTable): Promise<Verification | undefined> {
  await target.loader.inspectOwn()
  return compareWithTopic(target)
}

/** Whether every row was compared, with every record that it was made from. */
export function isFullyChecked({ rows, coverage }: Verification): boolean {
  const rowsLeftOut = rows.uncovered + rows.changing + rows.partly + rows.imported
  return !rowsLeftOut && !coverage.offsetsBefore && !coverage.unreadable && !coverage.deadLetters
}

/** `unchecked`: nothing could be compared, or the topic has lost records that the table never took. */
export function resultOf({ rows, coverage }: Verification): 'equal' | 'differs' | 'unchecked' {
  if (DIFFERENCES.some((kind) => rows[kind])) return 'differs'
  const hasNoBasis =
    rows.equal + rows.partly + rows.pruned === 0 && rows.uncovered + rows.changing + coverage.unreadable > 0
  return hasNoBasis || coverage.offsetsLost ? 'unchecked' : 'equal'
}
