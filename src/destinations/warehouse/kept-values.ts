import { RESCUED_SEPARATOR, rescuedEntry, UNAVAILABLE_JSON } from '../../core/rescued.js'
import type { Dialect } from './warehouse.js'

/** Longer than any text. */
const THE_REST = 2_000_000_000

/** An object's entries, each after a separator; empty for NULL. */
function entriesOf(dialect: Dialect, json: string): string {
  const inside = `SUBSTRING(${json}, 2, ${dialect.length(json)} - 2)`
  return `CASE WHEN ${json} IS NULL THEN '' ELSE ${dialect.concat(dialect.text(RESCUED_SEPARATOR), inside)} END`
}

/** One column's entry in an object, after a separator; empty if it has none. */
function entryOf(dialect: Dialect, json: string, column: string): string {
  const separator = dialect.text(RESCUED_SEPARATOR)
  const entries = dialect.concat(entriesOf(dialect, json), separator)
  const start = dialect.position(dialect.text(RESCUED_SEPARATOR + rescuedEntry(column, '')), entries)
  const rest = `SUBSTRING(${entries}, ${start} + ${RESCUED_SEPARATOR.length}, ${THE_REST})`
  const entry = `SUBSTRING(${rest}, 1, ${dialect.position(separator, rest)} - 1)`
  return `CASE WHEN ${json} IS NULL THEN '' WHEN ${start} = 0 THEN '' ELSE ${dialect.concat(separator, entry)} END`
}

export interface KeptSql {
  columns: string[]
  /** True where the staged row takes this column from the table. */
  isKept(column: string): string
  /** True where the table has no row to take it from. */
  noEarlierRow: string
  stagedRescued: string
  earlierRescued: string
}

/**
 * The entries of `_rescued` for a row that keeps some columns: its own, then for each kept column the entry that the
 * earlier row had, or a new one if there is no earlier row. Text functions serve, since JSON ones cut long values.
 */
export function keptRescuedEntries(dialect: Dialect, kept: KeptSql): string {
  const inherited = kept.columns.map((column) => {
    const unavailable = dialect.text(RESCUED_SEPARATOR + rescuedEntry(column, UNAVAILABLE_JSON))
    const earlier = entryOf(dialect, kept.earlierRescued, column)
    return `CASE WHEN NOT (${kept.isKept(column)}) THEN '' WHEN ${kept.noEarlierRow} THEN ${unavailable} ELSE ${earlier} END`
  })
  return dialect.concat(entriesOf(dialect, kept.stagedRescued), ...inherited)
}

export function objectOfEntries(dialect: Dialect, entries: string): string {
  const inside = `SUBSTRING(${entries}, ${RESCUED_SEPARATOR.length + 1}, ${THE_REST})`
  return `CASE WHEN ${entries} = '' THEN NULL ELSE ${dialect.concat("'{'", inside, "'}'")} END`
}
