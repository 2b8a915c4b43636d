import { createReadStream, createWriteStream } from 'node:fs'
import { createInterface } from 'node:readline'
import { pipeline } from 'node:stream/promises'
import { BadRecord } from '../changes/bad-record.js'
import { JsonScanner } from '../changes/json/json-scanner.js'
import { toJson, type Value } from '../changes/values/value.js'
import { quoteText } from '../core/sql.js'
import { withSession } from '../duckdb/engine.js'
import { parquetFile } from '../duckdb/parquet.js'
import type { Relation, RelationColumn } from '../pipeline/relation-batch.js'
import { jsonLines } from './files/json-part.js'
import { TEXT } from './typing/column-type.js'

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

/**
 * A row for each entry of the `exploded` column, beside the parent's other columns, which are its key. With
 * `marksEmpty`, a parent with no entries gives a row that removes those that it had.
 */
export async function explode(
  parent: Relation,
  exploded: RelationColumn | undefined,
  marksEmpty: boolean,
  scratchFile: () => string,
): Promise<Relation> {
  const [rowsFile, cellsFile, entriesFile] = [scratchFile(), scratchFile(), scratchFile()]
  await withSession(async (session) => {
    await session.run(`COPY (FROM ${parent.from}) TO ${quoteText(rowsFile)} (FORMAT parquet)`)
    const cells = `SELECT ordinal::VARCHAR AS parent, ${exploded?.value ?? 'NULL'} AS cell FROM ${parquetFile(rowsFile)} WHERE cell IS NOT NULL`
    await session.run(`COPY (${cells}) TO ${quoteText(cellsFile)} (FORMAT json)`)
  })
  const columns = "parent: 'BIGINT', entry_key: 'VARCHAR', entry_value: 'VARCHAR'"
  const entries = jsonLines(entriesFile, columns, await writeEntries(cellsFile, entriesFile))
  return {
    ...parent,
    from: `(FROM ${parquetFile(rowsFile)} ${marksEmpty ? 'LEFT' : ''} JOIN ${entries} ON parent = ordinal)`,
    columns: [...parent.columns.filter((column) => column !== exploded), ...ENTRY_COLUMNS],
    removed: 'parent IS NULL',
    rowCount: undefined,
    // The parent has the dead letters.
    lettersFor: async () => [],
  }
}
