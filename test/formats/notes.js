// What checkpoints and dead letters remember besides positions. `write` leaves a site in a state that has such a note,
// and `goOn` needs the note to give the right result. See write.js.
import assert from 'node:assert/strict'
import { EventEmitter } from 'node:events'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { DAY_MS, systemClock } from '#src/core/clock.js'
import { purgeOf } from '#src/delta/purge.js'
import { alter } from '#src/operations/alter/alter.js'
import { correctLetter } from '#src/operations/dead-letters/correct.js'
import { erase } from '#src/operations/erase/erase.js'
import { importFiles } from '#src/operations/import/import.js'
import { topicTableOf } from '#src/operations/shared/topic-table.js'
import { event, snapshot } from '../support/day-two.js'
import { change, envelope, envelopeSchema, temporal, toJson, UNAVAILABLE } from '../support/debezium.js'
import { servicesIn } from '../support/in-process.js'
import { encodeBatch } from '../support/kafka/batches.js'
import { inserts } from '../support/kafka/running.js'
import { KafkaStandIn } from '../support/kafka/stand-in.js'
import { deltaAt, ourCopy, rowsOf } from '../support/lakehouse.js'
import { event as logged } from '../support/logged-event.js'
import { findings } from '../support/recovery.js'
import { startRegistry } from '../support/registry.js'
import { WRITTEN_MS } from './site.js'

const servicesOf = (it) => servicesIn(it.folder, it.settings)
const rows = async (it, columns, table = 't') =>
  (await it.sql(`SELECT ${columns} FROM dbo.${table} ORDER BY ALL`)).map((cells) => cells.join('|'))
const keyHeader = (name, id) => [`__debezium.${name}`, JSON.stringify({ id })]

function importOldRow(it) {
  const path = join(it.folder, 'export.csv')
  writeFileSync(path, 'id,v\n2,old\n')
  return it.use((resources) => importFiles(topicTableOf(resources, 't'), { paths: [path] }))
}

const document = (ts_ms, op, more) => ({
  key: '{"id":"1"}',
  value: JSON.stringify({ before: null, after: null, ...more, source: { connector: 'mongodb', ts_ms }, op }),
})
const documentUpdate = (ms, fields) =>
  document(ms, 'u', { updateDescription: { removedFields: null, updatedFields: JSON.stringify(fields) } })

/** Loads one Avro record of each schema. The second calls `town` `city`, and only it says so. */
async function loadShops(it, ids) {
  const shop = (field) => ({
    type: 'record',
    name: 'Shop',
    fields: [
      { name: 'id', type: 'int' },
      { type: 'string', ...field },
    ],
  })
  const registry = await startRegistry({
    1: shop({ name: 'town' }),
    2: shop({ name: 'city', aliases: ['town'] }),
    3: shop({ name: 'city' }),
  })
  it.settings.source.schemaRegistry = { url: registry.url }
  await it.load(ids.map((id) => ({ value: Buffer.of(0, 0, 0, 0, id, 2 * id, 2, 0x60 + id) }))).finally(registry.close)
}

/** Runs on a compacted topic that starts with ten records of a month ago. Returns the code of a stop, if there is one. */
async function runOnKafka(it, { id = 'dGhlLXNhbWUtdG9waWMhIQ', prepare }) {
  const standIn = await KafkaStandIn.start()
  standIn.createTopic('t', 1, { 'cleanup.policy': 'compact', 'delete.retention.ms': String(DAY_MS) })
  const [log] = Object.assign(standIn.topics.get('t'), { id })
  const timeMs = WRITTEN_MS - 30 * DAY_MS
  const add = (from) =>
    log.append(encodeBatch(inserts(from, from + 10), { baseTimestamp: timeMs, maxTimestamp: timeMs }))
  add(0)
  prepare?.(log, add)
  it.settings.source = { type: 'kafka', brokers: standIn.brokers, topics: ['t'] }
  const startedMs = Date.now()
  const clock = { ...systemClock, nowMs: () => WRITTEN_MS + Date.now() - startedMs }
  const { stopped } = await it.runWith({ clock }).finally(() => standIn.stop())
  return stopped.get('dbo.t')?.code
}

const typed = (id, type, v) => change('c', { id, v }, { types: { v: type } })
const half = (op, id, other, at, more) => ({
  ...event(op, id, UNAVAILABLE, at, more),
  headers: keyHeader(op === 'd' ? 'newkey' : 'oldkey', other),
})
const tombstone = (record) => ({ ...record, value: null })
const routed = (op, id, table, at) => logged(op, id, table, at, { table: `orders_${table}`, routed: id && table })

