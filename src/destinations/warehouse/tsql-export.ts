import { createWriteStream } from 'node:fs'
import { join } from 'node:path'
import { pipeline } from 'node:stream/promises'
import type { Column } from '../../core/column-types.js'
import { messageOf, SyncError } from '../../core/errors.js'
import { quoteName } from '../../core/sql.js'
import { withTemporaryFolder } from '../../core/temporary-folder.js'
import { jsonLinesFile } from '../../duckdb/json-lines.js'
import { sessionWithinMemory } from '../../duckdb/memory.js'
import { copyToParquet } from '../../duckdb/parquet.js'
import { duckTypeName } from '../../duckdb/types.js'
import { stagedName } from '../../modes/dialect.js'
import type { SqlEndpoint } from './sql-endpoint.js'
import { tsqlType } from './tsql-types.js'
import type { Dialect } from './warehouse.js'

const CHUNK_LENGTH = 2 ** 18

/** The driver would round decimals to doubles and times to milliseconds, and drop a text's leading U+FEFF. */
function exactly(value: string, { type, maxBytes }: Column): string {
  if (type.kind === 'text') return `CAST(${value} AS ${tsqlType({ type: { kind: 'binary' }, maxBytes })})`
  if (type.kind === 'other') return `CAST(CAST(${value} AS varchar(max)) AS varbinary(max))`
  return ['decimal', 'date', 'time', 'timestamp', 'uuid'].includes(type.kind) ? `CAST(${value} AS varchar(50))` : value
}

function asText(value: unknown, { type }: Column): string | null {
  if (value === null) return null
  if (Buffer.isBuffer(value)) return value.toString(type.kind === 'binary' ? 'base64' : 'utf8')
  return Object.is(value, -0) ? '-0' : String(value)
}

function fromText(text: string, { type }: Column): string {
  if (type.kind === 'binary') return `from_base64(${text})`
  return type.kind === 'other' ? text : `CAST(${text} AS ${duckTypeName(type)})`
}

/** Writes each row as a line of JSON that holds only text, and returns the length of the longest. */
function spool(endpoint: SqlEndpoint, select: () => string, columns: Column[], file: string): Promise<number> {
  const names = columns.map((_, index) => stagedName(index))
  let longest = 0
  async function* toLines(rows: AsyncIterable<Record<string, unknown>>): AsyncIterable<string> {
    let chunk = ''
    for await (const row of rows) {
      names.forEach((name, index) => (row[name] = asText(row[name], columns[index]!)))
      const line = JSON.stringify(row)
      longest = Math.max(longest, Buffer.byteLength(line))
      chunk += `${line}\n`
      if (chunk.length < CHUNK_LENGTH) continue
      yield chunk
      chunk = ''
    }
    yield chunk
  }
  return endpoint.use(async (pool) => {
    const request = pool.request()
    // One failure can be reported several times.
    const rows = request.toReadableStream().on('error', () => {})
    const output = createWriteStream(file)
    const finished = request.batch(select())
    try {
      await Promise.all([pipeline(rows, toLines, output), finished])
      return longest
    } catch (error) {
      request.cancel()
      request.resume()
      if ((error as NodeJS.ErrnoException).syscall)
        throw new SyncError('FAILED', `Cannot keep the rows on disk: ${messageOf(error)}.`, { cause: error })
      throw error
    }
  })
}

/** Streams one SELECT, and so one snapshot, through a file on disk into Parquet. `from` is asked once connected. */
export function exportToParquet(
  endpoint: SqlEndpoint,
  dialect: Dialect,
  columns: Column[],
  from: () => string,
  localFile: string,
): Promise<void> {
  const each = (spell: (column: Column, alias: string) => string): string =>
    columns.map((column, index) => spell(column, stagedName(index))).join(', ')
  const selected = each((column, alias) => `${exactly(dialect.name(column.name), column)} AS ${alias}`)
  return withTemporaryFolder(async (folder) => {
    const lines = join(folder, 'rows.jsonl')
    const longest = await spool(endpoint, () => `SELECT ${selected} FROM ${from()}`, columns, lines)
    const texts = each((_, alias) => `${alias}: 'VARCHAR'`)
    const typed = each((column, alias) => `${fromText(alias, column)} AS ${quoteName(column.name)}`)
    const rows = `SELECT ${typed} FROM ${jsonLinesFile(lines, texts, longest)}`
    await sessionWithinMemory((session) => copyToParquet(session, rows, localFile))
  })
}
