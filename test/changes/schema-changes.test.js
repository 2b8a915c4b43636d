import assert from 'node:assert/strict'
import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { change, decimal, temporal, tombstone, unscaledBytes } from '../support/debezium.js'
import { tableInMemory } from '../support/topic-in-memory.js'

const typed = (id, type, v) => change('c', { id, v }, { types: { v: type } })

const WIDENINGS = [
  [['int64', 2 ** 53], ['double', 1 / 300], 'DOUBLE', '9007199254740992.0', '0.0033333333333333335'],
  [['int16', 1], ['int64', 2n ** 62n], 'BIGINT', '1', '4611686018427387904'],
  [['int64', 2n ** 62n], ['int16', 1], 'BIGINT', '4611686018427387904', '1'],
  [['int32', 7], ['double', 0.5], 'DOUBLE', '7.0', '0.5'],
  [
    ['int64', 2n ** 53n + 1n],
    ['double', 0.5],
    'DECIMAL(38,18)',
    '9007199254740993.000000000000000000',
    '0.500000000000000000',
  ],
  [['float', 0.5], ['double', 0.1], 'DOUBLE', '0.5', '0.1'],
  [['int32', 7], [decimal(4, 2), unscaledBytes(1)], 'DECIMAL(12,2)', '7.00', '0.01'],
  [
    [decimal(10, 2), unscaledBytes(9999999999)],
    [decimal(20, 15), unscaledBytes(1)],
    'DECIMAL(23,15)',
    '99999999.990000000000000',
    '0.000000000000001',
  ],
  [[decimal(10, 2), unscaledBytes(150)], [decimal(60, 1), unscaledBytes(25)], 'VARCHAR', '1.50', '2.5'],
  [['int16', 2], ['boolean', true], 'SMALLINT', '2', '1'],
  [['boolean', true], ['int16', 2], 'SMALLINT', '1', '2'],
  [
    [temporal('Date', 'int32'), 1],
    [temporal('Timestamp', 'int64'), 1],
    'TIMESTAMP',
    '1970-01-02 00:00:00',
    '1970-01-01 00:00:00.001',
  ],
]

for (const [before, after, type, ...shown] of WIDENINGS) {
  test(`${before[0].name ?? before[0]} then ${after[0].name ?? after[0]} is ${type}`, async () => {
    const table = await tableInMemory()
    assert.equal(await table.load([typed(1, ...before), typed(2, ...after), typed(3, ...before)]), undefined)
    assert.deepEqual(
      await table.sql('SELECT typeof(v), v FROM dbo.t ORDER BY id'),
      [...shown, shown[0]].map((value) => [type, value]),
    )
  })
}

test('a key column widens too', async () => {
  const table = await tableInMemory()
  const keyed = (type, id, v) => change('c', { id, v }, { types: { id: type, v: 'string' } })
  await table.load([keyed('int32', 1, 'a'), keyed('int64', 2n ** 40n, 'b'), keyed('int64', 1, 'c')])
  assert.deepEqual(await table.sql('SELECT id, v FROM dbo.t ORDER BY id'), [
    ['1', 'c'],
    ['1099511627776', 'b'],
  ])
})

test('a columns setting that the loaded values may not mean stops the table, and each way out works', async () => {
  for (const wayOut of ['rename', 'setting']) {
    const table = await tableInMemory()
    await table.load([change('c', { id: 1, v: 18460 })])
    const asDate = { columns: { v: 'date' } }
    const stop = await table.load([change('c', { id: 2, v: 18461 })], asDate)
    assert.equal(stop.code, 'TYPE_CONFLICT')
    assert.match(stop.message, /Column v of dbo\.t is bigint, but the columns setting says date/)
    if (wayOut === 'rename') await table.sql('ALTER TABLE dbo.t RENAME v TO old_v')
    assert.equal(await table.load([], wayOut === 'rename' && asDate), undefined)
    assert.deepEqual(await table.sql('SELECT v FROM dbo.t WHERE id = 2'), [
      [wayOut === 'rename' ? '2020-07-18' : '18461'],
    ])
  }
})

test('a column that is null at first gets its type later', async () => {
  const table = await tableInMemory()
  await table.load([change('c', { id: 1, v: null })])
  await table.load([change('c', { id: 2, v: null }), change('c', { id: 3, v: 5 })])
  assert.deepEqual(await table.sql('SELECT sum(v), count(v), count(*) FROM dbo.t'), [['5', '1', '3']])
})

test('names that clash or that Fabric cannot take lose nothing, and stay the same after a restart', async () => {
  const names = [
    'ID',
    'Name',
    'name',
    '_offset',
    '_Loaded_At',
    '_sync_removed',
    '',
    'tail ',
    'a\nb',
    'x'.repeat(200),
    'x'.repeat(201),
    'rowid',
    'it\'s "a]',
  ]
  const row = (id, order) =>
    change('c', { id, ...Object.fromEntries(order.map((name) => [name, `${names.indexOf(name)}`])) })
  const table = await tableInMemory()
  await table.load([row(1, names)])
  assert.equal(
    await table.load([row(2, names.toReversed()), row(1, names.toReversed()), row(3, names), tombstone(3)]),
    undefined,
  )
  const values = names.map((_, index) => `${index}`)
  assert.deepEqual(
    await table.sql('SELECT * EXCLUDE (_partition, _offset, _source_ts, _rescued, _loaded_at) FROM dbo.t ORDER BY id'),
    [
      ['1', ...values],
      ['2', ...values],
    ],
  )
  const columns = (await table.sql('SELECT column_name FROM (DESCRIBE dbo.t)')).flat()
  assert.deepEqual(columns.slice(0, 5), ['id', 'ID_3843971d', 'Name', 'name_82a3537f', columns[4]])
  assert.ok(columns.every((name) => name.length <= 128))
})

