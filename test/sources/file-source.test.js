import assert from 'node:assert/strict'
import { execFile } from 'node:child_process'
import { appendFileSync, mkdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { promisify } from 'node:util'
import { run } from '#src/operations/run/run.js'
import { eventually } from '../support/cli.js'
import { change, converter, envelope, envelopeSchema, struct } from '../support/debezium.js'
import { changeLogIn, runOnce, servicesIn, sqlIn } from '../support/in-process.js'
import { startKafka } from '../support/kafka/cluster.js'
import { needs } from '../support/programs.js'
import { startRegistry } from '../support/registry.js'
import { findings, tableUnderTest } from '../support/recovery.js'
import { scratch } from '../support/scratch.js'

const line = (id, v = 'a') => change('c', { id, v }).value

function saved(content, format = 'lines') {
  const folder = scratch()
  const path = join(folder, 'shop.public.orders.jsonl')
  writeFileSync(path, content)
  return { folder, path, settings: { source: { type: 'file', path, format } } }
}

const loaded = (folder) => sqlIn(folder, 'SELECT id, _offset FROM dbo.orders ORDER BY id')

test("a line's number is its offset, however the file was saved", async () => {
  const { folder, path, settings } = saved(`\ufeff${line(1)}\r\n\r\n  \n${line(2, 'x'.repeat(3e6))}`)
  await runOnce(folder, settings)
  appendFileSync(path, `\r\n${line(3)}\n\n`)
  assert.deepEqual(await runOnce(folder, settings), { applied: 1, deadLetters: 0, stopped: new Map() })
  assert.deepEqual(await loaded(folder), [
    ['1', '0'],
    ['2', '3'],
    ['3', '4'],
  ])
})

test('a file that was replaced or cut back is a stop', async () => {
  const { folder, path, settings } = saved(`${line(1)}\n${line(2)}\n`)
  await runOnce(folder, settings)
  for (const [content, code] of [
    [`${line(7)}\n${line(8)}\n${line(9)}\n`, 'TOPIC_RECREATED'],
    [`${line(1)}\n`, 'POSITION_OUT_OF_RANGE'],
  ]) {
    writeFileSync(path, content)
    assert.equal((await runOnce(folder, settings)).stopped.get('dbo.orders').code, code)
  }
  assert.equal((await loaded(folder)).length, 2)
})

test('a running connector follows the file, and leaves a half-written line for later', async () => {
  const { folder, path, settings } = saved(`${line(1)}\n${line(2).slice(0, 20)}`)
  const stop = new AbortController()
  const services = servicesIn(folder, { ...settings, batch: { every: '50ms' } }, { signal: stop.signal })
  let applied = 0
  services.context.events.on('loaded', ({ tally }) => (applied += tally.applied))
  const running = run(services, { once: false })
  await eventually('the first line', () => applied === 1)
  appendFileSync(path, `${line(2).slice(20)}\n`)
  await eventually('the second line', () => applied === 2)
  stop.abort()
  assert.deepEqual(await running, { applied: 2, deadLetters: 0, stopped: new Map() })
})

test("kcat's lines carry topics, partitions, times and headers", async () => {
  const folder = scratch()
  const { source, add } = changeLogIn(folder)
  const flat = (id, more) => ({ key: `{"id":${id}}`, value: `{"id":${id},"v":"é\\n"}`, ...more })
  add([
    flat(1, { partition: 2, timestampMs: 1000 }),
    flat(1, { topic: 'u' }),
    flat(1, { partition: 2, timestampMs: 2000, headers: ['a', null, '__op', 'd'] }),
  ])
  await runOnce(folder, { source, tables: { t: { mode: 'history' } } })
  const found = await sqlIn(
    folder,
    'SELECT t.v, t._partition, epoch_ms(_valid_from), epoch_ms(_valid_to), u.id FROM dbo.t, dbo.u',
  )
  assert.deepEqual(found, [['é\n', '2', '1000', '2000', '1']])
})

test(
  'replays Avro and Protobuf that kcat captured, with a registry or a folder of schemas',
  needs('kcat'),
  async (t) => {
    const kafka = await startKafka()
    t.after(() => kafka.close())
    const everyByte = Buffer.from(Array.from({ length: 256 }, (_, byte) => byte))
    for (const format of ['avro', 'protobuf']) {
      const { encode, schemas } = converter(format)
      const records = [1, 200].map((id) => ({
        key: encode(struct({ id: 'int64' }, 'test.Key'), { id }),
        value: encode(envelopeSchema({ id: 'int64', v: 'bytes' }), envelope('c', { id, v: everyByte })),
      }))
      // The second names its schema in a binary header.
      schemas[200] = schemas[2]
      const header = Buffer.concat([Buffer.of(0, 0, 0, 0, 200), Buffer.alloc(Number(format === 'protobuf'))])
      records[1] = {
        ...records[1],
        value: records[1].value.subarray(header.length),
        headers: { __value_schema_id: header },
      }
      const topic = await kafka.createTopic()
      await kafka.produce(topic, records)
      const args = ['-C', '-e', '-q', '-J', '-b', kafka.brokers.join(), '-t', topic]
      const { folder, settings } = saved(
        (await promisify(execFile)('kcat', args, { encoding: 'buffer' })).stdout,
        'kcat',
      )
      const schemaFolder = join(folder, 'schemas')
      mkdirSync(schemaFolder)
      for (const [id, schema] of Object.entries(schemas))
        writeFileSync(join(schemaFolder, `${id}.json`), JSON.stringify(schema))
      const { url } = await startRegistry(schemas)
      for (const more of [{ schemaRegistry: { url } }, { schemas: schemaFolder }]) {
        const target = scratch()
        await runOnce(target, { source: { ...settings.source, ...more } })
        const hex = everyByte.toString('hex').toUpperCase()
        assert.deepEqual(await sqlIn(target, 'SELECT id, hex(v) FROM dbo.t ORDER BY id'), [
          ['1', hex],
          ['200', hex],
        ])
      }
    }
  },
)

const kcat = (offset) => JSON.stringify({ topic: 'orders', partition: 0, offset, key: null, payload: line(offset) })

for (const [name, content, format, message] of [
  ['UTF-16', Buffer.from(`\ufeff${line(1)}\n`, 'utf16le'), 'lines', /Save it as UTF-8/],
  ['bare values as kcat', `${kcat(0)}\n${line(1)}\n`, 'kcat', /Line 2 of .* it has no topic/],
  ['a cut kcat line', `${kcat(0).slice(0, -9)}\n`, 'kcat', /Line 1 of .* not valid JSON/],
  [
    'offsets that go back',
    `${kcat(1)}\n${kcat(0)}\n`,
    'kcat',
    /offset 0 of partition 0 of orders is repeated or out of order/,
  ],
  ['a JSON list', `[\n${line(1)},\n${line(2)}\n]\n`, 'lines', /one record on each line/],
  ["kcat's lines as bare values", `${kcat(0)}\n`, 'lines', /format: kcat/],
]) {
  test(`names the cause of ${name}`, async () => {
    const { folder, settings } = saved(content, format)
    await assert.rejects(runOnce(folder, settings), { code: 'USAGE', message })
  })
}

test('the megabytes that follow a very long line all load, and are verified', { timeout: 30_000 }, async () => {
  const it = tableUnderTest()
  const row = (id) => ({ key: `{"id":${id}}`, value: JSON.stringify({ id, v: 'x'.repeat(id ? 1e5 : 1.5e6) }) })
  await it.load(Array.from({ length: 40 }, (_, id) => row(id)))
  assert.deepEqual(findings(await it.verify()), { equal: 40 })
})

test("no table's checkpoint waits for another's to be read", async () => {
  const folder = scratch()
  const { source, add } = changeLogIn(folder)
  add(['a', 'b'].map((topic) => ({ ...change('c', { id: 1 }), topic })))
  const services = servicesIn(folder, { source })
  const destination = await services.destination()
  const [open, asked] = [destination.table.bind(destination), new Set()]
  destination.table = (settings) => {
    const table = open(settings)
    const inspect = table.inspect.bind(table)
    table.inspect = async () => {
      asked.add(settings.input)
      await eventually('both checkpoints to be asked for', () => asked.size === 2)
      return inspect()
    }
    return table
  }
  services.destination = async () => destination
  assert.equal((await run(services, { once: true })).applied, 2)
  assert.equal(asked.size, 2)
})
