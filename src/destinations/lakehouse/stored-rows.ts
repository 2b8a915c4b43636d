import pLimit from 'p-limit'
import { isOwnColumn } from '../../core/column-names.js'
import { quoteName, type SqlSession } from '../../core/sql.js'
import type { AddFile } from '../../delta/actions.js'
import { binsOf } from '../../delta/bins.js'
import type { DeltaWriter } from '../../delta/delta-writer.js'
import { FILE, FILE_AND_ROW, placedRows, ROW } from '../../delta/placed-rows.js'
import { duckType, type DeltaField } from '../../delta/schema.js'
import type { KeyMatch, Reach } from '../../modes/merge-sql.js'
import { filesWithKeys, filesWithText } from './candidate-files.js'
import { fromField } from './delta-columns.js'

/** Row numbers come out of DuckDB as text, so a few files at a time. */
const MOST_ROWS_AT_ONCE = 2_000_000
/** The next files are downloaded while some are searched. */
const BINS_AT_ONCE = 2

const isNamedIn = (sql: string[], { name }: DeltaField): boolean => sql.some((each) => each.includes(quoteName(name)))

/** The stored columns by which a plan finds rows: its keys and conditions, and those of ours that it reads. */
export function lookupFields(fields: DeltaField[], { keys, conditions, columns }: Reach): DeltaField[] {
  const tests = [...keys, ...conditions].map(({ condition }) => condition)
  return fields.filter((field) => isNamedIn(tests, field) || (isOwnColumn(field.name) && columns.has(field.name)))
}

/** Copies rows of a table's files into temporary tables of one session, each with its PLACE. */
export class StoredRows {
  readonly #session: SqlSession
  readonly #writer: DeltaWriter
  /** A file's number is its index here. */
  readonly #files: AddFile[]

  constructor(session: SqlSession, writer: DeltaWriter, files: AddFile[]) {
    this.#session = session
    this.#writer = writer
    this.#files = files
  }

  /** Makes a table of the live rows that a plan can reach, with `fields` in the types of a warehouse. */
  async find(table: string, fields: DeltaField[], reach: Reach, staged: string): Promise<void> {
    const session = this.#session
    const candidates = new Set<AddFile>()
    const add = (files: AddFile[]): void => files.forEach((file) => candidates.add(file))
    for (const match of reach.keys) add(await filesWithKeys(session, this.#files, fields, staged, match))
    for (const { equal } of reach.conditions)
      add(equal ? filesWithText(this.#files, equal.name, equal.text) : this.#files)

    const typed = (rows: string): string =>
      `(SELECT ${[...fields.map(fromField), FILE_AND_ROW].join(', ')} FROM (${rows})) AS t`
    // A Bloom filter of the batch's keys halves the search. DuckDB makes one only for an inner join with filtered rows.
    const keys = ({ columns }: KeyMatch): string =>
      `(SELECT DISTINCT ON (${columns.map(({ value }) => value).join(', ')}) * FROM ${staged} AS s WHERE random() >= 0)`
    const reached = (rows: string): string =>
      [
        ...reach.keys.map((match) => `SELECT t.* FROM ${typed(rows)} JOIN ${keys(match)} AS s ON ${match.condition}`),
        ...reach.conditions.map(({ condition }) => `SELECT t.* FROM ${typed(rows)} WHERE ${condition}`),
      ].join(' UNION ')
    await session.run(`CREATE TEMP TABLE ${table} AS FROM ${typed(noRows(fields))}`)
    await this.#copy(table, [...candidates], fields, { narrow: reached })
    await this.#dropDeleted(table)
  }

  /** Makes a table of `fields`, as they are stored, of the rows whose places a relation has. */
  async fetch(table: string, fields: DeltaField[], places: string): Promise<void> {
    const only = await this.rowsAt(places)
    await this.#session.run(`CREATE TEMP TABLE ${table} AS ${noRows(fields)}`)
    await this.#copy(table, [...only.keys()], fields, { only })
  }

  /** The places that a relation has, by file and in rising order. */
  async rowsAt(places: string): Promise<Map<AddFile, Uint32Array>> {
    const counts = await this.#session.query(`SELECT ${FILE} AS file, count(*) AS n FROM ${places} GROUP BY ALL`)
    const rows = new Map<AddFile, Uint32Array>()
    while (counts.length) {
      const numbers: string[] = []
      for (let total = 0; counts.length && total < MOST_ROWS_AT_ONCE; counts.pop()) {
        numbers.push(counts.at(-1)!.file!)
        total += Number(counts.at(-1)!.n)
      }
      const lists = await this.#session.query(
        `SELECT ${FILE} AS file, list(${ROW}) AS list FROM ${places} WHERE ${FILE} IN (${numbers.join(', ')}) GROUP BY ALL`,
      )
      for (const { file, list } of lists)
        rows.set(this.#files[Number(file)]!, new Uint32Array(JSON.parse(list!) as number[]).sort())
    }
    return rows
  }

  async #copy(
    table: string,
    files: AddFile[],
    fields: DeltaField[],
    { only, narrow }: { only?: Map<AddFile, Uint32Array>; narrow?: (rows: string) => string },
  ): Promise<void> {
    const names = fields.map(({ name }) => name)
    const [fetching, searching] = [pLimit(BINS_AT_ONCE), pLimit(1)]
    const copy = async (bin: AddFile[]): Promise<void> => {
      // DuckDB judges a scan by its first file, and would hold the table's keys in memory if it took them for few.
      bin.sort((a, b) => b.size - a.size)
      await this.#writer.withFiles(bin, names, async (locals) => {
        const placed = bin.map((file, index) => ({
          localFile: locals[index]!,
          number: this.#files.indexOf(file),
          only: only?.get(file),
        }))
        await searching(async () =>
          this.#session.run(`INSERT INTO ${table} ${await placedRows(this.#session, placed, fields, narrow)}`),
        )
      })
    }
    // After a failure no more start, and those under way end before the session does.
    const failures: unknown[] = []
    await fetching.map(binsOf(files), (bin) => failures.length || copy(bin).catch((error) => failures.push(error)))
    if (failures.length) throw failures[0]
  }

  /** Deletion vectors are applied to what was found, which is far less than what was searched. */
  async #dropDeleted(table: string): Promise<void> {
    if (!this.#files.some(({ deletionVector }) => deletionVector)) return
    const lists: string[] = []
    for (const [file, rows] of await this.rowsAt(table)) {
      const dead = inBoth(rows, await this.#writer.vectors.rowsOf(file.deletionVector))
      if (dead.length)
        lists.push(`SELECT ${this.#files.indexOf(file)}, unnest(from_json('[${dead.join()}]', '["BIGINT"]'))`)
    }
    if (lists.length)
      await this.#session.run(`DELETE FROM ${table} USING (${lists.join(' UNION ALL ')}) AS dead(file, number)
        WHERE ${FILE} = dead.file AND ${ROW} = dead.number`)
  }
}

/** Both lists rise. */
function inBoth(rows: Uint32Array, others: Uint32Array): Uint32Array {
  let at = 0
  return rows.filter((row) => {
    while (at < others.length && others[at]! < row) at++
    return others[at] === row
  })
}

function noRows(fields: DeltaField[]): string {
  const values = fields.map(({ name, type }) => `NULL::${duckType(type)} AS ${quoteName(name)}`)
  return `SELECT ${[...values, `0 AS ${FILE}`, `0::BIGINT AS ${ROW}`].join(', ')} WHERE FALSE`
}
