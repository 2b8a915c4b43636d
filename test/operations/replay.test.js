import assert from 'node:assert/strict'
import { test } from 'node:test'
import { run } from '#src/operations/run/run.js'
import { SyncError } from '#src/core/errors.js'
import { MODES } from '#src/core/table.js'
import { replayTable } from '#src/operations/dead-letters/replay.js'
import { topicTableOf } from '#src/operations/shared/topic-table.js'
import { changeStream } from '../support/change-stream.js'
import { cli, jsonLines } from '../support/cli.js'
import { change, tombstone, UNAVAILABLE } from '../support/debezium.js'
import { servicesIn } from '../support/in-process.js'
import { modelDeadLetters, modelRows } from '../support/model.js'
import { seeded } from '../support/random.js'
import { collect, findings, interceptCommits, loadSpoiled, tableUnderTest } from '../support/recovery.js'

const SEEDS = Number(process.env.MODEL_SEEDS ?? 1)
const row = (id, v, more) => change('u', { id, v, ...more })
/** A dead letter until `key` is set for the table. */
const keyless = (record) => ({ ...record, key: null })
const outcomes = (results) => results.map(({ outcome }) => outcome)
const values = (it) => it.sql('SELECT id, v FROM dbo.t ORDER BY id, _offset')

async function withKeylessLetters(mode, records) {
  const it = tableUnderTest({ mode })
  await it.load(records)
  it.settings.tables.t.key = ['id']
  return it
}

const replayWith = (it, intercept) =>
  it.use((site) => {
    interceptCommits(site.destination, intercept)
    return collect(replayTable(topicTableOf(site, 't'), {}))
  })

for (const [index, mode] of MODES.entries()) {
  test(`${mode}: after a replay the table is as if no record had been set aside`, async () => {
    for (let seed = index; seed < SEEDS * MODES.length; seed += MODES.length) {
      const [random, partitions] = [seeded(seed), 1 + (seed % 3)]
      const { records } = changeStream({ seed, count: 200, partitions, keys: 30, truncates: partitions === 1 })
      const it = tableUnderTest({ mode })
      const isLast = (record) => records.findLast(({ partition }) => partition === record.partition) === record
      const spoilable = mode === 'append' ? ['c', 'u', 'r'] : ['c', 'u', 'r', 'd']
      await loadSpoiled(
        it,
        records,
        (record) => spoilable.includes(record.event.op) && !isLast(record) && random.chance(0.15),
      )
      const before = await it.rows()
      assert.deepEqual(findings(await it.verify()), { equal: before.length }, `seed ${seed}`)

      const planned = await it.replay({ dryRun: true })
      assert.deepEqual(await it.rows(), before)
      assert.deepEqual(await it.replay(), planned)
      assert.deepEqual(await it.rows(), modelRows(records, mode), `seed ${seed}`)
      const left = (await it.letters()).map(({ partition, offset }) => [partition, offset])
      assert.deepEqual(
        left.sort((a, b) => a[0] - b[0] || a[1] - b[1]),
        modelDeadLetters(records),
      )
      assert.deepEqual(findings(await it.verify()), { equal: modelRows(records, mode).length }, `seed ${seed}`)
    }
  })

  if (mode !== 'append')
    test(`${mode}: one letter costs one read of what followed it, and a copy of its key's rows`, async () => {
      const it = tableUnderTest({ mode })
      const records = [1, 2, 3, 2, 4, 5].map((id, at) => row(id, `v${at}`))
      await loadSpoiled(it, records, (_, at) => at === 1)
      const [scans, filters] = [[], []]
      const results = await it.use((site) => {
        const target = topicTableOf(site, 't')
        const [{ log, destination }, table] = [target, target.destination.table.bind(target.destination)]
        const scan = log.scan.bind(log)
        log.scan = (topic, partition, from, until, ...rest) => (
          scans.push([from, until]),
          scan(topic, partition, from, until, ...rest)
        )
        destination.table = (settings) => ({
          exportRows: (columns, file, only) => (filters.push(only), table(settings).exportRows(columns, file, only)),
        })
        return collect(replayTable(target, { dryRun: true }))
      })
      assert.deepEqual(outcomes(results), [mode === 'history' ? 'replayed' : 'superseded'])
      assert.deepEqual([scans.filter(([from, until]) => from <= 4 && until > 4), filters], [[[1, 6]], [{ id: ['2'] }]])
    })

  test(`${mode}: a crash, a lost reply and a rival replay apply a letter once`, async () => {
    const it = tableUnderTest({ mode })
    await loadSpoiled(it, [row(1, 'a'), row(2, 'b'), row(3, 'c')], (_, at) => at === 1)
    await assert.rejects(
      replayWith(it, () => Promise.reject(new Error('crash'))),
      /crash/,
    )
    assert.equal((await it.letters()).length, 1)

    let rival
    const lostReply = async (apply) => {
      await apply()
      throw new SyncError('COMMIT_UNKNOWN', 'The reply was lost.')
    }
    const results = await replayWith(it, async (apply) => {
      rival ??= await replayWith(it, lostReply)
      return apply()
    })
    assert.deepEqual([outcomes(rival), results, await it.letters()], [['replayed'], [], []])
    assert.deepEqual(await values(it), [
      ['1', 'a'],
      ['2', 'b'],
      ['3', 'c'],
    ])
  })
}

