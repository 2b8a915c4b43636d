import type { TableState } from '../../core/checkpoint.js'
import { describeHeldDelete } from '../../core/column-notes.js'
import { asSyncError, type ErrorCode, isTransient, type SyncError } from '../../core/errors.js'
import { retry } from '../../core/retry.js'
import { describeMissedStart, describeRowsLeft } from '../../core/source-snapshot.js'
import type { Mode, TableSettings } from '../../core/table.js'
import { checkLoadable } from '../../pipeline/ownership.js'
import { staleValuesWarning } from '../../shaping/applied-shaping.js'
import { labelOf } from '../../shaping/shared-table.js'
import { readStopNote, stillHolds } from '../shared/stop-notes.js'
import type { Resources } from '../shared/topic-table.js'

export interface PartitionStatus {
  partition: number
  /** The next offset to load. */
  checkpoint: number | null
  end: number
  lagRecords: number
}

/** What waits to be loaded: a topic's records, or a feed's periods. */
export interface Backlog {
  records?: number
  periods?: number
  partitions?: PartitionStatus[]
  /** Why it does not shrink. */
  note?: string
}

/** What fills a table. A sync has no backlog that can be known without running it. */
export interface Input {
  settings: TableSettings
  backlog?(state: TableState): Promise<Backlog>
  /** When the oldest waiting record was produced. Asked apart, so that a record that cannot be read hides no lag. */
  oldestMs?(state: TableState): Promise<number | undefined>
  /** Throws if reading on from the checkpoint would skip or repeat records. */
  verify?(state: TableState): Promise<void>
}

/** Null stands for what is not known, or does not apply. */
export interface TableStatus {
  table: string
  input: string
  /** Null until a record has settled it. */
  mode: Mode | null
  /** `unknown`: it could not be looked at. `new`: never loaded, with nothing known to wait. */
  state: 'ok' | 'behind' | 'new' | 'paused' | 'stopped' | 'unknown'
  reason: ErrorCode | null
  message: string | null
  lagRecords: number | null
  lagSeconds: number | null
  lagPeriods: number | null
  lastLoad: string | null
  deadLetters: number | null
  partitions: PartitionStatus[]
  /** Why a table that loads well may still differ from its source. */
  warnings: string[]
}

/** Found without any run having met it, so that it shows before the next one does. */
const STOPS: ErrorCode[] = [
  'TABLE_NOT_OURS',
  'TABLE_RENAMED',
  'OTHER_OWNER',
  'TABLE_MISSING',
  'KEY_CHANGED',
  'SHAPING_CHANGED',
  'POSITION_OUT_OF_RANGE',
  'TOPIC_RECREATED',
]

/** Giving up hides an outage's own code behind `FAILED`. */
const outageBehind = (error: SyncError): SyncError => (isTransient(error.cause) ? error.cause : error)

function describeBacklog(
  { records, periods, partitions = [], note }: Backlog,
  oldestMs: number | undefined,
  nowMs: number,
): Partial<TableStatus> {
  const ageSeconds = oldestMs === undefined ? null : Math.max(0, Math.round((nowMs - oldestMs) / 1000))
  return {
    ...((records || periods) && { state: 'behind' }),
    ...(note && { message: note }),
    lagRecords: records ?? null,
    lagSeconds: records === 0 ? 0 : ageSeconds,
    lagPeriods: periods ?? null,
    partitions,
  }
}

/** Never throws: whatever could be found is reported, with the reason for the rest. */
export async function tableStatus(resources: Resources, input: Input, known?: TableState): Promise<TableStatus> {
  const { connector, context, destination } = resources
  const { settings } = input
  const status: TableStatus = {
    table: labelOf(settings),
    input: settings.input,
    mode: settings.mode ?? null,
    state: 'new',
    reason: null,
    message: null,
    lagRecords: null,
    lagSeconds: null,
    lagPeriods: null,
    lastLoad: null,
    deadLetters: null,
    partitions: [],
    warnings: [],
  }
  const problems: SyncError[] = []
  const attempt = <T>(step: () => Promise<T>): Promise<T | undefined> =>
    retry(context, step).catch((error: unknown) => void problems.push(outageBehind(asSyncError(error))))

  const [state, note] = await Promise.all([
    known ?? attempt(() => destination.table(settings).inspect()),
    attempt(() => readStopNote(destination.lake, connector.name, status.table)),
  ])
  let foreseen: SyncError | undefined
  if (state) {
    status.mode = state.checkpoint?.owner.mode ?? status.mode
    const { snapshot, missedOffsets } = state.checkpoint?.ledger ?? {}
    if (missedOffsets) status.warnings.push(describeMissedStart(status.table, settings.input, missedOffsets))
    if (snapshot?.rowsLeft) status.warnings.push(describeRowsLeft(status.table, snapshot, snapshot.rowsLeft))
    const held = describeHeldDelete(status.table, state.checkpoint?.ledger)
    if (held) status.warnings.push(held)
    const stale = staleValuesWarning(state, settings)
    if (stale) status.warnings.push(stale)
    const loadedAtMicros = state.checkpoint?.loadedAtMicros
    if (loadedAtMicros)
      Object.assign(status, { state: held ? 'behind' : 'ok', lastLoad: new Date(loadedAtMicros / 1000).toISOString() })
    await attempt(async () => {
      await checkLoadable(destination, connector.name, settings, state)
      await input.verify?.(state)
    })
    foreseen = problems.find(({ code }) => STOPS.includes(code))
    const backlog = (await attempt(async () => input.backlog?.(state))) ?? {}
    const oldestMs = backlog.records ? await attempt(async () => input.oldestMs?.(state)) : undefined
    Object.assign(status, describeBacklog(backlog, oldestMs, context.clock.nowMs()))
  }
  if (state?.checkpoint?.ledger?.pausedAtMicros !== undefined) status.state = 'paused'
  const noted = note && stillHolds(note, state?.checkpoint) ? note : undefined
  const stop = foreseen ?? noted
  const cause = stop ?? problems[0]
  return cause ? { ...status, state: stop ? 'stopped' : 'unknown', reason: cause.code, message: cause.message } : status
}
