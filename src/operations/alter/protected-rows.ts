import type { TableRows } from '../../core/batch.js'
import { OWN } from '../../core/column-names.js'
import { ColumnRules, type FieldRule } from '../../core/column-rules.js'
import { type Column, textFrom } from '../../core/column-types.js'
import type { AppliedShaping } from '../../core/shaping.js'
import { quoteName } from '../../core/sql.js'
import type { TableSettings } from '../../core/table.js'
import { widenedValue } from '../../duckdb/conversion.js'
import { protect } from '../../shaping/protection.js'
import { rescuedText, rescuedWithout } from '../shared/rescued-sql.js'
import type { RowSet } from '../shared/scratch-sql.js'
import type { SettingChanges } from './differences.js'

/** SQL for the text of a column's value, or of the one in `_rescued` that did not fit its type. */
function textOf({ name, type }: Column): string {
  return `coalesce(${type.kind === 'text' ? quoteName(name) : widenedValue(quoteName(name), type, textFrom(type))}, ${rescuedText(name)})`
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
