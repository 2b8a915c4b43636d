import type { DeadLetter } from '../../core/batch.js'
import { offsetsOf, type TableState } from '../../core/checkpoint.js'
import { OWN } from '../../core/column-names.js'
import { SyncError } from '../../core/errors.js'
import { retry } from '../../core/retry.js'
import { protectsValues } from '../../core/shaping.js'
import type { PartitionRange } from '../../core/source.js'
import { checkMode } from '../../pipeline/ownership.js'
import { shapingChanges } from '../../shaping/applied-shaping.js'
import { unreadFrom } from '../../sources/positions.js'
import type { TableLoader } from '../../pipeline/table-loader.js'
import { isFormerLetter } from '../shared/former-topic.js'
import { removeOriginals } from '../shared/kept-copies.js'
import { updateWatermark } from '../shared/watermarks.js'
import type { FedTable } from '../shared/named-tables.js'
import { findPlace, type FoundPlace } from './find-place.js'
import { beforeLostDeletes, type Plan, restartAt, skipTo, spansTo, withNotes } from './new-positions.js'
import { guardPeriods, guardTopicRows } from './reset-guard.js'
import { announceReset, restartKeepingRows } from '../shared/reset-notices.js'
import { loaderFor, type Resources, type TopicTable, topicTableOf } from '../shared/topic-table.js'
import { rangesOf, whyReplaced } from '../shared/topic-scan.js'

export interface ResetRequest {
  /** A number is a time, in milliseconds. `place` is the table's own in a topic that replaces its topic. */
  from?: 'start' | 'end' | 'place' | number
  discardRows?: boolean
  acceptGap?: boolean
  /** With `acceptGap`: the only one to move. */
  partition?: number
  takeOver?: boolean
  forgetErased?: boolean
  dryRun?: boolean
}

export interface ResetResult {
  table: string
  keptRows: boolean
  foundBy?: FoundPlace['foundBy']
  /** Where reading goes on, for each partition that the reset placed. */
  moves: { partition: number; from?: number; to: number }[]
}

/** A reset that has passed its checks. */
export interface PlannedReset {
  results: ResetResult[]
  commit(): Promise<void>
}

const keepsRows = ({ acceptGap, takeOver, from, discardRows }: ResetRequest): boolean =>
  Boolean(acceptGap || (takeOver && from === undefined && !discardRows))

/** A reset is the way out of a dropped table and of a changed mode, but not a way into someone else's table. */
function checkMayReset({ connector }: Resources, loader: TableLoader, state: TableState, request: ResetRequest): void {
  const { checkpoint } = state
  const ours = { connector: connector.name, input: loader.settings.input }
  const owner = {
    ...checkpoint?.owner,
    ...(request.takeOver && ours),
    ...(request.from === 'place' && { input: ours.input }),
  }
  const changes = { owner: { ...ours, ...owner }, ...(!keepsRows(request) && { positions: {} }) }
  loader.checkOwner({ ...state, isRewound: false, checkpoint: checkpoint && { ...checkpoint, ...changes } })
  if (keepsRows(request)) checkMode(state, loader.settings)
}

/** A renamed connector keeps its dead letters in another folder. */
async function lettersToCarry(
  { connector }: Resources,
  loader: TableLoader,
  { checkpoint }: TableState,
): Promise<DeadLetter[]> {
  if (!checkpoint || checkpoint.owner.connector === connector.name) return []
  const letters: DeadLetter[] = []
  for await (const letter of loader.deadLetters(checkpoint)) {
    const { storedAtMicros: _, ...facts } = letter
    // A discarded one is still what tells `verify` that the table went without its record.
    if ((!letter.settled || letter.settled === 'discarded') && !isFormerLetter(checkpoint, letter)) letters.push(facts)
  }
  return letters
}

/** The columns that hold values which today's rules protect. */
function newlyHidden(state: TableState, { settings }: TableLoader): string[] {
  const { stale, rehashed } = shapingChanges(state, settings)
  return protectsValues(settings) ? [...stale, ...rehashed] : []
}

async function commit(
  resources: Resources,
  loader: TableLoader,
  seen: TableState,
  request: ResetRequest,
  plan: Plan,
  hidden = newlyHidden(seen, loader),
): Promise<void> {
  const { connector } = resources
  const { input } = loader.settings
  const keeps = keepsRows(request)
  const outcome = await loader.amend({
    columns: [OWN.rescued],
    ...(keeps ? { deadLetters: await lettersToCarry(resources, loader, seen) } : { emptiesTable: true }),
    async revise(state, id, atMicros) {
      const { checkpoint } = state
      if (checkpoint?.ledger?.reset !== seen.checkpoint?.ledger?.reset) return undefined
      checkMayReset(resources, loader, state, request)
      const { spans, ledger } = plan(checkpoint, atMicros)
      const owner = { ...(keeps && checkpoint?.owner), connector: connector.name, input }
      const former = checkpoint?.owner.connector ?? connector.name
      const formerNames = [
        ...(checkpoint?.ledger?.formerNames ?? []),
        { connector: former, table: loader.settings.table },
      ]
      const more = {
        ...(former !== connector.name && { formerNames }),
        ...(request.forgetErased && { erased: undefined }),
      }
      return {
        owner,
        spans,
        ledger: { ...ledger, ...more, ...restartKeepingRows(keeps ? checkpoint?.ledger : {}, id) },
      }
    },
  })
  if (outcome === 'fenced')
    throw new SyncError('FAILED', `Someone else reset ${loader.name} meanwhile, so this reset was not made.`)
  await announceReset(resources, input)
  if (!keeps && hidden.length && seen.checkpoint)
    await removeOriginals(resources, loader.settings, seen.checkpoint, hidden)
  const former = seen.checkpoint?.owner.input ?? input
  if (former !== input) await updateWatermark(resources, { ...loader.settings, input: former }, { isGone: true })
  await updateWatermark(resources, loader.settings)
}