test('an excluded column is in no table, file or _rescued', async () => {
  const settings = { destination: { type: 'warehouse', path: 'data', archive: true } }
  const table = await tableInMemory({ table: { exclude: ['SSN'], columns: { ssn: 'int' } }, settings })
  await table.load([change('c', { id: 1, ssn: 'secret-123', v: 'visible-456' })])
  assert.deepEqual(await table.sql('SELECT * EXCLUDE (_partition, _offset, _source_ts, _loaded_at) FROM dbo.t'), [
    ['1', 'visible-456', null],
  ])
  const files = join(table.folder, 'data', 'Files')
  const [archived, ...others] = readdirSync(files, { recursive: true }).filter((path) => path.endsWith('.parquet'))
  assert.match(archived, /^onelake-sync.test-\w+.dbo\.t.load_date=\d{4}-\d\d-\d\d.\d{14}_[\da-f]{16}\.parquet$/)
  const content = readFileSync(join(files, archived), 'latin1')
  assert.deepEqual([content.includes('visible-456'), content.includes('secret-123'), others], [true, false, []])
})

test("a user's table is loaded only on their say-so, and keeps its types", async () => {
  const table = await tableInMemory()
  await table.sql(
    'CREATE SCHEMA dbo',
    'CREATE TABLE dbo.t (ID INT, n SMALLINT, price DECIMAL(5,2), token UUID, seen TIMESTAMP_MS, mine TEXT)',
    "INSERT INTO dbo.t (ID, mine) VALUES (1, 'a'), (9, 'b')",
  )
  const token = 'B68A35A7-17AD-35B3-AF2A-AE46EDB4545A'
  const records = [
    change('u', { id: 1, n: 70000, price: '1.5', token, seen: '2020-01-01T00:00:00.001', more: true }),
    change('c', { id: 2, n: 1, price: 1.234, token: 'x', seen: '2020-01-01T00:00:00.0001' }),
  ]
  assert.equal((await table.load(records)).code, 'TABLE_NOT_OURS')
  assert.equal(await table.load([], { adopt: true }), undefined)
  assert.deepEqual(
    await table.sql(
      'SELECT ID, n, typeof(n), price, token, seen, mine, more, json_keys(_rescued) FROM dbo.t ORDER BY 1',
    ),
    [
      ['1', null, 'SMALLINT', '1.50', token.toLowerCase(), '2020-01-01 00:00:00.001', null, 'true', '[n]'],
      ['2', '1', 'SMALLINT', null, null, null, null, null, '[price, seen, token]'],
      ['9', null, 'SMALLINT', null, null, null, 'b', null, null],
    ],
  )
})

test('a table that appends for want of a key stops when keys come', async () => {
  const table = await tableInMemory()
  assert.equal((await table.load([{ value: '{"hello":1}' }, change('c', { id: 1 })])).code, 'KEY_CHANGED')
  assert.equal(await table.load([], { mode: 'append' }), undefined)
  assert.deepEqual(await table.sql('SELECT count(*) FROM dbo.t'), [['2']])
})

test('a column of ours with another type stops the table, and is not tried for ever', async () => {
  const table = await tableInMemory({ table: { adopt: true } })
  await table.sql('CREATE SCHEMA dbo', 'CREATE TABLE dbo.t (id BIGINT, _partition DATE)')
  assert.match((await table.load([change('c', { id: 1 })])).message, /cannot become .*_partition int/)
})

test('a restart remembers that a column holds a number that a double would round', async () => {
  const table = await tableInMemory()
  for (const [id, v] of [2n ** 53n + 1n, 1, 2.5].entries()) await table.load([change('c', { id, v })])
  assert.deepEqual(await table.sql('SELECT sum(v) FROM dbo.t'), [['9007199254740996.500000000000000000']])
})

test('the rows that an adopted table came with are live', async () => {
  const live = { 'soft-delete': '_deleted = 0', history: "_valid_from <= '2000-01-01' AND _valid_to IS NULL" }
  for (const [mode, isLive] of Object.entries(live)) {
    const table = await tableInMemory({ table: { adopt: true, mode } })
    await table.sql('CREATE SCHEMA dbo', 'CREATE TABLE dbo.t (id BIGINT)', 'INSERT INTO dbo.t VALUES (1), (2)')
    assert.equal(await table.load([change('d', { id: 2 })]), undefined)
    assert.deepEqual(await table.sql(`SELECT id FROM dbo.t WHERE ${isLive}`), [['1']])
  }
})
