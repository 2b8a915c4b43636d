// Reading back a Delta table of 10 million rows: whole, against DuckDB on the bare files, and then 1% of new rows, by
// cursor and by difference.
import assert from 'node:assert/strict'
import { cpSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { writeConnector } from '../../test/support/cli.js'
import { DeltaFixture, duckRows, field } from '../../test/support/delta/table.js'
import { scratch } from '../../test/support/scratch.js'
import { median, timeCli, timeNode } from '../support/measure.js'

const BARE_COPY = fileURLToPath(new URL('../support/bare-copy.js', import.meta.url))
const FILES = 20
const ROUNDS = Number(process.env.ROUNDS ?? 5)
const START_MS = Date.UTC(2025, 0, 1)
/** Four changes a second, so that a month of them makes the table. */
const STEP_MS = 250

/** Twelve columns, as in the loading benchmarks. */
const COLUMNS = [
  ['id', 'long', 'i'],
  ['customer_id', 'long', '(hash(i) % 1000000)::BIGINT'],
  ['status', 'string', "['new', 'paid', 'shipped', 'returned'][i % 4 + 1]"],
  ['amount', 'decimal(18,2)', '((hash(i, 1) % 10000000) * 0.01)::DECIMAL(18,2)'],
  ['quantity', 'integer', '(i % 17)::INTEGER'],
  ['weight', 'double', '(hash(i, 2) % 1000000) / 7'],
  ['is_gift', 'boolean', 'i % 9 = 0'],
  ['email', 'string', "'user' || hash(i, 3) % 1000000 || '@example.com'"],
  ['note', 'string', "CASE WHEN i % 5 > 0 THEN 'order note ' || hex(hash(i, 4)) END"],
  ['ship_date', 'date', "DATE '2025-01-01' + (i % 365)::INTEGER"],
  [
    'created_at',
    'timestamp',
    `make_timestamptz((${START_MS} + i * ${STEP_MS} - (hash(i, 5) % 86400000)::BIGINT) * 1000)`,
  ],
  ['updated_at', 'timestamp', `make_timestamptz((${START_MS} + i * ${STEP_MS}) * 1000)`],
]

async function append(table, from, count) {
  const values = COLUMNS.map(([name, , sql]) => `${sql} AS ${name}`).join(', ')
  const latest = new Date(START_MS + (from + count - 1) * STEP_MS).toISOString()
  const minValues = { updated_at: new Date(START_MS + from * STEP_MS).toISOString() }
  const stats = { numRecords: count, minValues, maxValues: { updated_at: latest }, nullCount: { updated_at: 0 } }
  table.commit(await table.file(`SELECT ${values} FROM range(${from}, ${from + count}) t(i)`, { stats }))
}

export default async function read({ scale }) {
  const folder = scratch()
  const perFile = Math.round((10_000_000 * scale) / FILES)
  const [rows, newRows] = [perFile * FILES, Math.round((perFile * FILES) / 100)]
  const table = new DeltaFixture(join(folder, 'lake'), 'orders')
  table.create(COLUMNS.map(([name, type]) => field(name, type)))
  for (let file = 0; file < FILES; file++) await append(table, file * perFile, perFile)

  const connector = writeConnector(folder, { externalSources: { lake: { type: 'lakehouse', path: 'lake' } } })
  const [output, marks, savedMarks] = ['out.parquet', 'data', 'saved'].map((name) => join(folder, name))
  const whole = "SELECT * FROM ext_onelake('lake', 'orders')"
  const IS_NEW = "is_new('c', updated_at)"
  const totals = `SELECT customer_id, count(*) AS orders, sum(amount) AS total, max(updated_at) AS latest
    FROM (FROM (${whole}) WHERE ${IS_NEW.replace("'c'", "'totals'")}) GROUP BY customer_id`
  const everyRow = `${whole} WHERE ${IS_NEW.replace("'c'", "'rows'")} AND updated_at < now()`
  const read = (sql) => timeCli(['read', connector, sql, '-o', output])
  const plain = (sql) => read(sql.replace(/is_new\(.*?\)/, 'true'))
  function withMarks(sql, from) {
    rmSync(marks, { recursive: true, force: true })
    if (from) cpSync(from, marks, { recursive: true })
    return read(sql)
  }
  const [byCursor, byDifference] = [`${whole} WHERE ${IS_NEW}`, `FROM (${totals})`]
  for (const sql of [byCursor, byDifference, everyRow]) await read(sql)
  cpSync(marks, savedMarks, { recursive: true })
  rmSync(output)
  await append(table, rows, newRows)

  const all = rows + newRows
  const customers = async (from) =>
    Number(
      (
        await duckRows(`SELECT count(DISTINCT customer_id) AS n FROM '${table.folder}/*.parquet' WHERE id >= ${from}`)
      )[0].n,
    )
  const cases = [
    { name: 'DuckDB on the bare files', rows: all, run: () => timeNode([BARE_COPY, table.folder, output]) },
    { name: 'full read', rows: all, run: () => read(whole) },
    { name: 'first read by cursor', rows: all, run: () => withMarks(byCursor) },
    { name: '1% new rows', rows: newRows, run: () => withMarks(byCursor, savedMarks) },
    { name: 'totals by customer', rows: await customers(0), run: () => plain(byDifference) },
    { name: 'totals by difference', rows: await customers(rows), run: () => withMarks(byDifference, savedMarks) },
    { name: 'every row by difference', rows: newRows, run: () => withMarks(everyRow, savedMarks) },
    { name: 'first read by difference', rows: all, run: () => withMarks(everyRow) },
    { name: 'all rows changed', rows: all, run: () => withMarks(everyRow.replace('*', '*, 1 AS added'), savedMarks) },
  ].map((each) => ({ ...each, runs: [] }))
  // The cases take turns, so that a slow spell of the machine falls on all alike.
  for (let round = 0; round < ROUNDS; round++) {
    for (const { name, rows: expected, run, runs } of cases) {
      runs.push(await run())
      assert.deepEqual(await duckRows(`SELECT count(*) AS n FROM '${output}'`), [{ n: String(expected) }], name)
      rmSync(output)
    }
  }
  const [bare, full, first, next, summed, changed, compared, firstCompared, renewed] = cases.map(
    ({ name, rows: count, runs }) => {
      const [seconds, cpuSeconds] = ['seconds', 'cpuSeconds'].map((figure) => median(runs.map((each) => each[figure])))
      return { case: name, rows: count, seconds, cpuSeconds, mib: Math.max(...runs.map(({ mib }) => mib)) }
    },
  )
  const against = (row, base, most) => ({
    ...row,
    ratio: row.seconds / base.seconds,
    target: `${most} of ${base.case}`,
  })
  return [
    bare,
    against(full, bare, 1.5),
    against(first, bare, 1.5),
    against(next, full, 0.1),
    summed,
    against(changed, summed, 1.5),
    against(compared, full, 1.5),
    against(firstCompared, full, 1.5),
    against(renewed, full, 1.5),
  ]
}
