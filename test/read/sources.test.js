// Tables that are odd, damaged or not where they seem to be.
import assert from 'node:assert/strict'
import { readFileSync, renameSync, symlinkSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { field, withFeatures } from '../support/delta/table.js'
import { eventTable, lakeSource, NOON } from '../support/reading.js'
import { scratch } from '../support/scratch.js'

const EVENTS = "ext_onelake('lake', 'events')"

test('a variant column blocks only the queries that select it', async () => {
  const { table: named, ids } = lakeSource()
  const table = named('events')
  table.create([field('id', 'long'), field('v', 'variant'), field('ms', 'long')], {
    protocol: withFeatures('variantType'),
  })
  table.commit(await table.file(`SELECT 1::BIGINT AS id, {metadata: 'a'::BLOB, value: 'b'::BLOB} AS v, ${NOON} AS ms`))
  for (const sql of [
    `SELECT count(*) AS id FROM ${EVENTS}`,
    `SELECT * EXCLUDE (v) FROM ${EVENTS} WHERE is_new('a', ms)`,
    `WITH t AS (FROM ${EVENTS}) SELECT DISTINCT id FROM t WHERE is_new('b', ms)`,
  ])
    assert.deepEqual(await ids(sql), [1], sql)
  for (const sql of [`FROM ${EVENTS}`, `SELECT id FROM ${EVENTS} WHERE v IS NULL`, `SELECT count(v) FROM ${EVENTS}`])
    await assert.rejects(ids(sql), { code: 'UNSUPPORTED', message: /^Column v is of type variant.*Leave it out/ }, sql)
})

for (const linked of ['', '_delta_log', 'part-0.parquet'])
  test(`a link does not lead out of the source: Tables/events/${linked}`, async () => {
    const source = lakeSource()
    const table = eventTable(source)
    await table.write([[1, NOON]])
    const [path, inside, outside] = [join(table.folder, linked), join(source.root, 'moved'), join(scratch(), 'moved')]
    renameSync(path, inside)
    symlinkSync(inside, path)
    assert.deepEqual(await source.ids(`FROM ${EVENTS}`), [1])
    renameSync(inside, outside)
    symlinkSync(outside, inside)
    await assert.rejects(source.ids(`FROM ${EVENTS}`), {
      code: 'FORBIDDEN',
      message: /link leads .* out of its source/,
    })
  })

test('a damaged log is refused by name', async () => {
  const source = lakeSource()
  const table = eventTable(source)
  await table.write([[1, NOON]])
  const whole = readFileSync(table.logFile(1), 'utf8')
  const metaData = (change) => JSON.stringify({ metaData: { ...table.metadata([]).metaData, ...change } })
  for (const damaged of [
    '',
    '\n',
    '\0'.repeat(100),
    whole.slice(0, 40),
    'null',
    '7',
    '[]',
    '{}',
    '{"add":7}',
    '{"add":{}}',
    '{"remove":{"path":3}}',
    '{"protocol":{}}',
    metaData({ schemaString: '{"type":' }),
    metaData({ schemaString: '{"fields":[{}]}' }),
    metaData({ partitionColumns: null }),
  ]) {
    writeFileSync(table.logFile(1), damaged)
    await assert.rejects(source.ids(`FROM ${EVENTS}`), /0001\.json is not a whole Delta log entry/, damaged)
  }
  writeFileSync(table.logFile(1), whole)
  writeFileSync(table.logFile(1, 'checkpoint.parquet'), 'PAR1 and no more')
  await assert.rejects(source.ids(`FROM ${EVENTS}`), /0001\.checkpoint\.parquet is missing or damaged/)
})
