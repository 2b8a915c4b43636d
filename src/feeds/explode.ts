import { createReadStream, createWriteStream } from 'node:fs'
import { createInterface } from 'node:readline'
import { pipeline } from 'node:stream/promises'
import { BadRecord } from '../changes/bad-record.js'
import type { TableLayout } from '../changes/columns/table-layout.js'
import { JsonScanner } from '../changes/json/json-scanner.js'
import { toJson, type Value } from '../changes/values/value.js'
import type { TableRows } from '../core/batch.js'
import { foldName, OWN } from '../core/column-names.js'
import { type Column, TEXT } from '../core/column-types.js'
import { quoteName, quoteText } from '../core/sql.js'
import { withSession } from '../duckdb/engine.js'
import { jsonLinesFile } from '../duckdb/json-lines.js'
import { parquetFile } from '../duckdb/parquet.js'
import { duckTypeName } from '../duckdb/types.js'
import type { Relation, RelationColumn } from '../pipeline/relation.js'

const ENTRY_COLUMNS: RelationColumn[] = ['entry_key', 'entry_value'].map((name) => ({
  name,
  type: TEXT,
  value: name,
  isChecked: true,
}))

/** A cell that is no map or list is one entry with no key, so that nothing is lost. */
function entriesOf(cell: string, scanner: JsonScanner): [string | null, Value][] {
  const bytes = Buffer.from(cell)
  try {
    const value = scanner.open(bytes, 0, bytes.length).value(0)
    scanner.finish()
    if (value instanceof Map) return [...value]
    if (Array.isArray(value)) return value.map((item, index) => [String(index), item])
    if (value === null) return []
  } catch (error) {
    if (!(error instanceof BadRecord)) throw error
  }
  return [[null, cell]]
}

/** Half of a character is no text to DuckDB. The parent's cell keeps its escape. */
const whole = (text: string | null): string | null => text && Buffer.from(text).toString()

/** DuckDB's own JSON functions would round the entries' numbers. Returns the longest line's length. */
async function writeEntries(cellsFile: string, entriesFile: string): Promise<number> {
  const scanner = new JsonScanner()
  let longest = 0
  await pipeline(async function* () {
    for await (const line of createInterface({ input: createReadStream(cellsFile) })) {
      const { parent, cell } = JSON.parse(line) as { parent: string; cell: string }
      const lines = entriesOf(cell, scanner).map(([key, value]) => {
        const text = value === null || typeof value === 'string' ? value : toJson(value)
        const entry = JSON.stringify({ parent, entry_key: whole(key), entry_value: whole(text) })
        longest = Math.max(longest, Buffer.byteLength(entry))
        return `${entry}\n`
      })
      yield lines.join('')
    }
  }, createWriteStream(entriesFile))
  return longest
}

interface Parent {
  /** Source names, like `exploded`. */
  key: string[]
  exploded: string | undefined
  layout: TableLayout
  isOwn: Relation['isOwn']
}

/**
 * A row for each entry of the parent's `exploded` column, beside its key. In `upsert`, a parent with no entries gives
 * a row that removes those that it had.
 */
export async function explode(
  { columns, mode, rows }: TableRows,
  { key, exploded, layout, isOwn }: Parent,
  scratchFile: () => string,
): Promise<Relation> {
  const columnOf = (source: string): Column | undefined =>
    columns.find(({ name }) => foldName(name) === foldName(layout.nameFor(source)))
  const keyColumns = key.map((name, index) => ({ name, type: columnOf(name)!.type, value: `key${index}` }))
  const values = (cellOf: (source: string) => string): string =>
    [
      ...keyColumns.map(({ name, type, value }) => `${cellOf(name)}::${duckTypeName(type)} AS ${value}`),
      `${exploded !== undefined && columnOf(exploded) ? cellOf(exploded) : 'NULL'}::VARCHAR AS cell`,
    ].join(', ')
  const [rowsFile, cellsFile, entriesFile] = [scratchFile(), scratchFile(), scratchFile()]
  await withSession(async (session) => {
    const parents = rows
      ? `SELECT ${values((source) => `p.${quoteName(columnOf(source)!.name)}`)}, p.${OWN.period.name} AS period FROM (${await rows(session)}) AS p`
      : `SELECT ${values(() => 'NULL')}, '' AS period WHERE FALSE`
    await session.run(
      `COPY (SELECT *, row_number() OVER () AS ordinal FROM (${parents})) TO ${quoteText(rowsFile)} (FORMAT parquet)`,
    )
    const cells = `SELECT ordinal::VARCHAR AS parent, cell FROM ${parquetFile(rowsFile)} WHERE cell IS NOT NULL`
    await session.run(`COPY (${cells}) TO ${quoteText(cellsFile)} (FORMAT json)`)
  })
  const types = "parent: 'BIGINT', entry_key: 'VARCHAR', entry_value: 'VARCHAR'"
  const entries = jsonLinesFile(entriesFile, types, await writeEntries(cellsFile, entriesFile))
  return {
    from: `(FROM ${parquetFile(rowsFile)} ${mode === 'upsert' ? 'LEFT' : ''} JOIN ${entries} ON parent = ordinal)`,
    columns: [...keyColumns.map((column) => ({ ...column, isChecked: true })), ...ENTRY_COLUMNS],
    order: 'ordinal',
    period: 'period',
    removed: 'parent IS NULL',
    isOwn,
  }
}
