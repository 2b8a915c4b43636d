import assert from 'node:assert/strict'
import { readdirSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { readRows } from '#src/connector/reading.js'
import { change } from '../support/debezium.js'
import { field, removal, withFeatures } from '../support/delta/table.js'
import { inlineVector, withVector } from '../support/delta/vectors.js'
import { changeLogIn, runOnce, servicesIn } from '../support/in-process.js'
import { seeded } from '../support/random.js'
import { EVENT_FIELDS, eventTable, HOUR, lakeSource, NOON } from '../support/reading.js'

const newBy = (column) => `SELECT * FROM ext_onelake('lake', 'events') e WHERE is_new('c', e."${column}")`
const NEW = newBy('ms')

function setUp(settings, options) {
  const source = lakeSource(settings)
  return { ...source, table: eventTable(source, 'events', options) }
}

const storedFiles = (folder) =>
  readdirSync(join(folder, 'data'), { recursive: true }).filter((path) => /\.(json|parquet)$/.test(path))

for (const column of ['ms', 'at'])
  test(`ties and late commits arrive once, on ${column}`, async () => {
    const { table, ids } = setUp()
    const sql = newBy(column)
    await table.write([
      [1, NOON - 9 * HOUR],
      [2, NOON],
    ])
    assert.deepEqual(await ids(sql, { preview: true }), [1, 2])
    assert.deepEqual(await ids(sql), [1, 2])
    assert.deepEqual(await ids(sql), [])
    await table.write([
      [3, NOON],
      [4, NOON - HOUR],
      [5, NOON - HOUR - 1],
      [6, NOON + 1],
    ])
    assert.deepEqual(await ids(sql), [3, 4, 5, 6])
    assert.deepEqual(await ids(sql), [])
  })

test('compaction repeats nothing, even when it swallows unread rows and the old files are vacuumed', async () => {
  const { table, ids } = setUp()
  const first = await table.write([
    [1, NOON - 2 * HOUR],
    [2, NOON],
  ])
  await ids(NEW)
  const second = await table.write([[3, NOON]])
  const rows = [
    [3, NOON],
    [2, NOON],
    [1, NOON - 2 * HOUR],
  ]
  const compacted = await table.write(rows, [first, second], { dataChange: false })
  assert.deepEqual(await ids(NEW), [3])
  await table.write(rows, [compacted])
  assert.deepEqual(await ids(NEW), [])
})

test('identical rows are counted, and an update that keeps its time arrives', async () => {
  const { table, ids, rows } = setUp()
  const twin = [1, NOON]
  const first = await table.write([twin, twin, [2, NOON, 'a']])
  assert.deepEqual(await ids(NEW), [1, 1, 2])
  const second = await table.write([twin])
  assert.deepEqual(await ids(NEW), [1])
  const third = await table.write([twin, twin, twin, twin, twin, [2, NOON, 'b']], [first, second])
  assert.deepEqual(await ids(NEW), [1, 1, 2])
  await table.write([twin, [2, NOON, 'a']], [third])
  assert.deepEqual(
    (await rows(NEW)).map(({ note }) => note),
    ['a'],
  )
})

test('a delete by deletion vector delivers nothing, and an update by one only the new row', async () => {
  const { table, ids } = setUp()
  const file = await table.write([
    [1, NOON],
    [2, NOON],
    [3, NOON],
  ])
  await ids(NEW)
  const thinned = withVector(file, inlineVector([0]))
  table.commit({ protocol: withFeatures('deletionVectors') }, removal(file), thinned)
  assert.deepEqual(await ids(NEW), [])
  table.commit(removal(thinned), withVector(file, inlineVector([0, 1])), await table.eventFile([[2, NOON, 'x']]))
  assert.deepEqual(await ids(NEW), [2])
})

test('a row with no time arrives once, however far the mark moves', async () => {
  const { table, ids } = setUp()
  const first = await table.write([
    [1, null],
    [2, NOON],
  ])
  assert.deepEqual(await ids(NEW), [1, 2])
  await table.write([[3, NOON + 9 * HOUR]])
  assert.deepEqual(await ids(NEW), [3])
  await table.write(
    [
      [1, null],
      [2, NOON],
      [4, null],
    ],
    [first],
  )
  assert.deepEqual(await ids(NEW), [4])
})

test('a row dated in the future arrives once, and does not carry the mark with it', async () => {
  const { table, ids } = setUp()
  const future = [1, Date.UTC(9999, 0)]
  const first = await table.write([future, [2, NOON]])
  assert.deepEqual(await ids(newBy('at')), [1, 2])
  await table.write([future, [2, NOON], [3, NOON + 1]], [first])
  assert.deepEqual(await ids(newBy('at')), [3])
})

test('a first run on an empty table holds nothing back', async () => {
  const { table, ids } = setUp()
  assert.deepEqual(await ids(NEW), [])
  await table.write([
    [1, -62_135_596_800_000],
    [2, NOON],
  ])
  assert.deepEqual(await ids(NEW), [1, 2])
})

test('an added column repeats nothing when files are rewritten', async () => {
  const { table, ids } = setUp()
  const first = await table.write([[1, NOON]])
  await ids(NEW)
  table.commit(table.metadata([field('extra', 'string'), ...EVENT_FIELDS]))
  await table.write(
    [
      [1, NOON],
      [2, NOON],
    ],
    [first],
  )
  assert.deepEqual(await ids(NEW), [2])
})

test('a longer lookback applies from then on, and repeats nothing', async () => {
  const { table, folder, ids } = setUp({ read: { lookback: '1s' } })
  const rows = [
    [1, NOON - 5000],
    [2, NOON],
  ]
  const first = await table.write(rows)
  await ids(NEW)
  const patient = lakeSource({ read: { lookback: '1d' } }, folder)
  await table.write([...rows, [3, NOON + 9 * HOUR]], [first])
  assert.deepEqual(await patient.ids(NEW), [3])
  await table.write([[4, NOON + HOUR]])
  assert.deepEqual(await patient.ids(NEW), [4])
})

test('files that were read, or that only hold their old rows, are not opened', async () => {
  const { table, ids } = setUp()
  const read = await table.write([[1, NOON]])
  const early = await table.write([[2, NOON - 2 * HOUR]])
  await ids(NEW)
  const old = await table.write([[2, NOON - 2 * HOUR]], [early], { dataChange: false })
  for (const { add } of [read, old]) rmSync(join(table.folder, add.path))
  await table.write([[3, NOON + 1]])
  assert.deepEqual(await ids(NEW), [3])
})

test('what is stored stays bounded, and an idle run stores nothing', async () => {
  const { table, folder, ids } = setUp()
  for (let hour = 0; hour < 8; hour++) {
    await table.write([[hour, NOON + hour * HOUR]])
    assert.deepEqual(await ids(NEW), [hour])
  }
  const files = storedFiles(folder)
  assert.equal(files.length, 4, 'two versions, and the fingerprints of two hours')
  await ids(NEW)
  assert.deepEqual(storedFiles(folder), files)
})

test('a failed query and a reader that leaves early keep the mark', async () => {
  const { table, folder, settings, ids } = setUp()
  await table.write([
    [1, NOON, 'secret-value'],
    [2, NOON],
  ])
  const failing = NEW.replace('*', 'note::INTEGER')
  await assert.rejects(ids(failing), (error) => /Conversion Error/.test(error.message) && !/secret/.test(error.message))
  for await (const _ of readRows(servicesIn(folder, settings), NEW)) break
  assert.deepEqual(await ids(NEW), [1, 2])
})

for (const rivalRuns of [1, 4])
  test(`a run that ${rivalRuns} others overtook does not move the mark`, async () => {
    const { table, folder, settings, ids } = setUp()
    await table.write([[0, NOON]])
    const slow = readRows(servicesIn(folder, settings), NEW)
    await slow.next()
    for (let id = 1; id <= rivalRuns; id++) {
      await table.write([[id, NOON + id]])
      await ids(NEW)
    }
    await assert.rejects(slow.next(), /Another run moved cursor c/)
    assert.deepEqual(await ids(NEW), [])
  })

test('a name that follows one column is refused for another', async () => {
  const { table, ids } = setUp()
  await table.write([[1, NOON]])
  await ids(NEW)
  await assert.rejects(ids(newBy('at')), { code: 'USAGE', message: /follows another column: ms of lake.dbo.events/ })
  assert.deepEqual(await ids(newBy('at').replace("'c'", "'C'")), [1])
})

for (const seed of [1, 2])
  test(`random appends, updates, deletes and compactions deliver each new row once (seed ${seed})`, async () => {
    const { below } = seeded(seed)
    const { table, rows } = setUp({}, { withStats: seed === 1 })
    const files = new Map()
    let now = NOON
    const fresh = () => [below(4), below(8) ? now - below(2) * 0.5 * HOUR : null, `v${below(2)}`]
    const content = () => [...files.values()].flat().map(String)
    const write = async (list, old = []) => {
      files.set(await table.write(list, old), list)
      for (const file of old) files.delete(file)
    }
    for (let round = 0; round < 15; round++) {
      const before = content()
      // One kind of change in a round: a copy that is deleted and added between two reads may count either way.
      const old = below(2) ? [...files.keys()].filter(() => below(2)) : []
      const kept = old.flatMap((file) => files.get(file))
      const added = Array.from({ length: 1 + below(4) }, fresh)
      const isDeleted = (row) => !below(5) && !added.map(String).includes(String(row))
      await write([...kept.filter((row) => !isDeleted(row)), ...added], old)
      const expected = content().filter((row) => !(before.includes(row) && before.splice(before.indexOf(row), 1)))
      const delivered = (await rows(NEW)).map(({ id, ms, note }) => String([id, ms, note]))
      assert.deepEqual(delivered.sort(), expected.sort(), `round ${round}`)
      now += below(3) * 0.5 * HOUR
    }
  })

test("a connector's own lakehouse table is followed exactly by _loaded_at", async () => {
  const { folder, ids } = lakeSource()
  const log = changeLogIn(folder)
  const settings = {
    source: log.source,
    destination: { type: 'lakehouse', path: 'lake' },
    tables: { t: { mode: 'append' } },
  }
  for (const loaded of [[1, 2], [], [3]]) {
    log.add(loaded.map((id) => change('c', { id })))
    await runOnce(folder, settings)
    assert.deepEqual(await ids("SELECT id FROM ext_onelake('lake', 't') WHERE is_new('c', _loaded_at)"), loaded)
  }
  assert.ok(storedFiles(folder).every((path) => path.endsWith('.json')))
})

const LONG_AGO = NOON - 1000 * HOUR

test('an old row arrives once, whether it is appended, merged in, or compacted before it is read', async () => {
  const { table, ids } = setUp()
  const [one, two, three, four] = [1, 2, 3, 4].map((id) => [id, LONG_AGO])
  const first = await table.write([one, [9, NOON]])
  await ids(NEW)
  const second = await table.write([two, one])
  assert.deepEqual(await ids(NEW), [1, 2])
  const merged = await table.rewrite([one, one, two, three, [9, NOON]], [first, second])
  assert.deepEqual(await ids(NEW), [3])
  const third = await table.write([four])
  await table.rewrite([one, one, two, three, four, [9, NOON]], [merged, third], { dataChange: false })
  assert.deepEqual([await ids(NEW), await ids(NEW)], [[4], []])
})

test('an old row that was vacuumed unread arrives all the same, with the rows of its new file', async () => {
  const { table, ids } = setUp()
  const rows = [
    [1, LONG_AGO],
    [2, NOON],
  ]
  const first = await table.write(rows)
  await ids(NEW)
  const second = await table.write([[3, LONG_AGO]])
  await table.write([...rows, [3, LONG_AGO]], [first, second], { dataChange: false })
  assert.deepEqual(await ids(NEW), [1, 3])
})

for (const column of ['ms', '_loaded_at'])
  test(`rows that RESTORE brings back arrive again, on ${column}`, async () => {
    const source = lakeSource()
    const table = source.table('events')
    table.create([field('id', 'long'), field('ms', 'long'), field('_loaded_at', 'timestamp')])
    const load = async (values, ...old) => {
      const file = await table.file(
        `SELECT *, make_timestamptz(ms * 1000) AS _loaded_at FROM (VALUES ${values}) t(id, ms)`,
      )
      table.commit(...old.map(removal), file, { txn: { appId: 'onelake-sync', version: table.version + 1 } })
      return file
    }
    const first = await load(`(1, ${LONG_AGO}), (2, ${LONG_AGO})`)
    await source.ids(newBy(column))
    const second = await load(`(1, ${NOON}), (2, ${LONG_AGO})`, first)
    assert.deepEqual(await source.ids(newBy(column)), [1])
    table.commit({ commitInfo: { operation: 'RESTORE' } }, removal(second), first)
    assert.deepEqual(
      (await source.rows(newBy(column))).map(({ id, ms }) => [id, ms]),
      [[1, LONG_AGO]],
    )
  })

test('a table that is made anew, or whose log has been cleaned up since, is read from the start', async () => {
  const source = setUp()
  await source.table.write([[1, NOON]])
  await source.ids(NEW)
  rmSync(source.table.folder, { recursive: true })
  const table = eventTable(lakeSource({}, source.folder))
  const first = await table.write([[2, LONG_AGO]])
  assert.deepEqual([await source.ids(NEW), await source.ids(NEW)], [[2], []])
  const second = await table.write([[3, LONG_AGO - 9 * HOUR]])
  table.commit({ commitInfo: {} })
  const header = [{ protocol: { minReaderVersion: 1, minWriterVersion: 2 } }, table.metadata(EVENT_FIELDS)]
  await table.checkpointFile(table.logFile(3, 'checkpoint.parquet'), [...header, first, second])
  for (const version of [0, 1, 2]) rmSync(table.logFile(version))
  assert.deepEqual(await source.ids(NEW), [2, 3])
})

test('a cursor follows a date, in a column or a partition', async () => {
  for (const partitionColumns of [[], ['day']]) {
    const source = lakeSource()
    const table = source.table('events')
    table.create([field('id', 'long'), field('day', 'date')], { partitionColumns })
    for (const [id, day] of ['2025-01-05', '2025-01-05', '2025-01-04', '2024-01-01', '2025-01-06'].entries()) {
      const stats = { minValues: { day }, maxValues: { day }, nullCount: { day: 0 } }
      table.commit(
        await table.file(`SELECT ${id}::BIGINT AS id, DATE '${day}' AS day`, { stats, partitionValues: { day } }),
      )
      assert.deepEqual(await source.ids(newBy('day')), [id])
    }
  }
})
