import { advance, type Checkpoint } from './checkpoint.js'
import type { Column, ColumnType } from './column-types.js'

declare module './checkpoint.js' {
  interface Ledger {
    /** For each column that became text, the type whose spelling its values have. */
    spelledAs?: Record<string, ColumnType>
  }
}

/** The checkpoint after a commit that only gives columns these types. It tells other instances to look again. */
export function afterWidening(previous: Checkpoint, columns: Column[], nowMs: number): Checkpoint {
  const next = advance(previous, previous.owner, [], nowMs)
  const spellings = columns.flatMap(({ name, type }) =>
    type.kind === 'text' && type.spelledAs ? [[name, type.spelledAs] as const] : [],
  )
  const spelledAs = { ...previous.ledger?.spelledAs, ...Object.fromEntries(spellings) }
  return spellings.length ? { ...next, ledger: { ...next.ledger, spelledAs } } : next
}
