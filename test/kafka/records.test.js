import assert from 'node:assert/strict'
import { execFile } from 'node:child_process'
import { after, describe, test } from 'node:test'
import { promisify } from 'node:util'
import { gzipSync } from 'node:zlib'
import { compressFrameSync } from 'lz4-napi'
import { compressSync } from 'snappy'
import { headerOf } from '#src/changes/headers.js'
import { partOf } from '#src/core/records.js'
import { runOnce, servicesIn } from '../support/in-process.js'
import { encodeBatch } from '../support/kafka/batches.js'
import { startKafka, startStandIn, uniqueName } from '../support/kafka/cluster.js'
import { produceWith, storedZstd, xerial, zstdFrame } from '../support/kafka/compression.js'
import { NO_KCAT } from '../support/kafka/mock-cluster.js'
import { countRows, inserts } from '../support/kafka/running.js'
import { eventually } from '../support/cli.js'
import { scratch } from '../support/scratch.js'

const [kafka, fake] = await Promise.all([startKafka(), startStandIn()])
after(() => Promise.all([kafka.close(), fake.close()]))

const HEADER = Buffer.from('h')
const text = (part) => part && String(part)
const valuesOf = (records) => records.map(({ value }) => value)

async function withLog(cluster, topic, work) {
  const log = await servicesIn(scratch(), { source: cluster.source(topic) }).recordLog()
  return work(log).finally(() => log.close())
}

const scan = (cluster, topic, from = 0, until = Infinity) =>
  withLog(cluster, topic, async (log) => {
    const records = []
    for await (const run of log.scan(topic, 0, from, until)) {
      for (let index = 0; index < run.count; index++) {
        const [key, value] = ['keyStart', 'valueStart'].map((part) => text(partOf(run, index, part)))
        const header = text(headerOf(run, index, HEADER))
        records.push({ offset: run.offsets[index], timestampMs: run.timestampsMs[index], key, value, header })
      }
    }
    return records
  })

/** A topic of batches that no producer would send. */
async function topicOf(...batches) {
  const topic = await fake.createTopic()
  for (const batch of batches) fake.standIn.topics.get(topic)[0].append(batch)
  return topic
}

test('keys, values, headers and times arrive as they were sent, from any offset and time', async () => {
  const topic = await kafka.createTopic()
  const now = Date.now()
  const sent = [
    { offset: 0, timestampMs: now - 5000, key: 'k', value: 'größe', header: 'one' },
    { offset: 1, timestampMs: now - 9000, key: null, value: '', header: undefined },
    { offset: 2, timestampMs: now, key: '', value: null, header: undefined },
  ]
  await kafka.produce(
    topic,
    sent.map((each) => ({ ...each, headers: each.header && { h: each.header } })),
  )
  assert.deepEqual(await scan(kafka, topic), sent)
  assert.deepEqual(await scan(kafka, topic, 1, 2), [sent[1]])
  await withLog(kafka, topic, async (log) => {
    assert.deepEqual(await log.topics(), [topic])
    assert.deepEqual(await log.ranges(topic), [{ partition: 0, start: 0, end: 3 }])
    assert.deepEqual(await Promise.all([0, now - 1, now + 1].map((ms) => log.offsetAt(topic, 0, ms))), [0, 2, 3])
  })
})

test("a topic that stamps its own times gives each record the broker's time", async () => {
  const topic = await topicOf(encodeBatch([{ value: 'a' }], { attributes: 0x08, baseTimestamp: 1, maxTimestamp: 77 }))
  assert.equal((await scan(fake, topic))[0].timestampMs, 77)
})

