import { openInstance } from '../duckdb/engine.js'

/** A DuckDB instance for one query. It opens on another thread, so a command may start on it while it loads the rest. */
export const openDatabase = (): ReturnType<typeof openInstance> =>
  openInstance({ autoload_known_extensions: 'false', enable_external_file_cache: 'false', threads: '1' })
