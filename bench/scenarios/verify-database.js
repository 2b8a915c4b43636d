// verify --database on 10 million rows of 12 columns, in real servers on the same machine. One row in 10,000 differs.
import assert from 'node:assert/strict'
import { withSourceDatabase } from '../../test/support/database-site.js'
import { startMysql, startPostgres } from '../../test/support/databases.js'
import { change } from '../../test/support/debezium.js'
import { timeCli } from '../support/measure.js'

const WRONG_EVERY = 10_000
const TYPES = {
  amount: 'decimal(18,2)',
  quantity: 'int',
  weight: 'double',
  ship_date: 'date',
  created_at: 'timestamp-micros',
  updated_at: 'timestamp-micros',
}
const COLUMNS = `id bigint PRIMARY KEY, customer_id bigint, status varchar(20), amount decimal(18,2), quantity int, weight float8,
  is_gift boolean, email varchar(100), note varchar(100), ship_date date, created_at TIME_TYPE, updated_at TIME_TYPE`

/** The same values in every dialect. `after` adds a number of units to a date or time. */
const values = (
  after,
  quantity = 'i % 17',
) => `i, i * 7919 % 1000000, CASE i % 3 WHEN 0 THEN 'new' WHEN 1 THEN 'paid' ELSE 'shipped' END,
  i * 104729 % 10000000 * 0.01, ${quantity}, i * 31 % 1000000 * 0.125, i % 9 = 0, concat('user', i * 613 % 1000000, '@example.com'),
  CASE WHEN i % 5 > 0 THEN concat('order note ', i * 2654435761) END, ${after("DATE '2025-01-01'", 'i % 365', 'DAY')},
  ${after("TIMESTAMP '2025-01-01 00:00:00'", 'i', 'SECOND')}, ${after("TIMESTAMP '2025-01-01 00:00:00.123456'", 'i', 'SECOND')}`
const times = (start, count, unit) => `${start} + (${count}) * INTERVAL '1 ${unit}'`

const SERVERS = {
  postgres: {
    start: startPostgres,
    fill: (rows) => `CREATE UNLOGGED TABLE t (${COLUMNS.replaceAll('TIME_TYPE', 'timestamp')});
      INSERT INTO t SELECT ${values(times)} FROM generate_series(1, ${rows}::bigint) AS i`,
  },
  mysql: {
    start: startMysql,
    fill: (
      rows,
    ) => `CREATE TABLE t (${COLUMNS.replaceAll('TIME_TYPE', 'datetime(6)')}); SET sql_log_bin = 0, cte_max_recursion_depth = ${rows};
      ALTER INSTANCE DISABLE INNODB REDO_LOG; INSERT INTO t WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ${rows})
      SELECT ${values((start, count, unit) => `${start} + INTERVAL (${count}) ${unit}`)} FROM n`,
  },
}

export default async function verifyDatabase({ scale }) {
  const rows = Math.round(10_000_000 * scale)
  const it = withSourceDatabase('', { columns: TYPES })
  const first = {
    id: 1,
    customer_id: 1,
    status: '',
    amount: 1,
    quantity: 1,
    weight: 1,
    is_gift: true,
    email: '',
    note: '',
  }
  it.settings.database.url = 'postgres://'
  await it.load([change('c', { ...first, ship_date: 1, created_at: 1, updated_at: 1 })])
  const names = [...Object.keys(first), 'ship_date', 'created_at', 'updated_at']
  await it.sql(
    'DELETE FROM dbo.t',
    `INSERT INTO dbo.t (${names}) SELECT ${values(times, `i % 17 + (i % ${WRONG_EVERY} = 0)::INT`)} FROM range(1, ${rows + 1}) AS r(i)`,
  )
  const figures = []
  for (const name of process.env.DATABASES?.split(',') ?? Object.keys(SERVERS)) {
    const server = await SERVERS[name].start()
    const { url, sql } = await server.create('shop')
    await sql(SERVERS[name].fill(rows))
    it.settings.database.url = url
    const { seconds, cpuSeconds, mib, stdout } = await timeCli(['verify', it.file(), '--database', '--json'], {
      accepted: [1],
    })
    const wrong = Math.floor(rows / WRONG_EVERY)
    assert.deepEqual(
      [JSON.parse(stdout).rows?.different, JSON.parse(stdout).rows?.equal],
      [wrong, rows - wrong],
      stdout,
    )
    figures.push({
      database: name,
      rows,
      seconds,
      cpuSeconds,
      rowsPerSecond: rows / seconds,
      mib,
      target: '200,000 a second, 768 MiB',
    })
    await server.stop()
  }
  return figures
}
