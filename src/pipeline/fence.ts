import { type Batch, type InputBatch, rowsOf } from '../core/batch.js'
import { type Ledger, type Owner, positionOf, spellingsOf, type TableState } from '../core/checkpoint.js'
import { foldName, isOwnColumn } from '../core/column-names.js'
import { canBecome, sameType } from '../core/column-types.js'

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

export const sameNames = (a: string[], b: string[]): boolean =>
  a.length === b.length && a.every((name) => b.includes(name))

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
  const lateLetters = batch.deadLetters.filter(({ isLate }) => isLate).length
  return {
    ...columnNotes,
    ...spellingsOf(batch.columns, checkpoint?.ledger),
    ...(lateLetters && { lateLetters: (checkpoint?.ledger?.lateLetters ?? 0) + lateLetters }),
    ...(largeIntegers.length && {
      largeIntegers: [...new Set([...(checkpoint?.ledger?.largeIntegers ?? []), ...largeIntegers])],
    }),
    ...(completeThroughMicros && { completeThroughMicros }),
    ...(snapshot && { snapshot }),
    ...((missedOffsets || isMadeUpFor) && { missedOffsets: isMadeUpFor ? undefined : missedOffsets }),
  }
}
