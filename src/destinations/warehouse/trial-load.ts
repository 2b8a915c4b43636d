import { join } from 'node:path'
import pLimit from 'p-limit'
import { type ChangeBatch, CONTROL, emptyTally } from '../../core/batch.js'
import { OWN } from '../../core/column-names.js'
import type { Column, ColumnType } from '../../core/column-types.js'
import type { Context } from '../../core/context.js'
import type { Destination } from '../../core/destination.js'
import { SyncError } from '../../core/errors.js'
import { quoteName } from '../../core/sql.js'
import { qualifiedName, type TableSettings } from '../../core/table.js'
import { withTemporaryFolder } from '../../core/temporary-folder.js'
import { withSession } from '../../duckdb/engine.js'
import { parquetFile } from '../../duckdb/parquet.js'
import { duckTypeName } from '../../duckdb/types.js'
import { TableLoader } from '../../pipeline/table-loader.js'

/** Values in DuckDB's SQL, by column. One that is left out is NULL. */
type Row = Record<string, string>

const PATIENCE_MS = 20_000

/** For each type, a value that any loss on the way would change. */
const SAMPLES: [ColumnType, string][] = [
  [{ kind: 'boolean' }, 'TRUE'],
  [{ kind: 'smallint' }, '-32768'],
  [{ kind: 'int' }, '2147483647'],
  [{ kind: 'bigint' }, '9007199254740993'],
  [{ kind: 'real' }, "'1.1'"],
  [{ kind: 'double' }, "'0.30000000000000004'"],
  [{ kind: 'decimal', precision: 9, scale: 2 }, '-0.01'],
  [{ kind: 'decimal', precision: 18, scale: 4 }, '12345678901234.5678'],
  [{ kind: 'decimal', precision: 38, scale: 10 }, '-1234567890123456789012345678.0123456789'],
  [{ kind: 'date' }, "'0001-01-01'"],
  [{ kind: 'time' }, "'23:59:59.999999'"],
  [{ kind: 'timestamp' }, "'1969-12-31 23:59:59.123456'"],
  [{ kind: 'text' }, "'Größe 東京 😀 '"],
  [{ kind: 'binary' }, "unhex('00ff2700')"],
]

const sampleName = (index: number): string => `${SAMPLES[index]![0].kind}_${index}`
const EVERY_TYPE: Row = Object.fromEntries(SAMPLES.map(([, value], index) => [sampleName(index), value]))

const columnsWith = (grows: 'int' | 'bigint'): Column[] => [
  { name: 'id', type: { kind: 'text' } },
  { name: 'grows', type: { kind: grows } },
  { name: 'long', type: { kind: 'text' } },
  ...SAMPLES.map(([type], index) => ({ name: sampleName(index), type })),
  OWN.deleted,
  OWN.partition,
  OWN.offset,
  OWN.sourceTime,
  OWN.rescued,
]

// The keys differ only in ways that SQL's = may ignore.
const live = { [OWN.deleted.name]: 'FALSE', [CONTROL.removed.name]: 'FALSE' }
const SAMPLE: Row = { ...live, ...EVERY_TYPE, id: "'a'", grows: '1' }
const [PADDED, CAPITAL]: [Row, Row] = [
  { ...live, id: "'a '", long: "'kept'" },
  { ...live, id: "'A'" },
]
const LONG: Row = { ...live, id: "'b'", grows: '9007199254740993', long: "repeat('é', 5000)" }

function select(columns: Column[], rows: Row[]): string {
  const values = (row: Row): string[] =>
    columns.map(({ name, type }) => `CAST(${row[name] ?? 'NULL'} AS ${duckTypeName(type)}) AS ${quoteName(name)}`)
  return rows.map((row) => `SELECT ${values(row).join(', ')}`).join(' UNION ALL ')
}

function batchOf(columns: Column[], rows: Row[], kept?: string[]): ChangeBatch {
  const query = select([...columns, CONTROL.removed, CONTROL.kept], rows)
  const consumed = { spans: [], deadLetters: [], tally: emptyTally() }
  return { ...consumed, kind: 'changes', mode: 'soft-delete', key: ['id'], columns, rows: async () => query, kept }
}

/** The columns in which a Parquet file does not hold these rows. */
function differences(file: string, columns: Column[], rows: Row[]): Promise<string[]> {
  const values = columns.map(({ name }) => `list(${quoteName(name)} ORDER BY id)::VARCHAR AS ${quoteName(name)}`)
  return withSession(async (session) => {
    const [found] = await session.query(`SELECT ${values.join(', ')} FROM ${parquetFile(file)}`)
    const [wanted] = await session.query(`SELECT ${values.join(', ')} FROM (${select(columns, rows)})`)
    return columns.map(({ name }) => name).filter((name) => found![name] !== wanted![name])
  })
}

/** Two real loads into a scratch table: every type, and then every kind of statement, widening included. */
export async function trialLoad(
  destination: Destination,
  connector: string,
  trial: TableSettings,
  context: Context,
): Promise<string> {
  const settings = { ...trial, mode: undefined, adopt: false }
  const deps = { connector, destination, slots: pLimit(1), context: { ...context, patienceMs: PATIENCE_MS } }
  const writer = new TableLoader(settings, deps)
  const columns = columnsWith('bigint')
  const changes = [
    { ...PADDED, long: 'NULL', grows: '2', [CONTROL.kept.name]: "'1'" },
    { ...CAPITAL, [CONTROL.removed.name]: 'TRUE', [CONTROL.kept.name]: "'0'" },
    { ...LONG, [CONTROL.kept.name]: "'0'" },
  ]
  await writer.open()
  await writer.load(batchOf(columnsWith('int'), [SAMPLE, PADDED, CAPITAL]))
  await writer.load(batchOf(columns, changes, ['long']))

  const expected = [SAMPLE, { ...PADDED, grows: '2' }, { ...CAPITAL, [OWN.deleted.name]: 'TRUE' }, LONG]
  const wrong = await withTemporaryFolder(async (folder) => {
    const file = join(folder, 'rows.parquet')
    await destination.table(settings).exportRows(columns, file)
    return differences(file, columns, expected)
  })
  if (!wrong.length) return 'loaded, merged, widened and read back every type exactly'
  throw new SyncError(
    'UNSUPPORTED',
    `${qualifiedName(settings.table)} gave back other values than were loaded, in ${wrong.join(', ')}. Do not load this warehouse, and report this output.`,
  )
}
