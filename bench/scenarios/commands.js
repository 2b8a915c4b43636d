// Each command on two tables ten times apart in size, to show how its time and memory grow. SHAPE picks a destination.
import assert from 'node:assert/strict'
import { cpSync, linkSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { withSession } from '#src/duckdb/engine.js'
import { writeConnector } from '../../test/support/cli.js'
import { scratch } from '../../test/support/scratch.js'
import { timeCli } from '../support/measure.js'

const FIRST_MS = 1767225600000
const TABLE = {
  name: 'dbo.t',
  key: ['id'],
  columns: { total: 'decimal(18,2)', rebate: 'double', due: 'date', changed: 'timestamp-micros' },
}

/** Of every 20 changes, 12 insert a row, 7 update any earlier one and 1 deletes one. They are a millisecond apart. */
async function writeChangeLog(path, count) {
  const changes = `SELECT n, CASE WHEN n % 20 < 12 THEN 'c' WHEN n % 20 < 19 THEN 'u' ELSE 'd' END AS op,
    CASE WHEN op = 'c' THEN n // 20 * 12 + n % 20 ELSE (hash(n) % (n // 20 * 12 + 12))::BIGINT END AS id,
    (hash(n, 1) % 10000000)::INTEGER AS r FROM range(${count}) AS t(n)`
  const row = `{ id: id, buyer: r, state: ['open', 'packed', 'sent'][1 + r % 3], total: r / 100, channel: ['web', 'app'][1 + r % 2],
    items: r % 9, rebate: CASE WHEN r % 3 = 0 THEN r / 1024 END, wrapped: r % 10 = 0, contact: 'buyer' || r || '@example.org',
    referrer: CASE WHEN r % 2 = 0 THEN 'https://example.org/campaigns/spring?visitor=' || n END, due: 20000 + r % 300,
    changed: ${FIRST_MS * 1000} + n }`
  const events = `SELECT CASE WHEN op = 'd' THEN image END AS before, CASE WHEN op <> 'd' THEN image END AS after,
    { connector: 'postgresql', ts_ms: ${FIRST_MS} + n } AS source, op FROM (SELECT *, ${row} AS image FROM (${changes}))`
  await withSession((session) => session.run(`COPY (${events}) TO '${path}' (FORMAT json)`))
}

/** By name: the command, its arguments after the file, what it must print, and its changes to the table's settings. */
const commandsFor = (changes) => ({
  status: [['status'], [], /dbo\.t/],
  plan: [['plan'], [], /upsert/],
  verify: [['verify'], [], /rows agree/],
  'replay of the first record': [['dead-letters', 'replay'], [], /0 kept/],
  reset: [['reset'], ['t'], /is empty now/],
  erase: [['erase'], ['t', '--key', `id=${Math.round(changes * 0.6) - 1}`], /Erased/],
  'prune of a third': [['prune'], ['t', '--not-seen-since', new Date(FIRST_MS + changes / 2).toISOString()], /rows/],
  'alter to a new name': [['alter'], ['dbo.u'], /takes the rows/, { name: 'dbo.u' }],
  'alter to history': [['alter'], ['t'], /to history/, { mode: 'history' }],
  'alter to hash a column': [['alter'], ['t'], /contact/, { hash: ['contact'] }],
  move: [['move'], ['--all'], /keeps its rows/, {}, 'moved'],
})

async function measure(type, changes) {
  const folder = scratch()
  const [data, loaded] = [join(folder, 'data'), join(folder, 'loaded')]
  const logOf = (topic) => join(folder, `${topic}.jsonl`)
  const connector = (table, topic = 't') =>
    writeConnector(folder, {
      source: { type: 'file', path: logOf(topic) },
      destination: { type, path: data },
      hashKey: { env: 'HASH_KEY' },
      tables: { [topic]: { ...TABLE, ...table } },
    })
  await writeChangeLog(logOf('t'), changes)
  linkSync(logOf('t'), logOf('moved'))
  const env = { HASH_KEY: 'a secret that serves only the benchmark' }
  // The first record is a dead letter, and then mended, so that its replay must follow the whole log.
  writeFileSync(logOf('t'), '[', { flag: 'r+' })
  const figures = { run: await timeCli(['run', connector(), '--once'], { env, accepted: [3] }) }
  writeFileSync(logOf('t'), '{', { flag: 'r+' })
  cpSync(data, loaded, { recursive: true })

  for (const [name, [command, args, output, table, topic]] of Object.entries(commandsFor(changes))) {
    if (!new RegExp(process.env.COMMANDS ?? '').test(name)) continue
    figures[name] = await timeCli([...command, connector(table, topic), ...args], { env, accepted: [0, 3] })
    assert.match(figures[name].stdout, output)
    rmSync(data, { recursive: true })
    cpSync(loaded, data, { recursive: true })
  }
  rmSync(folder, { recursive: true })
  return figures
}

export default async function commands({ scale }) {
  const rows = []
  for (const destination of ['warehouse', 'lakehouse'].filter((each) => each.includes(process.env.SHAPE ?? ''))) {
    const [small, large] = [await measure(destination, 1e6 * scale), await measure(destination, 1e7 * scale)]
    for (const [command, { cpuSeconds, mib }] of Object.entries(small)) {
      const grown = large[command]
      const ofLarge = { 'ten times: CPU s': grown.cpuSeconds, 'its MiB': grown.mib, 'memory grows': grown.mib / mib }
      rows.push({ destination, command, 'CPU s': cpuSeconds, MiB: mib, ...ofLarge })
    }
  }
  return rows
}
