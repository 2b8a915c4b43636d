import assert from 'node:assert/strict'
import { createHook } from 'node:async_hooks'
import { once } from 'node:events'
import { createServer } from 'node:net'
import { test } from 'node:test'
import { setTimeout as sleep } from 'node:timers/promises'
import { openKafkaProducer } from '#src/connector/kafka.js'
import { systemClock } from '#src/core/clock.js'
import { cli, eventually, writeConnector } from '../support/cli.js'
import { runOnce, servicesIn } from '../support/in-process.js'
import { encodeBatch } from '../support/kafka/batches.js'
import { startStandIn } from '../support/kafka/cluster.js'
import { BRISK, countRows, inserts, loadGate, startConnector } from '../support/kafka/running.js'
import { scratch } from '../support/scratch.js'

const MIB = 2 ** 20
const APPEND = { tableDefaults: { mode: 'append' } }

async function standIn(t, options) {
  const kafka = await startStandIn(options)
  t.after(() => kafka.close())
  return kafka
}

/** A topic of one partition that holds so many batches of 100 records. */
function backlog({ standIn: cluster }, topic, batches, recordBytes = 5000) {
  const batch = encodeBatch(inserts(0, 100, { text: 'x'.repeat(recordBytes) }))
  cluster.createTopic(topic)
  for (let left = batches; left > 0; left--) cluster.topics.get(topic)[0].append(Buffer.from(batch))
  return topic
}

test('a stuck table stops being fetched while the others load, and catches up by itself', async (t) => {
  const kafka = await standIn(t)
  const [folder, gate, quiet] = [scratch(), loadGate('stuck'), await kafka.createTopic()]
  const stuck = backlog(kafka, 'shop.stuck', 120)
  let fetchedBytes = 0
  kafka.standIn.on('response', ({ name, bytes }) => (fetchedBytes += name === 'Fetch' ? bytes : 0))
  const settings = {
    source: kafka.source([stuck, quiet], BRISK),
    tableDefaults: { mode: 'append', exclude: ['text'], maxRecords: 1000 },
  }
  const connector = startConnector(t, folder, settings, { gate })
  await connector.until('a held load', () => gate.held)
  for (let round = 1; round <= 5; round++) {
    await kafka.produce(quiet, inserts(0, 1))
    await connector.hasApplied(round, 'dbo.t')
  }
  assert.ok(fetchedBytes < 40 * MIB, `fetched ${fetchedBytes} bytes of 60 MB`)
  connector.seen.logRange.length = 0
  await connector.until('its range', () =>
    connector.seen.logRange.some(({ topic, end }) => topic === stuck && end === 12_000),
  )
  gate.open()
  await connector.hasApplied(12_000, 'dbo.stuck')
  assert.equal(await countRows(folder, 'stuck'), 12_000)
})

for (const [name, paces] of Object.entries({ evenly: [1, 1, 1, 1], unevenly: [1, 1, 5, 20] })) {
  test(`a backlog whose partitions fill ${name} is fetched once`, async (t) => {
    const [kafka, folder] = [await standIn(t), scratch()]
    kafka.standIn.createTopic('shop.t', paces.length)
    const records = inserts(0, 10, { text: 'x'.repeat(20_000) })
    let [batches, heldBytes, fetchedBytes] = [0, 0, 0]
    for (let turn = 0; turn < 100; turn++) {
      for (const [partition, pace] of paces.entries()) {
        if (turn % pace) continue
        const timeMs = 1e12 + batches++
        const batch = encodeBatch(records, { baseTimestamp: timeMs, maxTimestamp: timeMs })
        heldBytes += batch.length
        kafka.standIn.topics.get('shop.t')[partition].append(batch)
      }
    }
    kafka.standIn.on('response', ({ name: api, bytes }) => (fetchedBytes += api === 'Fetch' ? bytes : 0))
    await runOnce(folder, { source: kafka.source(['shop.t']), tableDefaults: { mode: 'append', exclude: ['text'] } })
    assert.equal(await countRows(folder), batches * records.length)
    assert.ok(fetchedBytes < 1.2 * heldBytes, `fetched ${fetchedBytes} bytes of ${heldBytes}`)
  })
}

