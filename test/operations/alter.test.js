import assert from 'node:assert/strict'
import { test } from 'node:test'
import { MODES } from '#src/core/table.js'
import { alter } from '#src/operations/alter/alter.js'
import { DESTINATIONS, event, operatedTable, tracesOf } from '../support/day-two.js'
import { change, decimal, temporal, unscaledBytes } from '../support/debezium.js'
import { tableRows } from '../support/model.js'
import { findings } from '../support/recovery.js'

const SECRET = 'card-4111-secret'
const RECORDS = [
  event('c', 1, 'a', 1),
  event('c', 2, 'a', 2),
  event('u', 1, 'b', 3),
  event('d', 2, 'a', 4),
  event('c', 3, 'a', 5),
]
const rowsIn = (it, name = 't', schema = 'dbo') => it.use(({ destination }) => tableRows(destination, { schema, name }))
const differences = async (it) =>
  Object.keys(findings(await it.verify())).filter((kind) => !['equal', 'earlier', 'imported'].includes(kind))

for (const [index, from] of MODES.entries())
  for (const [other, to] of MODES.entries()) {
    if (from === to) continue
    const type = DESTINATIONS[(index + other) % 2]
    test(`alter makes ${from} into ${to} in a ${type}, the load goes on, and verify agrees`, async () => {
      const it = operatedTable({ mode: from, key: ['id'] }, { type })
      await it.load(RECORDS)
      it.settings.tables.t.mode = to
      assert.equal(await it.run(), 'KEY_CHANGED')
      assert.deepEqual((await alter(it.services(), 'dbo.t'))[0].modes, [from, to])
      assert.deepEqual(await it.live(), ['1=b', '3=a'])
      assert.deepEqual(await differences(it), [])
      await it.load([event('u', 3, 'c', 6)])
      assert.deepEqual(await it.live(), to === 'append' ? ['1=b', '3=a', '3=c'] : ['1=b', '3=c'])
      assert.deepEqual(await differences(it), [])
    })
  }

for (const type of DESTINATIONS) {
  test(`a renamed table in a ${type} stops the run until alter moves its rows, positions and dead letters`, async () => {
    const it = operatedTable({}, { type })
    await it.load([{ ...event('c', 9, 'a', 1), value: '{' }, ...RECORDS])
    it.rewrite((line) => line.offset > 3 && line)
    it.settings.tables.t.name = 'sales.orders'
    assert.equal(await it.run(), 'TABLE_RENAMED')
    assert.match((await it.status())[0].message, /alter FILE sales\.orders/)
    await alter(it.services(), 'sales.orders', { dryRun: true })
    assert.deepEqual(await rowsIn(it, 'orders', 'sales'), [])

    await alter(it.services(), 'sales.orders')
    await it.load([event('c', 4, 'a', 6)])
    assert.deepEqual((await rowsIn(it, 'orders', 'sales')).map(({ id }) => String(id)).sort(), ['1', '3', '4'])
    assert.deepEqual(await rowsIn(it), [])
    assert.deepEqual(
      (await it.letters()).map(({ table }) => table),
      ['sales.orders'],
    )
    assert.deepEqual(Object.keys(await it.marks()), ['sales.orders'])
    it.settings.tables.t.name = 'dbo.t'
    assert.equal(await it.run(), 'TABLE_RENAMED')
  })

  test(`alter removes and hashes what was newly listed in a ${type}, as a load would have`, async () => {
    process.env.ALTER_TEST_KEY = 'one secret that is long enough'
    const it = operatedTable({}, { type, hashKey: { env: 'ALTER_TEST_KEY' } })
    if (type === 'warehouse') it.settings.destination.archive = true
    const row = (id) => ({ id, v: `${SECRET}-v`, n: 25, yes: true, card: SECRET, pay: { card: SECRET, kind: 'visa' } })
    await it.load([
      { ...event('c', 9, SECRET, 1), value: `{${SECRET}` },
      event('c', 1, '', 2, { row: row(1) }),
      event('c', 2, '', 3, { row: { ...row(2), n: SECRET } }),
    ])
    Object.assign(it.settings.tables.t, { exclude: ['card', 'pay.card'], hash: ['id', 'v', 'n', 'yes'] })
    const [altered] = await alter(it.services(), 'dbo.t')
    assert.deepEqual([altered.removed, altered.protected.sort()], [['card'], ['id', 'n', 'pay', 'v', 'yes']])
    assert.deepEqual(await tracesOf(it, SECRET), [])
    const values = async () =>
      (await rowsIn(it)).map(({ id, v, n, yes, pay, card }) => JSON.stringify({ id, v, n, yes, pay, card })).sort()
    const before = await values()
    await it.load([event('u', 1, '', 4, { row: row(1) })])
    assert.deepEqual(await values(), before)
    assert.deepEqual(await alter(it.services(), 'dbo.t'), [{ table: 'dbo.t', removed: [], protected: [] }])
    assert.deepEqual(await differences(it), [])

    it.settings.tables.t.hash = ['id']
    await assert.rejects(alter(it.services(), 'dbo.t'), /are hashed, which cannot be undone/)
  })
}

