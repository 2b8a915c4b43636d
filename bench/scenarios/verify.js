// verify, reset and replay on two tables ten times apart in size, to show how their time and memory grow.
import assert from 'node:assert/strict'
import { rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { withSession } from '#src/duckdb/engine.js'
import { writeConnector } from '../../test/support/cli.js'
import { scratch } from '../../test/support/scratch.js'
import { timeCli } from '../support/measure.js'

/** Of every 20 changes, 12 insert a row, 7 update any earlier one and 1 deletes one. */
async function writeChangeLog(path, count) {
  const changes = `SELECT n, CASE WHEN n % 20 < 12 THEN 'c' WHEN n % 20 < 19 THEN 'u' ELSE 'd' END AS op,
    CASE WHEN op = 'c' THEN n // 20 * 12 + n % 20 ELSE (hash(n) % (n // 20 * 12 + 12))::BIGINT END AS id,
    (hash(n, 1) % 10000000)::INTEGER AS r FROM range(${count}) AS t(n)`
  const row = `{ id: id, buyer: r, state: ['open', 'packed', 'sent'][1 + r % 3], total: r / 100, channel: ['web', 'app'][1 + r % 2],
    items: r % 9, rebate: CASE WHEN r % 3 = 0 THEN r / 1024 END, wrapped: r % 10 = 0, contact: 'buyer' || r || '@example.org',
    referrer: CASE WHEN r % 2 = 0 THEN 'https://example.org/campaigns/spring?visitor=' || n END, due: 20000 + r % 300,
    changed: 1767225600000000 + n }`
  const events = `SELECT CASE WHEN op = 'd' THEN image END AS before, CASE WHEN op <> 'd' THEN image END AS after,
    { connector: 'postgresql', ts_ms: 1767225600000 + n } AS source, op FROM (SELECT *, ${row} AS image FROM (${changes}))`
  await withSession((session) => session.run(`COPY (${events}) TO '${path}' (FORMAT json)`))
}

async function measure(changes) {
  const folder = scratch()
  const path = join(folder, 't.jsonl')
  await writeChangeLog(path, changes)
  const columns = { total: 'decimal(18,2)', rebate: 'double', due: 'date', changed: 'timestamp-micros' }
  const file = writeConnector(folder, { source: { type: 'file', path }, tables: { t: { key: ['id'], columns } } })
  // The first record is a dead letter, and then mended, so that its replay must follow the whole log.
  writeFileSync(path, '[', { flag: 'r+' })
  await timeCli(['run', file, '--once'], { accepted: [3] })
  writeFileSync(path, '{', { flag: 'r+' })

  const replay = await timeCli(['dead-letters', 'replay', file])
  const verify = await timeCli(['verify', file, '--json'])
  const reset = await timeCli(['reset', file, 't'])
  const { rows, coverage } = JSON.parse(verify.stdout)
  assert.deepEqual([coverage.records, coverage.isWhole], [changes, true])
  rmSync(folder, { recursive: true })
  return Object.entries({ verify, replay, reset }).map(([command, { seconds, cpuSeconds, mib }]) => ({
    command,
    changes,
    rows: rows.equal,
    seconds,
    cpuSeconds,
    mib,
  }))
}

export default async function recovery({ scale }) {
  const [small, large] = [await measure(Math.round(1e6 * scale)), await measure(Math.round(1e7 * scale))]
  return small.flatMap((base, index) => {
    const grown = large[index]
    return [base, { ...grown, 'time grows': grown.seconds / base.seconds, 'memory grows': grown.mib / base.mib }]
  })
}
