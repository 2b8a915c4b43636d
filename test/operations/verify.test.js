import assert from 'node:assert/strict'
import { test } from 'node:test'
import { MODES } from '#src/core/table.js'
import { topicTableOf } from '#src/operations/shared/topic-table.js'
import { verifyTable } from '#src/operations/verify/verify.js'
import { changeStream } from '../support/change-stream.js'
import { cli, eventually, jsonLines } from '../support/cli.js'
import { change, UNAVAILABLE } from '../support/debezium.js'
import { startKafka, uniqueName } from '../support/kafka/cluster.js'
import { modelRows } from '../support/model.js'
import { findings, tableUnderTest } from '../support/recovery.js'

const SEEDS = Number(process.env.MODEL_SEEDS ?? 1)
const LITTLE_MEMORY = 20_000
const differences = ({ rows: { missing, extra, different, duplicate } }) => missing + extra + different + duplicate
const inserts = (...ids) => ids.map((id) => change('c', { id, v: `v${id}` }))

for (const [index, mode] of MODES.entries()) {
  test(`${mode}: no false alarm on a whole, expired or compacted topic`, async () => {
    for (let seed = index; seed < SEEDS * MODES.length; seed += MODES.length) {
      const partitions = 1 + (seed % 3)
      const { records } = changeStream({ seed, count: 200, partitions, keys: 40, truncates: partitions === 1 })
      const it = tableUnderTest({ mode }, { batch: { maxRecords: 90 } })
      await it.load(records)
      const whole = await it.verify()
      assert.deepEqual(findings(whole), { equal: modelRows(records, mode).length }, `seed ${seed}`)
      assert.equal(whole.coverage.isWhole, true)
      assert.deepEqual(await it.verify(LITTLE_MEMORY), whole, `seed ${seed}`)
      assert.equal(whole.coverage.deadLetters, records.filter(({ event }) => event.op === 'bad').length)

      const ends = new Map(records.map(({ partition, offset }) => [partition, offset]))
      it.rewrite((line) => line.offset > ends.get(line.partition) / 2 && line)
      const expired = await it.verify()
      assert.equal(differences(expired), 0, `seed ${seed}: ${JSON.stringify(expired.examples)}`)
      assert.ok(expired.coverage.offsetsBefore > 0 && !expired.coverage.isWhole)

      const latest = new Map(records.map(({ key, offset }) => [key, offset]))
      it.rewrite((line) => (line.key === null || latest.get(line.key) === line.offset) && line)
      const compacted = await it.verify()
      assert.equal(differences(compacted), 0, `seed ${seed}: ${JSON.stringify(compacted.examples)}`)
      assert.ok(compacted.coverage.offsetsEmpty > 0)
      assert.deepEqual(await it.verify(LITTLE_MEMORY), compacted, `seed ${seed}`)
    }
  })

  test(`${mode}: finds missing, extra, different and duplicate rows, also after retention`, async () => {
    const it = tableUnderTest({ mode })
    await it.load(inserts(0, 1, 2, 3, 4, 5))
    await it.sql(
      'DELETE FROM dbo.t WHERE id = 1',
      "UPDATE dbo.t SET v = 'v2 ' WHERE id = 2",
      'INSERT INTO dbo.t FROM dbo.t WHERE id = 3',
      'INSERT INTO dbo.t (id) VALUES (99)',
    )
    const wanted = { missing: 1, extra: 1, different: 1, duplicate: mode === 'history' ? 2 : 1 }
    const found = await it.verify()
    assert.deepEqual(findings(found), { ...wanted, equal: 5 })
    assert.deepEqual(found.examples.find(({ difference }) => difference === 'different').columns, ['v'])
    assert.deepEqual(await it.verify(1000), found)
    it.rewrite((line) => line.offset > 0 && line)
    assert.deepEqual(findings(await it.verify()), { ...wanted, equal: 4, uncovered: 1 })
  })

  test(`${mode}: what is loaded while the table is read raises no alarm`, async () => {
    const it = tableUnderTest({ mode })
    await it.load(inserts(1, 2, 3))
    it.add([change('u', { id: 1, v: 'new' }), change('d', { id: 2 }), ...inserts(4)])
    const found = await it.use((site) => {
      const { warehouse } = site.destination
      const exportRows = warehouse.exportRows.bind(warehouse)
      warehouse.exportRows = (...args) => it.load().then(() => exportRows(...args))
      return verifyTable(topicTableOf(site, 't'))
    })
    assert.equal(differences(found), 0)
    assert.ok(found.rows.changing >= 3)
  })
}

test('a lost delete is found even if the row is older than the log', async () => {
  const it = tableUnderTest()
  await it.load(inserts(1, 2))
  await it.sql('CREATE TABLE dbo.before AS FROM dbo.t')
  await it.load([change('d', { id: 1 })])
  await it.sql('INSERT INTO dbo.t FROM dbo.before WHERE id = 1')
  it.rewrite((line) => line.offset > 0 && line)
  assert.deepEqual(findings(await it.verify()), { equal: 1, extra: 1 })
})

