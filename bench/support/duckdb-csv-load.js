// The feed benchmark's baseline: DuckDB with its own defaults copies a CSV file to Parquet and inserts that.
import duckdb from '@duckdb/node-bindings'

const [csv, parquet, file] = process.argv.slice(2)
const database = await duckdb.open(file)
const connection = await duckdb.connect(database)
await duckdb.query(
  connection,
  `COPY (FROM read_csv('${csv}')) TO '${parquet}'; CREATE TABLE usage AS FROM '${parquet}'`,
)
duckdb.disconnect_sync(connection)
duckdb.close_sync(database)
