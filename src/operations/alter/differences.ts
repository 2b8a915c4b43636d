import type { Checkpoint } from '../../core/checkpoint.js'
import { foldName } from '../../core/column-names.js'
import { ColumnRules } from '../../core/column-rules.js'
import { type Column, sameType, WHOLE_OR_FRACTION } from '../../core/column-types.js'
import { SyncError } from '../../core/errors.js'
import { type Mode, qualifiedName, type TableSettings } from '../../core/table.js'
import { checkOwnership } from '../../pipeline/ownership.js'
import { checkShaping, shapingChanges } from '../../shaping/applied-shaping.js'

export interface StoredState {
  checkpoint: Checkpoint
  columns: Column[]
}

/** How a stored table differs from what the connector file says of it. */
export interface SettingChanges {
  /** Its mode and key, if they are to change. */
  becomes?: { mode: Mode; key: string[] }
  /** Columns that are now left out. */
  removed: string[]
  /** Columns that are now hashed, or have fields that are now hashed or left out. */
  protected: string[]
}

/** A time or a float has many spellings, and so has a number that `columns` gave another meaning. */
function keepsItsText({ name, type }: Column, settings: TableSettings): boolean {
  const isDeclared = [...settings.columns.keys()].some((each) => foldName(each) === foldName(name))
  if (['text', 'smallint', 'int', 'bigint', 'boolean', 'uuid'].includes(type.kind)) return true
  return !isDeclared && ['date', 'binary', 'decimal'].includes(type.kind) && !sameType(type, WHOLE_OR_FRACTION)
}

function keyFor(
  { checkpoint: { owner }, columns }: StoredState,
  settings: TableSettings,
  refuse: (cause: string) => never,
): string[] {
  if (settings.mode === 'append') return []
  if (owner.key!.length) return owner.key!
  const names =
    settings.key ?? refuse(`It has no key, which mode ${settings.mode} needs. Set key for ${settings.input}`)
  const rules = new ColumnRules(settings)
  const columnOf = (name: string): string | undefined =>
    [name, rules.targetOf(name)].find((each) => columns.some((column) => column.name === each))
  return names.map((name) => columnOf(name) ?? refuse(`It has no column ${name}, which stands under key. Correct that`))
}

/** Throws where the rows that the file asks for cannot be made from those that the table has. */
export async function differencesOf(
  state: StoredState,
  settings: TableSettings,
  connector: string,
): Promise<SettingChanges> {
  const table = qualifiedName(settings.table)
  const refuse = (cause: string): never => {
    throw new SyncError(
      'FAILED',
      `${table} cannot be altered. ${cause}, or run onelake-sync reset FILE ${table} to load it again.`,
    )
  }
  const { checkpoint, columns } = state
  const { ledger, owner } = checkpoint
  checkOwnership(state, settings, connector)
  const before = ledger?.shaping
  // Everything but what is newly hashed or left out must be as it was.
  await checkShaping(state, {
    ...settings,
    hash: before?.hash ?? [],
    readHashKey: settings.readHashKey ?? (() => refuse('It was loaded with a hashKey. Set that back')),
  })

  const rules = new ColumnRules(settings)
  rules.isDocument = before?.isDocument ?? false
  const { stale, rehashed } = shapingChanges(state, settings)
  // If today's names alone hash less than they do together with the old ones, something has left the list.
  const shaping = before && { ...before, hash: [...before.hash, ...settings.hash] }
  const [unhashed] = shaping
    ? shapingChanges({ columns, checkpoint: { ...checkpoint, ledger: { shaping } } }, settings).rehashed
    : []
  if (unhashed) refuse(`The values of ${unhashed} are hashed, which cannot be undone. List it under hash again`)

  const removed = stale.filter((name) => rules.ruleFor(rules.sourcesOf(name)).action === 'left-out')
  const isHashed = ({ name }: Column): boolean =>
    rehashed.includes(name) && rules.ruleFor(rules.sourcesOf(name)).action === 'hashed'
  const respelled = columns.find((column) => isHashed(column) && !keepsItsText(column, settings))
  if (respelled)
    refuse(
      `A hash is that of the text that the source sent, which the values in ${respelled.name} no longer tell. Exclude it instead`,
    )
  const changesMode = settings.mode && owner.mode && settings.mode !== owner.mode
  const becomes = changesMode ? { mode: settings.mode!, key: keyFor(state, settings, refuse) } : undefined
  const lostKey = (becomes?.key ?? owner.key)?.find((name) => removed.includes(name))
  if (lostKey) refuse(`${lostKey} is in its key, and cannot be left out. Hash it instead`)
  return {
    becomes,
    removed,
    protected: [...new Set([...stale, ...rehashed])].filter((name) => !removed.includes(name)),
  }
}