async function offsetsFor(
  target: TopicTable,
  ranges: PartitionRange[],
  from: ResetRequest['from'],
): Promise<Map<number, number>> {
  const { context, log, topic } = target
  const offsets = new Map<number, number>()
  for (const { partition, start, end } of ranges) {
    const atTime = typeof from === 'number' && (await retry(context, () => log.offsetAt(topic, partition, from)))
    offsets.set(partition, atTime === false ? (from === 'end' ? end : start) : atTime)
  }
  return offsets
}

/** Undefined if it is one of several tables, and has no gap to accept. */
export async function planTopicReset(
  resources: Resources,
  topic: string,
  request: ResetRequest,
  { isAlone }: { isAlone: boolean },
): Promise<PlannedReset | undefined> {
  const target = topicTableOf(resources, topic)
  const { loader } = target
  const { acceptGap, discardRows, from } = request
  const state = await loader.inspect()
  checkMayReset(resources, loader, state, request)
  const { checkpoint } = state
  const ranges = await rangesOf(target)
  const chosen = ranges.filter(({ partition }) => partition === (request.partition ?? partition))
  if (!chosen.length) throw new SyncError('FAILED', `Topic ${topic} has no partition ${request.partition ?? 'at all'}.`)
  const isReplaced =
    checkpoint && (checkpoint.owner.input !== topic || (await whyReplaced(target, checkpoint, ranges)) !== undefined)
  let starts = await offsetsFor(target, chosen, from)
  const loaded = offsetsOf(isReplaced ? undefined : checkpoint)

  let plan: Plan
  let foundBy: FoundPlace['foundBy'] | undefined
  if (from === 'place') {
    const hasGap = ranges.some(({ partition, start }) => (loaded.get(partition) ?? start) < start)
    if (!checkpoint || !(isReplaced || hasGap)) return undefined
    ;({ starts, foundBy } = await findPlace(target, { checkpoint }, ranges))
    plan = withNotes(restartAt(starts, (atMicros) => ({ formerTopicUntilMicros: atMicros })))
  } else if (!keepsRows(request)) {
    if (!discardRows) await guardTopicRows(target, state, starts, !isReplaced)
    plan = restartAt(from === undefined || from === 'start' ? undefined : starts, () => ({
      hasUnplacedRows: undefined,
      importedFiles: undefined,
      completeThroughMicros: undefined,
      missedOffsets: undefined,
    }))
  } else if (isReplaced) {
    if (from === undefined || request.partition !== undefined) {
      const cause = `${topic} is not the topic that ${loader.name} was loaded from, so its offsets say nothing about the rows.`
      const remedy =
        'Keep them with --accept-gap and --from start, end or a time, for all partitions; or empty the table with --discard-rows.'
      throw new SyncError('FAILED', `${cause} ${remedy}`)
    }
    plan = restartAt(starts, (atMicros) => ({ formerTopicUntilMicros: atMicros }))
  } else {
    const isAhead = ([partition, offset]: [number, number]): boolean =>
      offset >
      (loaded.get(partition) ?? (from === undefined ? (unreadFrom(target.log, checkpoint?.positions) ?? Infinity) : 0))
    starts = new Map(acceptGap ? [...starts].filter(isAhead) : [])
    if (acceptGap) starts = new Map([...(await beforeLostDeletes(target, checkpoint, chosen)), ...starts])
    if (!starts.size && !request.takeOver && !isAlone) return undefined
    if (!starts.size && !request.takeOver)
      throw new SyncError(
        'FAILED',
        `${loader.name} has no gap to accept: it can read on from where it is. Nothing was changed.`,
      )
    plan = skipTo(starts)
  }
  const moves = [...starts].map(([partition, to]) => ({ partition, from: loaded.get(partition), to }))
  return {
    results: [{ table: loader.name, keptRows: keepsRows(request), moves, ...(foundBy && { foundBy }) }],
    commit: () => commit(resources, loader, state, request, plan),
  }
}

/** A parent is reset after its child tables, which would otherwise fall behind it. */
export async function planFedReset(
  resources: Resources,
  tables: FedTable[],
  request: ResetRequest,
): Promise<PlannedReset> {
  if (request.acceptGap || (request.from ?? 'start') !== 'start')
    throw new SyncError(
      'USAGE',
      "A feed's or sync's table is always loaded from the start. Leave out --from and --accept-gap.",
    )
  const keptRows = keepsRows(request)
  const checked: { loader: TableLoader; state: TableState }[] = []
  for (const { settings, periods } of tables) {
    const loader = loaderFor(resources, settings)
    const state = await loader.inspect()
    checkMayReset(resources, loader, state, request)
    const input = state.checkpoint?.owner.input ?? settings.input
    if (keptRows && input !== settings.input)
      throw new SyncError('FAILED', `${loader.name} was loaded from ${input}. Add --discard-rows to replace its rows.`)
    if (!keptRows && !request.discardRows)
      await guardPeriods(resources, loader, state, input === settings.input ? await periods?.() : undefined)
    checked.push({ loader, state })
  }
  const plan: Plan = (checkpoint) => ({ spans: keptRows ? [] : spansTo(checkpoint, new Map()) })
  return {
    results: checked.map(({ loader }) => ({ table: loader.name, keptRows, moves: [] })),
    async commit() {
      // Child tables have copies of their parent's values.
      const hidden = checked.flatMap(({ loader, state }) => newlyHidden(state, loader))
      for (const { loader, state } of checked.toReversed())
        await commit(resources, loader, state, request, plan, hidden)
    },
  }
}
