import type { TableRows } from '../../core/batch.js'
import { OWN } from '../../core/column-names.js'
import { ColumnRules, type FieldRule } from '../../core/column-rules.js'
import { type Column, textFrom } from '../../core/column-types.js'
import { RESCUED_SEPARATOR, rescuedEntry, UNAVAILABLE_JSON } from '../../core/rescued.js'
import type { AppliedShaping } from '../../core/shaping.js'
import { nameList, quoteName, quoteText } from '../../core/sql.js'
import type { TableSettings } from '../../core/table.js'
import { widenedValue } from '../../duckdb/conversion.js'
import { protect } from '../../shaping/protection.js'
import type { RowSet } from '../shared/scratch-sql.js'
import { entriesIn } from '../verify/spool.js'
import type { SettingChanges } from './differences.js'

const isEntryOf = (name: string): string =>
  `starts_with(entry, ${quoteText(rescuedEntry(name, ''))}) AND NOT ends_with(entry, ${quoteText(`:${UNAVAILABLE_JSON}`)})`
const ENTRIES = entriesIn('_rescued[2:-2]')

/** SQL for `_rescued` without the values of these columns. */
function rescuedWithout(removed: string[], hidden: string[]): string {
  const tests = [
    ...removed.map((name) => `starts_with(entry, ${quoteText(rescuedEntry(name, ''))})`),
    ...hidden.map(isEntryOf),
  ]
  const entries = `list_filter(${ENTRIES}, lambda entry: NOT (${['FALSE', ...tests].join(' OR ')}))`
  return `'{' || nullif(array_to_string(${entries}, ${quoteText(RESCUED_SEPARATOR)}), '') || '}'`
}

/** SQL for the text of a column's value, or of the one in `_rescued` that did not fit its type. */
function textOf({ name, type }: Column): string {
  const json = `list_filter(${ENTRIES}, lambda entry: ${isEntryOf(name)})[1][${[...rescuedEntry(name, '')].length + 1}:]`
  const rescued = `CASE WHEN starts_with(${json}, '"') THEN (${json} ->> '$') ELSE ${json} END`
  return `coalesce(${type.kind === 'text' ? quoteName(name) : widenedValue(quoteName(name), type, textFrom(type))}, ${rescued})`
}

/** The rows as today's settings would have loaded them, to be inserted as they are. Nothing is hashed twice. */
export function protectedRows(
  table: RowSet,
  differences: SettingChanges,
  settings: TableSettings,
  before: AppliedShaping | undefined,
): Promise<TableRows> {
  const rules = new ColumnRules({ ...settings, hash: settings.hash.filter((name) => !before?.hash.includes(name)) })
  rules.isDocument = before?.isDocument ?? false
  const ruleOf = (name: string): FieldRule =>
    differences.protected.includes(name) ? rules.ruleFor(rules.sourcesOf(name)) : { action: 'kept' }
  const kept = table.columns.filter(({ name }) => name !== OWN.loadedAt.name && !differences.removed.includes(name))
  const isHashed = ({ name }: Column): boolean => ruleOf(name).action === 'hashed'
  function valueOf(column: Column): string {
    if (column.name === OWN.rescued.name) return rescuedWithout(differences.removed, differences.protected)
    return isHashed(column) ? textOf(column) : quoteName(column.name)
  }
  const query = `SELECT ${kept.map((column) => `${valueOf(column)} AS ${quoteName(column.name)}`).join(', ')} FROM ${table.relation}`
  const columns = kept.map((column): Column =>
    isHashed(column) ? { name: column.name, type: { kind: 'text' } } : column,
  )
  return protect({ mode: 'append', key: [], columns, rows: async () => query }, { ruleOf, rules }, settings)
}

/** An archived file without these columns. It is not hashed, since a second try could not tell that it had been. */
export async function withoutColumns(names: string[], file: TableRows): Promise<TableRows | undefined> {
  const columns = file.columns.filter(({ name }) => !names.includes(name))
  if (columns.length === file.columns.length) return undefined
  const values = columns.map(({ name }) =>
    name === OWN.rescued.name ? `${rescuedWithout(names, [])} AS _rescued` : nameList([name]),
  )
  return {
    ...file,
    columns,
    rows: async (session) => `SELECT ${values.join(', ')} FROM (${await file.rows!(session)})`,
  }
}