const ALTERED = { name: 'dbo.u', mode: 'history' }

export const NOTES = {
  'unfinished-alter': {
    async write(it) {
      await it.load([event('c', 1, 'a', 1), event('u', 1, 'b', 2)])
      it.settings.tables.t = ALTERED
      const services = servicesOf(it)
      const open = services.destination.bind(services)
      services.destination = async () =>
        Object.assign(await open(), { dropTable: () => Promise.reject(new Error('died')) })
      await assert.rejects(alter(services, 'dbo.u'), /died/)
    },
    async goOn(it) {
      it.settings.tables.t = ALTERED
      it.add([event('u', 1, 'c', 3)])
      assert.equal((await it.runWith({})).applied, 0)
      assert.equal((await alter(servicesOf(it), 'dbo.u'))[0].wasUnfinished, true)
      await it.load()
      assert.deepEqual(await it.sql("SELECT table_name FROM duckdb_tables() WHERE schema_name = 'dbo'"), [['u']])
      assert.deepEqual([await rows(it, 'v', 'u'), findings(await it.verify())], [['b', 'c'], { equal: 2, earlier: 1 }])
    },
  },
  'imported-files': {
    table: { mode: 'append' },
    async write(it) {
      await it.load([event('c', 1, 'new', 1)])
      await importOldRow(it)
    },
    async goOn(it) {
      assert.equal((await importOldRow(it)).repeatedFiles.length, 1)
      assert.deepEqual([await rows(it, 'v'), findings(await it.verify())], [['new', 'old'], { equal: 1, imported: 1 }])
    },
  },
  'corrected-letter': {
    async write(it) {
      const { value, ...record } = event('u', 1, 'b', 2)
      await it.load([event('c', 1, 'a', 1), { ...record, value: '{' }])
      await correctLetter(servicesOf(it), 'dbo.t', { offset: 1, value: Buffer.from(value) })
    },
    async goOn(it) {
      await it.replay()
      assert.deepEqual(
        [await rows(it, 'v'), await it.letters(), findings(await it.verify())],
        [['b'], [], { equal: 1 }],
      )
    },
  },
  'waiting-delete': {
    write: (it) => it.load([event('c', 1, 'long', 1), { ...event('d', 1, null, 2), headers: keyHeader('newkey', 2) }]),
    async goOn(it) {
      await it.load([{ ...event('c', 2, UNAVAILABLE, 2), headers: keyHeader('oldkey', 1) }])
      assert.deepEqual(await rows(it, 'id, v'), ['2|long'])
    },
  },
  'half-a-snapshot': {
    write: (it) => it.load([...snapshot([1, 2, 3], 'a', 1), ...snapshot([1, 2], 'b', 5).slice(0, 1)]),
    async goOn(it) {
      await it.load(snapshot([1, 2], 'b', 5).slice(1))
      assert.equal((await it.verify()).leftBySnapshot.rows, 1)
    },
  },
  'column-default': {
    async write(it) {
      const types = { v: 'string', w: { type: 'int32', optional: false, default: 7 } }
      await it.load([change('c', { id: 1, v: 'a' }, { types: { v: 'string' } })])
      await it.load([change('c', { id: 2, v: 'b', w: 1 }, { types, atMs: 1767225601000 })])
    },
    async goOn(it) {
      assert.deepEqual([await rows(it, 'id, w'), findings(await it.verify())], [['1|7', '2|1'], { equal: 2 }])
      // With v gone, x may be its new name, and so gets no default.
      const types = { w: 'int32', x: { type: 'string', optional: false, default: 'none' } }
      await it.load([change('c', { id: 3, w: 1, x: 'c' }, { types, atMs: 1767225602000 })])
      assert.deepEqual(await rows(it, 'id, x'), ['1|', '2|', '3|c'])
    },
  },
  'field-aliases': {
    write: (it) => loadShops(it, [1, 2]),
    async goOn(it) {
      await loadShops(it, [3])
      assert.deepEqual(await rows(it, "COLUMNS('^(id|town|city)$')"), ['1|a', '2|b', '3|c'])
    },
  },
  'document-updates': {
    write: (it) => it.load([document(1, 'c', { after: '{"a":1}' }), documentUpdate(2, { b: 2 })]),
    async goOn(it) {
      await it.load([documentUpdate(3, { a: 3 })])
      assert.deepEqual([await rows(it, 'document'), findings(await it.verify())], [['{"a":3,"b":2}'], { equal: 1 }])
    },
  },
  'awaited-tombstone': {
    table: { routeBy: 'source.table', name: 'dbo.{route}' },
    write: (it) => it.load([event('c', 1, 'kept', 1, { table: 'b' }), event('c', 1, 'a', 2), event('d', 1, null, 3)]),
    async goOn(it) {
      it.add([{ ...event('d', 1, null, 3), value: null }])
      assert.equal((await it.runWith({})).deadLetters, 0)
      assert.deepEqual([await rows(it, 'v'), await rows(it, 'v', 'b')], [[], ['kept']])
    },
  },
  'record-origin': {
    write: (it) => runOnKafka(it, {}),
    async goOn(it) {
      assert.equal(await runOnKafka(it, { id: 'YW5vdGhlci10b3BpYyEhIQ' }), 'TOPIC_RECREATED')
      const cutBack = (log, add) => (log.electUncleanly(log.leader, 0), add(0))
      assert.equal(await runOnKafka(it, { prepare: cutBack }), 'POSITION_OUT_OF_RANGE')
      // Its last record is old, but was read too lately for a tombstone to have gone since.
      const compacted = (log, add) => (add(10), add(20), log.compact(10, 20))
      assert.equal(await runOnKafka(it, { prepare: compacted }), undefined)
      assert.deepEqual(await rows(it, 'count(*)'), ['20'])
    },
  },
  'late-letter': {
    table: { mode: 'history' },
    // A crash of Debezium had lost the truncate, and the connector ends before its replay.
    async write(it) {
      const lost = logged('t', null, null, 2, { sent: 60, partition: 1 })
      it.add([logged('c', 1, 'a', 1), logged('c', 1, 'b', 3), lost, logged('c', 1, 'b', 3, { sent: 60 })])
      const [stop, events] = [new AbortController(), new EventEmitter()]
      events.on('loaded', ({ tally }) => tally.deadLetters && stop.abort())
      await it.runWith({ events, signal: stop.signal })
      assert.equal((await it.letters()).length, 1)
    },
    async goOn(it) {
      await it.load()
      assert.deepEqual(await rows(it, 'v, second(_valid_to), _offset'), ['a|2|0', 'b||2'])
      assert.deepEqual([await it.letters(), findings(await it.verify())], [[], { equal: 2 }])
    },
  },
  'rewound-key': {
    // After a failover, a change that a crash had lost has just been applied over a later one.
    write: (it) =>
      it.load([
        logged('c', 2, 'former', 1, { lsn: 900, sequence: '["850","900"]' }),
        logged('u', 1, 'new', 3),
        logged('u', 1, 'lost', 2, { sent: 60 }),
      ]),
    async goOn(it) {
      await it.load([logged('u', 1, 'new', 3, { sent: 60 })])
      assert.deepEqual(await rows(it, 'v'), ['former', 'new'])
    },
  },
  'delete-letter': {
    table: { mode: 'history', exclude: ['card*'] },
    async write(it) {
      await it.load([logged('c', 1, 'a', 1), logged('d', 1, null, 2), logged('c', 1, 'b', 3)])
      it.rewrite((line) => line.offset > 1 && line)
      await it.load([logged('d', 1, null, 2, { sent: 60 })])
    },
    async goOn(it) {
      await it.load([tombstone(logged('d', 1, null, 2, { sent: 60 }))])
      const letters = (await it.letters()).map(({ offset, isWithheld }) => `${offset} ${isWithheld}`)
      assert.deepEqual(
        [await rows(it, 'v, _valid_to IS NULL'), letters],
        [
          ['a|false', 'b|true'],
          ['3 true', '4 true'],
        ],
      )
    },
  },
  'halves-of-key-changes': {
    write: (it) => it.load([event('c', 1, 'a', 1), event('c', 3, 'b', 2), half('d', 1, 2, 3), half('c', 4, 3, 4)]),
    async goOn(it) {
      await it.load([half('d', 3, 4, 4)])
      await it.load([half('c', 2, 1, 3)])
      assert.deepEqual([await rows(it, 'id, v'), (await it.letters()).length], [['4|b'], 1])
    },
  },
  'routed-tables': {
    write: (it) => it.load([routed('c', 1, 'a', 1), routed('c', 2, 'b', 2)]),
    async goOn(it) {
      await it.load([routed('t', null, 'a', 3)])
      assert.deepEqual(await rows(it, 'v'), ['b'])
    },
  },
  'unmarked-rows': {
    table: { mode: 'history' },
    async write(it) {
      await it.restore(fileURLToPath(new URL('format-1/dead-letters.yaml', import.meta.url)))
      await it.load([logged('c', 11, 'a', 1, { table: 't_1' }), logged('c', 12, 'b', 2, { table: 't_2' })])
    },
    async goOn(it) {
      it.add([logged('t', null, null, 3, { table: 't_1' })])
      assert.equal(await it.run(), 'TRUNCATE_UNORDERED')
    },
  },
  spellings: {
    async write(it) {
      await it.load([typed(1, temporal('Date', 'int32'), 1)])
      await it.load([typed(2, 'string', 'soon')])
    },
    async goOn(it) {
      await it.load([change('c', { id: 3, v: 2 })])
      assert.deepEqual(await rows(it, 'v'), ['1970-01-02', '1970-01-03', 'soon'])
    },
  },
  'large-integers': {
    write: (it) => it.load([typed(1, 'int64', 2n ** 62n + 1n)]),
    async goOn(it) {
      await it.load([typed(2, 'double', 0.5)])
      assert.deepEqual(await rows(it, 'v'), ['0.500000000000000000', '4611686018427387905.000000000000000000'])
    },
  },
  'key-shapes': {
    write: (it) => {
      const types = { id: temporal('Date', 'int32') }
      return it.load([
        { key: '{"id":1}', value: toJson({ schema: envelopeSchema(types), payload: envelope('c', { id: 1 }) }) },
      ])
    },
    async goOn(it) {
      await it.load([{ key: '{"id":1}', value: null }])
      assert.deepEqual([await rows(it, 'id'), await it.letters()], [[], []])
    },
  },
  'foreign-keys': {
    table: { key: ['id'] },
    write: (it) =>
      it.load([
        { key: '2', value: '{"id":1}' },
        { key: '1', value: '{"id":2}' },
      ]),
    async goOn(it) {
      await it.load([{ key: '1', value: null }])
      assert.deepEqual([await rows(it, 'id'), (await it.letters()).length], [['1', '2'], 1])
    },
  },
  'adopted-rows': {
    table: { adopt: true, mode: 'soft-delete' },
    async write(it) {
      await it.sql('CREATE SCHEMA dbo', "CREATE TABLE dbo.t AS SELECT 1::BIGINT AS id, 'own' AS v")
      await it.load([event('c', 2, 'a', 1)])
    },
    async goOn(it) {
      await it.sql("INSERT INTO dbo.t (id, v) VALUES (3, 'added')")
      await it.load([event('u', 2, 'b', 2)])
      assert.deepEqual(await rows(it, 'v, _deleted'), ['added|', 'b|false', 'own|false'])
    },
  },
  'missed-start': {
    write: (it) => it.load([{ ...event('c', 1, 'a', 1), atOffset: 7 }]),
    async goOn(it) {
      await it.load([event('u', 1, 'b', 2)])
      assert.equal((await it.state()).checkpoint.ledger.missedOffsets, 7)
    },
  },
  'filled-columns': {
    more: { destination: { type: 'lakehouse', path: 'data' } },
    write: (it) => it.load([event('c', 1, 'a', 1)]),
    async goOn(it) {
      const delta = deltaAt(join(it.folder, 'data'))
      const { version, metadata } = await delta.log.snapshot()
      const schemaString = metadata.schemaString.replace('"v"', '"other"')
      await delta.commit(version + 1, {}, [{ metaData: { ...metadata, schemaString } }])
      it.add([event('u', 1, 'b', 2)])
      assert.equal(await it.run(), 'TABLE_MISSING')
    },
  },
  'purge-and-watermarks': {
    more: { destination: { type: 'lakehouse', path: 'data' } },
    async write(it) {
      await it.load([
        event('c', 1, 'erased', 1),
        event('c', 2, 'kept', 2),
        event('c', 1, 'quiet', 2, { topic: 'other' }),
      ])
      await erase(servicesOf(it), 'dbo.t', [['id', '1']])
    },
    async goOn(it) {
      const root = join(it.folder, 'data')
      await it.load([event('u', 1, 'erased', 8), event('u', 2, 'new', 9)])
      assert.deepEqual(await rowsOf(await ourCopy(root), 'v'), ['new'])
      assert.ok(purgeOf(await deltaAt(root).log.snapshot()))
      const marks = await rowsOf(await ourCopy(root, 'Tables/onelake_sync/tables'), 'name, second(complete_through)')
      assert.deepEqual(marks, ['dbo.other|9', 'dbo.t|9'])
    },
  },
}
