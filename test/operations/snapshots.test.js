import assert from 'node:assert/strict'
import { test } from 'node:test'
import { cli } from '../support/cli.js'
import { DESTINATIONS, event, operatedTable, snapshot } from '../support/day-two.js'
import { findings } from '../support/recovery.js'

const warningsOf = async (it) => (await it.status())[0].warnings.join()

test('by default the rows that a later snapshot did not bring stay, and are reported until they are pruned', async () => {
  const it = operatedTable()
  await it.load(snapshot([1, 2, 3], 'a', 1))
  assert.equal(await warningsOf(it), '')
  await it.load(snapshot([2], 'b', 9))
  assert.deepEqual(await it.live(), ['1=a', '2=b', '3=a'])
  assert.match(
    await warningsOf(it),
    /2 rows that the snapshot .* prune FILE dbo.t --not-seen-since 2026-01-01T00:00:09.000Z/,
  )
  assert.equal((await it.verify()).leftBySnapshot.rows, 2)
  await it.prune(9)
  assert.deepEqual(
    [await it.live(), await warningsOf(it), (await it.verify()).leftBySnapshot],
    [['2=b'], '', undefined],
  )
})

for (const type of DESTINATIONS)
  for (const mode of ['upsert', 'soft-delete', 'history'])
    test(`onSnapshot: replace deletes them in ${mode} in a ${type}, only once the snapshot has ended`, async () => {
      const it = operatedTable({ mode, onSnapshot: 'replace' }, { type })
      const spread = (id) => ({ partition: id % 3 })
      await it.load(snapshot([1, 2, 3, 4], 'a', 1, spread))
      const later = snapshot([1, 2, 3], 'b', 9, spread)
      await it.load(later.slice(0, 2))
      assert.equal((await it.live()).length, 4)
      // The stream goes on from before the snapshot's time.
      await it.load([later[2], { ...event('u', 1, 'c', 8, spread(1)), timestampMs: later[2].timestampMs + 1 }])
      assert.deepEqual(await it.live(), ['1=c', '2=b', '3=b'])
      assert.deepEqual(
        Object.keys(findings(await it.verify())).filter((kind) => kind !== 'pruned'),
        ['equal'],
      )
    })

test('replace removes nothing after an incremental snapshot, a dead letter, a gap, or one of several source tables', async () => {
  const cases = {
    incremental: [[event('r', 2, 'b', 9, { snapshot: 'incremental' })], /^$/],
    letter: [
      snapshot([2, 1, 3], 'b', 9).map((record, index) => (index === 1 ? { ...record, value: '{' } : record)),
      /may be dead letters/,
    ],
    tables: [[...snapshot([2], 'b', 9, () => ({ table: 't_2026' }))], /^$/],
  }
  for (const [name, [records, warning]] of Object.entries(cases)) {
    const it = operatedTable({ onSnapshot: 'replace' })
    await it.load(snapshot([1, 2], 'a', 1))
    await it.load(records)
    assert.ok((await it.live()).includes('1=a'), name)
    assert.match(await warningsOf(it), warning, name)
  }
  const it = operatedTable({ onSnapshot: 'replace' })
  await it.load(snapshot([1, 2], 'a', 1))
  it.add(snapshot([1, 2, 3], 'b', 9))
  it.rewrite((line) => line.offset > 2 && line)
  await it.reset({ acceptGap: true })
  await it.load()
  assert.deepEqual(await it.live(), ['1=a', '2=b', '3=b'])
  assert.match(await warningsOf(it), /may have been skipped/)
})

test('a first load from a topic that has lost its start says so in check, the log and status, until a snapshot', async () => {
  const it = operatedTable()
  it.add([1, 2, 3].map((id) => event('c', id, 'a', id)))
  it.rewrite((line) => line.offset > 1 && line)
  const lost = /Retention had removed the first 2 offsets of t/
  assert.match((await cli('check', it.file())).stdout, lost)
  assert.match((await cli('run', it.file(), '--once')).stderr, lost)
  assert.match(await warningsOf(it), lost)
  await it.load(snapshot([1, 2, 3], 'a', 9))
  assert.equal(await warningsOf(it), '')
})
