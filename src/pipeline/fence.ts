import { type Batch, type InputBatch, rowsOf } from '../core/batch.js'
import { type Ledger, type Owner, positionOf, type TableState } from '../core/checkpoint.js'
import { foldName, isOwnColumn } from '../core/column-names.js'
import { canBecome, sameType } from '../core/column-types.js'
import type { Destination } from '../core/destination.js'
import { SyncError } from '../core/errors.js'
import { type Mode, qualifiedName, type TableSettings } from '../core/table.js'
import { checkShaping } from '../shaping/applied-shaping.js'
import { checkNotRenamed } from './former-names.js'

/**
 * The fence. A batch may be applied only if each of its streams starts exactly where the checkpoint has it: anything
 * else means that another instance, or a reset, has been there since the batch was read. After a reset a stream
 * can come to the same position again, with other records behind it, so the latest `reset` must be known too.
 */
export function continuesFrom({ checkpoint }: TableState, { spans }: InputBatch, reset: string | undefined): boolean {
  if (checkpoint?.ledger?.reset !== reset) return false
  return spans.every(({ stream, from }) => positionOf(checkpoint?.positions, stream)?.at === from)
}

/** Whether an attempt whose outcome was unknown did commit. */
export function wasApplied({ checkpoint }: TableState, batch: Batch, loadId: string): boolean {
  if (batch.kind === 'amendment') return checkpoint?.ledger?.amendment === loadId
  return batch.spans.some(({ stream }) => positionOf(checkpoint?.positions, stream)?.load === loadId)
}

const sameNames = (a: string[], b: string[]): boolean => a.length === b.length && a.every((name) => b.includes(name))

/** False if another instance has since given the table a key, mode, name or type that the batch was not read for. */
export function suits({ checkpoint, columns = [] }: TableState, batch: Batch): boolean {
  const { mode, key = [] } = checkpoint?.owner ?? {}
  const rows = rowsOf(batch)
  if (batch.kind !== 'amendment' && mode && rows.mode && (mode !== rows.mode || !sameNames(key, rows.key))) return false
  if (batch.kind === 'changes' && batch.narrows) return true
  const tracksIntegers = batch.kind === 'changes' && batch.largeIntegers !== undefined
  const held = new Map(columns.map((column) => [foldName(column.name), column]))
  return rows.columns.every(({ name, type }) => {
    const column = held.get(foldName(name))
    const fitsDouble = tracksIntegers && !checkpoint?.ledger?.largeIntegers?.includes(name)
    if (!column) return true
    return (
      column.name === name &&
      (isOwnColumn(name) ? sameType(column.type, type) : canBecome(column.type, type, fitsDouble))
    )
  })
}

export function ownerAfter({ checkpoint }: TableState, batch: InputBatch, connector: string, input: string): Owner {
  const { mode, key } = rowsOf(batch)
  const isSettled = mode === 'append' || key.length > 0
  return { connector, input, ...checkpoint?.owner, ...(isSettled && { mode, key }) }
}

/** What a batch adds to the checkpoint's ledger. */
export function ledgerAfter({ checkpoint }: TableState, batch: InputBatch): Ledger {
  if (batch.kind !== 'changes') return {}
  const { largeIntegers = [], completeThroughMicros, columnNotes, missedOffsets, snapshot } = batch
  const isMadeUpFor = snapshot?.hasEnded && snapshot.hasFirstRow
  return {
    ...columnNotes,
    ...(largeIntegers.length && {
      largeIntegers: [...new Set([...(checkpoint?.ledger?.largeIntegers ?? []), ...largeIntegers])],
    }),
    ...(completeThroughMicros && { completeThroughMicros }),
    ...(snapshot && { snapshot }),
    ...((missedOffsets || isMadeUpFor) && { missedOffsets: isMadeUpFor ? undefined : missedOffsets }),
  }
}

const reload = (table: string): string => `run onelake-sync reset FILE ${table} to load it again`

/** Throws if the table was loaded in another mode. */
export function checkMode({ checkpoint }: TableState, settings: TableSettings, mode: Mode): void {
  const loaded = checkpoint?.owner.mode ?? mode
  if (loaded === mode) return
  const table = qualifiedName(settings.table)
  const cause = `Table ${table} was loaded in mode ${loaded}, not ${mode}.`
  throw new SyncError(
    'KEY_CHANGED',
    `${cause} To keep its rows in the new mode, run onelake-sync alter FILE ${table}. Otherwise set its mode and key back, or ${reload(table)}.`,
  )
}

/** Throws if the table was loaded under another key. */
export function checkKey({ checkpoint }: TableState, settings: TableSettings, key: string[]): void {
  const loaded = checkpoint?.owner.key ?? key
  if (sameNames(loaded, key)) return
  const table = qualifiedName(settings.table)
  const cause = `The key of ${table} is (${loaded.join(', ')}), and would now be (${key.join(', ')}).`
  throw new SyncError('KEY_CHANGED', `${cause} Set it back, or ${reload(table)}.`)
}

/** Throws if loading into the table as it stands could mix, lose or repeat rows. */
export function checkOwnership(
  { checkpoint, columns, isRewound }: TableState,
  settings: TableSettings,
  connector: string,
): void {
  const table = qualifiedName(settings.table)
  if (!checkpoint) {
    if (!columns || settings.adopt) return
    const remedy = `Set adopt: true for ${settings.input} under tables to load into it, or give it another name.`
    throw new SyncError(
      'TABLE_NOT_OURS',
      `Table ${table} exists and has no checkpoint, so onelake-sync did not make it. ${remedy}`,
    )
  }
  const { owner, positions } = checkpoint
  if (owner.connector !== connector || owner.input !== settings.input) {
    const cause = `Table ${table} is loaded from ${owner.input} by connector ${owner.connector}.`
    const takeOver =
      owner.input === settings.input
        ? `this connector was renamed, run onelake-sync reset FILE ${table} --take-over`
        : `${settings.input} replaces it, run onelake-sync move FILE ${table}, or reset with --take-over`
    const remedy = `Give ${settings.input} another name under tables or, if ${takeOver}.`
    throw new SyncError('OTHER_OWNER', `${cause} ${remedy}`)
  }
  if (!columns && Object.keys(positions).length) {
    throw new SyncError(
      'TABLE_MISSING',
      `Table ${table} is gone, but its checkpoint has positions. Restore the table, or ${reload(table)}.`,
    )
  }
  if (isRewound) {
    const cause = `Table ${table} was restored or replaced after its last load, so it lacks changes that its checkpoint has passed.`
    throw new SyncError('TABLE_MISSING', `${cause} To go on, ${reload(table)}.`)
  }
  if (settings.mode) checkMode({ checkpoint }, settings, settings.mode)
}

/** Throws if a run would stop the table before its first batch. */
export async function checkLoadable(
  destination: Destination,
  connector: string,
  settings: TableSettings,
  state: TableState,
): Promise<void> {
  checkOwnership(state, settings, connector)
  await checkNotRenamed(destination, connector, settings, state)
  await checkShaping(state, settings)
}

export function checkNotPaused({ checkpoint }: TableState, settings: TableSettings): void {
  const atMicros = checkpoint?.ledger?.pausedAtMicros
  if (atMicros === undefined) return
  const [table, since] = [qualifiedName(settings.table), new Date(atMicros / 1000).toISOString()]
  throw new SyncError(
    'PAUSED',
    `${table} has been paused since ${since}. To go on, run onelake-sync resume FILE ${table}.`,
  )
}
