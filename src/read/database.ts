import duckdb from '@duckdb/node-bindings'
import { OFFLINE } from '../duckdb/engine.js'

/** A DuckDB instance for one query. It opens on another thread, so a command may start on it while it loads the rest. */
export function openDatabase(): Promise<duckdb.Database> {
  const settings = { ...OFFLINE, autoload_known_extensions: 'false', enable_external_file_cache: 'false', threads: '1' }
  const config = duckdb.create_config()
  for (const [name, value] of Object.entries(settings)) duckdb.set_config(config, name, value)
  return duckdb.open(':memory:', config)
}
