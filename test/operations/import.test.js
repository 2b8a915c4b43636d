import assert from 'node:assert/strict'
import { createHmac } from 'node:crypto'
import { mkdirSync, utimesSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { SyncError } from '#src/core/errors.js'
import { withSession } from '#src/duckdb/engine.js'
import { erase } from '#src/operations/erase/erase.js'
import { importFiles } from '#src/operations/import/import.js'
import { topicTableOf } from '#src/operations/shared/topic-table.js'
import { DIFFERENCES } from '#src/operations/verify/findings.js'
import { cli } from '../support/cli.js'
import { DESTINATIONS, event, operatedTable } from '../support/day-two.js'
import { range } from '../support/numbers.js'
import { findings, interceptCommits } from '../support/recovery.js'
import { scratch } from '../support/scratch.js'

function saved(text, name = 'export.csv') {
  const path = join(scratch(), name)
  writeFileSync(path, text)
  return path
}

const oldRows = (...ids) => saved(`id,v\n${ids.map((id) => `${id},old\n`).join('')}`)

function importInto(it, path, { intercept, ...request } = {}) {
  return it.use((resources) => {
    if (intercept) interceptCommits(resources.destination, intercept)
    return importFiles(topicTableOf(resources, 't'), { paths: [path], ...request })
  })
}

async function differences(it) {
  const found = findings(await it.verify())
  return DIFFERENCES.filter((kind) => found[kind])
}

for (const type of DESTINATIONS)
  for (const mode of ['upsert', 'soft-delete', 'history'])
    test(`import fills only the keys that the topic has not changed: ${mode} in a ${type}`, async () => {
      const it = operatedTable({ mode }, { type })
      await it.load([event('u', 1, 'new', 5), event('d', 2, null, 6)])
      const path = oldRows(1, 2, 3, 4, 5)
      assert.equal((await importInto(it, path, { dryRun: true })).imported, 3)
      assert.deepEqual(await it.live(), ['1=new'])
      const { imported, taken } = await importInto(it, path)
      assert.deepEqual([imported, taken, await it.live()], [3, 2, ['1=new', '3=old', '4=old', '5=old']])

      await it.load([event('u', 3, 'new', 7), event('d', 4, null, 8)])
      assert.equal((await importInto(it, path)).imported, 0)
      assert.deepEqual([await it.live(), await differences(it)], [['1=new', '3=new', '5=old'], []])
    })

for (const type of DESTINATIONS)
  test(`keys that loads change during an import keep the topic's word, in a ${type}`, async () => {
    const it = operatedTable({}, { type })
    await it.load([event('c', 0, 'new', 1)])
    let attempts = 0
    const changed = new Set([0])
    async function intercept(apply) {
      if (attempts++ % 2 === 0 && attempts < 8) {
        const live = (await it.live()).map((row) => parseInt(row))
        const ids = range(1, 60)
          .filter((id) => !live.includes(id) && !changed.has(id))
          .slice(0, 8)
        ids.forEach((id) => changed.add(id))
        await it.load(ids.map((id) => event(id % 2 ? 'u' : 'd', id, 'new', attempts * 100 + id)))
      }
      return apply()
    }
    const { imported } = await importInto(it, oldRows(...range(0, 60)), { bucketRows: 20, intercept })
    const expected = range(0, 60).flatMap((id) => (!changed.has(id) ? `${id}=old` : id % 2 || !id ? `${id}=new` : []))
    assert.ok(changed.size > 16)
    assert.deepEqual([await it.live(), imported, await differences(it)], [expected.sort(), 60 - changed.size, []])
  })

test('a part that loads keep beating is cut in two', async () => {
  const it = operatedTable()
  await it.load([event('c', 0, 'new', 1)])
  let attempts = 0
  async function intercept(apply) {
    if (++attempts < 7) await it.load([event('u', 0, 'new', 1 + attempts)])
    return apply()
  }
  assert.equal((await importInto(it, oldRows(...range(1, 2001)), { intercept })).imported, 2000)
  assert.deepEqual(
    await it.sql('SELECT count(DISTINCT _loaded_at), count(DISTINCT id), count(*) FROM dbo.t WHERE id > 0'),
    [['2', '2000', '2000']],
  )
})

test('an import that dies between parts, or loses a reply, adds each row once', async () => {
  const it = operatedTable()
  await it.load([event('c', 0, 'new', 1)])
  const path = oldRows(...range(1, 61))
  let commits = 0
  async function intercept(apply) {
    const outcome = await apply()
    if (outcome !== 'committed') return outcome
    throw ++commits === 1 ? new SyncError('COMMIT_UNKNOWN', 'The reply was lost.') : new Error('It died.')
  }
  await assert.rejects(importInto(it, path, { bucketRows: 20, intercept }), /It died/)
  const before = (await it.live()).length
  assert.ok(commits === 2 && before > 1 && before < 61)
  assert.equal((await importInto(it, path)).imported, 61 - before)
  assert.deepEqual(await it.sql('SELECT count(DISTINCT id), count(*) FROM dbo.t'), [['61', '61']])
})

test('a table with no key takes each file once', async () => {
  const it = operatedTable({ mode: 'append' })
  await it.load([event('c', 1, 'new', 1)])
  const path = oldRows(2, 2)
  await importInto(it, path)
  assert.deepEqual((await importInto(it, path)).repeatedFiles, [path])
  assert.deepEqual([await it.live(), await differences(it)], [['1=new', '2=old', '2=old'], []])
})

test("before a table's first load, an import takes its key and types from the topic", async () => {
  const it = operatedTable()
  it.add([event('u', 1, '5', 5), event('d', 2, null, 6)])
  await importInto(it, saved('id,v\n1,1\n2,2\n3,3.0\n'))
  await it.load()
  assert.deepEqual([await it.live(), await differences(it)], [['1=5', '3=3.0'], []])
})

test('an import is shaped like the topic, from a folder of Parquet and CSV', async () => {
  const hashKey = 'a-key-for-hashing'
  const hashed = (id) => createHmac('sha256', hashKey).update(String(id)).digest('hex')
  const it = operatedTable(
    { hash: ['id'], exclude: ['ssn'], where: "note <> 'out'", rename: { note: 'v' } },
    { hashKey },
  )
  const change = (op, id, at) => event(op, id, null, at, { row: { id, note: 'new', ssn: 'secret', paid: true } })
  await it.load([change('c', 1, 1), change('d', 2, 2)])
  const folder = join(scratch(), 'export')
  mkdirSync(folder)
  writeFileSync(join(folder, '_SUCCESS'), '')
  writeFileSync(
    join(folder, 'a.csv'),
    'id,note,ssn,paid\n1,old,secret,t\n2,old,secret,f\n3,out,secret,t\n4,old,secret,f\n',
  )
  await withSession((session) =>
    session.run(`COPY (SELECT 5 AS id, 'old' AS note, 'secret' AS ssn, TRUE AS paid) TO '${folder}/b.parquet'`),
  )
  await importInto(it, folder)
  assert.deepEqual(await it.live(), [`${hashed(1)}=new`, `${hashed(4)}=old`, `${hashed(5)}=old`].sort())
  assert.deepEqual(await it.sql("SELECT count_if(paid), count_if(t::VARCHAR LIKE '%secret%') FROM dbo.t AS t"), [
    ['2', '0'],
  ])
})

test('an import brings back no key that was pruned or truncated, or that an old file cannot know of', async () => {
  const it = operatedTable()
  await it.load([event('c', 1, 'a', 1), event('c', 2, 'a', 9)])
  await it.prune(5)
  it.rewrite((line) => line.offset > 0 && line)
  const path = oldRows(1, 3)
  utimesSync(path, 1e9, 1e9)
  await assert.rejects(importInto(it, path), /--allow-old-files/)
  await importInto(it, path, { allowOldFiles: true })
  assert.deepEqual(await it.live(), ['2=a', '3=old'])
  await it.load([{ ...event('t', 0, null, 10, { row: null }), key: null }])
  await assert.rejects(importInto(it, oldRows(4)), /truncate/)
})

test('an import brings back no erased key', async () => {
  const it = operatedTable()
  await it.load([event('c', 1, 'a', 1)])
  await erase(it.services(), 'dbo.t', [['id', '2']])
  assert.deepEqual([(await importInto(it, oldRows(2, 3))).imported, await it.live()], [1, ['1=a', '3=old']])
})

test("in a shared table an import fills one topic's rows, whatever keys the others have", async () => {
  const it = operatedTable({ name: 'dbo.t', addColumns: { tenant: '{table}' } })
  it.settings.tables.u = it.settings.tables.t
  await it.load([event('c', 1, 'new', 1), event('c', 2, 'other', 2, { topic: 'u' })])
  await importInto(it, oldRows(1, 2))
  assert.deepEqual(await it.sql('SELECT tenant, id, v FROM dbo.t ORDER BY ALL'), [
    ['t', '1', 'new'],
    ['t', '2', 'old'],
    ['u', '2', 'other'],
  ])
  assert.deepEqual(await differences(it), [])
})

test('an export that does not suit the table changes nothing', async () => {
  const it = operatedTable()
  await it.load([event('c', 1, 20_000, 1)])
  const refusals = {
    'id,v\n2,1\n,2\n3,4,5\n': /bad \(2\)[^]*line 3: it has no usable key/,
    'id,v\n2,2026-01-31\n': /column v is bigint/,
    'id,v\n002,1\n': /column id is bigint/,
    'id\n2\n': /lacks v.*--allow-missing-columns/,
    'v\n2\n': /no column id/,
    'id;v\n2;1.234\n': /decimalSeparator.*--set/,
  }
  for (const [text, message] of Object.entries(refusals)) await assert.rejects(importInto(it, saved(text)), message)
  await assert.rejects(importInto(it, 'missing.csv'), /no file or folder missing.csv/)
  assert.deepEqual(await it.live(), ['1=20000'])
})

test('the command takes settings for reading, and shows its progress', async () => {
  const it = operatedTable()
  await it.load([event('c', 1, 5, 1)])
  const options = ['--set', 'decimalSeparator=,', '--set', 'header=id,v']
  const { code, stdout, stderr } = await cli('import', it.file(), 'dbo.t', saved('1;7\n2;1.234\n'), ...options)
  assert.deepEqual([code, await it.live()], [0, ['1=5', '2=1234']])
  assert.match(stdout, /Imported 1 row into dbo.t.\n {2}1 row skipped/)
  assert.match(stderr, /Importing .* 100%/)
})
