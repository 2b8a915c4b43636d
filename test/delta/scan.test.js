import assert from 'node:assert/strict'
import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { boundsOf } from '#src/delta/statistics.js'
import { field, removal, withFeatures } from '../support/delta/table.js'
import { inlineVector, storedVectors, withVector } from '../support/delta/vectors.js'
import { range } from '../support/numbers.js'
import { lakeSource } from '../support/reading.js'
import { scratch } from '../support/scratch.js'

const ALL = "SELECT * FROM ext_onelake('lake', 't') ORDER BY 1"
const struct = (...fields) => ({ type: 'struct', fields })

function setUp(fields, options, folder) {
  const source = lakeSource({}, folder)
  const table = source.table('t')
  table.create(fields, options)
  return { ...source, table }
}

test('an empty table has its columns', async () => {
  const { rows } = setUp([field('id', 'long'), field('tags', { type: 'array', elementType: 'string' })])
  assert.deepEqual(await rows(ALL), [])
  const described = await rows("DESCRIBE FROM ext_onelake('lake', 't')")
  assert.deepEqual(
    described.map(({ column_type: type }) => type),
    ['BIGINT', 'VARCHAR[]'],
  )
})

test('partition values come from the log, typed, whatever the folders are called', async () => {
  const types = { s: 'string', d: 'date', at: 'timestamp', n: 'decimal(20,2)', b: 'boolean' }
  const fields = [field('id', 'long'), ...Object.entries(types).map(([name, type]) => field(name, type))]
  const { table, rows } = setUp(fields, { partitionColumns: Object.keys(types) }, join(scratch(), "it's [1]* folder"))
  const values = { s: "o'/x", d: '2024-02-29', at: '2024-01-02 03:04:05.000006', n: '123456789012345678.91', b: 'true' }
  table.commit(
    await table.file('SELECT 1::BIGINT AS id', { name: 'id=9/s=%2F a[0].parquet', partitionValues: values }),
    await table.file("SELECT 2::BIGINT AS id, 'stale' AS s", { partitionValues: { s: null, d: '' } }),
    await table.file('SELECT 3::BIGINT AS id', { partitionValues: { s: '007', at: '2024-01-02T03:04:05Z' } }),
  )
  const none = { s: null, d: null, at: null, n: null, b: null }
  assert.deepEqual(await rows(ALL), [
    { id: 1, ...values, at: '2024-01-02T03:04:05.000006Z', b: true },
    { id: 2, ...none },
    { id: 3, ...none, s: '007', at: '2024-01-02T03:04:05.000000Z' },
  ])
})

test('each of several hundred files keeps its own partition value', async () => {
  const { table, rows } = setUp([field('id', 'long'), field('p', 'long')], { partitionColumns: ['p'] })
  const files = []
  for (let id = 0; id < 300; id++)
    files.push(await table.file(`SELECT ${id}::BIGINT AS id`, { partitionValues: { p: `${id}` } }))
  table.commit(...files)
  assert.deepEqual(
    await rows(ALL),
    files.map((_, id) => ({ id, p: id })),
  )
  assert.deepEqual(await rows(`FROM (${ALL}) WHERE p IN (255, 256)`), [
    { id: 255, p: 255 },
    { id: 256, p: 256 },
  ])
})

test('a binary partition value is read as Spark and as delta-rs spell it', async () => {
  const { table, rows } = setUp([field('id', 'long'), field('b', 'binary')], { partitionColumns: ['b'] })
  for (const [id, b] of ['é', '\\u00C3\\u00A9', '\\u00FF', null].entries())
    table.commit(await table.file(`SELECT ${id}::BIGINT AS id`, { partitionValues: { b } }))
  assert.deepEqual(
    (await rows(ALL)).map(({ b }) => b),
    ['w6k=', 'w6k=', '/w==', null],
  )
})

