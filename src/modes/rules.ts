import { CONTROL, formerKeyColumn, type TableRows } from '../core/batch.js'
import { type Column, columnsNamed } from '../core/column-types.js'
import { quoteName } from '../core/sql.js'
import type { Mode } from '../core/table.js'
import { append } from './append.js'
import { history } from './history.js'
import type { ModeRules } from './mode.js'
import { softDelete } from './soft-delete.js'
import { upsert } from './upsert.js'

export const RULES: Record<Mode, ModeRules> = { upsert, 'soft-delete': softDelete, history, append }

/** What is staged after a batch's own columns. */
export function controlColumns({ mode = 'append', columns, kept, formerKey = [], skipped }: TableRows): Column[] {
  return [
    ...RULES[mode].control,
    ...(kept?.length ? [CONTROL.kept] : []),
    ...columnsNamed(columns, formerKey).map(formerKeyColumn),
    ...(skipped ? [CONTROL.keyId] : []),
  ]
}

/** DuckDB's SQL that is true of the row that stands for its key now. */
export const isLiveIn = (mode: Mode, alias = ''): string =>
  RULES[mode].isLive?.(({ name }) => alias + quoteName(name), 'FALSE') ?? 'TRUE'
