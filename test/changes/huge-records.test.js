// A few kilobytes of gzip can hold millions of nested items. None may cost memory by the item.
import assert from 'node:assert/strict'
import { test } from 'node:test'
import kafkajs from 'kafkajs'
import { timeCli } from '../../bench/support/measure.js'
import { writeConnector } from '../support/cli.js'
import { framed, struct, temporal } from '../support/debezium.js'
import { sqlIn } from '../support/in-process.js'
import { startKafka, uniqueName } from '../support/kafka/cluster.js'
import { zigzag } from '../support/numbers.js'
import { startRegistry } from '../support/registry.js'
import { scratch } from '../support/scratch.js'

const MAX_MIB = 768
/** V8 ends the process past this, where a tree of these values would take gigabytes. */
const HEAP_CAP = '--max-old-space-size=256'

const list = (item, megabytes) => `[${`${item},`.repeat((megabytes * 1e6) / (item.length + 1))}${item}]`

const EMPTY = { type: 'record', name: 'Empty', fields: [] }
const SCHEMAS = {
  1: { type: 'record', name: 'Row', fields: [{ name: 'v', type: { type: 'array', items: ['null', EMPTY] } }] },
  2: { schemaType: 'PROTOBUF', schema: 'syntax = "proto3"; message Row { repeated Empty v = 1; } message Empty {}' },
}
const DATED = JSON.stringify(struct({ v: { type: 'array', items: struct({ day: temporal('Date', 'int32') }) } }))
const avro = (items) => framed(1, Buffer.concat([zigzag(items), Buffer.alloc(items, 2), Buffer.of(0)]))
const protobuf = (items) => framed(2, Buffer.concat([Buffer.of(0), Buffer.alloc(2 * items, Buffer.of(0x0a, 0))]))

const LEGAL = [
  `{"v":${list('{}', 15)}}`,
  `{"schema":${DATED},"payload":{"v":${list('{ }', 12)}}}`,
  avro(3e6),
  protobuf(3e6),
]
const REFUSED = [
  `{"v":${list('{}', 45)}}`,
  `{"schema":${list('{}', 20)},"payload":{}}`,
  `{${Array.from({ length: 1e6 }, (_, index) => `"${index}":null`)}}`,
  avro(45e6),
  protobuf(10e6),
]

test(`records of millions of nested items load or are refused under ${MAX_MIB} MiB`, async (t) => {
  const [kafka, registry, folder] = [await startKafka({ ownProcess: true }), await startRegistry(SCHEMAS), scratch()]
  t.after(() => kafka.close())
  const topic = await kafka.createTopic({ configEntries: [{ name: 'max.message.bytes', value: '10000000' }] })
  for (const value of [...LEGAL, ...REFUSED])
    await kafka.produce(topic, [{ value }], { compression: kafkajs.CompressionTypes.GZIP })
  const source = kafka.source(topic, { schemaRegistry: { url: registry.url }, sessionTimeout: '1m' })
  const file = writeConnector(folder, { name: uniqueName(), source })
  const { mib } = await timeCli(['run', file, '--once'], { env: { NODE_OPTIONS: HEAP_CAP }, accepted: [3] })
  assert.ok(mib < MAX_MIB, `${mib} MiB`)
  const found = await sqlIn(folder, 'SELECT _offset, left(v, 7), length(v) > 9e6 FROM dbo.t ORDER BY _offset')
  assert.deepEqual(
    found,
    LEGAL.map((_, offset) => [String(offset), '[{},{},', 'true']),
  )
})
