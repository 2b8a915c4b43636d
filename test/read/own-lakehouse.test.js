// Queries over a connector's own keyed Delta tables, whose loads mark and rewrite files.
import assert from 'node:assert/strict'
import { test } from 'node:test'
import { change } from '../support/debezium.js'
import { servicesIn } from '../support/in-process.js'
import { keyedLakehouse, ourCopy, rowsOf } from '../support/lakehouse.js'
import { HOUR, NOON, readAll } from '../support/reading.js'

const T = "ext_onelake('own', 't')"
const row = (op, id, v, ms = NOON - id * HOUR) => change(op, { id, v, ms })

for (const deletionVectors of [true, false])
  test(`cursors and a sync by difference follow updates and deletes, ${deletionVectors ? 'with' : 'without'} deletion vectors`, async () => {
    const it = keyedLakehouse()
    Object.assign(it.settings.destination, { deletionVectors })
    const query = `SELECT v, count(*) AS n FROM ${T} WHERE is_new('c', _loaded_at) GROUP BY v`
    it.settings.externalSources = { own: { type: 'lakehouse', path: it.root } }
    it.settings.syncs = { counts: { query, destination: { type: 'table', key: ['v'] } } }
    const many = Array.from({ length: 40 }, (_, id) => id)
    for (const [records, ids, counts] of [
      [many.map((id) => row('c', id, id ? 'a' : 'b')), many, ['a|39', 'b|1']],
      [
        [row('u', 30, 'c'), row('d', 0), row('c', 50, 'a')],
        [30, 50],
        ['a|39', 'c|1'],
      ],
      [[row('d', 30)], [], ['a|39']],
    ]) {
      await it.load(records)
      for (const column of ['_loaded_at', 'ms']) {
        const found = await readAll(
          servicesIn(it.folder, it.settings),
          `SELECT id FROM ${T} WHERE is_new('${column}', ${column}) ORDER BY id`,
        )
        assert.deepEqual(
          found.map(({ id }) => id),
          ids,
          column,
        )
      }
      assert.deepEqual(await rowsOf(await ourCopy(it.root, 'Tables/dbo/counts'), 'v, n'), counts)
    }
  })
