import { isDeepStrictEqual } from 'node:util'
import type { InputBatch } from '../core/batch.js'
import { hasPositions, type TableState } from '../core/checkpoint.js'
import { foldName, isOwnColumn } from '../core/column-names.js'
import { ColumnRules } from '../core/column-rules.js'
import { SyncError } from '../core/errors.js'
import { isPattern } from '../core/name-patterns.js'
import { type AppliedShaping, isShaped, type ShapingRules } from '../core/shaping.js'
import { qualifiedName, type TableSettings } from '../core/table.js'
import { hasEncryptedPositions } from './encrypted-positions.js'
import { hashKeyOf } from './protection.js'
import { withFilter } from './row-filter.js'

const UNSHAPED: AppliedShaping = { exclude: [], hash: [], rename: {}, addColumns: {}, seen: [], stale: [] }

const hasLoaded = (checkpoint: TableState['checkpoint']): boolean =>
  hasPositions(checkpoint) || Boolean(checkpoint?.ledger?.hasUnplacedRows)

/** What rules do to one column. In a list of paths, the empty one is the whole value. */
interface Treatment {
  name: string
  hashed: string[]
  leftOut: string[]
  included?: string[]
}

function treatmentsOf(rules: ShapingRules, before: AppliedShaping, columns: string[]): Treatment[] {
  const [then, now] = [new ColumnRules(before), new ColumnRules(rules)]
  then.isDocument = now.isDocument = before.isDocument ?? false
  const written = (paths: { rest: string[] }[] = []): string[] => paths.map(({ rest }) => rest.join('.')).sort()
  return columns.map((column) => {
    // A column that the user has already renamed in the table goes by its new source.
    const sources = [now.sourcesOf(column), then.sourcesOf(column), [column]].find((names) => names.length)!
    const { action, inner } = now.ruleFor(sources)
    return {
      name: now.sourcesOf(column).length ? now.targetOf(sources[0]!) : now.targetOf(column),
      hashed: action === 'hashed' ? [''] : written(inner?.paths.hash),
      leftOut: action === 'left-out' ? [''] : written(inner?.paths.exclude),
      included: inner?.paths.include && written(inner.paths.include),
    }
  })
}

/** The columns that today's rules treat otherwise than those that loaded them did. */
export interface ShapingChanges {
  /** They hold values that are now left out, whole or in part. */
  stale: string[]
  /** More of them is hashed, or less. */
  rehashed: string[]
  renamed: string[]
}

export function shapingChanges({ checkpoint, columns = [] }: TableState, settings: TableSettings): ShapingChanges {
  const before = checkpoint?.ledger?.shaping ?? UNSHAPED
  const names = hasLoaded(checkpoint) ? columns.map(({ name }) => name).filter((name) => !isOwnColumn(name)) : []
  const [then, now] = [treatmentsOf(before, before, names), treatmentsOf(settings, before, names)]
  const having = (test: (then: Treatment, now: Treatment, name: string) => boolean): string[] =>
    names.filter((name, index) => test(then[index]!, now[index]!, name))
  const isGone = ({ leftOut }: Treatment): boolean => leftOut.includes('')
  const leavesOutMore = (a: Treatment, b: Treatment): boolean =>
    b.leftOut.some((path) => !a.leftOut.includes(path)) ||
    (b.included !== undefined && !a.included?.every((path) => b.included!.includes(path)))
  const hidesAny = (a: Treatment): boolean => a.leftOut.length > 0 || a.included !== undefined
  return {
    stale: having((a, b, name) => (before.stale.includes(name) ? hidesAny(b) : !isGone(a) && leavesOutMore(a, b))),
    rehashed: having((a, b) => !isGone(a) && !isGone(b) && !isDeepStrictEqual(a.hashed, b.hashed)),
    renamed: having((a, b, name) => !isGone(b) && ![a.name, name].map(foldName).includes(foldName(b.name))),
  }
}

/** What a checkpoint is to remember once all of a table's rows follow today's rules, as after a reset or `alter`. */
export async function currentShaping(
  settings: TableSettings,
  { checkpoint }: TableState,
): Promise<AppliedShaping | undefined> {
  if (!isShaped(settings)) return undefined
  const { include, exclude, hash, where, rename, naming, addColumns } = settings
  const { seen, isDocument } = checkpoint?.ledger?.shaping ?? UNSHAPED
  const hashKeyId = (await hashKeyOf(settings))?.id
  return { include, exclude, hash, where, rename, naming, addColumns, hashKeyId, seen, isDocument, stale: [] }
}

/** What a checkpoint is to remember after a load. */
export async function shapingAfter(
  settings: TableSettings,
  state: TableState,
  batch: InputBatch,
): Promise<AppliedShaping | undefined> {
  const current = await currentShaping(settings, state)
  const shown = batch.kind === 'positions' ? undefined : batch.sourceColumns
  return (
    current && {
      ...current,
      seen: [...new Set([...current.seen, ...(shown?.seen ?? [])])],
      isDocument: current.isDocument ?? shown?.isDocument,
      stale: shapingChanges(state, settings).stale,
    }
  )
}