test('a backlog over many tables is fetched once, though loads hold reading up', async (t) => {
  const [kafka, gate] = [await standIn(t), loadGate()]
  const topics = Array.from({ length: 12 }, (_, index) => backlog(kafka, `shop.t${index}`, 16))
  let fetchedBytes = 0
  kafka.standIn.on('response', ({ name, bytes }) => (fetchedBytes += name === 'Fetch' ? bytes : 0))
  const settings = {
    source: kafka.source(topics),
    tableDefaults: { mode: 'append', exclude: ['text'], maxRecords: 400 },
  }
  const connector = startConnector(t, scratch(), settings, { gate, once: true })
  await connector.until('reading to be held up', () => gate.held && fetchedBytes > 40 * MIB)
  await sleep(500)
  gate.open()
  assert.equal((await connector.done).applied, 12 * 1600)
  const heldBytes = 12 * 1600 * 5200
  assert.ok(fetchedBytes < 1.1 * heldBytes, `fetched ${fetchedBytes} bytes of ${heldBytes}`)
})

test('tables that are stuck with all the room for reading ahead hold the others up only for a while', async (t) => {
  const [kafka, gate] = [await standIn(t), loadGate()]
  const topics = Array.from({ length: 12 }, (_, index) => backlog(kafka, `shop.t${index}`, 16))
  let aheadMs = 0
  const clock = { ...systemClock, nowMs: () => Date.now() + aheadMs }
  const tableDefaults = { mode: 'append', exclude: ['text'], maxRecords: 100 }
  const settings = { source: kafka.source(topics), tableDefaults, batch: { concurrentLoads: 12 } }
  const connector = startConnector(t, scratch(), settings, { gate, context: { clock } })
  await connector.until('every table to get records', () => ((aheadMs += 500), gate.held === topics.length))
})

test('among 200 topics, none waits for the backlog of another', async (t) => {
  const kafka = await standIn(t)
  const big = ['a', 'b'].map((name) => backlog(kafka, name, 100))
  const small = Array.from({ length: 198 }, (_, index) => backlog(kafka, `small${index}`, 1, 10))
  const finished = []
  // A pipeline of 200 tables would only slow the test down.
  function openTopic(topic) {
    const bookmarks = new Map([[0, {}]])
    const sink = {
      isOver: false,
      wanted() {},
      hasRoomFor: () => true,
      sawEnd() {},
      caughtUp: () => finished.includes(topic.name) || finished.push(topic.name),
    }
    queueMicrotask(async () => {
      await topic.verify(bookmarks)
      if (++verified === 200) release()
      await allVerified
      sink.wanted = () => bookmarks
      topic.wake()
    })
    return Object.assign(sink, {
      accept: ({ next }) => bookmarks.set(0, { next }),
      drain: async () => true,
      close: async () => {},
    })
  }
  let [verified, release] = [0]
  const allVerified = new Promise((resolve) => (release = resolve))
  const source = await servicesIn(scratch(), { source: kafka.source([...big, ...small]) }).source({})
  await source.run({ openTopic }, { once: true })
  assert.deepEqual([finished.length, finished.slice(-2).sort()], [200, big])
})

test('a restart, a moved leader and a lost broker lose and repeat nothing', async (t) => {
  const kafka = await standIn(t, { nodes: 3 })
  const [folder, topic] = [scratch(), await kafka.createTopic({ partitions: 6 })]
  const logs = kafka.standIn.topics.get(topic)
  const connector = startConnector(t, folder, { name: 'shop', source: kafka.source(topic), ...APPEND })
  const faults = [
    () => {},
    () => logs.forEach((log) => (log.leader = (log.leader + 1) % 3)),
    () => kafka.standIn.stop(0),
    () => kafka.standIn.restart(),
  ]
  for (const [index, fault] of faults.entries()) {
    await fault()
    for (const log of logs) log.append(encodeBatch(inserts(0, 5)))
    await connector.hasApplied(30 * (index + 1))
  }
  await connector.until('the offsets', () =>
    logs.every((_, index) => kafka.standIn.group('shop').offsets.get(`${topic} ${index}`) === 20),
  )
  assert.ok(connector.seen.retrying.length && connector.seen.recovered.length)
  assert.deepEqual([...(await connector.stop()).stopped], [])
  assert.equal(await countRows(folder), 120)
})

test('an unreachable broker is named and tried again, until it answers or patience ends', async (t) => {
  const kafka = await standIn(t)
  const source = kafka.source(backlog(kafka, 't', 1, 10))
  await kafka.standIn.stop()
  await assert.rejects(
    runOnce(scratch(), { source }, { patienceMs: 100 }),
    new RegExp(`Cannot reach Kafka at ${kafka.brokers}: connect ECONNREFUSED.* Gave up`),
  )
  const connector = startConnector(t, scratch(), { source }, { once: true })
  await connector.until('a retry', () => connector.seen.retrying.length)
  await kafka.standIn.resume()
  assert.equal((await connector.done).applied, 100)
})

