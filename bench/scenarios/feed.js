// A CSV feed into the embedded warehouse, against DuckDB's own copy to Parquet and insert. 2 GB at scale 1.
import assert from 'node:assert/strict'
import { mkdirSync, rmSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { withSession } from '#src/duckdb/engine.js'
import { writeConnector } from '../../test/support/cli.js'
import { sqlIn } from '../../test/support/in-process.js'
import { scratch } from '../../test/support/scratch.js'
import { timeCli, timeNode } from '../support/measure.js'

const BASELINE = fileURLToPath(new URL('../support/duckdb-csv-load.js', import.meta.url))
const ROWS = 14_000_000

/** Twelve columns of a usage export, about 145 bytes a row. */
const usageRows = (count) => `SELECT i AS id, lpad((hash(i) % 100000)::VARCHAR, 8, '0') AS account,
    ['Europe', 'Americas', 'Asia Pacific'][i % 3 + 1] AS region, 'sku-' || hash(i + 1) % 5000 AS sku,
    (hash(i + 2) % 500)::INTEGER AS quantity, ((hash(i + 3) % 1000000) / 100)::DECIMAL(9,2) AS amount,
    ((hash(i + 4) % 100000) / 1e6)::DECIMAL(9,6) AS rate, DATE '2026-01-01' + (i % 31)::INTEGER AS day,
    TIMESTAMP '2026-01-01' + to_seconds(i) AS used_at, i % 7 = 0 AS is_billed, md5(i::VARCHAR) AS request,
    CASE WHEN i % 10 > 0 THEN 'Compute, batch ' || i % 997 END AS note
  FROM range(${count}) AS t (i)`

export default async function feed({ scale }) {
  const folder = scratch()
  const rows = Math.ceil(ROWS * scale)
  const csv = join(folder, 'in/usage/2026-01/usage.csv')
  mkdirSync(join(csv, '..'), { recursive: true })
  await withSession((session) => session.run(`COPY (${usageRows(rows)}) TO '${csv}'`))
  const megabytes = statSync(csv).size / 1e6

  const baseline = await timeNode([BASELINE, csv, join(folder, 'baseline.parquet'), join(folder, 'baseline.duckdb')])
  const figures = (load, { seconds, cpuSeconds, mib }) => ({
    load,
    megabytes,
    seconds,
    cpuSeconds,
    mib,
    timesBaseline: seconds / baseline.seconds,
  })
  const results = [figures('DuckDB alone', baseline)]
  for (const type of ['warehouse', 'lakehouse']) {
    const file = writeConnector(folder, { source: { type: 'feed', path: 'in' }, destination: { type, path: 'data' } })
    const measured = await timeCli(['run', file, '--once'])
    assert.match(measured.stderr, new RegExp(`Loaded ${rows} records`))
    if (type === 'warehouse') assert.deepEqual(await sqlIn(folder, 'SELECT count(*) FROM dbo.usage'), [[String(rows)]])
    results.push(figures(`feed to ${type}`, measured))
    rmSync(join(folder, 'data'), { recursive: true })
  }
  rmSync(folder, { recursive: true })
  return results
}
