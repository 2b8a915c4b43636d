// Records that Kafka no longer has, or does not give, and that must not go missing in silence.
import assert from 'node:assert/strict'
import { describe, test } from 'node:test'
import { DAY_MS, systemClock } from '#src/core/clock.js'
import { cli, writeConnector } from '../support/cli.js'
import { runOnce, servicesIn } from '../support/in-process.js'
import { encodeBatch, TRANSACTIONAL } from '../support/kafka/batches.js'
import { countRows, inserts, startConnector, statusOf, topicOnStandIn } from '../support/kafka/running.js'
import { scratch } from '../support/scratch.js'

const stopOf = ({ stopped }) => stopped.get('dbo.t')
const later = (ms) => ({ clock: { ...systemClock, nowMs: () => Date.now() + ms } })

describe('retention on a partition that has no position yet', () => {
  for (const [name, partitions, start] of [
    ['was empty', 2, 0],
    ['was added later', 1, 0],
    ['had already lost all that it held', 2, 10],
  ]) {
    test(`is a stop where the partition ${name}`, async (t) => {
      const { standIn, add, folder, settings } = await topicOnStandIn(t, { partitions })
      add(0, 40)
      if (start) standIn.topics.get('t')[1].deleteBefore(add(200, 200 + start, {}, 1) + start)
      assert.equal((await runOnce(folder, settings)).applied, 40)
      assert.equal(stopOf(await runOnce(folder, settings)), undefined)
      standIn.grow('t', 2)
      add(40, 100, {}, 1)
      standIn.topics.get('t')[1].deleteBefore(start + 60)
      assert.equal((await statusOf(folder, settings)).reason, 'POSITION_OUT_OF_RANGE')
      assert.match(stopOf(await runOnce(folder, settings)).message, /partition 1 .* 60 records were deleted/)
      if (partitions > 1) return
      const file = writeConnector(folder, settings)
      assert.match((await cli('verify', file)).stdout, /60 offsets deleted from the topic/)
      assert.equal((await cli('reset', file, 't', '--accept-gap')).code, 0)
      add(100, 101, {}, 1)
      assert.equal((await runOnce(folder, settings)).applied, 1)
    })
  }
})

describe('a compacted topic', () => {
  /** Loaded up to offset 10. Then offsets 10 to 19 are removed, unread. */
  async function compacted(t, policy = 'compact,delete') {
    const rig = await topicOnStandIn(t, { topicSettings: { 'cleanup.policy': policy } })
    rig.add(0, 10)
    await runOnce(rig.folder, rig.settings)
    for (const from of [10, 20]) rig.add(from, from + 10)
    rig.log.compact(10, 20)
    return rig
  }

  test('stops when missing offsets may be older than its tombstones live, and goes on after a reset', async (t) => {
    const { standIn, folder, settings } = await compacted(t)
    standIn.topics.get('t').settings['delete.retention.ms'] = '1'
    const { code, message } = stopOf(await runOnce(folder, settings))
    assert.equal(code, 'POSITION_OUT_OF_RANGE')
    assert.match(message, /after offset 10 .*delete\.retention\.ms.*--accept-gap.*onSnapshot: replace.*prune/)
    assert.equal(await countRows(folder), 10)
    assert.equal((await cli('reset', writeConnector(folder, settings), 't', '--accept-gap')).code, 0)
    const result = await runOnce(folder, settings)
    assert.deepEqual([result.applied, stopOf(result)], [10, undefined])
  })

  test('stops for a batch that was thinned, too', async (t) => {
    const { log, add, folder, settings } = await topicOnStandIn(t, { topicSettings: { 'cleanup.policy': 'compact' } })
    add(0, 10)
    await runOnce(folder, settings)
    log.append(encodeBatch(inserts(10, 12), { lastOffsetDelta: 4 }))
    assert.match(stopOf(await runOnce(folder, settings, later(2 * DAY_MS))).message, /Compaction has removed/)
  })

  test('reads on past offsets that went missing lately', async (t) => {
    const { folder, settings, count } = await compacted(t)
    assert.deepEqual([(await runOnce(folder, settings, later(DAY_MS / 2))).applied, count.DescribeConfigs], [10, 1])
  })

  test('reads on after a long stop if only markers and aborted records lie between', async (t) => {
    const { log, add, folder, settings } = await topicOnStandIn(t, { topicSettings: { 'cleanup.policy': 'compact' } })
    add(0, 10)
    await runOnce(folder, settings)
    log.append(encodeBatch(inserts(10, 20), { attributes: TRANSACTIONAL, producerId: 1 }))
    log.endTransaction(1, false)
    add(20, 30)
    assert.equal((await runOnce(folder, settings, later(2 * DAY_MS))).applied, 10)
  })

  test('loads from its start over several runs, however old its gaps are', async (t) => {
    const { log, folder, settings } = await topicOnStandIn(t, { topicSettings: { 'cleanup.policy': 'compact' } })
    const timeMs = Date.now() - 30 * DAY_MS
    for (const from of [0, 10]) {
      log.append(encodeBatch(inserts(from, from + 10), { lastOffsetDelta: 19, baseTimestamp: timeMs }))
      assert.equal((await runOnce(folder, settings)).applied, 10)
    }
  })

  test('where the broker does not tell its settings, stops until the connector file does', async (t) => {
    const { standIn, folder, settings, count } = await compacted(t)
    standIn.hidesSettings = true
    const hourLater = later(3_600_000)
    const { message } = stopOf(await runOnce(folder, settings, hourLater))
    assert.match(message, /after offset 10 .*Grant DescribeConfigs.*source\.deleteRetention/)
    assert.deepEqual([await countRows(folder), count.DescribeConfigs], [10, 1])
    const told = (deleteRetention) => ({ ...settings, source: { ...settings.source, deleteRetention } })
    assert.match(stopOf(await runOnce(folder, told('30m'), hourLater)).message, /--accept-gap/)
    assert.equal((await runOnce(folder, told('1d'), hourLater)).applied, 10)
  })
})