test('a stop does not wait for a broker that is silent, and a server that is not Kafka is named', async (t) => {
  const server = createServer((socket) => socket.on('error', () => {})).listen(0, '127.0.0.1')
  t.after(() => server.close())
  await once(server, 'listening')
  const source = { type: 'kafka', brokers: [`127.0.0.1:${server.address().port}`], topics: ['t'] }
  const connector = startConnector(t, scratch(), { source })
  const [first] = await once(server, 'connection')
  first.resume().end('HTTP/1.1 400 Bad Request\r\n\r\n')
  const [second] = await once(server, 'connection')
  assert.match(connector.seen.warnings[0], /its reply is not Kafka's/)
  assert.equal((await connector.stop()).applied, 0)
  second.destroy()
})

test('an idle connector and producer long-poll, and do not spin on timers', async (t) => {
  const kafka = await standIn(t)
  const [folder, topic] = [scratch(), await kafka.createTopic()]
  const services = servicesIn(folder, { source: kafka.source(topic) })
  const producer = await openKafkaProducer(services, services.connector.source)
  await producer.send({ topic, messages: inserts(0, 1) })
  const connector = startConnector(t, folder, { source: kafka.source(topic), batch: { every: '1d' } })
  await connector.hasApplied(1)
  const counts = { fetches: 0, timers: 0 }
  kafka.standIn.on('request', ({ name }) => (counts.fetches += name === 'Fetch'))
  const hook = createHook({ init: (_, type) => (counts.timers += type === 'Timeout') }).enable()
  await sleep(600)
  hook.disable()
  const seen = { ...counts }
  await producer.disconnect()
  await eventually('a fetch', () => counts.fetches)
  assert.ok(seen.fetches < 20 && seen.timers < 100, JSON.stringify(seen))
})

test('a partition that its broker will not serve shows as retrying, alone, and goes on when it is served', async (t) => {
  const kafka = await standIn(t)
  const [bad, good] = [backlog(kafka, 'shop.bad', 1, 10), backlog(kafka, 'shop.good', 1, 10)]
  // As on a damaged disk, the batch's length reaches past the log's end.
  const batch = encodeBatch(inserts(0, 5))
  kafka.standIn.topics.get(bad)[0].append(batch)
  batch[8] ^= 1
  const [source, folder] = [kafka.source([bad, good], BRISK), scratch()]
  const single = runOnce(
    scratch(),
    { name: 'once', source, ...APPEND },
    { patienceMs: 500, signal: AbortSignal.timeout(15_000) },
  )
  const connector = startConnector(t, folder, { source, ...APPEND })
  const { applied, stopped } = await single
  assert.deepEqual([applied, [...stopped.keys()]], [200, ['dbo.bad']])
  // The two first loads may also conflict over creating the state's schema.
  const outages = () => connector.seen.retrying.filter(({ error }) => error.code !== 'WRITE_CONFLICT')
  await connector.until('a retry', () => outages().length)
  assert.deepEqual([...new Set(outages().map(({ table }) => table))], ['dbo.bad'])
  assert.match(connector.seen.warnings.at(-1), /nothing for offset 100 of partition 0 of shop\.bad/)
  batch[8] ^= 1
  await connector.hasApplied(205)
  assert.equal(await countRows(folder, 'bad'), 105)
})

test('a reset gets a running connector past a batch that its broker will not serve', async (t) => {
  const kafka = await standIn(t)
  const [folder, topic, batch] = [scratch(), backlog(kafka, 'shop.t', 1, 10), encodeBatch(inserts(0, 5))]
  kafka.standIn.topics.get(topic)[0].append(batch)
  batch[8] ^= 1
  const settings = { source: kafka.source(topic, BRISK), ...APPEND }
  const connector = startConnector(t, folder, settings)
  await connector.until('a retry', () => connector.seen.retrying.length)
  assert.equal((await cli('reset', writeConnector(folder, settings), 't', '--accept-gap', '--from', 'end')).code, 0)
  await kafka.produce(topic, inserts(0, 1))
  await connector.hasApplied(101)
  assert.deepEqual(connector.seen.stopped, [])
})
