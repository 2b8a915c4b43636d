import { availableParallelism } from 'node:os'
// The bindings under @duckdb/node-api load several times faster than it does, and a load needs no more.
import duckdb from '@duckdb/node-bindings'
import type { SqlSession, TextRow } from '../core/sql.js'
import { makeTemporaryFolder } from '../core/temporary-folder.js'

/** Opens a DuckDB instance that has only bundled extensions, and downloads nothing. */
export function openInstance(settings: Record<string, string>): Promise<duckdb.Database> {
  const offline = { autoinstall_known_extensions: 'false', allow_community_extensions: 'false' }
  const config = duckdb.create_config()
  for (const [name, value] of Object.entries({ ...offline, ...settings })) duckdb.set_config(config, name, value)
  return duckdb.open(':memory:', config)
}

/** A `duckdb_string_t` is a length and then up to this many bytes, or else the first four of them and a pointer. */
export const INLINE_BYTES = 12
export const STRING_BYTES = 16

const SETTINGS = {
  TimeZone: 'UTC',
  // Decoding needs a core, and a query's own thread spins while it waits for the others.
  threads: String(Math.max(1, availableParallelism() - 1)),
  // These cost more time than all the rest of a merge.
  disabled_compression_methods: 'dictionary,fsst,dict_fsst,alp,alprd,rle,zstd,roaring',
  // A staged file is read once.
  enable_external_file_cache: 'false',
  // Gives freed memory back to the system.
  allocator_background_threads: 'true',
}

// Two instances on one file in one process would each commit, and one's rows would vanish. So there is one.
let shared: Promise<duckdb.Database> | undefined

async function start(): Promise<duckdb.Database> {
  // Spilled rows may not be hashed yet. A folder that DuckDB made itself could be read by every user.
  const database = await openInstance({ temp_directory: makeTemporaryFolder() })
  const connection = await duckdb.connect(database)
  const statements = Object.entries(SETTINGS).map(([name, value]) => `SET GLOBAL ${name} = '${value}'`)
  await duckdb.query(connection, statements.join(';'))
  duckdb.disconnect_sync(connection)
  return database
}

function firstText(result: duckdb.Result): string {
  const chunk = duckdb.result_get_chunk(result, 0)
  const entry = Buffer.from(duckdb.vector_get_data(duckdb.data_chunk_get_vector(chunk, 0), STRING_BYTES))
  const length = entry.readUInt32LE(0)
  if (length <= INLINE_BYTES) return entry.toString('utf8', 4, 4 + length)
  return Buffer.from(duckdb.get_data_from_pointer(entry.buffer, entry.byteOffset + 8, length)).toString()
}

// A process cannot exit while one of its threads is in a query.
const busy = new Set<duckdb.Connection>()
process.once('exit', () => busy.forEach((connection) => duckdb.interrupt(connection)))

function execute(connection: duckdb.Connection, sql: string): Promise<duckdb.Result> {
  busy.add(connection)
  return duckdb.query(connection, sql).finally(() => busy.delete(connection))
}

export function sessionOn(connection: duckdb.Connection): SqlSession {
  return {
    connection,
    run: async (sql) => duckdb.rows_changed(await execute(connection, sql)),
    async query(sql) {
      const asJson = `SELECT coalesce(to_json(list(text_row))::VARCHAR, '[]') FROM (SELECT COLUMNS(*)::VARCHAR FROM (${sql})) AS text_row`
      return JSON.parse(firstText(await execute(connection, asJson))) as TextRow[]
    },
  }
}

/** Lends a connection to the process's one DuckDB. */
export async function withSession<T>(work: (session: SqlSession) => Promise<T>): Promise<T> {
  const connection = await duckdb.connect(await (shared ??= start()))
  try {
    return await work(sessionOn(connection))
  } finally {
    duckdb.disconnect_sync(connection)
  }
}
