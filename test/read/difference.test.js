import assert from 'node:assert/strict'
import { join } from 'node:path'
import { test } from 'node:test'
import { withReader } from '#src/connector/reading.js'
import { writeParquet } from '#src/read/outputs/parquet.js'
import { duckRows } from '../support/delta/table.js'
import { servicesIn } from '../support/in-process.js'
import { eventTable, lakeSource, NOON } from '../support/reading.js'

const FROM = "FROM ext_onelake('lake', 'events') WHERE is_new('c', ms)"

async function sourceWith(...rows) {
  const source = lakeSource()
  const table = eventTable(source)
  await table.write(rows)
  return { source, table }
}

for (const name of ['position', 'file_row_number'])
  test(`values of every type, and a column named ${name}, come through as the plain query gives them, once`, async () => {
    const values = `sum(id) + 2 ** 70::HUGEINT AS double, sum(id) + (1::HUGEINT << 100) AS huge, INTERVAL 1500 MICROSECONDS AS span,
    TIMETZ '10:00:00+02' AS zoned, TIMESTAMP_NS '2026-01-01 00:00:00.000000001' AS nanos, 'a'::ENUM('a', 'b') AS choice,
    [note, NULL] AS list, MAP {1: note} AS map, {'n': sum(id)} AS struct, union_value(n := 1) AS either, '\\xFF'::BLOB AS bytes,
    '101'::BIT AS bits, '{"a": 1}'::JSON AS json, NULL AS nothing, 7 AS ${name}, 8 AS fingerprint`
    const { source, table } = await sourceWith([1, NOON, 'x'])
    const sql = `FROM (SELECT ${values} ${FROM} GROUP BY note ORDER BY note) LIMIT 9`
    const file = join(source.folder, 'first.parquet')
    const written = await withReader(servicesIn(source.folder, source.settings), (reader) =>
      reader.read(sql, { goesToParquet: true, writesBeside: file }, (result) => writeParquet(result, file)),
    )
    assert.deepEqual([written, await duckRows(`SELECT huge FROM '${file}'`)], [1, [{ huge: String(2n ** 100n + 1n) }]])
    await table.write([[2, NOON, 'y']])
    const plain = await source.rows(sql.replace(/is_new\(.*?\)/, 'true'))
    assert.deepEqual(await source.rows(sql), [plain[1]])
  })

test('texts that differ only in every eighth byte are told apart, and arrive in order', async () => {
  const { source, table } = await sourceWith([1, NOON, '!'])
  const sql = `SELECT 'aaaaaaa' || note || 'bbbbbbb' || chr(33 + i::INT % 90) || 'ccccccc' || chr(33 + i::INT // 90) AS text
    FROM range(8100) AS r (i), (${FROM} ORDER BY id DESC LIMIT 1) ORDER BY text DESC`
  await source.rows(sql)
  await table.write([[2, NOON, '#']])
  const texts = (await source.rows(sql)).map(({ text }) => text)
  assert.equal(texts.length, 8100)
  assert.deepEqual(texts, texts.toSorted().reverse())
})

test('a large result gives just its new rows and copies, also if no two runs of its query agree', async () => {
  const { source, table } = await sourceWith([1, NOON, 'x'])
  const rows = (value, name) =>
    `SELECT ${value} AS id FROM range(300000) AS r (i), (${FROM.replace("'c'", `'${name}'`)}) WHERE id = 1 OR i IN (7, 8)`
  const [steady, chancy] = [rows('if(id = 2 AND i = 8, -1, i::INT)', 'c'), rows('if(i < 50, -1 - random(), i)', 'd')]
  await withReader(servicesIn(source.folder, source.settings), async (reader) => {
    for (const sql of [steady, chancy]) await reader.read(sql, {}, async () => {})
  })
  const held = (sql) =>
    withReader(servicesIn(source.folder, source.settings), (reader) =>
      reader.read(
        sql,
        { preview: true },
        async ({ sandbox }) => (await sandbox.query('SELECT count(*) AS n FROM result'))[0].n,
      ),
    )
  assert.deepEqual([await held(steady), await held(chancy)], ['0', '300000'])
  assert.equal((await source.rows(chancy)).length, 50)
  await table.write([[2, NOON, 'y']])
  assert.deepEqual([await source.ids(steady), await source.ids(steady)], [[-1, 7], []])
})

test('a large result that changes whole, or all but a few rows, goes to Parquet without those', async () => {
  const { source } = await sourceWith([1, NOON, 'x'])
  let files = 0
  async function delivered(value, order = '') {
    const file = join(source.folder, `${files++}.parquet`)
    const sql = `SELECT ${value} AS n FROM range(260000) AS r (i), (${FROM}) ${order}`
    await withReader(servicesIn(source.folder, source.settings), (reader) =>
      reader.read(sql, { goesToParquet: true, writesBeside: file }, (result) => writeParquet(result, file)),
    )
    return Object.values((await duckRows(`SELECT count(*) AS copies, min(n) AS least FROM '${file}'`))[0])
  }
  await delivered('i')
  assert.deepEqual(await delivered('i + 1000000'), ['260000', '1000000'])
  assert.deepEqual(await delivered('i + 1000000'), ['0', null])
  assert.deepEqual(await delivered('i + 1259990'), ['259990', '1260000'])
  // Every bucket differs, though one copy was delivered.
  assert.deepEqual(await delivered('1259990 + 0 * i'), ['259999', '1259990'])
  assert.deepEqual(await delivered('i', 'ORDER BY n'), ['260000', '0'])
})

test('rows too wide for an ordinary row group reach Parquet in order, plainly and by difference', async () => {
  const { source } = await sourceWith([1, NOON, 'x'])
  const settings = { ...source.settings, read: { memory: '128MiB' } }
  const rows = 'SELECT i, repeat(md5(i::VARCHAR), 250) AS text FROM range(20000) AS r (i)'
  for (const [index, sql] of [rows, `${rows} WHERE i >= (SELECT min(id) - 1 ${FROM})`].entries()) {
    const file = join(source.folder, `${index}.parquet`)
    await withReader(servicesIn(source.folder, settings), (reader) =>
      reader.read(sql, { writesBeside: file }, (result) => writeParquet(result, file)),
    )
    const found = `SELECT count(*) AS n, bool_and(i = file_row_number) AS ok FROM '${file}'`
    assert.deepEqual(await duckRows(found), [{ n: '20000', ok: 'true' }])
    assert.equal((await duckRows(`FROM parquet_file_metadata('${file}')`))[0].num_row_groups, '10')
  }
})
