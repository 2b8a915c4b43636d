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
const ROUNDS = Number(process.env.ROUNDS ?? 3)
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
  const byDifference = (name) => `${IS_NEW.replace("'c'", `'${name}'`)} AND updated_at < now()`
  const everyRow = `${whole} WHERE ${byDifference('rows')}`
  const numbered = '*, row_number() OVER (PARTITION BY customer_id ORDER BY id) AS nth'
  const holding = Object.entries({
    sorted: `${whole} WHERE ${byDifference('sorted')} ORDER BY amount, id`,
    window: `${whole.replace('*', numbered)} WHERE ${byDifference('window')}`,
    distinct: `${whole.replace('*', 'DISTINCT *')} WHERE ${byDifference('distinct')}`,
  })
  const changing = (condition) => everyRow.replace('*', `* REPLACE (quantity + (${condition})::INTEGER AS quantity)`)
  const read = (sql) => timeCli(['read', connector, sql, '-o', output])
  const plain = (sql) => read(sql.replace(/is_new\(.*?\)/, 'true'))
  function withMarks(sql, from) {
    rmSync(marks, { recursive: true, force: true })
    if (from) cpSync(from, marks, { recursive: true })
    return read(sql)
  }
  const [byCursor, summed] = [`${whole} WHERE ${IS_NEW}`, `FROM (${totals})`]
  for (const sql of [byCursor, summed, everyRow, ...holding.map(([, each]) => each)]) await read(sql)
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
  const [BARE, FULL, TOTALS] = ['DuckDB on the bare files', 'full read', 'totals by customer']
  const again = (sql) => () => withMarks(sql, savedMarks)
  const cases = [
    { name: BARE, rows: all, run: () => timeNode([BARE_COPY, table.folder, output]) },
    { name: FULL, rows: all, run: () => read(whole), base: BARE },
    { name: 'first read by cursor', rows: all, run: () => withMarks(byCursor), base: BARE },
    { name: '1% new rows', rows: newRows, run: again(byCursor), base: FULL, most: 0.1 },
    { name: TOTALS, rows: await customers(0), run: () => plain(summed) },
    { name: 'totals by difference', rows: await customers(rows), run: again(summed), base: TOTALS },
    { name: 'every row by difference', rows: newRows, run: again(everyRow), base: FULL },
    { name: 'first read by difference', rows: all, run: () => withMarks(everyRow), base: FULL },
    {
      name: '5% of rows changed',
      rows: newRows + Math.ceil(rows / 20),
      run: again(changing('id % 20 = 0')),
      base: FULL,
    },
    { name: 'all rows changed', rows: all, run: again(changing('true')), base: FULL },
    ...holding.flatMap(([name, sql]) => [
      { name, rows: all, run: () => plain(sql) },
      { name: `${name}, by difference`, rows: newRows, run: again(sql), base: name },
      { name: `${name}, for the first time`, rows: all, run: () => withMarks(sql), base: name },
    ]),
  ].map((each) => ({ ...each, runs: [] }))
  // The cases take turns, so that a slow spell of the machine falls on all alike.
  for (let round = 0; round < ROUNDS; round++) {
    for (const { name, rows: expected, run, runs } of cases) {
      runs.push(await run())
      assert.deepEqual(await duckRows(`SELECT count(*) AS n FROM '${output}'`), [{ n: String(expected) }], name)
      rmSync(output)
    }
  }
  const middle = ({ runs }, figure) => median(runs.map((each) => each[figure]))
  return cases.map((each) => {
    const base = cases.find(({ name }) => name === each.base)
    return {
      case: each.name,
      rows: each.rows,
      seconds: middle(each, 'seconds'),
      cpuSeconds: middle(each, 'cpuSeconds'),
      mib: Math.max(...each.runs.map(({ mib }) => mib)),
      ...(base && {
        ratio: middle(each, 'seconds') / middle(base, 'seconds'),
        target: `${each.most ?? 1.5} of ${base.name}`,
      }),
    }
  })
}