test('files from before a column was added or widened read as the table is now', async () => {
  const now = {
    id: 'long',
    f: 'double',
    n: 'decimal(20,4)',
    d: 'timestamp_ntz',
    s: struct(field('a', 'long'), field('added', 'string')),
    l: { type: 'array', elementType: 'double' },
    m: { type: 'map', keyType: 'string', valueType: 'decimal(12,2)' },
    added: 'string',
  }
  const fields = Object.entries(now).map(([name, type]) => field(name, type))
  const { table, rows } = setUp(fields, { protocol: withFeatures('typeWidening', 'timestampNtz') })
  table.commit(
    await table.file(`SELECT 1::SMALLINT AS ID, 0.5::FLOAT AS f, 1.25::DECIMAL(5,2) AS n, DATE '2024-01-02' AS d,
      {a: 7} AS s, [1, NULL] AS l, MAP {'k': 3} AS m, 'dropped' AS file_row_number`),
    await table.file(`SELECT 'x'::BLOB AS added, 9007199254740993 AS id, NULL::STRUCT(a BIGINT) AS s`),
  )
  const nulls = Object.fromEntries(fields.map(({ name }) => [name, null]))
  assert.deepEqual(await rows(ALL), [
    {
      id: 1,
      f: 0.5,
      n: '1.2500',
      d: '2024-01-02T00:00:00.000000',
      s: { a: 7, added: null },
      l: [1, null],
      m: { k: '3.00' },
      added: null,
    },
    { ...nulls, id: '9007199254740993', added: 'x' },
  ])
})

for (const mode of ['name', 'id'])
  test(`columns are mapped by ${mode}, at every depth`, async () => {
    const mapped = (name, type, id) =>
      field(name, type, { 'delta.columnMapping.id': id, 'delta.columnMapping.physicalName': `col-${id}` })
    const fields = [
      mapped('new name', 'integer', 1),
      mapped('items', { type: 'array', elementType: struct(mapped('inner', 'integer', 3)) }, 2),
      mapped('made again', 'integer', 5),
      mapped('part', 'string', 6),
    ]
    const { table, rows } = setUp(fields, {
      protocol: { minReaderVersion: 2, minWriterVersion: 5 },
      partitionColumns: ['part'],
      configuration: { 'delta.columnMapping.mode': mode },
    })
    const [one, two, three] = [1, 2, 3].map((id) => (mode === 'name' ? `"col-${id}"` : `other${id}`))
    const ids = `{"made again": 4, ${one}: 1, ${two}: {__duckdb_field_id: 2, element: {${three}: 3}}}`
    table.commit(
      await table.file(`SELECT 40 AS "made again", 10 AS ${one}, [{${three}: 30}] AS ${two}`, {
        copyOptions: `, FIELD_IDS ${ids}`,
        partitionValues: { 'col-6': 'p' },
      }),
    )
    assert.deepEqual(await rows(ALL), [{ 'new name': 10, items: [{ inner: 30 }], 'made again': null, part: 'p' }])
  })

const DELETED = {
  'a few rows': [0, 31, 32, 65_535, 65_536, 299_999],
  'a dense stretch': [...range(0, 20_000, 2), 70_000],
  'long runs': [...range(10, 70_000), ...range(131_072, 280_000)],
}

for (const [name, deleted] of Object.entries(DELETED))
  for (const asRuns of [false, true])
    test(`a deletion vector takes out ${name}${asRuns ? ', encoded as runs' : ''}`, async () => {
      const { table, rows } = setUp([field('id', 'long')], { protocol: withFeatures('deletionVectors') })
      const files = []
      for (const from of [0, 1e6, 2e6, 3e6])
        files.push(await table.file(`SELECT range AS id FROM range(${from}, ${from + (from ? 10 : 300_000)})`))
      table.commit(...files)
      const { vectors } = storedVectors(table, [deleted, [1]], { prefix: 'ab', asRuns })
      vectors.push(inlineVector([2, 3], { asRuns }))
      table.commit(...vectors.flatMap((vector, index) => [withVector(files[index], vector), removal(files[index])]))
      const gone = new Set([...deleted, 1e6 + 1, 2e6 + 2, 2e6 + 3])
      const kept = [...range(0, 300_000), ...[1e6, 2e6, 3e6].flatMap((from) => range(from, from + 10))].filter(
        (id) => !gone.has(id),
      )
      assert.deepEqual(await rows("SELECT count(*) AS n, sum(id) AS total FROM ext_onelake('lake', 't')"), [
        { n: kept.length, total: kept.reduce((a, b) => a + b) },
      ])
      assert.deepEqual(await rows(`SELECT id FROM ext_onelake('lake', 't') WHERE id = ${deleted.at(-1)}`), [])
    })