/** Throws if loading on would mix rows that were shaped one way with rows shaped another. */
export async function checkShaping(state: TableState, settings: TableSettings): Promise<void> {
  const stored = state.checkpoint?.ledger?.shaping
  const isUnreadable = hasEncryptedPositions(state.checkpoint)
  if (!stored && !isShaped(settings) && !isUnreadable) return
  const key = await hashKeyOf(settings)
  if (settings.where) await withFilter(settings, async () => {})
  if (!hasLoaded(state.checkpoint)) return
  const before = stored ?? UNSHAPED
  const table = qualifiedName(settings.table)
  const stop = (cause: string, remedy = 'Set it back'): never => {
    throw new SyncError(
      'SHAPING_CHANGED',
      `${cause}. ${remedy}, or run onelake-sync reset FILE ${table} to load it again.`,
    )
  }
  const { rehashed, renamed } = shapingChanges(state, settings)
  const spaced = (where = ''): string => where.trim().replace(/\s+/g, ' ')
  if (key && before.hashKeyId && key.id !== before.hashKeyId)
    stop(`The hashKey is not the one that ${table} was loaded with, so equal values would no longer match`)
  if (rehashed.length)
    stop(
      `The values in ${rehashed.join(', ')} of ${table} were loaded under another hash setting, and would be mixed with new ones`,
      `To hash what is not hashed yet, run onelake-sync alter FILE ${table}. Otherwise set it back`,
    )
  if (isUnreadable) stop(`The checkpoint of ${table} can only be read with the hashKey that it was loaded with`)
  if (spaced(before.where) !== spaced(settings.where))
    stop(`The rows of ${table} were loaded under ${before.where ? `where: ${before.where}` : 'no where'}`)
  if (!isDeepStrictEqual(before.addColumns, settings.addColumns))
    stop(
      `The rows of ${table} from ${settings.input} were loaded under addColumns: ${JSON.stringify(before.addColumns)}`,
    )
  if (before.naming && !settings.naming) stop(`The columns of ${table} were named with naming: ${before.naming}`)
  if (renamed.length)
    stop(
      `Under today's rename and naming, nothing would fill ${renamed.join(', ')} of ${table} any more`,
      'Rename or drop that in the table',
    )
}

/** What `check` and `run` say of values that were loaded before they were left out. */
export function staleValuesWarning(state: TableState, settings: TableSettings): string | undefined {
  const { stale } = isShaped(settings) ? shapingChanges(state, settings) : UNSHAPED
  const table = qualifiedName(settings.table)
  if (!stale.length) return undefined
  return `${table} still holds values of ${stale.join(', ')} that were loaded before they were excluded, and its older dead letters may too. To remove them, run onelake-sync alter FILE ${table}.`
}

/** The names in the rules that the table's records have had, or that its columns have. */
export function namesSeen({ checkpoint, columns = [] }: TableState, settings: TableSettings): string[] {
  const inTable = new ColumnRules(settings)
  for (const { name } of columns) inTable.ruleFor([name, ...inTable.sourcesOf(name)])
  return [...(checkpoint?.ledger?.shaping?.seen ?? []), ...inTable.seen]
}

/**
 * The names in the rules that no record of the table has had. A misspelt one would leak a column, or lose it. Throws
 * for the table's own; those that it shares with other tables are returned, since one of them may have it.
 */
export async function checkNames(state: TableState, settings: TableSettings, batch: InputBatch): Promise<string[]> {
  if (batch.kind === 'positions' || !batch.sourceColumns) return []
  const { include = [], exclude, hash, where, sharedNames } = settings
  const seen = new Set([...namesSeen(state, settings), ...batch.sourceColumns.seen])
  const filteredOn = where ? await withFilter(settings, async ({ names }) => names) : []
  const lacking = (names: string[]): string[] => names.filter((name) => !isPattern(name) && !seen.has(name))
  const cause = `Nothing was loaded into ${qualifiedName(settings.table)}, because its records have no`
  for (const [setting, names] of Object.entries({ include, exclude, hash })) {
    const [name] = lacking(names).filter((each) => !sharedNames.includes(each))
    if (name === undefined) continue
    const remedy = `Correct its spelling. If it comes only later or now and then, write it as a pattern: "${name}*".`
    throw new SyncError('USAGE', `${cause} ${name}, which stands under ${setting}. ${remedy}`)
  }
  const [unknown] = lacking(filteredOn)
  if (unknown !== undefined)
    throw new SyncError(
      'USAGE',
      `${cause} ${unknown}, which its where reads. Correct its spelling; text goes in single quotes. If it comes only later, give its type under columns.`,
    )
  return lacking([...include, ...exclude, ...hash])
}
