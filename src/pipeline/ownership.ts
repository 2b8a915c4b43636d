import { hasPositions, type TableState } from '../core/checkpoint.js'
import type { Destination } from '../core/destination.js'
import { SyncError } from '../core/errors.js'
import { qualifiedName, type TableSettings } from '../core/table.js'
import { checkShaping } from '../shaping/applied-shaping.js'
import { sameNames } from './fence.js'
import { checkNotRenamed } from './former-names.js'

// Why a table may not be loaded as it stands, with the way out.

const reload = (table: string): string => `run onelake-sync reset FILE ${table} to load it again`

/** Throws if the table was loaded in another mode. */
export function checkMode({ checkpoint }: TableState, settings: TableSettings, mode = settings.mode): void {
  const loaded = checkpoint?.owner.mode
  if (!loaded || !mode || loaded === mode) return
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
  const { owner } = checkpoint
  if (owner.connector !== connector || owner.input !== settings.input) {
    const cause = `Table ${table} is loaded from ${owner.input} by connector ${owner.connector}.`
    const takeOver =
      owner.input === settings.input
        ? `this connector was renamed, run onelake-sync reset FILE ${table} --take-over`
        : `${settings.input} replaces it, run onelake-sync move FILE ${table}, or reset with --take-over`
    const share = owner.connector === connector ? ' To share the table, give each input its own addColumns.' : ''
    const remedy = `Give ${settings.input} another name under tables or, if ${takeOver}.${share}`
    throw new SyncError('OTHER_OWNER', `${cause} ${remedy}`)
  }
  if (!columns && hasPositions(checkpoint)) {
    throw new SyncError(
      'TABLE_MISSING',
      `Table ${table} is gone, but its checkpoint has positions. Restore the table, or ${reload(table)}.`,
    )
  }
  if (isRewound) {
    const cause = `Table ${table} was restored or replaced after its last load, so it lacks changes that its checkpoint has passed.`
    throw new SyncError('TABLE_MISSING', `${cause} To go on, ${reload(table)}.`)
  }
}

/** Throws if a run would stop the table before its first batch. */
export async function checkLoadable(
  destination: Destination,
  connector: string,
  settings: TableSettings,
  state: TableState,
): Promise<void> {
  checkOwnership(state, settings, connector)
  checkMode(state, settings)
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
