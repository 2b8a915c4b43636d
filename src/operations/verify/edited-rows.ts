// What verify expects of rows that a command has written or deleted. Its aliases are those of `ComparisonSql`.
import type { Checkpoint, Owner } from '../../core/checkpoint.js'
import { isOwnColumn, OWN } from '../../core/column-names.js'
import { isLiveIn, RULES } from '../../modes/rules.js'
import { isBeforeEdit } from '../shared/edits.js'
import { offsetOfPartition } from '../shared/scratch-sql.js'
import type { Finding } from './findings.js'

const isLive = ({ mode }: Owner, alias: string): string =>
  `(${alias}._sync_found IS NOT NULL AND ${isLiveIn(mode!, `${alias}.`)})`

/** Neither the topic nor a replay has changed the row since its key's edit. */
const editStands = (checkpoint: Checkpoint): string => `(x._sync_edit IS NOT NULL
  AND (e._sync_found IS NULL OR ${isBeforeEdit(checkpoint, 'e')})
  AND NOT coalesce(epoch_us(a._loaded_at) > x._sync_at, FALSE))`

export function editCases(checkpoint: Checkpoint): [test: string, finding: Finding][] {
  const { owner } = checkpoint
  const stands = editStands(checkpoint)
  const cases: [string, Finding][] = [
    [`${stands} AND x._sync_removed AND ${isLive(owner, 'a')}`, 'extra'],
    [`${stands} AND NOT x._sync_removed AND a._sync_found AND a._offset IS NULL`, 'imported'],
  ]
  const mayBeAbsent = RULES[owner.mode!].removesRows || checkpoint.ledger?.modeSince
  return mayBeAbsent ? [...cases, [`${stands} AND x._sync_removed AND a._sync_found IS NULL`, 'pruned']] : cases
}

/** An edit ends a row at a time and place of its own, so there only the values are compared, and whether it is live. */
export function unlessEdited(checkpoint: Checkpoint, name: string, differs: string): string {
  const { owner } = checkpoint
  if (!isOwnColumn(name) || name === OWN.rescued.name || RULES[owner.mode!].removesRows) return differs
  const isNewer = `NOT ${isBeforeEdit(checkpoint, 'e')}`
  const saysIfLive = name === OWN.deleted.name || name === OWN.validTo.name
  const otherwise = saysIfLive ? `${isNewer} AND ${isLive(owner, 'a')} <> ${isLive(owner, 'e')}` : 'FALSE'
  return `(CASE WHEN x._sync_edit IS NULL THEN ${differs} ELSE ${otherwise} END)`
}

/** Of a row with no `_offset`: the topic has not changed its key, or the row is a version that a change has ended. */
export function importedTest(owner: Owner): string {
  if (!owner.key?.length) return 'TRUE'
  return `(s._sync_offset IS NULL OR NOT ${isLive(owner, 'a')})`
}

/** The expected row comes of a record that was loaded before `alter` changed the mode. */
function isOfFormerMode({ ledger }: Checkpoint): string | undefined {
  const ends = Object.entries(ledger?.modeSince ?? {})
  return ends.length ? `coalesce(e._offset < ${offsetOfPartition('e', ends)}, FALSE)` : undefined
}

/** The former mode may not have kept old versions, deleted rows or events. */
export function modeChangeCases(checkpoint: Checkpoint): [test: string, finding: Finding][] {
  const [isEarlier, { owner }] = [isOfFormerMode(checkpoint), checkpoint]
  const isPast = owner.key?.length ? `NOT ${isLive(owner, 'e')}` : 'TRUE'
  return isEarlier ? [[`a._sync_found IS NULL AND ${isEarlier} AND ${isPast}`, 'earlier']] : []
}

/** Nor may it have kept where and when a row was deleted, or when a version began. */
export function unlessOfFormerMode(checkpoint: Checkpoint, name: string, differs: string): string {
  const isEarlier = isOfFormerMode(checkpoint)
  if (!isEarlier) return differs
  if (name === OWN.validFrom.name) return `(${differs} AND NOT ${isEarlier})`
  const isOfDelete = [OWN.partition, OWN.offset, OWN.sourceTime].some((column) => column.name === name)
  return isOfDelete ? `(${differs} AND NOT (${isEarlier} AND e._deleted IS TRUE))` : differs
}
