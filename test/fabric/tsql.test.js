// After a change that is meant, run this with UPDATE_SNAPSHOTS=1 and review the difference.
import assert from 'node:assert/strict'
import { spawnSync } from 'node:child_process'
import { readFileSync, writeFileSync } from 'node:fs'
import { test } from 'node:test'
import { MODES } from '#src/core/table.js'
import { planMerge } from '#src/modes/merge-plan.js'
import { tsqlDialect } from '#src/destinations/warehouse/tsql-dialect.js'
import { change, tombstone, UNAVAILABLE } from '../support/debezium.js'
import { connectorOnFabric, hurriedClock } from '../support/fabric/connector.js'
import { needsPython, PEER_PYTHON } from '../support/programs.js'

const clock = { ...hurriedClock, nowMs: () => Date.UTC(2026, 0, 1) }

/** Each batch is recorded the first time that it is sent. */
function assertSnapshot(name, batches) {
  const file = new URL(`snapshots/${name}.sql`, import.meta.url)
  const steady = (batch) =>
    batch
      .replace(/[\da-f]{8}-[\da-f-]{27}/g, 'GUID')
      .replace(/\d{14}_[\da-f]{16}/g, 'LOAD')
      .replace(/'\{"format".*\}'/g, "'PROGRESS'")
  const sql = [...new Set(batches.map(steady))].map((batch) => `${batch}\nGO\n`).join('')
  if (process.env.UPDATE_SNAPSHOTS) writeFileSync(file, sql)
  assert.equal(sql, readFileSync(file, 'utf8'))
}

/** Prints what it cannot parse. What it only passes on unread counts too, but for EXEC, which it never reads. */
const SQLGLOT = `
import json, sys, sqlglot
def parses(sql):
    try:
        return sql.startswith("EXEC ") or not any(tree.find(sqlglot.exp.Command) for tree in sqlglot.parse(sql, read="fabric"))
    except sqlglot.ParseError:
        return False
print(json.dumps([sql for sql in json.load(sys.stdin) if not parses(sql)]))`

/** By a parser that is not ours, since the stand-in's could share our mistakes. */
function assertParse(t, statements) {
  return t.test('sqlglot parses it', needsPython('sqlglot'), () => {
    const wrong = 'INSERT INTO t (a) SELECT a, FROM (SELECT 1 AS a AS s'
    const { stdout, stderr } = spawnSync(PEER_PYTHON, ['-c', SQLGLOT], {
      input: JSON.stringify([...statements, wrong]),
    })
    assert.deepEqual(JSON.parse(stdout.length ? stdout : assert.fail(String(stderr))), [wrong])
  })
}

for (const mode of MODES) {
  test(`${mode}: a first load, a kept value, a truncate and a widening send the recorded T-SQL`, async (t) => {
    const { fabric, load } = await connectorOnFabric(t)
    const row = (op, n, doc, type) => change(op, { id: 1, n, doc }, { types: { n: type, doc: 'string' } })
    const records = [
      row('c', 1, 'a', 'int32'),
      row('u', 2, UNAVAILABLE, 'int32'),
      change('t', null),
      row('c', 3, 'b', 'int64'),
      tombstone(1),
    ]
    assert.equal(
      await load(records, { tableDefaults: { mode }, batch: { maxRecords: 1, every: '1d' } }, { clock }),
      undefined,
    )
    // The sweep runs beside the loads.
    const batches = fabric.roundTrips.filter((sql) => !sql.includes('INFORMATION_SCHEMA.TABLES'))
    assertSnapshot(mode, batches)
    // Statement by statement: that parser knows no IF or TRY.
    await assertParse(
      t,
      fabric.faults.steps.filter(({ service }) => service === 'sql').map(({ text }) => text),
    )
  })
}

test("a feed's period is replaced, or loaded out of turn, in T-SQL that runs", async (t) => {
  const { fabric } = await connectorOnFabric(t)
  const columns = ['id', '_period'].map((name) => ({ name, type: { kind: 'text' } }))
  const statements = planMerge(
    tsqlDialect(() => 'Sales'),
    {
      table: { schema: 'dbo', name: 't' },
      batch: {
        mode: 'upsert',
        key: ['id'],
        columns,
        kind: 'period',
        period: '2',
        newerPeriods: ['3'],
      },
      staged: { relation: 'staged', columns: [...columns, { name: '_sync_removed', type: { kind: 'boolean' } }] },
      loadedAtMicros: 1,
    },
  )
  assertSnapshot('period', statements)
  await assertParse(t, statements)
  await fabric.sql(`CREATE TABLE t (id varchar(9), _period varchar(9), _loaded_at datetime2(6));
    CREATE TABLE staged (c0 varchar(9), c1 varchar(9), c2 bit);
    INSERT INTO t (id, _period) VALUES ('older', '1'), ('gone', '2'), ('newer', '3');
    INSERT INTO staged VALUES ('older', '2', 0), ('newer', '2', 0)`)
  await fabric.sql(statements.join(';'))
  assert.deepEqual(await fabric.sql('SELECT id, _period FROM t ORDER BY id'), [
    ['newer', '3'],
    ['older', '2'],
  ])
})

test('text literals and long concatenations keep their value', async (t) => {
  const { fabric } = await connectorOnFabric(t)
  const { text, concat } = tsqlDialect(() => undefined)
  const value = "a\\\nb\\\r\n''"
  assert.deepEqual(await fabric.sql(`SELECT ${text(value)}, LEN(${concat(...Array(600).fill("'x'"))})`), [
    [value, '600'],
  ])
})
