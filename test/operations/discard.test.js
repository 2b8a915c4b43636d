import assert from 'node:assert/strict'
import { test } from 'node:test'
import { SyncError } from '#src/core/errors.js'
import { discardLetters } from '#src/operations/dead-letters/discard.js'
import { replayTable } from '#src/operations/dead-letters/replay.js'
import { topicTableOf } from '#src/operations/shared/topic-table.js'
import { cli, writeConnector } from '../support/cli.js'
import { change } from '../support/debezium.js'
import { feedIn } from '../support/feed.js'
import { collect, findings, interceptCommits, loadSpoiled, tableUnderTest } from '../support/recovery.js'

const row = (id, v) => change('u', { id, v })
const bad = (partition = 0) => ({ value: '{', partition })
const places = (letters) => letters.map(({ partition, offset }) => `${partition}:${offset}`).sort()
const values = async (it) => (await it.sql('SELECT v FROM dbo.t ORDER BY _offset')).flat()

/** Letters at offsets 1 and 2, which can be read now. */
async function withReadableLetters(mode) {
  const it = tableUnderTest({ mode })
  await loadSpoiled(it, [row(1, 'a'), row(1, 'b'), row(1, 'c'), row(2, 'd')], (_, index) => index === 1 || index === 2)
  return it
}

const discardWith = (it, intercept) =>
  it.use((site) => {
    interceptCommits(site.destination, intercept)
    return discardLetters(site, topicTableOf(site, 't').loader, {})
  })

test('letters are discarded by offset, partition or table, in a commit that moves nothing else', async () => {
  const it = tableUnderTest()
  await it.load([row(1, 'a'), bad(), bad(), bad(1), bad(1), bad(1), bad(1)])
  const [{ checkpoint: before }, rows] = [await it.state(), await it.sql('FROM dbo.t')]
  assert.equal((await it.discard({ dryRun: true })).length, 6)
  await assert.rejects(it.discard({ offset: 1 }), /several partitions\. Add --partition/)
  await assert.rejects(it.discard({ partition: 0, offset: 0 }), /no dead letter with partition 0, offset 0/)
  assert.deepEqual(places(await it.discard({ offset: 0 })), ['1:0'])
  const { checkpoint: after } = await it.state()
  assert.deepEqual([after.version, after.positions, after.owner], [before.version + 1, before.positions, before.owner])
  assert.deepEqual(places(await it.discard({ partition: 0 })), ['0:1', '0:2'])
  assert.deepEqual(places(await it.letters()), ['1:1', '1:2', '1:3'])
  await it.discard()
  assert.deepEqual(
    [await it.letters(), await it.replay(), await it.discard(), await it.sql('FROM dbo.t')],
    [[], [], [], rows],
  )
  await it.load([bad()])
  assert.deepEqual(places(await it.letters()), ['0:3'])
})

for (const [mode, left] of Object.entries({ upsert: 'bd', history: 'abd', append: 'abd' })) {
  test(`${mode}: a discarded record stays out of a replay and of verify, also under a new owner, until a reset`, async () => {
    const it = await withReadableLetters(mode)
    await it.discard({ offset: 2 })
    assert.deepEqual(await it.replay(), [{ topic: 't', partition: 0, offset: 1, outcome: 'replayed' }])
    assert.deepEqual(await values(it), [...left])
    it.settings.name = 'renamed'
    await it.reset({ takeOver: true })
    const found = await it.verify()
    assert.deepEqual([findings(found), found.coverage.deadLetters, await it.letters()], [{ equal: left.length }, 1, []])
    await it.reset()
    await it.load()
    assert.ok((await values(it)).includes('c'))
  })
}

test('of a replay and a discard, the one that commits second finds nothing to do', async () => {
  let rival
  const discarded = await withReadableLetters('append')
  const replayed = await discarded.use((site) => {
    interceptCommits(site.destination, (apply) => (rival ??= discarded.discard()).then(apply))
    return collect(replayTable(topicTableOf(site, 't'), {}))
  })
  assert.deepEqual([(await rival).length, replayed, await values(discarded)], [2, [], ['a', 'd']])

  rival = undefined
  const it = await withReadableLetters('append')
  assert.deepEqual(await discardWith(it, (apply) => (rival ??= it.replay()).then(apply)), [])
  assert.deepEqual([(await rival).length, findings(await it.verify())], [2, { equal: 4 }])
})

test('a letter that is stored meanwhile stays, and a lost reply is not taken for a rival', async () => {
  const it = await withReadableLetters('upsert')
  const steps = [
    (apply) => it.load([bad()]).then(apply),
    (apply) => apply().then(() => Promise.reject(new SyncError('COMMIT_UNKNOWN', 'The reply was lost.'))),
  ]
  assert.deepEqual(places(await discardWith(it, (apply) => steps.shift()(apply))), ['0:1', '0:2'])
  assert.deepEqual([steps, places(await it.letters())], [[], ['0:4']])
})

test('it does not make a dropped table again', async () => {
  const it = await withReadableLetters('upsert')
  await it.sql('DROP TABLE dbo.t')
  await assert.rejects(it.discard(), { code: 'TABLE_MISSING' })
  assert.equal(await it.run(), 'TABLE_MISSING')
})

test("the command takes a feed's letters by file and line", async () => {
  const feed = feedIn()
  await feed.load({
    't/2026-01/a.jsonl': '{"id":1}\nbad\n{"id":2}\n',
    't/2026-02/a.jsonl': '{"id":3}\nbad\n{"id":4}\n',
  })
  const discard = (...args) => cli('dead-letters', 'discard', writeConnector(feed.folder, feed.settings), 't', ...args)
  for (const [offset, message] of Object.entries({ 2: /several files\. Add --file/, two: /whole number/ })) {
    const { code, stderr } = await discard('--offset', offset)
    assert.equal(code, 2)
    assert.match(stderr, message)
  }
  const { code, stdout } = await discard('--offset', '2', '--file', 't/2026-01/a.jsonl')
  assert.equal(code, 0)
  assert.match(stdout, /^FILE .*\nt\/2026-01\/a\.jsonl +0 +2 .*\n1 discarded\. dbo\.t goes without/)
  assert.equal((await feed.load()).applied, 0)
  assert.deepEqual(
    (await feed.letters()).map(({ file }) => file),
    ['t/2026-02/a.jsonl'],
  )
})