describe('compression', () => {
  const CODECS = [
    ['gzip', 1, gzipSync],
    ['bare snappy', 2, compressSync],
    ["snappy in xerial's framing", 2, xerial],
    ['lz4', 3, compressFrameSync],
    ['zstd', 4, storedZstd],
  ]
  const records = inserts(0, 6000, { text: 'é'.repeat(200) })

  for (const [name, codec, compress] of CODECS) {
    test(`${name} is read, between plain batches`, async () => {
      const topic = await kafka.createTopic()
      produceWith(codec, compress)
      await kafka.produce(topic, records.slice(0, 10))
      await kafka.produce(topic, records.slice(10, -10), { compression: codec })
      await kafka.produce(topic, records.slice(-10))
      assert.deepEqual(valuesOf(await scan(kafka, topic)), valuesOf(records))
    })

    test(`damaged ${name} stops its table at that batch, and what came before loads`, async () => {
      const damaged = (bytes) => compress(bytes).fill(0xff, 5).subarray(0, 60)
      const topic = await topicOf(
        encodeBatch(inserts(0, 3)),
        encodeBatch(inserts(3, 9), { attributes: codec, compress: damaged }),
      )
      const folder = scratch()
      const { stopped } = await runOnce(folder, { source: fake.source(topic) })
      assert.match(stopped.get('dbo.t').message, /batch at offset 3 of partition 0 .* cannot be read/)
      assert.equal(await countRows(folder), 3)
    })
  }

  for (const codec of ['gzip', 'snappy', 'lz4', 'zstd']) {
    test(`librdkafka's ${codec} is read`, { skip: NO_KCAT }, async () => {
      const topic = await kafka.createTopic()
      const sending = promisify(execFile)('kcat', ['-P', '-b', kafka.brokers.join(), '-t', topic, '-z', codec])
      sending.child.stdin.end(valuesOf(records).join('\n'))
      await sending
      assert.deepEqual(valuesOf(await scan(kafka, topic)), valuesOf(records))
      const stored = kafka.standIn?.topics.get(topic)[0].read(0, Infinity, Infinity, true).size ?? 0
      assert.ok(stored < 500_000, 'it was compressed')
    })
  }

  for (const [name, codec, compress] of CODECS) {
    test(`a batch of ${name} that is too large to hold is read a little at a time, from any offset`, async () => {
      const large = inserts(0, 3000, { text: 'é'.repeat(200) })
      for (const index of [0, 1500, 1501]) large[index].value = `${index}`.padEnd(5_500_000, '.')
      const topic = await topicOf(
        encodeBatch(records.slice(0, 2), { attributes: codec, compress }),
        encodeBatch(large, { attributes: codec, compress }),
        encodeBatch(records.slice(2, 4)),
      )
      const all = valuesOf([...records.slice(0, 2), ...large, ...records.slice(2, 4)])
      assert.deepEqual(valuesOf(await scan(fake, topic)), all)
      assert.deepEqual(valuesOf(await scan(fake, topic, 1503, 1600)), all.slice(1503, 1600))
      await withLog(fake, topic, async (log) => {
        for await (const { bytes } of log.scan(topic, 0, 0, all.length)) assert.ok(bytes.length < 6e6)
      })
    })
  }

  /** How a record begins that says it has 300 MiB. */
  const start = Buffer.from('808080ac02000000', 'hex')
  const zeros = (count, piece) => Array(count).fill(piece)
  for (const [name, codec, bomb] of [
    ['gzip', 1, Buffer.concat([gzipSync(start), ...zeros(257, gzipSync(Buffer.alloc(2 ** 20)))])],
    ['snappy', 2, Buffer.from('ffffffff0f00', 'hex')],
    ['lz4', 3, compressFrameSync(Buffer.concat([start], 20 * 2 ** 20))],
    ['zstd', 4, zstdFrame([[0, start.length, start], ...zeros(2100, [1, 131_072, Buffer.of(0)])])],
  ]) {
    test(`${name} that would expand past the limit is refused`, async () => {
      const topic = await topicOf(encodeBatch([{}], { attributes: codec, compress: () => bomb }))
      await assert.rejects(scan(fake, topic), /would expand to over 256 MiB/)
    })
  }
})

