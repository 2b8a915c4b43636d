// Gives each of a relation's columns its place in the table: its name, its type, and values that fit.
import { BadRecord } from '../changes/bad-record.js'
import { fitted } from '../changes/columns/fitting.js'
import { widenFor } from '../changes/columns/inference.js'
import { disagreement } from '../changes/columns/joined-field.js'
import { TableLayout } from '../changes/columns/table-layout.js'
import { Numeral } from '../changes/values/value.js'
import { type Column, isFloat, isNumber, sameType, widen } from '../core/column-types.js'
import { SyncError } from '../core/errors.js'
import { LIMITS } from '../core/limits.js'
import { WITHHELD_JSON } from '../core/shaping.js'
import type { TextRow } from '../core/sql.js'
import { query } from '../duckdb/memory.js'
import { duckTypeName } from '../duckdb/types.js'
import type { Relation, RelationColumn } from './relation.js'

function place(layout: TableLayout, { name, type }: RelationColumn): Column {
  const pinned = layout.pinned(name)
  if (pinned?.bytesScale !== undefined)
    throw new SyncError('USAGE', `Column ${name} is set to decimal-base64, which is for change events. Use decimal.`)
  const declared = pinned?.type ?? type
  try {
    const column = layout.columnFor(name, declared)!
    const wider = { ...column, type: layout.typeAfter(name, declared) }
    layout.widen(wider)
    return wider
  } catch (error) {
    if (!(error instanceof BadRecord)) throw error
    throw new SyncError('FAILED', `A table holds at most ${LIMITS.columns} columns. List some under exclude.`)
  }
}

/** A value of one row that meets the condition, if there is one. */
async function findRow({ from }: Relation, condition: string, value = '1'): Promise<TextRow | undefined> {
  return (await query(`SELECT ${value} AS value FROM ${from} AS source_row WHERE ${condition} LIMIT 1`))[0]
}

/** A null never changes a type, so a source column that has no value takes its column's. */
async function unlessEmpty(layout: TableLayout, relation: Relation, source: RelationColumn): Promise<RelationColumn> {
  const held = layout.get(layout.nameFor(source.name))?.type
  if (!held || held.kind === 'other' || source.isChecked || sameType(widen(held, source.type), held)) return source
  const hasValue = await findRow(relation, `${source.original ?? source.value} IS NOT NULL`)
  return hasValue ? source : { name: source.name, type: held, value: `NULL::${duckTypeName(held)}` }
}

/** Between floats and long exact numbers, only the values tell whether a column's type holds them. */
async function widenForValues(layout: TableLayout, relation: Relation, source: RelationColumn): Promise<void> {
  const { name, type, value } = source
  for (;;) {
    const column = place(layout, source)
    const isMixed = isNumber(type) && isNumber(column.type) && isFloat(type) !== isFloat(column.type)
    if (!isMixed || !layout.mayWiden || layout.pinned(name)) return
    const isMisfit = `isfinite(${value}::DOUBLE) AND ${fitted(value, type, column)} IS NULL`
    const misfit = await findRow(relation, isMisfit, value)
    const wider = misfit && widenFor(column.type, new Numeral(misfit.value!), false)
    if (!wider) return
    layout.widen({ ...column, type: wider })
  }
}

/** A column of the table, and the SQL that fills it. */
export interface Filled {
  source: string
  column: Column
  value: string
  /** JSON for `_rescued`, where the value is null only for not fitting. */
  original?: string
}

function fill(layout: TableLayout, source: RelationColumn): Filled {
  const column = place(layout, source)
  const { name, type, value } = source
  const isSafe =
    source.isChecked && sameType(type, column.type) && column.maxBytes === undefined && !('digits' in column.type)
  const held = isSafe ? value : fitted(value, type, column, layout.pinned(name))
  const original =
    source.original ??
    (held === value ? undefined : fitted(value, type, { name, type: { kind: 'text' }, maxBytes: 2 ** 32 }))
  const { action, inner } = layout.ruleOf(column.name)
  const json =
    action === 'kept' && !inner
      ? `to_json(${original})::VARCHAR`
      : `CASE WHEN ${original} IS NOT NULL THEN '${WITHHELD_JSON}' END`
  return { source: name, column, value: held, original: original && json }
}

/** Fills each column once, also where `rename` or `naming` leads several to it. In one row those must not disagree. */
export async function fillAll(layout: TableLayout, relation: Relation): Promise<Filled[]> {
  for (const name of relation.unread ?? []) layout.isExcluded(name)
  const wanted = relation.columns.filter(({ name }) => !layout.isExcluded(name))
  layout.separate(wanted.map(({ name }) => name))
  const sources = await Promise.all(wanted.map((source) => unlessEmpty(layout, relation, source)))
  for (const source of sources) await widenForValues(layout, relation, source)
  const all = sources.map((source) => fill(layout, source))
  const filled: Filled[] = []
  for (const name of new Set(all.map(({ column }) => column.name))) {
    const joined = all.filter(({ column }) => column.name === name)
    if (joined.length === 1) {
      filled.push(joined[0]!)
      continue
    }
    const values = joined.map(({ value }) => `(${value})`)
    const originals = joined.flatMap(({ original }) => original ?? [])
    const value = `coalesce(${values.join(', ')})`
    if (await findRow(relation, values.map((each) => `${each} <> ${value}`).join(' OR '))) {
      const sourceNames = joined.map(({ source }) => source)
      throw new SyncError('FAILED', `A row cannot be loaded: ${disagreement(sourceNames, name)}.`)
    }
    filled.push({ ...joined[0]!, value, original: originals.length ? `coalesce(${originals.join(', ')})` : undefined })
  }
  return filled
}