test("a listed topic of Debezium's transaction notes is not behind", async (t) => {
  const { log, add, folder, settings } = await topicOnStandIn(t)
  const note = { status: 'BEGIN', id: '571:53195829', event_count: null, data_collections: null, ts_ms: 1 }
  log.append(encodeBatch([{ key: '{"id":"571:53195829"}', value: JSON.stringify(note) }]))
  assert.equal((await runOnce(folder, settings)).applied, 0)
  const { state, lagRecords, message } = await statusOf(folder, settings)
  assert.deepEqual([state, lagRecords], ['new', 0])
  assert.match(message, /holds no table's changes/)
  add(0, 1)
  assert.equal((await statusOf(folder, settings)).state, 'behind')
})

describe('two connector files with one name and different destinations', { concurrency: 2 }, () => {
  async function twoTopics(t) {
    const rig = await topicOnStandIn(t)
    rig.standIn.createTopic('u')
    rig.settings.source.topics.push('u')
    const addToBoth = (from) => {
      for (const topic of ['t', 'u']) rig.standIn.topics.get(topic)[0].append(encodeBatch(inserts(from, from + 10)))
    }
    addToBoth(0)
    return { ...rig, addToBoth, members: () => rig.standIn.group('shop').members.size }
  }

  test('each get every table', async (t) => {
    const { settings, addToBoth, members } = await twoTopics(t)
    const both = [scratch(), scratch()].map((folder) => startConnector(t, folder, settings))
    await both[0].until('one group', () => members() === 2 && both.every(({ seen }) => seen.rebalanced.length))
    addToBoth(10)
    for (const connector of both) await connector.hasApplied(40)
    assert.match(both.flatMap(({ seen }) => seen.warnings).join(), /load the same topics into different tables/)
  })

  test("--once does not take the group's offsets for its own checkpoints", async (t) => {
    const { standIn, settings, folder } = await twoTopics(t)
    const other = startConnector(t, folder, settings)
    await other.until('its offsets', () => [...standIn.group('shop').offsets.values()].join() === '10,10')
    // The same path on a machine of the same name, as two containers may have.
    const elsewhere = scratch()
    const prepare = (services) => {
      const destination = servicesIn(elsewhere, settings).destination()
      services.destination = () => destination
    }
    assert.equal((await startConnector(t, folder, settings, { once: true, prepare }).done).applied, 20)
    assert.deepEqual([await countRows(elsewhere), await countRows(elsewhere, 'u')], [10, 10])
  })
})

test('check names the topic whose records fail, and reports no outage', async (t) => {
  const { standIn, log, folder, settings } = await topicOnStandIn(t)
  const notLoaded = Array.from({ length: 12 }, (_, index) => `good${index}`)
  for (const topic of notLoaded) {
    standIn.createTopic(topic)
    standIn.topics.get(topic)[0].append(encodeBatch(inserts(0, 5)))
  }
  standIn.topics.set('bad', standIn.topics.get('t'))
  standIn.topics.delete('t')
  log.append(encodeBatch([{ value: Buffer.of(0, 0, 0, 0, 1, 2) }]))
  const source = { ...settings.source, topics: ['bad', ...notLoaded] }
  const { code, stdout, stderr } = await cli('check', writeConnector(folder, { ...settings, source }))
  assert.equal(code, 1)
  assert.match(stdout, /\bbad\b/)
  assert.doesNotMatch(stdout + stderr, /Cannot reach/)
})
