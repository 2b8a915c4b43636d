import assert from 'node:assert/strict'
import { readFileSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { buffer } from 'node:stream/consumers'
import { test } from 'node:test'
import { gzipSync } from 'node:zlib'
import avro from 'avsc'
import { withSession } from '#src/duckdb/engine.js'
import { feedIn } from '../support/feed.js'
import { scratch } from '../support/scratch.js'
import { workbook, zip } from '../support/zip.js'

const LONG_AGO = { ageMs: 7_200_000 }

async function parquet(query) {
  const file = join(scratch(), 'rows.parquet')
  await withSession((session) => session.run(`COPY (${query}) TO '${file}'`))
  return readFileSync(file)
}

function container(fields, rows) {
  const encoder = new avro.streams.BlockEncoder({ type: 'record', name: 'row', fields }, { codec: 'deflate' })
  for (const row of rows) encoder.write(row)
  return buffer(encoder.end())
}

const idsInAvro = (...ids) =>
  container(
    [{ name: 'id', type: 'long' }],
    ids.map((id) => ({ id })),
  )

test('every format loads in one period, and is kept as it came', async () => {
  const feed = feedIn({}, { name: 'shop' })
  const archive = zip({
    'x/a.csv': 'id\n4\n',
    'b.jsonl.gz': gzipSync('{"id":5}\n'),
    '__MACOSX/._a.csv': '?',
    README: '?',
  })
  await feed.load({
    't/1/a.txt': 'id\n1\n',
    't/1/b.csv.gz': gzipSync('id\n2\n'),
    't/1/c.json.gz': gzipSync('[{"id":3}]'),
    't/1/d.zip': archive,
    't/1/e.parquet': await parquet('SELECT 6 AS id'),
    't/1/f.avro': await idsInAvro(7),
    't/1/g.xlsx': workbook({ Sheet1: [['id'], [8]] }),
    't/1/README.txt': 'Read me\n',
    't/1/d.zip.sha256': 'abc',
  })
  assert.deepEqual([await feed.types(), (await feed.rows('id')).join('')], [{ id: 'BIGINT' }, '12345678'])
  assert.deepEqual(readFileSync(join(feed.folder, 'data/Files/shop/t/1/d.zip')), archive)
})

test('Parquet keeps its types and digits, and a row with no key is named by its number', async () => {
  const feed = feedIn({ t: { key: ['id'] } })
  const rows = `SELECT id, 12345678901234567.89 AS price, '007' AS code, TIMESTAMPTZ '2026-01-01 10:00:00+02' AS seen,
    {'a': [1]} AS nested, 'nan'::DOUBLE AS ratio FROM (VALUES (9007199254740993), (NULL)) AS ids (id)`
  await feed.load({ 't/1/a.parquet': await parquet(rows) })
  assert.deepEqual(await feed.rows('id, price, code, seen, nested, ratio, json(_rescued)'), [
    '9007199254740993|12345678901234567.89|007|2026-01-01 08:00:00|{"a":[1]}|null|{"ratio":"nan"}',
  ])
  assert.deepEqual(
    (await feed.letters()).map(({ file, offset }) => [file, offset]),
    [['t/1/a.parquet', 2]],
  )
})

test("Avro keeps its logical types, and its nested values' too", async () => {
  const feed = feedIn()
  const day = { type: 'int', logicalType: 'date' }
  const fields = Object.entries({
    price: { type: 'bytes', logicalType: 'decimal', precision: 9, scale: 2 },
    seen: ['null', { type: 'long', logicalType: 'timestamp-micros' }],
    days: { type: 'array', items: day },
    ratio: 'double',
    raw: 'bytes',
  }).map(([name, type]) => ({ name, type }))
  const row = { price: Buffer.from([4, 210]), seen: 1_000_001, days: [1], ratio: 0.1, raw: Buffer.from('ab') }
  await feed.load({ 't/1/a.avro': await container(fields, [row, { ...row, seen: null }]) })
  assert.deepEqual(Object.values(await feed.types()), ['DECIMAL(9,2)', 'TIMESTAMP', 'VARCHAR', 'DOUBLE', 'BLOB'])
  assert.deepEqual(await feed.rows('price, seen, days, ratio, raw::VARCHAR'), [
    '12.34|1970-01-01 00:00:01.000001|["1970-01-02"]|0.1|ab',
    '12.34|null|["1970-01-02"]|0.1|ab',
  ])
})

test("a workbook's sheet is read like CSV, and one of several must be named", async () => {
  const sales = [
    ['Sales'],
    [],
    ['code', 'price', 'day', 'seen'],
    ['007', 1.1 + 0.134, new Date('2026-01-31'), new Date('2026-01-31T10:20:31Z')],
  ]
  const feed = feedIn({ t: { decimalSeparator: ',' } })
  await assert.rejects(
    feed.load({ 't/1/a.xlsx': workbook({ Notes: [['Hello']], Sales: sales }) }),
    /Notes, Sales.*sheet/,
  )
  feed.settings.tables.t.sheet = 'Sales'
  await feed.load()
  assert.deepEqual(await feed.rows('code, price, day, seen'), ['007|1.234|2026-01-31|2026-01-31 10:20:31'])
})

test('a number that a sheet holds as text is read one way or refused', async () => {
  const feed = feedIn({ u: { decimalSeparator: ',' } })
  const book = workbook({
    Sheet1: [
      ['id', 'n'],
      [1, '15.000'],
      [2, 2.125],
    ],
  })
  feed.put({ 't/1/a.xlsx': book, 'u/1/a.xlsx': book })
  assert.match((await feed.attempt()).error.message, /t\/1\/a.xlsx.*decimalSeparator/)
  assert.deepEqual(await feed.rows('n', 'u'), ['2.125', '15000.000'])
})

test('a formula that failed, or was never calculated, is rescued', async () => {
  const feed = feedIn()
  const Sheet1 = [
    ['id', 'n'],
    [1, 5],
    [2, { formula: '1/0', error: '#DIV/0!' }],
    [3, { formula: 'B2*2' }],
  ]
  await feed.load({ 't/1/a.xlsx': workbook({ Sheet1 }) })
  assert.deepEqual(await feed.rows('id, n, json(_rescued)'), [
    '1|5|null',
    '2|null|{"n":"#DIV/0!"}',
    '3|null|{"n":"#UNCALCULATED!"}',
  ])
})

test('the zeros that a program writes for formulas which it did not calculate are rescued', async () => {
  const feed = feedIn()
  const book = (values, settings) =>
    workbook({ Sheet1: [['id', 'n'], ...values.map((value, at) => [at + 7, { formula: 'A2*B1', value }])] }, settings)
  await feed.load({
    't/1/a.xlsx': book([5, 0], '<calcPr fullCalcOnLoad="1"/>'),
    't/2/a.xlsx': book([0]),
    't/3/a.xlsx': book([0], '<calcPr fullCalcOnLoad="1"/>'),
  })
  assert.deepEqual(await feed.rows('_period, n, json(_rescued)'), [
    '1|0|null',
    '1|5|null',
    '2|0|null',
    '3|null|{"n":"#UNCALCULATED!"}',
  ])
})

test("a sheet's durations are no dates, and its dates may count from 1904", async () => {
  const feed = feedIn()
  const cells = [1, 1, 2, 3].map((style, at) => ({ style, value: [44_573, 0.25, 1.5625, 75.5][at] }))
  const Sheet1 = [['date', 'starts', 'week', 'year'], cells]
  await feed.load({ 't/1/a.xlsx': workbook({ Sheet1 }, '<workbookPr date1904="true"/>') })
  assert.deepEqual(await feed.rows("COLUMNS('^[^_]')"), ['2026-01-13|06:00:00|1.5625|75.5'])
})

test("a note under a sheet's table is no row", async () => {
  const feed = feedIn()
  const { deadLetters } = await feed.load({
    't/1/a.xlsx': workbook({ Sheet1: [['id', 'n'], [1, 5], [2], [3, 6], [], ['Source: shops']] }),
  })
  assert.deepEqual([await feed.rows('id + 1, n'), deadLetters], [['2|5', '3|null', '4|6'], 1])
})

test('a period does not load without a file that is cut short, damaged, too large or unknown', async () => {
  const cut = (bytes) => bytes.subarray(0, -9)
  const flipped = zip({ 'a.csv': 'id\n2\n' })
  flipped[flipped.indexOf('PK\x01\x02') + 16] ^= 1
  const large = `id\n${'2\n'.repeat(2000)}`
  const cases = [
    ['b.csv.gz', cut(gzipSync(large.slice(0, 99))), /not a whole gzip/],
    ['b.zip', cut(zip({ 'a.csv': 'id\n2\n' })), /not a whole zip/],
    ['b.parquet', cut(await parquet('SELECT 2 AS id')), /not a whole Parquet/],
    ['b.avro', cut(await idsInAvro(2)), /not a whole Avro/],
    ['b.zip', flipped, /damaged/],
    ['b.parquet', 'Try later', /not a Parquet file/],
    ['b.csv.gz', gzipSync(large), /maxUnpacked/],
    ['b.zip', zip({ 'a.csv': large }), /maxUnpacked/],
    ['b.avro', await idsInAvro(...Array(4000).fill(2)), /maxUnpacked/],
    ['b.parquet', await parquet('SELECT range AS id FROM range(4000)'), /maxUnpacked/],
    ['b.zip', zip({ 'a.pdf': '?' }), /b.zip\/a.pdf.*ignore/],
    ['b.zip', zip({ 'a.csv': 'id\n2\n', 'manifest.json': '{"files":["a.csv","c.csv"]}' }), /lists c.csv/],
    ['b.csv.bz2', '?', /ignore/],
    ['old/b.csv', 'id\n2\n', /folder within/],
  ]
  const feed = feedIn({ t: { maxUnpacked: '3kB' } })
  await feed.load({ 't/0/a.csv': 'id\n0\n' })
  for (const [name, content, message] of cases) {
    feed.put({ 't/1/a.csv': 'id\n1\n', [`t/1/${name}`]: content }, LONG_AGO)
    assert.match((await feed.attempt()).error?.message ?? name, message)
    rmSync(join(feed.root, 't/1'), { recursive: true })
  }
  assert.deepEqual(await feed.rows('id'), ['0'])
})

test('periods are found in names and in folders of year, month and day, and are corrected there', async () => {
  const feed = feedIn({ u: { periodPattern: 'batch_(\\d+)' } })
  await feed.load({
    't/prices_20261230_a.csv': 'id\n1\n',
    't/prices_20261230_b.csv': 'id\n2\n',
    't/prices-2026-12-31T0600.csv.gz': gzipSync('id\n3\n'),
    't/2026/10/03/a.csv': 'id\n4\n',
    't/year=2026/month=10/day=4/a.csv': 'id\n5\n',
    'u/batch_7.csv': 'id\n1\n',
  })
  await feed.load({ 't/prices_20261230_b.csv': 'id\n6\n', 't/2026/10/03/a.csv': 'id\n7\n' })
  assert.deepEqual(await feed.rows('id, _period'), [
    '1|20261230',
    '3|2026-12-31T0600',
    '5|2026-10-04',
    '6|20261230',
    '7|2026-10-03',
  ])
  assert.deepEqual(await feed.rows('_period', 'u'), ['7'])
  await assert.rejects(feed.load({ 't/latest.csv': 'id\n8\n' }), /latest.csv.*periodPattern/)
})

test("a file outside every table's folder fails the run", async () => {
  await assert.rejects(feedIn().load({ 'prices.csv': 'id\n1\n' }), /prices.csv.*no table's folder/)
})

test('a flat folder that is also where files are kept loads each row once', async () => {
  const feed = feedIn({}, { name: 'shop' })
  const root = join(feed.folder, 'data/Files/shop')
  feed.settings.source.path = root
  for (const id of [1, 2, 2]) {
    feed.put({ 't/p_20260101.csv': `id\n${id}\n` }, { root })
    await feed.load()
    assert.deepEqual([(await feed.load()).applied, await feed.rows('id')], [0, [String(id)]])
  }
})
