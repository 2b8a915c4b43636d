// Usage: bare-copy.js FOLDER OUTPUT. Copies a folder's Parquet files into one, with DuckDB's defaults and nothing else.
import duckdb from '@duckdb/node-bindings'

const [folder, output] = process.argv.slice(2)
const connection = await duckdb.connect(await duckdb.open(':memory:'))
await duckdb.query(connection, `COPY (FROM read_parquet('${folder}/*.parquet')) TO '${output}' (FORMAT parquet)`)
