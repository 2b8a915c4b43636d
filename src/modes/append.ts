import { CONTROL } from '../core/batch.js'
import { OWN } from '../core/column-names.js'
import type { ModeRules } from './mode.js'

/** Every event is a row, a truncate too. */
export const append: ModeRules = {
  columns: [OWN.op],
  control: [],
  keepsVersions: true,
  removesRows: false,
  merge(sql) {
    const skipped = [...(sql.rows.skipped ?? [])].join(', ')
    return [sql.insert({ where: skipped && `${sql.value(CONTROL.keyId)} NOT IN (${skipped})` })]
  },
  truncate: () => [],
}
