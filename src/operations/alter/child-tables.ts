import { foldName } from '../../core/column-names.js'
import { ColumnRules } from '../../core/column-rules.js'
import { SyncError } from '../../core/errors.js'
import { feedTable } from '../../feeds/feed-tables.js'
import type { Resources } from '../shared/topic-table.js'
import type { Alteration } from './rewrite.js'

/** A feed's child tables copy the parent's key and entries. Only loading them again protects those copies too. */
export function checkChildren({ connector }: Resources, { to, differences }: Alteration): void {
  const { settings } = to
  if (connector.source?.type !== 'feed' || settings.input.includes('/')) return
  const rules = new ColumnRules(settings)
  const isHidden = (source: string): boolean =>
    differences.protected.map(foldName).includes(foldName(rules.targetOf(source)))
  const child = feedTable(connector, settings.input).children.find(({ column }) =>
    [column, ...settings.key!].some(isHidden),
  )
  if (!child) return
  throw new SyncError(
    'FAILED',
    `${to.name} cannot be altered, since its child table for ${child.column} would keep the old values. Run onelake-sync reset FILE ${to.name} to load both again.`,
  )
}
