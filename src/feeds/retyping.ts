// A mistake in a period can give a column its type: one word makes numbers text. When that period is corrected, all
// periods are loaded again with the right values, and then the column is narrowed. Each step is a commit of its own.

import { NO_TABLE_ROWS } from '../core/batch.js'
import type { TableState } from '../core/checkpoint.js'
import { foldName, isOwnColumn } from '../core/column-names.js'
import { type Column, type ColumnType, namesOf, sameType } from '../core/column-types.js'
import { BadFile } from './files/feed-file.js'
import { type KeptFile, noRows, type TableRun, withKeptBatch } from './loading.js'
import type { Receipts } from './receipts.js'

const typeIn = (columns: Column[] | undefined, name: string): ColumnType | undefined =>
  columns?.find((column) => column.name === name)?.type

/** A decimal's precision only says how much room it was given. */
const sortOf = (type: ColumnType | undefined): string | undefined =>
  type?.kind === 'decimal' ? `decimal ${type.scale}` : type?.kind

/** Whether a load of these columns adds or widens any. */
export const changesTypes = (state: TableState, columns: Column[]): boolean =>
  columns.some(({ name, type }) => !isOwnColumn(name) && sortOf(typeIn(state.columns, name)) !== sortOf(type))

/** The `inferred` columns that the table has with another type. */
export const narrowable = (table: Column[] | undefined, inferred: Column[]): Column[] =>
  inferred.filter(({ name, type }) => type.kind !== 'text' && !sameType(typeIn(table, name) ?? type, type))

/** The table's columns to which these files, read afresh, give another type than it has, other than text. */
export async function mistypedColumns(run: TableRun, receipts: Receipts, files: KeptFile[]): Promise<string[]> {
  const { targets, parent } = run
  const { columns = [] } = parent.state
  // A child table has its parent's key, and keeps that key's type.
  const fixed = targets.length > 1 ? parent.settings.key!.map(foldName) : []
  const retyped = namesOf(columns).filter((name) => !fixed.includes(foldName(name)))
  const load = { files, period: undefined, conventions: new Map(receipts.conventions), retyped }
  const inferred = await withKeptBatch(run, targets[0]!, load, async (batch) => batch.inferred).catch(
    (error: unknown) => {
      if (error instanceof BadFile) return []
      throw error
    },
  )
  return narrowable(columns, inferred)
    .filter(({ name, type }) => sortOf(typeIn(columns, name)) !== sortOf(type))
    .map(({ name }) => name)
}

export async function narrowColumns({ parent, context }: TableRun, receipts: Receipts): Promise<void> {
  const moved = noRows(receipts.narrowed(context.clock.nowMs()))
  await parent.load({ ...moved, ...NO_TABLE_ROWS, kind: 'changes', columns: receipts.narrowing, narrows: true })
}
