import type { Column } from './column-types.js'
import { SHORT_HASH_LENGTH, shortHash } from './hash.js'
import { LIMITS } from './limits.js'

/** The columns that we add to tables. */
export const OWN = {
  loadedAt: { name: '_loaded_at', type: { kind: 'timestamp' } },
  rescued: { name: '_rescued', type: { kind: 'text' } },
  partition: { name: '_partition', type: { kind: 'int' } },
  offset: { name: '_offset', type: { kind: 'bigint' } },
  sourceTime: { name: '_source_ts', type: { kind: 'timestamp' } },
  sourceTable: { name: '_source_table', type: { kind: 'text' } },
  deleted: { name: '_deleted', type: { kind: 'boolean' } },
  validFrom: { name: '_valid_from', type: { kind: 'timestamp' } },
  validTo: { name: '_valid_to', type: { kind: 'timestamp' } },
  op: { name: '_op', type: { kind: 'text' } },
  period: { name: '_period', type: { kind: 'text' } },
} as const satisfies Record<string, Column>

/** Starts the names of columns that steer a merge and never reach the table. */
export const CONTROL_PREFIX = '_sync_'

const OWN_NAMES = new Set<string>(Object.values(OWN).map(({ name }) => name))
/** Control characters, half characters, and spaces at either end, which SQL Server would ignore. */
const NEVER_IN_NAMES = /[\p{Cc}\p{Cs}]|^ | $/gu

export const isOwnColumn = (name: string): boolean => OWN_NAMES.has(name)

/** Equal for names that some warehouse's collation would confuse. */
export const foldName = (name: string): string => name.toLowerCase()

/**
 * The table's name for a source column: its own, unless the destination cannot take it, or it is ours, or it differs
 * only in case from one that is `taken`. Then it is cleaned and gains a hash of the original. The result follows from
 * the table's columns alone, so every instance and every restart agrees with no stored mapping.
 */
export function columnNameFor(sourceName: string, taken: readonly string[], forbidden?: RegExp): string {
  let clean = sourceName.replace(NEVER_IN_NAMES, '_')
  if (forbidden) clean = clean.replace(forbidden, '_')
  const stem = clean.slice(0, LIMITS.nameLength - SHORT_HASH_LENGTH - 1).replace(NEVER_IN_NAMES, '_')
  const marked = `${stem}_${shortHash(sourceName)}`
  const folded = foldName(sourceName)
  const usable =
    clean === sourceName &&
    clean.length > 0 &&
    clean.length <= LIMITS.nameLength &&
    !isOwnColumn(folded) &&
    !folded.startsWith(CONTROL_PREFIX) &&
    !taken.some((name) => name === marked || (name !== sourceName && foldName(name) === folded))
  return usable ? sourceName : marked
}

/** Whether `columnNameFor` made this marked name from the source name in some other case. */
export function isMarkedVariant(column: string, sourceName: string): boolean {
  const original = sourceName.replace(/./gs, (letter, at: number) =>
    foldName(letter) === foldName(column[at] ?? '') ? column[at]! : letter,
  )
  return column.endsWith(`_${shortHash(original)}`)
}