test('a damaged deletion vector and a missing file are errors that name them', async () => {
  const { table, rows } = setUp([field('id', 'long')], { protocol: withFeatures('deletionVectors', 'variantType') })
  const file = await table.file('SELECT range AS id FROM range(10)')
  const stored = storedVectors(table, [[1]])
  table.commit(withVector(file, stored.vectors[0]))
  const bytes = readFileSync(stored.file)
  bytes[bytes.length - 6] ^= 2
  writeFileSync(stored.file, bytes)
  await assert.rejects(rows(ALL), /deletion vector in .*\.bin is missing or damaged/)
  table.vacuumed(file)
  await assert.rejects(rows(ALL), { code: 'FAILED', message: /part-0\.parquet/ })
})

test('statistics bound a column from above, however the writer cut or spelled them', () => {
  const snapshot = { protocol: { minReaderVersion: 1 }, metadata: { partitionColumns: [] } }
  const greatest = (value, type = 'timestamp') =>
    boundsOf(snapshot, field('c', type), { stats: JSON.stringify({ maxValues: { c: value } }) }).greatest
  assert.equal(greatest('1970-01-01T00:00:01.002Z'), 1_002_999)
  assert.equal(greatest('1970-01-01T02:00:01.002345+02:00'), 1_002_999)
  assert.equal(greatest('1970-01-01 00:00:01+00'), 1_999_999)
  assert.equal(greatest('1970-01-01T00:00:01.000', 'timestamp_ntz'), 1_000_999)
  assert.equal(greatest(12, 'long'), 12)
  for (const unclear of [undefined, null, '1970-01-01', '+10000-01-01T00:00:00Z'])
    assert.equal(greatest(unclear), Infinity)
  assert.deepEqual(boundsOf(snapshot, field('c', 'long'), { stats: '{NaN' }), {
    least: -Infinity,
    greatest: Infinity,
    mayHoldNulls: true,
  })
})

/** A file as Spark writes it with a rebase mode of LEGACY, from days as they are stored. */
function legacyFile(table, zone, days) {
  const rows = `SELECT d, make_timestamptz(epoch_us(d) + 86399999999) AS ts FROM unnest(${JSON.stringify(days).replaceAll('"', "'")}::DATE[]) AS t(d)`
  const marks = `'org.apache.spark.legacyDateTime': '', 'org.apache.spark.timeZone': '${zone}'`
  return table.file(rows, { copyOptions: zone ? `, KV_METADATA { ${marks} }` : '' })
}

test("dates and times in Spark's legacy calendar are read as Spark reads them", async () => {
  const { table, rows } = setUp([field('d', 'date'), field('ts', 'timestamp')])
  table.commit(
    await legacyFile(table, 'UTC', ['0100-02-26', '1000-03-05', '1000-03-07', '1582-10-14', '1582-10-15']),
    await legacyFile(table, 'Europe/Oslo', ['1900-01-01']),
    await legacyFile(table, undefined, ['1200-01-01']),
  )
  const days = ['0100-02-28', '1000-02-28', '1000-03-01', '1200-01-01', '1582-10-04', '1582-10-15', '1900-01-01']
  assert.deepEqual(
    await rows(ALL),
    days.map((d) => ({ d, ts: `${d}T23:59:59.999999Z` })),
  )
  table.commit(await legacyFile(table, 'Europe/Oslo', ['1899-12-30']))
  await assert.rejects(rows(ALL), /LEGACY calendar.*CORRECTED/)
})
