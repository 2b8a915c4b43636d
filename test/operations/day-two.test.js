import assert from 'node:assert/strict'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { correctLetter } from '#src/operations/dead-letters/correct.js'
import { pauseTables } from '#src/operations/pause/pause.js'
import { planTables } from '#src/operations/plan/plan.js'
import { resetTables } from '#src/operations/reset/reset-tables.js'
import { cli, eventually, startCli } from '../support/cli.js'
import { DESTINATIONS, event, msAt, operatedTable, snapshot } from '../support/day-two.js'
import { findings } from '../support/recovery.js'

const move = async (it) => (await resetTables(it.services(), ['dbo.t'], { acceptGap: true, from: 'place' }))[0]
const versions = async (it) =>
  (await it.sql('SELECT v FROM dbo.t ORDER BY id, _valid_from, _valid_to')).flat().join(' ')

test('plan shows what each topic becomes, flags a clash, and changes nothing', async () => {
  const it = operatedTable({ exclude: ['v'] })
  it.add(['t', 'north.u', 'south.u'].map((topic) => event('c', 1, 'a', 1, { topic })))
  const [t, north] = await planTables(it.services())
  const shown = {
    table: 'dbo.t',
    mode: 'upsert',
    key: ['id'],
    columns: [{ name: 'id', type: 'bigint' }],
    excluded: ['v'],
    problem: null,
  }
  assert.deepEqual(t, { ...t, ...shown })
  assert.match(north.problem, /clashes with south\.u/)
  const { code, stdout } = await cli('plan', it.file())
  assert.equal(code, 1)
  assert.match(stdout, /^t +dbo\.t +upsert +id +id +v +-$/m)
  assert.equal((await it.state()).checkpoint, undefined)
})

test('a running connector survives SIGHUP, loads nothing into a paused table, and goes on after resume', async (t) => {
  const it = operatedTable({}, { batch: { every: '1s' } })
  await it.load([event('c', 1, 'a', 1), event('c', 1, 'a', 1, { topic: 'other' })])
  const running = startCli(['run', it.file()])
  t.after(() => running.child.kill('SIGKILL'))
  it.add([event('c', 2, 'a', 2)])
  await eventually('a load', () => running.output.stderr.includes('Loaded 1 records into dbo.t'))
  running.child.kill('SIGHUP')
  await pauseTables(it.services(), ['dbo.t'], true)
  it.add([event('c', 3, 'a', 3), event('c', 2, 'a', 4, { topic: 'other' })])
  await eventually('the other table', () => running.output.stderr.includes('Loaded 1 records into dbo.other'))
  assert.deepEqual([await it.live(), (await it.status())[1].state], [['1=a', '2=a'], 'paused'])
  assert.equal((await cli('resume', it.file(), '--all')).code, 0)
  await eventually('the paused change', async () => (await it.live()).length === 3)
  running.child.kill()
  assert.equal((await running.done).code, 0)
})

test('a reset of several tables changes none if one is refused', async () => {
  const it = operatedTable()
  await it.load(['t', 'u'].flatMap((topic) => [event('c', 1, 'a', 1, { topic }), event('c', 2, 'a', 2, { topic })]))
  it.rewrite((line) => (line.topic === 't' || line.offset > 0) && line)
  await assert.rejects(resetTables(it.services(), [], {}), /No table was reset.\ndbo.u was not reset/)
  assert.equal((await it.live()).length, 2)
  assert.equal((await resetTables(it.services(), ['dbo.t', 'u'], { discardRows: true })).length, 2)
  assert.deepEqual(await it.live(), [])
  assert.equal((await cli('reset', it.file())).code, 2)
})

const HISTORY = [...snapshot([1, 2], 'a', 1), event('u', 1, 'b', 2), event('u', 2, 'b', 3), event('u', 1, 'c', 4)]

test('move finds the place in a mirror with other offsets, and repeats no history', async () => {
  const it = operatedTable({ mode: 'history' })
  await it.load(HISTORY.slice(0, 4))
  assert.equal(await move(it), undefined)
  it.recreate(HISTORY.slice(1))
  assert.equal((await move(it)).foundBy, 'copied records')
  await it.load()
  assert.equal(await versions(it), 'a b c a b')
  assert.deepEqual(findings(await it.verify()), { equal: 1, uncovered: 4 })
})

test('move finds it by source position in a topic with another name, other partitions and later timestamps', async () => {
  const it = operatedTable({ mode: 'history' })
  await it.load(HISTORY.slice(0, 4))
  const resent = (record, at) => ({
    ...record,
    topic: 'new',
    partition: JSON.parse(record.key).id,
    timestampMs: msAt(100 + at),
  })
  it.recreate(HISTORY.map(resent))
  it.settings.tables = { new: { name: 'dbo.t', mode: 'history' } }
  assert.equal(await it.run(), 'OTHER_OWNER')
  assert.equal((await move(it)).foundBy, 'source position')
  await it.load()
  assert.equal(await versions(it), 'a b c a b')
  assert.deepEqual(await it.marks(), { 'dbo.t': 4 })
})

test('move finds plain rows by time, and says when the topics do not overlap', async () => {
  const row = (at, partition) => ({ key: null, value: JSON.stringify({ id: at }), timestampMs: msAt(at), partition })
  const it = operatedTable()
  await it.load([row(1), row(2), row(3)])
  it.recreate([row(2, 1), row(3, 2), row(4, 1)])
  assert.equal((await move(it)).foundBy, 'time')
  await it.load()
  it.recreate([row(9)])
  assert.equal((await move(it)).foundBy, 'start')
  await it.load()
  assert.equal((await it.sql('SELECT id FROM dbo.t ORDER BY id')).join(), '1,2,3,4,9')
})

test('a corrected dead letter is replayed in its turn, and verify reads it in place of the broken record', async () => {
  const it = operatedTable({ mode: 'history' })
  const good = event('u', 1, 'b', 2)
  await it.load([event('c', 1, 'a', 1), { ...good, value: good.value.slice(1) }, event('u', 1, 'c', 3)])
  await assert.rejects(
    correctLetter(it.services(), 'dbo.t', { offset: 1, value: Buffer.from('{') }),
    /cannot be read either/,
  )
  const path = join(it.folder, 'value.json')
  writeFileSync(path, `\uFEFF${good.value}\r\n`)
  assert.equal((await cli('dead-letters', 'correct', it.file(), 'dbo.t', '--offset', '1', '--value', path)).code, 0)
  assert.deepEqual(findings(await it.verify()), { equal: 2 })
  assert.deepEqual(
    (await it.replay()).map(({ outcome }) => outcome),
    ['replayed'],
  )
  assert.deepEqual([await versions(it), await it.letters(), findings(await it.verify())], ['a b c', [], { equal: 3 }])
  await assert.rejects(it.reset(), /1 of its rows came from records that t would not supply again/)
})

for (const type of DESTINATIONS)
  test(`in a ${type}, a quiet table's mark moves on with the others, but not a paused one's with a backlog`, async () => {
    const it = operatedTable({}, { type })
    await it.load(['t', 'quiet', 'held'].map((topic) => event('c', 1, 'a', 1, { topic })))
    await pauseTables(it.services(), ['held'], true)
    await it.load([event('u', 1, 'b', 5, { topic: 'held' }), event('u', 1, 'b', 7)])
    assert.deepEqual(await it.marks(), { 'dbo.t': 7, 'dbo.quiet': 7, 'dbo.held': 1 })
    await it.reset()
    assert.equal((await it.marks())['dbo.t'], null)
  })
