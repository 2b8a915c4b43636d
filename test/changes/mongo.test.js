import assert from 'node:assert/strict'
import { test } from 'node:test'
import { edited, editsOf } from '#src/changes/mongo/edits.js'
import { JsonText } from '#src/changes/values/value.js'
import { converter, struct, toJson } from '../support/debezium.js'
import { onEveryDestination } from '../support/every-destination.js'
import { tableInMemory } from '../support/topic-in-memory.js'

const descriptionOf = (updated, more) => ({
  updatedFields: toJson(updated),
  removedFields: null,
  truncatedArrays: null,
  ...more,
})

for (const [name, before, description, after] of [
  [
    'sets and adds fields, and keeps the digits of the others',
    '{"n": 1.10,"a": 1}',
    descriptionOf({ a: 2n ** 63n, b: null }),
    '{"n":1.10,"a":9223372036854775808,"b":null}',
  ],
  [
    'reaches into objects and arrays',
    '{"a":{"list":[{"x":1},2]}}',
    descriptionOf({ 'a.list.0.x': 5, 'a.list.3': 7, 'b.c': 1 }),
    '{"a":{"list":[{"x":5},2,null,7]},"b":{"c":1}}',
  ],
  [
    'removes fields',
    '{"a":{"x":1,"y":2},"b":1,"c":[1,2],"d":1}',
    descriptionOf({}, { removedFields: ['a.x', 'b', 'c.0', 'd.e', 'gone.z'] }),
    '{"a":{"y":2},"c":[null,2],"d":1}',
  ],
  [
    'cuts an array before it sets items',
    '{"a":[1,2,3]}',
    descriptionOf({ 'a.1': 9 }, { truncatedArrays: [{ field: 'a', size: 1 }] }),
    '{"a":[1,9]}',
  ],
  ['takes a number for a name in an object', '{"a":{"0":1}}', descriptionOf({ 'a.1': 2 }), '{"a":{"0":1,"1":2}}'],
]) {
  test(`an update ${name}`, () => {
    const edits = editsOf(new JsonText(Buffer.from(toJson(description))))
    assert.equal(String(edited(Buffer.from(before), edits).bytes), after)
  })
}

const ENVELOPE = struct(
  {
    before: 'string',
    after: 'string',
    updateDescription: struct(
      { removedFields: { type: 'array', items: { type: 'string' } }, updatedFields: 'string' },
      'test.Description',
    ),
    source: struct({ ts_ms: 'int64' }, 'test.Source'),
    op: 'string',
  },
  'test.Envelope',
)

function events(format) {
  const { encode, schemas } = converter(format)
  let ts_ms = 0
  const event = (op, id, after, updateDescription = null) => ({
    key: encode(struct({ id: 'string' }, 'test.Key'), { id: `"${id}"` }),
    value: encode(ENVELOPE, {
      before: null,
      after: after && toJson(after),
      updateDescription,
      source: { ts_ms: ++ts_ms },
      op,
    }),
  })
  const update = (id, updated, removedFields = null) =>
    event('u', id, null, { removedFields, updatedFields: toJson(updated) })
  const records = [
    event('c', "it's", { a: 1, b: 1, secret: 1 }),
    event('c', 'gone', { a: 1 }),
    update("it's", { a: 2, secret: 2 }),
    update('gone', { a: 2 }),
    update("it's", { c: 3 }, ['b']),
    event('d', 'gone', null),
    update('unknown', { a: 1 }),
  ]
  return { records, schemas }
}

for (const format of ['json', 'avro', 'protobuf']) {
  test(`updates that say only what changed are applied, in ${format}, wherever batches are cut`, async () => {
    const { records, schemas } = events(format)
    for (const maxRecords of format === 'json' ? [1, 3, 100] : [2]) {
      const table = await tableInMemory({ schemas, table: { maxRecords, exclude: ['secret'] } })
      assert.equal(await table.load(records), undefined)
      assert.deepEqual(await table.sql('SELECT id, document, _rescued IS NOT NULL FROM dbo.t ORDER BY id'), [
        ['"it\'s"', '{"a":2,"c":3}', 'false'],
        ['"unknown"', null, 'true'],
      ])
    }
  })
}

test('where a stored document may be hashed or missing, such an update is a dead letter', async () => {
  const table = await tableInMemory({
    table: { hash: ['secret'] },
    settings: { hashKey: 'a key that is long enough to be one' },
  })
  assert.equal(await table.load(events('json').records.slice(0, 3)), undefined)
  assert.match((await table.deadLetters())[0].reason, /capture full documents/)
})

const document = (_id, types, row) => {
  const withSchema = (fields, payload) => toJson({ schema: struct(fields), payload })
  const idType = typeof _id === 'string' ? 'string' : 'int32'
  return {
    key: withSchema({ id: idType }, { id: _id }),
    value: row && withSchema({ _id: idType, ...types }, { _id, ...row }),
  }
}

for (const table of [{}, { key: ['_id'] }]) {
  test(`flattened documents keep their own id, and survive nulls and new types, with ${toJson(table)}`, async () => {
    const loaded = await tableInMemory({ table })
    await loaded.load([
      document('a', { id: 'int32', n: 'string', v: 'int32' }, { id: 7, n: null, v: 1 }),
      document('b', { n: 'int32', v: 'string' }, { n: 5, v: 'x' }),
      document('c', { n: 'string' }, { n: null }),
    ])
    assert.equal(await loaded.load([document('c', {}, null), document('d', { n: 'double' }, { n: 0.5 })]), undefined)
    assert.deepEqual(await loaded.sql('SELECT _id, id, n + 1, v FROM dbo.t ORDER BY _id'), [
      ['a', '7', null, '1'],
      ['b', null, '6.0', 'x'],
      ['d', null, '1.5', null],
    ])
    assert.deepEqual(await loaded.deadLetters(), [])
  })
}

test('a table that merely has a column called _id keeps its key', async () => {
  const loaded = await tableInMemory()
  await loaded.load([1, 2].map((id) => ({ key: toJson({ id }), value: toJson({ id, _id: 1 }) })))
  assert.deepEqual(await loaded.sql('SELECT id, _id FROM dbo.t ORDER BY id'), [
    ['1', '1'],
    ['2', '1'],
  ])
})

const { records: RECORDS } = events('json')
const RUNS = [RECORDS.slice(0, 2), RECORDS.slice(2, 4), RECORDS.slice(4, 6)]
const documentsIn = (mode, condition, rows) => ({
  title: `MongoDB's updates are applied to the documents of a table in ${mode}`,
  table: { mode },
  runs: RUNS,
  select: `SELECT document->>'a', document->>'b', document->>'c' FROM t WHERE id LIKE '%it%' AND ${condition} ORDER BY _offset`,
  rows,
})
const VERSIONS = [
  ['1', '1', null],
  ['2', '1', null],
  ['2', null, '3'],
]

onEveryDestination([
  documentsIn('upsert', 'TRUE', VERSIONS.slice(2)),
  { ...documentsIn('soft-delete', 'NOT _deleted', VERSIONS.slice(2)), once: true },
  documentsIn('history', 'TRUE', VERSIONS),
  { ...documentsIn('append', 'TRUE', VERSIONS), once: true },
])
