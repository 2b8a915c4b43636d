// Recorded from Debezium 3.6 on PostgreSQL, each beside the database's own rows at its end.
import assert from 'node:assert/strict'
import { readFileSync } from 'node:fs'
import { test } from 'node:test'
import { fileURLToPath } from 'node:url'
import { resetTables } from '#src/operations/reset/reset-tables.js'
import { runOnce, servicesIn, sqlIn } from '../support/in-process.js'
import { scratch } from '../support/scratch.js'

const pathOf = (capture, file) => fileURLToPath(new URL(`../captures/${capture}/${file}`, import.meta.url))
const sortedKeys = (_, value) =>
  value?.constructor === Object ? Object.fromEntries(Object.entries(value).sort()) : value
const INFINITE = { date: '9999-12-31', 'timestamp with time zone': '9999-12-31 23:59:59.999999' }

/** One spelling for a value, whether the database or DuckDB printed it. */
function spelled(text, type) {
  if (text === null) return null
  if (text === 'infinity') return INFINITE[type]
  if (/\[\]$|hstore/.test(type)) return JSON.stringify(JSON.parse(text), sortedKeys)
  if (type.startsWith('bit varying')) return text.replace(/^0+/, '')
  return type === 'bit(1)' ? ({ true: '1', false: '0' }[text] ?? text) : text
}

function replay(capture) {
  const folder = scratch()
  const settings = { source: { type: 'file', path: pathOf(capture, 'capture.jsonl'), format: 'kcat' } }
  const expected = JSON.parse(readFileSync(pathOf(capture, 'expected.json'), 'utf8'))
  return {
    tables: Object.keys(expected).map((name) => name.split('.')[1]),
    run: async () => (await runOnce(folder, settings)).stopped,
    reset: (table, request) => resetTables(servicesIn(folder, settings), [table], request),
    async assertEqual(table, except = []) {
      const { columns: all, rows } = expected[`public.${table}`]
      const columns = Object.entries(all).filter(([name]) => !except.includes(name))
      const list = columns.map(([name, type]) => (type === 'bytea' ? `hex("${name}")` : `"${name}"`))
      const lines = (values) =>
        values.map((row) => JSON.stringify(row.map((text, at) => spelled(text, columns[at][1])))).sort()
      const found = await sqlIn(folder, `SELECT ${list} FROM dbo."${table}"`)
      assert.deepEqual(lines(found), lines(rows.map((row) => columns.map(([name]) => row[name]))), table)
    },
  }
}

/** The tables whose events carry the truth, and those that must stop. */
const CAPTURES = {
  'ddl-add-drop-rename': [['add', 'adddef', 'drop', 'recase']],
  'ddl-stops': [
    ['i2txt', 'f2num', 't2i', 'pktxt'],
    ['latepk', 'pkadd', 'pkren'],
  ],
  'key-date-infinity': [],
  'toast-kept': [],
}

for (const [capture, [tables, stops = []]] of Object.entries(CAPTURES)) {
  test(`the tables equal the database's: ${capture}`, async () => {
    const it = replay(capture)
    const stopped = [...(await it.run())].map(([table, { code }]) => `${table} ${code}`).sort()
    assert.deepEqual(
      stopped,
      stops.map((table) => `dbo.${table} KEY_CHANGED`),
    )
    for (const table of tables ?? it.tables) await it.assertEqual(table)
  })
}

test('a varbit has the bits that its event tells, and no others', async () => {
  const it = replay('types-text-arrays')
  await it.run()
  await it.assertEqual('texts', ['pt'])
})

test('a change of key in a backlog on three partitions is named rightly, and its command works', async () => {
  const it = replay('key-changed-3-partitions')
  const { message } = (await it.run()).get('dbo.k')
  assert.match(message, /The key of dbo\.k is \(id\), and would now be \(id, v\)/)
  const [, from] = /reset FILE dbo\.k --from (\S+) --discard-rows/.exec(message)
  await it.reset('dbo.k', { from: Date.parse(from), discardRows: true })
  assert.deepEqual([...(await it.run())], [])
  await it.assertEqual('k')
})