describe('transactions', () => {
  async function begin(t) {
    const producer = kafka.newProducer({ transactionalId: uniqueName() })
    await producer.connect()
    t.after(() => producer.disconnect())
    return producer.transaction()
  }
  const reachesEnd = (topic, end) =>
    eventually('the markers', () => withLog(kafka, topic, async (log) => (await log.ranges(topic))[0].end === end))

  test('aborted records are left out, even after a key that looks like an abort marker', async (t) => {
    const topic = await kafka.createTopic()
    const [aborted, committed] = [await begin(t), await begin(t)]
    await kafka.produce(topic, [{ key: Buffer.alloc(4), value: 'aborted' }], { producer: aborted })
    await kafka.produce(topic, [{ value: 'committed' }], { producer: committed })
    await kafka.produce(topic, [{ value: 'aborted too' }], { producer: aborted })
    await kafka.produce(topic, [{ value: 'plain' }])
    await aborted.abort()
    await committed.commit()
    await reachesEnd(topic, 6)
    assert.deepEqual(valuesOf(await scan(kafka, topic)), ['committed', 'plain'])
    assert.deepEqual(valuesOf(await scan(kafka, topic, 2)), ['plain'])
  })

  test("a producer's next transaction counts, after one that it aborted", async () => {
    const transactional = (value) => encodeBatch([{ value }], { attributes: 0x10, producerId: 5 })
    const topic = await topicOf()
    const [log] = fake.standIn.topics.get(topic)
    for (const [value, isCommitted] of [
      ['a', true],
      ['b', false],
      ['c', true],
      ['d', false],
    ]) {
      log.append(transactional(value))
      log.endTransaction(5, isCommitted)
    }
    assert.deepEqual(valuesOf(await scan(fake, topic)), ['a', 'c'])
  })

  test('--once passes a trailing marker, and does not wait for an open transaction', async (t) => {
    const [folder, name, topic] = [scratch(), uniqueName(), await kafka.createTopic()]
    const [first, open] = [await begin(t), await begin(t)]
    await kafka.produce(topic, inserts(0, 3), { producer: first })
    await first.commit()
    await reachesEnd(topic, 4)
    await kafka.produce(topic, inserts(3, 5), { producer: open })
    assert.equal((await runOnce(folder, { name, source: kafka.source(topic) })).applied, 3)
    assert.deepEqual(await kafka.committed(name, topic), [4])
    await open.commit()
    await reachesEnd(topic, 7)
    assert.equal((await runOnce(folder, { name, source: kafka.source(topic) })).applied, 2)
    assert.deepEqual(await kafka.committed(name, topic), [7])
  })
})

test('batches that compaction has thinned or emptied are passed by their headers', async () => {
  const [one, two] = inserts(0, 2)
  const empty = () => encodeBatch([], { lastOffsetDelta: 4 })
  const topic = await topicOf(empty(), encodeBatch([{ ...one, offsetDelta: 2 }], { lastOffsetDelta: 4 }), empty())
  const [folder, name] = [scratch(), uniqueName()]
  assert.equal((await runOnce(folder, { name, source: fake.source(topic) })).applied, 1)
  assert.deepEqual(await fake.committed(name, topic), [15])
  await fake.produce(topic, [two])
  assert.equal((await runOnce(folder, { name, source: fake.source(topic) })).applied, 1)
  assert.deepEqual(
    (await scan(fake, topic)).map(({ offset }) => offset),
    [7, 15],
  )
})

test('a batch of more records than any producer sends is refused', async () => {
  const compress = () => gzipSync(Buffer.alloc(7_000_007))
  const topic = await topicOf(encodeBatch([{}], { attributes: 1, count: 1_000_001, compress }))
  await assert.rejects(scan(fake, topic), /it holds over 1,000,000 records/)
})

test('a batch larger than a whole fetch is read', async () => {
  const topic = await topicOf(encodeBatch(inserts(0, 1)), encodeBatch(inserts(1, 11, { text: 'x'.repeat(1e6) })))
  assert.equal((await runOnce(scratch(), { source: fake.source(topic) })).applied, 11)
})

