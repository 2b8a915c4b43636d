import type { TableState } from '../../core/checkpoint.js'
import { foldName, isOwnColumn } from '../../core/column-names.js'
import { ColumnRules } from '../../core/column-rules.js'
import { type Column, describeType } from '../../core/column-types.js'
import { SyncError } from '../../core/errors.js'
import { quoteName, quoteText, type TextRow } from '../../core/sql.js'
import { qualifiedName, type TableSettings } from '../../core/table.js'
import { keyText } from '../../duckdb/key-text.js'
import { query } from '../../duckdb/memory.js'
import { duckTypeName } from '../../duckdb/types.js'
import { hashKeyOf } from '../../shaping/protection.js'

/** `--key COLUMN=VALUE`, as the user wrote it. */
export type KeyValues = [column: string, value: string][]

/** A key to erase, in its table's names and types. */
export interface ErasedKey {
  columns: Column[]
  /** A relation of one row. */
  relation: string
  /** SQL that is true of its rows, in any relation that has the columns. */
  matches: string
  /** The same, where its parts stand in these columns, in the order of `columns`. */
  matchesIn(parts: Column[]): string
  /** By column. */
  texts: TextRow
}

/** DuckDB's casts round, which would erase a neighbour. */
const EXACT_FORMS: Record<string, RegExp> = { smallint: /^-?\d+$/, int: /^-?\d+$/, bigint: /^-?\d+$/, date: /^[\d-]+$/ }

function literalOf({ type }: Column, text: string): string {
  if (type.kind === 'binary') return /^([\da-f]{2})*$/i.test(text) ? `unhex('${text}')` : 'NULL'
  const places = /\.(\d*?)0*$/.exec(text)?.[1]!.length ?? 0
  const isExact = (EXACT_FORMS[type.kind]?.test(text) ?? true) && (type.kind !== 'decimal' || places <= type.scale)
  return isExact ? `TRY_CAST(${quoteText(text)} AS ${duckTypeName(type)})` : 'NULL'
}

/** The table's column for a name that the user gave, which may be the source's. */
export function columnFor(given: string, { columns = [] }: TableState, settings: TableSettings): Column | undefined {
  const names = [given, new ColumnRules(settings).targetOf(given)]
  const find = (same: (name: string) => string): Column | undefined =>
    names.flatMap((name) =>
      columns.filter((column) => same(column.name) === same(name) && !isOwnColumn(column.name)),
    )[0]
  return find((name) => name) ?? find(foldName)
}

/** No message holds a value, since a log would keep it. */
export async function erasedKey(given: KeyValues, state: TableState, settings: TableSettings): Promise<ErasedKey> {
  const table = qualifiedName(settings.table)
  const refuse = (cause: string): never => {
    throw new SyncError('USAGE', `${cause} Nothing was erased.`)
  }
  const [rules, hashKey] = [new ColumnRules(settings), await hashKeyOf(settings)]
  const parts = given
    .map(([name, text]) => {
      const column = columnFor(name, state, settings) ?? refuse(`${table} has no column ${name}.`)
      const isHashed = rules.ruleFor(rules.sourcesOf(column.name)).action === 'hashed'
      return { column, literal: literalOf(column, isHashed ? hashKey!.hash(text) : text) }
    })
    .sort((a, b) => (a.column.name < b.column.name ? -1 : 1))
  const columns = parts.map(({ column }) => column)
  const [names, key] = [columns.map(({ name }) => name), state.checkpoint?.owner.key ?? []]
  if (new Set(names).size < names.length) refuse('Give each column once, and erase one key at a time.')
  if (key.length && String(names) !== String(key.toSorted()))
    refuse(`The key of ${table} is (${key.join(', ')}). Give ${key.map((name) => `--key ${name}=VALUE`).join(' ')}.`)

  const relation = `(SELECT ${parts.map(({ column, literal }) => `${literal} AS ${quoteName(column.name)}`).join(', ')})`
  const [row] = await query(`FROM ${relation}`)
  const unfit = columns.find(({ name }) => row![name] === null)
  if (unfit) refuse(`The value for ${unfit.name} is not of its type, ${describeType(unfit.type)}.`)
  const [found] = await query(`SELECT ${keyText(columns)} AS text FROM ${relation}`)
  const matchesIn = (others: Column[]): string => `${keyText(others)} = ${quoteText(found!.text!)}`
  return { columns, relation, matches: matchesIn(columns), matchesIn, texts: row! }
}