test('a row that was written after a truncate, and then compacted away, is not extra; one from before it is', async () => {
  const it = tableUnderTest()
  await it.load(inserts(1))
  await it.sql('CREATE TABLE dbo.before AS FROM dbo.t')
  await it.load([change('t', null), ...inserts(2, 3)])
  await it.sql('INSERT INTO dbo.t FROM dbo.before')
  it.rewrite((line) => line.offset % 2 && line)
  assert.deepEqual(findings(await it.verify()), { equal: 1, extra: 1, uncovered: 1 })
})

test('long values are compared to their last byte, and long keys are shown whole', async () => {
  const it = tableUnderTest({ columns: { blob: 'binary' } })
  const long = (end) => `${'x'.repeat(5000)}${end}`
  await it.load([1, 2, 3].map((n) => change('c', { id: long(n), v: long('a'), blob: Buffer.from(long('a')) })))
  await it.sql(
    `UPDATE dbo.t SET v = '${long('b')}' WHERE id LIKE '%1'`,
    `UPDATE dbo.t SET blob = '${long('b')}'::BLOB WHERE id LIKE '%2'`,
  )
  assert.deepEqual((await it.verify()).examples, [
    { difference: 'different', row: { id: long(1) }, columns: ['v'] },
    { difference: 'different', row: { id: long(2) }, columns: ['blob'] },
  ])
})

for (const mode of ['soft-delete', 'history']) {
  test(`${mode}: columns may have any name, also those that the comparison's SQL uses`, async () => {
    const it = tableUnderTest({ mode })
    const names = [
      'a',
      'e',
      's',
      'c',
      't',
      'r',
      'w',
      'n',
      'entry',
      'value',
      'batch',
      'part',
      'example',
      'constructor',
      'it\'s "x"',
    ]
    const row = (id, value) => ({ id, ...Object.fromEntries(names.map((name) => [name, value])) })
    await it.load([
      change('c', row(1, 'old')),
      change('t', null),
      change('c', row(1, 'new')),
      change('u', row(1, UNAVAILABLE)),
    ])
    const equal = mode === 'history' ? 3 : 1
    assert.deepEqual(findings(await it.verify(1)), { equal })
    await it.sql("UPDATE dbo.t SET n = 'edited'")
    it.rewrite((line) => line.offset > 0 && line)
    assert.deepEqual((await it.verify(1)).examples[0].columns, ['n'])
  })
}

test('a key that has moved between partitions is checked against its newest change', async () => {
  const it = tableUnderTest()
  await it.load([
    { ...change('u', { id: 1, v: 'second' }), timestampMs: 2000 },
    { ...change('c', { id: 1, v: 'first' }), timestampMs: 1000, partition: 1 },
  ])
  assert.deepEqual(findings(await it.verify()), { equal: 1 })
  await it.sql("UPDATE dbo.t SET v = 'first', _partition = 1")
  assert.deepEqual(findings(await it.verify()), { different: 1 })
})

test('the command exits with 1 on a difference or a recreated topic', async () => {
  const it = tableUnderTest()
  await it.load(inserts(1, 2))
  const equal = await cli('verify', it.file())
  assert.deepEqual([equal.code, equal.stdout], [0, 'dbo.t: no differences; 2 rows agree with 2 records of t.\n'])
  await it.sql('DELETE FROM dbo.t WHERE id = 2')
  const differs = await cli('verify', it.file(), 'dbo.t', '--json')
  const [{ result, examples }] = jsonLines(differs.stdout)
  assert.deepEqual([differs.code, result, examples], [1, 'differs', [{ difference: 'missing', row: { id: '2' } }]])
  it.recreate(inserts(7, 8, 9))
  const failed = await cli('verify', it.file())
  assert.equal(failed.code, 1)
  assert.match(failed.stdout, /could not be verified.*recreated/)
})

test('the command says what it could not cover, on both sides of the checkpoint', async () => {
  const it = tableUnderTest()
  await it.load(inserts(1, 2))
  it.add(inserts(3, 4, 5))
  it.rewrite((line) => line.offset > 2 && line)
  const { code, stdout } = await cli('verify', it.file())
  assert.equal(code, 1)
  assert.deepEqual(stdout.split('\n'), [
    'dbo.t: lacks changes that the topic has lost; 0 rows agree with 0 records of t.',
    '  1 offset deleted from the topic before being loaded, so the table cannot go on: see reset --accept-gap',
    '  2 offsets not loaded yet',
    '  2 offsets before what could be read (retention, or a reset)',
    '  2 rows not checked: loaded from records that were not read',
    '',
  ])
})

test('a table whose topic was deleted is not passed over', async (t) => {
  const kafka = await startKafka()
  t.after(() => kafka.close())
  const topics = [await kafka.createTopic({ name: `${uniqueName()}.gone` }), await kafka.createTopic()]
  const it = tableUnderTest({}, { source: kafka.source(topics), tables: {} })
  for (const topic of topics) await kafka.produce(topic, inserts(1))
  await it.load()
  await kafka.deleteTopic(topics[0])
  await eventually('the topic to go', async () => !(await kafka.admin.listTopics()).includes(topics[0]))
  const { code, stdout } = await cli('verify', it.file())
  assert.equal(code, 1)
  assert.match(stdout, /dbo\.gone: could not be verified\. Topic \S+ does not exist/)
  assert.match(stdout, /dbo\.t: no differences; 1 row agrees with 1 record/)
  assert.match((await cli('reset', it.file(), 'dbo.gone')).stderr, /Topic \S+ does not exist/)
})
