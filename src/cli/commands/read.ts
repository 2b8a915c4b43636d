import { existsSync, realpathSync, statSync } from 'node:fs'
import { writeFile } from 'node:fs/promises'
import { basename, dirname, extname, resolve } from 'node:path'
import { type Command, Option } from 'commander'
import { SyncError } from '../../core/errors.js'
import { counted } from '../../core/wording.js'
import { FolderLake } from '../../lake/folder-lake.js'
import { openDatabase } from '../../read/database.js'
import { writeParquet } from '../../read/outputs/parquet.js'
import type { Path } from '../../read/query/cursor-path.js'
import type { Result } from '../../read/reader.js'
import { FILE } from '../arguments.js'
import { formatTable, print } from '../output.js'

type Format = 'table' | 'jsonl' | 'csv' | 'parquet'

interface Options {
  preview?: boolean
  output?: string
  format?: Format
}

const EXTENSIONS: Record<string, Format> = {
  '.csv': 'csv',
  '.parquet': 'parquet',
  '.jsonl': 'jsonl',
  '.ndjson': 'jsonl',
}
/** Columns are aligned within a page, so that a table streams too. */
const PAGE_ROWS = 1000

function formatOf({ format, output }: Options): Format {
  if (!output && format === 'parquet') throw new SyncError('USAGE', 'Parquet needs a file. Add --output FILE.')
  const implied = output ? EXTENSIONS[extname(output).toLowerCase()] : process.stdout.isTTY ? 'table' : 'jsonl'
  if (format ?? implied) return (format ?? implied)!
  throw new SyncError(
    'USAGE',
    `Cannot tell a format from ${output}. End it in .csv, .parquet or .jsonl, or add --format.`,
  )
}

/** The file is replaced whole, which must not happen to a link, a device or a pipe. */
function outputPath(output: string): string {
  if (!existsSync(output)) return resolve(output)
  if (statSync(output).isFile()) return realpathSync(output)
  throw new SyncError('USAGE', `${output} is not a regular file. Name one, or leave --output out and redirect stdout.`)
}

async function* tablePages(result: Result): AsyncGenerator<string> {
  const [{ columnsOf, streamText }, { textOf }] = await Promise.all([
    import('../../read/outputs/stream.js'),
    import('../../read/outputs/values.js'),
  ])
  const columns = await columnsOf(result)
  const header = columns.map(({ name }) => name)
  const cells = columns.map(({ value, type }) => textOf(value, type))
  const page: string[][] = []
  let count = 0
  for await (const chunk of streamText(result, columns, cells)) {
    for (const row of chunk[0]!.keys()) {
      if (page.length === PAGE_ROWS) yield `${formatTable(header, page.splice(0))}\n\n`
      page.push(chunk.map((values) => values[row] ?? 'NULL'))
      count++
    }
  }
  yield `${formatTable(header, page)}\n(${counted(count, 'row')})\n`
}

/** Text needs `@duckdb/node-api`, which Parquet is quicker without. */
async function* textIn(format: Format, result: Result): AsyncGenerator<string> {
  const { csvLines, jsonLines } = await import('../../read/outputs/lines.js')
  yield* (format === 'table' ? tablePages : format === 'csv' ? csvLines : jsonLines)(result)
}

function describePath(path: Path): string {
  if (path.by === 'difference')
    return `This query goes by difference, because it ${path.reason}. It runs whole, and delivers the rows that differ from its last delivery.`
  const notes = [
    path.sumsUp && 'It sums them up; in a sync it would run whole.',
    path.isLimited && 'Its LIMIT is taken as part of the preview; kept in, it would make the query run whole.',
  ]
  return [`This query goes by cursor, on ${path.column}, and reads only the new rows.`, ...notes.filter(Boolean)].join(
    ' ',
  )
}

async function readCommand(file: string, sql: string, options: Options): Promise<void> {
  const format = formatOf(options)
  const path = options.output && outputPath(options.output)
  async function deliver(result: Result): Promise<void> {
    if (options.preview && result.path) process.stderr.write(`${describePath(result.path)}\n`)
    if (!path) {
      for await (const text of textIn(format, result)) await print(text)
      return
    }
    await new FolderLake(dirname(path)).publish<unknown>(basename(path), (draft) =>
      format === 'parquet' ? writeParquet(result, draft) : writeFile(draft, textIn(format, result)),
    )
  }
  // DuckDB opens while the rest loads.
  const database = openDatabase()
  try {
    const [{ openConnector }, { withReader }] = await Promise.all([
      import('../session.js'),
      import('../../connector/reading.js'),
    ])
    await withReader(await openConnector(file), (reader) =>
      reader.read(
        sql,
        { preview: options.preview, writesBeside: path, goesToParquet: format === 'parquet', database },
        deliver,
      ),
    )
  } finally {
    // The process must not end while it opens.
    await database
  }
}

export function define(command: Command): void {
  const format = new Option('--format <format>', "by default the output file's, a table on a terminal, or JSON Lines")
  command
    .argument(...FILE)
    .argument('<sql>', "a query in DuckDB's dialect, with ext_onelake and is_new")
    .option('--preview', 'leave the is_new marks where they are, and say how the query finds its new rows')
    .option('-o, --output <file>', 'write a .csv, .parquet or .jsonl file')
    .addOption(format.choices(['table', 'jsonl', 'csv', 'parquet']))
    .action(readCommand)
}