test('a newer change is not overwritten, and a deleted row is not revived', async () => {
  const records = [
    row(1, 'a'),
    keyless(row(1, 'old')),
    keyless(row(2, 'gone')),
    keyless(row(3, 'c')),
    row(1, 'new'),
    tombstone(2),
  ]
  const it = await withKeylessLetters('upsert', records)
  assert.deepEqual(outcomes(await it.replay()), ['superseded', 'superseded', 'replayed'])
  assert.deepEqual(await values(it), [
    ['1', 'new'],
    ['3', 'c'],
  ])
})

test('a TOAST value that only the letter had reaches the newer row', async () => {
  const records = [row(1, 'a', { doc: 'old' }), keyless(row(1, 'b', { doc: 'new' })), row(1, 'c', { doc: UNAVAILABLE })]
  const it = await withKeylessLetters('upsert', records)
  await it.replay()
  assert.deepEqual(await it.sql('SELECT v, doc FROM dbo.t'), [['c', 'new']])
})

test('a change that the connector loads during the replay wins', async () => {
  const it = await withKeylessLetters('upsert', [row(1, 'a'), keyless(row(1, 'b')), keyless(row(2, 'c')), row(3, 'd')])
  it.add([tombstone(1)])
  let loading
  const results = await replayWith(it, (apply) => (loading ??= it.load()).then(apply))
  assert.deepEqual(outcomes(results), ['superseded', 'replayed'])
  assert.deepEqual(await values(it), [
    ['2', 'c'],
    ['3', 'd'],
  ])
})

for (const mode of ['upsert', 'soft-delete', 'history']) {
  test(`${mode}: once the topic has lost what followed, only the table's row can vouch for a letter`, async () => {
    const letters = [row(1, 'mended'), row(2, 'stale'), row(3, 'deleted since')].map(keyless)
    const it = await withKeylessLetters(mode, [
      row(1, 'a'),
      row(2, 'b'),
      ...letters,
      row(2, 'newer'),
      tombstone(3),
      row(4, 'd'),
    ])
    it.rewrite((line) => line.offset === 7 && line)
    assert.deepEqual(outcomes(await it.replay()), ['replayed', 'superseded', 'kept'])
    const live = `SELECT id, v FROM dbo.t ${mode === 'history' ? 'WHERE _valid_to IS NULL' : ''} ORDER BY id`
    assert.deepEqual(await it.sql(live), [
      ['1', 'mended'],
      ['2', 'newer'],
      ['4', 'd'],
    ])
    assert.match((await it.letters())[0].reason, /no longer holds what followed/)
  })
}

for (const [when, timestampMs, outcome, rows] of [
  ['after', 3000, 'superseded', [['2', 'a']]],
  [
    'before',
    1500,
    'replayed',
    [
      ['1', 'b'],
      ['2', 'a'],
    ],
  ],
]) {
  test(`a letter whose key was deleted in another partition ${when} it is ${outcome}`, async () => {
    const it = await withKeylessLetters('upsert', [
      { ...row(2, 'a'), timestampMs: 1000 },
      { ...keyless(row(1, 'b')), timestampMs: 2000 },
      { ...tombstone(1), timestampMs, partition: 1 },
    ])
    assert.equal((await it.replay())[0].outcome, outcome)
    assert.deepEqual([await values(it), findings(await it.verify())], [rows, { equal: rows.length }])
  })
}

test('a truncate among the letters is kept, and empties nothing', async () => {
  const it = tableUnderTest()
  await loadSpoiled(it, [row(1, 'a'), row(1, 'b'), change('t', null), row(2, 'c')], (_, at) => at === 1 || at === 2)
  assert.deepEqual(outcomes(await it.replay()), ['replayed', 'kept'])
  assert.deepEqual((await values(it)).map(String), ['1,b', '2,c'])
})