for (const [fault, header, message] of [
  ['the format from before Kafka 0.11', { magic: 1 }, /before Kafka 0\.11/],
  ['an unknown codec', { attributes: 6 }, /codec 6/],
  ['more records than it holds', { count: 2 }, /do not fit/],
  ['fewer records than it holds', { count: 1, compress: (bytes) => Buffer.concat([bytes, bytes]) }, /do not fit/],
  ['a huge count', { count: 2 ** 31 - 1 }, /do not fit/],
]) {
  test(`a batch with ${fault} is refused by its offset, after what came before`, async () => {
    const topic = await topicOf(encodeBatch(inserts(0, 2)), encodeBatch(inserts(2, 3), header))
    const { applied, stopped } = await runOnce(scratch(), { source: fake.source(topic) })
    assert.match(stopped.get('dbo.t').message, message)
    assert.match(stopped.get('dbo.t').message, /at offset 2 /)
    assert.equal(applied, 2)
  })
}

for (const [part, at, bit] of [
  ['a digit of a value', (batch) => batch.lastIndexOf('"id":2') + 5, 1],
  ['the bit that makes it a marker', () => 22, 0x20],
  ['its count', () => 60, 1],
  ['its span', () => 23, 0x80],
]) {
  test(`a batch in which a disk has changed ${part} is refused, after what came before`, async () => {
    const batch = encodeBatch(inserts(2, 3))
    const topic = await topicOf(encodeBatch(inserts(0, 2)), batch)
    batch[at(batch)] ^= bit
    const { applied, stopped } = await runOnce(scratch(), { source: fake.source(topic) })
    assert.match(stopped.get('dbo.t').message, /at offset 2 .* does not match its checksum/)
    assert.equal(applied, 2)
  })
}

test('a damaged batch is to be fetched again before it is given up, and the message says how far to skip', async () => {
  const batch = encodeBatch(inserts(2, 3), { maxTimestamp: Date.parse('2026-03-01T08:00:00Z') })
  const topic = await topicOf(encodeBatch(inserts(0, 2)), batch)
  batch[batch.length - 2] ^= 1
  const { stopped } = await runOnce(scratch(), { source: fake.source(topic) })
  assert.match(stopped.get('dbo.t').message, /Restart to fetch it again.* --from 2026-03-01T08:00:00\.001Z/)
})

test('a changed offset, which no checksum covers, does not hide the batches after it', async () => {
  const batches = Array.from({ length: 6 }, (_, index) => encodeBatch(inserts(2 * index, 2 * index + 2)))
  const topic = await topicOf(...batches)
  batches[1][7] ^= 4
  const { applied, stopped } = await runOnce(scratch(), { source: fake.source(topic) })
  assert.match(stopped.get('dbo.t')?.message ?? '', /at offset 2 .* overlap/)
  assert.equal(applied, 2)
})

test('scans that are left early fetch little, and share their memory', async () => {
  const batch = () => encodeBatch(inserts(0, 100, { text: 'x'.repeat(1000) }))
  const topic = await topicOf(...Array.from({ length: 20 }, batch))
  let fetchedBytes = 0
  const count = ({ name, bytes }) => (fetchedBytes += name === 'Fetch' ? bytes : 0)
  fake.standIn.on('response', count)
  const seen = []
  await withLog(fake, topic, async (log) => {
    for (let from = 0; from < 2000; from += 100) {
      for await (const { bytes } of log.scan(topic, 0, from, 2000)) {
        // Each response has its own view of shared memory, so mark the memory itself, past any response's end.
        const marks = new Uint8Array(bytes.buffer, bytes.buffer.byteLength - 1)
        seen.push(marks[0])
        marks[0] = 1
        break
      }
    }
  })
  fake.standIn.off('response', count)
  const fresh = seen.filter((mark) => !mark).length
  assert.deepEqual(
    { isShared: fresh < 10, isLittle: fetchedBytes < 21 * batch().length },
    { isShared: true, isLittle: true },
  )
})
