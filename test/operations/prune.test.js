import assert from 'node:assert/strict'
import { test } from 'node:test'
import { pruneTable } from '#src/operations/prune/prune.js'
import { topicTableOf } from '#src/operations/shared/topic-table.js'
import { DESTINATIONS, event, msAt, operatedTable } from '../support/day-two.js'
import { findings, interceptCommits, loadSpoiled } from '../support/recovery.js'

const AGREES = { upsert: { equal: 1, pruned: 2 }, 'soft-delete': { equal: 3 }, history: { equal: 4 } }

for (const type of DESTINATIONS)
  for (const mode of Object.keys(AGREES))
    test(`prune deletes as ${mode} does in a ${type}, verify agrees, and the topic can bring a key back`, async () => {
      const it = operatedTable({ mode }, { type })
      await it.load([event('c', 1, 'a', 1), event('c', 2, 'a', 2), event('c', 3, 'a', 3), event('u', 2, 'b', 9)])
      assert.equal(await it.prune(5, { dryRun: true }), 2)
      assert.equal((await it.live()).length, 3)
      assert.equal(await it.prune(5), 2)
      assert.deepEqual(await it.live(), ['2=b'])
      assert.deepEqual(findings(await it.verify()), AGREES[mode])

      await it.load([event('u', 1, 'back', 10), event('d', 3, null, 11)])
      assert.deepEqual(await it.live(), ['1=back', '2=b'])
      assert.deepEqual(
        Object.keys(findings(await it.verify())).filter((kind) => kind !== 'pruned'),
        ['equal'],
      )
    })

test('verify still finds a pruned row that is live, and a row that is missing after it came back', async () => {
  const it = operatedTable({ mode: 'soft-delete' })
  await it.load([event('c', 1, 'a', 1), event('c', 2, 'a', 2)])
  await it.prune(5)
  await it.load([event('u', 2, 'b', 9)])
  await it.sql('UPDATE dbo.t SET _deleted = false WHERE id = 1', 'DELETE FROM dbo.t WHERE id = 2')
  assert.deepEqual(findings(await it.verify()), { extra: 1, missing: 1 })
})

test('a key that a load changes while prune commits is kept', async () => {
  const it = operatedTable()
  await it.load([event('c', 1, 'a', 1), event('c', 2, 'a', 2)])
  let attempts = 0
  const count = await it.use((resources) => {
    interceptCommits(resources.destination, async (apply) => {
      if (!attempts++) await it.load([event('u', 1, 'b', 9)])
      return apply()
    })
    return pruneTable(topicTableOf(resources, 't'), msAt(5))
  })
  assert.deepEqual([count, attempts, await it.live()], [1, 2, ['1=b']])
})

test('a replay undoes a prune only with a change that is newer than its time', async () => {
  const it = operatedTable()
  const records = [event('c', 1, 'a', 1), event('c', 2, 'a', 1), event('u', 1, 'old', 2), event('u', 2, 'new', 9)]
  await loadSpoiled(it, [...records, event('d', 3, null, 10)], (_, index) => index === 2 || index === 3)
  await it.prune(5)
  assert.deepEqual(
    (await it.replay()).map(({ outcome }) => outcome),
    ['superseded', 'replayed'],
  )
  assert.deepEqual(await it.live(), ['2=new'])
  assert.deepEqual(findings(await it.verify()), { equal: 1, pruned: 1 })
})

test('prune refuses a table with no key, and a time that has not come', async () => {
  const it = operatedTable({ mode: 'append' })
  await it.load([event('c', 1, 'a', 1)])
  await assert.rejects(it.prune(5), /mode append/)
  await assert.rejects(it.prune(1e10), /in the future/)
})

test('a history table agrees with a new topic whose offsets collide with those of the old one', async () => {
  const it = operatedTable({ mode: 'history' })
  await it.load([event('c', 1, 'a', 1), event('c', 2, 'a', 2), event('u', 2, 'b', 3)])
  it.recreate([event('u', 1, 'x', 11), event('u', 2, 'x', 12), event('u', 2, 'y', 13)])
  await it.reset({ acceptGap: true, from: 'start' })
  await it.load()
  assert.deepEqual(findings(await it.verify()), { equal: 3, uncovered: 3 })
  await it.sql("UPDATE dbo.t SET v = 'edited' WHERE v = 'x' AND id = 1")
  assert.deepEqual(findings(await it.verify()), { equal: 2, different: 1, uncovered: 3 })
})

test("a replay never overwrites a former topic's version that has its offset", async () => {
  const it = operatedTable({ mode: 'history' })
  await it.load([event('c', 1, 'a', 1)])
  it.recreate([])
  const records = [event('u', 1, 'x', 11), event('c', 2, 'x', 12), event('c', 3, 'x', 13)]
  it.add(records.map((record, index) => (index < 2 ? { ...record, value: '{' } : record)))
  await it.reset({ acceptGap: true, from: 'start' })
  await it.load()
  it.rewrite((line) => ({ ...line, payload: records[line.offset].value }))
  assert.deepEqual(
    (await it.replay()).map(({ outcome }) => outcome),
    ['kept', 'replayed'],
  )
  assert.deepEqual(await it.live(), ['1=a', '2=x', '3=x'])
})