test("in an adopted table a replay keeps later columns, and leaves the user's own to their defaults", async () => {
  const it = tableUnderTest({ adopt: true })
  await it.sql('CREATE SCHEMA dbo', "CREATE TABLE dbo.t (id BIGINT, v VARCHAR, note VARCHAR DEFAULT 'mine')")
  await loadSpoiled(it, [row(1, 'a'), row(1, 'b'), row(1, UNAVAILABLE, { added: 'x' })], (_, at) => at === 1)
  await it.replay()
  assert.deepEqual(await it.sql('SELECT v, added, note FROM dbo.t'), [['b', 'x', 'mine']])
})

test('a letter that was replayed under another name does not return with the old one', async () => {
  const it = tableUnderTest({ mode: 'append' }, { name: 'first' })
  await loadSpoiled(it, [row(1, 'a'), row(2, 'b')], (_, at) => at === 0)
  for (const [name, replayed] of [
    ['second', ['replayed']],
    ['first', []],
  ]) {
    it.settings.name = name
    await it.reset({ takeOver: true })
    assert.deepEqual(outcomes(await it.replay()), replayed)
  }
})

test('a table whose records were all dead letters gets its key from the replay', async () => {
  const it = await withKeylessLetters('upsert', [keyless(row(1, 'a')), keyless(row(1, 'b'))])
  assert.deepEqual(outcomes(await it.replay()), ['superseded', 'replayed'])
  await it.load([keyless(row(2, 'c'))])
  assert.deepEqual(await values(it), [
    ['1', 'b'],
    ['2', 'c'],
  ])
})

test('append: a delete whose tombstone was loaded is not appended again', async () => {
  const it = tableUnderTest({ mode: 'append' })
  await loadSpoiled(it, [row(1, 'a'), change('d', { id: 1 }), tombstone(1)], (_, at) => at === 1)
  assert.deepEqual(outcomes(await it.replay()), ['superseded'])
  assert.deepEqual(await it.sql('SELECT _op FROM dbo.t ORDER BY _offset'), [['u'], ['d']])
  assert.deepEqual(findings(await it.verify()), { equal: 2 })
})

test('letters of a replaced topic are kept, and a reload clears them', async () => {
  const it = await withKeylessLetters('upsert', [row(1, 'a'), keyless(row(1, 'b'))])
  it.recreate([row(1, 'x'), row(2, 'y'), row(3, 'z')])
  await assert.rejects(it.replay(), { code: 'TOPIC_RECREATED' })
  await it.reset({ acceptGap: true, from: 'start' })
  await it.load()
  assert.match((await it.replay())[0].reason, /replaced/)
  await it.reset()
  assert.deepEqual(await it.letters(), [])
})

for (const [when, listed] of [
  ['before', 0],
  ['after', 1],
]) {
  test(`a letter of a load that died ${when} its commit is listed ${listed} times`, async () => {
    const it = tableUnderTest()
    await it.load([row(1, 'a')])
    it.add([keyless(row(2, 'b'))])
    const services = servicesIn(it.folder, it.settings)
    const destination = await services.destination()
    services.destination = async () => destination
    interceptCommits(destination, async (apply) => {
      if (when === 'after') await apply()
      throw new Error('crash')
    })
    assert.equal((await run(services, { once: true })).stopped.size, 1)
    it.settings.tables.t.key = ['id']
    await it.load([row(3, 'c')])
    assert.equal((await it.letters()).length, listed)
    assert.equal((await values(it)).length, 3 - listed)
  })
}

test('the command exits with 3 while letters remain, which stay with their new reason', async () => {
  const it = await withKeylessLetters('upsert', [row(1, 'a'), keyless(row(2, 'b')), keyless(row(null, 'c'))])
  const dry = await cli('dead-letters', 'replay', it.file(), '--dry-run')
  assert.match(dry.stdout, /1 replayed, 0 superseded, 1 kept\. This was a dry run/)
  const { code, stdout } = await cli('dead-letters', 'replay', it.file(), '--json')
  assert.deepEqual([code, outcomes(jsonLines(stdout))], [3, ['replayed', 'kept']])
  const listed = jsonLines((await cli('dead-letters', 'list', it.file(), '--json')).stdout)
  assert.deepEqual(
    listed.map(({ offset, reason }) => [offset, /no usable key/.test(reason)]),
    [[2, true]],
  )
})