test('typed values get the hash that a load gives them', async () => {
  process.env.ALTER_TEST_KEY = 'one secret that is long enough'
  const it = operatedTable({}, { hashKey: { env: 'ALTER_TEST_KEY' } })
  const types = {
    id: 'int32',
    price: decimal(9, 2),
    day: temporal('Date', 'int32'),
    at: temporal('MicroTimestamp', 'int64'),
    ratio: 'double',
    raw: 'bytes',
  }
  const row = { id: 1, price: unscaledBytes(1250), day: 20_000, at: 1767225600120000, ratio: 3, raw: Buffer.from('ab') }
  await it.load([change('c', row, { types })])
  it.settings.tables.t.hash = ['at']
  await assert.rejects(alter(it.services(), 'dbo.t'), /values in at no longer tell/)
  it.settings.tables.t.hash = ['id', 'price', 'day', 'raw']
  await alter(it.services(), 'dbo.t')
  assert.deepEqual(findings(await it.verify()), { equal: 1 })
})

test('an alter that dies leaves the table paused, and the same command finishes it', async () => {
  const it = operatedTable({ mode: 'history' })
  await it.load(RECORDS)
  it.settings.tables.t = { name: 'dbo.u', mode: 'upsert', exclude: ['v'] }
  const services = it.services()
  const open = services.destination.bind(services)
  services.destination = async () => Object.assign(await open(), { dropTable: () => Promise.reject(new Error('died')) })
  await assert.rejects(alter(services, 'dbo.u'), /died/)
  assert.equal((await it.status())[0].state, 'paused')
  assert.equal((await alter(it.services(), 'dbo.u'))[0].wasUnfinished, true)
  assert.equal((await it.status())[0].state, 'ok')
  assert.deepEqual([(await rowsIn(it, 'u')).length, await rowsIn(it)], [2, []])
})

test('a shared table is renamed and changes its mode for all its inputs', async () => {
  const it = operatedTable({}, { tables: { '*.t': { name: 'dbo.old', addColumns: { tenant: '{database}' } } } })
  await it.load([event('c', 7, 'n', 1, { topic: 'north.t' }), event('c', 7, 's', 2, { topic: 'south.t' })])
  Object.assign(it.settings.tables['*.t'], { name: 'dbo.t', mode: 'history' })
  await alter(it.services(), 'dbo.t')
  await it.load([event('u', 7, 'n2', 3, { topic: 'north.t' })])
  assert.deepEqual([await it.live(), (await rowsIn(it)).length, await rowsIn(it, 'old')], [['7=n2', '7=s'], 3, []])
})

test('a delete that waits for the create of its new key outlasts an alter', async () => {
  const it = operatedTable()
  const headers = (name, id) => [`__debezium.${name}`, JSON.stringify({ id })]
  await it.load([event('c', 1, 'a', 1), { ...event('d', 1, 'a', 2), headers: headers('newkey', 2) }])
  assert.ok((await it.state()).checkpoint.ledger.keyChange.heldDeletes.length)
  it.settings.tables.t.mode = 'history'
  await alter(it.services(), 'dbo.t')
  await it.load([{ ...event('c', 2, 'a', 2), headers: headers('oldkey', 1) }])
  assert.deepEqual(await it.live(), ['2=a'])
})
