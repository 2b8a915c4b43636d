// import of 10 million rows at scale 1, into a table whose topic has changed every hundredth key.
import assert from 'node:assert/strict'
import { rmSync } from 'node:fs'
import { join } from 'node:path'
import { withSession } from '#src/duckdb/engine.js'
import { writeConnector } from '../../test/support/cli.js'
import { scratch } from '../../test/support/scratch.js'
import { timeCli } from '../support/measure.js'

const ROWS = 10_000_000

const orders = (
  count,
  step,
) => `SELECT n AS id, (hash(n) % 10000000)::BIGINT AS buyer, ['open', 'packed', 'sent'][1 + buyer % 3] AS state,
    (buyer / 100)::DECIMAL(18,2) AS total, buyer % 9 AS items, buyer % 10 = 0 AS wrapped, 'buyer' || buyer || '@example.org' AS contact,
    CASE WHEN buyer % 2 = 0 THEN 'https://example.org/campaigns/spring?visitor=' || n END AS referrer,
    DATE '2026-01-01' + (buyer % 300)::INTEGER AS due, TIMESTAMP '2026-01-01' + to_seconds(n) AS changed
  FROM range(0, ${count}, ${step}) AS t(n)`

export default async function importing({ scale }) {
  const [folder, rows] = [scratch(), Math.ceil((ROWS * scale) / 100) * 100]
  const path = join(folder, 't.jsonl')
  const events = `SELECT NULL AS before, o AS after, { connector: 'postgresql', ts_ms: 1767225600000 + o.id } AS source, 'u' AS op
    FROM (${orders(rows, 100)}) AS o`
  await withSession((session) => session.run(`COPY (${events}) TO '${path}' (FORMAT json)`))
  const columns = { total: 'decimal(18,2)', due: 'date', changed: 'timestamp-micros' }
  const results = []
  for (const [format, type] of [
    ['parquet', 'warehouse'],
    ['csv', 'lakehouse'],
  ]) {
    const exported = join(folder, `export.${format}`)
    await withSession((session) => session.run(`COPY (${orders(rows, 1)}) TO '${exported}'`))
    const settings = { source: { type: 'file', path }, destination: { type, path: 'data' } }
    const file = writeConnector(folder, { ...settings, tables: { t: { key: ['id'], columns } } })
    await timeCli(['run', file, '--once'])
    const { seconds, cpuSeconds, mib, stdout } = await timeCli(['import', file, 't', exported])
    assert.match(stdout, new RegExp(`Imported ${(rows * 0.99).toLocaleString('en-US')} rows`))
    results.push({ import: `${format} to ${type}`, rows, seconds, cpuSeconds, mib, rowsPerSecond: rows / seconds })
    for (const each of [exported, join(folder, 'data')]) rmSync(each, { recursive: true })
  }
  rmSync(folder, { recursive: true })
  return results
}
