import assert from 'node:assert/strict'
import { test } from 'node:test'
import { gzipSync } from 'node:zlib'
import { timeCli } from '../../bench/support/measure.js'
import { cli, writeConnector } from '../support/cli.js'
import { tombstone } from '../support/debezium.js'
import { sqlIn } from '../support/in-process.js'
import { encodeBatch } from '../support/kafka/batches.js'
import { zstdFrame } from '../support/kafka/compression.js'
import { countRows, inserts, startConnector, topicOnStandIn } from '../support/kafka/running.js'

const MAX_MIB = 768

test(`a record that expands to nearly the largest batch is a dead letter, in under ${MAX_MIB} MiB`, async (t) => {
  const { log, add, folder, settings } = await topicOnStandIn(t)
  const huge = { key: '{"id":0}', value: Buffer.alloc(250 * 2 ** 20, 'x') }
  add(0, 1)
  log.append(encodeBatch([huge], { attributes: 1, compress: (bytes) => gzipSync(bytes, { level: 1 }) }))
  add(1, 2)
  const mib = await peakMib({ folder, settings }, 3)
  const file = writeConnector(folder, settings)
  assert.ok(mib < MAX_MIB, `${mib} MiB`)
  // It has no stored value, and must not pass for its key's tombstone.
  log.deleteBefore(3)
  await cli('dead-letters', 'replay', file)
  assert.match((await cli('dead-letters', 'list', file)).stdout, /over the size limit/)
  assert.equal(await countRows(folder), 2)
})

/** Each run of one byte that fills a block takes four. */
function runLengthZstd(bytes) {
  const blocks = []
  for (let at = 0; at < bytes.length; at += 2 ** 17) {
    const block = bytes.subarray(at, at + 2 ** 17)
    const isRun = block.subarray(1).equals(block.subarray(0, -1))
    blocks.push(isRun ? [1, block.length, block.subarray(0, 1)] : [0, block.length, block])
  }
  return zstdFrame(blocks)
}

async function peakMib({ folder, settings }, status) {
  const file = writeConnector(folder, { ...settings, source: { ...settings.source, sessionTimeout: '1m' } })
  return (await timeCli(['run', file, '--once'], { accepted: [status] })).mib
}

test(`sixteen records of 15 MB in one batch of zstd load in under ${MAX_MIB} MiB`, async (t) => {
  const rig = await topicOnStandIn(t)
  const records = inserts(0, 16, { text: 'x'.repeat(15_000_000) })
  rig.log.append(encodeBatch(records, { attributes: 4, compress: runLengthZstd }))
  const mib = await peakMib(rig, 0)
  assert.ok(mib < MAX_MIB, `${mib} MiB`)
  assert.deepEqual(await sqlIn(rig.folder, 'SELECT count(*), min(strlen(text)) FROM dbo.t'), [['16', '15000000']])
})

test(`twelve tables that get records of 15 MB at the same moment load in under ${MAX_MIB} MiB`, async (t) => {
  const rig = await topicOnStandIn(t)
  const topics = Array.from({ length: 12 }, (_, index) => `t${index}`)
  const batch = encodeBatch(inserts(0, 2, { text: 'x'.repeat(15_000_000) }), { attributes: 4, compress: runLengthZstd })
  for (const topic of topics) {
    rig.standIn.createTopic(topic, 1)
    rig.standIn.topics.get(topic)[0].append(Buffer.from(batch))
  }
  rig.settings.source.topics = topics
  const mib = await peakMib(rig, 0)
  assert.ok(mib < MAX_MIB, `${mib} MiB`)
  assert.deepEqual(await sqlIn(rig.folder, 'SELECT count(*), min(strlen(text)) FROM dbo.t11'), [['2', '15000000']])
})

test(`records over the limit that wait in several partitions at once take under ${MAX_MIB} MiB`, async (t) => {
  const rig = await topicOnStandIn(t, { partitions: 4 })
  const huge = { key: '{"id":0}', value: Buffer.alloc(120 * 2 ** 20, 'x') }
  const batch = encodeBatch([huge, huge], { attributes: 4, compress: runLengthZstd })
  for (const log of rig.standIn.topics.get('t')) log.append(Buffer.from(batch))
  rig.add(0, 1)
  const mib = await peakMib(rig, 3)
  assert.ok(mib < MAX_MIB, `${mib} MiB`)
  assert.equal(await countRows(rig.folder), 1)
})

for (const partitions of [1, 2]) {
  test(`a tombstone can follow a record whose memory has been freed, in ${partitions} partitions`, async (t) => {
    const { log, add, folder, settings } = await topicOnStandIn(t, { partitions })
    const huge = (id) => inserts(id, id + 1, { text: 'x'.repeat(10_000_000) })
    add(0, 1)
    log.append(encodeBatch(huge(1)))
    log.append(encodeBatch([tombstone(1)]))
    log.append(encodeBatch([...huge(2), tombstone(2), ...huge(3)], { attributes: 4, compress: runLengthZstd }))
    const { applied, stopped } = await startConnector(t, folder, settings, { once: true }).done
    assert.deepEqual([applied, [...stopped]], [6, []])
    assert.deepEqual(await sqlIn(folder, 'SELECT id FROM dbo.t ORDER BY id'), [['0'], ['3']])
  })
}

test('in a routed topic, a record over the limit is a dead letter of no route, compressed or not', async (t) => {
  const { log, add, folder, settings } = await topicOnStandIn(t)
  const huge = inserts(0, 1, { kind: 'a', text: 'x'.repeat(65 * 2 ** 20) })
  log.append(encodeBatch(huge))
  log.append(encodeBatch(huge, { attributes: 4, compress: runLengthZstd }))
  add(1, 2, { kind: 'a' })
  const tables = { t: { routeBy: 'kind', name: 'dbo.{route}' } }
  const { seen, done } = startConnector(t, folder, { ...settings, tables }, { once: true })
  const { applied, deadLetters, stopped } = await done
  assert.deepEqual([applied, deadLetters, [...stopped]], [1, 2, []])
  assert.ok(seen.loaded.every(({ table, tally }) => table !== 'dbo.a' || !tally.deadLetters))
})
