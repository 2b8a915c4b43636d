// SQL Server and Kafka Connect, which these tests meet only as stand-ins.
import assert from 'node:assert/strict'
import { readFileSync } from 'node:fs'
import { test } from 'node:test'
import { createContext } from '#src/core/context.js'
import { UNAVAILABLE_VALUE } from '#src/core/rescued.js'
import { withDatabase } from '#src/database/connect.js'
import { debeziumConnectors, settingHazards } from '#src/database/debezium-settings.js'
import { fromDatabase } from '#src/operations/database/origins.js'
import { withSourceDatabase } from '../support/database-site.js'
import { change } from '../support/debezium.js'
import { startConnect } from '../support/kafka-connect.js'
import { startSqlServer } from '../support/sql-server.js'

test('SQL Server: its hazards are named, and its rows compared and repaired', async (t) => {
  const texts = {
    id: '1',
    'a]b': 'é,"x"',
    price: '12.3400',
    at: '2024-02-29 12:34:56.1234567',
    f: '1.1000000000000001e+000',
    bytes: '00FF',
    sum: '3',
  }
  const table = {
    isCaptured: false,
    columns: [
      { name: 'id', base: 'int', key_ordinal: 1 },
      { name: 'a]b', base: 'nvarchar' },
      { name: 'price', base: 'money', digits: 19, scale: 4 },
      { name: 'at', base: 'datetime2', scale: 7 },
      { name: 'f', base: 'float' },
      { name: 'bytes', base: 'varbinary' },
      { name: 'sum', base: 'int', is_computed: 1 },
    ],
    rows: [texts, { id: '2', 'a]b': '' }],
  }
  const url = await startSqlServer(t, table)
  const it = withSourceDatabase(url, { columns: { price: 'decimal(19,4)', at: 'timestamp-micros', bytes: 'binary' } })
  await it.load([
    change('c', {
      id: 1,
      'a]b': 'é,"x"',
      price: '12.34',
      at: '2024-02-29T12:34:56.123456',
      f: 1.1,
      bytes: 'AP8=',
      sum: 3,
    }),
  ])
  assert.match(
    (await it.checks())['Source database'],
    /^FAILED dbo\.t\.sum is a computed column.*\n.*sp_cdc_enable_table/,
  )
  assert.deepEqual([await it.found('t', { repair: true }), await it.found()], [{ equal: 1, missing: 1 }, { equal: 2 }])
  table.refusal = 'The SELECT permission was denied.'
  await assert.rejects(it.compare(), /permission was denied/)
  await assert.rejects(
    withDatabase(url.replace('p%40', 'x'), createContext(), () => {}),
    /Login failed/,
  )
})

test('a URL of another kind is refused without being quoted', () => {
  for (const url of ['oracle://reader:hidden@127.0.0.1/x', 'jdbc:postgresql://127.0.0.1/x?password=hidden', 'hidden'])
    assert.throws(
      () => withDatabase(url, createContext(), () => {}),
      ({ code, message }) => code === 'USAGE' && !message.includes('hidden'),
    )
})

test('topics from several databases are never compared with one on a guess', () => {
  const [a, b] = ['a', 'b'].map((prefix) => ({
    prefix,
    database: `${prefix}_db`,
    table: { schema: 'public', name: 't' },
  }))
  assert.deepEqual(fromDatabase([a, b], { database: 'b_db' }, {}), [b])
  assert.deepEqual(fromDatabase([a, b], { database: 'copy' }, { topicPrefix: 'a' }), [a])
  assert.deepEqual(fromDatabase([a, { ...b, prefix: 'a' }], { database: 'a_db' }, {}), [a])
  assert.throws(
    () => fromDatabase([a, { ...b, database: 'a_db' }], { database: 'a_db' }, {}),
    /Set database\.topicPrefix/,
  )
})

const lines = readFileSync('connectors/debezium/postgres.properties', 'utf8').split('\n')
const SHIPPED = Object.fromEntries(lines.filter((line) => /^\w/.test(line)).map((line) => line.split(/=(.*)/, 2)))

test("Debezium's settings: those that we ship pass, and each harmful one gets its cure", async (t) => {
  async function cures(more, options) {
    const sink = { name: 'sink', 'connector.class': 'io.debezium.connector.jdbc.JdbcSinkConnector' }
    const found = await debeziumConnectors(
      await startConnect(t, [sink, { ...SHIPPED, ...more }], options),
      createContext(),
    )
    const hazards = found.flatMap((each) => settingHazards(each, [Buffer.from(UNAVAILABLE_VALUE)]))
    return hazards.map(({ cure, isWarning }) => `${isWarning ? 'warning: ' : ''}${cure}`).join('\n')
  }
  assert.equal(await cures({}, { username: 'u', password: 'secret' }), '')
  const flattening = { transforms: 'a, flat', 'transforms.flat.type': 'io.debezium.transforms.ExtractNewRecordState' }
  for (const [more, cure] of [
    [
      { 'value.converter': 'io.confluent.connect.avro.AvroConverter' },
      /^Set value\.converter\.ignore\.default\.for\.nullables=true\.$/,
    ],
    [{ 'value.converter': undefined }, /^warning: Set value\.converter in/],
    [{ 'skipped.operations': 'u,d' }, /^Set skipped\.operations=none\.$/],
    [{ 'skipped.operations': undefined }, /^warning: Set skipped\.operations=none\.$/],
    [{ 'decimal.handling.mode': 'Double' }, /^Set decimal\.handling\.mode=precise\.$/],
    [{ 'errors.tolerance': 'all' }, /^Set errors\.tolerance=none\.$/],
    [{ 'unavailable.value.placeholder': 'hex:00' }, /^Set placeholder/],
    [
      { ...flattening, 'transforms.flat.delete.tombstone.handling.mode': 'drop' },
      /flat\.replace\.null\.with\.default=false\.\nSet .*=rewrite/,
    ],
  ])
    assert.match(await cures(more), cure)
  assert.match(await cures({}, { state: 'FAILED' }), /POST \/connectors\/shop-source\/restart/)
  const connect = await startConnect(t, [], { username: 'u', password: 'secret' })
  await assert.rejects(debeziumConnectors({ url: connect.url }, createContext()), /401.*username and password/)
})
