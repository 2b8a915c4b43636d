import type { TableRows } from '../../core/batch.js'
import { OWN } from '../../core/column-names.js'
import { ColumnRules, type FieldRule } from '../../core/column-rules.js'
import { type Column, textFrom } from '../../core/column-types.js'
import { RESCUED_SEPARATOR, rescuedEntry, UNAVAILABLE_JSON } from '../../core/rescued.js'
import { type AppliedShaping, WITHHELD_JSON } from '../../core/shaping.js'
import { quoteName, quoteText } from '../../core/sql.js'
import type { TableSettings } from '../../core/table.js'
import { widenedValue } from '../../duckdb/conversion.js'
import { protect } from '../../shaping/protection.js'
import { nameList, type RowSet } from '../shared/scratch-sql.js'
import { entriesIn } from '../verify/spool.js'
import type { Differences } from './differences.js'

/** SQL for `_rescued` without the entries of some columns, and without the values of others. */
function rescuedWithout(removed: string[], hidden: string[]): string {
  const isOf = (name: string): string => `starts_with(entry, ${quoteText(rescuedEntry(name, ''))})`
  const cases = [
    ...removed.map((name) => `WHEN ${isOf(name)} THEN NULL`),
    `WHEN ends_with(entry, ${quoteText(`:${UNAVAILABLE_JSON}`)}) THEN entry`,
    ...hidden.map((name) => `WHEN ${isOf(name)} THEN ${quoteText(rescuedEntry(name, WITHHELD_JSON))}`),
  ]
  const entries = `list_transform(${entriesIn('_rescued[2:-2]')}, lambda entry: CASE ${cases.join(' ')} ELSE entry END)`
  return `'{' || nullif(array_to_string(${entries}, ${quoteText(RESCUED_SEPARATOR)}), '') || '}'`
}

/** The rows as today's settings would have loaded them, to be inserted as they are. Nothing is hashed twice. */
export function protectedRows(
  table: RowSet,
  differences: Differences,
  settings: TableSettings,
  before: AppliedShaping | undefined,
): Promise<TableRows> {
  const rules = new ColumnRules({ ...settings, hash: settings.hash.filter((name) => !before?.hash.includes(name)) })
  rules.isDocument = before?.isDocument ?? false
  const ruleOf = (name: string): FieldRule =>
    differences.protected.includes(name) ? rules.ruleFor(rules.sourcesOf(name)) : { fate: 'kept' }
  const kept = table.columns.filter(({ name }) => name !== OWN.loadedAt.name && !differences.removed.includes(name))
  const isHashed = ({ name }: Column): boolean => ruleOf(name).fate === 'hashed'
  function valueOf(column: Column): string {
    const { name, type } = column
    if (name === OWN.rescued.name) return rescuedWithout(differences.removed, differences.protected)
    return isHashed(column) && type.kind !== 'text'
      ? widenedValue(quoteName(name), type, textFrom(type))
      : quoteName(name)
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
