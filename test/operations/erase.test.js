import assert from 'node:assert/strict'
import { test } from 'node:test'
import { erase } from '#src/operations/erase/erase.js'
import { Pipeline } from '#src/pipeline/pipeline.js'
import { cli } from '../support/cli.js'
import { DESTINATIONS, event, operatedTable, tracesOf } from '../support/day-two.js'
import { findings, interceptCommits } from '../support/recovery.js'
import { feed } from '../support/topic-in-memory.js'

const SECRET = 'card-4111-secret'
const eraseIn = (it, key = [['id', '7']], options) => erase(it.services(), 'dbo.t', key, options)
const broken = (record) => ({ ...record, value: record.value.slice(0, -1) })

for (const type of DESTINATIONS)
  for (const mode of ['upsert', 'soft-delete', 'history', 'append'])
    test(`erase leaves no trace in ${mode} in a ${type}, and neither a reset nor a later change brings it back`, async () => {
      const it = operatedTable({ mode }, { type })
      if (type === 'warehouse') it.settings.destination.archive = true
      await it.load([event('c', 7, SECRET, 1), event('c', 8, 'kept', 2)])
      await it.load([
        broken(event('u', 7, SECRET, 3)),
        broken(event('u', 9, 'other 7', 4)),
        event('u', 7, `${SECRET}2`, 5),
      ])
      const before = await tracesOf(it, SECRET)
      assert.ok(before.length > 1)
      const [planned] = await eraseIn(it, undefined, { dryRun: true })
      assert.deepEqual(await tracesOf(it, SECRET), before)

      assert.deepEqual(await eraseIn(it), [planned])
      const rows = mode === 'history' || mode === 'append' ? 2 : 1
      assert.deepEqual(planned, { table: 'dbo.t', rows, deadLetters: 1, files: type === 'warehouse' ? 2 : 0 })
      assert.deepEqual(await tracesOf(it, SECRET), [])
      assert.deepEqual(
        (await it.letters()).map(({ value }) => value.includes('other 7')),
        [true],
      )
      assert.deepEqual(findings(await it.verify()), { equal: 1 })

      await it.reset()
      await it.load([event('u', 7, SECRET, 6)])
      assert.deepEqual([await it.live(), await tracesOf(it, SECRET)], [['8=kept'], []])
    })

test('a load that was staged before an erase does not bring the key back', async () => {
  const it = operatedTable()
  const records = [event('c', 7, SECRET, 1), event('u', 7, SECRET, 2), event('c', 8, 'kept', 3)]
  await it.load(records.slice(0, 1))
  let attempts = 0
  await it.use(async ({ connector, context, destination }) => {
    interceptCommits(destination, async (apply) => {
      if (!attempts++) await eraseIn(it)
      return apply()
    })
    await feed(new Pipeline(connector, destination, undefined, context), records)
  })
  assert.deepEqual([attempts, await it.live(), await tracesOf(it, SECRET)], [2, ['8=kept'], []])
})

test('a key stays erased when its column is widened', async () => {
  const it = operatedTable()
  await it.load([event('c', 7, 'a', 1)])
  await eraseIn(it)
  await it.load([event('c', 7.5, 'b', 2), event('u', 7, SECRET, 3)])
  assert.deepEqual(
    (await it.live()).map((row) => row.split('=')[1]),
    ['b'],
  )
})

test('a hashed key is erased by its plain value, and another hashKey stops the table', async () => {
  process.env.ERASE_TEST_KEY = 'one secret that is long enough'
  const it = operatedTable({ hash: ['id'] }, { hashKey: { env: 'ERASE_TEST_KEY' } })
  await it.load([event('c', 'ann@example.com', SECRET, 1), event('c', 'bo@example.com', 'kept', 2)])
  assert.equal((await eraseIn(it, [['ID', 'ann@example.com']]))[0].rows, 1)
  assert.deepEqual([await tracesOf(it, SECRET), await tracesOf(it, 'ann@example')], [[], []])
  process.env.ERASE_TEST_KEY = 'another secret that is long enough'
  await it.reset({ discardRows: true })
  assert.equal(await it.run(), 'SHAPING_CHANGED')
  await it.reset({ forgetErased: true })
  await it.load()
  assert.equal((await it.live()).length, 2)
})

test('erase takes only a whole key of the right type, and says what is kept elsewhere', async () => {
  const it = operatedTable()
  await it.load([event('c', 7, 'a', 1)])
  await assert.rejects(eraseIn(it, [['v', 'a']]), /The key of dbo.t is \(id\)/)
  await assert.rejects(eraseIn(it, [['idd', '7']]), /has no column idd/)
  await assert.rejects(eraseIn(it, [['id', '7.2']]), /not of its type/)
  const { code, stdout } = await cli('erase', it.file(), 'dbo.t', '--key', 'id=7')
  assert.equal(code, 0)
  assert.match(stdout, /Erased the key from 1 row of dbo.t[^]*With no hashKey[^]*The change log is not changed/)
})

test("in a shared table only the named input's key goes", async () => {
  const shared = { '*.t': { name: 'dbo.t', addColumns: { tenant: '{database}' } } }
  const it = operatedTable({}, { tables: shared })
  it.settings.destination.archive = true
  await it.load([event('c', 7, SECRET, 1, { topic: 'north.t' }), event('c', 7, 'kept', 2, { topic: 'south.t' })])
  await assert.rejects(eraseIn(it), /Add --key tenant=VALUE/)
  const erased = await eraseIn(it, Object.entries({ tenant: 'north', id: '7' }))
  assert.deepEqual(erased, [{ table: 'dbo.t@north', rows: 1, deadLetters: 0, files: 1 }])
  assert.deepEqual([await it.live(), await tracesOf(it, SECRET)], [['7=kept'], []])
})
