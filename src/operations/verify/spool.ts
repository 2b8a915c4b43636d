import { mkdir } from 'node:fs/promises'
import { join } from 'node:path'
import { type ChangeBatch, CONTROL, type Truncation } from '../../core/batch.js'
import { CONTROL_PREFIX, OWN } from '../../core/column-names.js'
import type { Column } from '../../core/column-types.js'
import { RESCUED_SEPARATOR } from '../../core/rescued.js'
import { quoteName, quoteText } from '../../core/sql.js'
import { duckTypeName } from '../../duckdb/types.js'
import { entriesIn } from '../shared/rescued-sql.js'
import {
  NO_ROWS,
  parquetFolder,
  type RowSet,
  shapedAs,
  unionOf,
  type ScratchFolder,
  saveQuery,
} from '../shared/scratch-sql.js'

/** Numbers the batches in the order that they were read. */
export const BATCH: Column = { name: `${CONTROL_PREFIX}batch`, type: { kind: 'int' } }
/** Numbers a batch's rows in the order of their changes. */
export const ROW: Column = { name: `${CONTROL_PREFIX}row`, type: { kind: 'bigint' } }
const DIGEST_LENGTH = 32

/** Joins the entries of `_rescued`, whose order in a table depends on where batches were cut. */
export const sortedEntries = (entries: string): string =>
  `nullif(array_to_string(list_sort(${entries}), ${quoteText(RESCUED_SEPARATOR)}), '')`

/** A value in a form that serves only to compare it: a long one becomes its digest, so that no row is large. */
export function comparable({ name, type }: Column, key: string[], expression = quoteName(name)): string {
  const value = `CAST(${expression} AS ${duckTypeName(type)})`
  if (name === OWN.rescued.name)
    return `CASE WHEN ${value} IS NOT NULL THEN ${sortedEntries(entriesIn(`${value}[2:-2]`))} END`
  if (key.includes(name) || (type.kind !== 'text' && type.kind !== 'binary')) return value
  const length = `${type.kind === 'text' ? 'strlen' : 'octet_length'}(${value})`
  return `CASE WHEN ${length} < ${DIGEST_LENGTH} THEN ${value} ELSE CAST(md5(${value}) AS ${duckTypeName(type)}) END`
}

/** Batches on disk, unmerged, with their values in `comparable` form. */
export class Spool {
  readonly truncations: (Truncation & { batch: number })[] = []
  /** The columns that the characters of `CONTROL.kept` stand for, in every batch. */
  readonly kept: string[] = []
  columns: Column[] = []
  rows = 0
  hasFormerKeys = false
  readonly #folder: ScratchFolder
  readonly #key: string[]
  /** One for each set of columns, so that DuckDB need not open all the files at once to learn theirs. */
  readonly #folders = new Map<string, { path: string; columns: Column[] }>()
  #batches = 0

  /** With `only`, it leaves out the other columns. */
  static async of(
    batches: AsyncIterable<ChangeBatch> | ChangeBatch[],
    folder: ScratchFolder,
    key: string[],
    only?: string[],
  ): Promise<Spool> {
    const spool = new Spool(folder, key)
    for await (const batch of batches)
      await spool.#add({ ...batch, columns: batch.columns.filter(({ name }) => only?.includes(name) ?? true) })
    return spool
  }

  private constructor(folder: ScratchFolder, key: string[]) {
    this.#folder = folder
    this.#key = key
  }

  /** The rows in these columns, and in those that steer a merge. */
  relation(columns: Column[]): string {
    const steering = [BATCH, ROW, CONTROL.removed, CONTROL.kept]
    const sets = [...this.#folders.values()].map((folder): RowSet => ({
      relation: parquetFolder(folder.path),
      columns: [...folder.columns, ...steering],
    }))
    const shaped = (sets.length ? sets : [NO_ROWS]).map((rows) => `FROM ${shapedAs(rows, [...columns, ...steering])}`)
    return `(${shaped.join(' UNION ALL ')})`
  }

  async #add({ rows, columns, truncation, mode, kept = [], formerKey }: ChangeBatch): Promise<void> {
    const batch = this.#batches++
    if (truncation) this.truncations.push({ ...truncation, batch })
    if (!rows) return
    this.hasFormerKeys ||= formerKey !== undefined
    this.columns = unionOf(this.columns, columns)
    this.kept.push(...kept.filter((name) => !this.kept.includes(name)))
    const flags = this.kept.map((name) => (kept.includes(name) ? `_sync_kept[${kept.indexOf(name) + 1}]` : "'0'"))
    // A cast from TIMESTAMPTZ would consult the calendar for every value.
    const valueOf = (column: Column): string =>
      column.type.kind === 'timestamp'
        ? `make_timestamp(epoch_us(${quoteName(column.name)}::TIMESTAMPTZ))`
        : comparable(column, this.#key)
    const values = [
      ...columns.map((column) => `${valueOf(column)} AS ${quoteName(column.name)}`),
      `${batch} AS _sync_batch`,
      `${mode === 'history' ? 'row_number() OVER ()' : '0::BIGINT'} AS _sync_row`,
      `${mode === 'append' ? 'FALSE' : '_sync_removed::BOOLEAN'} AS _sync_removed`,
      `concat(${["''", ...flags].join(', ')}) AS _sync_kept`,
    ]
    const file = join(await this.#folderFor(columns), String(batch))
    this.rows += await saveQuery(async (session) => `SELECT ${values.join(', ')} FROM (${await rows(session)})`, file)
  }

  async #folderFor(columns: Column[]): Promise<string> {
    const shape = JSON.stringify(columns)
    if (!this.#folders.has(shape)) {
      const path = this.#folder.newPath()
      await mkdir(path)
      this.#folders.set(shape, { path, columns })
    }
    return this.#folders.get(shape)!.path
  }
}
